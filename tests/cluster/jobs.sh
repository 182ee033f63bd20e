# shellcheck shell=bash
# What the tests of this folder share. A case whose cluster cannot be made ends with 77, and so skips.
source tests/cases.sh

# shellcheck disable=SC2034 # for the scripts that source this
inlay=tools/cli/inlay

need_open_mpi_4() {
    [[ $("$MPIRUN" --version) == *'(Open MPI) 4.'* ]] || skip "the test hosts are set up for Open MPI 4"
}

# reports EXPRESSION EXPECTED COMMAND...: the command prints JSON, `it`, of which Python's expression
# has that value.
reports() {
    local output
    output=$("${@:3}" </dev/null)
    python3 -c "import json, sys; it = json.load(sys.stdin); found = $1; assert found == $2, (found, it)" <<<"$output"
}

# has_layout EXPECTED COMMAND...: each node's ranks, as their workers and the bus of each of their GPUs.
has_layout() {
    reports '{node["host"]: [(rank["threads"], *(gpu["pci_address"].split(":")[1] for gpu in rank["gpus"]))
        for rank in node["ranks"]] for node in it["nodes"]}' "$1" "${@:2}" "$inlay" devices --json
}

# multiplies RANKS COMMAND...
multiplies() {
    reports '(it["passed"], it["ranks"])' "(True, $1)" "${@:2}" "$inlay" gemm -N 600 --check --json
}
