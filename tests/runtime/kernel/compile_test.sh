#!/usr/bin/env bash
# What a user's compiler, gcc or clang, makes of kernels: vector code, or an error for a misuse.
set -euo pipefail
source tests/cases.sh

compiler=$1 assembly=$TEST_TMPDIR/vectorised.s

compiles_as_users_do() {
    need "$compiler"
    "$compiler" -std=c11 -O2 -Wall -Wextra -Wpedantic -Wshadow -Werror -Iinclude -S \
        tests/runtime/kernel/vectorised.c -o "$assembly"
}

# has FUNCTION INSTRUCTION REGISTER
has() {
    sed -n "/^$1[.a-z0-9]*:/,/^\s*\.size/p" "$assembly" >"$TEST_TMPDIR/function.s"
    [[ -s $TEST_TMPDIR/function.s ]] || fail "there is no function $1"
    grep -qE "^\s$2\s.*%$3" "$TEST_TMPDIR/function.s"
}

# vectorises KERNEL INSTRUCTION: in the loops for AVX2 and AVX-512.
vectorises() {
    need "$compiler"
    [[ $(uname -m) == x86_64 ]] || skip "it reads only x86-64 code"
    has "inlayi_user_wide_$1" "$2" ymm || fail "the AVX2 loop of $1 has no $2"
    has "inlayi_user_wider_$1" "$2" zmm || fail "the AVX-512 loop of $1 has no $2"
}

float_product='v?(mul|fmadd...)ps'

only_what_can_vectorises() {
    vectorises saxpy "$float_product"
    has inlayi_user_plain_saxpy "$float_product" xmm || fail "the plain loop is not vectorised"
    ! has inlayi_user_wide_serial "$float_product" ymm || fail "a serial loop passes for a vector one"
}

# refuses WORDS CODE: the compiler's error has those words.
refuses() {
    need "$compiler"
    local log
    if log=$("$compiler" -std=c11 -Werror -Iinclude -fsyntax-only -x c - 2>&1 \
        <<<"#include <inlay/inlay.h>"$'\n'"$2"); then
        fail "it compiles"
    fi
    grep -qE "error.*$1" <<<"$log" || fail "$log"
}

copy='INLAY_KERNEL(copy, (INLAY_FOR(i, n), INLAY_IN(float, x), INLAY_OUT(float, y)), { y[i] = x[i]; });
      inlay_status f(inlay_stream s, float *x, const float *fixed, double *wide)'
values=$(printf ', INLAY_VALUE(int, v%d)' {1..32})

check compiles_as_users_do compiles_as_users_do
check only_what_can_vectorises only_what_can_vectorises
check a_stencil_with_a_helper_vectorises vectorises heat vaddpd
check a_sum_vectorises vectorises dot vaddpd
check a_maximum_vectorises vectorises norm 'vcmp.*ps'
check an_integer_minimum_vectorises vectorises least vpminsd

check a_missing_argument refuses 'too few' "$copy { return INLAY_LAUNCH(s, copy, 1, x); }"
check another_type refuses incompatible "$copy { return INLAY_LAUNCH(s, copy, 1, x, wide); }"
check a_constant_output refuses discards "$copy { return INLAY_LAUNCH(s, copy, 1, x, fixed); }"
check writing_an_input refuses read-only \
    'INLAY_KERNEL(k, (INLAY_FOR(i, n), INLAY_IN(float, x)), { x[i] = 0; });'
check no_index refuses 'one to three' 'INLAY_KERNEL(k, (INLAY_VALUE(int, v)), {});'
check too_long_a_list refuses at_most_32 "INLAY_KERNEL(k, (INLAY_FOR(i, n)$values), {});"
finish
