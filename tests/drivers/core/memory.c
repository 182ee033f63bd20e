// Memory. The address of a device allocation is in pages that fault; its contents are elsewhere.
#define _DEFAULT_SOURCE

#include <sys/mman.h>

#include "runtime/node/memory.h"
#include "tests/drivers/core/core.h"

enum {
    MARGIN = 4096 + 256, // on each side, so that an address is aligned no better than promised
    QUARANTINE = 64,     // freed blocks whose addresses are kept from reuse
    FILL = 0xff          // of new memory and its margins: a NaN of either size
};

typedef struct block {
    struct block *next;
    sim_device *device;
    inlay_memory kind;
    char *address;
    char *contents; // NULL once it is freed
    size_t bytes;
} block;

static block *blocks; // the newest first; a block becomes the newest when it is freed

static size_t extent(const block *b) {
    return b->bytes + 2 * (size_t)MARGIN;
}

static char *map(size_t bytes, int protection) {
    char *pages = mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SIM_REQUIRE(pages != MAP_FAILED, "the host cannot map %zu bytes for the simulator", bytes);
    return pages + MARGIN;
}

// The link to the block that holds the address, or has it in a margin; else the list's end.
static block **find(uintptr_t address) {
    block **link = &blocks;
    while (*link && address - (uintptr_t)((*link)->address - MARGIN) >= extent(*link))
        link = &(*link)->next;
    return link;
}

static void give_contents(block *b) {
    bool filled = b->kind != INLAY_MEMORY_PINNED || sim_setting("INLAY_SIM_FILL_PINNED", 1);
    b->contents = map(extent(b), PROT_READ | PROT_WRITE);
    b->address = b->kind == INLAY_MEMORY_DEVICE ? map(extent(b), PROT_NONE) : b->contents;
    memset(b->contents - MARGIN, FILL, MARGIN);
    memset(b->contents, FILL, filled ? b->bytes : 0);
    memset(b->contents + b->bytes, FILL, MARGIN);
}

void *sim_allocate(sim_device *device, inlay_memory kind, size_t bytes) {
    sim_counters *counters = &device->counters;
    bool on_device = kind != INLAY_MEMORY_PINNED;
    if (on_device && bytes > (size_t)(device->capacity - counters->memory))
        return NULL;
    SIM_REQUIRE(!on_device || !sim_setting("INLAY_SIM_INTEGRATED", 0) ||
                    bytes <= (size_t)inlayi_host_available(),
                "the host lacks %zu bytes for an integrated GPU, and would kill the job", bytes);
    if (!sim_modelled() && bytes > 256 * INLAYI_MIB && bytes > (size_t)inlayi_host_available())
        return NULL;
    block *b = sim_zeroed(sizeof *b);
    *b = (block){.next = blocks, .device = device, .kind = kind, .bytes = bytes};
    if (sim_modelled()) {
        b->address = b->contents = map(extent(b), PROT_NONE);
        sim_model_allocation(device, kind, bytes, false);
    } else {
        give_contents(b);
    }
    blocks = b;
    device->live[SIM_BLOCKS]++;
    counters->allocations++;
    counters->memory += on_device ? (int64_t)bytes : 0;
    counters->peak_memory = inlayi_max(counters->peak_memory, counters->memory);
    return b->address;
}

// Gives back the contents, and leaves the addresses to fault.
static void empty(block *b) {
    if (b->contents != b->address) {
        munmap(b->contents - MARGIN, extent(b));
    } else {
        madvise(b->contents - MARGIN, extent(b), MADV_DONTNEED);
        mprotect(b->contents - MARGIN, extent(b), PROT_NONE);
    }
    b->contents = NULL;
    b->device->live[SIM_BLOCKS]--;
    b->device->counters.memory -= b->kind != INLAY_MEMORY_PINNED ? (int64_t)b->bytes : 0;
}

static void trim_quarantine(void) {
    int kept = 0;
    for (block **link = &blocks; *link;) {
        block *b = *link;
        if (b->contents || kept++ < QUARANTINE) {
            link = &b->next;
            continue;
        }
        *link = b->next;
        munmap(b->address - MARGIN, extent(b));
        free(b);
    }
}

void sim_free(sim_device *device, void *address, bool pinned) {
    block **link = find((uintptr_t)address), *b = *link;
    SIM_REQUIRE(b && b->address == address, "%p is not the start of an allocation", address);
    SIM_REQUIRE(b->contents, "%p was already freed", address);
    SIM_REQUIRE((b->kind == INLAY_MEMORY_PINNED) == pinned, "%p is another kind of memory",
                address);
    SIM_REQUIRE(b->device == device, "wrong context: %p belongs to device %d, not %d", address,
                b->device->physical, device->physical);
    sim_region whole = {(uintptr_t)address, b->bytes, 1, b->bytes, true};
    SIM_REQUIRE(!sim_in_use(&whole), "%p is still in use by unfinished work", address);
    device->counters.frees++;
    if (sim_modelled())
        sim_model_allocation(device, b->kind, b->bytes, true);
    empty(b);
    *link = b->next;
    b->next = blocks;
    blocks = b;
    trim_quarantine();
}

void sim_free_all(sim_device *device) {
    for (block *b = blocks; b; b = b->next)
        if (b->device == device && b->contents)
            empty(b);
    sim_unregister_all(device);
}

inlay_memory sim_locate(const void *address) {
    const block *b = *find((uintptr_t)address);
    bool inside = b && b->contents && (uintptr_t)address - (uintptr_t)b->address < b->bytes;
    return inside                               ? b->kind
           : sim_registration_at(address, NULL) ? INLAY_MEMORY_PINNED
                                                : INLAY_MEMORY_HOST;
}

sim_device *sim_owner(const void *address) {
    sim_device *registrant = sim_registration_at(address, NULL);
    return registrant ? registrant : (*find((uintptr_t)address))->device;
}

sim_region sim_extent(const void *address) {
    sim_region extent = {0};
    if (sim_registration_at(address, &extent) || sim_locate(address) == INLAY_MEMORY_HOST)
        return extent;
    const block *b = *find((uintptr_t)address);
    return (sim_region){(uintptr_t)b->address, b->bytes, 1, b->bytes, false};
}

static uintptr_t end_of(const sim_region *region) {
    return region->start + (region->count - 1) * region->pitch + region->bytes;
}

// Exact, because the tiles of one array interleave without touching.
bool sim_overlap(const sim_region *a, const sim_region *b) {
    if (a->start >= end_of(b) || b->start >= end_of(a))
        return false;
    uintptr_t first_end = b->start + b->bytes;
    for (size_t i = 0; i < a->count; i++) {
        uintptr_t start = a->start + i * a->pitch;
        // The first run of b that ends after this run starts.
        size_t j = start < first_end ? 0 : (start - first_end) / b->pitch + 1;
        if (j < b->count && b->start + j * b->pitch < start + a->bytes)
            return true;
    }
    return false;
}

void *sim_resolve(const sim_device *device, const sim_region *region) {
    void *start = (void *)region->start; // NOLINT(performance-no-int-to-ptr)
    const block *b = *find(region->start);
    if (!b)
        return start;
    uintptr_t address = (uintptr_t)b->address;
    SIM_REQUIRE(b->contents, "%p is used after it was freed", start);
    SIM_REQUIRE(region->start >= address && end_of(region) <= address + b->bytes,
                "out of bounds: bytes %td to %td of an allocation of %zu",
                (ptrdiff_t)(region->start - address), (ptrdiff_t)(end_of(region) - address),
                b->bytes);
    SIM_REQUIRE(b->kind != INLAY_MEMORY_DEVICE || b->device == device,
                "wrong context: %p belongs to device %d, not %d", start, b->device->physical,
                device->physical);
    return b->contents + (region->start - address);
}

sim_buffer sim_reach(const sim_device *device, const void *pointer) {
    if (!pointer)
        return (sim_buffer){0};
    const block *b = *find((uintptr_t)pointer);
    SIM_REQUIRE(b, "a kernel cannot reach %p", pointer);
    char *contents = sim_resolve(device, &(sim_region){.start = (uintptr_t)pointer, .count = 1});
    size_t before = (size_t)(contents - b->contents);
    return (sim_buffer){contents, before, b->bytes - before};
}

static bool untouched(const char *margin) {
    return (unsigned char)*margin == FILL && memcmp(margin, margin + 1, MARGIN - 1) == 0;
}

void sim_require_margins(const sim_buffer *buffer) {
    if (!buffer->contents)
        return;
    bool below = !untouched(buffer->contents - buffer->before - MARGIN);
    SIM_REQUIRE(!below && untouched(buffer->contents + buffer->after),
                "out of bounds: a kernel wrote %s an allocation of %zu", below ? "before" : "past",
                buffer->before + buffer->after);
}
