// Task data with datatypes: on the CPU, on a GPU, and between ranks.
#include "tests/runtime/type/places.h"

// From the first datum to the second, on any device. Both must be packed.
static inlay_status copy_packed(const inlay_job *job) {
    const inlay_buffer *from = &job->buffers[0], *to = &job->buffers[1];
    if (from->ld != from->rows || to->ld != to->rows)
        return inlay_error(INLAY_FAILED, "a datum is not packed");
    int64_t bytes = to->rows * to->columns * *(const int64_t *)job->arguments;
    return inlay_copy(job->stream, &(inlay_copy_desc){to->address, from->address, bytes, 1, 0, 0});
}

// Each side's array is on its own rank, in host memory or the GPU's, and the task is on any rank.
static void copy_by_task(const places *p, inlay_class copy, const side sides[2], int64_t elements,
                         const int ranks[3], const void *expected) {
    int64_t size = inlay_type_size(inlay_datatype_query(sides[0].type).element);
    buffer buffers[2];
    inlay_data data[2];
    for (int s = 0; s < 2; s++) {
        buffers[s] = buffer_in(sides[s].place, sides[s].contents, sides[s].size);
        if (sides[s].place.stream.device)
            assert_ok(inlay_stream_wait(sides[s].place.stream));
        data[s] =
            registered(p->context, (inlay_data_desc){.address = buffers[s].bytes + sides[s].origin,
                                                     .datatype = sides[s].type,
                                                     .rows = elements,
                                                     .owner = ranks[s],
                                                     .device = sides[s].place.stream.device});
    }
    submit(p->context, copy, USES({data[0], INLAY_READ}, {data[1], INLAY_WRITE}), WITH(size),
           ON(ranks[2]));
    for (int s = 0; s < 2; s++)
        assert_ok(inlay_unregister(p->context, data[s]));
    assert_ok(inlay_wait(p->context));
    assert_buffer_holds(buffers[0], sides[0].contents);
    assert_buffer_holds(buffers[1], world_rank() == ranks[1] ? expected : sides[1].contents);
}

static place host_or_gpu(const places *p, bool on_gpu) {
    return p->all[on_gpu ? 1 + INLAY_MEMORY_DEVICE : 0];
}

TEST(three_resized_chars_cross_ranks_and_devices) {
    places p = open_places();
    inlay_class classes[] = {define(p.context, "on the CPU", "cpu", copy_packed),
                             define(p.context, "on a GPU", gpu_backend(), copy_packed)};
    inlay_datatype type = three_chars_in_four();
    const char sent[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    const char *delivered[] = {"_\1\2\3________", "_\1\2\3_\5\6\7____", "_\1\2\3_\5\6\7_\11\12\13"};
    for (int64_t items = 1; items <= 3; items++)
        for (int way = 0; way < 8; way++) {
            side sides[] = {{host_or_gpu(&p, way & 1), type, sent, 12, 0},
                            {host_or_gpu(&p, way & 2), type, "____________", 12, 0}};
            copy_by_task(&p, classes[way / 4], sides, 3 * items,
                         (int[]){0, last_rank(), (way + (int)items) % world_size()},
                         delivered[items - 1]);
        }
    inlay_datatype_destroy(type);
    close_places(&p);
}

TEST(task_data_may_have_any_type) {
    places p = open_places();
    inlay_class classes[] = {define(p.context, "on the CPU", "cpu", copy_packed),
                             define(p.context, "on a GPU", gpu_backend(), copy_packed)};
    random_state random = seeded();
    for (int round = 0; round < 60 / world_size() + 8;) {
        model m = random_model(&random, random_element(&random), true);
        int64_t elements = m.elements * random_between(&random, 1, 3);
        int64_t size = inlay_type_size(m.element);
        inlay_span span = model_span(&m, elements);
        if (span.bytes < 200000 && !span.contiguous && !model_overlaps(&m, elements)) {
            char *sent = new_bytes(span.bytes, &random), *blank = new_bytes(span.bytes, NULL);
            char *expected = new_bytes(span.bytes, NULL);
            int ranks[3];
            for (int i = 0; i < 3; i++)
                ranks[i] = random_between(&random, 0, last_rank());
            for (int64_t e = 0; e < elements; e++)
                memcpy(expected + model_offset(&m, e) - span.offset, sent + e * size, (size_t)size);
            side sides[] = {{p.all[0], inlay_datatype_basic(m.element), sent, span.bytes, 0},
                            {host_or_gpu(&p, round & 1), m.type, blank, span.bytes, -span.offset}};
            copy_by_task(&p, classes[round++ / 2 % 2], sides, elements, ranks, expected);
            free(sent);
            free(blank);
            free(expected);
        }
        inlay_datatype_destroy(m.type);
    }
    close_places(&p);
}

static void set_values(buffer b, const double *values) {
    if (!b.place.stream.device) {
        memcpy(b.bytes, values, (size_t)b.size);
        return;
    }
    assert_ok(inlay_copy(b.place.stream, &(inlay_copy_desc){b.bytes, values, b.size, 1, 0, 0}));
    assert_ok(inlay_stream_wait(b.place.stream));
}

static void assert_values(buffer b, const double *expected) {
    double seen[6];
    inlay_datatype doubles = inlay_datatype_basic(INLAY_DOUBLE);
    inlay_typed_copy_desc copy = {seen, b.bytes, doubles, doubles, COUNT(seen), {0}};
    assert_ok(inlay_copy_typed(b.place.stream, &copy));
    if (b.place.stream.device)
        assert_ok(inlay_stream_wait(b.place.stream));
    for (int i = 0; i < COUNT(seen); i++)
        assert_equal(seen[i], expected[i]);
}

TEST(the_program_has_its_array_after_a_wait_and_while_it_is_acquired) {
    places p = open_places();
    inlay_context *context = p.context;
    inlay_class twice = define(context, "twice", gpu_backend(), double_it);
    inlay_class add = define(context, "add", "cpu", increment);
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        inlay_datatype type = MADE(inlay_datatype_indexed, 3, NULL, INT64S(4, 0, 1),
                                   inlay_datatype_basic(INLAY_DOUBLE));
        buffer b = buffer_in(host_or_gpu(&p, on_gpu), DOUBLES(0, 0, 0, 0, 0, 0), 48);
        inlay_data x = registered(context, (inlay_data_desc){.address = b.bytes,
                                                             .datatype = type,
                                                             .rows = 3,
                                                             .local = true,
                                                             .device = b.place.stream.device});
        inlay_datatype_destroy(type);
        set_values(b, DOUBLES(1, 2, 3, 4, 5, 6));
        submit(context, twice, USES({x, INLAY_READ_WRITE}), LOCALLY);
        assert_ok(inlay_wait(context));
        assert_values(b, DOUBLES(2, 4, 3, 4, 10, 6));

        set_values(b, DOUBLES(6, 5, 4, 3, 2, 1));
        assert_ok(inlay_acquire(context, x, INLAY_READ));
        assert_values(b, DOUBLES(6, 5, 4, 3, 2, 1));
        submit(context, twice, USES({x, INLAY_READ_WRITE}), LOCALLY);
        assert_ok(inlay_release(context, x));
        assert_ok(inlay_acquire(context, x, INLAY_READ_WRITE));
        assert_values(b, DOUBLES(12, 10, 4, 3, 4, 1));
        submit(context, add, USES({x, INLAY_COMMUTE}), LOCALLY);
        set_values(b, DOUBLES(10, 20, 30, 40, 50, 60));
        assert_ok(inlay_release(context, x));
        assert_ok(inlay_wait(context));
        assert_values(b, DOUBLES(11, 21, 30, 40, 51, 60));

        // With no task in between, nothing may be written back.
        set_values(b, DOUBLES(7, 7, 7, 7, 7, 7));
        assert_ok(inlay_wait(context));
        assert_ok(inlay_unregister(context, x));
        assert_buffer_holds(b, DOUBLES(7, 7, 7, 7, 7, 7));
    }
    close_places(&p);
}

// The workers update both at once, so one that wrote its gaps back would undo the other.
TEST(data_may_interleave) {
    enum { SIDE = 6 };
    inlay_context *context = open_cpu((inlay_options){.threads = 2});
    inlay_class add = define(context, "add", "cpu", increment);
    inlay_datatype doubles = inlay_datatype_basic(INLAY_DOUBLE);
    double grid[SIDE * SIDE * SIDE] = {0};
    for (int64_t face = 0; face < SIDE; face++) {
        inlay_datatype type = MADE(inlay_datatype_subarray, 3, INT64S(SIDE, SIDE, SIDE),
                                   INT64S(1, SIDE - 1, SIDE), INT64S(face, 1, 0), doubles);
        inlay_data x = registered(context, (inlay_data_desc){.address = grid,
                                                             .datatype = type,
                                                             .rows = (int64_t)SIDE * (SIDE - 1)});
        inlay_datatype_destroy(type);
        for (int i = 0; i <= face; i++)
            submit(context, add, USES({x, INLAY_READ_WRITE}), ON(i % world_size()));
    }
    assert_ok(inlay_close(context));
    for (int i = 0; i < COUNT(grid); i++)
        assert_equal(grid[i], world_rank() == 0 && i / SIDE % SIDE > 0 ? i % SIDE + 1 : 0);
}

TEST(data_overlap_exactly_when_they_share_a_byte) {
    enum { ARENA = 6000 };
    static char arena[ARENA];
    inlay_context *context = open_cpu((inlay_options){0});
    random_state random = seeded();
    random.value += (uint64_t)world_rank() << 32;
    int outcomes[2] = {0};
    for (int round = 0; round < 100 / world_size(); round++) {
        bool taken[ARENA] = {0};
        inlay_data data[20];
        int count = 0;
        for (int attempt = 0; attempt < COUNT(data); attempt++) {
            model m = random_model(&random, INLAY_BYTE, true);
            int64_t elements = m.elements * random_between(&random, 1, 4);
            inlay_span span = model_span(&m, elements);
            int64_t origin = random_between(&random, 0, 100) - span.offset;
            if (span.bytes < ARENA - 100 && !model_overlaps(&m, elements)) {
                bool shares = false;
                for (int64_t e = 0; e < elements; e++)
                    shares |= taken[origin + model_offset(&m, e)];
                inlay_data_desc desc = {.address = arena + origin,
                                        .datatype = m.type,
                                        .rows = elements,
                                        .columns = 1,
                                        .local = true};
                if (shares)
                    assert_fails(inlay_register(context, &desc, &data[count]), INLAY_INVALID,
                                 "overlaps datum");
                else
                    assert_ok(inlay_register(context, &desc, &data[count++]));
                for (int64_t e = 0; e < elements && !shares; e++)
                    taken[origin + model_offset(&m, e)] = true;
                outcomes[shares]++;
            }
            inlay_datatype_destroy(m.type);
        }
        while (count > 0)
            assert_ok(inlay_unregister(context, data[--count]));
    }
    assert_true(outcomes[0] > 10 && outcomes[1] > 10);
    (void)inlay_close(context); // the ranks had different calls refused
}

TEST(bad_datatypes_of_data_are_refused) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_datatype doubles = inlay_datatype_basic(INLAY_DOUBLE);
    inlay_datatype threes = MADE(inlay_datatype_strided, 4, 3, doubles);
    inlay_datatype crowded = MADE(inlay_datatype_strided, 1, 2, doubles);
    double x[8] = {0};
    inlay_data data;
    const struct {
        inlay_data_desc desc;
        const char *says;
    } cases[] = {{{"x", x, .rows = 100, .columns = 1, .datatype = threes}, "blocks of 3"},
                 {{"x", x, INLAY_FLOAT, 3, 1, .datatype = threes}, "its datatype's is double"},
                 {{"x", x, .rows = 3, .columns = 2, .ld = 4, .datatype = threes}, "and an ld"},
                 {{"x", x, .rows = 4, .columns = 1, .datatype = crowded}, "overlap"},
                 {{"x", x, .rows = 6, .datatype = threes}, "no columns"},
                 {{"x", x, .rows = -6, .columns = 1, .datatype = threes}, "negative"},
                 {{"x", x, .rows = INT64_MAX, .columns = 3, .datatype = threes}, "overflows"},
                 {{"x", .rows = 6, .columns = 1, .local = true, .datatype = threes}, "null"}};
    for (int i = 0; i < COUNT(cases); i++)
        assert_fails(inlay_register(context, &cases[i].desc, &data), INLAY_INVALID, "datum 'x'",
                     cases[i].says);
    (void)inlay_wait(context);

    // Ranks must agree on the numbers and their count. The layout is the owner's business.
    inlay_class add = define(context, "add", "cpu", increment);
    for (int differ = 0; differ < (world_size() > 1 ? 3 : 1); differ++) {
        inlay_data_desc desc = {"x", x, .rows = 6, .columns = 1, .datatype = threes};
        if (world_rank() == last_rank() && world_rank() > 0) {
            desc.datatype = inlay_datatype_basic(differ == 1 ? INLAY_INT64 : INLAY_DOUBLE);
            desc.rows = differ == 2 ? 3 : 6;
        }
        data = registered(context, desc);
        if (differ) {
            assert_fails(agreed(inlay_wait(context)), INLAY_MISMATCH, "registered 'x'");
        } else {
            submit(context, add, USES({data, INLAY_READ_WRITE}), ON(last_rank()));
            assert_ok(inlay_wait(context));
        }
        assert_ok(inlay_unregister(context, data));
    }
    for (int i = 0; i < COUNT(x); i++)
        assert_equal(x[i], world_rank() == 0 && i % 4 < 3);
    inlay_datatype_destroy(threes);
    inlay_datatype_destroy(crowded);
    assert_ok(inlay_close(context));
}
