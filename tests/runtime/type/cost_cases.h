// What typed copies ask of a GPU's driver, as the simulated one counts it.
#include "tests/drivers/probe.h"
#include "tests/runtime/type/places.h"

enum { BLOCKS = 500, INTS = 4 * BLOCKS };

typedef struct bench {
    places p;
    inlay_stream stream;
    const sim_probe *probe; // NULL for the fake GPU
    bool compiles;
    int32_t *on[INLAY_MEMORY_PINNED + 1], *other;
} bench;

static bench open_bench(void) {
    const char *hidden = getenv("INLAY_SIM_HIDE");
    bench b = {.p = open_places()};
    b.stream = b.p.all[1].stream;
    for (int i = 0; i < inlay_backend_count(b.p.context); i++)
        if (inlay_backend_at(b.p.context, i)->found.devices == b.stream.device)
            b.probe = sim_probe_of(inlay_backend_at(b.p.context, i)->found.library);
    b.compiles = b.probe && !(hidden && strstr(hidden, "compiler"));
    b.on[INLAY_MEMORY_HOST] = calloc(INTS, 4);
    for (inlay_memory kind = INLAY_MEMORY_DEVICE; kind <= INLAY_MEMORY_PINNED; kind++)
        assert_ok(inlay_allocate(b.stream.device, kind, INT64_C(4) * INTS, (void **)&b.on[kind]));
    assert_ok(
        inlay_allocate(b.stream.device, INLAY_MEMORY_DEVICE, INT64_C(4) * INTS, (void **)&b.other));
    return b;
}

static void close_bench(const bench *b) {
    assert_ok(inlay_stream_wait(b->stream));
    free(b->on[INLAY_MEMORY_HOST]);
    for (inlay_memory kind = INLAY_MEMORY_DEVICE; kind <= INLAY_MEMORY_PINNED; kind++)
        assert_ok(inlay_free(b->stream.device, kind, b->on[kind]));
    assert_ok(inlay_free(b->stream.device, INLAY_MEMORY_DEVICE, b->other));
    close_places(&b->p);
}

static int64_t scattered_offset(int64_t block, int64_t key) {
    return 4 * ((block * 7 + key) % BLOCKS) + block % 3;
}

static inlay_datatype scattered(int64_t key) {
    int64_t offsets[BLOCKS];
    for (int64_t i = 0; i < BLOCKS; i++)
        offsets[i] = scattered_offset(i, key);
    return MADE(inlay_datatype_indexed, BLOCKS, NULL, offsets, inlay_datatype_basic(INLAY_INT32));
}

TEST(a_copy_is_one_call_and_a_table_is_uploaded_once) {
    bench b = open_bench();
    inlay_datatype ints = inlay_datatype_basic(INLAY_INT32), indexed = scattered(0);
    inlay_datatype strided = MADE(inlay_datatype_strided, 4, 1, ints);
    inlay_datatype derived = MADE(inlay_datatype_resized, 0, 4, indexed);
    int32_t *host = b.on[INLAY_MEMORY_HOST], *pinned = b.on[INLAY_MEMORY_PINNED];
    int32_t *device = b.on[INLAY_MEMORY_DEVICE];
    const struct {
        inlay_typed_copy_desc copy;
        int copies, launches, waits;
    } cases[] = {{{device, host, strided, ints, BLOCKS, {0}}, 1, 0, 0},
                 {{pinned, device, strided, strided, BLOCKS, {0}}, 1, 0, 0},
                 {{b.other, device, strided, ints, BLOCKS, {0}}, 0, 1, 0},
                 {{b.other, device, indexed, strided, BLOCKS, {0}}, 0, 1, 0},
                 {{pinned, device, ints, derived, BLOCKS, {0}}, 0, 1, 0},
                 {{host, device, strided, indexed, BLOCKS, {0}}, 0, 1, 1},
                 {{device, host, strided, indexed, BLOCKS, {0}}, 1, 0, 2}};
    for (int c = 0; c < COUNT(cases); c++) {
        assert_ok(inlay_copy_typed(b.stream, &cases[c].copy));
        if (!b.compiles)
            continue;
        sim_counters before = b.probe->counters(0);
        int64_t waits = inlay_device_waits(b.stream.device).stream;
        assert_ok(inlay_copy_typed(b.stream, &cases[c].copy));
        sim_counters after = b.probe->counters(0);
        assert_int_equal(after.copies - before.copies, cases[c].copies);
        assert_int_equal(after.launches - before.launches, cases[c].launches);
        assert_int_equal(inlay_device_waits(b.stream.device).stream - waits, cases[c].waits);
        assert_int_equal(after.allocations, before.allocations);
        assert_int_equal(after.frees, before.frees);
        assert_int_equal(after.synchronisations, before.synchronisations);
    }
    inlay_typed_copy_counts counts = inlay_device_typed_copies(b.stream.device);
    assert_int_equal(counts.table_uploads, b.compiles ? 1 : 0);
    assert_int_equal(counts.kernels, b.compiles ? 8 : 0);
    assert_int_equal(counts.fallbacks, b.compiles ? 0 : 3);
    assert_int_equal(counts.fallback_reason.message[0] == '\0', b.compiles);
    inlay_datatype_destroy(indexed);
    inlay_datatype_destroy(strided);
    inlay_datatype_destroy(derived);
    close_bench(&b);
}

// The simulated driver runs work as late as it may, and ends the process on a race.
TEST(types_may_be_destroyed_while_their_copies_are_pending) {
    enum { PENDING = 4 };
    bench b = open_bench();
    inlay_stream streams[2] = {b.stream};
    int32_t *pinned = b.on[INLAY_MEMORY_PINNED], *host = b.on[INLAY_MEMORY_HOST];
    assert_ok(inlay_stream_create(b.stream.device, &streams[1]));
    for (int i = 0; i < INTS; i++)
        host[i] = i;
    assert_ok(inlay_copy(b.stream, &(inlay_copy_desc){b.other, host, INT64_C(4) * INTS, 1, 0, 0}));
    assert_ok(inlay_stream_wait(b.stream));
    sim_counters before = b.compiles ? b.probe->counters(0) : (sim_counters){0};
    for (int64_t round = 0; round < 10; round++) {
        inlay_typed_copy_desc copy = {
            .from = b.other, .to_type = inlay_datatype_basic(INLAY_INT32), .elements = BLOCKS};
        for (int64_t i = 0; i < PENDING; i++) {
            copy.from_type = i % 2 ? copy.from_type : scattered(round + i / 2);
            copy.to = pinned + i * BLOCKS;
            assert_ok(inlay_copy_typed(streams[i % 2], &copy));
            if (i % 2)
                inlay_datatype_destroy(copy.from_type);
        }
        for (int s = 1; s >= 0; s--)
            assert_ok(inlay_stream_wait(streams[s]));
        for (int64_t i = 0; i < INTS; i++)
            assert_int_equal(pinned[i], scattered_offset(i % BLOCKS, round + i / BLOCKS / 2));
    }
    if (b.compiles) {
        int64_t allocations = b.probe->counters(0).allocations - before.allocations;
        assert_in_range(allocations, 1, PENDING / 2);
        assert_int_equal(b.probe->counters(0).frees, before.frees);
        assert_ok(inlay_trim(b.p.context));
        assert_int_equal(b.probe->counters(0).frees, before.frees + allocations);
    }
    assert_ok(inlay_stream_destroy(streams[1]));
    close_bench(&b);
}

TEST(another_gpus_memory_needs_its_stream) {
    bench b = open_bench();
    inlay_datatype ints = inlay_datatype_basic(INLAY_INT32);
    inlay_typed_copy_desc copy = {b.on[INLAY_MEMORY_HOST], b.other, ints, ints, 4, b.stream};
    assert_fails(inlay_copy_typed(b.stream, &copy), INLAY_INVALID, "between two GPUs");
    copy.from_stream = (inlay_stream){0};
    for (int i = 1; i < b.p.count; i++) {
        inlay_stream stream = b.p.all[i].stream;
        if (stream.device != b.stream.device && !strcmp(stream.device->info.backend, gpu_backend()))
            assert_fails(inlay_copy_typed(stream, &copy), INLAY_INVALID, "another GPU's memory",
                         "from_stream");
    }
    close_bench(&b);
}

typedef struct gatherer {
    const bench *bench;
    inlay_datatype type;
    int32_t *to;
    inlay_status status;
} gatherer;

static inlay_status gather(const gatherer *g) {
    inlay_stream stream;
    inlay_typed_copy_desc copy = {.to = g->to, .from = g->bench->other, .elements = BLOCKS};
    INLAY_TRY(inlay_stream_create(g->bench->stream.device, &stream));
    for (int i = 0; i < 20; i++) {
        INLAY_TRY(inlay_datatype_contiguous(1, g->type, &copy.from_type));
        copy.to_type = g->type;
        INLAY_TRY(inlay_copy_typed(stream, &copy));
        inlay_datatype_destroy(copy.from_type);
    }
    return inlay_stream_destroy(stream);
}

static void *run_gatherer(void *argument) {
    ((gatherer *)argument)->status = gather(argument);
    return NULL;
}

TEST(threads_may_share_a_type_and_a_device) {
    bench b = open_bench();
    int32_t counting[INTS], expected[INTS] = {0}, seen[INTS] = {0};
    for (int i = 0; i < INTS; i++)
        counting[i] = i;
    for (int i = 0; i < BLOCKS; i++)
        expected[scattered_offset(i, 0)] = (int32_t)scattered_offset(i, 0);
    assert_ok(
        inlay_copy(b.stream, &(inlay_copy_desc){b.other, counting, sizeof counting, 1, 0, 0}));
    assert_ok(inlay_stream_wait(b.stream));
    inlay_datatype type = scattered(0);
    gatherer both[] = {{&b, type, .to = b.on[INLAY_MEMORY_HOST]}, {&b, type, .to = seen}};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_gatherer, &both[0]), 0);
    run_gatherer(&both[1]);
    pthread_join(thread, NULL);
    for (int i = 0; i < COUNT(both); i++) {
        assert_ok(both[i].status);
        assert_memory_equal(both[i].to, expected, sizeof expected);
    }
    assert_int_equal(inlay_device_typed_copies(b.stream.device).table_uploads, b.compiles);
    inlay_datatype_destroy(type);
    close_bench(&b);
}
