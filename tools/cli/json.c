#include "tools/cli/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// The length of the UTF-8 character at `text`, or 0 if there is none.
static int character_length(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return 1;
    if (*text < 0xc0 || *text >= 0xf8)
        return 0;
    int length = 2 + (*text >= 0xe0) + (*text >= 0xf0);
    uint32_t code = *text & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= least[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

static void print_quoted(const char *text) {
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = character_length(at);
        if (length == 0 || *at < ' ')
            printf("\\u%04x", length ? *at : 0xfffd);
        else if (*at == '"' || *at == '\\')
            printf("\\%c", *at);
        else
            fwrite(at, 1, (size_t)length, stdout);
        at += length ? length : 1;
    }
    putchar('"');
}

static void begin_value(json *json, const char *key) {
    if (json->needs_comma)
        printf(", ");
    json->needs_comma = true;
    if (key) {
        print_quoted(key);
        printf(": ");
    }
}

void json_open(json *json, const char *key, char bracket) {
    begin_value(json, key);
    putchar(bracket);
    json->depth++;
    json->needs_comma = false;
}

void json_close(json *json, char bracket) {
    putchar(bracket);
    json->needs_comma = true;
    if (--json->depth == 0)
        putchar('\n');
}

void json_bool(json *json, const char *key, bool value) {
    begin_value(json, key);
    printf("%s", value ? "true" : "false");
}

void json_integer(json *json, const char *key, int64_t value) {
    begin_value(json, key);
    printf("%" PRId64, value);
}

void json_number(json *json, const char *key, double value) {
    begin_value(json, key);
    if (isfinite(value))
        printf("%.9g", value);
    else
        printf("null");
}

void json_string(json *json, const char *key, const char *text) {
    begin_value(json, key);
    if (text)
        print_quoted(text);
    else
        printf("null");
}
