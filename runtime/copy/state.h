// What a GPU keeps between typed copies: indexed datatypes' tables. A free may
// wait for the whole device, so memory is reused, and freed only by a trim or a close.
#ifndef INLAYI_COPY_STATE_H
#define INLAYI_COPY_STATE_H

#include "../../backends/common/staging.h"
#include "../type/layout.h"

// The latest kernel on one stream that reads an upload.
typedef struct inlayi_upload_reader {
    struct inlayi_upload_reader *next;
    void *stream;
    inlay_event done;
} inlayi_upload_reader;

// A table and its nested tables, outermost first, in the device's memory.
typedef struct inlayi_upload {
    struct inlayi_upload *next;
    inlayi_table *table; // retained, so that its address stays unique
    bool whole;          // no part of the upload failed
    void *address;
    int64_t capacity;
    inlay_event ready;
    inlayi_upload_reader *readers;
} inlayi_upload;

typedef struct inlayi_typed_copies {
    pthread_mutex_t lock;
    inlay_device *device;
    inlayi_upload *uploads;
    inlay_typed_copy_counts counts;
} inlayi_typed_copies;

static inline inlayi_typed_copies *inlayi_typed_copies_if_any(inlay_device *device) {
    return (inlayi_typed_copies *)inlayi_device_attached(device, INLAYI_TYPED_COPIES);
}

static inline void inlayi_typed_copies_count(inlayi_typed_copies *state, int64_t *counter) {
    inlayi_lock(&state->lock);
    ++*counter;
    inlayi_unlock(&state->lock);
}

INLAY_API inlay_typed_copy_counts inlay_device_typed_copies(inlay_device *device) {
    inlay_typed_copy_counts counts = INLAYI_ZERO;
    inlayi_typed_copies *state =
        device && !inlayi_is_inherited(device) ? inlayi_typed_copies_if_any(device) : NULL;
    if (state) {
        inlayi_lock(&state->lock);
        counts = state->counts;
        inlayi_unlock(&state->lock);
    }
    return counts;
}

static inline bool inlayi_event_is_complete(inlay_event event) {
    bool complete = false;
    return !event.device || (inlay_event_test(event, &complete).code == INLAY_OK && complete);
}

// Whether no kernel reads the upload, or ever will.
static inline bool inlayi_upload_is_unused(const inlayi_upload *upload) {
    if (upload->whole && !inlayi_table_is_abandoned(upload->table))
        return false;
    for (const inlayi_upload_reader *reader = upload->readers; reader; reader = reader->next)
        if (!inlayi_event_is_complete(reader->done))
            return false;
    return inlayi_event_is_complete(upload->ready);
}

// An unused upload with room for `bytes`, or a new one. The lock is held.
static inline inlay_status inlayi_upload_room(inlayi_typed_copies *state, int64_t bytes,
                                              inlayi_upload **room) {
    int64_t capacity = 4096;
    while (capacity < bytes)
        capacity *= 2;
    for (*room = state->uploads; *room; *room = (*room)->next)
        if ((*room)->capacity == capacity && inlayi_upload_is_unused(*room))
            return inlay_ok();
    inlayi_upload *upload = INLAYI_NEW(inlayi_upload, 1);
    if (!upload)
        return inlayi_no_memory("a typed copy");
    upload->next = state->uploads;
    *room = state->uploads = upload;
    INLAY_TRY(inlay_event_create(state->device, &upload->ready));
    INLAY_TRY(inlay_allocate(state->device, INLAY_MEMORY_DEVICE, capacity, &upload->address));
    upload->capacity = capacity;
    return inlay_ok();
}

static inline inlay_status inlayi_upload_fill(inlayi_upload *upload, inlay_stream stream,
                                              inlayi_table *table) {
    inlay_status status = inlay_ok();
    inlay_copy_desc copy = {upload->address, NULL, 0, 1, 0, 0};
    inlayi_table_release(upload->table, INLAYI_TABLE_UPLOAD);
    upload->table = inlayi_table_retain(table, INLAYI_TABLE_UPLOAD);
    upload->whole = false;
    for (inlayi_upload_reader *reader = upload->readers; reader; reader = reader->next)
        reader->stream = NULL;
    for (; table && status.code == INLAY_OK; table = table->inner) {
        copy.to = (char *)copy.to + copy.bytes;
        copy.from = table->places;
        copy.bytes = inlayi_table_words(table) * (int64_t)sizeof(int64_t);
        status = inlay_copy(stream, &copy);
    }
    INLAY_TRY(inlay_event_record(upload->ready, stream));
    upload->whole = status.code == INLAY_OK;
    return status;
}

// Gives the table's address for a kernel on the stream, and an event to record after that kernel.
// The lock is held until then.
static inline inlay_status inlayi_upload_read(inlayi_typed_copies *state, inlay_stream stream,
                                              inlayi_table *table, const void **address,
                                              inlay_event *done) {
    inlayi_upload *upload = state->uploads;
    while (upload && !(upload->whole && upload->table == table))
        upload = upload->next;
    if (!upload) {
        int64_t words = 0;
        for (const inlayi_table *part = table; part; part = part->inner)
            words += inlayi_table_words(part);
        INLAY_TRY(inlayi_upload_room(state, words * (int64_t)sizeof(int64_t), &upload));
        INLAY_TRY(inlayi_upload_fill(upload, stream, table));
        state->counts.table_uploads++;
    }
    inlayi_upload_reader *reader = upload->readers;
    while (reader && !(stream.state && reader->stream == stream.state))
        reader = reader->next;
    if (!reader) {
        INLAY_TRY(inlay_stream_after(stream, upload->ready));
        for (reader = upload->readers; reader && !inlayi_event_is_complete(reader->done);)
            reader = reader->next;
    }
    if (!reader) {
        if (!(reader = INLAYI_NEW(inlayi_upload_reader, 1)))
            return inlayi_no_memory("a typed copy");
        reader->next = upload->readers;
        upload->readers = reader;
    }
    if (!reader->done.device)
        INLAY_TRY(inlay_event_create(state->device, &reader->done));
    reader->stream = stream.state;
    *address = upload->address;
    *done = reader->done;
    return inlay_ok();
}

static inline void inlayi_upload_free(inlay_device *device, inlayi_upload *upload) {
    for (inlayi_upload_reader *reader = upload->readers, *next; reader; reader = next) {
        next = reader->next;
        (void)inlay_event_destroy(reader->done);
        free(reader);
    }
    (void)inlay_event_destroy(upload->ready);
    (void)inlay_free(device, INLAY_MEMORY_DEVICE, upload->address);
    inlayi_table_release(upload->table, INLAYI_TABLE_UPLOAD);
    free(upload);
}

// Frees what is not in use, or `everything`.
static inline void inlayi_typed_copies_free(inlay_device *device, bool everything) {
    inlayi_typed_copies *state = inlayi_typed_copies_if_any(device);
    inlayi_lock(&state->lock);
    for (inlayi_upload **link = &state->uploads, *upload; (upload = *link) != NULL;) {
        if (everything || inlayi_upload_is_unused(upload)) {
            *link = upload->next;
            inlayi_upload_free(device, upload);
        } else {
            link = &upload->next;
        }
    }
    inlayi_unlock(&state->lock);
}

static inline void inlayi_typed_copies_trim(inlay_device *device) {
    inlayi_typed_copies_free(device, false);
}

static inline void inlayi_typed_copies_close(inlay_device *device) {
    inlayi_typed_copies *state = inlayi_typed_copies_if_any(device);
    inlayi_typed_copies_free(device, true);
    pthread_mutex_destroy(&state->lock);
    free(state);
}

// Made at first use, so that an application's backend has this state too. NULL if memory is short.
static inline inlayi_typed_copies *inlayi_typed_copies_of(inlay_device *device) {
    static const inlayi_device_hooks hooks = {inlayi_typed_copies_trim, inlayi_typed_copies_close};
    inlayi_typed_copies *state = inlayi_typed_copies_if_any(device);
    if (state || !(state = INLAYI_NEW(inlayi_typed_copies, 1)))
        return state;
    state->device = device;
    pthread_mutex_init(&state->lock, NULL);
    if (!inlayi_device_attach(device, INLAYI_TYPED_COPIES, state, &hooks)) {
        pthread_mutex_destroy(&state->lock);
        free(state);
    }
    return inlayi_typed_copies_if_any(device);
}

#endif
