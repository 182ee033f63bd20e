// Reads a SPIR-V module's entry points, and has llvm-spirv turn it into bitcode, which PoCL takes.
#define _GNU_SOURCE

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/drivers/ze/program.h"

enum {
    HEADER_WORDS = 5,
    ID_BOUND = 3, // its place in the header
    OP_ENTRY_POINT = 15,
    OP_CAPABILITY = 17,
    OP_TYPE_INT = 21,
    OP_TYPE_FLOAT = 22,
    OP_TYPE_POINTER = 32,
    OP_FUNCTION = 54,
    OP_FUNCTION_PARAMETER = 55,
    CAPABILITY_FLOAT64 = 10,
    STORAGE_WORKGROUP = 4,
    STORAGE_FUNCTION = 7 // of a struct that is passed by value
};

static program_parameter pointer_into(uint32_t storage) {
    if (storage == STORAGE_FUNCTION)
        return (program_parameter){PARAMETER_VALUE, 0};
    return storage == STORAGE_WORKGROUP ? (program_parameter){PARAMETER_LOCAL, 0}
                                        : (program_parameter){PARAMETER_BUFFER, sizeof(void *)};
}

static void add_entry(program *p, const uint32_t *instruction) {
    program_entry *entry = sim_zeroed(sizeof *entry);
    entry->next = p->entries;
    entry->program = p;
    entry->id = instruction[2];
    entry->name = (const char *)&instruction[3];
    p->entries = entry;
}

// The module must be valid.
static void read_entries(program *p) {
    program_parameter *types = sim_zeroed(p->words[ID_BOUND] * sizeof *types);
    program_entry *entry = NULL;
    for (const uint32_t *at = p->words + HEADER_WORDS; at < p->words + p->bytes / 4;
         at += *at >> 16) {
        uint32_t opcode = *at & 0xffff;
        if (opcode == OP_CAPABILITY) {
            p->uses_fp64 |= at[1] == CAPABILITY_FLOAT64;
        } else if (opcode == OP_ENTRY_POINT) {
            add_entry(p, at);
        } else if (opcode == OP_TYPE_INT || opcode == OP_TYPE_FLOAT) {
            types[at[1]].bytes = at[2] / 8;
        } else if (opcode == OP_TYPE_POINTER) {
            types[at[1]] = pointer_into(at[2]);
        } else if (opcode == OP_FUNCTION) {
            for (entry = p->entries; entry && entry->id != at[2];)
                entry = entry->next;
        } else if (opcode == OP_FUNCTION_PARAMETER && entry) {
            SIM_REQUIRE(entry->parameter_count < PROGRAM_MOST_PARAMETERS, "too many parameters");
            entry->parameters[entry->parameter_count++] = types[at[1]];
        }
    }
    free(types);
}

// Closes the file. The contents end in a zero.
static char *contents_of(int file, size_t *bytes) {
    *bytes = (size_t)lseek(file, 0, SEEK_END);
    char *contents = sim_zeroed(*bytes + 1);
    SIM_REQUIRE(pread(file, contents, *bytes, 0) == (ssize_t)*bytes, "a tool's output is lost");
    close(file);
    return contents;
}

// Runs a tool on the module. Sets the log, and gives its output, or NULL if it failed.
static char *filter(program *p, char *const command[], size_t *bytes) {
    int files[3], status = 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++) {
        files[i] = memfd_create(command[0], MFD_CLOEXEC);
        posix_spawn_file_actions_adddup2(&actions, files[i], i);
    }
    pid_t child = 0;
    SIM_REQUIRE(pwrite(files[0], p->words, p->bytes, 0) == (ssize_t)p->bytes &&
                    posix_spawnp(&child, command[0], &actions, NULL, command, environ) == 0 &&
                    waitpid(child, &status, 0) == child,
                "cannot run %s", command[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(files[0]);
    free(p->log);
    p->log = contents_of(files[2], bytes);
    char *output = contents_of(files[1], bytes);
    if (status == 0)
        return output;
    free(output);
    return NULL;
}

program *program_of(const void *image, size_t bytes) {
    static program *programs;
    for (program *p = programs; p; p = p->next)
        if (p->bytes == bytes && memcmp(p->words, image, bytes) == 0)
            return p;
    program *p = sim_zeroed(sizeof *p);
    *p = (program){programs, memcpy(sim_zeroed(bytes + 1), image, bytes), .bytes = bytes};
    char *valid = filter(p, (char *[]){"spirv-val", "-", NULL}, &p->bitcode_bytes);
    // ocloc leaves its constant arrays out of an entry's interface, and Intel's driver takes that.
    if (valid || strstr(p->log, "is not listed as an interface"))
        p->bitcode = filter(p, (char *[]){"llvm-spirv-14", "-r", "-o", "-", "/dev/stdin", NULL},
                            &p->bitcode_bytes);
    if (p->bitcode)
        read_entries(p);
    free(valid);
    return programs = p;
}
