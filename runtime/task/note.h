// Noting what every rank must do alike. It goes into the hash of the program, and into the
// transcript.
#ifndef INLAYI_TASK_NOTE_H
#define INLAYI_TASK_NOTE_H

#include "drive.h"

// A rank cannot drop what a slower one has yet to match, so it may run only so far ahead. As with
// the window, the others may be waiting for a release that only the submitter can make.
static inline bool inlayi_is_not_far_ahead(const inlay_context *context, const void *unused) {
    const inlayi_transcript *transcript = &context->transcript;
    int64_t lead = 16 * inlayi_max(context->machine.options.window, INLAYI_DEFAULT_WINDOW);
    (void)unused;
    return transcript->count - transcript->agreed < lead || transcript->stopped ||
           context->acquired.first || context->exchange.breakdown.code != INLAY_OK;
}

static inline void inlayi_turn_page(inlay_context *context) {
    if (inlayi_transcript_has_page(&context->transcript)) {
        context->transcript.held_back = true;
        inlayi_drive(context, inlayi_is_not_far_ahead, NULL);
        context->transcript.held_back = false;
    }
    inlayi_transcript_grow(&context->transcript);
}

// Only `value` is compared. The rest is what an error shows: see inlayi_entry.
static inline void inlayi_note_as(inlay_context *context, uint64_t value, const char *phrase,
                                  const char *name, int64_t first, int64_t second) {
    inlayi_transcript *transcript = &context->transcript;
    context->program = inlayi_hash(context->program, value);
    if (context->transport.size == 1)
        return;
    if (transcript->count == transcript->room)
        inlayi_turn_page(context);
    if (transcript->count < transcript->room)
        inlayi_transcript_write(transcript, context->program, phrase, name, first, second);
}

// A collective call, and then each of its global arguments. An error shows them as
// "called inlay_gemm, m 100, alpha 0.5", with up to 31 bytes of each name.
static inline void inlayi_note_call(inlay_context *context, const char *name) {
    inlayi_note_as(context, inlayi_hash_text(name), "called %s", name, 0, 0);
}

static inline void inlayi_note_integer(inlay_context *context, const char *name, int64_t value) {
    inlayi_note_as(context, (uint64_t)value, ", %s %d", name, value, 0);
}

static inline void inlayi_note_real(inlay_context *context, const char *name, double value) {
    uint64_t bits = inlayi_is_zero(value) ? 0 : inlayi_bits_of(value);
    inlayi_note_as(context, bits, ", %s %g", name, (int64_t)bits, 0);
}

static inline void inlayi_note_type(inlay_context *context, const char *name, inlay_type type) {
    inlayi_note_as(context, type, ", %s %t", name, type, 0);
}

#endif
