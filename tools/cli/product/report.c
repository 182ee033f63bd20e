#include "tools/cli/product/report.h"

#include "tools/cli/product/totals.h"
#include "tools/cli/text.h"

static double gflops(const problem *problem, const outcome *outcome) {
    return outcome->seconds > 0 ? 1e-9 * problem_flops(problem) / outcome->seconds : 0;
}

static char op_letter(inlay_transpose op) {
    return "NTC"[op];
}

void report_problem_text(const problem *problem) {
    const inlay_gemm_desc *gemm = &problem->gemm;
    printf("%c%s    %c%c, M = %" PRId64 ", N = %" PRId64 ", K = %" PRId64 "\n",
           inlay_type_letter(gemm->c.type), problem->sparsity ? "spmm" : "gemm",
           op_letter(gemm->transpose_a), op_letter(gemm->transpose_b), problem->m, problem->n,
           problem->k);
    for (int i = 0; i < (int)problem->sparsity; i++)
        printf("%s%" PRId64 " in %c%s", i ? ", " : "entries  ", problem->entries[i], "ABC"[i],
               i + 1 < (int)problem->sparsity ? "" : "\n");
    printf("ranks    %" PRId64, grid_size(&gemm->c));
    if (problem->sparsity == ALL_DENSE)
        printf(" in a %d x %d grid, blocks of %" PRId64, gemm->c.grid_rows, gemm->c.grid_columns,
               gemm->c.block_rows);
}

void report_problem_json(json *json, const problem *problem) {
    const inlay_gemm_desc *gemm = &problem->gemm;
    json_integer(json, "m", problem->m);
    json_integer(json, "n", problem->n);
    json_integer(json, "k", problem->k);
    json_string(json, "type", (char[]){inlay_type_letter(gemm->c.type), '\0'});
    json_string(json, "trans",
                (char[]){op_letter(gemm->transpose_a), op_letter(gemm->transpose_b), '\0'});
    json_integer(json, "ranks", grid_size(&gemm->c));
    if (problem->sparsity != ALL_DENSE) {
        json_open(json, "entries", '{');
        for (int i = 0; i < (int)problem->sparsity; i++)
            json_integer(json, (char[]){"abc"[i], '\0'}, problem->entries[i]);
        json_close(json, '}');
        return;
    }
    json_open(json, "grid", '[');
    json_integer(json, NULL, gemm->c.grid_rows);
    json_integer(json, NULL, gemm->c.grid_columns);
    json_close(json, ']');
    json_integer(json, "block", gemm->c.block_rows);
}

void report_memory_json(json *json, int64_t host, int64_t device) {
    json_open(json, "peak_memory", '{');
    json_integer(json, "host", host);
    json_integer(json, "device", device);
    json_close(json, '}');
}

// Where ranks or devices of one backend used different kernels, the string names them all.
static void print_kernels_json(json *json, const char *backend, const note_list *kernels) {
    char names[4096] = "";
    for (int i = 0; i < kernels->count; i++) {
        const note *kernel = &kernels->items[i];
        bool wanted = strcmp(kernel->backend, backend) == 0;
        for (const note *earlier = kernels->items; earlier < kernel; earlier++)
            if (strcmp(earlier->backend, backend) == 0 && strcmp(earlier->name, kernel->name) == 0)
                wanted = false;
        if (wanted)
            append_text(names, sizeof names, "%s%s", *names ? ", " : "", kernel->name);
    }
    if (*names)
        json_string(json, backend, names);
}

static void print_tasks_json(json *json, const inlay_context *context, const totals *totals) {
    json_open(json, "tasks", '{');
    for (int i = 0; i < inlay_backend_count(context); i++)
        json_integer(json, inlay_backend_at(context, i)->name, totals->tasks[i]);
    json_close(json, '}');
    json_open(json, "device_tasks", '{');
    for (int i = 0; i < totals->devices.count; i++)
        json_integer(json, totals->devices.items[i].name, totals->devices.items[i].tasks);
    json_close(json, '}');
    json_open(json, "dropped", '[');
    for (int i = 0; i < totals->drops.count; i++) {
        const note *drop = &totals->drops.items[i];
        json_open(json, NULL, '{');
        json_string(json, "class", drop->name);
        json_string(json, "backend", drop->backend);
        json_string(json, "reason", drop->reason);
        json_integer(json, "tasks", drop->tasks);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_gemm_totals_json(json *json, const inlay_context *context, const totals *totals) {
    json_open(json, "kernels", '{');
    for (int i = 0; i < inlay_backend_count(context); i++)
        print_kernels_json(json, inlay_backend_at(context, i)->name, &totals->kernels);
    json_close(json, '}');
    json_integer(json, "tasks_replayed", totals->tasks_replayed);
    json_integer(json, "checkpoints", totals->checkpoints);
    json_integer(json, "bytes_registered", totals->bytes_registered);
    json_integer(json, "messages", totals->messages);
    report_memory_json(json, totals->host_memory, totals->device_memory);
    json_open(json, "bytes", '{');
    json_integer(json, "network", totals->network_bytes);
    json_integer(json, "host_to_device", totals->bytes_to_device);
    json_integer(json, "device_to_host", totals->bytes_from_device);
    json_close(json, '}');
}

static void print_devices_json(json *json, const totals *totals) {
    json_open(json, "stats", '[');
    for (const device_record *at = totals->records; at < totals->records + totals->record_count;
         at++) {
        json_open(json, NULL, '{');
        json_integer(json, "rank", at->rank);
        json_string(json, "device", at->name);
        json_integer(json, "tasks", at->statistics.tasks);
        json_number(json, "busy_seconds", at->statistics.busy_seconds);
        json_integer(json, "bytes_to_device", at->statistics.bytes_to_device);
        json_integer(json, "bytes_from_device", at->statistics.bytes_from_device);
        json_integer(json, "evictions", at->statistics.evictions);
        json_integer(json, "peak_memory", at->statistics.peak_memory);
        json_bool(json, "lost", at->statistics.lost);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_json(const inlay_context *context, const problem *problem, const outcome *outcome,
                       const totals *totals) {
    json json = {0};
    json_open(&json, NULL, '{');
    report_problem_json(&json, problem);
    json_integer(&json, "threads", inlay_thread_count(context));
    if (problem->sparsity == ALL_DENSE)
        json_string(&json, "algorithm",
                    outcome->algorithm ? algorithm_name(outcome->algorithm) : NULL);
    json_integer(&json, "runs", outcome->runs);
    json_number(&json, "seconds", outcome->seconds);
    if (problem->sparsity != ALL_SPARSE)
        json_number(&json, "gflops", gflops(problem, outcome));
    if (outcome->check) {
        json_bool(&json, "passed", outcome->check->verdict.code == INLAY_OK);
        json_bool(&json, "inconclusive", outcome->check->inconclusive);
        json_number(&json, "error_over_bound", outcome->check->error_over_bound);
    }
    if (outcome->output)
        json_string(&json, "output", outcome->output);
    print_tasks_json(&json, context, totals);
    json_integer(&json, "devices_lost", totals->devices_lost);
    if (problem->sparsity == ALL_DENSE)
        print_gemm_totals_json(&json, context, totals);
    if (totals->records)
        print_devices_json(&json, totals);
    json_close(&json, '}');
}

static int count_devices(const totals *totals, const char *backend) {
    int count = 0;
    for (int i = 0; i < totals->devices.count; i++)
        count += strcmp(totals->devices.items[i].backend, backend) == 0;
    return count;
}

// By backend, or by device where a backend has several.
static void print_tasks(const totals *totals) {
    char text[4096] = "";
    for (int i = 0; i < totals->devices.count; i++) {
        const note *device = &totals->devices.items[i];
        append_text(text, sizeof text, "%s%s %" PRId64, i ? ", " : "",
                    count_devices(totals, device->backend) > 1 ? device->name : device->backend,
                    device->tasks);
    }
    print_hanging("tasks    ", text);
}

// Most machines lack most backends, so the backends that no rank has share one line, unless --stats
// asks for all.
static void print_drops(const totals *totals) {
    char absent[256] = "";
    for (const note *drop = totals->drops.items; drop < totals->drops.items + totals->drops.count;
         drop++) {
        char text[sizeof *drop + 16] = "";
        if (drop->absent && !totals->records && count_devices(totals, drop->backend) == 0) {
            if (!strstr(absent, drop->backend))
                append_text(absent, sizeof absent, "%s%s", *absent ? ", " : "", drop->backend);
            continue;
        }
        append_text(text, sizeof text, "%s on %s: %s", drop->name, drop->backend, drop->reason);
        print_hanging("dropped  ", text);
    }
    if (*absent)
        printf("absent   %s (`inlay devices` says why)\n", absent);
}

static void print_totals_text(const totals *totals) {
    print_tasks(totals);
    for (int i = 0; i < totals->kernels.count; i++) {
        const note *kernel = &totals->kernels.items[i];
        char text[sizeof *kernel + 16] = "";
        append_text(text, sizeof text, "%s: %s", kernel->backend, kernel->name);
        if (*kernel->reason)
            append_text(text, sizeof text, " (%s)", kernel->reason);
        print_hanging("kernel   ", text);
    }
    print_drops(totals);
    if (totals->devices_lost > 0)
        printf("lost     %" PRId64 " of the devices; %" PRId64 " tasks were replayed\n",
               totals->devices_lost, totals->tasks_replayed);
    printf("moved    %s between ranks in %" PRId64 " messages, %s to GPUs, %s from GPUs\n",
           label_bytes((double)totals->network_bytes).text, totals->messages,
           label_bytes((double)totals->bytes_to_device).text,
           label_bytes((double)totals->bytes_from_device).text);
    printf("memory   %s on the host and %s on a GPU at the peak, beside the matrices\n",
           label_bytes((double)totals->host_memory).text,
           label_bytes((double)totals->device_memory).text);
}

static void print_devices_text(const totals *totals) {
    printf("\n%4s  %-10s %8s %10s %11s %11s %10s %11s\n", "rank", "device", "tasks", "busy",
           "to it", "from it", "evictions", "peak pool");
    for (const device_record *at = totals->records; at < totals->records + totals->record_count;
         at++) {
        const inlay_device_statistics *device = &at->statistics;
        printf("%4d  %-10s %8" PRId64 " %8.3f s %11s %11s %10" PRId64 " %11s%s\n", at->rank,
               at->name, device->tasks, device->busy_seconds,
               label_bytes((double)device->bytes_to_device).text,
               label_bytes((double)device->bytes_from_device).text, device->evictions,
               label_bytes((double)device->peak_memory).text, device->lost ? "  lost" : "");
    }
}

static void print_text(const inlay_context *context, const problem *problem, const outcome *outcome,
                       const totals *totals) {
    report_problem_text(problem);
    printf(", workers on rank 0: %d\n", inlay_thread_count(context));
    if (problem->sparsity == ALL_DENSE) {
        printf("plan     %s\n",
               outcome->algorithm ? algorithm_name(outcome->algorithm) : "none: C does not change");
        print_totals_text(totals);
    } else {
        print_tasks(totals);
        print_drops(totals);
    }
    printf("time     %.4g s", outcome->seconds);
    if (problem->sparsity != ALL_SPARSE)
        printf(", %.1f GFLOP/s", gflops(problem, outcome));
    if (outcome->runs > 1)
        printf(" (the median of %d runs; the counts are their sums)", outcome->runs);
    putchar('\n');
    if (outcome->check && outcome->check->verdict.code == INLAY_OK)
        printf("check    passed (the largest error found is %.2g of its rounding bound)\n",
               outcome->check->error_over_bound);
    else if (outcome->check)
        printf("check    %s\n", outcome->check->inconclusive ? "INCONCLUSIVE" : "FAILED");
    if (outcome->output)
        printf("wrote    %s\n", outcome->output);
    if (totals->records)
        print_devices_text(totals);
}

inlay_status report(const session *session, const problem *problem, const outcome *outcome,
                    const gemm_request *request) {
    totals totals = {.sparse = outcome->sparse, .products = outcome->runs};
    inlay_status status = totals_gather(session, problem->gemm.c.type, &totals);
    if (status.code == INLAY_OK && request->stats)
        status = totals_gather_devices(session, &totals);
    if (status.code == INLAY_OK && session->ranks.rank == 0)
        (request->json ? print_json : print_text)(session->context, problem, outcome, &totals);
    for (int i = 0; status.code == INLAY_OK && session->ranks.rank == 0 && i < totals.losses.count;
         i++)
        fprintf(stderr, "inlay: a GPU was lost, and the run went on without it: %s\n",
                totals.losses.items[i].reason);
    totals_free(&totals);
    return status;
}
