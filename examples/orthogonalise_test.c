// Runs orthogonalise.c, and checks that the columns which it leaves are orthonormal.
#define main run_example
#include "examples/orthogonalise.c" // NOLINT(bugprone-suspicious-include)
#undef main

int main(void) {
    int wrong = run_example();
    for (int j = 0; j < N * N; j++) {
        double dot = 0;
        for (int i = 0; i < M; i++)
            dot += host[i][j / N] * host[i][j % N];
        wrong += !(fabs(dot - (j / N == j % N)) < 1e-12);
    }
    return wrong > 0;
}
