#!/usr/bin/env bash
# The examples check their own results. This checks that each got its result where it should.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

# says EXAMPLE PATTERN [SIMULATE'S ARGUMENTS...]: with none of those, it sees no GPU.
says() {
    local output status=0 on=(env INLAY_BACKENDS=cpu CUDA_VISIBLE_DEVICES=)
    (($# == 2)) || on=(tests/drivers/simulate "${@:3}" -- env "INLAY_BACKENDS=$3")
    output=$("${on[@]}" "examples/$1" 2>&1) || status=$?
    ((status != 77)) || skip "$output"
    # shellcheck disable=SC2053
    [[ $status == 0 && $output == *$2* ]] || fail "status $status, and no '$2' in: $output"
}

check vendor_library_calls_cublas says vendor_library 'made by cuBLAS' cuda
check vendor_library_without_a_gpu says vendor_library 'not on cuda: *made by the CPU'
check vendor_library_declines says vendor_library 'does not start*the CPU' cuda --hide blas
check saxpy_without_a_gpu says saxpy 'right on cpu'
check custom_gemm_without_a_gpu says custom_gemm 'GEMM on cpu'
for vendor in cuda hip ze; do
    check "custom_gemm_on_$vendor" says custom_gemm "GEMM on $vendor" "$vendor" --compilers real
    check "saxpy_on_$vendor" says saxpy "right on $vendor" "$vendor" --compilers real
done
check backend_gets_copies says backend '24 bytes went to the toy, and 24 came back'
check interop_uses_the_current_gpu says interop "application's GPU 1" cuda --devices 2 --compilers real
check interop_without_a_gpu says interop 'nothing to show'
finish
