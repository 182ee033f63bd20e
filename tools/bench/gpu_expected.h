// What a measured GEMM is compared with: its bound on the machine's own profile, and the time that
// gpu_model predicts on that.
#ifndef INLAY_TOOLS_BENCH_GPU_EXPECTED_H
#define INLAY_TOOLS_BENCH_GPU_EXPECTED_H

#include <inlay/status.h>

#include "tests/drivers/core/profile_file.h"
#include "tools/bench/gpu_bound.h"

static inline inlay_status read_profile(const char *path, sim_profile *profile) {
    FILE *file = fopen(path, "r");
    if (!file)
        return inlay_error(INLAY_INVALID, "cannot read the profile %s", path);
    const char *missing = sim_profile_read(file, path, profile);
    (void)fclose(file);
    return missing ? inlay_error(INLAY_INVALID, "%s has no valid %s", path, missing) : inlay_ok();
}

// The seconds in a table of gpu_model's; 0 if there is no such table or row.
static inline double predicted_seconds(const char *path, const char *shape, const char *memory,
                                       const workload *w, bool quarter) {
    char start[64], line[256];
    snprintf(start, sizeof start, MODEL_ROW, shape, quarter ? "quarter" : "default", memory,
             w->cores, w->reads_c);
    const size_t length = strlen(start);
    double seconds = 0;
    FILE *table = path ? fopen(path, "r") : NULL;
    while (table && fgets(line, sizeof line, table))
        if (strncmp(line, start, length) == 0)
            seconds = 1e-3 * strtod(line + length, NULL);
    if (table)
        (void)fclose(table);
    return seconds;
}

#endif
