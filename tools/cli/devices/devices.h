// What `inlay devices` prints, on rank 0.
#ifndef INLAY_CLI_DEVICES_DEVICES_H
#define INLAY_CLI_DEVICES_DEVICES_H

#include "tools/cli/devices/inventory.h"

void print_devices_text(const inventory *inventory, const layout *layout, bool verbose);
void print_devices_json(const inventory *inventory, const layout *layout);

// The last parts of the text: a row for each rank, and one for each device of each.
void print_ranks(const layout *layout);
void print_rates(const layout *layout);

#endif
