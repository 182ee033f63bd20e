// Strict parsing of numbers and comma-separated lists: no sign, no spaces, no locale, no overflow.
#ifndef INLAYI_OS_PARSE_H
#define INLAYI_OS_PARSE_H

#include "base.h"

// See libc.h for why these are declared here.
extern void *inlayi_newlocale(int categories, const char *name, void *base) __asm__("newlocale");
extern void *inlayi_uselocale(void *locale) __asm__("uselocale");
extern double inlayi_strtod_l(const char *text, char **end, void *locale) __asm__("strtod_l");

// The locale in which the decimal mark is a point. It is static in libc, and is never freed.
static inline void *inlayi_c_locale(void) {
    return inlayi_newlocale(0, "C", NULL);
}

// Reads the decimal digits that `text` starts with. Returns their end, or NULL if there are none
// or they overflow.
static inline const char *inlayi_scan_count(const char *text, int64_t *count) {
    const char *end = text;
    int64_t value = 0;
    for (; *end >= '0' && *end <= '9'; end++) {
        int digit = *end - '0';
        if (value > (INT64_MAX - digit) / 10)
            return NULL;
        value = 10 * value + digit;
    }
    if (end == text)
        return NULL;
    *count = value;
    return end;
}

// All of `text` is a whole number from `least` to `most`.
static inline bool inlayi_parse_count(const char *text, int64_t least, int64_t most,
                                      int64_t *count) {
    int64_t value = 0;
    const char *end = inlayi_scan_count(text, &value);
    if (!end || *end || value < least || value > most)
        return false;
    *count = value;
    return true;
}

// Digits, and perhaps a point and more digits.
static inline bool inlayi_parse_decimal(const char *text, double *number) {
    char *end = NULL;
    const double value = inlayi_strtod_l(text, &end, inlayi_c_locale());
    if (*text < '0' || *text > '9' || *end || text[strspn(text, "0123456789.")] || end[-1] == '.' ||
        value >= 0x1p63)
        return false;
    *number = value;
    return true;
}

// A whole number of bytes, or of KiB, MiB or GiB with K, M or G (in either case) after it.
static inline bool inlayi_parse_size(const char *text, int64_t *bytes) {
    int64_t count = 0;
    const char *end = inlayi_scan_count(text, &count);
    if (!end)
        return false;
    if (!*end)
        return inlayi_multiply(count, 1, bytes);
    const char *suffixes = "KkMmGg";
    const char *suffix = strchr(suffixes, *end);
    return suffix && !end[1] &&
           inlayi_multiply(count, INLAYI_KIB << (10 * ((suffix - suffixes) / 2)), bytes);
}

// The item after the one that `item` points at, or NULL.
static inline const char *inlayi_next_item(const char *item) {
    const char *comma = strchr(item, ',');
    return comma ? comma + 1 : NULL;
}

static inline bool inlayi_item_is(const char *item, const char *name) {
    size_t length = strcspn(item, ",");
    return length == strlen(name) && strncmp(item, name, length) == 0;
}

static inline bool inlayi_has_item(const char *list, const char *name) {
    for (const char *item = list; item; item = inlayi_next_item(item))
        if (inlayi_item_is(item, name))
            return true;
    return false;
}

// An environment variable, or NULL if it is unset or empty.
static inline const char *inlayi_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static inline inlay_status inlayi_bad_setting(const char *name, const char *value,
                                              const char *allowed) {
    return inlay_error(INLAY_INVALID, "%s is \"%.200s\", but must be %s", name, value, allowed);
}

#endif
