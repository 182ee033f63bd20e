// Choosing between the CPU and the GPUs for a whole call, from how long earlier calls of its kind
// took on each. Times are kept as ratios to an estimate from nominal rates, so that a record serves
// calls of somewhat different sizes.
#ifndef INLAYI_DIST_CALL_HISTORY_H
#define INLAYI_DIST_CALL_HISTORY_H

#include "../os/base.h"

enum {
    INLAYI_WORK_CLASSES = 16,     // each eight times the last
    INLAYI_INTENSITY_CLASSES = 7, // flops for each byte; each four times the last
    INLAYI_TRIAL_SHARE = 64,      // trials of the slower choice may take 1/64 of the run time
    INLAYI_NOMINAL_ERROR = 8      // the factor by which a nominal estimate may be wrong
};

// This rank's part of a call. Pairs are for the CPU, and then for the GPUs.
typedef struct inlayi_call_estimate {
    bool fp64;
    double flops, bytes; // bytes that would cross the host-GPU link
    double seconds[2];   // at nominal rates
    double best_case;    // seconds on the GPUs, if their link is the fastest there is
    double start_up;     // seconds; 0 once the GPUs are ready
    int ranks;           // the number that a trial on this rank would delay
} inlayi_call_estimate;

typedef struct inlayi_call_record {
    float ratios[2]; // the newest first; 0 for none
} inlayi_call_record;

// Zero-initialize.
typedef struct inlayi_call_history {
    inlayi_call_record records[2][INLAYI_WORK_CLASSES][INLAYI_INTENSITY_CLASSES][2];
    double forgone; // seconds that GPUs would have saved, had they been started
    double credit;  // seconds that trials may cost
} inlayi_call_history;

static inline int inlayi_class_of(double value, int bits, int classes) {
    uint64_t whole = value < 1e18 ? (uint64_t)value : UINT64_MAX;
    return (int)inlayi_min((63 - __builtin_clzll(whole | 1)) / bits, classes - 1);
}

static inline inlayi_call_record *
inlayi_record_for(inlayi_call_history *history, const inlayi_call_estimate *call, bool on_gpus) {
    int work = inlayi_class_of(call->flops, 3, INLAYI_WORK_CLASSES);
    int intensity = inlayi_class_of(call->flops / (1 + call->bytes), 2, INLAYI_INTENSITY_CLASSES);
    return &history->records[call->fp64][work][intensity][on_gpus];
}

// Predicts from the faster of the last two calls, since noise only adds time. The first call also
// loads kernels and grows pools, so the nominal estimate fills the place of a missing record.
static inline double inlayi_predict(inlayi_call_history *history, const inlayi_call_estimate *call,
                                    bool on_gpus) {
    const float *ratios = inlayi_record_for(history, call, on_gpus)->ratios;
    const double last = ratios[0] > 0 ? ratios[0] : 1, before = ratios[1] > 0 ? ratios[1] : 1;
    return call->seconds[on_gpus] * (last < before ? last : before);
}

// GPUs are started once the time that they would have saved covers their start-up. The other choice
// is tried occasionally if it might win, since its nominal rates may be wrong, or its record stale.
// A trial that starts the GPUs must pay for that too.
static inline bool inlayi_gpus_are_faster(inlayi_call_history *history,
                                          const inlayi_call_estimate *call) {
    // If so small a call takes long, its rank was descheduled, which a GPU would not prevent.
    if (INLAYI_NOMINAL_ERROR * call->seconds[false] < call->best_case)
        return false;
    const double seconds[] = {inlayi_predict(history, call, false),
                              inlayi_predict(history, call, true)};
    bool choice = seconds[true] < seconds[false];
    if (choice && call->start_up > 0) {
        history->forgone += seconds[false] - seconds[true];
        if (history->forgone >= call->start_up)
            return true;
        choice = false;
    }
    const double margin = seconds[!choice] - seconds[choice], cost = margin + call->start_up;
    const bool might_win = margin < seconds[choice] ||
                           call->seconds[!choice] < INLAYI_NOMINAL_ERROR * seconds[choice] ||
                           (!choice && call->best_case < seconds[false]);
    if (!might_win || history->credit < cost)
        return choice;
    history->credit -= cost;
    return !choice;
}

// `seconds` leaves out the time that this rank only waited for others.
static inline void inlayi_record_time(inlayi_call_history *history,
                                      const inlayi_call_estimate *call, bool on_gpus,
                                      double seconds) {
    float *ratios = inlayi_record_for(history, call, on_gpus)->ratios;
    ratios[1] = ratios[0];
    ratios[0] = (float)(seconds / call->seconds[on_gpus]);
    history->credit += seconds / (double)INLAYI_TRIAL_SHARE / call->ranks;
}

#endif
