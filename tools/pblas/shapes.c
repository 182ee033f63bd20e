#include "tools/pblas/shapes.h"

enum { SHOWN = 10 };

static int magnitude(int64_t size) {
    return size ? (65 - __builtin_clzll((uint64_t)size)) / 2 : 0;
}

static bool alike(const shape *a, const shape *b) {
    for (int i = 0; i < 3; i++)
        if (magnitude(a->least[i]) != magnitude(b->least[i]))
            return false;
    return a->as_tasks == b->as_tasks && a->grid[0] == b->grid[0] && a->grid[1] == b->grid[1] &&
           strcmp(a->kind, b->kind) == 0;
}

static void merge(shape *into, const shape *from) {
    for (int i = 0; i < 3; i++) {
        into->least[i] = inlayi_min(into->least[i], from->least[i]);
        into->most[i] = inlayi_max(into->most[i], from->most[i]);
    }
    into->calls += from->calls;
    into->seconds += from->seconds;
    into->flops += from->flops;
}

void shapes_add(shape_table *table, const inlay_gemm_desc *desc, bool as_tasks, double seconds) {
    const inlay_matrix *c = &desc->c;
    int64_t k = inlayi_inner_size(desc);
    double flops = inlayi_scalar_is_zero(desc->alpha) ? 0 : inlayi_type_is_complex(c->type) ? 8 : 2;
    shape call = {.kind = "p?gemm ??",
                  .grid = {c->grid_rows, c->grid_columns},
                  .as_tasks = as_tasks,
                  .least = {c->rows, c->columns, k},
                  .most = {c->rows, c->columns, k},
                  .calls = 1,
                  .seconds = seconds,
                  .flops = flops * (double)c->rows * (double)c->columns * (double)k};
    call.kind[1] = inlayi_type_letter(c->type);
    call.kind[7] = "NTC"[desc->transpose_a];
    call.kind[8] = "NTC"[desc->transpose_b];
    int i = 0;
    while (i < table->count && !alike(&table->shapes[i], &call))
        i++;
    if (i < table->count)
        merge(&table->shapes[i], &call);
    else if (i < INLAYI_LENGTH(table->shapes))
        table->shapes[table->count++] = call;
    else
        merge(&table->rest, &call);
}

static int longest_first(const void *a, const void *b) {
    double first = ((const shape *)a)->seconds, second = ((const shape *)b)->seconds;
    return (first < second) - (first > second);
}

void shapes_describe(shape_table *table, const char *prefix, char *text, size_t size) {
    shape rest = table->rest;
    qsort(table->shapes, (size_t)table->count, sizeof(shape), longest_first);
    for (int i = SHOWN; i < table->count; i++)
        merge(&rest, &table->shapes[i]);
    for (int i = 0; i < table->count && i < SHOWN; i++) {
        const shape *each = &table->shapes[i];
        inlayi_append(text, size, "%s  %" PRId64 " of %s on %dx%d,", prefix, each->calls,
                      each->kind, each->grid[0], each->grid[1]);
        for (int j = 0; j < 3; j++) {
            inlayi_append(text, size, " %c=%" PRId64, "MNK"[j], each -> least[j]);
            if (each->most[j] > each->least[j])
                inlayi_append(text, size, "..%" PRId64, each->most[j]);
        }
        inlayi_append(text, size, ", %s: %.3g s, %.3g GFLOP/s\n",
                      each->as_tasks ? "as tasks" : "direct", each->seconds,
                      each->seconds > 0 ? 1e-9 * each->flops / each->seconds : 0);
    }
    if (rest.calls > 0)
        inlayi_append(text, size, "%s  %" PRId64 " of other shapes: %.3g s\n", prefix, rest.calls,
                      rest.seconds);
}
