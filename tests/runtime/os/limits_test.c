// Parsing, the launcher's variables, and limits read from made-up /proc and /sys trees.
// Needs only cmocka, and a folder to write in (TEST_TMPDIR, else /tmp).
#define _XOPEN_SOURCE 700

#include "runtime/node/launcher.h"
#include "runtime/node/memory.h"
#include "runtime/node/numa.h"
#include "runtime/node/siblings.h"
#include "tests/runtime/os/environment.h"
#include "tests/support/test.h"

#include <ftw.h>
#include <sys/stat.h>

static char root[1024];

static int make_root(void **state) {
    (void)state;
    const char *scratch = getenv("TEST_TMPDIR");
    snprintf(root, sizeof root, "%s/inlay-limits-XXXXXX", scratch ? scratch : "/tmp");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[2048];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

// A node of 1,024,000 bytes, 819,200 of them available.
static void put_node(const char *groups, const char *mounts) {
    put("proc/meminfo", "MemTotal:    1000 kB\nMemFree:      100 kB\nMemAvailable: 800 kB\n");
    put("proc/self/cgroup", groups);
    put("proc/self/mountinfo", mounts);
}

#define assert_memory(expected_total, expected_available)                                          \
    do {                                                                                           \
        inlayi_memory_budget budget = inlayi_process_memory(root);                                 \
        assert_int_equal(budget.total, expected_total);                                            \
        assert_int_equal(budget.available, expected_available);                                    \
    } while (0)

static void sizes_are_parsed_strictly(void **state) {
    (void)state;
    const struct {
        const char *text;
        int64_t bytes;
    } good[] = {{"0", 0},
                {"123", 123},
                {"4K", 4096},
                {"4k", 4096},
                {"3M", 3145728},
                {"33G", 35433480192},
                {"8589934591G", INT64_MAX - 1073741823},
                {"9223372036854775807", INT64_MAX}};
    for (int i = 0; i < COUNT(good); i++) {
        int64_t bytes = -1;
        assert_true(inlayi_parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    const char *bad[] = {"",   "G",   "-1",   "+1",   " 1",          "1 ",
                         "1T", "1GB", "1.5G", "0x10", "8589934592G", "9223372036854775808"};
    for (int i = 0; i < COUNT(bad); i++) {
        int64_t bytes = -1;
        assert_false(inlayi_parse_size(bad[i], &bytes));
        assert_int_equal(bytes, -1);
    }
}

static void version_2_limits_come_from_every_ancestor(void **state) {
    (void)state;
    put_node("0::/job/step/task\n", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                                    "30 22 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
    put("cg/job/step/task/memory.max", "max\n");
    put("cg/job/step/task/cpu.max", "max 100000\n");
    assert_memory(1024000, 819200);
    assert_int_equal(inlayi_core_quota(root), INT64_MAX);

    put("cg/job/step/memory.max", "500000\n");
    put("cg/job/step/memory.current", "300000\n");
    put("cg/job/step/memory.stat",
        "anon 1\nfile 250000\nshmem 100000\ninactive_file 100000\nactive_file 50000\n");
    assert_memory(500000, 350000);

    // Other steps have nearly used up the job's larger limit.
    put("cg/job/memory.max", "600000\n");
    put("cg/job/memory.current", "590000\n");
    assert_memory(500000, 10000);
    put("cg/job/memory.current", "600001\n");
    assert_memory(500000, 0);

    put("cg/job/step/cpu.max", "800000 100000\n");
    put("cg/job/cpu.max", "125000 50000\n");
    assert_int_equal(inlayi_core_quota(root), 3);

    assert_int_equal(inlayi_unbound_cores(root, 99), 99);
    put("cg/cpuset.cpus.effective", "0-63\n");
    put("cg/job/cpuset.cpus.effective", "0-3,32-35\n");
    assert_int_equal(inlayi_unbound_cores(root, 99), 8);
}

static void version_1_wins_where_both_are_mounted(void **state) {
    (void)state;
    put_node("0::/\n5:cpuset:/set\n4:memory:/job\n2:cpu,cpuacct:/job\n",
             "30 22 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
             "31 22 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
             "32 22 0:28 / /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
             "33 22 0:29 / /cg/memory rw - cgroup cgroup rw,memory\n");
    put("cg/unified/memory.max", "1\n");
    put("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put("cg/memory/job/memory.limit_in_bytes", "400000\n");
    put("cg/memory/job/memory.usage_in_bytes", "300000\n");
    put("cg/memory/job/memory.stat",
        "inactive_file 1\nactive_file 2\ntotal_inactive_file 20000\ntotal_active_file 3000\n");
    assert_memory(400000, 123000);

    put("cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put("cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("cg/cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n");
    put("cg/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
    assert_int_equal(inlayi_core_quota(root), 2);
    put("cg/cpuset/set/cpuset.effective_cpus", "4-6\n");
    assert_int_equal(inlayi_unbound_cores(root, 99), 3);
}

static void a_container_sees_its_own_subtree(void **state) {
    (void)state;
    put_node("4:memory:/pod\\x2d1/app\n",
             "32 22 0:29 /pod /other rw - cgroup cgroup rw,memory\n"
             "33 22 0:29 /pod\\134x2d1 /my\\040groups rw - cgroup cgroup rw,memory\n");
    put("other/memory.limit_in_bytes", "1\n");
    put("memory.limit_in_bytes", "2\n");
    put("my groups/memory.limit_in_bytes", "300000\n");
    assert_memory(300000, 300000);
    put("my groups/app/memory.limit_in_bytes", "200000\n");
    assert_memory(200000, 200000);
}

static void missing_and_garbled_files_set_no_limit(void **state) {
    (void)state;
    int64_t physical = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    assert_memory(physical, physical);
    put_node("nonsense\n\n0::/a\n", " - cgroup2 \n\n30 22 0:26 / /cg rw - cgroup2 none rw\n");
    put("cg/a/memory.max", "99999999999999999999999\n");
    put("cg/a/cpu.max", "100000 0\n");
    put("cg/cpu.max", "100000");
    assert_memory(1024000, 819200);
    assert_int_equal(inlayi_core_quota(root), INT64_MAX);
}

static void the_real_host_has_memory_in_use(void **state) {
    (void)state;
    assert_in_range(inlayi_host_available(), 1, inlayi_host_memory() - 1);
}

static void core_lists_go_past_1024(void **state) {
    (void)state;
    inlayi_cores cores = inlayi_cores_parse("1,63-64,4000-4095,8191-99999999999\n");
    assert_int_equal(inlayi_cores_count(&cores), 100);
    assert_true(inlayi_cores_has(&cores, 64) && inlayi_cores_has(&cores, 4095));
    assert_false(inlayi_cores_has(&cores, 0) || inlayi_cores_has(&cores, 4096));
}

static void devices_are_placed_among_numa_nodes(void **state) {
    (void)state;
    put("sys/bus/pci/devices/0000:3b:00.0/numa_node", "8\n");
    put("sys/bus/pci/devices/0000:3c:00.0/numa_node", "-1\n");
    assert_int_equal(inlayi_pci_numa_node(root, "0000:3B:00.0"), 8);
    assert_int_equal(inlayi_pci_numa_node(root, "0000:3c:00.0"), -1);
    assert_int_equal(inlayi_pci_numa_node(root, "0000:3d:00.0"), -1);

    put("sys/devices/system/node/online", "0-1,8\n");
    put("sys/devices/system/node/node0/cpulist", "0-3\n");
    put("sys/devices/system/node/node1/cpulist", "4-7\n");
    put("sys/devices/system/node/node8/cpulist", "2000-2003\n");
    put("sys/devices/system/node/node8/distance", "32 12 10\n");
    const struct {
        const char *cores;
        int node, distance;
    } cases[] = {
        {"0", 8, 32}, {"3-4", 8, 12}, {"0,2001", 8, 10}, {"0", -1, INLAYI_UNKNOWN_DISTANCE}};
    for (int i = 0; i < COUNT(cases); i++) {
        inlayi_cores cores = inlayi_cores_parse(cases[i].cores);
        assert_int_equal(inlayi_numa_distance(root, cases[i].node, &cores), cases[i].distance);
    }
}

static void launchers_tell_the_local_rank(void **state) {
    (void)state;
    const struct {
        const char *variables;
        int rank, size;
    } cases[] = {
        {"", -1, 0},
        {"OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_LOCAL_SIZE=4 SLURM_LOCALID=0", 2, 4},
        {"MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_SIZE=2", 1, 2},
        {"MPI_LOCALRANKID=3 MPI_LOCALNRANKS=8", 3, 8},
        {"PALS_LOCAL_RANKID=5 PALS_LOCAL_SIZE=6", 5, 6},
        {"PALS_LOCAL_RANKID=5", 5, 0},
        {"SLURM_LOCALID=1 SLURM_NODEID=1 SLURM_STEP_TASKS_PER_NODE=4(x2),3", 1, 4},
        {"SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=4(x2),3", 1, 3},
        {"SLURM_LOCALID=1 SLURM_NODEID=3 SLURM_STEP_TASKS_PER_NODE=4(x2),3", 1, 0},
        {"SLURM_LOCALID=0 SLURM_NODEID=0", 0, 0},
        {"FLUX_TASK_LOCAL_ID=3 FLUX_JOB_SIZE=8 FLUX_JOB_NNODES=2 PALS_RANKID=7 SLURM_LOCALID=0", 3,
         4},
        {"FLUX_TASK_LOCAL_ID=4 FLUX_JOB_SIZE=9 FLUX_JOB_NNODES=2", 4, 0},
        {"FLUX_TASK_LOCAL_ID=1 FLUX_JOB_SIZE=8 FLUX_JOB_NNODES=0", 1, 0},
        {"PMI_LOCAL_RANK=2 PMI_LOCAL_SIZE=4", 2, 4},
        {"JSM_NAMESPACE_LOCAL_RANK=5 JSM_NAMESPACE_LOCAL_SIZE=6", 5, 6},
        {"MPI_LOCALRANKID=3 MPI_LOCALNRANKS=2", 3, 0},
        {"MPI_LOCALRANKID=first MPI_LOCALNRANKS=2", -1, 0}};
    for (int i = 0; i < COUNT(cases); i++) {
        use_environment(cases[i].variables);
        inlayi_local_rank local = inlayi_launcher_local_rank();
        if (local.rank != cases[i].rank || local.size != cases[i].size)
            fail_msg("%s gave %d of %d", cases[i].variables, local.rank, local.size);
    }
}

static void the_job_bounds_the_threads(void **state) {
    (void)state;
    const struct {
        const char *variables;
        int64_t limit;
    } cases[] = {{"", INT64_MAX},
                 {"OMP_NUM_THREADS=6", 6},
                 {"OMP_NUM_THREADS=4,2", 4},
                 {"OMP_NUM_THREADS=6 SLURM_CPUS_PER_TASK=3", 3},
                 {"OMP_NUM_THREADS=2 SLURM_CPUS_PER_TASK=3", 2},
                 {"OMP_NUM_THREADS=2x SLURM_CPUS_PER_TASK=3", 3},
                 {"OMP_NUM_THREADS=0 SLURM_CPUS_PER_TASK=-1", INT64_MAX}};
    for (int i = 0; i < COUNT(cases); i++) {
        use_environment(cases[i].variables);
        assert_int_equal(inlayi_launcher_thread_limit(), cases[i].limit);
    }
}

#define tree_test(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

static void put_process(int id, int parent, const char *name, const char *cores) {
    char path[64], text[128];
    snprintf(path, sizeof path, "proc/%d/status", id);
    snprintf(text, sizeof text, "Name:\t%s\nPPid:\t%d\nCpus_allowed_list:\t%s\n", name, parent,
             cores);
    put(path, text);
}

// How many of the node's ranks may run on core 0, or -1 if they are not found.
static int ranks_on_core_0(int process, const char *cores, int count) {
    inlayi_cores mine = inlayi_cores_parse(cores), masks[8];
    if (!inlayi_sibling_masks(root, process, &mine, masks, count))
        return -1;
    int users = 0;
    for (int i = 0; i < count; i++)
        users += inlayi_cores_has(&masks[i], 0);
    return users;
}

// The launcher, 10, has started three ranks from two threads, and a remote shell. Rank 11 is a
// wrapper of 21.
static void the_other_ranks_are_the_launchers_children(void **state) {
    (void)state;
    put_process(10, 1, "mpirun", "0-15");
    put("proc/10/task/10/children", "11 14 ");
    put("proc/10/task/15/children", "12 13 ");
    put_process(11, 10, "job", "0-7");
    put_process(12, 10, "job", "8-15");
    put_process(13, 10, "job", "0-7");
    put_process(14, 10, "ssh", "0-15");
    put("proc/11/task/11/children", "21 ");
    put_process(21, 11, "solver", "0-7");
    assert_int_equal(ranks_on_core_0(13, "0-7", 3), 2);
    assert_int_equal(ranks_on_core_0(21, "0-7", 3), 2);
    assert_int_equal(ranks_on_core_0(13, "0-7", 4), 3); // different programs in one job
    assert_int_equal(ranks_on_core_0(13, "0-7", 2), -1);
    assert_int_equal(ranks_on_core_0(13, "0-7", 5), -1);
    assert_int_equal(ranks_on_core_0(99, "0-7", 3), -1);
    put_process(21, 11, "solver", "0-3"); // bound by its wrapper
    assert_int_equal(ranks_on_core_0(21, "0-3", 3), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes_are_parsed_strictly),
                                       tree_test(version_2_limits_come_from_every_ancestor),
                                       tree_test(version_1_wins_where_both_are_mounted),
                                       tree_test(a_container_sees_its_own_subtree),
                                       tree_test(the_other_ranks_are_the_launchers_children),
                                       tree_test(missing_and_garbled_files_set_no_limit),
                                       cmocka_unit_test(the_real_host_has_memory_in_use),
                                       cmocka_unit_test(core_lists_go_past_1024),
                                       tree_test(devices_are_placed_among_numa_nodes),
                                       cmocka_unit_test(launchers_tell_the_local_rank),
                                       cmocka_unit_test(the_job_bounds_the_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
