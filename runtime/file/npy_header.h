// The header of a NumPy .npy file: a magic string, a version, a length, and a Python dictionary
// such as {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }.
#ifndef INLAYI_FILE_NPY_HEADER_H
#define INLAYI_FILE_NPY_HEADER_H

#include "dense.h"

#define INLAYI_NPY_MAGIC "\x93NUMPY"

enum {
    INLAYI_NPY_MAGIC_BYTES = 6,
    INLAYI_NPY_MAX_HEADER = 1 << 17, // more than version 1 can describe; a matrix needs 128
    INLAYI_NPY_WRITTEN_HEADER = 128  // fits any shape, and keeps the elements aligned
};

typedef struct inlayi_npy_parser {
    const char *name;
    const char *start, *at, *end;
} inlayi_npy_parser;

static inline inlay_status inlayi_npy_expected(const inlayi_npy_parser *parser, const char *what) {
    return inlay_error(INLAY_INVALID, "%s has a damaged header: expected %s at byte %td",
                       parser->name, what, parser->at - parser->start);
}

// Skips white space, and then `token` if that comes next.
static inline bool inlayi_npy_take(inlayi_npy_parser *parser, const char *token) {
    size_t length = strlen(token);
    while (parser->at < parser->end && *parser->at && strchr(" \t\r\n", *parser->at))
        parser->at++;
    if ((size_t)(parser->end - parser->at) < length || memcmp(parser->at, token, length) != 0)
        return false;
    parser->at += length;
    return true;
}

// Takes a quoted string of fewer than `size` printable characters.
static inline bool inlayi_npy_string(inlayi_npy_parser *parser, char *text, size_t size) {
    if (!inlayi_npy_take(parser, "'") && !inlayi_npy_take(parser, "\""))
        return false;
    char quote = parser->at[-1];
    for (size_t i = 0; i < size && parser->at < parser->end; i++) {
        text[i] = *parser->at++;
        if (text[i] == quote) {
            text[i] = '\0';
            return true;
        }
        if (text[i] < ' ' || text[i] > '~')
            break;
    }
    return false;
}

static inline bool inlayi_npy_integer(inlayi_npy_parser *parser, int64_t *value) {
    (void)inlayi_npy_take(parser, "");
    const char *first = parser->at;
    for (*value = 0; parser->at < parser->end && *parser->at >= '0' && *parser->at <= '9';) {
        int digit = *parser->at++ - '0';
        if (*value > (INT64_MAX - digit) / 10)
            return false;
        *value = *value * 10 + digit;
    }
    bool found = parser->at > first;
    if (found)
        (void)inlayi_npy_take(parser, "L"); // as Python 2 wrote it
    return found;
}

// NumPy's letters for the values of inlayi_number_kind.
static inline const char *inlayi_npy_kinds(void) {
    return "iufcb";
}

static inline const char *inlayi_npy_unsupported_name(const char *code) {
    static const char *const names[][2] = {{"f1", "long doubles"}, {"c", "complex long doubles"},
                                           {"O", "objects"},       {"S", "strings"},
                                           {"U", "strings"},       {"M", "dates"},
                                           {"m", "durations"}};
    for (int i = 0; i < INLAYI_LENGTH(names); i++)
        if (strncmp(code, names[i][0], strlen(names[i][0])) == 0)
            return names[i][1];
    return "an unknown type";
}

static inline inlay_status inlayi_npy_descr(inlayi_npy_parser *parser, inlayi_encoding *encoding) {
    static const char *const codes[] = {"i1", "i2", "i4", "i8", "u1", "u2",  "u4",
                                        "u8", "f2", "f4", "f8", "c8", "c16", "b1"};
    char descr[32] = INLAYI_ZERO;
    if (inlayi_npy_take(parser, "["))
        return inlay_error(INLAY_INVALID, "%s holds a structured array; save one field of it",
                           parser->name);
    if (!inlayi_npy_string(parser, descr, sizeof descr))
        return inlayi_npy_expected(parser, "a type such as '<f8'");
    const char *code = *descr && strchr("<>=|", *descr) ? descr + 1 : descr;
    for (int i = 0; i < INLAYI_LENGTH(codes); i++) {
        if (strcmp(code, codes[i]) != 0)
            continue;
        const char *kinds = inlayi_npy_kinds();
        encoding->kind = (inlayi_number_kind)(strchr(kinds, *code) - kinds);
        encoding->part_bytes = (int)strtol(code + 1, NULL, 10) / inlayi_encoding_parts(*encoding);
        encoding->big_endian = *descr == '>' || (*descr != '<' && inlayi_host_is_big_endian());
        return inlay_ok();
    }
    return inlay_error(INLAY_INVALID,
                       "%s holds %s ('%s'); convert it with astype to an integer type, float32, "
                       "float64, complex64 or complex128",
                       parser->name, inlayi_npy_unsupported_name(code), descr);
}

static inline inlay_status inlayi_npy_shape(inlayi_npy_parser *parser,
                                            inlayi_dense_layout *layout) {
    int dimensions = 0;
    layout->rows = layout->columns = 1;
    if (!inlayi_npy_take(parser, "("))
        return inlayi_npy_expected(parser, "a shape such as (3, 4)");
    for (bool more = true; !inlayi_npy_take(parser, ")"); more = inlayi_npy_take(parser, ",")) {
        if (!more)
            return inlayi_npy_expected(parser, "',' or ')'");
        if (!inlayi_npy_integer(parser, dimensions++ == 0 ? &layout->rows : &layout->columns))
            return inlayi_npy_expected(parser, "a size from 0 to 2^63 - 1");
    }
    if (dimensions > 2)
        return inlay_error(INLAY_INVALID,
                           "%s holds a %d-dimensional array, not a matrix; reshape it to 2 "
                           "dimensions",
                           parser->name, dimensions);
    layout->dimensions = dimensions;
    return inlay_ok();
}

static inline inlay_status inlayi_npy_order(inlayi_npy_parser *parser, bool *fortran_order) {
    *fortran_order = inlayi_npy_take(parser, "True");
    return *fortran_order || inlayi_npy_take(parser, "False")
               ? inlay_ok()
               : inlayi_npy_expected(parser, "True or False");
}

static inline inlay_status inlayi_npy_dictionary(inlayi_npy_parser *parser,
                                                 inlayi_dense_layout *layout) {
    enum { DESCR, ORDER, SHAPE, KEYS };
    static const char *const keys[KEYS] = {"descr", "fortran_order", "shape"};
    bool seen[KEYS] = INLAYI_ZERO;
    if (!inlayi_npy_take(parser, "{"))
        return inlayi_npy_expected(parser, "'{'");
    for (bool more = true; !inlayi_npy_take(parser, "}"); more = inlayi_npy_take(parser, ",")) {
        char text[32] = INLAYI_ZERO;
        if (!more)
            return inlayi_npy_expected(parser, "',' or '}'");
        if (!inlayi_npy_string(parser, text, sizeof text) || !inlayi_npy_take(parser, ":"))
            return inlayi_npy_expected(parser, "a quoted key and ':'");
        int key = 0;
        while (key < KEYS && strcmp(text, keys[key]) != 0)
            key++;
        if (key == KEYS || seen[key])
            return inlay_error(INLAY_INVALID, "%s has a damaged header: the key '%s' is %s",
                               parser->name, text, key == KEYS ? "unknown" : "repeated");
        seen[key] = true;
        INLAY_TRY(key == DESCR   ? inlayi_npy_descr(parser, &layout->encoding)
                  : key == ORDER ? inlayi_npy_order(parser, &layout->fortran_order)
                                 : inlayi_npy_shape(parser, layout));
    }
    for (int key = 0; key < KEYS; key++)
        if (!seen[key])
            return inlay_error(INLAY_INVALID, "%s has a damaged header: the key '%s' is missing",
                               parser->name, keys[key]);
    (void)inlayi_npy_take(parser, "");
    return parser->at == parser->end ? inlay_ok() : inlayi_npy_expected(parser, "only padding");
}

// Checks what precedes the dictionary, and narrows the parser to the dictionary.
static inline inlay_status inlayi_npy_preamble(inlayi_npy_parser *parser, int64_t file_bytes) {
    const unsigned char *bytes = (const unsigned char *)parser->start;
    const char *name = parser->name;
    if (memcmp(bytes, INLAYI_NPY_MAGIC, (size_t)inlayi_min(file_bytes, INLAYI_NPY_MAGIC_BYTES)) !=
        0)
        return inlay_error(INLAY_INVALID, "%s is not a NumPy .npy file; write it with numpy.save",
                           name);
    int64_t first = file_bytes > 6 && bytes[6] == 1 ? 10 : 12, length = 0;
    if (file_bytes < first)
        return inlay_error(INLAY_INVALID, "%s is truncated: it ends inside its header", name);
    if (bytes[6] < 1 || bytes[6] > 3 || bytes[7] != 0)
        return inlay_error(INLAY_INVALID, "%s has .npy version %d.%d; Inlay reads 1.0, 2.0 and 3.0",
                           name, bytes[6], bytes[7]);
    for (int64_t i = first - 1; i >= 8; i--)
        length = length << 8 | bytes[i];
    if (first + length > file_bytes)
        return inlay_error(INLAY_INVALID,
                           "%s is truncated: its header alone takes %s, but the file has %s", name,
                           inlayi_bytes(first + length).text, inlayi_bytes(file_bytes).text);
    if (first + length > INLAYI_NPY_MAX_HEADER)
        return inlay_error(INLAY_INVALID, "%s has a header of %s, too long for that of a matrix",
                           name, inlayi_bytes(first + length).text);
    parser->at = parser->start + first;
    parser->end = parser->at + length;
    return inlay_ok();
}

// Parses the header of the file `name`. `start` has the first INLAYI_NPY_MAX_HEADER bytes of the
// file, or all of a shorter one.
static inline inlay_status inlayi_npy_parse(const char *name, const char *start, int64_t file_bytes,
                                            inlayi_dense_layout *layout) {
    inlayi_npy_parser parser = {name, start, start, start};
    inlayi_dense_layout found = INLAYI_ZERO;
    INLAY_TRY(inlayi_npy_preamble(&parser, file_bytes));
    INLAY_TRY(inlayi_npy_dictionary(&parser, &found));
    found.offset = parser.end - start;

    int64_t claimed = 0;
    if (!inlayi_multiply(found.rows, found.columns, &claimed) ||
        !inlayi_multiply(claimed, inlayi_encoding_size(found.encoding), &claimed))
        return inlay_error(INLAY_INVALID,
                           "%s claims %" PRId64 " x %" PRId64
                           " elements, which overflows a 64-bit size",
                           name, found.rows, found.columns);
    *layout = found;
    return inlay_ok();
}

// Too much data means a second array, or a copy made in text mode, which shifts the numbers.
static inline inlay_status
inlayi_npy_check_length(const char *name, const inlayi_dense_layout *layout, int64_t file_bytes) {
    const int64_t claimed = layout->rows * layout->columns * inlayi_encoding_size(layout->encoding);
    const int64_t held = file_bytes - layout->offset;
    if (claimed == held)
        return inlay_ok();
    return inlay_error(
        INLAY_INVALID,
        "%s is %s: its %" PRId64 " x %" PRId64 " elements take %s, but %s follow the header", name,
        claimed > held ? "truncated" : "longer than its header says", layout->rows, layout->columns,
        inlayi_bytes(claimed).text, inlayi_bytes(held).text);
}

static inline inlay_status inlayi_npy_read_header(const inlayi_file *file, int64_t file_bytes,
                                                  inlayi_dense_layout *layout) {
    int64_t bytes = inlayi_min(file_bytes, INLAYI_NPY_MAX_HEADER);
    char *start = INLAYI_NEW(char, bytes);
    if (!start)
        return inlayi_no_memory("the header of a file");
    inlay_status status = inlayi_file_read(file, start, bytes, 0);
    if (status.code == INLAY_OK)
        status = inlayi_npy_parse(file->name, start, file_bytes, layout);
    free(start);
    return status;
}

// Fills INLAYI_NPY_WRITTEN_HEADER bytes with a header of version 1.0, and gives that length.
static inline int inlayi_npy_format(const inlayi_dense_layout *layout, char *header) {
    enum { PREAMBLE = 10, LENGTH = INLAYI_NPY_WRITTEN_HEADER - PREAMBLE };
    const char version_and_length[] = {1, 0, LENGTH, 0};
    memcpy(header, INLAYI_NPY_MAGIC, INLAYI_NPY_MAGIC_BYTES);
    memcpy(header + INLAYI_NPY_MAGIC_BYTES, version_and_length, sizeof version_and_length);
    char *text = header + PREAMBLE;
    *text = '\0';
    inlayi_append(text, LENGTH, "{'descr': '%c%c%" PRId64 "', 'fortran_order': %s, 'shape': (",
                  layout->encoding.big_endian ? '>' : '<',
                  inlayi_npy_kinds()[layout->encoding.kind], inlayi_encoding_size(layout->encoding),
                  layout->fortran_order && layout->dimensions == 2 ? "True" : "False");
    if (layout->dimensions == 2)
        inlayi_append(text, LENGTH, "%" PRId64 ", %" PRId64, layout->rows, layout->columns);
    if (layout->dimensions == 1)
        inlayi_append(text, LENGTH, "%" PRId64 ",", layout->rows * layout->columns);
    inlayi_append(text, LENGTH, "), }");
    size_t used = strlen(text);
    memset(text + used, ' ', LENGTH - used);
    text[LENGTH - 1] = '\n';
    return INLAYI_NPY_WRITTEN_HEADER;
}

#endif
