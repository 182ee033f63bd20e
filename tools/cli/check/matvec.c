#include "tools/cli/check/matvec.h"

#include <math.h>

enum { TILE = 64 };

// One dimension of this rank's array.
typedef struct side {
    int64_t extent, length, stride; // of the whole matrix; of the array; between its elements
    int64_t (*global)(const inlay_matrix *, int rank, int64_t local);
} side;

static side make_side(const inlay_matrix *matrix, int rank, bool rows) {
    const int64_t height = inlay_local_rows(matrix, rank);
    return rows ? (side){matrix->rows, height, 1, inlay_global_row}
                : (side){matrix->columns, inlay_local_columns(matrix, rank),
                         matrix->ld ? matrix->ld : height, inlay_global_column};
}

// Some elements of x, with the offsets in the array of the lines that they multiply.
typedef struct batch {
    wide x[TILE];
    int64_t offsets[TILE];
    int count;
    long double size; // sum of the elements' sizes
} batch;

static double load(const inlay_matrix *matrix, int64_t part) {
    return is_fp64(matrix->type) ? ((const double *)matrix->local)[part]
                                 : ((const float *)matrix->local)[part];
}

static wide dot_real(const linear_map *map, const batch *batch, int64_t offset) {
    wide sum = {0};
    for (int i = 0; i < batch->count; i++) {
        long double element = load(map->matrix, offset + batch->offsets[i]);
        sum.real += element * batch->x[i].real;
        sum.size += fabsl(element) * batch->x[i].size;
    }
    return sum;
}

static wide dot_complex(const linear_map *map, const batch *batch, int64_t offset) {
    wide sum = {0};
    double sign = map->conjugated ? -1 : 1;
    for (int i = 0; i < batch->count; i++) {
        const wide *x = &batch->x[i];
        long double real = load(map->matrix, 2 * (offset + batch->offsets[i]));
        long double imaginary = sign * load(map->matrix, 2 * (offset + batch->offsets[i]) + 1);
        sum.real += real * x->real - imaginary * x->imaginary;
        sum.imaginary += real * x->imaginary + imaginary * x->real;
        sum.size += (fabsl(real) + fabsl(imaginary)) * x->size;
    }
    return sum;
}

static void add_batch(const linear_map *map, const batch *batch, side out, wide *y) {
    bool is_complex = inlay_type_is_complex(map->matrix->type);
    for (int64_t i = 0; i < out.length; i++) {
        wide sum = (is_complex ? dot_complex : dot_real)(map, batch, i * out.stride);
        wide *total = &y[i];
        long double peak = fabsl(total->real) + fabsl(total->imaginary) + sum.size;
        if (peak > total->peak)
            total->peak = peak;
        total->real += sum.real;
        total->imaginary += sum.imaginary;
        total->size += sum.size + map->padding * batch->size;
    }
}

// The transport cannot sum long doubles, so the ranks agree on a binary exponent for each element
// and add fixed-point numbers of two digits in base 2^40, which leaves room for 2^22 ranks. The low
// digit is rounded in the current mode, like the rest of the arithmetic.
enum { DIGIT_BITS = 40, CHUNK = 1024, PARTS = 4, EXPONENT_OF_ZERO = -20000, NOT_FINITE = 20000 };

typedef struct fixed {
    int64_t high, low;
} fixed;

static fixed to_fixed(long double value, int exponent) {
    long double scaled = ldexpl(value, DIGIT_BITS - exponent);
    int64_t high = (int64_t)scaled;
    return (fixed){high, llrintl(ldexpl(scaled - (long double)high, DIGIT_BITS))};
}

static long double from_fixed(fixed value, int exponent) {
    if (exponent == NOT_FINITE)
        return NAN;
    return ldexpl((long double)value.high + ldexpl((long double)value.low, -DIGIT_BITS),
                  exponent - DIGIT_BITS);
}

static int64_t exponent_of(wide value) {
    if (!isfinite(value.size))
        return NOT_FINITE;
    return value.size > 0 ? ilogbl(value.size) + 1 : EXPONENT_OF_ZERO;
}

static inlay_status sum_chunk(const inlayi_transport *ranks, wide *y, int count) {
    int64_t exponents[CHUNK];
    fixed sums[CHUNK][PARTS] = {0};
    for (int i = 0; i < count; i++)
        exponents[i] = exponent_of(y[i]);
    INLAY_TRY(inlayi_reduce(ranks, INLAYI_MAX_INT64, exponents, count));
    for (int i = 0; i < count; i++) {
        const long double parts[PARTS] = {y[i].real, y[i].imaginary, y[i].size, y[i].peak};
        for (int part = 0; part < PARTS && exponents[i] != NOT_FINITE; part++)
            sums[i][part] = to_fixed(parts[part], (int)exponents[i]);
    }
    INLAY_TRY(inlayi_reduce(ranks, INLAYI_SUM_INT64, sums, count * PARTS * 2));
    for (int i = 0; i < count; i++) {
        int exponent = (int)exponents[i];
        y[i] = (wide){from_fixed(sums[i][0], exponent), from_fixed(sums[i][1], exponent),
                      from_fixed(sums[i][2], exponent), from_fixed(sums[i][3], exponent)};
    }
    return inlay_ok();
}

inlay_status matvec(const inlayi_transport *ranks, linear_map map, const wide *x, wide *y) {
    side in = make_side(map.matrix, ranks->rank, map.transposed);
    side out = make_side(map.matrix, ranks->rank, !map.transposed);
    for (int64_t i = 0; i < out.extent; i++)
        y[i] = (wide){0};

    // The sums stay in registers through a batch. A batch of columns is short, because each column
    // needs a cache line, and with a leading dimension of 2^n they all map to one cache set.
    int batch_length = map.transposed ? TILE : TILE / 8;
    for (int64_t j = 0; j < in.length;) {
        batch batch = {0};
        for (; j < in.length && batch.count < batch_length; j++) {
            wide element = x[in.global(map.matrix, ranks->rank, j)];
            if (element.size == 0)
                continue;
            batch.x[batch.count] = element;
            batch.offsets[batch.count++] = j * in.stride;
            batch.size += element.size;
        }
        add_batch(&map, &batch, out, y);
    }
    // The sums are at their local indices, none of which is past its global one.
    for (int64_t i = out.length - 1; i >= 0; i--) {
        const wide sum = y[i];
        y[i] = (wide){0};
        y[out.global(map.matrix, ranks->rank, i)] = sum;
    }
    for (int64_t i = 0; ranks->size > 1 && i < out.extent; i += CHUNK)
        INLAY_TRY(sum_chunk(ranks, y + i, (int)min64(CHUNK, out.extent - i)));
    return inlay_ok();
}
