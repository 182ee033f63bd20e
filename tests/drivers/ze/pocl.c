// Runs kernels on PoCL, which starts only when the first one does. Its device shares the host's
// addresses, so it works on the contents of simulated memory in place.
#define CL_TARGET_OPENCL_VERSION 200

#include <CL/cl.h>

#include "tests/drivers/ze/program.h"

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void require(cl_int result, const char *what) {
    SIM_REQUIRE(result == CL_SUCCESS, "PoCL gave error %d for %s", result, what);
}

static void start(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_int result = clGetPlatformIDs(INLAYI_LENGTH(platforms), platforms, &count);
    for (cl_uint i = 0; result == CL_SUCCESS && i < count && !device; i++) {
        char name[128] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strcmp(name, "Portable Computing Language") == 0)
            result = clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    }
    SIM_REQUIRE(device, "PoCL has no device (error %d): install pocl-opencl-icd", result);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &result);
    require(result, "a context");
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &result);
    require(result, "a queue");
}

static void build(program *p) {
    const unsigned char *bitcode = (const unsigned char *)p->bitcode;
    cl_int result = CL_SUCCESS;
    char log[400] = "";
    if (!context)
        start();
    p->built =
        clCreateProgramWithBinary(context, 1, &device, &p->bitcode_bytes, &bitcode, NULL, &result);
    require(result, "the module's bitcode");
    result = clBuildProgram(p->built, 1, &device, "-x spir -spir-std=1.2", NULL, NULL);
    clGetProgramBuildInfo(p->built, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    SIM_REQUIRE(result == CL_SUCCESS, "PoCL gave error %d for the build: %s", result, log);
}

void program_run(void *launch, const sim_buffer *buffers) {
    const program_launch *l = launch;
    program_entry *entry = l->entry;
    cl_int result = CL_SUCCESS;
    if (!entry->program->built)
        build(entry->program);
    if (!entry->kernel)
        entry->kernel = clCreateKernel(entry->program->built, entry->name, &result);
    require(result, entry->name);
    for (cl_uint i = 0; i < entry->parameter_count; i++) {
        const program_argument *argument = &l->arguments[i];
        parameter_kind kind = entry->parameters[i].kind;
        require(kind == PARAMETER_BUFFER
                    ? clSetKernelArgSVMPointer(entry->kernel, i, (buffers++)->contents)
                    : clSetKernelArg(entry->kernel, i, argument->bytes,
                                     kind == PARAMETER_LOCAL ? NULL : argument->value),
                "an argument");
    }
    size_t all[3];
    for (int d = 0; d < 3; d++)
        all[d] = l->groups[d] * l->items[d];
    require(clEnqueueNDRangeKernel(queue, entry->kernel, 3, NULL, all, l->items, 0, NULL, NULL),
            "the launch");
    require(clFinish(queue), "the run");
}
