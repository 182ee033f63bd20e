// The semantics of Matrix Market entries, shared by the dense and the sparse readers.
#ifndef INLAYI_FILE_MARKET_ENTRY_H
#define INLAYI_FILE_MARKET_ENTRY_H

#include "market_header.h"

// The real and the imaginary part of a batch's record.
static inline void inlayi_market_value(const inlayi_market_header *header, const double *record,
                                       double *parts) {
    const double *values = record + 1 + inlayi_market_indices(header);
    parts[0] = header->field == INLAYI_MARKET_PATTERN ? 1 : values[0];
    parts[1] = header->field == INLAYI_MARKET_COMPLEX ? values[1] : 0;
}

// Converts a value to that of the mirrored entry in the other triangle.
static inline void inlayi_market_mirror(const inlayi_market_header *header, double *parts) {
    if (header->symmetry == INLAYI_SKEW)
        parts[0] = -parts[0];
    if (header->symmetry != INLAYI_SYMMETRIC && header->field == INLAYI_MARKET_COMPLEX)
        parts[1] = -parts[1];
}

// Whether either of two whole numbers, or their exact sum, lies past 2^53.
static inline bool inlayi_sum_is_large(double one, double other) {
    const double limit = INLAYI_EXACT_LIMIT;
    return one > limit || one < -limit || other > limit || other < -limit ||
           llabs((long long)one + (long long)other) > (long long)limit;
}

// Adds an entry to element `at`, which started as zero. Returns NULL, or what is wrong with the
// sum. A sum of integers saturates once it passes 2^53, since it may have been rounded.
static inline const char *inlayi_market_add(const inlayi_market_header *header, inlay_type type,
                                            void *array, int64_t at, const double *parts) {
    const int count = inlay_type_is_complex(type) ? 2 : 1;
    const bool wide = inlayi_type_is_fp64(type);
    const inlay_scalar held = inlayi_element_at(type, array, at);
    double sums[2] = {held.real, held.imaginary};
    for (int part = 0; part < count; part++) {
        const double before = sums[part], added = parts[part];
        double *sum = &sums[part];
        *sum = inlayi_bits_of(before) == 0 ? added : before + added; // 0 + -0 would lose the sign
        if (header->large != INLAYI_ROUND_LARGE && inlayi_sum_is_large(before, added)) {
            if (header->large == INLAYI_REFUSE_LARGE)
                return "has repeats whose sum " INLAYI_TOO_LARGE_INTEGER;
            *sum = *sum < 0 ? -INLAYI_PAST_EXACT_LIMIT : INLAYI_PAST_EXACT_LIMIT;
        }
        if (inlayi_is_finite(before) && inlayi_is_finite(added) &&
            (!inlayi_is_finite(*sum) || (!wide && inlayi_overflows_float(*sum))))
            return "has repeats whose sum is too large for its type";
    }
    const inlay_scalar total = {sums[0], sums[1]};
    inlayi_set_element(type, array, at, total);
    return NULL;
}

// NULL, or what is wrong with a value on the diagonal.
static inline const char *inlayi_market_diagonal_fault(const inlayi_market_header *header,
                                                       const double *parts) {
    const bool real = inlayi_is_zero(parts[1]);
    if (header->symmetry == INLAYI_SKEW && !(real && inlayi_is_zero(parts[0])))
        return "is not 0, but lies on the diagonal of a skew-symmetric matrix";
    return header->symmetry == INLAYI_HERMITIAN && !real
               ? "is not real, but lies on the diagonal of a Hermitian matrix"
               : NULL;
}

#define INLAYI_IN_BOTH_TRIANGLES                                                                   \
    "is given in both triangles, so it may be meant once or twice; give one triangle"

// The indices count from 0.
static inline inlay_status inlayi_market_entry_fault(int64_t row, int64_t column,
                                                     const char *fault) {
    return inlay_error(INLAY_INVALID, "entry (%" PRId64 ", %" PRId64 ") %s", row + 1, column + 1,
                       fault);
}

// In a file that also has 12,5, a number such as 1.500 may well mean 1500.
static inline inlay_status inlayi_market_two_marks(const int64_t *first_with) {
    return inlay_error(INLAY_INVALID,
                       "the decimal mark is ambiguous: line %" PRId64
                       " has a point, and line %" PRId64 " a comma",
                       first_with[0], first_with[1]);
}

#endif
