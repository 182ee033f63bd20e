// Buffers in every memory that a context has, and typed copies between them.
#ifndef INLAY_TESTS_RUNTIME_TYPE_PLACES_H
#define INLAY_TESTS_RUNTIME_TYPE_PLACES_H

#include "tests/runtime/type/model.h"

// Ordinary host memory with no stream is the path that needs no context.
typedef struct place {
    inlay_stream stream;
    inlay_memory kind;
} place;

typedef struct places {
    inlay_context *context;
    place all[1 + 4 * 6];
    int count;
} places;

static inline places open_places(void) {
    places p = {.context = open_gpu((inlay_options){0}), .count = 1};
    for (int d = 1; d < inlay_device_count(p.context); d++) {
        inlay_stream stream;
        assert_true(p.count + 4 <= COUNT(p.all));
        assert_ok(inlay_stream_create(inlay_device_at(p.context, d), &stream));
        for (int kind = INLAY_MEMORY_HOST; kind <= INLAY_MEMORY_MANAGED; kind++)
            if (kind != INLAY_MEMORY_MANAGED || stream.device->info.managed_memory)
                p.all[p.count++] = (place){stream, (inlay_memory)kind};
    }
    return p;
}

static inline void close_places(const places *p) {
    for (int i = 0; i < p->count; i++)
        if (p->all[i].kind == INLAY_MEMORY_DEVICE)
            assert_ok(inlay_stream_destroy(p->all[i].stream));
    assert_ok(inlay_close(p->context));
}

typedef struct buffer {
    place place;
    char *bytes;
    int64_t size;
} buffer;

// A GPU fills it late, so a copy that is not ordered on the stream reads or loses the wrong bytes.
// `contents` must outlive it.
static inline buffer buffer_in(place where, const void *contents, int64_t size) {
    buffer b = {where, NULL, size};
    if (where.kind == INLAY_MEMORY_HOST)
        b.bytes = new_bytes(size, NULL);
    else
        assert_ok(inlay_allocate(where.stream.device, where.kind, size, (void **)&b.bytes));
    if (where.stream.device)
        assert_ok(inlay_copy(where.stream, &(inlay_copy_desc){b.bytes, contents, size, 1, 0, 0}));
    else
        memcpy(b.bytes, contents, (size_t)size);
    return b;
}

// Frees it too.
static inline void assert_buffer_holds(buffer b, const void *expected) {
    char *seen = b.bytes;
    if (b.place.stream.device) {
        seen = new_bytes(b.size, NULL);
        assert_ok(inlay_copy(b.place.stream, &(inlay_copy_desc){seen, b.bytes, b.size, 1, 0, 0}));
        assert_ok(inlay_stream_wait(b.place.stream));
    }
    if (memcmp(seen, expected, (size_t)b.size) != 0)
        assert_memory_equal(seen, expected, (size_t)b.size);
    if (seen != b.bytes)
        free(seen);
    if (b.place.kind == INLAY_MEMORY_HOST)
        free(b.bytes);
    else
        assert_ok(inlay_free(b.place.stream.device, b.place.kind, b.bytes));
}

// One side of a copy: what its buffer holds, and where in that its address is.
typedef struct side {
    place place;
    inlay_datatype type;
    const void *contents;
    int64_t size, origin;
} side;

// Checks that the destination ends as `expected` and the source as it was.
static inline inlay_status copy_between(side to, side from, int64_t elements,
                                        const void *expected) {
    buffer target = buffer_in(to.place, to.contents, to.size);
    buffer source = buffer_in(from.place, from.contents, from.size);
    inlay_stream stream = to.place.stream.device ? to.place.stream : from.place.stream;
    inlay_typed_copy_desc copy = {
        target.bytes + to.origin, source.bytes + from.origin, to.type, from.type, elements, {0}};
    if (from.place.stream.device && from.place.stream.device != stream.device)
        copy.from_stream = from.place.stream;
    inlay_status status = inlay_copy_typed(stream, &copy);
    if (stream.device)
        assert_ok(inlay_stream_wait(stream));
    assert_buffer_holds(target, expected);
    assert_buffer_holds(source, from.contents);
    return status;
}

#define FOR_PAIRS_OF_PLACES(p, to, from)                                                           \
    for (const place *(to) = (p).all; (to) < (p).all + (p).count; (to)++)                          \
        for (const place *(from) = (p).all; (from) < (p).all + (p).count; (from)++)

#endif
