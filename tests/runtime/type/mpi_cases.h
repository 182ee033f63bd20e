// Datatypes against MPI's own, and their conversion to those.
#include <mpi.h>

#include "tests/runtime/type/model.h"

inlay_status inlay_datatype_to_mpi(inlay_datatype type, MPI_Datatype *made);

// The model's recipe, followed with MPI's constructors.
static MPI_Datatype mpi_type_of(const model *m) {
    MPI_Datatype type, next, block;
    MPI_Type_contiguous((int)inlay_type_size(m->element), MPI_BYTE, &type);
    for (const step *s = m->steps; s < m->steps + m->step_count; s++) {
        int count = (int)s->count, lengths[MOST_BLOCKS], offsets[MOST_BLOCKS], sizes[MOST_BLOCKS];
        MPI_Aint lower_bound, extent;
        for (int i = 0; i < MOST_BLOCKS; i++) {
            lengths[i] = (int)s->lengths[i];
            offsets[i] = (int)s->offsets[i];
            sizes[i] = (int)s->sizes[i];
        }
        MPI_Type_get_extent(type, &lower_bound, &extent);
        if (s->kind == CONTIGUOUS) {
            MPI_Type_contiguous(count, type, &next);
        } else if (s->kind == INDEXED) {
            MPI_Type_indexed(count, lengths, offsets, type, &next);
        } else if (s->kind == SUBARRAY) {
            MPI_Type_create_subarray(count, sizes, lengths, offsets, MPI_ORDER_FORTRAN, type,
                                     &next);
        } else if (s->kind == RESIZED) {
            MPI_Type_create_resized(type, s->count, s->stride, &next);
        } else {
            MPI_Type_contiguous(count, type, &block);
            MPI_Type_create_resized(block, lower_bound, s->stride * extent, &next);
            MPI_Type_free(&block);
        }
        MPI_Type_free(&type);
        type = next;
    }
    MPI_Type_commit(&type);
    return type;
}

static void assert_same_bounds(inlay_datatype type, MPI_Datatype theirs) {
    inlay_datatype_info info = inlay_datatype_query(type);
    MPI_Count size, lower_bound, extent;
    MPI_Aint true_lower_bound, true_extent;
    MPI_Type_size_x(theirs, &size);
    MPI_Type_get_extent_x(theirs, &lower_bound, &extent);
    MPI_Type_get_true_extent(theirs, &true_lower_bound, &true_extent);
    assert_int_equal(size, info.size);
    assert_int_equal(lower_bound, info.lower_bound);
    assert_int_equal(extent, info.extent);
    assert_int_equal(true_lower_bound, info.true_lower_bound);
    assert_int_equal(true_extent, info.true_extent);
}

// Frees MPI's datatype.
static void assert_same_packing(random_state *random, const model *m, int items,
                                MPI_Datatype theirs) {
    int64_t elements = items * m->elements;
    int bytes = (int)(elements * inlay_type_size(m->element)), position = 0;
    inlay_span span = model_span(m, elements);
    inlay_datatype basic = inlay_datatype_basic(m->element);
    char *source = new_bytes(span.bytes, random), *packed[2], *unpacked[2];
    for (int i = 0; i < 2; i++) {
        packed[i] = new_bytes(bytes, NULL);
        unpacked[i] = new_bytes(span.bytes, NULL);
    }
    assert_same_bounds(m->type, theirs);
    MPI_Pack(source - span.offset, items, theirs, packed[0], bytes, &position, MPI_COMM_SELF);
    inlay_typed_copy_desc pack = {packed[1], source - span.offset, basic, m->type, elements, {0}};
    assert_ok(inlay_copy_typed((inlay_stream){0}, &pack));
    assert_memory_equal(packed[0], packed[1], (size_t)bytes);
    if (!model_overlaps(m, elements)) {
        inlay_typed_copy_desc unpack = {
            unpacked[1] - span.offset, packed[0], m->type, basic, elements, {0}};
        position = 0;
        MPI_Unpack(packed[1], bytes, &position, unpacked[0] - span.offset, items, theirs,
                   MPI_COMM_SELF);
        assert_ok(inlay_copy_typed((inlay_stream){0}, &unpack));
        assert_true(memcmp(unpacked[0], unpacked[1], (size_t)span.bytes) == 0);
    }
    for (int i = 0; i < 2; i++) {
        free(packed[i]);
        free(unpacked[i]);
    }
    free(source);
    MPI_Type_free(&theirs);
}

static MPI_Datatype converted(inlay_datatype type) {
    MPI_Datatype made = MPI_DATATYPE_NULL;
    assert_ok(inlay_datatype_to_mpi(type, &made));
    return made;
}

// MPIs differ on the bounds of what has a negative extent, so only the conversion has those.
TEST(random_types_agree_with_mpi) {
    random_state random = seeded();
    random.value += (uint64_t)world_rank() << 32;
    for (int round = 0; round < 1500 / world_size(); round++) {
        bool backwards = round % 2;
        model m = random_model(&random, random_element(&random), backwards);
        int items = random_between(&random, 1, 4);
        if (model_span(&m, items * m.elements).bytes < 200000) {
            assert_same_packing(&random, &m, items, converted(m.type));
            if (!backwards)
                assert_same_packing(&random, &m, items, mpi_type_of(&m));
        }
        inlay_datatype_destroy(m.type);
    }
}

TEST(a_converted_type_keeps_its_numbers_and_outlives_the_original) {
    inlay_datatype type = MADE(inlay_datatype_strided, 2, 1, inlay_datatype_basic(INLAY_DOUBLE));
    MPI_Datatype theirs = converted(type);
    inlay_datatype_destroy(type);
    int size = world_size(), rank = world_rank(), before = (rank + size - 1) % size, count = 0;
    double sent[] = {rank, -1, rank + 0.5}, received[2];
    MPI_Status status;
    MPI_Sendrecv(sent, 2, theirs, (rank + 1) % size, 0, received, 2, MPI_DOUBLE, before, 0,
                 MPI_COMM_WORLD, &status);
    MPI_Get_elements(&status, theirs, &count);
    assert_int_equal(count, 2);
    assert_equal(received[0], before);
    assert_equal(received[1], before + 0.5);
    MPI_Type_free(&theirs);
    assert_fails(inlay_datatype_to_mpi((inlay_datatype){0}, &theirs), INLAY_INVALID, "is none");
}

TEST(counts_past_an_int_convert) {
    const int64_t many = (INT64_C(3) << 30) + 5;
    inlay_datatype bytes = inlay_datatype_basic(INLAY_BYTE);
    inlay_datatype odd = MADE(inlay_datatype_strided, 2, 1, bytes);
    inlay_datatype types[] = {
        MADE(inlay_datatype_contiguous, many, bytes), MADE(inlay_datatype_contiguous, many, odd),
        MADE(inlay_datatype_indexed, 3, INT64S(many, many, many), INT64S(3 * many, -many, 1),
             bytes),
        MADE(inlay_datatype_indexed, 3, INT64S(2, many, 7), INT64S(3 * many, -many, 1), odd)};
    for (int i = 0; i < COUNT(types); i++) {
        MPI_Datatype theirs = converted(types[i]);
        assert_same_bounds(types[i], theirs);
        MPI_Type_free(&theirs);
        inlay_datatype_destroy(types[i]);
    }
    inlay_datatype_destroy(odd);
}
