// The state of the stall timeout, and the messages of its roll call. See stall.h.
#ifndef INLAYI_TASK_NOTICE_H
#define INLAYI_TASK_NOTICE_H

#include "node.h"

typedef enum inlayi_notice_kind {
    INLAYI_ROLL_CALL,
    INLAYI_WORKING, // the two answers
    INLAYI_WAITING,
    INLAYI_STALLED // the verdict
} inlayi_notice_kind;

// It travels on the tag of requests, and is told from one by its size.
typedef struct inlayi_notice_body {
    int32_t kind;
    char text[INLAY_MESSAGE_SIZE];
} inlayi_notice_body;

typedef struct inlayi_notice {
    inlayi_ticket ticket;
    int source; // -1 for one that is being sent
    inlayi_link link;
    inlayi_notice_body body;
} inlayi_notice;

typedef struct inlayi_wait_text {
    char text[320];
} inlayi_wait_text;

typedef struct inlayi_watch {
    uint64_t activity;            // when last looked at
    double looked, worked, heard; // when that was; when this rank last did something; another
    double called;                // the roll, or 0
    bool reported;                // this stall
    inlayi_wait_text *answers;    // to that roll call, by rank
    inlayi_list inbox;            // notices that have arrived
    int64_t balance, calls;       // as in inlayi_exchange, for notices
} inlayi_watch;

#endif
