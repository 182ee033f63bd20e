#!/usr/bin/env bash
# What the headers put into a user's file: prefixed names, and no state. Also which file may name a
# vendor. Each search is shown a planted fault too, so that it is known to find one.
set -euo pipefail
source tests/cases.sh
export LC_ALL=C

entry=inlay/inlay.h flags=(-std=c11 -Iinclude -x c)
for folder in "$TEST_SRCDIR"/*inlay_mpi/include*; do
    [[ ! -d $folder ]] || entry=inlay/inlay_mpi.h flags+=(-isystem "$folder")
done
mapfile -t headers < <(find -L include runtime backends -name '*.h')
ours="#include <$entry>"$'\n'
theirs=$(grep -hE '^#include <' "${headers[@]}" | grep -v '<inlay/')

# finds_only PLANTED COMMAND...: the command lists faults, and must list just those.
finds_only() {
    diff <(tr ' ' '\n' <<<"$1" | sort) <("${@:2}" | sort -u)
}

macros() {
    cc "${flags[@]}" -E -dM - <<<"$1" | sed -E 's/^#define (\w+).*/\1/'
}

# Functions, variables, types, tags and enumerators at file scope.
declarations() {
    clang "${flags[@]}" -fsyntax-only -w -fno-color-diagnostics -Xclang -ast-dump - <<<"$1" |
        grep -E '^(.-|. .-EnumConstantDecl)' | grep -vw implicit | sed -nE "
            s/^[^']*(Function|Var|Typedef|EnumConstant)Decl [^']* (\w+) '.*/\2/p
            s/.*RecordDecl .* (struct|union) (\w+)( definition)?$/\2/p
            s/.*EnumDecl .* (\w+)$/\1/p" | grep -vx definition
}

# unprefixed LISTER CODE: the names that Inlay and CODE add to those of the system's headers.
unprefixed() {
    comm -23 <("$1" "$ours$2" | sort -u) <("$1" "$theirs" | sort -u) | grep -vE '^(inlayi?|INLAYI?)_'
}

names_are_prefixed() {
    need clang
    finds_only 'e f s t u v' unprefixed declarations \
        'enum u { e }; int f(void); typedef struct s { int member; } t; int v;'
}

# Writable or external symbols, and calls that end the process, with every function kept. Without
# position independence, constant tables of pointers are read-only as well.
stateful_symbols() {
    gcc "${flags[@]}" -c -fno-pie -fkeep-inline-functions - -o "$TEST_TMPDIR/all.o" <<<"$ours$1"
    nm "$TEST_TMPDIR/all.o" | awk '$(NF - 1) !~ /^[trU]$/ || $NF ~ /^(_?exit|abort|__assert_fail)$/ {
        sub(/\.[0-9]+$/, "", $NF); print $NF }'
}

# mentions PATTERN: the headers above the backends whose code, comments aside, matches it.
mentions() {
    for header in "${headers[@]}"; do
        if [[ $header != backends/* ]] && sed 's|//.*||' "$header" | grep -iE "$1" >/dev/null; then
            echo "$header"
        fi
    done
}

vendors='cuda|cublas|nvidia|nvrtc|rocm|rocblas|level.?zero|openblas|(\b|_)(hip|ze|amd|intel|mkl|blis)(\b|_)'

check macros_are_prefixed finds_only PLANTED unprefixed macros '#define PLANTED'
check names_are_prefixed names_are_prefixed
check there_is_no_mutable_state_and_no_exit finds_only 'abort calls' stateful_symbols \
    'static inline void planted(void) { static int calls; if (++calls) abort(); }'
check only_the_list_of_backends_names_a_vendor finds_only runtime/discovery/backends.h mentions "$vendors"
finish
