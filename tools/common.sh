# shellcheck shell=bash
# What tools/run, tools/test and .ci/run share: installing packages, and calling Bazel.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
bazel=${BAZEL:-bazel}
# With cmocka, a bare `bazel test //...` works afterwards.
# shellcheck disable=SC2034 # for the scripts that source this
for_building=(build-essential bazel-bootstrap libopenmpi-dev openmpi-bin libopenblas-dev libcmocka-dev)

say() {
    echo "$0: $*" >&2
}

die() {
    say "$@"
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Whether the machine has a Debian package, or the same thing from elsewhere, such as a module.
provided() {
    case $1 in
    build-essential) have "${CC:-cc}" && have c++ ;;
    bazel-bootstrap) have "$bazel" ;;
    libopenmpi-dev) [[ -n ${MPICC:-} ]] || have mpicc ;;
    openmpi-bin) [[ -n ${MPICC:-}${MPIRUN:-} ]] || have mpirun ;;
    clang | cmake | gfortran | pkg-config) have "$1" ;;
    libopenblas-dev) "${CC:-cc}" -shared -lopenblas -o /dev/null 2>/dev/null ;;
    libcmocka-dev) "${CC:-cc}" -shared -lcmocka -o /dev/null 2>/dev/null ;;
    *) [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]] ;;
    esac
}

# Installs those of the given packages that are missing. Where it cannot, it says so and fails.
install_missing() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for package; do
        provided "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    if ! have apt-get; then
        say "this system has no apt; install what Debian calls: ${missing[*]}"
        return 1
    fi
    if ((EUID != 0)); then
        if ! have sudo; then
            say "there is no sudo; as root, run: apt-get install ${missing[*]}"
            return 1
        fi
        apt=(sudo "${apt[@]}")
    fi

    say "installing ${missing[*]}"
    local log
    # One unreachable source fails the update, yet may not be needed.
    if ! log=$({
        "${apt[@]}" update
        "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
    } 2>&1 </dev/null); then
        tail -n 20 <<<"$log" >&2
        say "could not install: ${missing[*]}"
        return 1
    fi
}

# As install_missing, but only Bazel and a compiler are essential.
prepare() {
    install_missing "$@" && return
    if ! provided build-essential || ! provided bazel-bootstrap; then
        die "needs Bazel and a C and C++ compiler; tools/install needs only a C compiler"
    fi
    say "going on without them"
}

# run_bazel COMMAND ARGS...: in the repository, with the flags that a newer Bazel needs.
run_bazel() (
    cd "$root" || exit
    local flags=()
    if [[ $("$bazel" --version) =~ ^bazel\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 8)); then
        # It cannot do with the stand-ins that MODULE.bazel names, and downloads the real rule sets.
        flags=(--ignore_dev_dependency --noexperimental_repository_disable_download)
    fi
    # Bazel looks for MPI again when MPICC changes, so it notices one that was just installed.
    MPICC=$(command -v "${MPICC:-mpicc}" || echo "${MPICC:-}") \
        "$bazel" "$1" "${flags[@]}" "${@:2}" </dev/null
)
