// Numbers as decimal text, whatever the process's locale. libc rounds the long ones, but it is
// given no decimal point, and the one that it prints is replaced.
#ifndef INLAYI_FILE_DECIMAL_H
#define INLAYI_FILE_DECIMAL_H

#include "../type/type.h"
#include "text.h"

static inline bool inlayi_is_digit(char character) {
    return character >= '0' && character <= '9';
}

static inline double inlayi_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Moves past one character, if it is `one` or `other`.
static inline bool inlayi_word_take(inlayi_word *word, char one, char other) {
    bool found = word->at < word->end && (*word->at == one || *word->at == other);
    word->at += found;
    return found;
}

// Moves past a sign, if there is one. True for a minus.
static inline bool inlayi_word_take_sign(inlayi_word *word) {
    return inlayi_word_take(word, '+', '-') && word->at[-1] == '-';
}

// Moves the leading digits to `to`, and counts them.
static inline int inlayi_word_take_digits(inlayi_word *word, char *to) {
    int count = 0;
    while (word->at < word->end && inlayi_is_digit(*word->at))
        to[count++] = *word->at++;
    return count;
}

// Whether the word could be a number from 1000 to 999999 whose digits `separator` groups.
static inline bool inlayi_looks_grouped(inlayi_word word, char separator) {
    (void)inlayi_word_take_sign(&word);
    int64_t length = word.end - word.at;
    bool grouped = length >= 5 && length <= 7 && *word.at != '0';
    for (; grouped && word.at < word.end; word.at++)
        grouped = word.end - word.at == 4 ? *word.at == separator : inlayi_is_digit(*word.at);
    return grouped;
}

// All of `word` is an exponent, or nothing. Fortran leaves the letter out before three digits.
static inline bool inlayi_read_exponent(inlayi_word word, bool after_point, int *exponent) {
    *exponent = 0;
    if (word.at == word.end)
        return true;
    bool letter = inlayi_word_take(&word, 'e', 'E') || inlayi_word_take(&word, 'd', 'D');
    const char *sign = word.at;
    bool negative = inlayi_word_take_sign(&word);
    if (letter ? word.at == word.end : !after_point || word.at == sign || word.end - word.at != 3)
        return false;
    for (; word.at < word.end && inlayi_is_digit(*word.at); word.at++)
        *exponent =
            (int)inlayi_min(*exponent * 10 + (*word.at - '0'), INT64_C(9) * INLAYI_MAX_LINE);
    *exponent *= negative ? -1 : 1;
    return word.at == word.end;
}

// A number has up to so many digits, and a power of five up to this one, within 64 bits.
enum { INLAYI_SHORT_DIGITS = 19, INLAYI_SHORT_EXPONENT = 27 };

// `whole` times ten to the `exponent`, which is short, rounded once. Ten is five times two, and the
// product or quotient with the power of five is exact in 128 bits, but for a remainder. That only
// breaks a tie, which the lowest bit can do for it.
static inline double inlayi_scale_whole(uint64_t whole, int exponent) {
    __extension__ typedef unsigned __int128 wide;
    static const uint64_t low[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
    static const uint64_t high[] = {1, 390625, UINT64_C(152587890625), UINT64_C(59604644775390625)};
    const uint64_t power = low[abs(exponent) % 8] * high[abs(exponent) / 8];
    if (whole == 0 || exponent == 0)
        return (double)whole;
    if (exponent > 0)
        return (double)((wide)whole * power) * (double)(1 << exponent);
    const int shift = 62 + __builtin_clzll(whole) - __builtin_clzll(power); // for 62 or 63 bits
    const wide dividend = (wide)whole << shift;
    const uint64_t quotient = (uint64_t)(dividend / power);
    return (double)(int64_t)(quotient | (quotient * power != (uint64_t)dividend)) *
           inlayi_from_bits((uint64_t)(1023 + exponent - shift) << 52);
}

// Moves past digits, which must be followed by something else, and appends them to `whole`. That is
// right only if they fit.
static inline const char *inlayi_take_whole(const char *at, uint64_t *whole) {
    uint64_t number = *whole;
    for (; inlayi_is_digit(*at); at++)
        number = number * 10 + (uint64_t)(*at - '0');
    *whole = number;
    return at;
}

// `count` digits times ten to the `exponent`, which has five digits at most. It adds to `digits`.
static inline double inlayi_scale_digits(char *digits, int count, int exponent) {
    if (count <= INLAYI_SHORT_DIGITS && abs(exponent) <= INLAYI_SHORT_EXPONENT) {
        uint64_t whole = 0;
        digits[count] = '\0';
        (void)inlayi_take_whole(digits, &whole);
        return inlayi_scale_whole(whole, exponent);
    }
    memcpy(digits + count, exponent < 0 ? "e-00000" : "e+00000", 8);
    for (int at = count + 6, left = abs(exponent); left > 0; at--, left /= 10)
        digits[at] = (char)('0' + left % 10);
    return strtod(digits, NULL);
}

// Reads a word of at most INLAYI_MAX_LINE characters. Returns NULL, or what is wrong with it.
static inline const char *inlayi_read_real(inlayi_word word, double *value) {
    char digits[INLAYI_MAX_LINE + 8];
    if (inlayi_looks_grouped(word, ','))
        return "is ambiguous: the comma may mark decimals or thousands; use a point, or nothing";
    uint64_t sign = (uint64_t)inlayi_word_take_sign(&word) << 63;
    bool infinite = inlayi_word_is(word, "inf") || inlayi_word_is(word, "infinity");
    if (infinite || inlayi_word_is(word, "nan")) {
        *value = inlayi_from_bits(sign | (uint64_t)(infinite ? 0x7ff0 : 0x7ff8) << 48);
        return NULL;
    }
    int whole = inlayi_word_take_digits(&word, digits), exponent = 0;
    bool point = inlayi_word_take(&word, '.', ',');
    int fraction = inlayi_word_take_digits(&word, digits + whole);
    bool ends_in_comma = point && word.at[-1] == ','; // as in a list
    if (whole + fraction == 0 || ends_in_comma || !inlayi_read_exponent(word, point, &exponent))
        return "is not a number";
    double magnitude = inlayi_scale_digits(digits, whole + fraction, exponent - fraction);
    *value = inlayi_from_bits(sign | inlayi_bits_of(magnitude));
    return inlayi_is_finite(magnitude) ? NULL : "is too large for double";
}

// The same for a whole number. Programs that keep a table in one array spell 12 as 1.2e+01.
static inline const char *inlayi_read_whole(inlayi_word word, double *value) {
    if (inlayi_looks_grouped(word, '.'))
        return "is ambiguous: the point may mark decimals or thousands; write only digits";
    const char *fault = inlayi_read_real(word, value);
    if (fault)
        return fault;
    bool whole = inlayi_is_finite(*value) &&
                 (*value >= 0x1p52 || *value <= -0x1p52 || (double)(int64_t)*value == *value);
    return whole ? NULL : "is not a whole number";
}

// Whether a whole number, which was read as `value`, lies past 2^53. Only 2^53 + 1 rounds back to
// it, and differs from it in the sixteenth digit.
static inline bool inlayi_whole_is_large(inlayi_word word, double value) {
    if (value != 0x1p53 && value != -0x1p53)
        return value > 0x1p53 || value < -0x1p53;
    for (int digits = 0; word.at < word.end; word.at++) {
        digits += inlayi_is_digit(*word.at) && (digits > 0 || *word.at != '0');
        if (digits == 16)
            return *word.at == '3';
    }
    return false;
}

// The longest that a float or a double is printed: a sign, the 9 or 17 digits that tell it from
// every other, a point and an exponent.
static inline int inlayi_decimal_width(int bytes) {
    return bytes == 4 ? 15 : 24;
}

// Fills inlayi_decimal_width(bytes) characters, with blanks before the number.
static inline void inlayi_print_real(double value, int bytes, char *to) {
    char text[64];
    int length = snprintf(text, sizeof text, "%.*e", bytes == 4 ? 8 : 16, value);
    const char *from = text + length, *point = text + (*text == '-') + 1;
    char *at = to + inlayi_decimal_width(bytes);
    if (inlayi_is_finite(value)) {
        const char *decimals = strrchr(text, 'e') - (bytes == 4 ? 8 : 16);
        while (from > decimals)
            *--at = *--from;
        *--at = '.';
        from = point;
    }
    while (from > text)
        *--at = *--from;
    memset(to, ' ', (size_t)(at - to));
}

#endif
