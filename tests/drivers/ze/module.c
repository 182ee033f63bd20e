// Modules, kernels and launches.
#include <elf.h>

#include "tests/drivers/ze/driver.h"
#include "tests/drivers/ze/program.h"

struct _ze_module_build_log_handle_t {
    sim_ze_object object;
    const char *text;
};

struct _ze_module_handle_t {
    sim_ze_object object;
    sim_device *device;
    program *program;
};

// As in a real driver, it holds the arguments of its next launch.
struct _ze_kernel_handle_t {
    sim_ze_object object;
    ze_module_handle_t module;
    program_launch *next;
    int unfinished; // launches
};

static bool is_spirv(const uint8_t *image, size_t bytes) {
    return bytes >= 4 && memcmp(image, "\x03\x02\x23\x07", 4) == 0;
}

// ocloc's binaries carry the SPIR-V that they came from, and that is what runs. NULL if none.
static program *program_within(const uint8_t *image, size_t bytes) {
    Elf64_Ehdr file;
    if (bytes < sizeof file || memcmp(image, ELFMAG, SELFMAG) != 0)
        return NULL;
    memcpy(&file, image, sizeof file);
    for (size_t i = 0; i < file.e_shnum; i++) {
        Elf64_Shdr section;
        if (file.e_shoff > bytes || (i + 1) * sizeof section > bytes - file.e_shoff)
            break;
        memcpy(&section, image + file.e_shoff + i * sizeof section, sizeof section);
        if (section.sh_offset <= bytes && section.sh_size <= bytes - section.sh_offset &&
            is_spirv(image + section.sh_offset, section.sh_size))
            return program_of(image + section.sh_offset, section.sh_size);
    }
    return NULL;
}

ze_result_t zeModuleCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                           const ze_module_desc_t *desc, ze_module_handle_t *phModule,
                           ze_module_build_log_handle_t *phBuildLog) {
    SIM_CALL();
    SIM_ZE_STYPE(desc, MODULE_DESC);
    sim_ze_live(hContext, "context");
    sim_device *device = sim_ze_device(hDevice);
    SIM_ZE_USE(device);
    sim_careless_arithmetic();
    program *p = desc->format == ZE_MODULE_FORMAT_NATIVE
                     ? program_within(desc->pInputModule, desc->inputSize)
                     : program_of(desc->pInputModule, desc->inputSize);
    bool lacks_fp64 = p && p->uses_fp64 && !sim_ze_has_fp64();
    if (phBuildLog) {
        *phBuildLog = sim_ze_create("build log", sizeof **phBuildLog, hContext);
        (*phBuildLog)->text = p ? p->log : "the binary is not one of ocloc's";
        if (lacks_fp64)
            (*phBuildLog)->text = "error: this simulated platform does not support double";
    }
    if (!p)
        return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    if (!p->bitcode || lacks_fp64)
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    ze_module_handle_t module = *phModule = sim_ze_create("module", sizeof *module, hContext);
    module->device = device;
    module->program = p;
    device->counters.modules++;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleDestroy(ze_module_handle_t hModule) {
    SIM_CALL();
    sim_ze_live(hModule, "module");
    hModule->device->counters.unloads++;
    sim_ze_destroy(hModule);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t hModuleBuildLog, size_t *pSize,
                                      char *pBuildLog) {
    SIM_CALL();
    sim_ze_live(hModuleBuildLog, "build log");
    size_t size = strlen(hModuleBuildLog->text) + 1;
    if (pBuildLog && *pSize < size)
        return ZE_RESULT_ERROR_INVALID_SIZE;
    if (pBuildLog)
        memcpy(pBuildLog, hModuleBuildLog->text, size);
    *pSize = size;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogDestroy(ze_module_build_log_handle_t hModuleBuildLog) {
    SIM_CALL();
    sim_ze_destroy(sim_ze_live(hModuleBuildLog, "build log"));
    return ZE_RESULT_SUCCESS;
}

static size_t launch_size(const program_entry *entry) {
    return sizeof(program_launch) + entry->parameter_count * sizeof(program_argument);
}

ze_result_t zeKernelCreate(ze_module_handle_t hModule, const ze_kernel_desc_t *desc,
                           ze_kernel_handle_t *phKernel) {
    SIM_CALL();
    SIM_ZE_STYPE(desc, KERNEL_DESC);
    sim_ze_live(hModule, "module");
    program_entry *entry = hModule->program->entries;
    while (entry && strcmp(entry->name, desc->pKernelName) != 0)
        entry = entry->next;
    if (!entry)
        return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
    ze_kernel_handle_t kernel = *phKernel = sim_ze_create("kernel", sizeof *kernel, hModule);
    kernel->module = hModule;
    kernel->next = sim_zeroed(launch_size(entry));
    kernel->next->entry = entry;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t hKernel) {
    SIM_CALL();
    sim_ze_live(hKernel, "kernel");
    SIM_REQUIRE(hKernel->unfinished == 0, "the kernel has unfinished launches");
    free(hKernel->next);
    sim_ze_destroy(hKernel);
    return ZE_RESULT_SUCCESS;
}

static program_launch *next_launch(ze_kernel_handle_t kernel) {
    return ((ze_kernel_handle_t)sim_ze_live(kernel, "kernel"))->next;
}

ze_result_t zeKernelGetProperties(ze_kernel_handle_t hKernel, ze_kernel_properties_t *p) {
    SIM_CALL();
    SIM_ZE_STYPE(p, KERNEL_PROPERTIES);
    p->numKernelArgs = next_launch(hKernel)->entry->parameter_count;
    return ZE_RESULT_SUCCESS;
}

// An address that a kernel finds in device memory faults all the same: only arguments are mapped.
ze_result_t zeKernelSetIndirectAccess(ze_kernel_handle_t hKernel,
                                      ze_kernel_indirect_access_flags_t flags) {
    SIM_CALL();
    SIM_REQUIRE(!(flags & ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED),
                "each launch would move all shared memory, even what the host is using");
    sim_ze_live(hKernel, "kernel");
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetGroupSize(ze_kernel_handle_t hKernel, uint32_t groupSizeX,
                                 uint32_t groupSizeY, uint32_t groupSizeZ) {
    SIM_CALL();
    const size_t items[] = {groupSizeX, groupSizeY, groupSizeZ};
    double all = (double)groupSizeX * groupSizeY * groupSizeZ;
    if (all < 1 || all > SIM_ZE_MOST_ITEMS)
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    memcpy(next_launch(hKernel)->items, items, sizeof items);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeKernelSetArgumentValue(ze_kernel_handle_t hKernel, uint32_t argIndex, size_t argSize,
                                     const void *pArgValue) {
    SIM_CALL();
    program_launch *launch = next_launch(hKernel);
    if (argIndex >= launch->entry->parameter_count)
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX;
    program_parameter parameter = launch->entry->parameters[argIndex];
    if (argSize == 0 || (parameter.bytes && argSize != parameter.bytes))
        return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    program_argument argument = {.bytes = argSize};
    SIM_REQUIRE(!pArgValue || argSize <= sizeof argument.value,
                "so large a value is not simulated");
    if (pArgValue)
        memcpy(argument.value, pArgValue, argSize);
    // Intel's driver of 2022 looks the address up even if it is null.
    if (parameter.kind == PARAMETER_BUFFER && pArgValue && memcmp(pArgValue, &(void *){0}, 8) == 0)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    launch->arguments[argIndex] = argument;
    return ZE_RESULT_SUCCESS;
}

typedef struct pending {
    ze_kernel_handle_t kernel;
    program_launch *launch;
} pending;

static void run_pending(void *state, const sim_buffer *buffers) {
    program_run(((pending *)state)->launch, buffers);
}

static void release_pending(void *state) {
    pending *p = state;
    p->kernel->unfinished--;
    free(p->launch);
    free(p);
}

static void add_buffers(const program_launch *launch, sim_kernel *work) {
    for (uint32_t i = 0; i < launch->entry->parameter_count; i++) {
        SIM_REQUIRE(launch->arguments[i].bytes, "the argument %u was never set", i);
        if (launch->entry->parameters[i].kind != PARAMETER_BUFFER)
            continue;
        SIM_REQUIRE(work->pointer_count < SIM_MAX_REGIONS, "so many buffers are not simulated");
        const void **pointer = &work->pointers[work->pointer_count++];
        memcpy(pointer, launch->arguments[i].value, sizeof *pointer);
    }
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t hCommandList,
                                            ze_kernel_handle_t hKernel,
                                            const ze_group_count_t *pLaunchFuncArgs,
                                            ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                            ze_event_handle_t *phWaitEvents) {
    SIM_CALL();
    sim_ze_list *list = sim_ze_live(hCommandList, "list");
    program_launch *launch = next_launch(hKernel);
    SIM_ZE_USE(list->device);
    sim_ze_require_context(list, hKernel);
    SIM_REQUIRE(hKernel->module->device == list->device, "the kernel is of another device");
    SIM_REQUIRE(list->computes, "a list of the copy engine cannot launch a kernel");
    SIM_REQUIRE(launch->items[0], "the group size was never set");
    launch->groups[0] = pLaunchFuncArgs->groupCountX;
    launch->groups[1] = pLaunchFuncArgs->groupCountY;
    launch->groups[2] = pLaunchFuncArgs->groupCountZ;
    SIM_REQUIRE(launch->groups[0] && launch->groups[1] && launch->groups[2], "there are no groups");

    size_t size = launch_size(launch->entry);
    pending *p = sim_zeroed(sizeof *p);
    *p = (pending){hKernel, memcpy(sim_zeroed(size), launch, size)};
    hKernel->unfinished++;
    sim_kernel work = {.run = run_pending, .release = release_pending, .state = p};
    add_buffers(launch, &work);
    sim_queue *queue = sim_ze_next_queue(list, numWaitEvents, phWaitEvents);
    sim_launch(queue, &work);
    list->device->counters.gemm_stream_changes += list != list->device->last_gemm_stream;
    list->device->last_gemm_stream = list;
    sim_ze_signal(list, queue, hSignalEvent);
    return ZE_RESULT_SUCCESS;
}
