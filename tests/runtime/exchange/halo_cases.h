// Halos. A cell's value follows from its place in the grid, so each rank checks all of its own.
#ifndef INLAY_TESTS_RUNTIME_EXCHANGE_HALO_CASES_H
#define INLAY_TESTS_RUNTIME_EXCHANGE_HALO_CASES_H

#include "tests/runtime/exchange/place.h"

enum { MAX_FIELDS = 3 };

static int64_t field_cells(const inlay_halo_desc *halo) {
    int64_t cells = 1;
    for (int d = 0; d < halo->dimensions; d++)
        cells *= halo->size[d] + 2 * halo->ghosts[d];
    return cells;
}

// The grid's cell that belongs at a place in a field, before or after an exchange; -1 for none.
static int64_t cell_at(const inlay_halo_desc *halo, int64_t at, bool exchanged) {
    int64_t cell = 0, stride = 1;
    int outside = 0;
    for (int d = 0; d < halo->dimensions; d++) {
        const int64_t length = halo->size[d] + 2 * halo->ghosts[d], extent = halo->extents[d];
        const int64_t local = at % length - halo->ghosts[d], global = halo->first[d] + local;
        if (halo->size[d] == 0 || (!halo->periodic[d] && (global < 0 || global >= extent)))
            return -1;
        outside += local < 0 || local >= halo->size[d];
        cell += stride * ((global % extent + extent) % extent);
        stride *= extent;
        at /= length;
    }
    return outside == 0 || (exchanged && (outside == 1 || halo->corners)) ? cell : -1;
}

static double halo_value(const inlay_halo_desc *halo, int field, int64_t element, bool exchanged) {
    int64_t cell = cell_at(halo, element / halo->width, exchanged);
    return cell < 0 ? -1.0 - (double)element
                    : (double)((cell * halo->width + element % halo->width) * MAX_FIELDS + field);
}

static void check_halo(inlay_halo_desc halo, const place *at) {
    inlay_exchange plan;
    void *fields[MAX_FIELDS];
    double *host[MAX_FIELDS];
    const int64_t elements = field_cells(&halo) * halo.width;
    const size_t bytes = (size_t)elements * sizeof(double);
    halo.type = INLAY_DOUBLE;
    halo.stream = at->stream;
    assert_ok(inlay_halo_create(context, &halo, &plan));
    for (int f = 0; f < halo.fields; f++) {
        host[f] = malloc(bytes + 1);
        for (int64_t i = 0; i < elements; i++)
            host[f][i] = halo_value(&halo, f, i, false);
        fields[f] = put(at, host[f], bytes);
    }
    assert_ok(inlay_halo_begin(context, plan, fields, halo.fields));
    assert_ok(inlay_exchange_end(context, plan));
    for (int f = 0; f < halo.fields; f++) {
        peek(at, host[f], fields[f], bytes);
        for (int64_t i = 0; i < elements; i++)
            assert_equal(host[f][i], halo_value(&halo, f, i, true));
        drop(at, fields[f]);
        free(host[f]);
    }
    assert_ok(inlay_exchange_destroy(context, plan));
}

// Small enough that ghosts often pass a neighbour or the whole grid, and that some boxes are empty.
TEST(random_halos_are_filled) {
    random_state random = {7};
    for (int trial = 0; trial < 36; trial++) {
        inlay_halo_desc halo = {.dimensions = 1 + trial % 3,
                                .corners = trial / 3 % 2,
                                .method = methods[trial / 6 % 2],
                                .width = random_between(&random, 1, 2),
                                .fields = random_between(&random, 1, MAX_FIELDS)};
        for (int d = 0; d < 3; d++) {
            halo.extents[d] = random_between(&random, 1, 9);
            halo.ghosts[d] = random_between(&random, 0, 4);
            halo.periodic[d] = random_between(&random, 0, 2) > 0;
        }
        assert_ok(inlay_halo_divide(&halo, rank, ranks));
        check_halo(halo, &places[trial % place_count]);
    }
}

// Only the first one or two ranks have cells, so each is its own neighbour, or both of the other's.
TEST(a_periodic_side_may_have_one_rank_or_two) {
    for (int sharing = 1; sharing <= 2 && sharing <= ranks; sharing++)
        FOR_EACH_PLACE_AND_METHOD (at, method) {
            inlay_halo_desc halo = {
                3,           {6, 3, 4},        {true, true, true},  .width = 1,
                .fields = 2, .method = method, .ghosts = {2, 1, 1}, .corners = true};
            if (rank < sharing)
                assert_ok(inlay_halo_divide(&halo, rank, sharing));
            check_halo(halo, at);
        }
}

// Rows of bricks, long enough to be sent in place, whose joints do not line up.
TEST(boxes_need_not_line_up) {
    const int64_t length = 12000, joint = 5000 + 500 * (rank / 2);
    const bool has_partner = rank % 2 || rank + 1 < ranks;
    inlay_halo_desc halo = {2,
                            {length, (ranks + 1) / 2},
                            {true, true},
                            .width = 1,
                            .fields = 2,
                            .first = {rank % 2 ? joint : 0, rank / 2},
                            .size = {rank % 2      ? length - joint
                                     : has_partner ? joint
                                                   : length,
                                     1},
                            .ghosts = {1 + rank % 3, 1},
                            .corners = rank % 2};
    for (int i = 0; i < COUNT(methods); i++) {
        halo.method = methods[i];
        check_halo(halo, places);
    }
}

// From one part to two, and then to a message for each face.
TEST(faces_of_every_size_arrive) {
    const int64_t widths[] = {250, 251, 500, 501, 1023, 1024};
    for (int i = 0; i < 2 * COUNT(widths); i++) {
        const int64_t width = widths[i / 2];
        const int sharing = i % 2 && ranks > 2 ? 2 : ranks; // so both edges go to one rank
        inlay_halo_desc halo = {1,          {width * sharing},   {true},
                                .width = 1, .fields = 2 - i % 2, .ghosts = {width}};
        if (rank < sharing)
            assert_ok(inlay_halo_divide(&halo, rank, sharing));
        check_halo(halo, places);
    }
}

TEST(ghosts_can_be_added_to_their_owners) {
    inlay_halo_desc halo = {1, {2 * (int64_t)ranks}, {true}, INLAY_DOUBLE, .ghosts = {1}};
    double field[] = {10, 1, 2, 20};
    inlay_exchange plan;
    assert_ok(inlay_halo_divide(&halo, rank, ranks));
    assert_ok(inlay_halo_create(context, &halo, &plan));
    assert_ok(inlay_export_begin(context, plan, field, field, INLAY_ADD));
    assert_ok(inlay_exchange_end(context, plan));
    assert_memory_equal(field, ((double[]){10, 21, 12, 20}), sizeof field);
    assert_ok(inlay_exchange_destroy(context, plan));
}

TEST(a_grid_is_divided_into_compact_boxes) {
    inlay_halo_desc halo = {.dimensions = 3, .extents = {100, 10, 61}};
    assert_ok(inlay_halo_divide(&halo, 14, 15));
    assert_memory_equal(halo.first, ((int64_t[]){80, 0, 41}), sizeof halo.first);
    assert_memory_equal(halo.size, ((int64_t[]){20, 10, 20}), sizeof halo.size);
    assert_ok(inlay_halo_divide(&halo, 0, INT32_MAX));
    assert_fails(inlay_halo_divide(&halo, 15, 15), INLAY_INVALID, "no rank 15");
}

#endif
