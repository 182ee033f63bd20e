# shellcheck shell=bash
# For tests that are scripts: reports cases as cmocka does, so that tools/test can count them.

failures=0

# check NAME COMMAND...: one case. It stops at the first command in it that fails.
check() {
    local name=$1 status
    shift
    echo "[ RUN      ] $name"
    # Not the condition of an `if`, where the shell would ignore `set -e`.
    set +e
    (
        set -e
        "$@"
    )
    status=$?
    set -e
    case $status in
    0) echo "[       OK ] $name" ;;
    77) echo "[  SKIPPED ] $name" ;;
    *) echo "[  FAILED  ] $name" && failures=$((failures + 1)) ;;
    esac
}

# skip REASON: ends the case. The reason reaches the log even where the output is captured.
skip() {
    echo "skipped: $1" >&2
    exit 77
}

# fail REASON: ends the case.
fail() {
    echo "$1" >&2
    exit 1
}

# need PROGRAM: skips the case without it.
need() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

# The last line of a script.
finish() {
    ((failures == 0))
}
