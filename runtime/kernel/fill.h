// inlay_fill.
#ifndef INLAYI_KERNEL_FILL_H
#define INLAYI_KERNEL_FILL_H

#include "../../backends/jit/dialect.h"
#include "../type/type.h"
#include "launch.h"

enum { INLAYI_FILL_PART = 256 << 10 }; // bytes

typedef struct inlayi_fill_job {
    char *to;
    int64_t bytes, element_bytes;
    uint64_t pattern[2]; // the element, repeated
} inlayi_fill_job;

static inline void inlayi_fill_part(void *argument, int64_t part, int member) {
    const inlayi_fill_job job = *(const inlayi_fill_job *)argument;
    const int64_t end = inlayi_min(job.bytes, (part + 1) * INLAYI_FILL_PART);
    const int64_t step = sizeof job.pattern;
    int64_t at = part * INLAYI_FILL_PART;
    (void)member;
    for (; at + step <= end; at += step)
        memcpy(job.to + at, job.pattern, sizeof job.pattern);
    memcpy(job.to + at, job.pattern, (size_t)(end - at));
}

// It moves only bits, and so needs no fp64.
static inline inlay_status inlayi_fill_function(inlay_device *gpu, inlay_function *function) {
    // clang-format off
    const char *text = INLAYI_CODE(
        INLAYI_ENTRY void inlayi_fill_words(INLAYI_GLOBAL uint32_t *to, int64_t count,
                                            int64_t word_bytes, uint64_t low, uint64_t high) {
            for (int64_t i = INLAYI_GROUP(0) * INLAYI_ITEMS(0) + INLAYI_ITEM(0); i < count;
                 i += INLAYI_GROUPS(0) * INLAYI_ITEMS(0)) {
                if (word_bytes == 1)
                    ((INLAYI_GLOBAL uint8_t *)to)[i] = (uint8_t)low;
                else
                    to[i] = (uint32_t)((i & 2 ? high : low) >> (i & 1 ? 32 : 0));
            }
        });
    // clang-format on
    const inlayi_source source = {"inlayi_fill_words", &text, 1, NULL, 0};
    return inlayi_program_function(gpu, &source, function);
}

// For a GPU with no compiler: one element is uploaded, and each copy doubles what is filled.
static inline inlay_status inlayi_fill_by_copies(inlay_stream stream, const inlayi_fill_job *job) {
    inlay_copy_desc copy = {job->to, job->pattern, job->element_bytes, 1, 0, 0};
    INLAY_TRY(inlay_copy(stream, &copy));
    INLAY_TRY(inlay_stream_wait(stream));
    for (int64_t done = copy.bytes; done < job->bytes; done += copy.bytes) {
        copy.to = job->to + done;
        copy.from = job->to;
        copy.bytes = inlayi_min(done, job->bytes - done);
        INLAY_TRY(inlay_copy(stream, &copy));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_fill_on_gpu(inlay_stream stream, const inlayi_fill_job *job) {
    const char *fault = inlayi_memory_fault(inlay_locate(stream.device, job->to));
    inlay_function function = INLAYI_ZERO;
    if (fault) {
        INLAY_TRY(inlayi_loss_check(stream.device));
        return inlay_error(INLAY_INVALID, "fill: `to` %s", fault);
    }
    if (inlayi_fill_function(stream.device, &function).code != INLAY_OK)
        return inlayi_fill_by_copies(stream, job);
    const int64_t word_bytes = job->element_bytes == 1 ? 1 : 4, count = job->bytes / word_bytes;
    const int64_t groups = inlayi_divide_up(count, INLAYI_GROUP_ITEMS);
    const inlay_grid grid = {{inlayi_min(groups, INLAYI_MAX_GROUPS), 1, 1},
                             {INLAYI_GROUP_ITEMS, 1, 1}};
    const inlay_argument arguments[] = {{&job->to, sizeof job->to},
                                        {&count, sizeof count},
                                        {&word_bytes, sizeof word_bytes},
                                        {&job->pattern[0], sizeof(uint64_t)},
                                        {&job->pattern[1], sizeof(uint64_t)}};
    return inlay_function_launch(stream, function, &grid, arguments, INLAYI_LENGTH(arguments));
}

INLAY_API inlay_status inlay_fill(inlay_stream stream, void *to, int64_t count, inlay_type type,
                                  const void *value) {
    inlayi_fill_job job = {(char *)to, 0, inlay_type_size(type), {0, 0}};
    INLAY_TRY(inlayi_check_handles(stream.device, stream.device));
    if (job.element_bytes == 0)
        return inlay_error(INLAY_INVALID, "fill: it needs a number type");
    if (!inlayi_multiply(count, job.element_bytes, &job.bytes))
        return inlay_error(INLAY_INVALID, "fill: the count is %" PRId64 ", which %s", count,
                           count < 0 ? "is negative" : "overflows in bytes");
    if (count == 0)
        return inlay_ok();
    if (!to || ((uintptr_t)to & (uintptr_t)(inlayi_type_alignment(type) - 1)) != 0)
        return inlay_error(INLAY_INVALID, "fill: `to` is %s",
                           to ? "not aligned for its type" : "null");
    for (int64_t at = 0; value && at < (int64_t)sizeof job.pattern; at += job.element_bytes)
        memcpy((char *)job.pattern + at, value, (size_t)job.element_bytes);
    if (!inlayi_is_cpu(stream.device))
        return inlayi_fill_on_gpu(stream, &job);
    inlayi_team_run(inlayi_team_of(stream), inlayi_fill_part, &job,
                    inlayi_divide_up(job.bytes, INLAYI_FILL_PART));
    return inlay_ok();
}

#endif
