// The memories that a test's arrays can be in: the host's, and with --gpus each kind of each
// vendor.
#ifndef INLAY_TESTS_RUNTIME_EXCHANGE_PLACE_H
#define INLAY_TESTS_RUNTIME_EXCHANGE_PLACE_H

#include "tests/support/fixture.h"

typedef struct place {
    inlay_stream stream; // none for the host
    inlay_memory kind;
} place;

enum { MAX_PLACES = 10 };

// Every case uses this one context, so each also shows that those before left it usable.
static inlay_context *context;
static place places[MAX_PLACES];
static int place_count, rank, ranks;

static const inlay_exchange_method methods[] = {INLAY_POINT_TO_POINT, INLAY_NEIGHBOUR_ALL_TO_ALL};

// NOLINTBEGIN(bugprone-macro-parentheses): they are declarators
#define FOR_EACH_PLACE_AND_METHOD(at, method)                                                      \
    for (const place *at = places; (at) < places + place_count; (at)++)                            \
        for (inlay_exchange_method method = methods[0]; (method) <= methods[1]; (method)++)
// NOLINTEND(bugprone-macro-parentheses)

static inline bool has_gpus(void) {
    return strcmp(gpu_backend(), "fake") != 0;
}

static inline void open_places(inlay_options options) {
    context = has_gpus() ? open_gpu(options) : open_cpu(options);
    rank = world_rank();
    ranks = world_size();
    place_count = 1;
    for (int i = 1; has_gpus() && i < inlay_backend_count(context); i++) {
        const inlay_discovery *found = &inlay_backend_at(context, i)->found;
        for (inlay_memory kind = INLAY_MEMORY_DEVICE;
             found->device_count > 0 && kind <= INLAY_MEMORY_MANAGED; kind++) {
            places[place_count].kind = kind;
            assert_ok(inlay_stream_create(found->devices, &places[place_count++].stream));
        }
    }
    assert_true(!has_gpus() || place_count > 1);
}

// The copy is left on the stream, so a plan that did not wait for that would send stale entries.
// `from` must stay valid until it is done.
static inline void *put(const place *at, const void *from, size_t bytes) {
    void *array = NULL;
    if (!at->stream.device)
        return memcpy(malloc(bytes + 1), from, bytes);
    assert_ok(inlay_allocate(at->stream.device, at->kind, (int64_t)bytes, &array));
    assert_ok(inlay_copy(at->stream, &(inlay_copy_desc){array, from, (int64_t)bytes, 1, 0, 0}));
    return array;
}

// Reads with no regard for any stream that has touched the array.
static inline void peek(const place *at, void *to, const void *array, size_t bytes) {
    inlay_stream fresh;
    if (at->kind != INLAY_MEMORY_DEVICE) {
        if (bytes > 0)
            memcpy(to, array, bytes);
        return;
    }
    assert_ok(inlay_stream_create(at->stream.device, &fresh));
    assert_ok(inlay_copy(fresh, &(inlay_copy_desc){to, array, (int64_t)bytes, 1, 0, 0}));
    assert_ok(inlay_stream_destroy(fresh));
}

static inline void drop(const place *at, void *array) {
    if (at->stream.device)
        assert_ok(inlay_free(at->stream.device, at->kind, array));
    else
        free(array);
}

static inline inlay_exchange create(inlay_exchange_desc desc) {
    inlay_exchange plan;
    assert_ok(inlay_exchange_create(context, &desc, &plan));
    return plan;
}

// Each rank owns the index that is its number, and needs the next rank's.
static inline inlay_exchange_desc ring(const place *at, inlay_exchange_method method) {
    return (inlay_exchange_desc){.owned = {1, NULL, rank},
                                 .needed = {1, NULL, (rank + 1) % ranks},
                                 .type = INLAY_DOUBLE,
                                 .method = method,
                                 .stream = at->stream};
}

static inline void barrier(void) {
    (void)sum_over_ranks(0);
}

#endif
