// Finding and showing the first difference between the ranks' call logs, at the end of a wait.
#ifndef INLAYI_REMOTE_DIVERGENCE_H
#define INLAYI_REMOTE_DIVERGENCE_H

#include "remote.h"

static inline void inlayi_format_number(inlayi_description *call, char code, int64_t number) {
    static const char *const modes[] = {"commuting on", "reading", "writing", "updating"};
    double real;
    memcpy(&real, &number, sizeof real);
    if (code == 'd')
        inlayi_append(call->text, sizeof call->text, "%" PRId64, number);
    else if (code == 'g')
        inlayi_append(call->text, sizeof call->text, "%.17g", real);
    else
        inlayi_append(call->text, sizeof call->text, "%s",
                      code == 't' ? inlay_type_name((inlay_type)number)
                                  : modes[number == INLAY_COMMUTE ? 0 : number]);
}

static inline void inlayi_format_entry(inlayi_description *call, const inlayi_call_entry *entry) {
    const int64_t *number = entry->numbers;
    for (const char *next = entry->format; *next; next++) {
        if (*next != '%')
            inlayi_append(call->text, sizeof call->text, "%c", *next);
        else if (*++next == 's')
            inlayi_append(call->text, sizeof call->text, "%s", entry->name);
        else
            inlayi_format_number(call, *next, *number++);
    }
}

static inline bool inlayi_is_detail(const inlayi_call_entry *entry) {
    return entry && entry->format[0] == ',';
}

// The call that begins at `start`, with those of its details that are near `index`.
static inline inlayi_description inlayi_format_call(const inlayi_call_log *log, int64_t start,
                                                    int64_t index) {
    inlayi_description call = INLAYI_ZERO;
    const inlayi_call_entry *head = inlayi_call_log_at(log, start);
    if (head)
        inlayi_format_entry(&call, head);
    int64_t next = inlayi_max(start + 1, index - 2);
    if (next > start + 1)
        inlayi_append(call.text, sizeof call.text, ", ...");
    for (; inlayi_is_detail(inlayi_call_log_at(log, next)) && next <= index + 2; next++)
        inlayi_format_entry(&call, inlayi_call_log_at(log, next));
    if (inlayi_is_detail(inlayi_call_log_at(log, next)))
        inlayi_append(call.text, sizeof call.text, ", ...");
    return call;
}

// Positive, or 0 for an entry that this rank does not have.
static inline int64_t inlayi_hash_at(const inlayi_call_log *log, int64_t index) {
    const inlayi_call_entry *entry = inlayi_call_log_at(log, index);
    return entry ? (int64_t)(entry->hash >> 1 | 1) : 0;
}

// Each hash covers all earlier entries, so bisection finds the first difference. `*index` is -1 if
// that entry is not in every log.
static inline inlay_status inlayi_find_difference(const inlayi_remote *remote, int64_t *index) {
    const inlayi_call_log *log = &remote->calls;
    int64_t low = log->agreed, common = log->count;
    INLAY_TRY(inlayi_reduce(remote->transport, INLAYI_MIN_INT64, &common, 1));
    for (int64_t high = common; low < high;) {
        int64_t middle = low + (high - low) / 2, hash = inlayi_hash_at(log, middle);
        int64_t least[] = {hash, -hash};
        INLAY_TRY(inlayi_reduce(remote->transport, INLAYI_MIN_INT64, least, 2));
        if (least[0] == -least[1])
            low = middle + 1;
        else
            high = middle;
    }
    *index = low < common ? low : -1;
    return inlay_ok();
}

// Adds what rank 0 did at `index` to the message, and what the first rank did that differs from it.
static inline inlay_status inlayi_show_difference(const inlayi_remote *remote, int64_t index,
                                                  inlay_status *error) {
    const inlayi_transport *transport = remote->transport;
    const inlayi_call_log *log = &remote->calls;
    int64_t mine = inlayi_hash_at(log, index), first = mine, start = index;
    INLAY_TRY(inlayi_broadcast(transport, &first, (int)sizeof first, 0));
    while (start > log->first && inlayi_is_detail(inlayi_call_log_at(log, start)))
        start--;
    // One rank may still be in the call that another has finished.
    int64_t least[] = {mine == first ? transport->size : transport->rank, start};
    INLAY_TRY(inlayi_reduce(transport, INLAYI_MIN_INT64, least, 2));

    inlayi_description one = inlayi_format_call(log, least[1], index), other = one;
    INLAY_TRY(inlayi_broadcast(transport, &one, (int)sizeof one, 0));
    INLAY_TRY(inlayi_broadcast(transport, &other, (int)sizeof other, (int)least[0]));
    if (strcmp(one.text, other.text) == 0)
        inlayi_append(error->message, sizeof error->message,
                      ". The first difference: ranks 0 and %d both %s, but registered that data "
                      "differently before the last wait",
                      (int)least[0], one.text);
    else
        inlayi_append(error->message, sizeof error->message,
                      ". The first difference: rank 0 %s; but rank %d %s", one.text, (int)least[0],
                      other.text);
    return inlay_ok();
}

// The error for ranks whose hashes differ. Collective, and it blocks.
static inline inlay_status inlayi_divergence(const inlayi_remote *remote) {
    inlay_status error =
        inlay_error(INLAY_MISMATCH, "the ranks ran different programs: each must make the same "
                                    "calls on shared data and tasks, and give collective calls "
                                    "the same global arguments, in the same order");
    int64_t index = -1;
    INLAY_TRY(inlayi_find_difference(remote, &index));
    if (index >= 0)
        INLAY_TRY(inlayi_show_difference(remote, index, &error));
    return error;
}

#endif
