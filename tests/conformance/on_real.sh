#!/usr/bin/env bash
# The conformance suite on a backend's real GPUs and then, unless it found none, the kernels' suite.
set -euo pipefail

tests/conformance/conformance_test_program --hardware "$1" | tee "$TMPDIR/conformance"
grep -q 'SKIPPED . every case' "$TMPDIR/conformance" ||
    tests/runtime/kernel/kernel_test_program --long "$1"
