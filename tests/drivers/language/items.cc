// Runs a kernel's grid on one host thread. This text comes after common/entry.h and before the
// kernel's source, and includes nothing. Each item has a stack of its own and runs alone from one
// barrier to the next. Groups, and the items between barriers, come in a new order each time.
#ifndef __x86_64__
#error "kernels are simulated only on x86-64"
#endif

struct dim3 {
    unsigned x, y, z;
};

static dim3 threadIdx, blockIdx, blockDim, gridDim;

// Gathered in one section, which is filled with NaNs for each group.
#define __shared__ static __attribute__((section("sim_shared")))
extern "C" __attribute__((weak)) char __start_sim_shared[], __stop_sim_shared[];

// Saves the registers and the stack in *from, and takes up those in `to`. Unlike swapcontext it
// makes no system call.
extern "C" __attribute__((visibility("hidden"))) void sim_switch(void **from, void *to);
__asm__(".pushsection .text\n"
        "sim_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");

struct sim_item {
    void *stack;
    dim3 index;
};

enum { SIM_FINISHED = -1 };

static sim_item sim_items[SIM_MAX_ITEMS], *sim_running;
static void *sim_scheduler;
static int sim_stopped_at; // which barrier, or SIM_FINISHED
static void (*sim_body)(void **);
static void **sim_arguments;
static unsigned long sim_seed;

static void sim_stop(int where) {
    sim_stopped_at = where;
    sim_switch(&sim_running->stack, sim_scheduler);
}

#define __syncthreads() sim_stop(__COUNTER__)

static void sim_item_main() {
    for (;;) {
        sim_body(sim_arguments);
        sim_stop(SIM_FINISHED);
    }
}

// Visits 0 to count - 1, from a random start by a random stride.
class sim_order {
    unsigned long count, at, stride;

  public:
    explicit sim_order(unsigned long n) : count(n), at(draw() % n), stride(draw() % n) {
        while (common_divisor(stride, count) != 1)
            stride++;
    }

    unsigned long next() {
        at += stride;
        return at -= at >= count ? count : 0;
    }

    static unsigned long draw() {
        return (sim_seed = sim_seed * 6364136223846793005UL + 1) >> 33;
    }

    static unsigned long common_divisor(unsigned long a, unsigned long b) {
        return b != 0 ? common_divisor(b, a % b) : a;
    }
};

static dim3 sim_index(unsigned long i, dim3 size) {
    return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)};
}

static bool sim_run_group(unsigned items) {
    __builtin_memset(__start_sim_shared, 0xff, __stop_sim_shared - __start_sim_shared);
    do {
        sim_order order(items);
        for (unsigned i = 0; i < items; i++) {
            int others = sim_stopped_at;
            sim_running = &sim_items[order.next()];
            threadIdx = sim_running->index;
            sim_switch(&sim_scheduler, sim_running->stack);
            if (i > 0 && sim_stopped_at != others)
                return false;
        }
    } while (sim_stopped_at != SIM_FINISHED);
    return true;
}

static const char *sim_run_grid(const sim_run *run, void (*body)(void **)) {
    gridDim = {run->groups[0], run->groups[1], run->groups[2]};
    blockDim = {run->items[0], run->items[1], run->items[2]};
    sim_body = body;
    sim_arguments = run->arguments;
    sim_seed = run->seed;
    unsigned items = blockDim.x * blockDim.y * blockDim.z;
    for (unsigned i = 0; i < items; i++) {
        // As sim_switch leaves a stack: six registers, and then where to go on.
        void **frame = (void **)(run->stacks + (i + 1UL) * SIM_STACK_BYTES) - 8;
        frame[6] = (void *)sim_item_main;
        sim_items[i] = {frame, sim_index(i, blockDim)};
    }
    unsigned long groups = 1UL * gridDim.x * gridDim.y * gridDim.z;
    sim_order order(groups);
    for (unsigned long i = 0; i < groups; i++) {
        blockIdx = sim_index(order.next(), gridDim);
        if (!sim_run_group(items))
            return "the items of a group do not all reach the same barrier";
    }
    return nullptr;
}

template <class T> constexpr bool sim_is_pointer = false;
template <class T> constexpr bool sim_is_pointer<T *> = true;

template <auto kernel, class... Done> struct sim_caller {
    template <class Next, class... Rest> static void call(void **arguments, Done... done) {
        Next next = *(Next *)*arguments;
        if constexpr (sizeof...(Rest) > 0)
            sim_caller<kernel, Done..., Next>::template call<Rest...>(arguments + 1, done..., next);
        else
            kernel(done..., next);
    }
};

template <auto kernel> struct sim_kernel;
template <class... T, void (*kernel)(T...)> struct sim_kernel<kernel> {
    static constexpr unsigned sim_count = sizeof...(T);
    static constexpr sim_parameter sim_parameters[] = {
        {sizeof(T), alignof(T), sim_is_pointer<T>}..., {}};

    static void body(void **arguments) {
        if constexpr (sim_count > 0)
            sim_caller<kernel>::template call<T...>(arguments);
        else
            kernel();
    }

    static const char *sim_start(const sim_run *run) {
        return sim_run_grid(run, body);
    }
};

#define SIM_OFFER(name, bounds)                                                                    \
    extern "C" __attribute__((visibility("default"))) const sim_entry sim_entry_##name = {         \
        sim_kernel<name>::sim_start, sim_kernel<name>::sim_parameters,                             \
        sim_kernel<name>::sim_count, bounds};
