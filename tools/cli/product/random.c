#include "tools/cli/product/random.h"

// The global indices of the parts of `count` local rows. Most rows lie in long runs.
static void find_indices(const inlay_matrix *matrix, int rank, int64_t first, int64_t count,
                         int64_t parts, int64_t *indices) {
    const int64_t row = inlay_global_row(matrix, rank, first), half = count / 2;
    if (count == 1 || inlay_global_row(matrix, rank, first + count - 1) == row + count - 1) {
        for (int64_t i = 0; i < count * parts; i++)
            indices[i] = row * parts + i;
        return;
    }
    find_indices(matrix, rank, first, half, parts, indices);
    find_indices(matrix, rank, first + half, count - half, parts, indices + half * parts);
}

void random_fill(const inlay_matrix *matrix, int rank, uint64_t seed) {
    enum { BAND = 1024 }; // rows whose global indices are found once for all columns
    const int64_t rows = inlay_local_rows(matrix, rank), ld = matrix->ld ? matrix->ld : rows;
    const int64_t columns = inlay_local_columns(matrix, rank);
    const int64_t parts = inlay_type_is_complex(matrix->type) ? 2 : 1;
    const bool wide = is_fp64(matrix->type);
    for (int64_t first = 0; columns > 0 && first < rows; first += BAND) {
        const int64_t count = min64(BAND, rows - first) * parts;
        int64_t indices[2 * BAND];
        find_indices(matrix, rank, first, count / parts, parts, indices);
        for (int64_t j = 0; j < columns; j++) {
            const uint64_t column =
                inlayi_hash(seed, (uint64_t)inlay_global_column(matrix, rank, j));
            const int64_t at = (j * ld + first) * parts;
            for (int64_t i = 0; i < count; i++)
                if (wide)
                    ((double *)matrix->local)[at + i] = random_at(column, indices[i]);
                else
                    ((float *)matrix->local)[at + i] = (float)random_at(column, indices[i]);
        }
    }
}
