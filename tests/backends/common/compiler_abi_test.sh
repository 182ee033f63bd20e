#!/usr/bin/env bash
# Holds the compilers' declarations against each real header that is here.
set -euo pipefail
source tests/cases.sh

# matches MACRO HEADER FOLDER
matches() {
    [[ -e $3/$2 ]] || skip "there is no $2 in '$3': see docs/testing.md"
    c++ -std=c++17 -fsyntax-only -I. -Iinclude -I"$3" -D__HIP_PLATFORM_AMD__ -D"$1" \
        tests/backends/common/compiler_abi.cc
}

check nvrtc matches NVRTC nvrtc.h "${CUDA_HOME:-}/include"
check hiprtc_as_installed matches HIPRTC hip/hiprtc.h "${HIP_INCLUDE:-}"
check hiprtc_6 matches HIPRTC hip/hiprtc.h "${INLAY_VENDOR_HEADERS:-}/hip6"
finish
