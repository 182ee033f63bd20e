#!/usr/bin/env bash
# tools/gpu-check, on the simulated driver. Runs from the root, and needs cc, the library's headers,
# the sources in tools/cli, tools/bench/gpu.c and tests/conformance, tests/support/test.h, and the
# simulated driver.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# A compiler that builds each program once, so that only the first case waits for it.
cat >"$scratch/cc" <<'END'
#!/usr/bin/env bash
[[ -e ${*: -1} ]] || exec cc "$@"
END
chmod +x "$scratch/cc"

# gives STATUS PATTERN [NAME=VALUE...]
gives() {
    local status=0 output
    output=$(tests/drivers/simulate cuda -- env CC="$scratch/cc" "${@:3}" \
        tools/gpu-check --small --keep "$scratch/work" 2>&1) || status=$?
    # shellcheck disable=SC2053
    [[ $status == "$1" && $output == *$2* ]] || fail "status $status, and no '$2' in: $output"
}

check passes_and_says_simulated gives 0 \
    'GPU*simulated*conformance*passed*pool*passed*GB/s*ordinary memory*of the ceiling'
check fails_with_no_gpu gives 1 'no GPU to check*CUDA_VISIBLE_DEVICES' CUDA_VISIBLE_DEVICES=
check fails_if_the_gpu_cannot_multiply gives 1 \
    'conformance*FAILED*float*passed*double, NN*FAILED*timings*FAILED' INLAY_SIM_FAIL=cublasDgemm_v2=8
check fails_if_the_cpu_does_the_work gives 1 'float, NN*FAILED' INLAY_SIM_MEMORY=64
finish
