load("//tests:defs.bzl", "c_test", "script_test", "setting")

package(default_visibility = ["//tests/cluster:__pkg__"])

# Debian turns off Open MPI's one-sided component for TCP. Without this the ranks of one node would
# share memory, whatever carries their messages.
OVER_MESSAGES = {"OMPI_MCA_osc": "pt2pt"}

LATE = {"INLAY_TEST_LATE_MPI": "1"}

PLAIN = ["no_sanitizer"]

c_test(
    name = "global_test",
    srcs = glob(["*.h"]),
    settings = [setting(
        ranks = ranks,
        tags = ["threads"] if ranks == 1 else PLAIN,
    ) for ranks in (1, 3, 8)] + [setting(
        env = OVER_MESSAGES,
        ranks = ranks,
        tags = PLAIN,
        tcp = True,
    ) for ranks in (1, 3, 8)] + [setting(
        "late",
        env = LATE,
        ranks = ranks,
        tags = PLAIN,
    ) for ranks in (1, 3, 8)] + [setting(
        "single",
        env = {"INLAY_TEST_SINGLE": "1"},
        ranks = ranks,
        tags = PLAIN,
    ) for ranks in (1, 2)] + [
        setting(
            "late",
            args = ["--gpus=cuda"],
            env = LATE,
            ranks = 2,
            simulate = "cuda",
        ),
        setting(
            args = ["--gpus=hip,ze"],
            ranks = 1,
            simulate = "hip,ze",
            tags = PLAIN,
        ),
    ] + [setting(
        "huge",
        env = dict(
            OVER_MESSAGES if tcp else {},
            INLAY_TEST_HUGE = "1",
        ),
        ranks = 2,
        tags = ["manual"],
        tcp = tcp,
    ) for tcp in (False, True)],
    deps = [
        "//tests/support:fixture",
        "//tests/support:late_mpi",
        "//tests/support:world_mpi",
    ],
)

script_test(
    name = "mpich_test",
    data = glob(["*.h"]) + [
        "global_test.c",
        "//runtime:library.c",
        "//tests/headers:all_headers",
        "//tests/support:sources",
        "@inlay_mpi//:environment",
    ],
)
