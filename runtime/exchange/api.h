// The calls of <inlay/exchange.h> that create, destroy and describe a plan. It includes the
// definitions of the other calls.
#ifndef INLAYI_EXCHANGE_API_H
#define INLAYI_EXCHANGE_API_H

#include "allreduce.h"
#include "halo.h"

static inline inlay_status inlayi_spec_of_exchange(const inlay_exchange_desc *desc,
                                                   inlayi_exchange_spec *spec) {
    if (!desc)
        return inlayi_null_argument("desc");
    spec->stream = desc->stream;
    INLAY_TRY(inlayi_make_exchange_format(desc->type, desc->width, 1, desc->method, &spec->format));
    INLAY_TRY(inlayi_spec_add_indices(spec, INLAYI_OWNED, &desc->owned));
    return inlayi_spec_add_indices(spec, INLAYI_NEEDED, &desc->needed);
}

INLAY_API inlay_status inlay_exchange_create(inlay_context *context,
                                             const inlay_exchange_desc *desc,
                                             inlay_exchange *plan) {
    inlayi_may_write(plan);
    INLAY_TRY(inlayi_enter_collective(context, __func__));
    inlayi_exchange_spec spec = INLAYI_ZERO;
    return inlayi_exchange_plan_build(context, inlayi_spec_of_exchange(desc, &spec), &spec, plan);
}

INLAY_API inlay_status inlay_exchange_destroy(inlay_context *context, inlay_exchange plan) {
    INLAY_TRY(inlayi_enter_collective(context, __func__));
    inlayi_exchange_plan *found = NULL;
    inlayi_record_integer(context, "plan", (int64_t)plan.internal.serial);
    inlay_status status =
        inlayi_collective_wait(context, inlayi_exchange_plan_find(context, &plan, &found));
    if (status.code == INLAY_OK)
        inlayi_plan_registry_remove(context, found);
    return inlayi_leave_returning(context, status);
}

static inline inlay_status inlayi_exchange_plan_query(const inlay_context *context,
                                                      const inlay_exchange *handle,
                                                      inlay_exchange_info *info) {
    inlayi_exchange_plan *plan = NULL;
    INLAY_TRY(inlayi_exchange_plan_find(context, handle, &plan));
    if (!info)
        return inlayi_null_argument("info");
    const inlayi_side *owned = &plan->sides[INLAYI_OWNED], *needed = &plan->sides[INLAYI_NEEDED];
    info->sources = needed->neighbours.count;
    info->destinations = owned->neighbours.count;
    info->bytes_received = needed->buffer_bytes;
    info->bytes_sent = owned->buffer_bytes;
    info->staged = plan->staged;
    info->directory_runs = plan->directory_runs;
    return inlay_ok();
}

INLAY_API inlay_status inlay_exchange_query(inlay_context *context, inlay_exchange plan,
                                            inlay_exchange_info *info) {
    inlayi_may_write(info);
    INLAY_TRY(inlayi_enter(context, __func__));
    return inlayi_leave_returning(context, inlayi_exchange_plan_query(context, &plan, info));
}

#endif
