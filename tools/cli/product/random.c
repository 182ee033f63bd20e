#include "tools/cli/product/random.h"

void random_fill(const inlay_matrix *matrix, int rank, uint64_t seed) {
    int64_t rows = inlay_local_rows(matrix, rank), ld = inlayi_matrix_ld(matrix, rank);
    int64_t parts = inlayi_type_is_complex(matrix->type) ? 2 : 1;
    bool wide = inlayi_type_is_fp64(matrix->type);
    for (int64_t j = 0; rows > 0 && j < inlay_local_columns(matrix, rank); j++) {
        uint64_t column_seed = inlayi_hash(seed, (uint64_t)inlay_global_column(matrix, rank, j));
        for (int64_t i = 0, run; i < rows; i += run) {
            int64_t row = inlay_global_row(matrix, rank, i), at = (j * ld + i) * parts;
            run = inlayi_axis_run(inlayi_row_axis(matrix), row);
            for (int64_t part = 0; part < run * parts; part++) {
                double value = random_at(column_seed, row * parts + part);
                if (wide)
                    ((double *)matrix->local)[at + part] = value;
                else
                    ((float *)matrix->local)[at + part] = (float)value;
            }
        }
    }
}
