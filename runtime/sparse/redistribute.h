// Copying a matrix to another layout. The pattern is built once. The values then move by an
// exchange plan whose indices number the entries of the non-overlapping matrix.
#ifndef INLAYI_SPARSE_REDISTRIBUTE_H
#define INLAYI_SPARSE_REDISTRIBUTE_H

#include "../csr/fetch.h"
#include "../exchange/build.h"
#include "forms.h"

// The plan's global index of this rank's first entry.
static inline int64_t inlayi_first_entry_number(const inlayi_sparse_call *call) {
    return (int64_t)call->transport->rank << 31;
}

// For each triplet that an assembly received, gives `first` plus the local entry that it went into.
static inline void inlayi_entries_of_triplets(const inlayi_sparse_matrix *matrix, int64_t first,
                                              int64_t *entries) {
    const inlayi_groups *groups = &matrix->assembly.groups;
    int64_t entry = first - 1;
    for (int64_t row = 0; row < matrix->local.rows.indices.count; row++)
        for (int64_t at = groups->starts[row]; at < groups->starts[row + 1]; at++) {
            entry += inlayi_starts_entry(groups->keys, groups->starts[row], at);
            entries[inlayi_key_triplet(groups->keys[at])] = entry;
        }
}

// Each row of the copy is the union of the original's replicas of that row. `*needed` gets, for
// each entry of the original, the index of the copy's entry that it adds to. Collective.
static inline inlay_status inlayi_export_pattern(inlayi_sparse_call *call,
                                                 const inlayi_sparse_matrix *original,
                                                 inlayi_sparse_matrix *copy, int64_t **needed) {
    inlay_triplets triplets;
    (void)inlayi_triplets_of(call, &original->local, &triplets);
    triplets.values = NULL;
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    INLAY_TRY(inlayi_assemble(call, copy, triplets, &copy->rows, "the rows"));
    int64_t *numbers = INLAYI_SCRATCH(call, int64_t, copy->assembly.route.arriving);
    *needed = INLAYI_SCRATCH(call, int64_t, original->local.entries);
    if (*needed)
        inlayi_entries_of_triplets(copy, inlayi_first_entry_number(call), numbers);
    return inlayi_route_answer(call, &copy->assembly.route, numbers, *needed);
}

// Lists the rows that a copy must fetch, which are all that it owns. Fails if there are too many.
static inline inlay_status inlayi_list_wanted_rows(inlayi_sparse_call *call, inlay_indices owned,
                                                   int64_t **rows) {
    INLAY_TRY(inlayi_check_local_count(owned.count, "rows of an overlapping matrix"));
    if ((*rows = INLAYI_SCRATCH(call, int64_t, owned.count)) == NULL)
        return call->fault;
    for (int64_t i = 0; i < owned.count; i++)
        (*rows)[i] = inlay_index_at(owned, i);
    return inlay_ok();
}

// Fetches the indices of the entries that an overlapping copy needs, and gives their route.
// Collective.
static inline inlay_status inlayi_fetch_triplets(inlayi_sparse_call *call,
                                                 const inlayi_sparse_matrix *original,
                                                 inlay_indices wanted, inlayi_item_route *route,
                                                 inlay_triplets *triplets) {
    inlayi_fetched_rows fetched = INLAYI_ZERO;
    int64_t *rows = NULL;
    INLAY_TRY(inlayi_sparse_agree(call, inlayi_list_wanted_rows(call, wanted, &rows)));
    INLAY_TRY(inlayi_fetch_rows(call, &call->scratch, original, rows, wanted.count, &fetched));
    int64_t *of_entries = INLAYI_SCRATCH(call, int64_t, fetched.entries.arriving);
    for (int64_t i = 0; of_entries && i < wanted.count; i++)
        for (int64_t at = fetched.begins[i]; at < fetched.ends[i]; at++)
            of_entries[at] = inlay_index_at(wanted, i);
    triplets->rows = of_entries;
    triplets->columns = fetched.columns;
    *route = fetched.entries;
    return inlay_ok();
}

// As inlayi_fetch_triplets, for a non-overlapping copy. Entries are sent to the new owners of their
// rows, so the cost is independent of the number of rows.
static inline inlay_status inlayi_send_triplets(inlayi_sparse_call *call,
                                                const inlayi_sparse_matrix *original,
                                                const inlayi_ownership *rows,
                                                inlayi_item_route *route,
                                                inlay_triplets *triplets) {
    (void)inlayi_triplets_of(call, &original->local, triplets);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    INLAY_TRY(inlayi_route_to_owners(call, &call->scratch, rows, "the rows",
                                     inlayi_wide_indices(triplets->rows), triplets->count, route));
    INLAY_TRY(inlayi_route_move_indices(call, route, &triplets->rows));
    return inlayi_route_move_indices(call, route, &triplets->columns);
}

// The copy gets the original's rows. `*needed` gets, for each entry of the copy, the index of the
// original's entry. Collective.
static inline inlay_status inlayi_import_pattern(inlayi_sparse_call *call,
                                                 const inlayi_sparse_matrix *original,
                                                 inlayi_sparse_matrix *copy, int64_t **needed) {
    inlay_triplets triplets = INLAYI_ZERO;
    inlayi_item_route route;
    INLAY_TRY(
        copy->overlapping
            ? inlayi_fetch_triplets(call, original, copy->rows.owned.indices, &route, &triplets)
            : inlayi_send_triplets(call, original, &copy->rows, &route, &triplets));
    int64_t *own = INLAYI_SCRATCH(call, int64_t, original->local.entries);
    *needed = INLAYI_SCRATCH(call, int64_t, route.arriving);
    for (int64_t i = 0; own && i < original->local.entries; i++)
        own[i] = inlayi_first_entry_number(call) + i;
    const int64_t *numbers = own;
    INLAY_TRY(inlayi_route_move_indices(call, &route, &numbers));
    triplets.count = route.arriving;
    triplets.values = NULL;
    INLAY_TRY(inlayi_assemble(call, copy, triplets, NULL, NULL));
    for (int64_t i = 0; i < triplets.count; i++) // there are no duplicates
        (*needed)[i] = numbers[inlayi_key_triplet(copy->assembly.groups.keys[i])];
    return inlay_ok();
}

// Begins a run that writes `to`.
static inline inlay_status inlayi_begin_move(inlay_context *context, inlayi_exchange_plan *plan,
                                             inlayi_sparse_matrix *from, inlayi_sparse_matrix *to,
                                             int side, inlay_combine combine) {
    inlayi_run_request run = {side, combine, {NULL, NULL}, 1};
    run.arrays[side] = &from->local.values;
    run.arrays[!side] = &to->local.values;
    INLAY_TRY(inlayi_check_run(context, plan, &run));
    INLAY_TRY(inlayi_await_gpu(to));
    return inlayi_exchange_begin(context, plan, &run);
}

static inline inlay_status inlayi_make_copy(inlayi_sparse_call *call,
                                            inlayi_sparse_matrix *original,
                                            const inlay_sparse_move_desc *desc,
                                            inlayi_sparse_matrix **made) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a failure ends the call on all
    const bool exports = original->overlapping;
    inlayi_exchange_spec spec = INLAYI_ZERO;
    int64_t *numbers = NULL;
    INLAY_TRY(inlayi_sparse_open(call, &desc->layout, made));
    inlayi_sparse_matrix *copy = *made;
    INLAY_TRY(exports ? inlayi_export_pattern(call, original, copy, &numbers)
                      : inlayi_import_pattern(call, original, copy, &numbers));
    inlayi_clear_assembly(copy);

    const inlay_indices owned = {(exports ? copy : original)->local.entries, NULL,
                                 inlayi_first_entry_number(call)};
    const inlay_indices needed = {(exports ? original : copy)->local.entries, numbers, 0};
    INLAY_TRY(inlayi_make_exchange_format(copy->type, 1, 1, desc->method, &spec.format));
    inlayi_spec_set_indices(&spec, owned, needed);
    inlay_status status = inlayi_exchange_plan_make(call->context, &spec, &copy->link.plan);
    free(spec.ranges.items);
    copy->link.original = original->serial;
    INLAY_TRY(status);
    INLAY_TRY(inlayi_begin_move(call->context, copy->link.plan, original, copy,
                                exports ? INLAYI_NEEDED : INLAYI_OWNED,
                                exports ? desc->combine : INLAY_INSERT));
    // The wait closes any open round of termination detection before the collectives that follow.
    return inlayi_collective_wait(call->context, inlayi_run_finish(call->context, copy->link.plan));
}

static inline inlay_status inlayi_check_move(inlay_context *context,
                                             const inlay_sparse_move_desc *given,
                                             inlay_sparse_move_desc *desc,
                                             inlayi_sparse_matrix **original) {
    inlay_sparse_layout *layout = &desc->layout;
    inlayi_exchange_format format;
    if (!given)
        return inlayi_null_argument("desc");
    *desc = *given;
    INLAY_TRY(inlayi_sparse_argument(context, &desc->from, "from", INLAYI_READS_LOCALLY, original));
    const inlayi_sparse_matrix *from = *original;
    layout->type = layout->type ? layout->type : from->type;
    layout->rows = layout->rows ? layout->rows : from->rows.extent;
    layout->columns = layout->columns ? layout->columns : from->columns.extent;
    inlayi_record_sparse_layout(context, layout);
    inlayi_record_integer(context, "combine", desc->combine);
    if (layout->type != from->type || layout->rows != from->rows.extent ||
        layout->columns != from->columns.extent)
        return inlay_error(INLAY_INVALID,
                           "the shapes or types do not match: the matrix is %" PRId64 " x %" PRId64
                           " of %s, and the layout %" PRId64 " x %" PRId64 " of %s",
                           from->rows.extent, from->columns.extent, inlay_type_name(from->type),
                           layout->rows, layout->columns, inlay_type_name(layout->type));
    if (from->overlapping && layout->overlapping)
        return inlay_error(INLAY_INVALID, "the matrix and the layout are both overlapping");
    if (desc->combine != INLAY_INSERT && desc->combine != INLAY_ADD)
        return inlay_error(INLAY_INVALID, "%d is neither INLAY_INSERT nor INLAY_ADD",
                           (int)desc->combine);
    return inlayi_make_exchange_format(from->type, 1, 1, desc->method, &format);
}

INLAY_API inlay_status inlay_sparse_redistribute(inlay_context *context,
                                                 const inlay_sparse_move_desc *desc,
                                                 inlay_sparse *copy) {
    inlayi_sparse_call call;
    inlay_sparse_move_desc full = INLAYI_ZERO;
    inlayi_sparse_matrix *original = NULL, *made = NULL;
    inlayi_may_write(copy);
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    inlay_status status =
        inlayi_sparse_wait(&call, copy ? inlayi_check_move(context, desc, &full, &original)
                                       : inlayi_null_argument("copy"));
    if (status.code == INLAY_OK)
        status = inlayi_make_copy(&call, original, &full, &made);
    if (status.code != INLAY_OK && made)
        inlayi_plan_registry_remove(context, made->link.plan);
    return inlayi_sparse_leave(&call, inlayi_sparse_publish(&call, status, made, copy));
}

// `side` is the source side.
static inline inlay_status inlayi_begin_linked(inlay_context *context, const inlay_sparse *owned,
                                               const inlay_sparse *needed, int side,
                                               inlay_combine combine) {
    static const char *const names[] = {"owned", "needed"};
    const inlay_sparse *handles[] = {owned, needed};
    inlayi_sparse_matrix *both[] = {NULL, NULL};
    inlayi_exchange_plan *plan = NULL;
    for (int which = 0; which < INLAYI_SIDES; which++)
        INLAY_TRY(inlayi_sparse_find(context, handles[which], names[which],
                                     which == side ? INLAYI_READS_LOCALLY : INLAYI_CHANGES,
                                     &both[which]));
    for (int which = 0; which < INLAYI_SIDES; which++) {
        const inlayi_sparse_link *link = &both[which]->link;
        if (link->original == both[!which]->serial &&
            both[!which]->overlapping == (which == INLAYI_OWNED))
            plan = link->plan;
    }
    if (!plan)
        return inlay_error(INLAY_INVALID, "'owned' and 'needed' are not linked in those roles; see "
                                          "inlay_sparse_redistribute");
    INLAY_TRY(inlayi_begin_move(context, plan, both[side], both[!side], side, combine));
    const inlayi_sparse_run run = {plan, both[side], false};
    both[!side]->incoming = run;
    both[side]->outgoing++;
    return inlay_ok();
}

INLAY_API inlay_status inlay_sparse_import_begin(inlay_context *context, inlay_sparse owned,
                                                 inlay_sparse needed) {
    INLAYI_CALL(context, inlayi_begin_linked(context, &owned, &needed, INLAYI_OWNED, INLAY_INSERT));
}

INLAY_API inlay_status inlay_sparse_export_begin(inlay_context *context, inlay_sparse needed,
                                                 inlay_sparse owned, inlay_combine combine) {
    INLAYI_CALL(context, inlayi_begin_linked(context, &owned, &needed, INLAYI_NEEDED, combine));
}

// Polls the run or, if `arrived` is NULL, ends it.
static inline inlay_status inlayi_poll_or_end_move(inlay_context *context,
                                                   const inlay_sparse *handle, bool *arrived) {
    inlayi_sparse_matrix *matrix = NULL;
    inlayi_sparse_call call;
    INLAY_TRY(inlayi_sparse_lookup(context, handle, "written", &matrix));
    inlayi_sparse_run *run = &matrix->incoming;
    if (!run->plan)
        return inlay_error(INLAY_INVALID, "no import or export is writing the sparse matrix");
    const inlay_status status = arrived ? inlayi_run_poll(context, run->plan, arrived)
                                        : inlayi_run_finish(context, run->plan);
    // Even after a failure, products must see what the local arrays hold.
    const bool changed = !run->arrived && (!arrived || (status.code == INLAY_OK && *arrived));
    run->arrived |= changed;
    if (!arrived) {
        run->from->outgoing--;
        run->plan = NULL;
    }
    inlayi_sparse_call_open(&call, context);
    if (changed)
        INLAY_TRY(inlayi_refresh_forms(&call, matrix));
    return inlayi_pass_on(&status);
}

INLAY_API inlay_status inlay_sparse_arrived(inlay_context *context, inlay_sparse written,
                                            bool *arrived) {
    inlayi_may_write(arrived);
    INLAY_TRY(inlayi_enter(context, __func__));
    const inlay_status status = arrived ? inlayi_poll_or_end_move(context, &written, arrived)
                                        : inlayi_null_argument("arrived");
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

INLAY_API inlay_status inlay_sparse_end(inlay_context *context, inlay_sparse written) {
    INLAY_TRY(inlayi_enter(context, __func__));
    const inlay_status status = inlayi_poll_or_end_move(context, &written, NULL);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

#endif
