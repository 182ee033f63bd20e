// Prints the OpenCL C of Inlay's own GEMM for one type: s, d, c or z.
#include "../../backends/common/gemm_kernel.h"
#include "../../backends/ze/prelude.h"

int main(int argc, char **argv) {
    for (inlay_type type = INLAY_FLOAT; argc == 2 && type <= INLAY_COMPLEX_DOUBLE; type++) {
        if (argv[1][0] != inlayi_type_letter(type) || argv[1][1])
            continue;
        fputs(inlayi_ze_prelude(), stdout);
        for (int i = 0; i < INLAYI_GPU_GEMM_PARTS; i++)
            fputs(inlayi_gpu_gemm_of(type, true)->parts[i], stdout);
        return fflush(stdout) != 0;
    }
    fprintf(stderr, "usage: %s s|d|c|z\n", argv[0]);
    return 2;
}
