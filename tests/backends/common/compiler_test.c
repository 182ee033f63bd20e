// The vendors' real compilers, which need no GPU.
//
//   compiler_test nvrtc | ocloc | hiprtc libamdhip64.so.MAJOR
#define _GNU_SOURCE

#include <elf.h>
#include <signal.h>

#include "backends/cuda/compiler.h"
#include "backends/hip/compiler.h"
#include "backends/jit/gemm_kernel.h"
#include "backends/ze/compiler.h"
#include "tests/backends/common/sample.h"
#include "tests/backends/common/scratch.h"

static const char *vendor;
static inlayi_compiler usual;       // for a current card
static inlayi_image image;          // the latest
static const char *temporary = "."; // TMPDIR while compiling, in the case's folder

static bool vendor_is(const char *name) {
    return strcmp(vendor, name) == 0;
}

static inlay_status keep_image(inlay_device *device, const void *data, size_t bytes,
                               inlay_module *module) {
    (void)device, (void)module;
    free(image.data);
    image = (inlayi_image){memcpy(malloc(bytes), data, bytes), bytes};
    return inlay_ok();
}

static bool image_has(const char *text, size_t bytes) {
    return memmem(image.data, image.bytes, text, bytes) != NULL;
}

#define IMAGE_HAS(literal) image_has(literal, sizeof(literal) - 1)

// Whatever the outcome, the compiler must leave the application's output, folder and signals alone.
static inlay_status build(inlayi_builder *builder, const char *name, const char *text) {
    static const inlay_device_ops ops = {.module_load = keep_image};
    path output = in_scratch("output");
    inlay_module module;
    struct sigaction before, after;
    int saved[] = {dup(1), dup(2)}, file = open(output.text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(chdir(scratch), 0);
    sigaction(SIGSEGV, NULL, &before);
    fflush(NULL);
    dup2(file, 1), dup2(file, 2), close(file);
    fputs("mine", stdout);
    char *outer = strndup(scratch, (size_t)(strrchr(scratch, '/') - scratch));
    setenv("TMPDIR", in_scratch(temporary).text, 1);
    inlay_status status = inlayi_build(builder, &(inlay_device){.ops = &ops}, name, text, &module);
    setenv("TMPDIR", outer, 1);
    free(outer);
    fflush(NULL);
    for (int i = 0; i < 2; i++)
        dup2(saved[i], i + 1), close(saved[i]);
    sigaction(SIGSEGV, NULL, &after);
    assert_true(before.sa_handler == after.sa_handler);
    int64_t bytes = 0;
    char *printed = contents_of(output.text, &bytes);
    assert_string_equal(printed, "mine");
    assert_int_equal(count_files(scratch, NULL), 1);
    free(printed);
    return status;
}

static inlay_status compile(inlayi_compiler compiler, inlayi_source source) {
    inlayi_program *joined = inlayi_program_new(&source);
    inlay_status status =
        build(&(inlayi_builder){.compiler = compiler}, source.name, joined->content);
    inlayi_program_free(joined);
    return status;
}

static inlay_status compile_text(inlayi_compiler compiler, const char *text) {
    return compile(compiler, (inlayi_source){.name = "scale", .parts = &text, .part_count = 1});
}

static inlay_status compile_gemm(inlayi_compiler compiler, inlay_type type) {
    const inlayi_gpu_gemm *gemm = inlayi_gpu_gemm_of(type, false);
    return compile(compiler, (inlayi_source){gemm->name, gemm->parts, COUNT(gemm->parts), NULL, 0});
}

static const char simple[] = "INLAYI_ENTRY void scale(INLAYI_GLOBAL float *x) { *x /= x[1]; }";

static void it_takes_the_whole_dialect(void **state) {
    (void)state;
    for (int fp64 = 0; fp64 < 2; fp64++) {
        assert_ok(compile(usual, sample_source("totals", fp64)));
        assert_true(IMAGE_HAS("totals\0") && IMAGE_HAS("functions\0"));
        if (vendor_is("ocloc"))
            assert_memory_equal(image.data, "\x03\x02\x23\x07", 4);
        else
            assert_int_equal(((Elf64_Ehdr *)image.data)->e_machine,
                             vendor_is("nvrtc") ? EM_CUDA : EM_AMDGPU);
    }
}

static void an_error_shows_its_line_and_place(void **state) {
    (void)state;
    char text[4000] = "\n\nINLAYI_ENTRY void scale(INLAYI_GLOBAL float *x) {";
    for (int i = 0; i < 100; i++)
        inlayi_append(text, sizeof text, " x[%d] = INLAYI_ITEM(0);", i);
    inlayi_append(text, sizeof text, " x[1] = first_typo; x[2] = second_slip; }");
    assert_fails(compile_text(usual, text), INLAY_INVALID, usual.name, usual.architecture,
                 vendor_is("nvrtc") ? "\nscale(3): error" : "\nscale:3:", "x[1] = first_typo;",
                 "x[2] = second_slip; }\n");
}

static void nvrtc_keeps_the_gemm_in_registers(void **state) {
    (void)state;
    for (int i = 0; i < 8; i++) {
        inlayi_builder builder = {.compiler = inlayi_nvrtc_compiler(13000, 8 + i / 4, 0)};
        const inlayi_gpu_gemm *gemm = inlayi_gpu_gemm_of(INLAY_FLOAT + i % 4, false);
        char text[16000] = "";
        assert_ok(inlayi_builder_prepare(&builder));
        char *options = builder.compiler.options;
        *strstr(options, "--disable-warnings") = '\0';
        inlayi_append(options, sizeof builder.compiler.options,
                      "--diag-suppress=177\n--ptxas-options=-warn-spills\n"
                      "--ptxas-options=-warn-lmem-usage\n--ptxas-options=-Werror\n");
        for (int part = 0; part < COUNT(gemm->parts); part++)
            inlayi_append(text, sizeof text, "%s", gemm->parts[part]);
        assert_ok(build(&builder, gemm->name, text));
        if (i == 0)
            assert_fails(build(&builder, "spill",
                               "INLAYI_ENTRY void spill(int *x) { int all[999];"
                               "for (int i = 0; i < *x; i++) all[i] = x[i]; *x = all[x[1]]; }"),
                         INLAY_INVALID, "ocal memory");
    }
}

static void nvrtc_suits_the_card_and_the_driver(void **state) {
    (void)state;
    assert_ok(compile_text(inlayi_nvrtc_compiler(13000, 99, 0), simple));
    assert_true(IMAGE_HAS(".target sm_1") && IMAGE_HAS("div.rn.f32"));
    assert_fails(compile_text(inlayi_nvrtc_compiler(13000, 2, 0), simple), INLAY_NO_LIBRARY,
                 "no longer compiles for sm_20", "older");
    assert_fails(compile_text(inlayi_nvrtc_compiler(10020, 7, 5), simple), INLAY_NO_LIBRARY,
                 "no NVRTC of CUDA 10 or older", "CUDA_HOME");
    assert_ok(compile_text(inlayi_nvrtc_compiler(15000, 9, 0), simple));
    assert_memory_equal(image.data, ELFMAG, SELFMAG);
}

// A code object's notes are MessagePack, in which a small number is its own byte.
static void hiprtc_keeps_the_gemm_in_registers(void **state) {
    (void)state;
    for (inlay_type type = INLAY_FLOAT; type <= INLAY_COMPLEX_DOUBLE; type++) {
        assert_ok(compile_gemm(usual, type));
        assert_true(IMAGE_HAS(".private_segment_fixed_size\0") && IMAGE_HAS(".vgpr_spill_count\0"));
        assert_true(IMAGE_HAS("amdhsa--gfx90a:sramecc+:xnack-"));
    }
}

static void hiprtc_is_sought_beside_the_runtime(void **state) {
    (void)state;
    int64_t bytes = 0;
    char name[32],
        *other = contents_of(inlayi_library_file(dlopen("libcmocka.so.0", RTLD_NOW)), &bytes);
    path runtime = in_scratch("libamdhip64.so");
    snprintf(name, sizeof name, "libhiprtc.so.%d", usual.driver_version);
    put_bytes(in_scratch(name).text, 0, other, (size_t)bytes);
    assert_int_equal(symlink(usual.runtime_path, runtime.text), 0);
    inlayi_compiler compiler = inlayi_hiprtc_compiler(usual.driver_version, runtime.text, "gfx90a");
    assert_fails(compiler.load(&compiler), INLAY_NO_LIBRARY, in_scratch(name).text,
                 "lacks the symbol");
    compiler = inlayi_hiprtc_compiler(99, "/absent/libamdhip64.so.99", "gfx90a");
    assert_fails(compiler.load(&compiler), INLAY_NO_LIBRARY, "libhiprtc.so.99", "ROCM_PATH");
    free(other);
}

static void a_bad_temporary_folder_is_named(void **state) {
    (void)state;
    temporary = "absent";
    inlay_status status = compile_text(usual, simple);
    temporary = ".";
    if (vendor_is("nvrtc")) // which needs none
        assert_ok(status);
    else
        assert_fails(status, INLAY_FAILED, "TMPDIR");
}

static void ocloc_refuses_wide_integers_in_any_process(void **state) {
    (void)state;
    const char *wide = "#define LONG long\nINLAYI_ENTRY void scale(INLAYI_GLOBAL long *x) { *x = "
                       "(LONG LONG)*x * *x >> 64; }";
    int input = dup(0);
    close(0);
    signal(SIGCHLD, SIG_IGN);
    inlay_status status = compile_text(usual, wide);
    signal(SIGCHLD, SIG_DFL);
    dup2(input, 0), close(input);
    assert_fails(status, INLAY_INVALID, "128 bits");
}

static void ocloc_may_end_badly(void **state) {
    (void)state;
    static const char *const scripts[][2] = {
        {"echo \"[$LD_PRELOAD]\" >&2; kill -9 $$", "signal 9 and no code\n[]"},
        {"echo this is not a whole module >\"$4/source.spv\"", "cut short"}};
    inlayi_compiler compiler = usual;
    assert_int_equal(chdir(scratch), 0);
    assert_ok(compiler.load(&compiler));
    compiler.path = inlayi_path_in(scratch, "ocloc");
    setenv("LD_PRELOAD", "libm.so.6", 1);
    for (int i = 0; i < COUNT(scripts); i++) {
        FILE *file = fopen(compiler.path.text, "w");
        fprintf(file, "#!/bin/sh\n%s\n", scripts[i][0]);
        assert_true(fchmod(fileno(file), 0700) == 0 && fclose(file) == 0);
        assert_fails(compiler.compile(&compiler, simple, &image), INLAY_FAILED, scripts[i][1]);
    }
    unsetenv("LD_PRELOAD");
}

static void ocloc_refuses_only_doubles_without_fp64(void **state) {
    (void)state;
    inlayi_compiler narrow = inlayi_ocloc_compiler(false);
    assert_ok(compile(narrow, sample_source("totals", false)));
    assert_false(IMAGE_HAS("\x11\x00\x02\x00\x0a\x00\x00\x00")); // OpCapability Float64
    assert_fails(compile_gemm(narrow, INLAY_DOUBLE), INLAY_INVALID, "without fp64", "double");
    assert_ok(compile_gemm(usual, INLAY_DOUBLE));
    assert_true(IMAGE_HAS("\x11\x00\x02\x00\x0a\x00\x00\x00"));
}

static inlayi_compiler hiprtc_of(const char *runtime) {
    int major = (int)strtol(strrchr(runtime, '.') + 1, NULL, 10);
    return inlayi_hiprtc_compiler(major, inlayi_library_file(dlopen(runtime, RTLD_NOW)),
                                  "gfx90a:sramecc+:xnack-");
}

int main(int argc, char **argv) {
    const struct CMUnitTest all[] = {
        SCRATCH_CASE(it_takes_the_whole_dialect),
        SCRATCH_CASE(an_error_shows_its_line_and_place),
        SCRATCH_CASE(a_bad_temporary_folder_is_named),
        SCRATCH_CASE(nvrtc_keeps_the_gemm_in_registers),
        SCRATCH_CASE(nvrtc_suits_the_card_and_the_driver),
        SCRATCH_CASE(hiprtc_keeps_the_gemm_in_registers),
        SCRATCH_CASE(hiprtc_is_sought_beside_the_runtime),
        SCRATCH_CASE(ocloc_refuses_wide_integers_in_any_process),
        SCRATCH_CASE(ocloc_may_end_badly),
        SCRATCH_CASE(ocloc_refuses_only_doubles_without_fp64),
    };
    struct CMUnitTest tests[COUNT(all)] = {all[0], all[1], all[2]};
    size_t count = 3;
    if (argc < 2 || (argc < 3 && strcmp(argv[1], "hiprtc") == 0))
        return 2;
    vendor = argv[1];
    for (int i = 3; i < COUNT(all); i++)
        if (strncmp(all[i].name, vendor, strlen(vendor)) == 0)
            tests[count++] = all[i];
    usual = vendor_is("nvrtc")    ? inlayi_nvrtc_compiler(13000, 9, 0)
            : vendor_is("hiprtc") ? hiprtc_of(argv[2])
                                  : inlayi_ocloc_compiler(true);
    setvbuf(stdout, NULL, _IOFBF, 0);
    return _cmocka_run_group_tests(vendor, tests, count, NULL, NULL);
}
