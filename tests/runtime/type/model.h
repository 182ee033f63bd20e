// Random nested datatypes, each with its recipe and a plain list of where its elements lie.
#ifndef INLAY_TESTS_RUNTIME_TYPE_MODEL_H
#define INLAY_TESTS_RUNTIME_TYPE_MODEL_H

#include "tests/support/fixture.h"

enum { MOST_STEPS = 4, MOST_BLOCKS = 5, MOST_ELEMENTS = 600, GAP = 0xEE };
typedef enum constructor { CONTIGUOUS, STRIDED, INDEXED, SUBARRAY, RESIZED } constructor;

typedef struct step {
    constructor kind;
    int64_t count, stride; // for RESIZED, the lower bound and the extent
    int64_t lengths[MOST_BLOCKS], offsets[MOST_BLOCKS], sizes[MOST_BLOCKS];
} step;

typedef struct model {
    inlay_datatype type;
    inlay_type element;
    int step_count;
    step steps[MOST_STEPS];
    int64_t lower_bound, extent, elements, offsets[MOST_ELEMENTS];
} model;

// What is made inside MADE(inlay_datatype_strided, 2, 1, of) is the caller's to destroy.
#define MADE(constructor, ...) made_by(constructor(__VA_ARGS__, &latest_made))
#define INT64S(...) ((const int64_t[]){__VA_ARGS__})
#define DOUBLES(...) ((const double[]){__VA_ARGS__})
static inlay_datatype latest_made;

static inline inlay_datatype made_by(inlay_status status) {
    assert_ok(status);
    return latest_made;
}

static inline inlay_datatype three_chars_in_four(void) {
    inlay_datatype three =
        MADE(inlay_datatype_indexed, 1, INT64S(3), INT64S(1), inlay_datatype_basic(INLAY_BYTE));
    inlay_datatype resized = MADE(inlay_datatype_resized, 0, 4, three);
    inlay_datatype_destroy(three);
    return resized;
}

static inline inlay_data registered(inlay_context *context, inlay_data_desc desc) {
    inlay_data data;
    desc.columns = desc.columns ? desc.columns : 1;
    assert_ok(inlay_register(context, &desc, &data));
    return data;
}

static inline random_state seeded(void) {
    const char *seed = getenv("INLAY_TEST_SEED");
    return (random_state){seed ? strtoull(seed, NULL, 10) : 1};
}

static inline step random_step(random_state *random, int64_t size, bool backwards) {
    step s = {.kind = (constructor)random_between(random, CONTIGUOUS, RESIZED),
              .count = random_between(random, 1, s.kind == INDEXED ? MOST_BLOCKS : 3),
              .stride = random_between(random, backwards ? -4 : 1, 6)};
    int common = random_between(random, -2, 2), next = random_between(random, -9, 2);
    for (int i = 0; i < MOST_BLOCKS; i++) {
        s.lengths[i] =
            common > 0 ? common : random_between(random, i > 0 && s.kind == INDEXED ? 0 : 1, 3);
        s.offsets[i] = s.kind == INDEXED ? next : random_between(random, 0, 2);
        s.sizes[i] = s.offsets[i] + s.lengths[i] + random_between(random, 0, 1);
        next += random_between(random, 0, 4) ? (int)s.lengths[i] + random_between(random, 0, 2)
                                             : -random_between(random, 1, 12);
    }
    if (s.kind == RESIZED) {
        s.count = random_between(random, -9, 9);
        s.stride *= random_between(random, 0, 5) ? size * random_between(random, 1, 9) : 7;
    }
    return s;
}

// Where a step puts its items, in extents. Returns how many there are.
static inline int places_of(const step *s, int64_t *places) {
    int count = 0;
    if (s->kind == INDEXED) {
        for (int b = 0; b < s->count; b++)
            for (int i = 0; i < s->lengths[b]; i++)
                places[count++] = s->offsets[b] + i;
    } else if (s->kind == SUBARRAY) {
        int64_t all = 1;
        for (int d = 0; d < s->count; d++)
            all *= s->sizes[d];
        for (int64_t place = 0; place < all; place++) {
            bool inside = true;
            for (int64_t d = 0, rest = place; d < s->count; rest /= s->sizes[d++]) {
                int64_t index = rest % s->sizes[d] - s->offsets[d];
                inside &= index >= 0 && index < s->lengths[d];
            }
            if (inside)
                places[count++] = place;
        }
    } else {
        for (; count < (s->kind == RESIZED ? 1 : s->count); count++)
            places[count] = count;
    }
    return count;
}

static inline inlay_datatype construct(const step *s, inlay_datatype of) {
    switch (s->kind) {
    case CONTIGUOUS:
        return MADE(inlay_datatype_contiguous, s->count, of);
    case STRIDED:
        return MADE(inlay_datatype_strided, s->stride, s->count, of);
    case INDEXED:
        return MADE(inlay_datatype_indexed, s->count, s->lengths, s->offsets, of);
    case SUBARRAY:
        return MADE(inlay_datatype_subarray, (int)s->count, s->sizes, s->lengths, s->offsets, of);
    default:
        return MADE(inlay_datatype_resized, s->count, s->stride, of);
    }
}

// Does nothing if the list would be too long.
static inline void model_apply(model *m, const step *s) {
    int64_t places[27] = {0}, low = INT64_MAX, high = INT64_MIN;
    int count = places_of(s, places);
    if (count * m->elements > MOST_ELEMENTS)
        return;
    for (int p = count - 1; p >= 0; p--) {
        int64_t at = places[p] * m->extent;
        low = at < low ? at : low;
        high = at > high ? at : high;
        for (int64_t e = 0; e < m->elements; e++)
            m->offsets[p * m->elements + e] = m->offsets[e] + at;
    }
    m->elements *= count;
    if (s->kind == CONTIGUOUS || s->kind == INDEXED) {
        m->lower_bound += low;
        m->extent += high - low;
    } else if (s->kind == SUBARRAY) {
        m->lower_bound = 0;
        for (int d = 0; d < s->count; d++)
            m->extent *= s->sizes[d];
    } else {
        m->lower_bound = s->kind == RESIZED ? s->count : m->lower_bound;
        m->extent = s->kind == RESIZED ? s->stride : s->stride * m->extent;
    }
    inlay_datatype of = m->type;
    m->type = construct(s, of);
    inlay_datatype_destroy(of);
    m->steps[m->step_count++] = *s;
}

// The caller destroys its `type`. `backwards` allows extents of zero and less.
static inline model random_model(random_state *random, inlay_type element, bool backwards) {
    model m = {.type = inlay_datatype_basic(element),
               .element = element,
               .extent = inlay_type_size(element),
               .elements = 1};
    for (int steps = random_between(random, 0, MOST_STEPS); steps > 0; steps--) {
        step s = random_step(random, inlay_type_size(element), backwards);
        model_apply(&m, &s);
    }
    return m;
}

static inline inlay_type random_element(random_state *random) {
    return (inlay_type)random_between(random, INLAY_BYTE, INLAY_COMPLEX_DOUBLE);
}

static inline int64_t model_offset(const model *m, int64_t element) {
    return element / m->elements * m->extent + m->offsets[element % m->elements];
}

static inline inlay_span model_span(const model *m, int64_t elements) {
    int64_t size = inlay_type_size(m->element), low = INT64_MAX, high = INT64_MIN;
    bool contiguous = true;
    for (int64_t e = 0; e < elements; e++) {
        int64_t at = model_offset(m, e);
        low = at < low ? at : low;
        high = at + size > high ? at + size : high;
        contiguous &= at == m->offsets[0] + e * size;
    }
    return (inlay_span){low, high - low, contiguous};
}

// The caller frees them. Without `random` they are all GAP.
static inline char *new_bytes(int64_t count, random_state *random) {
    char *bytes = malloc((size_t)count);
    assert_non_null(bytes);
    memset(bytes, GAP, (size_t)count);
    for (int64_t i = 0; random && i < count; i += 8)
        memcpy(bytes + i, &(uint64_t){random_bits(random)},
               count - i < 8 ? (size_t)(count - i) : 8);
    return bytes;
}

static inline bool model_overlaps(const model *m, int64_t elements) {
    inlay_span span = model_span(m, elements);
    char *seen = new_bytes(span.bytes, NULL);
    bool overlaps = false;
    for (int64_t e = 0; e < elements; e++)
        for (int64_t b = 0; b < inlay_type_size(m->element); b++) {
            char *mark = &seen[model_offset(m, e) + b - span.offset];
            overlaps |= *mark == 0;
            *mark = 0;
        }
    free(seen);
    return overlaps;
}

#endif
