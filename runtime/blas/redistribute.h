// inlay_redistribute. It is GEMM's panel broadcast, with a plan in which the source is A and the
// ranks work on the layout of the destination, which is C. Its replicas lie along K.
#ifndef INLAYI_BLAS_REDISTRIBUTE_H
#define INLAYI_BLAS_REDISTRIBUTE_H

#include "../dist/arguments.h"
#include "../dist/broadcast.h"
#include "../engine/task_engine.h"
#include "../planner/gemm_size.h"

typedef struct inlayi_redistribution {
    inlayi_panel_transfer transfer;
    inlayi_plan plan;
    inlay_transpose transpose;
    const inlayi_scalars *scalars; // for to = alpha op(from) + beta to; NULL for a copy
    inlayi_part parts[3];
} inlayi_redistribution;

static inline inlayi_plan inlayi_plan_redistribution(const inlay_redistribute_desc *desc) {
    inlayi_plan plan = INLAYI_ZERO;
    inlayi_operand *from = &plan.operands[INLAYI_A], *to = &plan.operands[INLAYI_C];
    *from = inlayi_operand_of(&desc->from, INLAYI_M, INLAYI_N, desc->transpose);
    *to = inlayi_operand_of(&desc->to, INLAYI_M, INLAYI_N, INLAY_NO_TRANSPOSE);
    from->same_slots = inlayi_same_slots(&desc->from, &desc->to);
    plan.anchor = INLAYI_C;
    plan.element = inlay_type_size(desc->to.type);
    plan.limit = inlayi_workspace_limit(&plan, desc->workspace);
    plan.workspace = plan.limit / 2;

    inlayi_team replicas = inlayi_replicas_of(to, 0);
    inlayi_axis depth = inlayi_make_axis(replicas.coords.count, 1, 1, replicas.coords.count, 0);
    depth.slot_step = replicas.line.slot_step;
    plan.partitions[INLAYI_K] = inlayi_partition_of(depth, 1);
    // Several panels are in flight. Each is about square, unless the share is narrower.
    int64_t room = inlayi_min(plan.workspace / 8 / plan.element, 1 << 22), side = 1;
    while (4 * side * side <= room)
        side *= 2;
    side = room / inlayi_min(side, inlayi_largest_share(to->axes[1]));
    for (int i = INLAYI_M; i <= INLAYI_N; i++) {
        plan.partitions[i] = inlayi_partition_of(to->axes[i], 1);
        inlayi_partition_into(&plan.partitions[i],
                              inlayi_divide_up(inlayi_largest_share(to->axes[i]), side), 1, 1);
        side = room / plan.partitions[i].size;
    }
    return plan;
}

// A move that scales or adds cannot also transpose or conjugate, so a separate move does that
// first.
static inline inlay_status inlayi_add_in_two_moves(inlayi_engine *engine, inlayi_move *sum,
                                                   const inlayi_location *to,
                                                   const inlayi_location *from) {
    inlayi_move copy = *sum;
    if (sum->transpose != INLAY_NO_TRANSPOSE) {
        sum->rows = copy.columns;
        sum->columns = copy.rows;
    }
    sum->transpose = INLAY_NO_TRANSPOSE;
    sum->conjugates = false;
    const int64_t shape[] = {sum->rows.length, sum->columns.length};
    inlayi_tile_handle *tile = NULL;
    INLAY_TRY(engine->ops->scratch(engine, INLAYI_C, false, shape, &tile));
    const inlayi_location between = inlayi_in_tile(tile, INLAYI_IN_PIECE);
    copy.scales = false;
    copy.beta.real = copy.beta.imaginary = 0;
    copy.first = true;
    inlay_status status = engine->ops->move(engine, &copy, &between, from);
    if (status.code == INLAY_OK)
        status = engine->ops->move(engine, sum, to, &between);
    inlayi_release_tile(engine, &tile);
    return inlayi_pass_on(&status);
}

static inline inlay_status inlayi_redistribute_piece(inlayi_panel_transfer *transfer,
                                                     const inlayi_panel_piece *piece,
                                                     inlayi_tile_handle **handle) {
    const inlayi_redistribution *work = (const inlayi_redistribution *)transfer;
    inlayi_engine *engine = transfer->engine;
    INLAY_TRY(inlayi_broadcast_piece(transfer, piece, handle));
    if (!piece->mine)
        return inlay_ok();
    if (!*handle && (engine->on_device[INLAYI_A] || engine->on_device[INLAYI_C]))
        INLAY_TRY(inlayi_extract_piece(transfer, piece, true, handle));
    inlayi_location to =
        inlayi_in_array(INLAYI_C, work->parts[INLAYI_M].start, work->parts[INLAYI_N].start);
    inlayi_location from = inlayi_location_of_piece(transfer, *handle);
    inlayi_move move = inlayi_move_of(transfer, piece->sides);
    to.indexing = INLAYI_IN_PANEL;
    move.transpose = inlayi_op_after_fetch(work->transpose);
    move.conjugates = !*handle && inlayi_conjugates_pieces(transfer);
    if (work->scalars) {
        move.scales = !inlayi_scalar_is_one(work->scalars->alpha);
        move.alpha = work->scalars->alpha;
        move.beta = work->scalars->beta;
    }
    if ((move.transpose != INLAY_NO_TRANSPOSE || move.conjugates) &&
        !inlayi_move_only_copies(&move))
        return inlayi_add_in_two_moves(engine, &move, &to, &from);
    return engine->ops->move(engine, &move, &to, &from);
}

static inline inlay_status inlayi_run_redistribution(inlayi_redistribution *work) {
    const inlayi_partition *partitions = work->plan.partitions;
    for (int64_t j = 0; j < partitions[INLAYI_N].rounds; j++) {
        for (int64_t i = 0; i < partitions[INLAYI_M].rounds; i++) {
            work->parts[INLAYI_M] = inlayi_part_at(&partitions[INLAYI_M], i, 0);
            work->parts[INLAYI_N] = inlayi_part_at(&partitions[INLAYI_N], j, 0);
            INLAY_TRY(inlayi_visit_pieces(&work->transfer, work->parts, inlayi_redistribute_piece));
        }
    }
    return inlay_ok();
}

static inline inlay_status inlayi_check_redistribution(const inlay_context *context,
                                                       const inlay_redistribute_desc *desc,
                                                       int devices[3]) {
    const inlay_matrix *from = &desc->from, *to = &desc->to;
    if (inlay_type_size(to->type) == 0 || from->type != to->type)
        return inlay_error(
            INLAY_INVALID,
            "the source has type %s and the destination %s; give both the same, with a size",
            inlay_type_name(from->type), inlay_type_name(to->type));
    INLAY_TRY(inlayi_find_array(context, from, "the source", &devices[INLAYI_A]));
    INLAY_TRY(inlayi_find_array(context, to, "the destination", &devices[INLAYI_C]));
    INLAY_TRY(inlayi_check_transpose(desc->transpose));
    INLAY_TRY(inlayi_check_workspace(desc->workspace));
    bool plain = desc->transpose == INLAY_NO_TRANSPOSE;
    int64_t rows = plain ? from->rows : from->columns, columns = plain ? from->columns : from->rows;
    if (rows != to->rows || columns != to->columns)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: op(source) is %" PRId64 " x %" PRId64
                           " and the destination %" PRId64 " x %" PRId64,
                           rows, columns, to->rows, to->columns);
    if (inlayi_overlaps(from, to, context->transport.rank))
        return inlay_error(INLAY_INVALID, "the destination overlaps the source");
    return inlay_ok();
}

// Rewrites `desc` in terms of the stored matrices.
static inline inlay_status inlayi_prepare_redistribution(inlay_context *context,
                                                         inlay_redistribute_desc *desc,
                                                         inlayi_task_engine *task_engine,
                                                         inlayi_redistribution *work) {
    static const char *const names[] = {"piece of the source", NULL, "the destination"};
    if (!desc)
        return inlayi_null_argument("desc");
    INLAY_TRY(inlayi_check_redistribution(context, desc, task_engine->devices));
    inlayi_record_call(context, "inlay_redistribute");
    inlayi_record_type(context, "type", desc->to.type);
    inlayi_record_integer(context, "transpose", desc->transpose);
    inlayi_record_integer(context, "workspace", desc->workspace);
    inlayi_record_layout(context, "from", &desc->from);
    inlayi_record_layout(context, "to", &desc->to);
    INLAY_TRY(inlayi_await_stream(desc->stream));
    if (desc->to.rows == 0 || desc->to.columns == 0)
        return inlay_ok();
    inlayi_input_as_stored(&desc->from, &desc->transpose, &desc->to);
    desc->to = inlayi_as_stored(&desc->to);
    work->plan = inlayi_plan_redistribution(desc);
    work->transpose = desc->transpose;
    task_engine->names = names;
    task_engine->engine.matrices[INLAYI_A] = &desc->from;
    task_engine->engine.matrices[INLAYI_C] = &desc->to;
    inlayi_task_engine_open(task_engine, context, &work->plan);
    if (task_engine->engine.on_device[INLAYI_C])
        task_engine->gpus = inlayi_bit(task_engine->devices[INLAYI_C]);
    inlayi_panel_transfer_begin(&work->transfer, &task_engine->engine, &work->plan, INLAYI_A);
    return inlay_ok();
}

// A GPU takes part only if it holds a user's array, so its loss cannot be recovered.
static inline inlay_status inlayi_redistribute_and_wait(inlayi_task_engine *task_engine,
                                                        inlayi_redistribution *work) {
    inlay_context *context = task_engine->context;
    inlayi_restartable_begin(&context->recovery, false);
    inlay_status status = inlayi_make_output_token(task_engine);
    status = inlayi_wait_after(context, "redistribution",
                               status.code == INLAY_OK ? inlayi_run_redistribution(work) : status);
    inlayi_restartable_end(&context->recovery);
    if (status.code == INLAY_DECLINED)
        return inlay_error(INLAY_DEVICE_LOST, "redistribution: an array was lost with its GPU: %s",
                           status.message);
    return status;
}

INLAY_API inlay_status inlay_redistribute(inlay_context *context,
                                          const inlay_redistribute_desc *desc) {
    INLAY_TRY(inlayi_enter_to_wait(context, __func__));
    inlayi_task_engine task_engine = INLAYI_ZERO;
    inlayi_redistribution work = INLAYI_ZERO;
    inlay_redistribute_desc own = INLAYI_ZERO;
    if (desc)
        own = *desc;
    inlay_status status = inlayi_wait_after(
        context, "redistribution",
        inlayi_prepare_redistribution(context, desc ? &own : NULL, &task_engine, &work));
    if (status.code == INLAY_OK && work.transfer.plan)
        status = inlayi_redistribute_and_wait(&task_engine, &work);
    inlayi_panel_transfer_close(&work.transfer);
    inlayi_task_engine_close(&task_engine);
    inlayi_leave(context);
    return status;
}

#endif
