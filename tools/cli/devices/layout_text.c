#include "tools/cli/devices/collisions.h"
#include "tools/cli/devices/devices.h"

typedef struct columns {
    int host, cores;
} columns;

static columns measure_columns(const layout *layout) {
    int64_t host = sizeof "host" - 1, cores = sizeof "cores" - 1;
    for (const node *node = layout->nodes; node < layout->nodes + layout->node_count; node++) {
        host = max64(host, (int64_t)strlen(node->rank_infos->host));
        for (int i = 0; i < node->rank_count; i++)
            cores = max64(cores, (int64_t)strlen(cores_list(&node->rank_infos[i].cores).text));
    }
    return (columns){(int)host, (int)min64(cores, 24)};
}

static void print_rank_info(const node *node, const rank_info *rank_info, columns widths) {
    char head[512] = "", gpus[1024] = "";
    append_text(head, sizeof head, "%5d  %-*s  %7d  %-*s  ", rank_info->rank, widths.host,
                rank_info->host, rank_info->workers, widths.cores,
                cores_list(&rank_info->cores).text);
    for (int i = 1; i < rank_info->device_count && rank_info->devices[i].used; i++) {
        const seen_device *gpu = &rank_info->devices[i];
        int users = count_users(node, gpu->identity);
        append_text(gpus, sizeof gpus, "%s%s", i > 1 ? ", " : "", gpu->label.text);
        if (*gpu->pci_address)
            append_text(gpus, sizeof gpus, " at %s", gpu->pci_address);
        if (users > 1)
            append_text(gpus, sizeof gpus, " (shared by %d)", users);
    }
    print_hanging(head, *gpus ? gpus : "none");
}

void print_ranks(const layout *layout) {
    columns widths = measure_columns(layout);
    printf("\n rank  %-*s  workers  %-*s  GPUs\n", widths.host, "host", widths.cores, "cores");
    for (const node *node = layout->nodes; node < layout->nodes + layout->node_count; node++) {
        for (int i = 0; i < node->rank_count; i++)
            print_rank_info(node, &node->rank_infos[i], widths);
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
        for (const rank_info *rank_info = node->rank_infos;
             rank_info < node->rank_infos + node->rank_count; rank_info++)
            for (int i = 0; i < rank_info->device_count && rank_info->devices[i].used; i++)
                print_figures(rank_info->rank, &rank_info->devices[i]);
    printf("Every rate is that of a checked result. The CPU's are those of one core.\n");
}
