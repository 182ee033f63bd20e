// Text for people: lines that fit the terminal, lists of numbers, and the names of devices.
#ifndef INLAY_CLI_TEXT_H
#define INLAY_CLI_TEXT_H

#include "tools/common.h"

// Prints `head`, then `text` and a newline. Lines wrap between words at the terminal's width, or at
// COLUMNS, with a hanging indent. In a pipe they are not wrapped, for grep.
void print_hanging(const char *head, const char *text);

// Such as "0-3,8". Starts zeroed; a list that does not fit ends in "...".
typedef struct number_list {
    char text[256];
    int count, last;
    size_t run_end; // where the first number of the last run ends in `text`
} number_list;

// Add numbers in ascending order.
void number_list_add(number_list *list, int number);

// Folds the text into a running hash.
uint64_t hash_text(uint64_t hash, const char *text);

// Such as "cuda:1".
typedef struct device_label {
    char text[24];
} device_label;

device_label label_device(const inlay_device_info *info);

// Such as "64.0 MiB".
typedef struct amount_label {
    char text[24];
} amount_label;

amount_label label_bytes(double bytes);

static inline const char *plural(int count) {
    return count == 1 ? "" : "s";
}

#endif
