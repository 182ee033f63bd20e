// Prints the OpenCL C of Inlay's own GEMM, or of its other tile operations, for one type.
#include "../../backends/jit/tile_kernels.h"
#include "../../backends/ze/prelude.h"

int main(int argc, char **argv) {
    for (inlay_type type = INLAY_FLOAT; argc == 3 && type <= INLAY_COMPLEX_DOUBLE; type++) {
        if (argv[2][0] != inlay_type_letter(type) || argv[2][1])
            continue;
        const bool gemm = strcmp(argv[1], "gemm") == 0;
        const inlayi_tile_source tile = inlayi_tile_source_of(type, true);
        fputs(inlayi_ze_prelude(), stdout);
        for (int i = 0; i < (gemm ? INLAYI_GPU_GEMM_PARTS : INLAYI_GPU_TILE_PARTS); i++)
            fputs(gemm ? inlayi_gpu_gemm_of(type, true)->parts[i] : tile.parts[i], stdout);
        return fflush(stdout) != 0;
    }
    fprintf(stderr, "usage: %s gemm|tile s|d|c|z\n", argv[0]);
    return 2;
}
