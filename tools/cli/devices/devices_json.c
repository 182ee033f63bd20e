#include "tools/cli/devices/collisions.h"
#include "tools/cli/devices/devices.h"
#include "tools/cli/devices/loader.h"
#include "tools/cli/json.h"

static const char *unless_empty(const char *text) {
    return text && *text ? text : NULL;
}

static void print_lines(json *json, const char *key, const char *lines) {
    json_open(json, key, '[');
    while (lines && *lines) {
        char line[INLAYI_MAX_PATH] = "";
        size_t length = strcspn(lines, "\n");
        append_text(line, sizeof line, "%.*s", (int)length, lines);
        json_string(json, NULL, line);
        lines += length + (lines[length] != '\0');
    }
    json_close(json, ']');
}

static void print_gemm(json *json, const char *type, const gemm_choice *choice) {
    json_open(json, type, '{');
    json_string(json, "kernel", choice->kernel);
    json_string(json, "reason", choice->reason.message);
    json_close(json, '}');
}

static void print_compiler(json *json, const examined *found) {
    const inlay_compiler_info *compiler = &found->compiler;
    json_open(json, "compiler", '{');
    json_string(json, "name", compiler->name);
    json_string(json, "reason", found->no_compiler.message);
    json_string(json, "version", unless_empty(compiler->version));
    json_string(json, "library", compiler->library);
    json_string(json, "architecture", compiler->architecture);
    json_string(json, "cache", compiler->cache);
    json_string(json, "cache_reason", compiler->cache_status.message);
    json_close(json, '}');
}

// `reasons` may be NULL.
static void print_probe(json *json, const probe_figure *figures, const inlay_status *reasons) {
    static const char *const verdicts[] = {"skipped", "passed", "failed"};
    json_open(json, "probe", '{');
    for (probe_kind kind = 0; kind < PROBE_KINDS; kind++) {
        json_open(json, probe_labels[kind].name, '{');
        json_string(json, "result", verdicts[figures[kind].verdict]);
        if (figures[kind].verdict == PROBE_PASSED) {
            json_number(json, "rate", figures[kind].rate);
            json_string(json, "unit", probe_labels[kind].unit);
        } else if (reasons) {
            json_string(json, "reason", reasons[kind].message);
        }
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void print_findings(json *json, const examined *found, bool probed) {
    json_bool(json, "usable", found->health.code == INLAY_OK);
    json_string(json, "reason", found->health.message);
    if (found->health.code != INLAY_OK)
        return;
    json_open(json, "gemm", '{');
    print_gemm(json, "s", &found->sgemm);
    print_gemm(json, "d", &found->dgemm);
    json_close(json, '}');
    if (found->compiler.name || found->no_compiler.code != INLAY_OK)
        print_compiler(json, found);
    print_lines(json, "searched", found->searched);
    if (probed)
        print_probe(json, found->figures, found->probe_reasons);
}

static void print_device(json *json, const inventory *inventory, const inlay_device *device) {
    const inlay_device_info *info = &device->info;
    const examined *found = inventory_find(inventory, device);
    json_open(json, NULL, '{');
    json_integer(json, "index", info->index);
    json_string(json, "name", info->name);
    json_string(json, "architecture", unless_empty(info->architecture));
    json_integer(json, "memory", info->memory);
    json_bool(json, "fp64", info->fp64);
    json_bool(json, "managed_memory", info->managed_memory);
    json_string(json, "uuid", unless_empty(info->uuid));
    json_string(json, "pci_address", unless_empty(info->pci_address));
    json_integer(json, "numa_node", info->numa_node);
    json_bool(json, "used", found != NULL);
    if (found)
        print_findings(json, found, inventory->probed);
    json_close(json, '}');
}

static void print_backend(json *json, const inventory *inventory,
                          const inlay_backend_info *backend) {
    json_open(json, NULL, '{');
    json_string(json, "name", backend->name);
    json_bool(json, "available", backend->status.code == INLAY_OK);
    json_string(json, "reason", backend->status.message);
    json_string(json, "library", backend->found.library);
    json_string(json, "driver_version", backend->found.driver_version);
    print_lines(json, "searched", backend->found.searched);
    json_open(json, "devices", '[');
    for (int i = 0; i < backend->found.device_count; i++)
        print_device(json, inventory, &backend->found.devices[i]);
    json_close(json, ']');
    json_close(json, '}');
}

static void print_rank_info(json *json, const node *node, const rank_info *rank_info, bool probed) {
    json_open(json, NULL, '{');
    json_integer(json, "rank", rank_info->rank);
    json_integer(json, "threads", rank_info->workers);
    json_open(json, "cores", '[');
    for (int core = 0; core < INLAY_MAX_CORES; core++)
        if (cores_has(&rank_info->cores, core))
            json_integer(json, NULL, core);
    json_close(json, ']');
    if (probed)
        print_probe(json, rank_info->devices->figures, NULL);
    json_open(json, "gpus", '[');
    for (int i = 1; i < rank_info->device_count && rank_info->devices[i].used; i++) {
        const seen_device *gpu = &rank_info->devices[i];
        json_open(json, NULL, '{');
        json_string(json, "device", gpu->label.text);
        json_string(json, "pci_address", unless_empty(gpu->pci_address));
        json_integer(json, "users", count_users(node, gpu->identity));
        if (probed)
            print_probe(json, gpu->figures, NULL);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void print_node(json *json, const node *node, bool probed) {
    collisions found = find_collisions(node);
    json_open(json, NULL, '{');
    json_string(json, "host", node->rank_infos->host);
    json_integer(json, "alike", node->alike);
    json_open(json, "ranks", '[');
    for (int i = 0; i < node->rank_count; i++)
        print_rank_info(json, node, &node->rank_infos[i], probed);
    json_close(json, ']');
    json_open(json, "warnings", '[');
    for (int i = 0; i < found.warning_count; i++)
        json_string(json, NULL, found.warnings[i]);
    json_close(json, ']');
    json_close(json, '}');
}

void print_devices_json(const inventory *inventory, const layout *layout) {
    char *folders = loader_folders();
    json json = {0};
    json_open(&json, NULL, '{');
    json_open(&json, "backends", '[');
    for (int i = 0; i < inlay_backend_count(inventory->context); i++)
        print_backend(&json, inventory, inlay_backend_at(inventory->context, i));
    json_close(&json, ']');
    json_integer(&json, "threads", inlay_thread_count(inventory->context));
    print_lines(&json, "loader_folders", folders);
    json_open(&json, "nodes", '[');
    for (int i = 0; i < layout->node_count; i++)
        print_node(&json, &layout->nodes[i], inventory->probed);
    json_close(&json, ']');
    json_integer(&json, "nodes_omitted", layout->omitted);
    json_close(&json, '}');
    free(folders);
}
