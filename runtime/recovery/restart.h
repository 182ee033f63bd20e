// Recovery for a routine whose inputs do not change, such as GEMM. It needs no log and no
// checkpoint: after a loss the ranks run the routine's unfinished blocks again, together.
//
// What a lost GPU held is poisoned, so whatever depends on it is cancelled, on any rank, and the
// wait returns INLAY_DECLINED. Each rank keeps a *commit record* for each part of its output, which
// says how many of the updates of that part have reached the user's array. A restart skips those,
// so each is applied once.
#ifndef INLAYI_RECOVERY_RESTART_H
#define INLAYI_RECOVERY_RESTART_H

#include "log.h"

typedef struct inlayi_commit {
    inlayi_kept_writes writes;
    int64_t updates;      // updates made or skipped in this attempt
    int64_t skips;        // of those, how many an earlier attempt had committed
    int64_t block;        // the routine's block, which restarts whole or not at all
    int64_t reads_old_at; // the update that uploads the part's old values, if the engine names one
    struct inlayi_commit *next;
} inlayi_commit;

// A rank's records, in the order in which the routine reaches them. It starts zeroed.
typedef struct inlayi_commits {
    inlayi_commit *first;
    inlayi_commit *reached; // the last one in this attempt, or NULL
    int64_t block;          // the current one
} inlayi_commits;

// Stops the logs until inlayi_restartable_end. Nothing may be in flight.
static inline void inlayi_restartable_begin(inlayi_recovery *recovery, bool unsafe_inputs) {
    recovery->restartable = true;
    recovery->unsafe_inputs = unsafe_inputs;
}

static inline void inlayi_restartable_end(inlayi_recovery *recovery) {
    recovery->restartable = recovery->unsafe_inputs = false;
}

// The record of the current block's next part. NULL if there is no memory.
static inline inlayi_commit *inlayi_next_commit(inlayi_commits *commits) {
    inlayi_commit **place = commits->reached ? &commits->reached->next : &commits->first;
    while (*place && (*place)->block < commits->block) // blocks that this attempt has skipped
        place = &(*place)->next;
    if (!*place) {
        if (!(*place = INLAYI_NEW(inlayi_commit, 1)))
            return NULL;
        (*place)->block = commits->block;
    }
    inlayi_commit *commit = commits->reached = *place;
    commit->updates = 0;
    commit->skips = commit->writes.kept;
    return commit;
}

// Counts an update of the part, and returns whether an earlier attempt has committed it.
static inline bool inlayi_is_committed(inlayi_commit *commit) {
    return commit->updates++ < commit->skips;
}

// Call after a task has updated the user's array directly.
static inline void inlayi_commit_update(inlayi_commit *commit) {
    commit->writes.kept++;
}

// Blocks come in increasing order.
static inline void inlayi_commits_begin_block(inlayi_commits *commits, int64_t block) {
    commits->block = block;
}

// Prepares a restart, and sets `unfinished` to 1 for each block that has an update left on this
// rank. A damaged part starts afresh if its first update `overwrites` it; otherwise a restart is
// impossible, and this returns false.
static inline bool inlayi_commits_rewind(inlayi_commits *commits, bool overwrites,
                                         int64_t *unfinished) {
    bool intact = true;
    for (inlayi_commit *commit = commits->first; commit; commit = commit->next) {
        intact &= overwrites || !commit->writes.damaged;
        if (commit->writes.damaged)
            commit->writes.kept = 0;
        commit->writes.damaged = false;
        unfinished[commit->block] |= commit->writes.kept < commit->updates;
    }
    commits->reached = NULL;
    return intact;
}

static inline void inlayi_commits_close(inlayi_commits *commits) {
    while (commits->first) {
        inlayi_commit *commit = commits->first;
        commits->first = commit->next;
        free(commit);
    }
}

#endif
