// `inlay devices --probe` must notice a device that is wrong in a single element. The device here
// is the CPU, with one operation broken.
#include <math.h>

#include "backends/cpu/backend.h"
#include "tests/support/test.h"
#include "tools/cli/devices/probe.h"

enum { ROOM = sizeof(double[3][64][64]) };

static inlay_discovery cpu;
static inlay_device_ops ops;
static const inlay_device_ops *sound;
static double error;

static inlay_status copy_short(inlay_stream stream, const inlay_copy_desc *copy) {
    inlay_copy_desc shorter = *copy;
    shorter.bytes -= 4;
    memset((char *)copy->to + shorter.bytes, 0x7f, 4);
    return sound->copy(stream, &shorter);
}

static inlay_status multiply_wrongly(inlay_stream stream, const inlay_product *p) {
    INLAY_TRY(sound->gemm(stream, p));
    if (p->type == INLAY_DOUBLE)
        ((double *)p->c)[(p->n - 1) * p->ldc] += error;
    else
        ((float *)p->c)[p->m - 1] += (float)error;
    return inlay_ok();
}

static void assert_probe(probe_kind kind, int64_t room, probe_verdict verdict, const char *reason) {
    inlay_status why;
    probe_figure figure = probe_run(cpu.devices, kind, room, &why);
    assert_int_equal(figure.verdict, verdict);
    assert_int_equal(figure.rate > 0, verdict == PROBE_PASSED);
    assert_non_null(strstr(why.message, reason));
}

static void a_sound_device_passes_or_lacks_room(void **state) {
    (void)state;
    ops = *sound;
    for (probe_kind kind = 0; kind < PROBE_KINDS; kind++) {
        assert_probe(kind, ROOM, PROBE_PASSED, "");
        assert_probe(kind, 999, PROBE_SKIPPED, "only 999 bytes");
    }
}

static void a_wrong_element_fails(void **state) {
    (void)state;
    ops = *sound;
    ops.copy = copy_short;
    for (probe_kind kind = 0; kind < PROBE_KINDS; kind++)
        assert_probe(kind, ROOM, PROBE_FAILED, "wrong result");
}

static void a_wrong_product_fails(void **state) {
    const double errors[] = {1, NAN};
    (void)state;
    ops = *sound;
    ops.gemm = multiply_wrongly;
    for (int i = 0; i < COUNT(errors); i++) {
        error = errors[i];
        assert_probe(PROBE_SGEMM, ROOM, PROBE_FAILED, "column 0");
        assert_probe(PROBE_DGEMM, ROOM, PROBE_FAILED, "column 31");
    }
}

int main(void) {
    const struct CMUnitTest cases[] = {cmocka_unit_test(a_sound_device_passes_or_lacks_room),
                                       cmocka_unit_test(a_wrong_element_fails),
                                       cmocka_unit_test(a_wrong_product_fails)};
    if (inlayi_cpu_open(NULL, &(inlay_options){.blas = "builtin"}, &cpu).code != INLAY_OK)
        return 1;
    cpu.devices->info.backend = "cpu";
    sound = cpu.devices->ops;
    cpu.devices->ops = &ops;
    int failures = cmocka_run_group_tests(cases, NULL, NULL);
    inlayi_cpu_close(&cpu);
    return failures;
}
