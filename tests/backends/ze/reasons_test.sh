#!/usr/bin/env bash
# Each way in which Level Zero can be absent or fail gives its own status and remedy, while CUDA
# carries on and nothing is printed. Runs from the root under `simulate cuda,ze`, and needs cc.
set -euo pipefail
# shellcheck source=/dev/null
source tests/cases.sh

report=tests/backends/ze/report
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
driver=$ZE_ENABLE_ALT_DRIVERS
loader=$($report find | sed -n 's/^ze: searched libze_loader.so.1: loaded //p')
works=$'GEMM builtin (*)\nOK: 3 squared is 9'
unset ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY NEOReadDebugKeys DisableDeepBind

# says PATTERN [ARGUMENT OF env]...: the report's lines on Level Zero, to the last, match.
says() {
    local lines
    lines=$(env "${@:2}" $report 2>&1) || fail "status $?: $lines"
    [[ $(grep -v '^ze: ' <<<"$lines" | tail -n 1) == 'cuda: OK: 3 squared is 9' &&
        $(grep -cv '^\(ze\|cuda\): ' <<<"$lines") == 0 ]] || fail "others were disturbed: $lines"
    # shellcheck disable=SC2053
    [[ $(sed -n 's/^ze: //p' <<<"$lines") == *$1 ]] || fail "expected '$1' in: $lines"
}

# fake_loader SOURCE [FLAG...]: sets `fake` to the setting under which it is found.
fake_loader() {
    local folder
    folder=$(mktemp -d -p "$scratch")
    cc -shared -fPIC -x c - -x none "${@:2}" -o "$folder/libze_loader.so.1" <<<"$1"
    fake=LD_LIBRARY_PATH=$folder:$scratch:$LD_LIBRARY_PATH
}

missing_symbol() {
    fake_loader 'int zeInit(void) { return 0; }'
    says 'NO_LIBRARY: */libze_loader.so.1 lacks the symbol zeDriverGet: reinstall*' "$fake"
}

no_driver() {
    says 'NO_LIBRARY: *loader has no GPU driver: correct or unset ZE_ENABLE_ALT_DRIVERS' \
        ZE_ENABLE_ALT_DRIVERS=libze_absent.so.1
    no_real_gpu
    mkdir "$scratch/loader"
    ln -s "$loader" "$scratch/loader/libze_loader.so.1"
    says "libze_intel_gpu.so.1: not found*NO_LIBRARY: *has no GPU driver: install Intel's*" \
        -u ZE_ENABLE_ALT_DRIVERS MOCK_LIBRARIES="$INLAY_SIM_LIBRARIES" \
        LD_LIBRARY_PATH="$scratch/loader:$LD_LIBRARY_PATH"
}

broken_driver() {
    echo 'not a library' >"$scratch/libze_broken.so"
    says 'NO_LIBRARY: */libze_broken.so does not load*repair*' \
        ZE_ENABLE_ALT_DRIVERS="$scratch/libze_broken.so"
}

no_real_gpu() {
    ! grep -qs 0x8086 /sys/class/drm/renderD*/device/vendor || skip "this machine has an Intel GPU"
}

real_driver() {
    [[ -z $(LD_PRELOAD=libze_intel_gpu.so.1 env true 2>&1) ]] || skip "Intel's driver is not installed"
    no_real_gpu
}

real_driver_without_a_gpu() {
    real_driver
    says 'NO_DEVICE: *libze_intel_gpu.so.1 finds no GPU (zeInit*0x78000001*): check that*' \
        -u ZE_ENABLE_ALT_DRIVERS
}

real_driver_under_a_sanitizer() {
    local runtime
    real_driver
    runtime=$(cc -print-file-name=libasan.so)
    [[ -e $runtime ]] || skip "the compiler has no AddressSanitizer"
    local sanitized=(-u ZE_ENABLE_ALT_DRIVERS -u LSAN_OPTIONS LD_PRELOAD="$runtime")
    says 'UNSUPPORTED: *RTLD_DEEPBIND*set NEOReadDebugKeys=1 and DisableDeepBind=1' "${sanitized[@]}"
    says 'NO_DEVICE: *finds no GPU*' "${sanitized[@]}" NEOReadDebugKeys=1 DisableDeepBind=1
}

# The node is the mock's. 13 comes from a file's mode, and 1 from a cgroup.
render_node() {
    local node=/dev/dri/renderD191 none=INLAY_SIM_FAIL=zeInit=2013265921
    says "NO_DEVICE: *$node may not be opened (Permission denied): join the group*" $none \
        MOCK_DEVICES=$node=13 ZE_AFFINITY_MASK=0
    says "NO_DEVICE: *$node may not be opened*batch system*" $none MOCK_DEVICES=$node=1
    says "$works" MOCK_DEVICES=$node=13
}

tiles_or_cards() {
    local card=$'device 8086:3a:00.0\n'$works mode two=(INLAY_SIM_DEVICES=2 INLAY_SIM_TILES=2)
    for mode in FLAT COMBINED; do
        says $'.so.1\n'"$card"$'\n'"$card" "${two[@]}" ZE_FLAT_DEVICE_HIERARCHY=$mode
    done
    two+=(ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE)
    [[ $(env "${two[@]}" $report find | grep -c '^ze: device') == 1 ]] || fail "not one card"
    # Two tiles of 5 bytes.
    [[ $(env "${two[@]}" INLAY_SIM_MEMORY=5 $report) == *'ze device 0'*' 10 bytes available'* ]]
}

# With two, the loader puts handles of its own between Inlay and the drivers.
several_drivers() {
    cp -L "$driver" "$scratch/libze_second.so"
    says "$works"$'\ndevice *\n'"$works" ZE_ENABLE_ALT_DRIVERS="$driver,$scratch/libze_second.so"
}

# The real loader with a zeInitDrivers in front, since the installed one may be older than that.
# init_drivers BODY [MORE SOURCE]
init_drivers() {
    rm -f "$scratch/libze_real.so"
    cc -shared -x c /dev/null -o "$scratch/libze_real.so"
    fake_loader "#include <dlfcn.h>
        #define REAL(name) ((int (*)())dlsym(dlopen(\"libze_real.so\", RTLD_NOW), #name))
        int zeInitDrivers(unsigned *count, void *drivers, int *desc) { $1; } ${2-}" \
        -L"$scratch" -Wl,--no-as-needed -lze_real
    ln -sf "$loader" "$scratch/libze_real.so"
}

new_loader() {
    init_drivers 'return *desc != 0x20021 || REAL(zeInit)(0) || REAL(zeDriverGet)(count, drivers)' \
        'int zeInit(void) { return 1; }'
    says "$works" "$fake"
}

new_loader_with_an_old_driver() {
    init_drivers 'return 0x78000003'
    says "$works" "$fake"
}

# Whichever call is the first to fail, until the GEMM gets through.
loss_at_any_call() {
    local calls lines
    for ((calls = 0; ; calls++)); do
        lines=$(INLAY_SIM_LOSE_AFTER=$calls $report)
        [[ $lines == *'ze: DEVICE_LOST: '*'ze device 0'*0x70000001* ]] || break
    done
    [[ $lines == *'ze: OK: 3 squared is 9' && $calls -gt 12 ]] || fail "after $calls calls: $lines"
}

check available says "libze_loader.so.1: loaded *libze_simulated.so.1: loaded *$works"
check no_loader says 'libze_loader.so.1: not found*NO_LIBRARY: no Level Zero loader*install*' \
    MOCK_LIBRARIES="$INLAY_SIM_LIBRARIES"
check missing_symbol missing_symbol
check no_driver no_driver
check broken_driver broken_driver
check real_driver_without_a_gpu real_driver_without_a_gpu
check real_driver_under_a_sanitizer real_driver_under_a_sanitizer
check too_old says 'NO_LIBRARY: *too old: it offers API 1.1; update*1.2 or later' INLAY_SIM_ZE_API=1
check oldest_has_no_pci_address says $'device \n'"$works" INLAY_SIM_ZE_API=2
check hidden says 'NO_DEVICE: *ZE_AFFINITY_MASK is "3"*unset it' ZE_AFFINITY_MASK=3
check a_fault_is_not_blamed_on_the_mask says 'NO_DEVICE: *zeDeviceGetProperties*check that*' \
    ZE_AFFINITY_MASK=0 INLAY_SIM_FAIL=zeDeviceGetProperties=2147483646
check masked says $'.so.1\ndevice 8086:3b:00.0\n'"$works" INLAY_SIM_DEVICES=2 ZE_AFFINITY_MASK=1
check render_node render_node
check undescribed_device says 'FAILED: *zeDeviceGetMemoryProperties*0x7ffffffe*' \
    INLAY_SIM_FAIL=zeDeviceGetMemoryProperties=2147483646
check no_context says 'OUT_OF_MEMORY: *zeContextCreate*' INLAY_SIM_FAIL=zeContextCreate=1879048194
check no_events says 'OUT_OF_MEMORY: *zeEventCreate*' INLAY_SIM_FAIL=zeEventCreate=1879048195
check tiles_or_cards tiles_or_cards
check several_drivers several_drivers
check new_loader new_loader
check new_loader_with_an_old_driver new_loader_with_an_old_driver
check loss_at_any_call loss_at_any_call
finish
