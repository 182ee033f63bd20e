// Packing and unpacking on a GPU: one launch for each field, whatever the number of ranks.
//
// A typed copy cannot do this, since an export adds several contributions to one entry, in a fixed
// order. So the moves are expanded into a table that is sorted by entry, and the first work-item of
// each entry goes through all its rows. That needs no atomics.
#ifndef INLAYI_EXCHANGE_PACK_GPU_H
#define INLAYI_EXCHANGE_PACK_GPU_H

#include "../../backends/jit/dialect.h"
#include "../kernel/launch.h"
#include "pack_host.h"

// Offsets count entries. Field f is at there + f * step in the buffer; with a step of 0, `there`
// indexes the other side's array.
typedef struct inlayi_gpu_packer_row {
    int64_t here, there, step;
} inlayi_gpu_packer_row;

typedef struct inlayi_gpu_packer {
    inlay_stream caller; // the user's stream; none if the host does the packing
    inlay_stream own;    // for unpacking, which must not wait for the user's stream
    bool in_order;       // unpack on `caller` instead, so that ending a run need not wait
    inlay_event done;
    inlay_function function;
    int64_t numbers; // numbers per entry
    bool can_add;
    void *tables[INLAYI_SIDES];
    int64_t rows[INLAYI_SIDES];
} inlayi_gpu_packer;

static inline inlay_status inlayi_gpu_packer_compile(inlayi_gpu_packer *packer, inlay_type type) {
    inlay_device *device = packer->caller.device;
    const char *number = type == INLAY_BYTE                          ? "typedef uint8_t number;\n"
                         : type == INLAY_INT32                       ? "typedef uint32_t number;\n"
                         : type == INLAY_FLOAT                       ? "typedef float number;\n"
                         : type == INLAY_DOUBLE && device->info.fp64 ? "typedef double number;\n"
                                                                     : "typedef uint64_t number;\n";
    // clang-format off
    const char *parts[] = {number, "enum { PACK, REPLACE, ACCUMULATE };\n", INLAYI_CODE(
        INLAYI_ENTRY void inlayi_move_entries(
                INLAYI_GLOBAL const int64_t *table, int64_t rows, int64_t numbers, int64_t field,
                int64_t motion, INLAYI_GLOBAL number *array, INLAYI_GLOBAL const number *other,
                INLAYI_GLOBAL number *buffer) {
            for (int64_t item = INLAYI_GROUP(0) * INLAYI_ITEMS(0) + INLAYI_ITEM(0);
                 item < rows * numbers; item += INLAYI_GROUPS(0) * INLAYI_ITEMS(0)) {
                int64_t row = item / numbers, part = item % numbers, here = table[3 * row];
                if (motion == PACK) {
                    int64_t there = table[3 * row + 1], step = table[3 * row + 2];
                    if (step != 0)
                        buffer[(there + field * step) * numbers + part] = array[here * numbers + part];
                } else if (row == 0 || table[3 * row - 3] != here) {
                    number value = array[here * numbers + part];
                    for (; row < rows && table[3 * row] == here; row++) {
                        int64_t there = table[3 * row + 1], step = table[3 * row + 2];
                        int64_t at = (there + field * step) * numbers + part;
                        number next = step != 0 ? buffer[at] : other[at];
                        value = motion == ACCUMULATE ? (number)(value + next) : next;
                    }
                    array[here * numbers + part] = value;
                }
            }
        })};
    // clang-format on
    inlayi_source source = {"inlayi_move_entries", parts, INLAYI_LENGTH(parts), NULL, 0};
    packer->can_add = type != INLAY_DOUBLE || device->info.fp64;
    inlay_status status = inlayi_program_function(device, &source, &packer->function);
    return status.code == INLAY_OK
               ? status
               : inlay_error(status.code,
                             "the kernel that packs does not build, so keep this rank's "
                             "arrays on the host: %s",
                             status.message);
}

typedef struct inlayi_ordered_row {
    inlayi_gpu_packer_row row;
    int64_t order;
} inlayi_ordered_row;

static inline int inlayi_by_entry_and_order(const void *first, const void *second) {
    const inlayi_ordered_row *a = (const inlayi_ordered_row *)first;
    const inlayi_ordered_row *b = (const inlayi_ordered_row *)second;
    return a->row.here != b->row.here ? inlayi_compare_numbers(a->row.here, b->row.here)
                                      : inlayi_compare_numbers(a->order, b->order);
}

// The caller frees the table. NULL if memory is short.
static inline void *inlayi_gpu_packer_make_table(const inlayi_side *side, int64_t entry,
                                                 int64_t rows) {
    inlayi_ordered_row *all = INLAYI_NEW(inlayi_ordered_row, rows);
    int64_t count = 0;
    if (!all)
        return NULL;
    for (const inlayi_batch *batch = side->batches; batch < side->batches + side->batch_count;
         batch++)
        for (int64_t m = 0; m < batch->move_count; m++) {
            const inlayi_side_move *move = &side->moves[batch->first_move + m];
            int64_t there = (batch->local ? 0 : batch->start) + move->there;
            for (int64_t run = 0; run < move->count; run++)
                for (int64_t at = 0; at < move->bytes; at += entry, count++) {
                    inlayi_ordered_row next = {{(move->here + run * move->here_pitch + at) / entry,
                                                (there + run * move->there_pitch + at) / entry,
                                                batch->bytes / entry},
                                               count};
                    all[count] = next;
                }
        }
    qsort(all, (size_t)rows, sizeof *all, inlayi_by_entry_and_order);
    for (int64_t i = 0; i < rows; i++)
        memmove((inlayi_gpu_packer_row *)(void *)all + i, &all[i].row, sizeof all->row);
    return all;
}

static inline inlay_status inlayi_gpu_packer_upload(inlayi_gpu_packer *packer, int which,
                                                    const inlayi_side *side, int64_t entry) {
    inlay_copy_desc copy = {NULL, NULL, 0, 1, 0, 0};
    for (int64_t i = 0; i < side->move_count; i++)
        packer->rows[which] += side->moves[i].count * (side->moves[i].bytes / entry);
    if (!inlayi_multiply(packer->rows[which], sizeof(inlayi_gpu_packer_row), &copy.bytes))
        return inlayi_no_memory("an exchange plan");
    INLAY_TRY(inlay_allocate(packer->own.device, INLAY_MEMORY_DEVICE, copy.bytes, &copy.to));
    packer->tables[which] = copy.to;
    void *table = inlayi_gpu_packer_make_table(side, entry, packer->rows[which]);
    if (!table)
        return inlayi_no_memory("an exchange plan");
    copy.from = table;
    inlay_status copied = inlay_copy(packer->own, &copy), waited = inlay_stream_wait(packer->own);
    free(table);
    return copied.code != INLAY_OK ? copied : waited;
}

// `caller` must be set. The packer can be closed even after a failure.
static inline inlay_status inlayi_gpu_packer_open(inlayi_gpu_packer *packer,
                                                  const inlayi_side *sides,
                                                  const inlayi_exchange_format *format) {
    inlay_type real = inlay_real_type(format->type);
    packer->numbers = format->entry_bytes / inlayi_max(1, inlay_type_size(real));
    INLAY_TRY(inlayi_gpu_packer_compile(packer, real));
    INLAY_TRY(inlay_stream_create(packer->caller.device, &packer->own));
    INLAY_TRY(inlay_event_create(packer->caller.device, &packer->done));
    for (int which = 0; which < INLAYI_SIDES; which++)
        INLAY_TRY(inlayi_gpu_packer_upload(packer, which, &sides[which], format->entry_bytes));
    return inlay_ok();
}

// Waits for any unpacking that a finished run left on the user's stream.
static inline void inlayi_gpu_packer_drain(const inlayi_gpu_packer *packer) {
    if (packer->in_order && packer->done.device)
        (void)inlay_event_wait(packer->done);
}

// Errors are ignored: these calls fail only on a lost device.
static inline void inlayi_gpu_packer_close(inlayi_gpu_packer *packer) {
    inlayi_gpu_packer_drain(packer);
    (void)inlay_stream_destroy(packer->own);
    (void)inlay_event_destroy(packer->done);
    for (int which = 0; packer->own.device && which < INLAYI_SIDES; which++)
        (void)inlay_free(packer->own.device, INLAY_MEMORY_DEVICE, packer->tables[which]);
}

// Packs on the program's stream, or unpacks on the packer's own, and records `done`. `arrays` and
// `others` have an address for each field.
static inline inlay_status inlayi_gpu_packer_run(const inlayi_gpu_packer *packer, int which,
                                                 void *buffer, inlayi_pack_op motion, int fields,
                                                 void *const *arrays, void *const *others) {
    inlay_stream stream = motion == INLAYI_PACK || packer->in_order ? packer->caller : packer->own;
    const int64_t how = motion, items = packer->rows[which] * packer->numbers;
    const int64_t groups = inlayi_divide_up(items, INLAYI_GROUP_ITEMS);
    const inlay_grid grid = {{inlayi_min(groups, INLAYI_MAX_GROUPS), 1, 1},
                             {INLAYI_GROUP_ITEMS, 1, 1}};
    for (int64_t field = 0; field < fields && items > 0 && (buffer || motion != INLAYI_PACK);
         field++) {
        const inlay_argument arguments[] = {{&packer->tables[which], sizeof(void *)},
                                            {&packer->rows[which], sizeof(int64_t)},
                                            {&packer->numbers, sizeof(int64_t)},
                                            {&field, sizeof field},
                                            {&how, sizeof how},
                                            {&arrays[field], sizeof(void *)},
                                            {&others[field], sizeof(void *)},
                                            {&buffer, sizeof buffer}};
        INLAY_TRY(inlay_function_launch(stream, packer->function, &grid, arguments,
                                        INLAYI_LENGTH(arguments)));
    }
    return inlay_event_record(packer->done, stream);
}

#endif
