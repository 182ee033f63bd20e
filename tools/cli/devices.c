// `inlay devices`: what each backend found, or why it found nothing.
#include "tools/cli/command.h"
#include "tools/cli/json.h"

enum { MAX_REQUIRED = 8 };

typedef struct name_list {
    const char *names[MAX_REQUIRED];
    int count;
} name_list;

typedef struct devices_request {
    bool json;
    name_list required;
} devices_request;

static bool parse_name(const char *text, void *field) {
    name_list *list = field;
    if (list->count == MAX_REQUIRED)
        return false;
    list->names[list->count++] = text;
    return true;
}

static const value_kind backend_name = {"the name of a backend, given at most 8 times", parse_name};

static const char *unless_empty(const char *text) {
    return *text ? text : NULL;
}

static void print_device_json(json *json, const inlay_device_info *device) {
    json_open(json, NULL, '{');
    json_integer(json, "index", device->index);
    json_string(json, "name", device->name);
    json_integer(json, "memory", device->memory);
    json_bool(json, "fp64", device->fp64);
    json_bool(json, "managed_memory", device->managed_memory);
    json_string(json, "uuid", unless_empty(device->uuid));
    json_string(json, "pci_address", unless_empty(device->pci_address));
    json_integer(json, "numa_node", device->numa_node);
    json_close(json, '}');
}

static void print_json(const inlay_context *context) {
    json json = {0};
    json_open(&json, NULL, '{');
    json_open(&json, "backends", '[');
    for (int i = 0; i < inlay_backend_count(context); i++) {
        const inlay_backend_info *backend = inlay_backend_at(context, i);
        json_open(&json, NULL, '{');
        json_string(&json, "name", backend->name);
        json_bool(&json, "available", backend->status.code == INLAY_OK);
        json_string(&json, "reason", backend->status.message);
        json_string(&json, "library", backend->found.library);
        json_string(&json, "driver_version", backend->found.driver_version);
        json_open(&json, "devices", '[');
        for (int j = 0; j < backend->found.device_count; j++)
            print_device_json(&json, &backend->found.devices[j].info);
        json_close(&json, ']');
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_integer(&json, "threads", inlay_thread_count(context));
    json_close(&json, '}');
}

static void print_table(const inlay_context *context) {
    printf("%-8s %10s  %-4s  %-7s  %-12s  %s\n", "device", "memory", "fp64", "managed",
           "PCI address", "name");
    for (int i = 0; i < inlay_backend_count(context); i++) {
        const inlay_discovery *found = &inlay_backend_at(context, i)->found;
        for (int j = 0; j < found->device_count; j++) {
            const inlay_device_info *device = &found->devices[j].info;
            char label[64];
            snprintf(label, sizeof label, "%s:%d", device->backend, device->index);
            printf("%-8s %7.1f GB  %-4s  %-7s  %-12s  %s\n", label, 1e-9 * (double)device->memory,
                   device->fp64 ? "yes" : "no", device->managed_memory ? "yes" : "no",
                   *device->pci_address ? device->pci_address : "-", device->name);
        }
    }
    putchar('\n');
    for (int i = 0; i < inlay_backend_count(context); i++) {
        const inlay_backend_info *backend = inlay_backend_at(context, i);
        printf("%-8s %s", backend->name, backend->status.code == INLAY_OK ? "available" : "");
        if (backend->status.code != INLAY_OK)
            printf("unavailable: %s", backend->status.message);
        if (i == 0)
            printf(", workers: %d", inlay_thread_count(context));
        if (backend->found.library)
            printf(", library: %s", backend->found.library);
        if (backend->found.driver_version)
            printf(", driver: %s", backend->found.driver_version);
        putchar('\n');
    }
}

static inlay_status require(const inlay_context *context, const char *name) {
    inlay_status unknown =
        inlay_error(INLAY_INVALID, "--require is \"%.200s\", but must be one of", name);
    for (int i = 0; i < inlay_backend_count(context); i++) {
        const inlay_backend_info *backend = inlay_backend_at(context, i);
        if (strcmp(backend->name, name) != 0)
            inlayi_append(unknown.message, sizeof unknown.message, "%s %s", i ? "," : "",
                          backend->name);
        else if (backend->status.code == INLAY_OK)
            return inlay_ok();
        else
            return inlay_error(INLAY_NO_DEVICE, "the required backend %s is unavailable: %s", name,
                               backend->status.message);
    }
    return unknown;
}

static inlay_status run(session *session, const arguments *arguments) {
    const devices_request *request = arguments->request;
    INLAY_TRY(session_open(session, NULL));
    inlay_status verdict = inlay_ok();
    for (int i = 0; i < request->required.count; i++) {
        inlay_status status =
            inlayi_agree(&session->ranks, require(session->context, request->required.names[i]));
        if (status.code == INLAY_INVALID)
            return status;
        if (verdict.code == INLAY_OK)
            verdict = status;
    }
    if (session->ranks.rank == 0)
        (request->json ? print_json : print_table)(session->context);
    return verdict;
}

static const flag flags[] = {
    {.long_name = "--json",
     .offset = offsetof(devices_request, json),
     .help = "print one JSON object"},
    {.long_name = "--require",
     .placeholder = "BACKEND",
     .kind = &backend_name,
     .offset = offsetof(devices_request, required),
     .help = "exit with status 1 unless it is available; may be repeated"},
};

const command devices_command = {
    .name = "devices",
    .synopsis = "[OPTIONS]",
    .summary = "List the devices, and say why each missing backend is missing.",
    .notes =
        "The backends are cpu, cuda, hip and ze. On several ranks the list is that of rank 0,\n"
        "and --require applies to every rank.\n",
    .flags = flags,
    .flag_count = INLAYI_LENGTH(flags),
    .request_size = sizeof(devices_request),
    .run = run,
};
