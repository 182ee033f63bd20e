#include "tests/tools/pblas/problem.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

#include <inlay/pblas.h>

void Cblacs_get(int context, int what, int *value);
void Cblacs_gridmap(int *context, const int *ranks, int ld, int rows, int columns);
void Cblacs_gridinfo(int context, int *rows, int *columns, int *row, int *column);
void Cblacs_gridexit(int context);

INLAYI_PBLAS_GEMM(psgemm_, float);
INLAYI_PBLAS_GEMM(pdgemm_, double);
INLAYI_PBLAS_GEMM(pcgemm_, void);
INLAYI_PBLAS_GEMM(pzgemm_, void);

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

static side make_side(const grid *on, int axis, int size, bool own_first, random_state *random) {
    side made = {.size = size,
                 .start = random_between(random, 0, 1) * random_between(random, 0, 9)};
    made.extent = made.start + size + random_between(random, 0, 3);
    made.block = random_between(random, 1, random_between(random, 0, 5) ? 8 : 70);
    made.first_block = own_first ? random_between(random, 1, 12) : made.block;
    made.source = random_between(random, 0, 4) ? random_between(random, 0, on->size[axis] - 1) : -1;
    for (int i = 0; i < made.extent; i++) {
        int block = i < made.first_block ? 0 : 1 + (i - made.first_block) / made.block;
        if (made.source == -1 || (made.source + block) % on->size[axis] == on->position[axis])
            made.global[made.owned++] = i;
    }
    return made;
}

static operand make_operand(const problem *p, int rows, int columns, random_state *random) {
    bool eleven = random_between(random, 0, 1);
    operand made = {.seed = random_bits(random)};
    const side *r = &made.sides[0], *c = &made.sides[1];
    made.sides[0] = make_side(&p->on, 0, rows, eleven, random);
    made.sides[1] = make_side(&p->on, 1, columns, eleven, random);
    made.ld = r->owned + random_between(random, 0, 2);
    if (made.ld == 0 || c->owned == 0) // PBLAS allows 1 where there are no columns
        made.ld = 1;
    int *entry = made.descriptor;
    const int entries[] = {1 + eleven,     p->on.context,  r->extent, c->extent,
                           r->first_block, c->first_block, r->block,  c->block,
                           r->source,      c->source,      made.ld};
    for (int i = 0; i < COUNT(entries); i++)
        if (eleven || (i != 4 && i != 5))
            *entry++ = entries[i];
    made.elements = (size_t)made.ld * (size_t)c->owned + 1;
    made.local = made.passed = malloc(made.elements * (size_t)inlay_type_size(p->type));
    return made;
}

static bool is_plain(char transpose) {
    return transpose == 'N' || transpose == 'n';
}

problem problem_make(const grid *on, int m, int n, int k, random_state *random) {
    problem p = {.on = *on, .m = m, .n = n, .k = k};
    p.type = (inlay_type)random_between(random, INLAY_FLOAT, INLAY_COMPLEX_DOUBLE);
    for (int i = 0; i < 2; i++)
        p.transposes[i] = "NnTtCc"[random_between(random, 0, 5)];
    p.alpha = small_number(p.type, random);
    p.beta = small_number(p.type, random);
    bool plain_a = is_plain(p.transposes[A]), plain_b = is_plain(p.transposes[B]);
    p.operands[A] = make_operand(&p, plain_a ? m : k, plain_a ? k : m, random);
    p.operands[B] = make_operand(&p, plain_b ? k : n, plain_b ? n : k, random);
    p.operands[C] = make_operand(&p, m, n, random);
    problem_fill(&p);
    return p;
}

void problem_free(problem *p) {
    for (int i = A; i <= C; i++)
        free(p->operands[i].local);
}

static bool is_inside(const operand *matrix, int row, int column) {
    const side *r = &matrix->sides[0], *c = &matrix->sides[1];
    return row >= r->start && row < r->start + r->size && column >= c->start &&
           column < c->start + c->size;
}

static double complex entry_before(const problem *p, int which, int row, int column) {
    const operand *matrix = &p->operands[which];
    random_state random = {matrix->seed + (uint64_t)(1000 * row + column)};
    return matrix->poisoned && is_inside(matrix, row, column) ? NAN
                                                              : small_number(p->type, &random);
}

// Of op(A) or op(B).
static double complex factor(const problem *p, int which, int row, int column) {
    const side *sides = p->operands[which].sides;
    char transpose = p->transposes[which];
    double complex value =
        entry_before(p, which, sides[0].start + (is_plain(transpose) ? row : column),
                     sides[1].start + (is_plain(transpose) ? column : row));
    return transpose == 'C' || transpose == 'c' ? conj(value) : value;
}

static double complex expected(const problem *p, int which, size_t index, bool after) {
    const operand *matrix = &p->operands[which];
    const side *r = &matrix->sides[0], *c = &matrix->sides[1];
    int i = (int)index % matrix->ld, j = (int)index / matrix->ld;
    if (i >= r->owned || j >= c->owned)
        return PADDING;
    int row = r->global[i], column = c->global[j];
    double complex before = entry_before(p, which, row, column), sum = 0;
    if (!after || which != C || !is_inside(matrix, row, column))
        return before;
    for (int l = 0; p->alpha != 0 && l < p->k; l++)
        sum += factor(p, A, row - r->start, l) * factor(p, B, l, column - c->start);
    return p->alpha * sum + (p->beta != 0 ? p->beta * before : 0);
}

void problem_fill(problem *p) {
    for (int which = A; which <= C; which++)
        for (size_t i = 0; i < p->operands[which].elements; i++)
            put(p->type, p->operands[which].local, i, expected(p, which, i, false));
}

void problem_run(const problem *p) {
    const operand *a = &p->operands[A], *b = &p->operands[B], *c = &p->operands[C];
    const int at[] = {a->sides[0].start + 1, a->sides[1].start + 1, b->sides[0].start + 1,
                      b->sides[1].start + 1, c->sides[0].start + 1, c->sides[1].start + 1};
    // On the heap and of their exact size, so that a sanitizer sees a read past them.
    size_t size = (size_t)inlay_type_size(p->type);
    void *alpha = malloc(size), *beta = malloc(size);
    put(p->type, alpha, 0, p->alpha);
    put(p->type, beta, 0, p->beta);
#define CALL(routine)                                                                              \
    routine(&p->transposes[A], &p->transposes[B], &p->m, &p->n, &p->k, alpha, a->passed, &at[0],   \
            &at[1], a->descriptor, b->passed, &at[2], &at[3], b->descriptor, beta, c->passed,      \
            &at[4], &at[5], c->descriptor)
    if (p->type == INLAY_FLOAT)
        CALL(psgemm_);
    else if (p->type == INLAY_DOUBLE)
        CALL(pdgemm_);
    else if (p->type == INLAY_COMPLEX_FLOAT)
        CALL(pcgemm_);
    else
        CALL(pzgemm_);
    free(alpha);
    free(beta);
}

int problem_faults(const problem *p) {
    int faults = 0;
    for (int which = A; which <= C; which++) {
        for (size_t i = 0; i < p->operands[which].elements; i++) {
            double complex got = get(p->type, p->operands[which].local, i);
            double complex wanted = expected(p, which, i, true);
            bool poison_stays = which != C && isnan(creal(wanted)) && isnan(creal(got));
            if (got != wanted && !poison_stays && faults++ == 0)
                fprintf(stderr, "%s %.2s, %d x %d x %d on %d x %d: %c[%zu] is %g, not %g\n",
                        inlay_type_name(p->type), p->transposes, p->m, p->n, p->k, p->on.size[0],
                        p->on.size[1], "ABC"[which], i, creal(got), creal(wanted));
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
