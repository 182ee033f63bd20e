#!/usr/bin/env bash
# Each way in which CUDA can be absent or fail gives its own status and remedy. Runs from the root,
# and needs cc, report.c with the library's headers, the simulated driver, and a toolkit in
# CUDA_HOME.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

toolkit=${CUDA_HOME:-/usr/local/cuda}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
report=$scratch/report
cc -std=c11 -I. -Iinclude tests/backends/cuda/report.c -pthread -ldl -lm -o "$report"
libraries=$(tests/drivers/simulate cuda -- printenv INLAY_SIM_LIBRARIES)/cuda
unset CUDA_VISIBLE_DEVICES

# says PATTERN [NAME=VALUE...] [COMMAND]: the report matches, on the simulated driver by default.
says() {
    local pattern=$1 output
    shift
    [[ ${*: -1} == *=* ]] && set -- "$@" "$report"
    output=$(env LD_LIBRARY_PATH="$libraries" "$@")
    # shellcheck disable=SC2053
    [[ $output == *$pattern* ]] || fail "expected '$pattern' in: $output"
}

# library FOLDER/NAME SOURCE
library() {
    mkdir -p "$scratch/${1%/*}"
    cc -shared -fPIC -x c - -o "$scratch/$1" <<<"$2"
}

no_library() {
    [[ $(PATH=$PATH:/sbin ldconfig -p) != *libcuda.so.1* ]] || skip "a real driver is installed"
    says 'NO_LIBRARY: no NVIDIA driver*libcuda.so.1*install' LD_LIBRARY_PATH=
}

toolkit_stub() {
    [[ -e $toolkit/lib64/stubs/libcuda.so ]] || skip "the toolkit has no stub"
    mkdir "$scratch/stub"
    ln -s "$toolkit/lib64/stubs/libcuda.so" "$scratch/stub/libcuda.so.1"
    says "NO_LIBRARY: $scratch/stub/libcuda.so.1 is*stub*LD_LIBRARY_PATH" \
        LD_LIBRARY_PATH="$scratch/stub"
}

missing_symbol() {
    library partial/libcuda.so.1 'int cuDriverGetVersion(int *v) { *v = 12040; return 0; }'
    says 'NO_LIBRARY: */partial/libcuda.so.1 lacks the symbol cuInit*reinstall' \
        LD_LIBRARY_PATH="$scratch/partial"
}

old_driver() {
    library old/libcuda.so.1 'int cuDriverGetVersion(int *v) { *v = 10020; return 0; }'
    says 'NO_LIBRARY: *too old*10.2*update*11.4' LD_LIBRARY_PATH="$scratch/old"
}

visible_devices() {
    says $'device c0da:3c:00.0\ndevice c0da:3a:00.0\nOK' INLAY_SIM_DEVICES=3 \
        CUDA_VISIBLE_DEVICES=2,0,7,1
}

# The toolkit's folder is searched after the loader's path, and for no version past the driver's.
cublas_follows_the_driver() {
    mkdir -p "$scratch/driver" "$scratch/toolkit/lib64"
    cp "$libraries/libcuda.so.1" "$scratch/driver"
    cp "$libraries/libcublas.so.13" "$scratch/toolkit/lib64/libcublas.so.98"
    cp "$libraries/libcublas.so.13" "$scratch/toolkit/lib64/libcublas.so.99"
    for variable in CUDA_HOME CUDA_PATH; do
        says "OK: $scratch/toolkit/lib64/libcublas.so.98" LD_LIBRARY_PATH="$scratch/driver" \
            "$variable=$scratch/toolkit" INLAY_SIM_DRIVER_VERSION=98010 "$report" cublas
    done
}

no_cublas() {
    local settings=(INLAY_SIM_DRIVER_VERSION=11080 CUDA_HOME=/nowhere)
    [[ $(PATH=$PATH:/sbin ldconfig -p) != *libcublas.so.11* ]] || skip "cuBLAS 11 is installed"
    says 'NO_LIBRARY: *no cuBLAS*11.8*CUDA_HOME*/nowhere/lib64/libcublas.so.11' "${settings[@]}"
}

incomplete_cublas() {
    library blas/libcublas.so.13 'int cublasCreate_v2(void) { return 0; }'
    says 'NO_LIBRARY: */blas/libcublas.so.13 lacks the symbol cublasDestroy_v2' \
        LD_LIBRARY_PATH="$scratch/blas:$libraries"
}

real_cublas_has_every_symbol() {
    [[ -e $toolkit/lib64/libcublas.so.13 ]] || skip "the toolkit has no cuBLAS 13"
    mkdir "$scratch/alone"
    cp "$libraries/libcuda.so.1" "$scratch/alone"
    says 'OK: */libcublas.so.13' LD_LIBRARY_PATH="$scratch/alone" "$report" cublas
}

# Whichever call is the first to fail, in the driver or in cuBLAS, until the GEMM gets through.
loss_at_any_call() {
    local calls=0 output
    while output=$(INLAY_SIM_LOSE_AFTER=$calls LD_LIBRARY_PATH=$libraries "$report") &&
        [[ $output == *'DEVICE_LOST: cuda device 0'*'error 700'* ]]; do
        calls=$((calls + 1))
    done
    [[ $output == *'OK: 3 squared is 9' && $calls -gt 8 ]] || fail "after $calls calls: $output"
}

check no_library no_library
check toolkit_stub toolkit_stub
check missing_symbol missing_symbol
check old_driver old_driver
check no_device says 'NO_DEVICE: cuInit*error 100*nvidia-smi' INLAY_SIM_DEVICES=0
check hidden_devices says 'NO_DEVICE: *CUDA_VISIBLE_DEVICES is ""*unset' CUDA_VISIBLE_DEVICES=
check visible_devices visible_devices
check driver_mismatch says 'NO_DEVICE: *803*kernel module*reboot' INLAY_SIM_FAIL=cuInit=803
check undescribed_device says 'FAILED: *cuDeviceGetName*999' INLAY_SIM_FAIL=cuDeviceGetName=999
check exclusive_mode says 'NO_DEVICE: *exclusive mode' INLAY_SIM_FAIL=cuDevicePrimaryCtxRetain=46
check full_device says 'OUT_OF_MEMORY: *16 bytes wanted, 10 bytes available' INLAY_SIM_MEMORY=10
check cublas_follows_the_driver cublas_follows_the_driver
check no_cublas no_cublas
check incomplete_cublas incomplete_cublas
check real_cublas_has_every_symbol real_cublas_has_every_symbol
check no_room_for_cublas says 'OUT_OF_MEMORY: *cublasCreate_v2*INLAY_DEVICE_MEMORY' \
    INLAY_SIM_FAIL=cublasCreate_v2=3
check cublas_refuses_the_stream says 'FAILED: *cublasSetStream_v2*status 14' \
    INLAY_SIM_FAIL=cublasSetStream_v2=14
check cublas_too_new_for_the_card says 'UNSUPPORTED: *GEMM*status 8' INLAY_SIM_FAIL=cublasDgemm_v2=8
check loss_at_any_call loss_at_any_call
finish
