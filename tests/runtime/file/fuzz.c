// Feeds one file to the readers. It must be read, or refused by name; and Matrix Market must give
// the same numbers or the same fault in chunks of any length. For an open-ended search:
//
// clang-format off
//     clang -g -O1 -fsanitize=fuzzer,address,undefined -I. -Iinclude tests/runtime/file/fuzz.c -o fuzz && ./fuzz CORPUS
// clang-format on
#define _GNU_SOURCE
#include "tests/runtime/file/fuzz.h"

#include <inlay/inlay.h>
#include <sys/mman.h>

#include "runtime/file/matrix_file.h"

enum { MOST_ELEMENTS = 4096 };

static void require(bool holds, const char *what, const inlay_status *status) {
    if (!holds) {
        fprintf(stderr, "%s: %s\n", what, status->message);
        abort();
    }
}

static inlay_status read_both_ways(const inlayi_transport *rank, const inlayi_input *input,
                                   size_t size) {
    const inlayi_dense_layout *layout = &input->header.layout;
    int64_t elements = layout->rows * layout->columns;
    if (elements > MOST_ELEMENTS || inlayi_max(layout->rows, layout->columns) > MOST_ELEMENTS)
        return inlay_error(INLAY_INVALID, "%s is large", input->file.name);
    inlay_matrix whole = {.rows = layout->rows, .columns = layout->columns};
    INLAY_TRY(inlayi_inputs_type(input, 1, &whole.type));
    size_t bytes = (size_t)(elements * inlay_type_size(whole.type));
    inlay_matrix pieced = whole;
    whole.local = calloc(bytes + 1, 1);
    pieced.local = calloc(bytes + 1, 1);
    inlay_status status = inlayi_input_read(rank, input, &whole);
    if (input->header.is_market) {
        inlay_status other = inlayi_market_read(rank, &input->file, &input->header.market, &pieced,
                                                1 + (int64_t)(size % 13 + size / 64), NULL);
        require(strcmp(status.message, other.message) == 0, "chunks change the fault", &other);
        require(status.code != INLAY_OK || memcmp(whole.local, pieced.local, bytes) == 0,
                "chunks change the numbers", &other);
    }
    free(whole.local);
    free(pieced.local);
    return status;
}

bool fuzz_reads(const uint8_t *data, size_t size) {
    const inlayi_transport rank = inlayi_one_rank();
    char path[32];
    int descriptor = memfd_create("matrix", 0);
    if (descriptor < 0 || write(descriptor, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    inlayi_input input = {0};
    inlay_status status = inlayi_input_open_next(&rank, path, true, &input, 0);
    if (status.code == INLAY_OK)
        status = read_both_ways(&rank, &input, size);
    inlayi_input_close(&input);
    close(descriptor);
    require(status.code == INLAY_OK ||
                (status.code == INLAY_INVALID && strstr(status.message, path)),
            "a refusal must name the file", &status);
    for (const char *at = status.message; *at; at++)
        require(*at >= ' ' && *at <= '~', "a message must be printable", &status);
    return status.code == INLAY_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    (void)fuzz_reads(data, size);
    return 0;
}
