// Copies.
#ifndef INLAYI_ZE_COPY_H
#define INLAYI_ZE_COPY_H

#include "memory.h"
#include "stream.h"

enum {
    INLAYI_ZE_STAGING_BYTES = 1 << 20,
    INLAYI_ZE_LONG_RUN = INLAYI_ZE_STAGING_BYTES / 4, // worth a command of its own
    INLAYI_ZE_COPY_ENGINE_PITCH = 1 << 18 // a copy engine's commands have 18 bits for a pitch
};

// Appends `count` of the copy's runs, from the run `first`.
static inline inlay_status inlayi_ze_append_runs(inlay_stream stream, const inlay_copy_desc *copy,
                                                 int64_t first, int64_t count) {
    inlayi_ze_list list = inlayi_ze_stream_of(stream)->list;
    char *to = (char *)copy->to + first * copy->to_pitch;
    const char *from = (const char *)copy->from + first * copy->from_pitch;
    if (count == 1)
        return INLAYI_ZE(stream.device, zeCommandListAppendMemoryCopy, list, to, from,
                         (size_t)copy->bytes, NULL, 0, NULL);
    inlayi_ze_region region = INLAYI_ZERO;
    region.width = (uint32_t)copy->bytes;
    region.height = (uint32_t)count;
    return INLAYI_ZE(stream.device, zeCommandListAppendMemoryCopyRegion, list, to, &region,
                     (uint32_t)copy->to_pitch, 0, from, &region, (uint32_t)copy->from_pitch, 0,
                     NULL, 0, NULL);
}

// Appends all the runs, at most `most` in a command.
static inline inlay_status inlayi_ze_append_copy(inlay_stream stream, const inlay_copy_desc *copy,
                                                 int64_t most) {
    inlay_status status = inlayi_ze_begin(stream);
    for (int64_t run = 0; status.code == INLAY_OK && run < copy->count; run += most)
        status = inlayi_ze_append_runs(stream, copy, run, inlayi_min(most, copy->count - run));
    inlay_status ended = inlayi_ze_end(stream); // some runs may be under way even after a failure
    return status.code != INLAY_OK ? status : ended;
}

// A region's pitches have 32 bits, and so may the driver's offsets within it.
static inline inlay_status inlayi_ze_copy_regions(inlay_stream stream,
                                                  const inlay_copy_desc *copy) {
    int64_t pitch = inlayi_max(copy->to_pitch, copy->from_pitch);
    bool too_wide =
        pitch >= INLAYI_ZE_COPY_ENGINE_PITCH &&
        inlayi_ze_stream_of(stream)->engine.group != inlayi_ze_gpu_of(stream.device)->compute.group;
    return inlayi_ze_append_copy(stream, copy, too_wide ? 1 : inlayi_max(1, UINT32_MAX / pitch));
}

// One half of a staged copy. The host first waits for all the work on the stream.
static inline inlay_status inlayi_ze_copy_half(inlay_stream stream, const inlay_copy_desc *half,
                                               bool by_host) {
    if (!by_host)
        return inlayi_ze_copy_regions(stream, half);
    INLAY_TRY(inlayi_ze_stream_wait(stream));
    inlayi_copy_on_host(half);
    return inlay_ok();
}

// Copies short runs through the stream's staging buffer, which the host fills, empties, or both.
static inline inlay_status inlayi_ze_copy_staged(inlay_stream stream, const inlay_copy_desc *copy,
                                                 bool host_fills, bool host_empties) {
    inlayi_ze_stream *state = inlayi_ze_stream_of(stream);
    const int64_t most = INLAYI_ZE_STAGING_BYTES / copy->bytes;
    if (!state->staging.address)
        INLAY_TRY(
            inlayi_staging_take_for(stream.device, INLAYI_ZE_STAGING_BYTES, true, &state->staging));
    for (int64_t run = 0; run < copy->count; run += most) {
        inlay_copy_desc in = *copy, out = *copy;
        in.count = out.count = inlayi_min(most, copy->count - run);
        in.from = (const char *)copy->from + run * copy->from_pitch;
        out.from = in.to = state->staging.address;
        out.from_pitch = in.to_pitch = copy->bytes;
        out.to = (char *)copy->to + run * copy->to_pitch;
        INLAY_TRY(inlayi_ze_copy_half(stream, &in, host_fills));
        INLAY_TRY(inlayi_ze_copy_half(stream, &out, host_empties));
    }
    return inlay_ok();
}

// Before release 26.01, Intel's driver maps a region of ordinary host memory as if its runs had no
// gaps, and the GPU then reaches past what is mapped. So no such region is given to it.
static inline inlay_status inlayi_ze_copy(inlay_stream stream, const inlay_copy_desc *desc) {
    INLAY_TRY(inlayi_copy_check(desc));
    inlay_copy_desc copy = *desc;
    if (copy.bytes == 0 || copy.count == 0)
        return inlay_ok();
    if (copy.count == 1 || (copy.to_pitch == copy.bytes && copy.from_pitch == copy.bytes)) {
        copy.to_pitch = copy.from_pitch = copy.bytes *= copy.count;
        copy.count = 1;
    }
    bool gathers = copy.from_pitch != copy.bytes &&
                   inlayi_ze_locate(stream.device, copy.from) == INLAY_MEMORY_HOST;
    bool scatters = copy.to_pitch != copy.bytes &&
                    inlayi_ze_locate(stream.device, copy.to) == INLAY_MEMORY_HOST;
    if (!gathers && !scatters)
        return inlayi_ze_copy_regions(stream, &copy);
    return copy.bytes >= INLAYI_ZE_LONG_RUN
               ? inlayi_ze_append_copy(stream, &copy, 1)
               : inlayi_ze_copy_staged(stream, &copy, gathers, scatters);
}

// The devices of one driver share a context.
static inline bool inlayi_ze_copies_from(inlay_device *device, inlay_device *peer) {
    uint8_t can = 0;
    return device->ops == peer->ops &&
           inlayi_ze_gpu_of(device)->driver == inlayi_ze_gpu_of(peer)->driver &&
           INLAYI_ZE(device, zeDeviceCanAccessPeer, inlayi_ze_gpu_of(device)->handle,
                     inlayi_ze_gpu_of(peer)->handle, &can)
                   .code == INLAY_OK &&
           can;
}

#endif
