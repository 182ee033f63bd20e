#include "tools/cli/devices/devices.h"
#include "tools/cli/devices/loader.h"

typedef struct phrase {
    char text[4 * 4096]; // room for the paths tried, or a few statuses
} phrase;

#define SAY(phrase, ...) append_text((phrase).text, sizeof(phrase).text, __VA_ARGS__)

static void print_row(const char *device, const char *memory, const char *fp64, const char *managed,
                      const char *pci_address, const char *numa_node, const char *name) {
    phrase head = {0};
    SAY(head, "%-7s %8s  %-4s  %-7s  %-12s  %-4s  ", device, memory, fp64, managed, pci_address,
        numa_node);
    print_hanging(head.text, name);
}

static void print_device(const inlay_device_info *info, const examined *found) {
    char memory[32], numa_node[16] = "-";
    phrase name = {0};
    bool large = info->memory >= 1000000000;
    snprintf(memory, sizeof memory, "%.1f %s", (large ? 1e-9 : 1e-6) * (double)info->memory,
             large ? "GB" : "MB");
    if (info->numa_node >= 0)
        snprintf(numa_node, sizeof numa_node, "%d", info->numa_node);
    SAY(name, "%s%s%s%s", info->name, *info->architecture ? ", " : "", info->architecture,
        found && found->health.code != INLAY_OK ? " (unusable)" : "");
    print_row(label_device(info).text, memory, info->fp64 ? "yes" : "no",
              info->managed_memory ? "yes" : "no", *info->pci_address ? info->pci_address : "-",
              numa_node, name.text);
}

static void print_table(const inventory *inventory) {
    print_row("device", "memory", "fp64", "managed", "PCI address", "NUMA", "name");
    for (int i = 0; i < inlay_backend_count(inventory->context); i++) {
        const inlay_discovery *found = &inlay_backend_at(inventory->context, i)->found;
        for (int j = 0; j < found->device_count; j++)
            print_device(&found->devices[j].info, inventory_find(inventory, &found->devices[j]));
    }
}

// Each of these describes one property of a device, or leaves the text empty.

static phrase say_health(const examined *found) {
    phrase said = {0};
    SAY(said, "%s", found->health.message);
    return said;
}

static phrase say_choice(const gemm_choice *choice) {
    phrase said = {0};
    if (*choice->reason.message)
        SAY(said, "%s (%s)", choice->kernel ? choice->kernel : "none", choice->reason.message);
    else if (choice->kernel)
        SAY(said, "%s", choice->kernel);
    return said;
}

static phrase say_gemm(const examined *found) {
    phrase single = say_choice(&found->sgemm), twice = say_choice(&found->dgemm), said = {0};
    if (strcmp(single.text, twice.text) == 0)
        return single;
    SAY(said, "float: %s\ndouble: %s", single.text, twice.text);
    return said;
}

static phrase say_compiler(const examined *found) {
    const inlay_compiler_info *compiler = &found->compiler;
    phrase said = {0};
    if (compiler->name)
        SAY(said, "%s%s%s for %s, from %s", compiler->name, *compiler->version ? " " : "",
            compiler->version, compiler->architecture, compiler->library);
    else if (found->no_compiler.code != INLAY_OK)
        SAY(said, "none (%s)", found->no_compiler.message);
    return said;
}

static phrase say_cache(const examined *found) {
    phrase said = {0};
    if (found->compiler.name)
        SAY(said, "%s", found->compiler.cache ? found->compiler.cache : "none");
    if (found->compiler.cache_status.code != INLAY_OK)
        SAY(said, " (%s)", found->compiler.cache_status.message);
    return said;
}

static phrase say_probe(const examined *found) {
    phrase said = {0};
    for (probe_kind kind = 0; kind < PROBE_KINDS; kind++)
        if (found->probe_reasons[kind].code != INLAY_OK)
            SAY(said, "%s %s: %s\n", probe_labels[kind].name,
                found->figures[kind].verdict == PROBE_FAILED ? "FAILED" : "skipped",
                found->probe_reasons[kind].message);
    return said;
}

static phrase say_searched(const examined *found) {
    phrase said = {0};
    SAY(said, "%s", found->searched);
    return said;
}

static void print_field(const char *name, const char *text) {
    char head[32];
    snprintf(head, sizeof head, "  %-10s", name);
    if (text && *text)
        print_hanging(head, text);
}

// Prints each distinct text once, naming its devices unless it applies to all that were examined.
static void print_fact(const inventory *inventory, const inlay_backend_info *backend,
                       const char *name, phrase (*say)(const examined *)) {
    const inlay_device *devices = backend->found.devices;
    for (int i = 0; i < backend->found.device_count; i++) {
        const examined *found = inventory_find(inventory, &devices[i]);
        if (!found)
            continue;
        phrase said = say(found), line = {0};
        number_list same = {0};
        bool first = true, all = true;
        for (int j = 0; j < backend->found.device_count; j++) {
            const examined *other = inventory_find(inventory, &devices[j]);
            if (other && strcmp(say(other).text, said.text) == 0) {
                number_list_add(&same, j);
                first &= j >= i;
            } else if (other) {
                all = false;
            }
        }
        if (!all)
            SAY(line, "%s:%s: ", backend->name, same.text);
        SAY(line, "%s", said.text);
        if (first && *said.text)
            print_field(name, line.text);
    }
}

static void print_unused(const inventory *inventory, const inlay_backend_info *backend) {
    number_list unused = {0};
    phrase said = {0};
    for (int i = 0; i < backend->found.device_count; i++)
        if (!inventory_find(inventory, &backend->found.devices[i]))
            number_list_add(&unused, i);
    SAY(said, "%s:%s, which this rank does not use", backend->name, unused.text);
    if (unused.count > 0)
        print_field("not tried", said.text);
}

static void print_backend(const inventory *inventory, int index, bool verbose) {
    const inlay_backend_info *backend = inlay_backend_at(inventory->context, index);
    printf("\n%s: %s\n", backend->name,
           backend->status.code == INLAY_OK ? "available" : "unavailable");
    print_field("reason", backend->status.message);
    if (index == 0) {
        const core_set mine = cores_of(inventory->context);
        number_list cores = cores_list(&mine);
        phrase workers = {0};
        SAY(workers, "%d, on core%s %s", inlay_thread_count(inventory->context),
            plural(cores.count), cores.text);
        print_field("workers", workers.text);
    }
    print_field("driver", backend->found.driver_version);
    print_field("library", backend->found.library);
    print_fact(inventory, backend, "unusable", say_health);
    print_fact(inventory, backend, "GEMM", say_gemm);
    print_fact(inventory, backend, "compiler", say_compiler);
    print_fact(inventory, backend, "cache", say_cache);
    print_fact(inventory, backend, "probe", say_probe);
    print_unused(inventory, backend);
    if (verbose) {
        print_field("tried", backend->found.searched);
        print_fact(inventory, backend, *backend->found.searched ? "" : "tried", say_searched);
    }
}

static void print_loader(void) {
    char *folders = loader_folders();
    putchar('\n');
    print_hanging("", "A library that is named without a folder is looked for in these, and in "
                      "those that `ldconfig -p` shows before the system's:");
    print_hanging("  ", folders ? folders : "(the loader does not tell)");
    free(folders);
}

void print_devices_text(const inventory *inventory, const layout *layout, bool verbose) {
    print_table(inventory);
    for (int i = 0; i < inlay_backend_count(inventory->context); i++)
        print_backend(inventory, i, verbose);
    if (verbose)
        print_loader();
    if (inlay_rank_count(inventory->context) > 1)
        print_ranks(layout);
    if (inventory->probed)
        print_rates(layout);
}
