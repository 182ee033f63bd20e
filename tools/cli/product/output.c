#define _POSIX_C_SOURCE 200809L
#include "tools/cli/product/output.h"

#include <signal.h>

static inlayi_output output;
static bool inherited[1024]; // by descriptor

void output_note_descriptors(void) {
    for (int i = 0; i < LENGTH(inherited); i++)
        inherited[i] = fcntl(i, F_GETFD) >= 0;
}

// A launcher passes on only the standard streams, and by now MPI uses the other numbers itself.
static inlay_status refuse_private_descriptor(const char *path) {
    int number = inlayi_path_descriptor(path);
    struct stat named, own;
    if (number >= 0 && number < LENGTH(inherited) && !inherited[number] &&
        stat(path, &named) == 0 && fstat(number, &own) == 0 && is_same_inode(&named, &own))
        return inlay_error(INLAY_INVALID,
                           "cannot write %s: inlay was started without that descriptor; a launcher "
                           "passes on only /dev/stdout and /dev/stderr",
                           path);
    return inlay_ok();
}

void output_move_report(const char *path) {
    struct stat named, report;
    if (inlayi_path_descriptor(path) >= 0 && stat(path, &named) == 0 &&
        fstat(STDOUT_FILENO, &report) == 0 && is_same_inode(&named, &report))
        dup2(STDERR_FILENO, STDOUT_FILENO);
}

// Re-raising the signal, rather than exiting, tells a shell to stop its script too.
static void abandon_and_die(int number) {
    inlayi_output_abandon(&output);
    signal(number, SIG_DFL);
    raise(number);
}

// A launcher passes Ctrl-C on as SIGTERM. A signal that is ignored, as under nohup, stays so.
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU};
    for (int i = 0; i < LENGTH(numbers); i++) {
        struct sigaction before, action = {.sa_handler = abandon_and_die};
        sigfillset(&action.sa_mask);
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

inlay_status output_check(const inlayi_transport *ranks, const char *path, const problem *problem) {
    catch_signals();
    INLAY_TRY(inlayi_agree_verbatim(ranks, ranks->rank == 0 ? refuse_private_descriptor(path)
                                                            : inlay_ok()));
    return inlayi_can_write(ranks, path, problem->sparsity == ALL_SPARSE ? NULL : &problem->gemm.c,
                            &output);
}

inlay_status output_write(const session *session, const char *path, const problem *problem) {
    catch_signals();
    if (problem->sparsity == ALL_SPARSE)
        return spmm_write(session, path, problem->sparse[2], &output);
    return inlayi_write(&session->ranks, path, &problem->gemm.c, problem->result_form, &output);
}
