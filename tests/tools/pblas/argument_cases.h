// Bad arguments get the code that ScaLAPACK's own routines give them.
#ifndef INLAY_TESTS_PBLAS_ARGUMENT_CASES_H
#define INLAY_TESTS_PBLAS_ARGUMENT_CASES_H

#include <dlfcn.h>

#include "tests/tools/pblas/fixture.h"

static int reported_code, warnings;
static char reported_routine[16];

// As in Netlib's testers, these replace the handlers that end the job.
void PB_Cabort(int context, const char *routine, int code) {
    (void)context;
    reported_code = code;
    snprintf(reported_routine, sizeof reported_routine, "%s", routine);
}

void PB_Cwarn(int context, int line, const char *routine, const char *format, ...) {
    (void)context, (void)line, (void)routine, (void)format;
    warnings++;
}

void pxerbla_(const int *context, const char *routine, const int *code, size_t length) {
    (void)context;
    reported_code = -*code;
    warnings++;
    snprintf(reported_routine, sizeof reported_routine, "%.*s", (int)length, routine);
}

// With alpha = 0 and beta = 1, a valid call reads no input. It may write zeros.
static int code_from(void *library, problem p, const int *at) {
    static double _Complex zeros[32 * 32];
    p.alpha = 0;
    p.beta = 1;
    p.operands[A].passed = p.operands[B].passed = NULL;
    p.operands[C].passed =
        p.routine == TRMM || p.routine == TRSM || p.routine == POTRF ? zeros : NULL;
    reported_code = warnings = 0;
    reported_routine[0] = '\0';
    const int info = problem_run_in(library, &p, at);
    return p.routine == POTRF && info < 0 && info != reported_code ? 1 : reported_code;
}

static void corrupt_an_argument(problem *p, int *at) {
    random_state *random = &random_numbers;
    int *sizes[] = {&p->m, &p->n, &p->k}, which = random_between(random, A, C);
    char *options[] = {&p->side, &p->uplo, &p->transposes[A], &p->transposes[B], &p->diag};
    int value = random_between(random, -2, random_between(random, 0, 3) ? 2 : 20);
    int kind = random_between(random, 0, 9);
    if (kind <= 1)
        *options[random_between(random, 0, 4)] = "XtC/"[random_between(random, 0, 3)];
    else if (kind <= 2)
        *sizes[which] = value;
    else if (kind <= 4)
        at[random_between(random, 0, 5)] = value;
    else
        p->operands[which].descriptor[random_between(random, 0, 10)] = value;
    if (p->routine == TRMM && !strchr("NnUu", p->diag)) // Netlib's names it before earlier options
        p->side = 'L', p->uplo = 'U', p->transposes[A] = 'N';
}

// Counts the codes that have been seen, 0 among them.
static int faults_in_codes(routine r, void *scalapack, void *inlay, const grid *on, int *codes) {
    bool seen[2000] = {false};
    int faults = 0;
    for (int round = 0; round < 2000; round++) {
        problem p = problem_of(r, on, 3, 4, 5, &random_numbers);
        int at[6];
        for (int i = 0; i < 6; i++)
            at[i] = p.operands[i / 2].sides[i % 2].start + 1;
        for (int corrupted = 1 + round % 3; corrupted > 0; corrupted--)
            corrupt_an_argument(&p, at);
        const int theirs = code_from(scalapack, p, at);
        char their_name[sizeof reported_routine];
        memcpy(their_name, reported_routine, sizeof their_name);
        const bool some_go_on = sum_over_ranks(theirs == 0) > 0;
        const int ours = code_from(inlay, p, at);
        if ((ours != theirs || warnings != (ours != 0) ||
             strcmp(their_name, reported_routine) != 0) &&
            faults++ == 0)
            print_error("%s gave %d with %d warnings, and %s %d\n", reported_routine, ours,
                        warnings, their_name, theirs);
        // A leading dimension may be bad on some ranks only, and the others wait for those.
        if (ours != 0 && some_go_on) {
            for (int i = A; i <= C; i++)
                p.operands[i].descriptor[p.operands[i].descriptor[0] == 1 ? 8 : 10] = 32;
            faults += code_from(inlay, p, at) != 0;
        }
        *codes += !seen[-theirs];
        seen[-theirs] = true;
        problem_free(&p);
    }
    return faults;
}

static void bad_arguments_are_reported_as_pblas_does(void **state) {
    (void)state;
    void *scalapack = dlopen(getenv("SCALAPACK"), RTLD_LAZY | RTLD_NOLOAD);
    void *inlay = dlopen("libinlay_pblas.so", RTLD_LAZY | RTLD_NOLOAD);
    assert_true(scalapack && inlay && dlsym(scalapack, "pdgemm_") != dlsym(inlay, "pdgemm_"));

    // None; the options and sizes; and for each matrix, I, J and the descriptor's entries.
    enum { ONE = 1 + 2 + 9, TWO = 1 + 2 * (2 + 11), THREE = 1 + 3 * (2 + 11) };
    const int possible[GEMR2D] = {THREE + 5, THREE + 4, THREE + 4, TWO + 4, TWO + 4,
                                  THREE + 4, THREE + 4, TWO + 6,   TWO + 6, TWO + 3,
                                  TWO + 2,   TWO + 2,   ONE + 2};
    grid on = grid_of_all();
    for (routine r = GEMM; r < GEMR2D; r++) {
        int codes = 0;
        assert_no_faults(faults_in_codes(r, scalapack, inlay, &on, &codes));
        assert_in_range(codes, possible[r] - 2, possible[r]);
    }
    grid_exit(&on);
    dlclose(scalapack);
    dlclose(inlay);
}

#endif
