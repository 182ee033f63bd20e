// Sets of cores, of a fixed size so that ranks can send them to each other.
#ifndef INLAY_CLI_DEVICES_CORES_H
#define INLAY_CLI_DEVICES_CORES_H

#include "tools/cli/text.h"

// Starts zeroed.
typedef struct core_set {
    uint64_t words[INLAY_MAX_CORES / 64];
} core_set;

core_set cores_of(const inlay_context *context);

void cores_add(core_set *set, int core);
void cores_unite(core_set *all, const core_set *more);

bool cores_has(const core_set *set, int core);
int cores_count(const core_set *set);
int cores_in_common(const core_set *one, const core_set *other);

number_list cores_list(const core_set *set);

#endif
