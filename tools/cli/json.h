// Prints one JSON value on a line of the standard output.
#ifndef INLAY_CLI_JSON_H
#define INLAY_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>

// Starts zeroed.
typedef struct json {
    int depth;
    bool needs_comma;
} json;

// `key` names a member of an object, and is NULL elsewhere.
void json_open(json *json, const char *key, char bracket);
void json_close(json *json, char bracket);
void json_bool(json *json, const char *key, bool value);
void json_integer(json *json, const char *key, int64_t value);

// A value that is not finite becomes null.
void json_number(json *json, const char *key, double value);

// NULL becomes null, and a byte that is not part of a UTF-8 character becomes U+FFFD.
void json_string(json *json, const char *key, const char *text);

#endif
