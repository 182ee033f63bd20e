"""The calls that compare.py times, and the targets that Inlay is held to."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Case:
    """One product. A target of 0 is none."""

    m: int
    n: int
    k: int
    block: int = 64
    type: str = "d"
    transposes: str = "NN"
    shift: int = 0  # misaligns the operands; see gemm.c
    tcp: bool = False
    hosts: bool = False  # each rank is on a test host of its own, behind LINK
    ranks: int = 2
    threads: int = 1
    peers: tuple[str, ...] = ("tuned",)
    over_peers: float = 1  # the least ratio to each peer...
    slack: float = 0  # ...unless Inlay is within so many seconds of it
    of_ceiling: float = 0
    aim: float = 0  # a share of the ceiling, with no allowance, for the better grid

    @property
    def flops(self) -> int:
        return (8 if self.type in "cz" else 2) * self.m * self.n * self.k

    @property
    def name(self) -> str:
        square = self.m == self.n == self.k
        words = [f"N={self.n}" if square else f"{self.m}x{self.n}x{self.k}"]
        words += [self.transposes] * (self.transposes != "NN")
        words += [f"block {self.block}"] * (self.ranks > 1)
        words += [f"shifted {self.shift}"] * (self.shift > 0)
        return f"{self.type} " + ", ".join(words)


def square(n: int, block: int = 64) -> Case:
    return Case(n, n, n, block)


def with_targets(case: Case) -> Case:
    tall = case.k >= 16 * max(case.m, case.n)
    return replace(
        case,
        peers=("stock", "tuned"),
        over_peers=1.15 if tall else 1,
        of_ceiling=0.9 if case.m * case.n * case.k <= 512**3 else 0.97,
        aim=1.05 if min(case.m, case.n, case.k) >= 4096 else 0,
    )


def parse(text: str) -> Case:
    """Reads a case such as d,TN,512,512,8192,64."""
    found = re.fullmatch(r"([sdcz]),([NT][NT])((?:,[1-9][0-9]{0,5}){4})", text)
    if not found:
        raise ValueError(text)
    m, n, k, block = map(int, found[3].split(",")[1:])
    return with_targets(Case(m, n, k, block, found[1], found[2]))


TABLE = [
    *(square(4096, block) for block in (256, 64, 32, 7, 1)),
    square(1940, 320),
    square(512),
    Case(512, 512, 131072, transposes="TN"),
    Case(8192, 8192, 128),
]

SMALL = [(8, 64), (32, 64), (64, 64), (128, 64), (8, 2), (16, 4), (32, 8), (64, 16), (128, 32)]

KERNEL = [
    Case(2048, 1024, 512),
    Case(1000, 1000, 1000, transposes="TT"),
    Case(2048, 2048, 16),
    Case(2048, 4, 2048),
    Case(24, 2048, 2048),
    square(32),
]

LINK = (1000, 500)  # megabits a second from each test host, and microseconds to another
ON_HOSTS = [
    square(2048),
    square(512),
    Case(512, 512, 32768, transposes="TN"),
    Case(4096, 4096, 128),
]

GROUPS = {
    "shapes": [with_targets(case) for case in TABLE],
    "tcp": [replace(case, tcp=True) for case in TABLE],
    "hosts": [replace(case, hosts=True, ranks=4) for case in ON_HOSTS],
    "types": [replace(square(2048), type=letter) for letter in "scz"],
    "misaligned": [replace(square(2048), shift=5, transposes=op) for op in ("NN", "NT")],
    "small": [
        replace(square(*size), peers=("stock",), over_peers=1 / 1.05, slack=1e-6) for size in SMALL
    ],
    "threads": [replace(square(4096), ranks=1, threads=2, peers=(), of_ceiling=1)],
    "kernel": [
        replace(case, type=letter, ranks=1, peers=(), of_ceiling=1)
        for letter in "sdcz"
        for case in KERNEL
    ],
}


# The multiplications over N cubed, the least ratio to the faster ScaLAPACK, and the options.
ROUTINES: dict[str, tuple[float, float, tuple[str, str]]] = {
    "trsm": (1 / 2, 1.3, ("LLNN", "RUTN")),
    "potrf": (1 / 6, 1.2, ("L", "U")),
    "syrk": (1 / 2, 1.2, ("LN", "UT")),
    "herk": (1 / 2, 1.2, ("LN", "UC")),
    "syr2k": (1, 1.2, ("LN", "UT")),
    "her2k": (1, 1.2, ("LN", "UC")),
    "symm": (1, 1.1, ("LL", "RU")),
    "hemm": (1, 1.1, ("LL", "RU")),
    "trmm": (1 / 2, 1.1, ("LLNN", "RUTN")),
    "tran": (0, 1.2, ("-", "-")),
    "gemr2d": (0, 1.5, ("-", "-")),
}
# ScaLAPACK's own routines, which call those.
CALLERS = {"getrf": "-", "sygst": "L", "trtri": "LN", "syevd": "VL"}
LARGE = 2000


@dataclass(frozen=True)
class RoutineCase:
    """One call of a routine other than GEMM. Its matrices are square unless it has a width."""

    type: str
    routine: str
    options: str
    n: int
    block: int
    width: int = 0  # the number of right-hand sides

    @property
    def cubes(self) -> float:
        """Its work over that of a GEMM, if its rate is to be compared with that."""
        return ROUTINES[self.routine][0] if self.has_target else 0

    @property
    def has_target(self) -> bool:
        return self.routine in ROUTINES and self.n >= LARGE and not self.width

    @property
    def over_peers(self) -> float:
        return ROUTINES[self.routine][1] if self.has_target else 1 / 1.05

    @property
    def name(self) -> str:
        options = f" {self.options}" * (self.options != "-")
        width = f" by {self.width}" * (self.width > 0)
        return f"{self.type}{self.routine}{options} N={self.n}{width}, block {self.block}"


def parse_routine(text: str) -> RoutineCase:
    """Reads a case such as d,trsm,LLNN,3000,64."""
    found = re.fullmatch(r"([sdcz]),(\w+),([A-Z]+|-),([1-9][0-9]{0,3}),([1-9][0-9]{0,3})", text)
    if not found:
        raise ValueError(text)
    return RoutineCase(found[1], found[2], found[3], int(found[4]), int(found[5]))


def routine_cases(
    sizes: list[tuple[int, int]], complex_sizes: list[tuple[int, int]]
) -> list[RoutineCase]:
    """The sizes take turns with the two sets of options."""
    cases = []
    for routine, (_, _, options) in ROUTINES.items():
        letter = "z" if routine.startswith("he") else "d"
        for index, size in enumerate(complex_sizes if letter == "z" else sizes):
            cases.append(RoutineCase(letter, routine, options[index % 2], *size))
    return cases


SMALL_SIZES = [(8, 64), (16, 4), (32, 64), (64, 16), (128, 64), (128, 8)]

ROUTINE_GROUPS = {
    "routines": routine_cases([(2000, 8), (3000, 64), (4096, 256)], [(2000, 8), (2000, 256)]),
    "small-routines": routine_cases(SMALL_SIZES, SMALL_SIZES),
    "thin": [
        RoutineCase("d", routine, options, n, block, width)
        for routine in ("trsm", "trmm", "symm")
        for options in ROUTINES[routine][2]
        for n, block, width in [(500, 32, 4), (3000, 64, 1), (3000, 64, 16)]
    ],
    "callers": [
        RoutineCase("d", routine, options, n, block)
        for routine, options in CALLERS.items()
        for n, block in [(128, 16), (500, 8), (1000, 32), (2000, 128)]
    ],
}
