// G = A^H A from C++17, on std::vector and std::complex. Each rank holds some columns of each.
//
//     mpicxx -std=c++17 -O2 -Iinclude examples/gram.cc -o gram && mpirun -n 3 ./gram
#include <inlay/inlay_mpi.h>

#include <complex>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

using Complex = std::complex<double>;

static void check(const inlay_status &status) {
    if (status.code != INLAY_OK)
        throw std::runtime_error(status.message);
}

// A zeroed field means its default, so every descriptor starts as {}.
static inlay_matrix by_columns(int64_t rows, int64_t columns, int ranks) {
    inlay_matrix matrix{};
    matrix.type = INLAY_COMPLEX_DOUBLE;
    matrix.rows = rows;
    matrix.columns = columns;
    matrix.grid_columns = ranks;
    return matrix;
}

static void gram(inlay_matrix a, inlay_matrix g) {
    inlay_context *opened = nullptr;
    check(inlay_open_mpi(MPI_COMM_WORLD, nullptr, &opened));
    // Closing is collective. That is safe here, because if GEMM fails, every rank throws.
    std::unique_ptr<inlay_context, decltype(&inlay_close)> context(opened, inlay_close);

    inlay_gemm_desc gemm{};
    gemm.transpose_a = INLAY_CONJUGATE_TRANSPOSE;
    gemm.alpha.real = 1;
    gemm.a = gemm.b = a;
    gemm.c = g;
    check(inlay_gemm(context.get(), &gemm));
}

static void run(int rank, int ranks) {
    constexpr int m = 200, n = 120;
    inlay_matrix a = by_columns(m, n, ranks), g = by_columns(n, n, ranks);
    const int64_t mine = inlay_local_columns(&a, rank);

    // Column j of A holds 1 + j i throughout, so G(k, j) is m (1 - k i) (1 + j i).
    std::vector<Complex> a_columns, g_columns(n * mine), expected;
    for (int64_t local = 0; local < mine; local++) {
        const Complex entry(1, double(inlay_global_column(&a, rank, local)));
        a_columns.insert(a_columns.end(), m, entry);
        for (int k = 0; k < n; k++)
            expected.push_back(double(m) * Complex(1, -k) * entry);
    }
    a.local = a_columns.data();
    g.local = g_columns.data();

    gram(a, g);
    if (g_columns != expected)
        throw std::runtime_error("the product is wrong");
    MPI_Barrier(MPI_COMM_WORLD); // so that all have checked
    if (rank == 0)
        std::cout << "the product is right on " << ranks << " ranks\n";
}

int main(int argc, char **argv) {
    int level, rank, ranks;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    try {
        run(rank, ranks);
    } catch (const std::exception &error) {
        std::cerr << "gram: " << error.what() << '\n';
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return MPI_Finalize();
}
