#!/usr/bin/env bash
# tools/gpu-check, on simulated drivers.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Compilers that build each program once, so that only the first case waits for them.
for compiler in cc:cc "mpicc:${MPICC:-mpicc}"; do
    cat >"$scratch/${compiler%%:*}" <<END
#!/usr/bin/env bash
[[ -e \${*: -1} ]] || exec ${compiler#*:} "\$@"
END
    chmod +x "$scratch/${compiler%%:*}"
done
export MPICC=absent

# gives SIMULATED STATUS PATTERN [NAME=VALUE...]
gives() {
    local status=0 output simulated
    read -ra simulated <<<"$1"
    output=$(tests/drivers/simulate "${simulated[@]}" -- env CC="$scratch/cc" "${@:4}" \
        tools/gpu-check --small --minutes "${minutes:-15}" --keep "$scratch/work" 2>&1) || status=$?
    ((status != 77)) || skip "$output"
    # shellcheck disable=SC2053
    [[ $status == "$2" && $output == *$3* ]] || fail "status $status, and no '$3' in: $output"
}

# stand_in PROGRAM SUITE...: the suites take long, and have runs of their own.
stand_in() {
    local suite
    mkdir -p "$scratch/work"
    for suite in "${@:2}"; do
        ln -sf "$(type -P "$1")" "$scratch/work/$suite"
    done
}

runs_several_ranks() {
    [[ -n ${MPIRUN-} ]] || skip "there is no MPI"
    local xdlu lu=''
    xdlu=$(compgen -G '/usr/lib/*/scalapack/openmpi-tests/xdlu') || true
    [[ $(${MPIRUN%% *} --version) == *Open* ]] || xdlu=''
    [[ -z $xdlu ]] || lu='*2 x 2, LU of 160*of the better'
    gives cuda 0 '4 ranks, keep-c*passed*split-k*passed*graphs, 2 ranks*passed*2 ranks*passed*'\
"Laplacian*of cuSPARSE*power law*of cuSPARSE*2 x 2, N = 64*of the better$lu" \
        MPICC="$scratch/mpicc" XDLU="$xdlu"
}

# A step hangs, and the check's clock starts 15 seconds before its end.
ends_in_time() {
    printf '#!/bin/sh\nexec sleep 100\n' >"$scratch/hang"
    chmod +x "$scratch/hang"
    stand_in "$scratch/hang" conformance
    local start=$SECONDS
    minutes=1 gives cuda 3 'conformance*UNFINISHED*timings*UNFINISHED' SECONDS=39
    ((SECONDS - start < 60)) || fail "it took $((SECONDS - start)) s"
}

check passes_and_says_simulated gives 'cuda --devices 2' 0 \
    "GPU*simulated*conformance*passed*kernels*passed*own GEMM*passed*random graphs*passed*\
random GEMMs*passed*pool*passed*registered*passed*ranks*skipped*inlay_copy*of the driver's*\
INLAY_LAUNCH*profile*cuda.profile*placement*of the better*LU of 80*skipped: set XDLU*\
inlay_symm*GFLOP/s*modelled*inlay_trsm*of cuBLAS*inlay_potrf*GFLOP/s*GB/s*BLAS*own kernel*of the ceiling*on the device*ms, modelled*\
pinned memory*ms, modelled*of the bound*cuBLASXt*pinned*times as fast*cuBLASXt*ordinary*times as fast*\
ordinary, 1 core*modelled*ordinary, 1/4 pool*modelled*beta = 1*of the time without it*\
8 x 8 x 2048, TN*modelled*of the bound*256 x 256 x 4, NN*modelled*of the bound*times as fast*\
112 x 112 x 112, NN*modelled*of the bound*times as fast*\
traps*passed*6 tasks were replayed" CUDA_VISIBLE_DEVICES=1
stand_in true conformance kernels own_gemm copies graph gemm
check runs_several_ranks runs_several_ranks
check checks_each_vendor_and_skips_what_is_lacking gives 'hip,ze --hide compiler' 0 \
    'GPU*hip*kernels*skipped*dgemm*own kernel*skipped*GPU*ze*skipped: no fp64*sgemm*own kernel' \
    INLAY_SIM_FP64=0
check fails_with_no_gpu gives cuda 1 'no GPU to check*CUDA_VISIBLE_DEVICES' CUDA_VISIBLE_DEVICES=
check fails_if_the_cpu_does_the_work gives cuda 1 'float, NN*FAILED' INLAY_SIM_MEMORY=64
stand_in false kernels
check fails_if_a_suite_or_a_product_does gives cuda 1 \
    'written once*FAILED*float*passed*double, NN*FAILED*timings*FAILED' INLAY_SIM_FAIL=cublasDgemm_v2=8
check ends_in_time ends_in_time
finish
