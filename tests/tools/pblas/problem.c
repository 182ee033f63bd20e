#define _GNU_SOURCE // for RTLD_DEFAULT
#include "tests/tools/pblas/problem.h"

#include <complex.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

void Cblacs_get(int context, int what, int *value);
void Cblacs_gridmap(int *context, const int *ranks, int ld, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *row, int *column);
void Cblacs_gridexit(int context);

// In `arguments`, s, u, t, T and d are SIDE, UPLO, TRANSA, TRANSB and DIAG; a and b are alpha and
// beta; i is INFO; and g is the grid.
static const struct {
    const char *real_name, *complex_name, *arguments;
} routines[ROUTINES] = {
    {"gemm", "gemm", "tTmnkaABbC"},  {"symm", "symm", "sumnaABbC"}, {"symm", "hemm", "sumnaABbC"},
    {"syrk", "syrk", "utnkaAbC"},    {"syrk", "herk", "utnkaAbC"},  {"syr2k", "syr2k", "utnkaABbC"},
    {"syr2k", "her2k", "utnkaABbC"}, {"trmm", "trmm", "sutdmnaAC"}, {"trsm", "trsm", "sutdmnaAC"},
    {"geadd", "geadd", "tmnaAbC"},   {"tran", "tranu", "mnaAbC"},   {"tran", "tranc", "mnaAbC"},
    {"potrf", "potrf", "unCi"},      {"gemr2d", "gemr2d", "mnACg"},
};

enum { PADDING = -77 };

grid grid_map(int rows, int columns, const int *ranks) {
    grid made = {.size = {rows, columns}};
    Cblacs_get(0, 0, &made.context);
    Cblacs_gridmap(&made.context, ranks, rows, rows, columns);
    Cblacs_gridinfo(made.context, &rows, &columns, &made.position[0], &made.position[1]);
    return made;
}

void grid_exit(const grid *on) {
    if (on->context >= 0)
        Cblacs_gridexit(on->context);
}

static bool is_complex(inlay_type type) {
    return type >= INLAY_COMPLEX_FLOAT;
}

static void put(inlay_type type, void *array, size_t index, double complex value) {
    if (type == INLAY_FLOAT)
        ((float *)array)[index] = (float)creal(value);
    else if (type == INLAY_DOUBLE)
        ((double *)array)[index] = creal(value);
    else if (type == INLAY_COMPLEX_FLOAT)
        ((float complex *)array)[index] = (float complex)value;
    else
        ((double complex *)array)[index] = value;
}

static double complex get(inlay_type type, const void *array, size_t index) {
    if (type == INLAY_FLOAT)
        return ((const float *)array)[index];
    if (type == INLAY_DOUBLE)
        return ((const double *)array)[index];
    return type == INLAY_COMPLEX_FLOAT ? ((const float complex *)array)[index]
                                       : ((const double complex *)array)[index];
}

static double complex small_number(inlay_type type, random_state *random) {
    double real = random_between(random, -3, 3), imaginary = random_between(random, -3, 3);
    return is_complex(type) ? real + imaginary * I : real;
}

static void find_owned(side *s, const grid *on, int axis) {
    for (int i = 0; on->context >= 0 && i < s->extent; i++) {
        int block = i < s->first_block ? 0 : 1 + (i - s->first_block) / s->block;
        if (s->source == -1 || (s->source + block) % on->size[axis] == on->position[axis])
            s->global[s->owned++] = i;
    }
}

// With `aligned_block`, as p?potrf wants it.
static side make_side(const grid *on, int axis, int size, bool own_first, int aligned_block,
                      random_state *random) {
    side made = {.size = size,
                 .start = random_between(random, 0, 1) * random_between(random, 0, 9)};
    made.block = random_between(random, 1, random_between(random, 0, 5) ? 8 : 70);
    made.source = random_between(random, 0, 4) ? random_between(random, 0, on->size[axis] - 1) : -1;
    if (aligned_block) {
        made.block = aligned_block;
        made.start -= made.start % made.block;
        made.source += made.source < 0;
    }
    made.extent = made.start + size + random_between(random, 0, 3);
    made.first_block = own_first ? random_between(random, 1, 12) : made.block;
    find_owned(&made, on, axis);
    return made;
}

static operand make_operand(const problem *p, const grid *on, int rows, int columns,
                            random_state *random) {
    const int aligned_block = p->routine == POTRF ? random_between(random, 1, 9) : 0;
    bool eleven = random_between(random, 0, 1) && !aligned_block;
    operand made = {.seed = random_bits(random)};
    const side *r = &made.sides[0], *c = &made.sides[1];
    made.sides[0] = make_side(on, 0, rows, eleven, aligned_block, random);
    made.sides[1] = make_side(on, 1, columns, eleven, aligned_block, random);
    made.ld = r->owned + random_between(random, 0, 2);
    if (made.ld == 0 || c->owned == 0) // PBLAS allows 1 where there are no columns
        made.ld = 1;
    int *entry = made.descriptor;
    const int entries[] = {1 + eleven,     on->context,    r->extent, c->extent,
                           r->first_block, c->first_block, r->block,  c->block,
                           r->source,      c->source,      made.ld};
    for (int i = 0; i < COUNT(entries); i++)
        if (eleven || (i != 4 && i != 5))
            *entry++ = entries[i];
    made.elements = (size_t)made.ld * (size_t)c->owned + 1;
    made.local = made.passed = malloc(made.elements * (size_t)inlay_type_size(p->type));
    return made;
}

static bool is(char option, char capital) {
    return option == capital || option == capital - 'A' + 'a';
}

static bool takes(const problem *p, char argument) {
    return strchr(routines[p->routine].arguments, argument) != NULL;
}

static bool is_hermitian(const problem *p) {
    return p->routine == HEMM || p->routine == HERK || p->routine == HER2K || p->routine == POTRF;
}

static char random_option(const char *letters, random_state *random) {
    return letters[random_between(random, 0, (int)strlen(letters) - 1)];
}

// All but the operands.
static problem choose_options(routine r, const grid *on, int m, int n, int k,
                              random_state *random) {
    problem p = {.routine = r, .on = *on, .m = m, .n = n, .k = k};
    p.type = (inlay_type)random_between(random, INLAY_FLOAT, INLAY_COMPLEX_DOUBLE);
    const bool updates = takes(&p, 'u') && takes(&p, 'k');
    const char *transposes = takes(&p, 't') ? "NnTtCc" : r == TRANU ? "T" : r == TRANC ? "C" : "N";
    if (updates && is_complex(p.type))
        transposes = is_hermitian(&p) ? "NnCc" : "NnTt";
    for (int i = 0; i < 2; i++)
        p.transposes[i] = random_option(transposes, random);
    p.side = random_option("LlRr", random);
    p.uplo = random_option("UuLl", random);
    p.diag = random_option("NnUu", random);
    p.alpha = takes(&p, 'a') ? small_number(r == HERK ? INLAY_DOUBLE : p.type, random) : 1;
    if (takes(&p, 'b'))
        p.beta = small_number(updates && is_hermitian(&p) ? INLAY_DOUBLE : p.type, random);
    if (!takes(&p, 'm'))
        p.m = n;
    if (takes(&p, 's'))
        p.k = is(p.side, 'L') ? m : n;
    return p;
}

problem problem_of(routine r, const grid *on, int m, int n, int k, random_state *random) {
    problem p = choose_options(r, on, m, n, k, random);
    int shapes[2][2] = {{p.m, takes(&p, 'k') ? k : n}, {k, n}}; // of op(A) and op(B)
    if (takes(&p, 's'))
        memcpy(shapes, (int[]){p.k, p.k, m, n}, sizeof shapes);
    if (r == SYR2K || r == HER2K) {
        memcpy(shapes[B], shapes[A], sizeof shapes[B]);
        p.transposes[B] = p.transposes[A];
    }
    for (int i = A; i <= B; i++) {
        const bool turned = !is(p.transposes[i], 'N'), has = takes(&p, "AB"[i]);
        p.operands[i] =
            make_operand(&p, on, has * shapes[i][turned], has * shapes[i][!turned], random);
    }
    p.operands[C] = make_operand(&p, on, p.m, n, random);
    problem_fill(&p);
    return p;
}

problem problem_make(const grid *on, int m, int n, int k, random_state *random) {
    return problem_of(GEMM, on, m, n, k, random);
}

problem problem_between(const grid *on, const grid *from, const grid *to, int m, int n,
                        random_state *random) {
    problem p = choose_options(GEMR2D, on, m, n, 0, random);
    p.operands[A] = make_operand(&p, from, m, n, random);
    p.operands[B] = make_operand(&p, from, 0, 0, random);
    p.operands[C] = make_operand(&p, to, m, n, random);
    problem_fill(&p);
    return p;
}

void problem_deal_columns(problem *p, int which) {
    operand *x = &p->operands[which];
    for (int axis = 0; axis < 2; axis++) {
        const int size = x->sides[axis].size;
        x->sides[axis] = (side){.extent = size, .first_block = 1, .block = 1, .size = size};
        find_owned(&x->sides[axis], &p->on, axis);
    }
    x->ld = x->sides[0].size;
    const int descriptor[] = {1, p->on.context, x->ld, x->sides[1].size, 1, 1, 0, 0, x->ld};
    memcpy(x->descriptor, descriptor, sizeof descriptor);
    x->elements = (size_t)x->ld * (size_t)x->sides[1].owned + 1;
    free(x->local);
    x->local = x->passed = malloc(x->elements * (size_t)inlay_type_size(p->type));
    problem_fill(p);
}

void problem_free(problem *p) {
    for (int i = A; i <= C; i++)
        free(p->operands[i].local);
}

// In all that follows, i and j count from the start of the sub-matrix.
static double complex drawn(const problem *p, int which, int i, int j) {
    random_state random = {p->operands[which].seed + (uint64_t)(1000 * i + j)};
    return small_number(p->type, &random);
}

static bool in_triangle(const problem *p, int i, int j) {
    return is(p->uplo, 'U') ? i <= j : i >= j;
}

// The whole of A. The diagonal of a triangle has powers of two, so that solving is exact.
static double complex entry_of_a(const problem *p, int i, int j) {
    if (takes(p, 'd') && i == j)
        return is(p->diag, 'U') ? 1 : creal(drawn(p, A, i, j)) > 0 ? 2 : -1;
    if (takes(p, 'd'))
        return in_triangle(p, i, j) ? drawn(p, A, i, j) : 0;
    if (p->routine == HEMM && i == j)
        return creal(drawn(p, A, i, j));
    if (!takes(p, 's') || in_triangle(p, i, j))
        return drawn(p, A, i, j);
    return p->routine == HEMM ? conj(drawn(p, A, j, i)) : drawn(p, A, j, i);
}

// Of op(A) or op(B); or of C, which for TRSM is the solution.
static double complex factor(const problem *p, int which, int i, int j) {
    const char transpose = (char)(which == C ? 'N' : p->transposes[which]);
    const int row = is(transpose, 'N') ? i : j, column = is(transpose, 'N') ? j : i;
    double complex value = which == A ? entry_of_a(p, row, column) : drawn(p, which, row, column);
    return is(transpose, 'C') ? conj(value) : value;
}

// Of the lower Cholesky factor.
static double complex root(const problem *p, int i, int j) {
    return i == j ? 1 + (creal(drawn(p, C, i, j)) > 0) : i > j ? drawn(p, C, i, j) : 0;
}

// Term l of the sum that alpha multiplies.
static double complex term(const problem *p, int i, int j, int l) {
    const int other = takes(p, 'B') ? B : C;
    if (p->routine == GEMM)
        return factor(p, A, i, l) * factor(p, B, l, j);
    if (takes(p, 's'))
        return is(p->side, 'L') ? factor(p, A, i, l) * factor(p, other, l, j)
                                : factor(p, other, i, l) * factor(p, A, l, j);
    const double complex second = factor(p, other == B ? B : A, j, l);
    return factor(p, A, i, l) * (is_hermitian(p) ? conj(second) : second);
}

static double complex product(const problem *p, int i, int j) {
    double complex sum = 0;
    for (int l = 0; l < p->k; l++)
        sum += term(p, i, j, l);
    return sum;
}

static bool is_referenced(const problem *p, int which, int i, int j) {
    if (which != (takes(p, 's') ? A : C) || !takes(p, 'u'))
        return true;
    return in_triangle(p, i, j) && !(i == j && takes(p, 'd') && is(p->diag, 'U'));
}

static double complex entry_before(const problem *p, int which, int i, int j) {
    if (p->operands[which].poisoned || !is_referenced(p, which, i, j))
        return NAN;
    if (which == A && takes(p, 'd'))
        return entry_of_a(p, i, j);
    if (which == C && p->routine == TRSM)
        return product(p, i, j);
    if (which != C || p->routine != POTRF)
        return drawn(p, which, i, j);
    double complex sum = i == j && i + 1 == p->bad_pivot ? -5 : 0;
    for (int l = 0; l <= i && l <= j; l++)
        sum += root(p, i, l) * conj(root(p, j, l));
    return sum;
}

static double complex added(const problem *p, int i, int j) {
    if (p->routine == TRSM)
        return p->alpha * factor(p, C, i, j);
    if (!takes(p, 'k') && !takes(p, 's'))
        return p->alpha * factor(p, A, i, j);
    const double complex half = p->alpha * product(p, i, j);
    if (p->routine == SYR2K)
        return half + p->alpha * product(p, j, i);
    return p->routine == HER2K ? half + conj(p->alpha * product(p, j, i)) : half;
}

static double complex entry_after(const problem *p, int i, int j) {
    if (p->routine == POTRF)
        return is(p->uplo, 'U') ? conj(root(p, j, i)) : root(p, i, j);
    const double complex value = (p->alpha != 0 ? added(p, i, j) : 0) +
                                 (p->beta != 0 ? p->beta * entry_before(p, C, i, j) : 0);
    const bool changes = (p->alpha != 0 && p->k > 0) || p->beta != 1;
    return (p->routine == HERK || p->routine == HER2K) && i == j && changes ? creal(value) : value;
}

static double complex expected(const problem *p, int which, size_t index, bool after) {
    const operand *matrix = &p->operands[which];
    const side *r = &matrix->sides[0], *c = &matrix->sides[1];
    const int row = (int)index % matrix->ld, column = (int)index / matrix->ld;
    if (row >= r->owned || column >= c->owned)
        return PADDING;
    const int i = r->global[row] - r->start, j = c->global[column] - c->start;
    if (i < 0 || i >= r->size || j < 0 || j >= c->size)
        return drawn(p, which, i, j);
    return after && which == C && is_referenced(p, C, i, j) ? entry_after(p, i, j)
                                                            : entry_before(p, which, i, j);
}

void problem_fill(problem *p) {
    for (int which = A; which <= C; which++)
        for (size_t i = 0; i < p->operands[which].elements; i++)
            put(p->type, p->operands[which].local, i, expected(p, which, i, false));
}

void problem_name(const problem *p, char name[16]) {
    snprintf(name, 16, "p%c%s_", "sdcz"[p->type - INLAY_FLOAT],
             is_complex(p->type) ? routines[p->routine].complex_name
                                 : routines[p->routine].real_name);
}

// On the heap and of its exact size, so that a sanitizer sees a read past it.
static void *scalar_of(const problem *p, double complex value, bool real) {
    const inlay_type type = real && is_complex(p->type) ? (inlay_type)(p->type - 2) : p->type;
    void *scalar = malloc((size_t)inlay_type_size(type));
    put(type, scalar, 0, value);
    return scalar;
}

// Every argument is an address, so one type serves all the routines. Each ignores the excess.
#define FIVE(x) x, x, x, x, x
typedef void any_routine(FIVE(const void *), FIVE(const void *), FIVE(const void *),
                         FIVE(const void *));

int problem_run_in(void *library, const problem *p, const int at[6]) {
    void *alpha = scalar_of(p, p->alpha, p->routine == HERK);
    void *beta = scalar_of(p, p->beta, p->routine == HERK || p->routine == HER2K);
    int info = takes(p, 'i') ? 77 : 0, count = 0;
    const char letters[] = "sutTdmnkabig";
    const void *singles[] = {&p->side,
                             &p->uplo,
                             &p->transposes[A],
                             &p->transposes[B],
                             &p->diag,
                             &p->m,
                             &p->n,
                             &p->k,
                             alpha,
                             beta,
                             &info,
                             &p->on.context};
    const void *x[20] = {NULL};
    for (const char *letter = routines[p->routine].arguments; *letter; letter++) {
        if (strchr(letters, *letter)) {
            x[count++] = singles[strchr(letters, *letter) - letters];
            continue;
        }
        const ptrdiff_t which = *letter - 'A';
        x[count++] = p->operands[which].passed;
        x[count++] = &at[2 * which];
        x[count++] = &at[2 * which + 1];
        x[count++] = p->operands[which].descriptor;
    }
    char name[16];
    problem_name(p, name);
    any_routine *function = NULL;
    void *symbol = dlsym(library, name);
    assert_non_null(symbol);
    memcpy((void *)&function, (void *)&symbol, sizeof function);
    function(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13],
             x[14], x[15], x[16], x[17], x[18], x[19]);
    free(alpha);
    free(beta);
    return info;
}

int problem_run(const problem *p) {
    int at[6];
    for (int i = 0; i < 6; i++)
        at[i] = p->operands[i / 2].sides[i % 2].start + 1;
    return problem_run_in(RTLD_DEFAULT, p, at);
}

int problem_faults(const problem *p) {
    int faults = 0;
    char name[16];
    problem_name(p, name);
    for (int which = A; which <= C; which++) {
        for (size_t i = 0; i < p->operands[which].elements; i++) {
            double complex got = get(p->type, p->operands[which].local, i);
            double complex wanted = expected(p, which, i, true);
            bool poison_stays = isnan(creal(wanted)) && isnan(creal(got));
            if (got != wanted && !poison_stays && faults++ == 0)
                fprintf(stderr, "%s %c%c%.2s%c, %d x %d x %d on %d x %d: %c[%zu] is %g, not %g\n",
                        name, p->side, p->uplo, p->transposes, p->diag, p->m, p->n, p->k,
                        p->on.size[0], p->on.size[1], "ABC"[which], i, creal(got), creal(wanted));
        }
    }
    return faults;
}

int faults_of_a_problem(const grid *on, int m, int n, int k, random_state *random) {
    problem p = problem_make(on, m, n, k, random);
    int faults = 0;
    if (on->context >= 0) {
        problem_run(&p);
        faults = problem_faults(&p);
    }
    problem_free(&p);
    return faults;
}
