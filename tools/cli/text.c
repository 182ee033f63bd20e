#include "tools/cli/text.h"

#include <sys/ioctl.h>

#include "tools/common.h"

static size_t terminal_width(void) {
    struct winsize terminal = {0};
    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal);
    int64_t width = terminal.ws_col;
    const char *columns = getenv("COLUMNS");
    if (columns)
        (void)inlayi_parse_count(columns, 0, INT32_MAX, &width);
    return width > 0 ? (size_t)width : SIZE_MAX;
}

// A word that is longer than `room`, such as a path, stays whole.
static size_t line_length(const char *text, size_t room) {
    size_t length = strcspn(text, "\n");
    if (length <= room)
        return length;
    for (length = room; length > 0; length--)
        if (text[length] == ' ')
            return length;
    return strcspn(text, " \n");
}

void print_hanging(const char *head, const char *text) {
    size_t indent = strlen(head), width = terminal_width();
    size_t room = width >= indent + 16 ? width - indent : SIZE_MAX;
    do {
        size_t length = line_length(text, room);
        printf("%-*s%.*s\n", (int)indent, head, (int)length, text);
        text += length + (text[length] != '\0');
        head = "";
    } while (*text);
}

void number_list_add(number_list *list, int number) {
    bool runs_on = list->count > 0 && number == list->last + 1;
    const char *comma = list->count++ > 0 ? "," : "";
    list->last = number;
    if (strchr(list->text, '.'))
        return;
    if (runs_on) {
        list->text[list->run_end] = '\0';
        append_text(list->text, sizeof list->text, "-%d", number);
    } else if (strlen(list->text) + sizeof ",2147483647-2147483647,..." > sizeof list->text) {
        append_text(list->text, sizeof list->text, ",...");
    } else {
        append_text(list->text, sizeof list->text, "%s%d", comma, number);
        list->run_end = strlen(list->text);
    }
}

uint64_t hash_text(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = inlayi_hash(hash, (unsigned char)*text);
    return hash;
}

device_label label_device(const inlay_device_info *info) {
    device_label label = {0};
    append_text(label.text, sizeof label.text, "%s:%d", info->backend, info->index);
    return label;
}

amount_label label_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1023.95 && unit + 1 < LENGTH(units); unit++)
        bytes /= 1024;
    amount_label label = {0};
    append_text(label.text, sizeof label.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return label;
}
