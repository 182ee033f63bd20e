// Opening a matrix file of either format, on all ranks. Each rank opens a plain file itself, so the
// ranks need a shared file system. Any other input is read by rank 0 alone, from a spool.
#ifndef INLAYI_FILE_INPUT_H
#define INLAYI_FILE_INPUT_H

#include "../io/spool.h"
#include "market_header.h"
#include "npy_header.h"

// Limits on decompressed Matrix Market text: bytes for each number that the header announces, and
// total bytes of comments and blank lines.
enum { INLAYI_BYTES_FOR_A_NUMBER = 64, INLAYI_BYTES_FOR_COMMENTS = 64 << 20 };

typedef struct inlayi_file_header {
    inlayi_dense_layout layout;
    bool is_market;
    inlayi_market_header market;
} inlayi_file_header;

typedef enum inlayi_input_kind {
    INLAYI_PLAIN_INPUT,
    INLAYI_SPOOLED_INPUT,
    INLAYI_PIPED_INPUT // spooled too, and cannot be opened again
} inlayi_input_kind;

// A file that is open for reading. Zeroed is "none".
typedef struct inlayi_input {
    inlayi_file file;
    inlayi_input_kind kind;
    inlayi_file_header header;
} inlayi_input;

static inline void inlayi_input_close(inlayi_input *input) {
    (void)inlayi_file_close(&input->file);
}

enum { INLAYI_SIGNATURE_BYTES = 264 };

// `start` holds the first bytes of the file, zero-padded.
static inline inlay_status inlayi_refuse_archive(const char *name, const char *start) {
    static const struct {
        int at;
        const char *signature, *remedy;
    } kinds[] = {{0, "PK\3\4", "a zip archive, such as .npz; unzip"},
                 {0, "\x1f\x8b", "compressed twice; gunzip"},
                 {0, "BZh", "compressed; bunzip2"},
                 {0, "\3757zXZ", "compressed; unxz"},
                 {0, "\x28\xb5\x2f\xfd", "compressed; unzstd"},
                 {257, "ustar", "a tar archive; unpack"}};
    for (int i = 0; i < INLAYI_LENGTH(kinds); i++)
        if (memcmp(start + kinds[i].at, kinds[i].signature, strlen(kinds[i].signature)) == 0 &&
            (kinds[i].at == 0 || start[kinds[i].at - 1] == '\0'))
            return inlay_error(INLAY_INVALID, "%s is %s it first", name, kinds[i].remedy);
    return inlay_ok();
}

// Local. Reads the header from the first `bytes` of the file. The format is detected from the
// contents, not the name.
static inline inlay_status inlayi_read_header(const inlayi_file *file, int64_t bytes,
                                              inlayi_file_header *header) {
    char start[INLAYI_SIGNATURE_BYTES] = INLAYI_ZERO;
    if (bytes == 0)
        return inlay_error(INLAY_INVALID, "%s is empty", file->name);
    INLAY_TRY(inlayi_file_read(file, start, inlayi_min(bytes, sizeof start), 0));
    INLAY_TRY(inlayi_refuse_archive(file->name, start));
    header->is_market = *start != *INLAYI_NPY_MAGIC;
    if (!header->is_market)
        return inlayi_npy_read_header(file, bytes, &header->layout);
    INLAY_TRY(inlayi_market_read_header(file, inlayi_text_of(start, bytes), &header->market));
    header->layout = inlayi_market_layout(&header->market);
    return inlay_ok();
}

// Local. As inlayi_read_header, and checks the whole file's length against the header.
static inline inlay_status inlayi_read_checked_header(const inlayi_file *file, int64_t bytes,
                                                      inlayi_file_header *header) {
    INLAY_TRY(inlayi_read_header(file, bytes, header));
    return header->is_market ? inlayi_at_line(file->name, header->market.lines,
                                              inlayi_market_check_room(&header->market))
                             : inlayi_npy_check_length(file->name, &header->layout, bytes);
}

// The length of a file with this header, assuming `each` bytes for a number in text.
static inline int64_t inlayi_announced_bytes(const inlayi_file_header *header, int64_t each) {
    const inlayi_dense_layout *layout = &header->layout;
    const int64_t count =
        header->is_market ? header->market.entries : layout->rows * layout->columns;
    const int64_t size = header->is_market ? each * inlayi_market_words(&header->market)
                                           : inlayi_encoding_size(layout->encoding);
    return layout->offset + inlayi_min(count, INT64_MAX / 2 / inlayi_max(1, size)) * size;
}

// A small compressed file can expand to any length, so the copy is limited to what its header
// announces.
static inline inlay_status inlayi_spool_as_announced(inlayi_spooler *spooler) {
    inlayi_file_header header = INLAYI_ZERO;
    INLAY_TRY(inlayi_spooler_copy(spooler, INLAYI_BYTES_FOR_COMMENTS));
    if (spooler->ended)
        return inlay_ok();
    const inlay_status status = inlayi_read_header(spooler->spool, spooler->bytes, &header);
    if (status.code != INLAY_OK)
        return inlay_error(status.code, "%s (only its first %s were read)", status.message,
                           inlayi_bytes(INLAYI_BYTES_FOR_COMMENTS).text);
    const int64_t limit = inlayi_announced_bytes(&header, INLAYI_BYTES_FOR_A_NUMBER) +
                          (header.is_market ? INLAYI_BYTES_FOR_COMMENTS : 0);
    INLAY_TRY(inlayi_spool_has_room(spooler, inlayi_announced_bytes(&header, 2)));
    INLAY_TRY(inlayi_spooler_copy(spooler, limit));
    if (spooler->bytes > limit)
        return inlay_error(INLAY_INVALID,
                           "%s is longer than its header says: it expands to more than %s%s",
                           spooler->spool->name, inlayi_bytes(limit).text,
                           header.is_market ? ", the limit for its entries and comments" : "");
    return inlay_ok();
}

// Local. Copies all of the input to a new spool, and gives its length.
static inline inlay_status inlayi_spool_input(const char *path, inlayi_file *spool,
                                              int64_t *bytes) {
    inlayi_spooler spooler = INLAYI_ZERO;
    INLAY_TRY(inlayi_spool_create(path, spool));
    inlay_status status = inlayi_spooler_open(spool, &spooler);
    if (status.code == INLAY_OK)
        status = inlayi_spool_as_announced(&spooler);
    *bytes = spooler.bytes;
    inlayi_spooler_close(&spooler);
    return status;
}

// Rank 0's part of opening. Close the input even after a failure.
static inline inlay_status inlayi_input_open_first(const char *path, int ranks, inlayi_input *input,
                                                   int64_t *bytes) {
    char start[2] = INLAYI_ZERO;
    struct stat facts;
    if (stat(path, &facts) != 0)
        return inlayi_file_error("open", path);
    input->kind = INLAYI_PIPED_INPUT;
    if (S_ISREG(facts.st_mode) || S_ISDIR(facts.st_mode)) {
        INLAY_TRY(inlayi_file_open(path, &input->file, bytes));
        INLAY_TRY(inlayi_file_read(&input->file, start, inlayi_min(*bytes, sizeof start), 0));
        const bool plain = memcmp(start, "\x1f\x8b", 2) != 0 && !inlayi_is_utf16(start) &&
                           (ranks == 1 || inlayi_path_descriptor(path) < 0);
        input->kind = plain ? INLAYI_PLAIN_INPUT : INLAYI_SPOOLED_INPUT;
    }
    if (input->kind != INLAYI_PLAIN_INPUT) {
        inlayi_input_close(input);
        INLAY_TRY(inlayi_spool_input(path, &input->file, bytes));
    }
    return inlayi_read_checked_header(&input->file, *bytes, &input->header);
}

// Ranks with different working directories or local disks may find different files at one path, and
// would read parts of different matrices. Comparing the sizes and first bytes detects most cases.
static inline inlay_status inlayi_input_is_shared(const inlayi_transport *transport,
                                                  const inlayi_file *file, int64_t bytes) {
    uint64_t start[512] = INLAYI_ZERO, hash = (uint64_t)bytes;
    if (transport->size == 1)
        return inlay_ok();
    INLAY_TRY(
        inlayi_agree(transport, inlayi_file_read(file, start, inlayi_min(bytes, sizeof start), 0)));
    for (int i = 0; i < INLAYI_LENGTH(start); i++)
        hash = inlayi_hash(hash, start[i]);
    int64_t extremes[] = {(int64_t)(hash >> 1), -(int64_t)(hash >> 1)};
    INLAY_TRY(inlayi_reduce(transport, INLAYI_MAX_INT64, extremes, 2));
    if (extremes[0] != -extremes[1])
        return inlay_error(INLAY_INVALID,
                           "the ranks find different files at %s; all must share its folder",
                           file->name);
    return inlay_ok();
}

static inline inlay_status inlayi_input_open_on_all(const inlayi_transport *transport,
                                                    const char *path, inlayi_input *input) {
    const bool first = transport->rank == 0;
    int64_t bytes = 0;
    const inlay_status opened =
        first ? inlayi_input_open_first(path, transport->size, input, &bytes) : inlay_ok();
    INLAY_TRY(inlayi_broadcast_status(transport, opened, &input->kind, (int)sizeof input->kind));
    INLAY_TRY(inlayi_broadcast(transport, &input->header, (int)sizeof input->header, 0));
    if (input->kind == INLAYI_PLAIN_INPUT) {
        INLAY_TRY(inlayi_agree(transport,
                               first ? inlay_ok() : inlayi_file_open(path, &input->file, &bytes)));
        return inlayi_input_is_shared(transport, &input->file, bytes);
    }
    input->file.name = path;
    input->file.descriptor = first ? input->file.descriptor : -1;
    input->file.only_on_rank_0 = true;
    return inlay_ok();
}

// Opens a file and reads its header. The caller closes it, and keeps `path` alive until then.
// Collective.
static inline inlay_status inlayi_input_open(const inlayi_transport *transport, const char *path,
                                             inlayi_input *input) {
    inlayi_input opened = INLAYI_ZERO;
    const inlay_status status = inlayi_input_open_on_all(transport, path, &opened);
    if (status.code == INLAY_OK)
        *input = opened;
    else
        inlayi_input_close(&opened);
    return status;
}

// Duplicates an open input, for a second reader. Collective.
static inline inlay_status inlayi_input_duplicate(const inlayi_transport *transport,
                                                  const inlayi_input *open, inlayi_input *input) {
    inlay_status status = inlay_ok();
    *input = *open;
    if (open->file.descriptor >= 0) {
        input->file.descriptor = fcntl(open->file.descriptor, INLAYI_F_DUPFD_CLOEXEC, 0);
        if (input->file.descriptor < 0)
            status = inlayi_file_error("open", open->file.name);
    }
    return inlayi_agree(transport, status);
}

// Copies `bytes` at `offset` from rank 0's spool to that of `rank`, through `buffer`.
static inline inlay_status inlayi_spool_pass(const inlayi_transport *transport,
                                             const inlayi_file *spool, int rank, int64_t offset,
                                             int64_t bytes, char *buffer) {
    const inlayi_peer_buffer out = {rank, buffer, transport->rank == 0 ? bytes : 0};
    const inlayi_peer_buffer in = {0, buffer, transport->rank == rank ? bytes : 0};
    INLAY_TRY(inlayi_agree(transport, inlayi_file_read(spool, buffer, out.bytes, offset)));
    INLAY_TRY(inlayi_sendrecv(transport, out, in));
    const bool kept = inlayi_file_write(spool, buffer, in.bytes, offset).code == INLAY_OK;
    return inlayi_agree(transport, kept ? inlay_ok() : inlayi_spool_error(spool->name));
}

// Lets each rank read its own bytes [start, end), whatever the kind of input. For a spooled input,
// each rank gets a spool with only that range. Collective.
static inline inlay_status inlayi_input_scatter(const inlayi_transport *transport,
                                                inlayi_input *input, int64_t start, int64_t end) {
    if (input->kind == INLAYI_PLAIN_INPUT)
        return inlay_ok();
    char *buffer = INLAYI_NEW(char, INLAYI_SLAB_BYTES);
    inlay_status status = buffer ? inlay_ok() : inlayi_no_memory("file buffers");
    if (buffer && input->file.descriptor < 0)
        status = inlayi_spool_create(input->file.name, &input->file);
    status = inlayi_agree(transport, status);
    for (int rank = 1; rank < transport->size && status.code == INLAY_OK; rank++) {
        int64_t range[] = {start, end};
        status = inlayi_broadcast(transport, range, (int)sizeof range, rank);
        for (int64_t at = range[0]; at < range[1] && status.code == INLAY_OK;
             at += INLAYI_SLAB_BYTES)
            status = inlayi_spool_pass(transport, &input->file, rank, at,
                                       inlayi_min(range[1] - at, INLAYI_SLAB_BYTES), buffer);
    }
    free(buffer);
    return status;
}

#endif
