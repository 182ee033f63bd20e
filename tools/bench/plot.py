"""Draws the JSON of tools/bench/compare: python3 tools/bench/plot.py RESULTS.json PICTURE.png

Needs Matplotlib.
"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

PANELS = {"shapes": "shared memory", "tcp": "TCP on the loopback"}
SIDES = {
    "stock": ("ScaLAPACK", "0.75"),
    "tuned": ("tuned ScaLAPACK", "0.4"),
    "inlay": ("Inlay", "tab:blue"),
}


def share_of_ceiling(grid: dict[str, Any], side: str) -> float:
    return float(grid["sides"]["ceiling"]["ratio"] / grid["sides"][side]["ratio"])


def draw(report: dict[str, Any]) -> Figure:
    groups = [group for group in PANELS if group in report["groups"]]
    if not groups:
        sys.exit(f"plot: the results have neither of the groups {' and '.join(PANELS)}")
    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for group, axes in zip(groups, panels, strict=True):
        cases = report["groups"][group]
        for place, (side, (label, colour)) in enumerate(SIDES.items()):
            if side not in cases[0]["grids"][0]["sides"]:
                continue
            shares = [[share_of_ceiling(grid, side) for grid in case["grids"]] for case in cases]
            rows = [row + (place - 1) * 0.27 for row in range(len(cases))]
            axes.barh(rows, list(map(max, shares)), 0.25, color=colour, label=label)
            axes.plot(list(map(min, shares)), rows, "|", color="white", markeredgewidth=2)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_yticks(range(len(cases)), [case["name"] for case in cases])
        axes.set_title(PANELS[group])
        axes.set_xlabel("share of the ceiling; a white mark is the worse grid")
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"Two ranks of one core, {report['processor']}")
    return figure


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    draw(json.loads(Path(sys.argv[1]).read_text())).savefig(sys.argv[2], dpi=90)
