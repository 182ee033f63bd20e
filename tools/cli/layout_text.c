#include "tools/cli/collisions.h"
#include "tools/cli/devices.h"

typedef struct columns {
    int host, cores;
} columns;

static columns measure_columns(const layout *layout) {
    int64_t host = sizeof "host" - 1, cores = sizeof "cores" - 1;
    for (const node *node = layout->nodes; node < layout->nodes + layout->node_count; node++) {
        host = inlayi_max(host, (int64_t)strlen(node->seats->host));
        for (int i = 0; i < node->seat_count; i++)
            cores = inlayi_max(cores, (int64_t)strlen(list_cores(&node->seats[i].cores).text));
    }
    return (columns){(int)host, (int)inlayi_min(cores, 24)};
}

static void print_seat(const node *node, const seat *seat, columns widths) {
    char head[512] = "", gpus[1024] = "";
    inlayi_append(head, sizeof head, "%5d  %-*s  %7d  %-*s  ", seat->rank, widths.host, seat->host,
                  seat->workers, widths.cores, list_cores(&seat->cores).text);
    for (int i = 1; i < seat->device_count && seat->devices[i].used; i++) {
        const seen_device *gpu = &seat->devices[i];
        int users = count_users(node, gpu->identity);
        inlayi_append(gpus, sizeof gpus, "%s%s", i > 1 ? ", " : "", gpu->label.text);
        if (*gpu->pci_address)
            inlayi_append(gpus, sizeof gpus, " at %s", gpu->pci_address);
        if (users > 1)
            inlayi_append(gpus, sizeof gpus, " (shared by %d)", users);
    }
    print_hanging(head, *gpus ? gpus : "none");
}

void print_ranks(const layout *layout) {
    columns widths = measure_columns(layout);
    printf("\n rank  %-*s  workers  %-*s  GPUs\n", widths.host, "host", widths.cores, "cores");
    for (const node *node = layout->nodes; node < layout->nodes + layout->node_count; node++) {
        for (int i = 0; i < node->seat_count; i++)
            print_seat(node, &node->seats[i], widths);
        if (node->alike > 0)
            printf("       and the same on %" PRId64 " more of the nodes\n", node->alike);
    }
    if (layout->omitted > 0)
        printf("       %" PRId64 " of the nodes differ from these; -v lists every node\n",
               layout->omitted);
}

static void print_figures(int rank, const seen_device *device) {
    printf("%5d  %-7s", rank, device->label.text);
    for (probe_kind kind = 0; kind < PROBE_KINDS; kind++) {
        const probe_figure *figure = &device->figures[kind];
        if (figure->verdict == PROBE_PASSED)
            printf("%10.*f", (figure->rate < 100) + (figure->rate < 1), figure->rate);
        else
            printf("%10s", figure->verdict == PROBE_FAILED ? "FAILED" : "-");
    }
    putchar('\n');
}

void print_rates(const layout *layout) {
    printf("\n rank  %-7s", "device");
    for (probe_kind kind = 0; kind < PROBE_KINDS; kind++)
        printf("%10s", probe_labels[kind].name);
    printf("\n%14s", "");
    for (probe_kind kind = 0; kind < PROBE_KINDS; kind++)
        printf("%10s", probe_labels[kind].unit);
    putchar('\n');
    for (const node *node = layout->nodes; node < layout->nodes + layout->node_count; node++)
        for (const seat *seat = node->seats; seat < node->seats + node->seat_count; seat++)
            for (int i = 0; i < seat->device_count && seat->devices[i].used; i++)
                print_figures(seat->rank, &seat->devices[i]);
    printf("Every rate is that of a checked result. The CPU's are those of one core.\n");
}
