// Queues and events. Nothing runs until the host waits or polls for it, and then only what that
// depends on, so work finishes as late and as far out of order as the queues allow. Work that
// touches the same bytes as unfinished work, with no order between them, is reported as a race.
#include <fenv.h>
#include <math.h>

#include "runtime/os/libc.h"
#include "tests/drivers/core/core.h"

enum { MAX_QUEUES = 256, MOST_POLLS = 4 };

// For each queue, the number of its last command that is known to come first.
typedef struct history {
    uint64_t last[MAX_QUEUES];
} history;

// One recording of an event. It outlives the event, or its next recording, while a queue needs it.
typedef struct mark {
    int references;
    sim_queue *queue;
    history history;
    int polls_left;
    bool reached;
    double seconds;
} mark;

// Exactly one of: work, a mark to reach, a mark to wait for.
typedef struct command {
    struct command *next;
    uint64_t number;
    sim_work work;
    mark *reaches, *awaits;
    double ends_at; // modelled
} command;

struct sim_queue {
    sim_device *device; // NULL in a free slot
    command *first, *last;
    history history;
    int polls_left;
    double ends_at; // modelled
};

struct sim_event {
    sim_event *next;
    sim_device *device;
    mark *mark; // NULL until recorded
};

static sim_queue queues[MAX_QUEUES];
static sim_event *events;
static uint64_t commands_so_far;

static mark *hold(mark *m) {
    m->references++;
    return m;
}

static void drop(mark *m) {
    if (m && --m->references == 0)
        free(m);
}

static command *append(sim_queue *queue, sim_cost cost) {
    command *c = sim_zeroed(sizeof *c);
    if (sim_modelled())
        c->ends_at = queue->ends_at = sim_model_book(queue->device, cost, queue->ends_at);
    c->number = queue->history.last[queue - queues] = ++commands_so_far;
    if (queue->first) {
        queue->last->next = c;
    } else {
        queue->first = c;
        queue->polls_left = 1 + sim_random(MOST_POLLS);
    }
    return queue->last = c;
}

static bool times_overlap(void) {
    return !sim_modelled() && sim_setting("INLAY_SIM_OVERLAP", 0);
}

static void retire_first(sim_queue *queue) {
    command *c = queue->first;
    if (c->reaches) {
        c->reaches->reached = true;
        c->reaches->seconds = sim_modelled()    ? c->ends_at
                              : times_overlap() ? inlayi_now()
                                                : queue->device->busy_seconds;
    }
    queue->first = c->next;
    if (c->work.release)
        c->work.release(c->work.state);
    drop(c->reaches);
    drop(c->awaits);
    free(c);
}

// Runs the queue's next command, or one that holds it back.
static void step(sim_queue *queue) {
    while (queue->first->awaits && !queue->first->awaits->reached)
        queue = queue->first->awaits->queue;
    const sim_work *work = &queue->first->work;
    if (sim_modelled()) {
        sim_model_await(queue->first->ends_at);
    } else if (work->run && !queue->device->lost) {
        fenv_t environment; // a device's arithmetic never traps on the host
        feholdexcept(&environment);
        double start = inlayi_now();
        work->run(work);
        queue->device->busy_seconds += inlayi_now() - start;
        fesetenv(&environment);
    }
    retire_first(queue);
}

sim_queue *sim_queue_create(sim_device *device) {
    static int next; // slots are taken in turn, so that a stale handle stays stale for long
    for (int tries = 0; queues[next].device; next = (next + 1) % MAX_QUEUES)
        SIM_REQUIRE(tries++ < MAX_QUEUES, "leak: there are %d streams", MAX_QUEUES);
    sim_queue *queue = &queues[next];
    next = (next + 1) % MAX_QUEUES;
    *queue = (sim_queue){.device = device};
    device->live[SIM_QUEUES]++;
    return queue;
}

sim_queue *sim_default_queue(sim_device *device) {
    if (!device->default_queue) {
        device->default_queue = sim_queue_create(device);
        device->live[SIM_QUEUES]--;
    }
    return device->default_queue;
}

void sim_queue_destroy(sim_queue *queue) {
    sim_queue_finish(queue);
    if (queue == queue->device->default_queue)
        queue->device->default_queue = NULL;
    else
        queue->device->live[SIM_QUEUES]--;
    queue->device = NULL;
}

sim_device *sim_queue_device(const sim_queue *queue) {
    SIM_REQUIRE((uintptr_t)queue - (uintptr_t)queues < sizeof queues && queue->device,
                "%p is not a live stream", (void *)queue);
    return queue->device;
}

// Whether unfinished work of the queue, past the command `after`, clashes with the region.
static bool clashes(const sim_queue *queue, uint64_t after, const sim_region *region) {
    if (!queue->first || queue->last->number <= after)
        return false;
    for (const command *c = queue->first; c; c = c->next)
        for (int i = 0; c->number > after && i < c->work.region_count; i++) {
            const sim_region *other = &c->work.regions[i];
            if ((region->written || other->written) && sim_overlap(region, other))
                return true;
        }
    return false;
}

bool sim_in_use(const sim_region *region) {
    for (int q = 0; q < MAX_QUEUES; q++)
        if (clashes(&queues[q], 0, region))
            return true;
    return false;
}

void sim_submit(sim_queue *queue, const sim_work *work) {
    sim_work resolved = *work;
    for (int i = 0; i < work->region_count; i++) {
        const sim_region *region = &work->regions[i];
        const bool on_peer = work->peer && i == work->region_count - 1;
        resolved.contents[i] = sim_resolve(on_peer ? work->peer : queue->device, region);
        for (int q = 0; q < MAX_QUEUES; q++)
            SIM_REQUIRE(!clashes(&queues[q], queue->history.last[q], region),
                        "race: this %s %#" PRIxPTR
                        ", which unfinished work on another stream uses, "
                        "and no event orders the two",
                        region->written ? "writes" : "reads", region->start);
    }
    append(queue, work->cost)->work = resolved;
}

void sim_queue_after(sim_queue *queue, const sim_event *event) {
    if (!event->mark)
        return;
    for (int q = 0; q < MAX_QUEUES; q++)
        if (queue->history.last[q] < event->mark->history.last[q])
            queue->history.last[q] = event->mark->history.last[q];
    queue->ends_at = fmax(queue->ends_at, event->mark->seconds);
    append(queue, (sim_cost){0})->awaits = hold(event->mark);
}

bool sim_queue_has_work(const sim_queue *queue) {
    const command *c = queue->first;
    while (c && !c->work.run)
        c = c->next;
    return c != NULL;
}

bool sim_queue_poll(sim_queue *queue) {
    if (queue->first &&
        (sim_modelled() ? sim_model_poll(queue->ends_at) : queue->polls_left-- == 0))
        sim_queue_finish(queue);
    return !queue->first;
}

void sim_queue_finish(sim_queue *queue) {
    while (queue->first)
        step(queue);
}

void sim_finish_all(sim_device *device) {
    device->counters.synchronisations++;
    for (int q = 0; q < MAX_QUEUES; q++)
        if (queues[q].device == device)
            sim_queue_finish(&queues[q]);
}

void sim_abandon_all(sim_device *device) {
    for (int q = 0; q < MAX_QUEUES; q++)
        while (queues[q].device == device && queues[q].first)
            retire_first(&queues[q]);
}

void sim_destroy_all(sim_device *device) {
    for (int q = 0; q < MAX_QUEUES; q++)
        if (queues[q].device == device)
            sim_queue_destroy(&queues[q]);
    for (sim_event *event = events, *next = NULL; event; event = next) {
        next = event->next;
        if (event->device == device)
            sim_event_destroy(event);
    }
}

sim_event *sim_event_create(sim_device *device) {
    sim_event *event = sim_zeroed(sizeof *event);
    *event = (sim_event){.next = events, .device = device};
    device->live[SIM_EVENTS]++;
    return events = event;
}

static sim_event **link_to(const sim_event *event) {
    sim_event **link = &events;
    while (*link && *link != event)
        link = &(*link)->next;
    SIM_REQUIRE(*link, "%p is not a live event", (void *)event);
    return link;
}

void sim_event_destroy(sim_event *event) {
    *link_to(event) = event->next;
    event->device->live[SIM_EVENTS]--;
    drop(event->mark);
    free(event);
}

sim_device *sim_event_device(const sim_event *event) {
    return (*link_to(event))->device;
}

void sim_event_record(sim_event *event, sim_queue *queue) {
    mark *m = sim_zeroed(sizeof *m);
    *m =
        (mark){.queue = queue, .history = queue->history, .polls_left = 1 + sim_random(MOST_POLLS)};
    append(queue, (sim_cost){0})->reaches = hold(m);
    m->seconds = queue->ends_at;
    drop(event->mark);
    event->mark = hold(m);
    if (queue->first == queue->last && times_overlap())
        retire_first(queue);
}

bool sim_event_poll(sim_event *event) {
    mark *m = event->mark;
    if (m && !m->reached && event->device->stalled_polls > 0) {
        event->device->stalled_polls--;
        return false;
    }
    if (m && !m->reached && (sim_modelled() ? !sim_model_poll(m->seconds) : m->polls_left-- > 0))
        return false;
    sim_event_finish(event);
    return true;
}

void sim_event_finish(sim_event *event) {
    while (event->mark && !event->mark->reached)
        step(event->mark->queue);
}

bool sim_event_recorded(const sim_event *event) {
    return event->mark != NULL;
}

bool sim_event_time(const sim_event *event, double *seconds) {
    *seconds = event->mark->seconds;
    return event->mark->reached;
}
