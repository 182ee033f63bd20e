// The transcript: this rank's recent calls that every rank must make alike, kept so that an error
// can show where they first differed. The census compares it a page at a time, and a page that all
// ranks agree on is dropped, so its size does not depend on the length of the program.
#ifndef INLAYI_TASK_TRANSCRIPT_H
#define INLAYI_TASK_TRANSCRIPT_H

#include "../os/list.h"

enum { INLAYI_PAGE_ENTRIES = 8192 };

// A call, or if its phrase starts with a comma, a detail of the last one. In the phrase, %s is the
// name, and each other code takes the next number: %d an integer, %g the bits of a double, %m an
// inlay_mode and %t an inlay_type.
typedef struct inlayi_entry {
    uint64_t hash;      // of the program, up to and with this
    const char *phrase; // a literal
    int64_t numbers[2];
    char name[32];
} inlayi_entry;

typedef struct inlayi_page {
    inlayi_link link;
    inlayi_entry entries[INLAYI_PAGE_ENTRIES];
} inlayi_page;

// Entries are counted from the last wait.
typedef struct inlayi_transcript {
    inlayi_list pages;
    int64_t first, agreed, count, room; // ends of what is dropped, compared, written and allocated
    bool stopped;                       // the ranks differ, or memory ran out: it takes no new page
    bool held_back;                     // this rank waits for the others to catch up
} inlayi_transcript;

static inline const inlayi_entry *inlayi_transcript_at(const inlayi_transcript *transcript,
                                                       int64_t index) {
    if (index < transcript->first || index >= transcript->count)
        return NULL;
    inlayi_link *link = transcript->pages.first;
    for (int64_t skip = (index - transcript->first) / INLAYI_PAGE_ENTRIES; skip > 0; skip--)
        link = link->next;
    return &INLAYI_OWNER(inlayi_page, link, link)->entries[index % INLAYI_PAGE_ENTRIES];
}

static inline void inlayi_transcript_grow(inlayi_transcript *transcript) {
    inlayi_page *page = transcript->stopped ? NULL : (inlayi_page *)malloc(sizeof *page);
    transcript->stopped = !page;
    if (!page)
        return;
    inlayi_list_append(&transcript->pages, &page->link);
    transcript->room += INLAYI_PAGE_ENTRIES;
}

// Needs room.
static inline void inlayi_transcript_write(inlayi_transcript *transcript, uint64_t hash,
                                           const char *phrase, const char *name, int64_t first,
                                           int64_t second) {
    inlayi_entry *entry = &INLAYI_OWNER(inlayi_page, link, transcript->pages.last)
                               ->entries[transcript->count++ % INLAYI_PAGE_ENTRIES];
    size_t length = 0;
    entry->hash = hash;
    entry->phrase = phrase;
    entry->numbers[0] = first;
    entry->numbers[1] = second;
    for (; length + 1 < sizeof entry->name && name[length]; length++)
        entry->name[length] = name[length];
    entry->name[length] = '\0';
}

static inline bool inlayi_transcript_has_page(const inlayi_transcript *transcript) {
    return !transcript->stopped && transcript->count - transcript->agreed >= INLAYI_PAGE_ENTRIES;
}

// Of the next page to compare; 0 if there is none.
static inline uint64_t inlayi_transcript_page_hash(const inlayi_transcript *transcript) {
    const inlayi_entry *last =
        inlayi_transcript_at(transcript, transcript->agreed + INLAYI_PAGE_ENTRIES - 1);
    return last && !transcript->stopped ? last->hash | 1 : 0;
}

// The last page agreed on is kept, since a call may begin there and differ on the next.
static inline void inlayi_transcript_agree(inlayi_transcript *transcript) {
    if (transcript->first < transcript->agreed)
        free(INLAYI_OWNER(inlayi_page, link, inlayi_list_pop(&transcript->pages)));
    transcript->first = transcript->agreed;
    transcript->agreed += INLAYI_PAGE_ENTRIES;
}

// `keep` leaves it a page, for the next program.
static inline void inlayi_transcript_clear(inlayi_transcript *transcript, bool keep) {
    while (transcript->pages.first != (keep ? transcript->pages.last : NULL))
        free(INLAYI_OWNER(inlayi_page, link, inlayi_list_pop(&transcript->pages)));
    transcript->first = transcript->agreed = transcript->count = 0;
    transcript->room = transcript->pages.first ? INLAYI_PAGE_ENTRIES : 0;
    transcript->stopped = false;
}

#endif
