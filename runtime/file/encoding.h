// How a file stores a number, and its conversion to the types that Inlay computes in.
#ifndef INLAYI_FILE_ENCODING_H
#define INLAYI_FILE_ENCODING_H

#include "../io/decimal.h"

typedef enum inlayi_number_kind {
    INLAYI_NUMBER_SIGNED,
    INLAYI_NUMBER_UNSIGNED,
    INLAYI_NUMBER_REAL,
    INLAYI_NUMBER_COMPLEX,
    INLAYI_NUMBER_BOOLEAN
} inlayi_number_kind;

// How to treat an integer beyond 2^53, where doubles are no longer exact.
typedef enum inlayi_large_integers {
    INLAYI_ROUND_LARGE,
    INLAYI_REFUSE_LARGE,
    INLAYI_SATURATE_LARGE // to the next double after 2^53, so that it remains detectable
} inlayi_large_integers;

#define INLAYI_EXACT_LIMIT 0x1p53
#define INLAYI_PAST_EXACT_LIMIT (0x1p53 + 2)
#define INLAYI_TOO_LARGE_INTEGER                                                                   \
    "is past 2^53, where doubles round integers; give the matrix a type if that is wanted"

typedef struct inlayi_encoding {
    inlayi_number_kind kind;
    int part_bytes; // of the number, or of each half of a complex one
    bool big_endian;
    bool decimal; // a fixed-width line of text, so each has a known offset
    inlayi_large_integers large;
} inlayi_encoding;

static inline bool inlayi_host_is_big_endian(void) {
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
}

static inline int inlayi_encoding_parts(inlayi_encoding encoding) {
    return encoding.kind == INLAYI_NUMBER_COMPLEX ? 2 : 1;
}

static inline int64_t inlayi_encoding_size(inlayi_encoding encoding) {
    int part = encoding.part_bytes;
    return (int64_t)(encoding.decimal ? inlayi_decimal_width(part) + 1 : part) *
           inlayi_encoding_parts(encoding);
}

static inline bool inlayi_encoding_is_integer(inlayi_encoding encoding) {
    return encoding.kind != INLAYI_NUMBER_REAL && encoding.kind != INLAYI_NUMBER_COMPLEX;
}

// How one of the four floating-point types lies in memory.
static inline inlayi_encoding inlayi_native_encoding(inlay_type type) {
    inlayi_encoding encoding = INLAYI_ZERO;
    encoding.kind = inlay_type_is_complex(type) ? INLAYI_NUMBER_COMPLEX : INLAYI_NUMBER_REAL;
    encoding.part_bytes = inlayi_type_is_fp64(type) ? 8 : 4;
    encoding.big_endian = inlayi_host_is_big_endian();
    return encoding;
}

static inline bool inlayi_encoding_is_native(inlayi_encoding encoding, inlay_type type) {
    inlayi_encoding native = inlayi_native_encoding(type);
    return encoding.kind == native.kind && encoding.part_bytes == native.part_bytes &&
           encoding.big_endian == native.big_endian && !encoding.decimal;
}

static inline double inlayi_decode_half(uint64_t bits) {
    uint64_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    uint64_t wide = (exponent == 31 ? 2047 : exponent + 1023 - 15) << 52 | fraction << 42;
    if (exponent == 0)
        wide = inlayi_bits_of((double)fraction * 0x1p-24);
    return inlayi_from_bits(bits >> 15 << 63 | wide);
}

static inline double inlayi_decode_integer(inlayi_encoding encoding, uint64_t magnitude) {
    return encoding.large != INLAYI_ROUND_LARGE && magnitude > (uint64_t)INLAYI_EXACT_LIMIT
               ? INLAYI_PAST_EXACT_LIMIT
               : (double)magnitude;
}

static inline double inlayi_decode_part(inlayi_encoding encoding, const char *from) {
    int size = encoding.part_bytes;
    uint64_t bits = 0, sign = UINT64_C(1) << (8 * size - 1);
    for (int i = 0; i < size; i++)
        bits = bits << 8 | (unsigned char)from[encoding.big_endian ? i : size - 1 - i];
    if (encoding.kind == INLAYI_NUMBER_BOOLEAN)
        return bits != 0;
    if (encoding.kind == INLAYI_NUMBER_SIGNED && bits >= sign)
        return -inlayi_decode_integer(encoding, sign - (bits ^ sign));
    if (inlayi_encoding_is_integer(encoding))
        return inlayi_decode_integer(encoding, bits);
    if (size == 2)
        return inlayi_decode_half(bits);
    if (size == 4) {
        uint32_t low = (uint32_t)bits;
        float narrow;
        memcpy(&narrow, &low, sizeof narrow);
        return narrow;
    }
    return inlayi_from_bits(bits);
}

// Whether a finite value would round to infinity. It compares bits, so a NaN raises no trap.
static inline bool inlayi_overflows_float(double value) {
    uint64_t bits = inlayi_bits_of(value) & UINT64_MAX >> 1;
    return bits >= UINT64_C(0x47effffff0000000) && bits < UINT64_C(0x7ff0000000000000);
}

// Checks that the numbers of the file `name` can be converted to `type`, allowing rounding.
static inline inlay_status inlayi_decode_check(inlayi_encoding encoding, inlay_type type,
                                               const char *name) {
    if (!inlay_type_letter(type) ||
        (encoding.kind == INLAYI_NUMBER_COMPLEX && !inlay_type_is_complex(type)))
        return inlay_error(INLAY_INVALID, "%s holds %s numbers, which cannot be read as %s", name,
                           encoding.kind == INLAYI_NUMBER_COMPLEX ? "complex" : "real",
                           inlay_type_name(type));
    return inlay_ok();
}

// Converts `count` numbers that passed inlayi_decode_check.
static inline inlay_status inlayi_decode(inlayi_encoding encoding, const char *from, int64_t count,
                                         inlay_type type, void *to, const char *name) {
    int stored_parts = inlayi_encoding_parts(encoding);
    int parts = inlay_type_is_complex(type) ? 2 : 1;
    for (int64_t i = 0; i < count * parts; i++) {
        double value = 0;
        if (parts == stored_parts || i % 2 == 0) {
            value = inlayi_decode_part(encoding, from);
            from += encoding.part_bytes;
        }
        if (encoding.large == INLAYI_REFUSE_LARGE &&
            (value > INLAYI_EXACT_LIMIT || value < -INLAYI_EXACT_LIMIT))
            return inlay_error(INLAY_INVALID, "%s holds a number that " INLAYI_TOO_LARGE_INTEGER,
                               name);
        if (inlayi_type_is_fp64(type))
            ((double *)to)[i] = value;
        else if (inlayi_overflows_float(value))
            return inlay_error(INLAY_INVALID, "%s holds %g, which is too large for %s", name, value,
                               inlay_type_name(type));
        else
            ((float *)to)[i] = (float)value;
    }
    return inlay_ok();
}

// Prints `count` numbers, of the type that a decimal encoding was made from.
static inline void inlayi_encode_decimal(inlayi_encoding encoding, const void *from, int64_t count,
                                         char *to) {
    int parts = inlayi_encoding_parts(encoding), bytes = encoding.part_bytes;
    for (int64_t i = 0; i < count * parts; i++) {
        inlayi_print_real(bytes == 4 ? ((const float *)from)[i] : ((const double *)from)[i], bytes,
                          to);
        to += inlayi_decimal_width(bytes);
        *to++ = i % parts == parts - 1 ? '\n' : ' ';
    }
}

#endif
