// inlay_sparse_prepare and inlay_sparse_multiply.
#ifndef INLAYI_SPARSE_MULTIPLY_H
#define INLAYI_SPARSE_MULTIPLY_H

#include "../type/rectangle.h"
#include "forms.h"
#include "ghosts.h"

// A product whose arguments have been checked, with the defaults filled in.
typedef struct inlayi_vector_product {
    inlayi_sparse_matrix *matrix;
    inlay_multiply_desc desc;
} inlayi_vector_product;

static inline inlay_status inlayi_check_product_kind(const inlay_context *context,
                                                     const inlay_multiply_desc *desc,
                                                     inlayi_vector_product *product) {
    if (!desc)
        return inlayi_null_argument("desc");
    if ((unsigned)desc->transpose > INLAY_CONJUGATE_TRANSPOSE)
        return inlay_error(INLAY_INVALID, "%d is not an inlay_transpose", (int)desc->transpose);
    if (desc->vectors < 0)
        return inlay_error(INLAY_INVALID, "'vectors' is negative");
    INLAY_TRY(inlayi_sparse_find(context, &desc->a, "a",
                                 desc->transpose ? INLAYI_READS_WHOLE : INLAYI_READS_LOCALLY,
                                 &product->matrix));
    product->desc = *desc;
    product->desc.vectors = desc->vectors ? desc->vectors : 1;
    if (desc->transpose && !inlay_type_is_complex(product->matrix->type))
        product->desc.transpose = INLAY_TRANSPOSE;
    return inlay_ok();
}

// `x` points to the product's x or y.
static inline inlay_status inlayi_check_vectors(const inlay_context *context,
                                                const inlayi_vector_product *product,
                                                inlay_vectors *x) {
    const inlayi_sparse_matrix *matrix = product->matrix;
    const bool is_x = x == &product->desc.x, by_rows = is_x == (product->desc.transpose != 0);
    const int64_t owned = (by_rows ? &matrix->rows : &matrix->columns)->owned.indices.count;
    const char name = is_x ? 'x' : 'y', *fault = NULL;
    int64_t bytes = 0;
    x->ld = x->ld ? x->ld : x->rows;
    if (x->rows != owned)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: %c has %" PRId64
                           " rows on this rank, which owns %" PRId64 " %s of the matrix",
                           name, x->rows, owned, by_rows ? "rows" : "columns");
    if (x->ld < x->rows ||
        !inlayi_span(matrix->type, x->rows, product->desc.vectors, x->ld, &bytes))
        return inlay_error(INLAY_INVALID, "%c.ld is %" PRId64 ", for vectors of %" PRId64 " rows",
                           name, x->ld, x->rows);
    if (x->rows == 0)
        x->local = NULL;
    else if (!x->local)
        fault = "is null";
    else if ((uintptr_t)x->local & (uintptr_t)(inlayi_type_alignment(matrix->type) - 1))
        fault = "is not aligned for its type";
    else if (matrix->stream.device)
        fault = inlayi_memory_fault(inlay_locate(matrix->stream.device, x->local));
    else if (inlayi_is_device_memory(context, x->local))
        fault = "is in a GPU's memory, but the matrix was made without a stream of that GPU";
    if (fault && matrix->stream.device)
        INLAY_TRY(inlayi_loss_check(matrix->stream.device));
    return fault ? inlay_error(INLAY_INVALID, "%c %s", name, fault) : inlay_ok();
}

static inline inlay_status inlayi_check_vector_product(const inlay_context *context,
                                                       const inlay_multiply_desc *given,
                                                       inlayi_vector_product *product) {
    inlay_multiply_desc *desc = &product->desc;
    INLAY_TRY(inlayi_check_product_kind(context, given, product));
    const inlay_type type = product->matrix->type;
    if (!inlay_type_is_complex(type) &&
        !(inlayi_is_zero(desc->alpha.imaginary) && inlayi_is_zero(desc->beta.imaginary)))
        return inlay_error(INLAY_INVALID, "alpha or beta is complex, but the matrix is of %s",
                           inlay_type_name(type));
    desc->alpha = inlayi_scalar_in(type, desc->alpha);
    desc->beta = inlayi_scalar_in(type, desc->beta);
    INLAY_TRY(inlayi_check_vectors(context, product, &desc->x));
    INLAY_TRY(inlayi_check_vectors(context, product, &desc->y));
    if (!desc->x.local || !desc->y.local)
        return inlay_ok();
    const inlayi_rectangle x =
        inlayi_rectangle_of(desc->x.local, type, desc->x.rows, desc->vectors, desc->x.ld);
    const inlayi_rectangle y =
        inlayi_rectangle_of(desc->y.local, type, desc->y.rows, desc->vectors, desc->y.ld);
    return inlayi_rectangles_overlap(&x, &y) ? inlay_error(INLAY_INVALID, "x and y overlap")
                                             : inlay_ok();
}

// The plan for this number of vectors, or else the least recently prepared one.
static inline inlayi_vector_plan *inlayi_vector_plan_for(inlayi_sparse_matrix *matrix,
                                                         int vectors) {
    inlayi_vector_plan *oldest = matrix->plans;
    for (inlayi_vector_plan *plan = oldest; plan < matrix->plans + INLAYI_VECTOR_PLANS; plan++) {
        if (plan->vectors == vectors)
            return plan;
        oldest = plan->prepared_at < oldest->prepared_at ? plan : oldest;
    }
    return oldest;
}

// Every rank clears the same plans, after a wait.
static inline void inlayi_vector_plan_clear(const inlay_context *context,
                                            inlayi_vector_plan *plan) {
    inlayi_ghosts_close(context, plan->exchange);
    inlayi_arena_clear(&plan->arena);
    memset(plan, 0, sizeof *plan);
}

// Frees everything built for products with vectors. Every rank must call this, after a wait.
static inline void inlayi_clear_vector_products(const inlay_context *context,
                                                inlayi_sparse_matrix *matrix) {
    const inlay_event none = INLAYI_ZERO;
    (void)inlayi_await_gpu(matrix);
    (void)inlay_event_destroy(matrix->used);
    matrix->used = none;
    for (int i = 0; i < INLAYI_VECTOR_PLANS; i++)
        inlayi_vector_plan_clear(context, &matrix->plans[i]);
    for (int i = 0; i < INLAYI_LENGTH(matrix->forms); i++)
        inlayi_form_clear(&matrix->forms[i]);
}

// Collective.
static inline inlay_status inlayi_vector_plan_build(inlayi_sparse_call *call,
                                                    const inlayi_sparse_matrix *matrix, int vectors,
                                                    inlayi_vector_plan *plan) {
    const int64_t bytes = vectors * inlay_type_size(matrix->type);
    plan->arena = inlayi_host_arena(call->context);
    if (matrix->stream.device) {
        plan->arena.device = matrix->stream.device;
        plan->partial_sums =
            inlayi_take_array(call, &plan->arena, inlayi_most_pieces(matrix->local.entries), bytes);
    }
    plan->ghosts = (char *)inlayi_take_array(call, &plan->arena, matrix->ghosts.count, bytes);
    INLAY_TRY(inlayi_sparse_agree(call, inlay_ok()));
    return inlayi_ghosts_open(call->context, matrix, vectors, plan);
}

static inline inlay_status inlayi_prepare_product(inlayi_sparse_call *call,
                                                  const inlay_multiply_desc *desc,
                                                  bool checks_vectors) {
    inlayi_vector_product product = INLAYI_ZERO;
    const inlay_status checked = checks_vectors
                                     ? inlayi_check_vector_product(call->context, desc, &product)
                                     : inlayi_check_product_kind(call->context, desc, &product);
    inlayi_sparse_matrix *matrix = product.matrix;
    inlayi_record_integer(call->context, "a", (int64_t)product.desc.a.internal.serial);
    inlayi_record_integer(call->context, "transpose", product.desc.transpose);
    inlayi_record_integer(call->context, "vectors", product.desc.vectors);
    INLAY_TRY(inlayi_sparse_wait(call, checked));
    INLAY_TRY(inlayi_form_make(call, matrix, INLAY_NO_TRANSPOSE));
    INLAY_TRY(inlayi_form_make(call, matrix, product.desc.transpose));

    inlayi_vector_plan *plan = inlayi_vector_plan_for(matrix, product.desc.vectors);
    if (plan->vectors != product.desc.vectors) {
        (void)inlayi_await_gpu(matrix);
        inlayi_vector_plan_clear(call->context, plan);
        INLAY_TRY(inlayi_vector_plan_build(call, matrix, product.desc.vectors, plan));
        plan->vectors = product.desc.vectors;
    }
    plan->prepared_at = ++matrix->preparations;
    return inlay_ok();
}

INLAY_API inlay_status inlay_sparse_prepare(inlay_context *context,
                                            const inlay_multiply_desc *desc) {
    inlayi_sparse_call call;
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    return inlayi_sparse_leave(&call, inlayi_prepare_product(&call, desc, false));
}

static inline inlay_status inlayi_set_sparse_stream(inlayi_sparse_call *call,
                                                    const inlay_sparse *handle,
                                                    inlay_stream stream) {
    const inlay_stream none = INLAYI_ZERO;
    inlayi_sparse_matrix *matrix = NULL;
    INLAY_TRY(inlayi_sparse_wait(
        call, inlayi_sparse_argument(call->context, handle, "matrix", INLAYI_CHANGES, &matrix)));
    INLAY_TRY(inlayi_sparse_agree(call, inlayi_check_sparse_stream(stream, matrix->type)));
    inlayi_clear_vector_products(call->context, matrix);
    matrix->stream = inlayi_is_gpu_stream(stream) ? stream : none;
    return inlay_ok();
}

INLAY_API inlay_status inlay_sparse_set_stream(inlay_context *context, inlay_sparse matrix,
                                               inlay_stream stream) {
    inlayi_sparse_call call;
    INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
    return inlayi_sparse_leave(&call, inlayi_set_sparse_stream(&call, &matrix, stream));
}

static inline inlay_status inlayi_multiply_block(inlay_context *context,
                                                 const inlayi_sparse_matrix *matrix,
                                                 const inlayi_vector_plan *plan,
                                                 inlayi_block_product *product) {
    const inlayi_thread_team team = inlayi_team_of_workers(&context->sched);
    if (matrix->stream.device)
        return inlayi_multiply_on_gpu(matrix, product, plan->partial_sums);
    inlayi_multiply_on_cpu(&team, product);
    return inlay_ok();
}

// Without a transpose, the ghost block runs last and adds to y. With a transpose, it runs first and
// produces the ghost values to export.
static inline inlay_status inlayi_run_product(inlay_context *context,
                                              const inlayi_vector_product *product,
                                              const inlayi_vector_plan *plan) {
    const inlayi_sparse_matrix *matrix = product->matrix;
    const inlay_multiply_desc *desc = &product->desc;
    const inlayi_form *form = &matrix->forms[desc->transpose];
    const inlay_vectors ghosts = {plan->ghosts, matrix->ghosts.count, matrix->ghosts.count};
    const bool exports = desc->transpose != INLAY_NO_TRANSPOSE;
    inlayi_ghost_run run = {context, plan->exchange};
    inlayi_block_product own = {
        &form->own, matrix->type, desc->vectors, desc->alpha,
        desc->beta, desc->x,      desc->y,       {inlayi_ghosts_poll, &run}};
    inlayi_block_product ghost = {&form->ghost,
                                  matrix->type,
                                  desc->vectors,
                                  desc->alpha,
                                  {exports ? 0.0 : 1.0, 0},
                                  exports ? desc->x : ghosts,
                                  exports ? ghosts : desc->y,
                                  {NULL, NULL}};
    if (!plan->exchange)
        return inlayi_multiply_block(context, matrix, plan, &own);
    if (exports)
        INLAY_TRY(inlayi_multiply_block(context, matrix, plan, &ghost));
    INLAY_TRY(inlayi_ghosts_begin(&run, exports, exports ? desc->y : desc->x, ghosts));
    const inlay_status status = inlayi_multiply_block(context, matrix, plan, &own);
    INLAY_TRY(inlayi_ghosts_end(&run));
    return exports || status.code != INLAY_OK
               ? inlayi_pass_on(&status)
               : inlayi_multiply_block(context, matrix, plan, &ghost);
}

// Computes op(A) x, and then applies the scalars. An alpha that is not finite needs this: applied
// to each block's part of a sum, it could give infinities of both signs, which add up to NaN.
static inline inlay_status inlayi_sum_and_scale(inlay_context *context,
                                                const inlayi_vector_product *product,
                                                inlayi_vector_plan *plan) {
    const inlayi_sparse_matrix *matrix = product->matrix;
    const inlay_multiply_desc *desc = &product->desc;
    if (!plan->whole_sums) {
        inlayi_sparse_call call;
        inlayi_sparse_call_open(&call, context);
        plan->whole_sums = inlayi_take_array(
            &call, &plan->arena,
            inlayi_max(matrix->rows.owned.indices.count, matrix->columns.owned.indices.count),
            desc->vectors * inlay_type_size(matrix->type));
        if (!plan->whole_sums)
            return call.fault;
    }
    const inlay_vectors sums = {plan->whole_sums, desc->y.rows, desc->y.rows};
    const inlayi_vector_product summing = {
        product->matrix,
        {desc->a, desc->transpose, desc->vectors, {1, 0}, {0, 0}, desc->x, sums, false}};
    inlayi_block_product scaling = {NULL,       matrix->type, desc->vectors, desc->alpha,
                                    desc->beta, sums,         desc->y,       {NULL, NULL}};
    INLAY_TRY(inlayi_run_product(context, &summing, plan));
    return inlayi_multiply_block(context, matrix, plan, &scaling);
}

// Whether the matrix, op and number of vectors are valid, but not yet prepared.
static inline bool inlayi_is_unprepared(const inlay_context *context,
                                        const inlay_multiply_desc *desc) {
    inlayi_vector_product product = INLAYI_ZERO;
    if (inlayi_check_product_kind(context, desc, &product).code != INLAY_OK)
        return false;
    return !product.matrix->forms[product.desc.transpose].ready ||
           inlayi_vector_plan_for(product.matrix, product.desc.vectors)->vectors !=
               product.desc.vectors;
}

static inline inlay_status inlayi_multiply_prepared(inlay_context *context,
                                                    const inlay_multiply_desc *desc) {
    inlayi_vector_product product = INLAYI_ZERO;
    const inlay_status checked = inlayi_check_vector_product(context, desc, &product);
    inlay_status status = inlayi_pass_on(&checked);
    if (checked.code == INLAY_OK) {
        const inlayi_sparse_matrix *matrix = product.matrix;
        inlayi_vector_plan *plan = inlayi_vector_plan_for(product.matrix, product.desc.vectors);
        status = plan->exchange && !inlayi_scalar_is_finite(product.desc.alpha)
                     ? inlayi_sum_and_scale(context, &product, plan)
                     : inlayi_run_product(context, &product, plan);
        const inlay_status recorded =
            matrix->used.device ? inlay_event_record(matrix->used, matrix->stream) : inlay_ok();
        if (recorded.code != INLAY_OK)
            status = recorded;
    }
    // The other ranks learn of the failure at the next wait. A mismatch is not recorded: it results
    // from another rank's refusal, which it must not mask.
    if (status.code != INLAY_OK && status.code != INLAY_MISMATCH)
        inlayi_record_refusal(&context->remote, &status);
    return inlayi_pass_on(&status);
}

// Runs before any preparation, since a rank that refuses the call cannot tell whether the others
// need to prepare.
static inline inlay_status inlayi_agree_on_product(inlay_context *context,
                                                   const inlay_multiply_desc *desc) {
    inlayi_vector_product product = INLAYI_ZERO;
    const inlay_status checked = inlayi_check_vector_product(context, desc, &product);
    const uint64_t kind = (uint64_t)product.desc.vectors << 2 | product.desc.transpose;
    return inlayi_ghosts_agree(context, &checked,
                               inlayi_hash(inlayi_hash(1, product.desc.a.internal.serial), kind));
}

INLAY_API inlay_status inlay_sparse_multiply(inlay_context *context,
                                             const inlay_multiply_desc *desc) {
    INLAY_TRY(inlayi_enter(context, __func__));
    const bool can_agree = inlayi_ghosts_can_agree(context);
    const bool unprepared = inlayi_is_unprepared(context, desc);
    // Even with `neighbours_only` the ranks agree before they prepare. A rank with a bad handle
    // leaves both out, and the wait in a preparation would be matched with that rank's next one.
    if (can_agree && (unprepared || !desc || !desc->neighbours_only)) {
        const inlay_status agreed = inlayi_agree_on_product(context, desc);
        if (agreed.code != INLAY_OK) {
            inlayi_leave(context);
            return agreed;
        }
    }
    if ((!can_agree && context->transport.size > 1) || unprepared) {
        inlayi_sparse_call call;
        inlayi_leave(context);
        INLAY_TRY(inlayi_sparse_enter(&call, context, __func__));
        const inlay_status prepared = inlayi_prepare_product(&call, desc, true);
        if (prepared.code != INLAY_OK)
            return inlayi_sparse_leave(&call, prepared);
        inlayi_arena_clear(&call.scratch);
    }
    const inlay_status status = inlayi_multiply_prepared(context, desc);
    inlayi_leave(context);
    return inlayi_pass_on(&status);
}

#endif
