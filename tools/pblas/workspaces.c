#include "tools/pblas/workspaces.h"

#include "tools/pblas/report.h"

// Atomic. There are only as many workspaces as threads have used concurrently.
static workspace *idle[16];

static workspace *take_at(int index) {
    return __atomic_load_n(&idle[index], __ATOMIC_RELAXED)
               ? __atomic_exchange_n(&idle[index], NULL, __ATOMIC_ACQUIRE)
               : NULL;
}

static void destroy(workspace *unused) {
    if (!unused)
        return;
    inlayi_direct_destroy(unused->direct);
    inlay_stream_destroy(unused->cpu);
    free(unused);
}

workspace *workspace_take(inlay_device *cpu) {
    for (int index = 0; index < LENGTH(idle); index++) {
        workspace *found = take_at(index);
        if (found)
            return found;
    }
    workspace *made = calloc(1, sizeof(workspace));
    if (made)
        made->direct = inlayi_direct_create();
    if (!made || !made->direct)
        report_fatal("%s", out_of_memory("a workspace").message);
    REQUIRE("a workspace", inlay_stream_create(cpu, &made->cpu));
    return made;
}

void workspace_give_back(workspace *used) {
    for (int index = 0; index < LENGTH(idle); index++) {
        workspace *none = NULL;
        if (__atomic_compare_exchange_n(&idle[index], &none, used, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
            return;
    }
    destroy(used);
}

void workspaces_trim(void) {
    for (int index = 0; index < LENGTH(idle); index++)
        destroy(take_at(index));
}
