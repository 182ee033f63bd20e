#include "tools/cli/devices/cores.h"

core_set cores_of(const inlay_context *context) {
    core_set set = {0};
    for (int core = 0; core < INLAY_MAX_CORES; core++)
        if (inlay_has_core(context, core))
            cores_add(&set, core);
    return set;
}

void cores_add(core_set *set, int core) {
    set->words[core / 64] |= UINT64_C(1) << core % 64;
}

void cores_unite(core_set *all, const core_set *more) {
    for (int i = 0; i < LENGTH(all->words); i++)
        all->words[i] |= more->words[i];
}

bool cores_has(const core_set *set, int core) {
    return set->words[core / 64] >> core % 64 & 1;
}

int cores_count(const core_set *set) {
    return cores_in_common(set, set);
}

int cores_in_common(const core_set *one, const core_set *other) {
    int count = 0;
    for (int i = 0; i < LENGTH(one->words); i++)
        count += __builtin_popcountll(one->words[i] & other->words[i]);
    return count;
}

number_list cores_list(const core_set *set) {
    number_list list = {0};
    for (int core = 0; core < INLAY_MAX_CORES; core++)
        if (cores_has(set, core))
            number_list_add(&list, core);
    return list;
}
