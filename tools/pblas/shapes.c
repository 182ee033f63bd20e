#include "tools/pblas/shapes.h"

enum { SHOWN = 10 };

static int magnitude(int64_t size) {
    return size ? (65 - __builtin_clzll((uint64_t)size)) / 2 : 0;
}

static bool alike(const shape *a, const shape *b) {
    if (a->id != b->id || a->type != b->type || a->as_tasks != b->as_tasks)
        return false;
    for (int i = 0; i < 3; i++)
        if (magnitude(a->least[i]) != magnitude(b->least[i]))
            return false;
    return a->grid[0] == b->grid[0] && a->grid[1] == b->grid[1] &&
           strcmp(a->options, b->options) == 0;
}

static void merge(shape *into, const shape *from) {
    for (int i = 0; i < 3; i++) {
        into->least[i] = min64(into->least[i], from->least[i]);
        into->most[i] = max64(into->most[i], from->most[i]);
    }
    into->calls += from->calls;
    into->seconds += from->seconds;
    into->work += from->work;
}

static double work_of(const operation *call) {
    const inlay_matrix *c = &call->desc.c;
    const double elements = (double)c->rows * (double)c->columns, work = routines[call->id].work;
    if (work == 0)
        return elements * (double)inlay_type_size(c->type);
    if (inlayi_scalar_is_zero(call->desc.alpha))
        return 0;
    return (inlay_type_is_complex(c->type) ? 8 : 2) * work * elements * (double)call->depth;
}

void shapes_add(shape_table *table, const operation *call, const blacs_grid *grid, double seconds) {
    shape added = {.id = call->id,
                   .type = call->desc.c.type,
                   .grid = {grid->rows, grid->columns},
                   .as_tasks = call->as_tasks,
                   .calls = 1,
                   .seconds = seconds,
                   .work = work_of(call)};
    memcpy(added.options, call->options, sizeof added.options);
    memcpy(added.least, call->sizes, sizeof added.least);
    memcpy(added.most, call->sizes, sizeof added.most);
    int i = 0;
    while (i < table->count && !alike(&table->shapes[i], &added))
        i++;
    if (i < table->count)
        merge(&table->shapes[i], &added);
    else if (i < LENGTH(table->shapes))
        table->shapes[table->count++] = added;
    else
        merge(&table->rest, &added);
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
        const routine *r = &routines[each->id];
        const char letter = inlay_type_letter(each->type);
        append_text(text, size, "%s  %" PRId64 " of p%c%s%s%s on %dx%d,", prefix, each->calls,
                    letter ? letter : 'i', r->name, each->options[0] ? " " : "", each->options,
                    each->grid[0], each->grid[1]);
        for (int j = 0; r->sizes[j]; j++) {
            append_text(text, size, " %c=%" PRId64, r->sizes[j], each->least[j]);
            if (each->most[j] > each->least[j])
                append_text(text, size, "..%" PRId64, each->most[j]);
        }
        append_text(text, size, ", %s: %.3g s, %.3g %s/s\n", each->as_tasks ? "as tasks" : "direct",
                    each->seconds, each->seconds > 0 ? 1e-9 * each->work / each->seconds : 0,
                    r->work > 0 ? "GFLOP" : "GB");
    }
    if (rest.calls > 0)
        append_text(text, size, "%s  %" PRId64 " of other shapes: %.3g s\n", prefix, rest.calls,
                    rest.seconds);
}
