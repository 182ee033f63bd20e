#!/usr/bin/python3 -B
"""The manual's C comes from the examples, and its links lead somewhere. Run it from the root."""

import re
import sys
from pathlib import Path

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]


def words(text):
    return " ".join(text.split())


def code_that_no_example_has():
    """A line of three dots stands for lines that are left out."""
    examples = [words(path.read_text()) for path in Path("examples").glob("*.c")]
    blocks = [
        (page, block)
        for page in PAGES
        for block in re.findall(r"^```c\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    ]
    assert blocks
    for page, block in blocks:
        parts = [words(part) for part in re.split(r"^\.\.\.$", block, flags=re.MULTILINE)]
        if not any(all(part in example for part in parts) for example in examples):
            yield f"{page}: {block}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_to_no_page_or_heading():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([\w/.-]+\.md)?(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.is_file() or (anchor and anchor not in anchors(target)):
                yield f"{page}: {name}#{anchor}"


def report(check):
    """As cmocka does, so that tools/test can count it."""
    print(f"[ RUN      ] {check.__name__}")
    faults = list(check())
    print(*faults, sep="\n")
    print(f"[{'  FAILED  ' if faults else '       OK '}] {check.__name__}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(max(map(report, [code_that_no_example_has, links_to_no_page_or_heading])))
