#define _POSIX_C_SOURCE 200809L
#include "tools/cli/output.h"

#include <signal.h>

static inlayi_output output;

// Dying of the signal, and not by an exit, tells a shell to stop its script too.
static void abandon_and_die(int number) {
    inlayi_output_abandon(&output);
    signal(number, SIG_DFL);
    raise(number);
}

// A launcher passes Ctrl-C on as SIGTERM. A signal that is ignored, as under nohup, stays so.
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU};
    for (int i = 0; i < INLAYI_LENGTH(numbers); i++) {
        struct sigaction before, action = {.sa_handler = abandon_and_die};
        sigfillset(&action.sa_mask);
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

inlay_status output_check(const inlayi_transport *ranks, const char *path, const problem *problem) {
    catch_signals();
    return inlayi_can_write(ranks, path, &problem->gemm.c, &output);
}

inlay_status output_write(const inlayi_transport *ranks, const char *path, const problem *problem) {
    catch_signals();
    return inlayi_write(ranks, path, &problem->gemm.c, problem->result_form, &output);
}
