// The warnings of `inlay devices` on made-up nodes, and the gathering of made-up jobs, whose ranks
// are threads.
#define _DEFAULT_SOURCE

#include "tests/support/test.h"
#include "tools/cli/devices/collisions.h"

// Each letter of `gpus` is one that the rank sees, and is a capital if the rank uses it.
static rank_info make_rank_info(int rank, int workers, const char *cores, const char *gpus) {
    rank_info made = {rank, workers, .node_cores = 4};
    memcpy(made.cores.words, inlayi_cores_parse(cores).words, sizeof made.cores.words);
    for (made.device_count = 1; *gpus; gpus++) {
        seen_device *gpu = &made.devices[made.device_count++];
        gpu->used = *gpus < 'a';
        gpu->identity = (uint64_t)(*gpus | ' ');
        snprintf(gpu->label.text, sizeof gpu->label.text, "gpu:%d", made.device_count - 2);
        gpu->pci_address[0] = (char)gpu->identity;
    }
    return made;
}

// The warnings, in order, start with the texts in `expected`, which ends with NULL.
static void assert_warnings(rank_info *rank_infos, int count, const char *const *expected) {
    collisions found = find_collisions(&(node){rank_infos, count, 0});
    for (int i = 0; i < found.warning_count; i++, expected++)
        if (!*expected || strncmp(found.warnings[i], *expected, strlen(*expected)) != 0)
            fail_msg("unexpected: %s", found.warnings[i]);
    if (*expected)
        fail_msg("missing: %s", *expected);
}

#define RANK_INFOS(...) ((rank_info[]){__VA_ARGS__})
#define WARNS(rank_infos, ...)                                                                     \
    assert_warnings(rank_infos, COUNT(rank_infos), (const char *const[]){__VA_ARGS__, NULL})
#define CASE(name) static void name(void **state __attribute__((unused)))

CASE(sound_layouts_get_no_warning) {
    WARNS(RANK_INFOS(make_rank_info(0, 2, "0-1", "Ab"), make_rank_info(1, 2, "2-3", "aB")), NULL);
    WARNS(RANK_INFOS(make_rank_info(0, 2, "0-3", "A"), make_rank_info(1, 2, "0-3", "A")),
          NULL); // nothing is free
    WARNS(RANK_INFOS(make_rank_info(0, 1, "0", "A"), make_rank_info(1, 1, "1", "B")),
          NULL); // both are gpu:0
    WARNS(RANK_INFOS(make_rank_info(0, 1, "0", "AB"), make_rank_info(1, 1, "1", "")), NULL);
}

CASE(more_workers_than_cores) {
    WARNS(RANK_INFOS(make_rank_info(4, 1, "0-2", ""), make_rank_info(5, 2, "3", "")),
          "more workers than cores: 2, of rank 5, run on core 3;");
    WARNS(RANK_INFOS(make_rank_info(0, 3, "0-3", ""), make_rank_info(2, 2, "0-1", "")),
          "more workers than cores: 5, of ranks 0,2, run on cores 0-3;");
    WARNS(RANK_INFOS(make_rank_info(0, 3, "0-2", ""), make_rank_info(1, 2, "2-3", "")),
          "more workers than cores: 5, of ranks 0-1, run on cores 0-3;");
}

CASE(shared_cores_while_others_are_free) {
    WARNS(RANK_INFOS(make_rank_info(0, 1, "0-1", ""), make_rank_info(1, 1, "2", ""),
                     make_rank_info(2, 1, "0-1", "")),
          "ranks 0,2 share cores while 1 of the node's 4 is free");
}

CASE(shared_and_idle_gpus) {
    WARNS(RANK_INFOS(make_rank_info(0, 1, "0", "Abc"), make_rank_info(1, 1, "1", "aBc")),
          "gpu:2 (c) is left idle");
    WARNS(RANK_INFOS(make_rank_info(0, 1, "0", "A"), make_rank_info(1, 1, "1", "B"),
                     make_rank_info(2, 1, "2", "cAd")),
          "ranks 0,2 share gpu:0 (a) while", "gpu:0 (c), gpu:2 (d) are left idle");
}

CASE(a_full_node_gets_each_warning_once) {
    static rank_info rank_infos[400];
    for (int i = 0; i < COUNT(rank_infos); i++) {
        rank_infos[i] = make_rank_info(2 * i, 1, "0", "Ab");
        snprintf(rank_infos[i].trouble, sizeof rank_infos[i].trouble, "%s",
                 i > 0 && i < 3 ? "it broke" : "");
    }
    WARNS(rank_infos, "more workers than cores: 400, of ranks 0,2,4,", "ranks 0,2,4,",
          "ranks 0,2,4,", "gpu:1 (b) is left idle",
          "on rank 2, it broke; a device fails on rank 4 too");
    assert_non_null(strstr(find_collisions(&(node){rank_infos, COUNT(rank_infos), 0}).warnings[0],
                           ",..., run on core 0"));
}

enum { NODES = 36, RANKS = 2 * NODES }; // node i has the ranks i and NODES + i

typedef struct member {
    pthread_t thread;
    inlayi_transport transport;
    rank_info rank_info;
    bool in_full;
    const void *offer;
    layout layout;
    inlay_status status;
} member;

static member members[RANKS];
static pthread_barrier_t barrier;

static void offer(member *me, const void *data) {
    me->offer = data;
    pthread_barrier_wait(&barrier);
}

static inlay_status reduce(void *me, inlayi_reduction reduction, void *values, int count) {
    int64_t result[4] = {0};
    offer(me, values);
    for (int i = 0; i < count; i++)
        for (int rank = 0; rank < RANKS; rank++) {
            int64_t value = ((const int64_t *)members[rank].offer)[i];
            bool adds = rank == 0 || reduction == INLAYI_SUM_INT64;
            result[i] = adds ? result[i] + value : inlayi_min(result[i], value);
        }
    pthread_barrier_wait(&barrier);
    memcpy(values, result, (size_t)count * sizeof *result);
    return inlay_ok();
}

static inlay_status broadcast(void *me, void *data, int bytes, int root) {
    offer(me, data);
    if (me != &members[root])
        memcpy(data, members[root].offer, (size_t)bytes);
    pthread_barrier_wait(&barrier);
    return inlay_ok();
}

static inlay_status node_gather(void *me, const void *mine, int bytes, void *all) {
    int first = ((member *)me)->transport.rank % NODES;
    offer(me, mine);
    memcpy(all, members[first].offer, (size_t)bytes);
    memcpy((char *)all + bytes, members[NODES + first].offer, (size_t)bytes);
    pthread_barrier_wait(&barrier);
    return inlay_ok();
}

static void *take_part(void *argument) {
    member *me = argument;
    me->status = layout_gather(&me->transport, &me->rank_info, me->in_full, &me->layout);
    return NULL;
}

// The first `odd` nodes each differ in their cores. The last leaves a GPU idle.
static layout gather(int odd, bool in_full) {
    static const inlayi_transport_ops ops = {
        .reduce = reduce, .broadcast = broadcast, .node_gather = node_gather};
    pthread_barrier_init(&barrier, NULL, RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        member *me = &members[rank];
        int host = rank % NODES, local = rank / NODES;
        *me = (member){
            .transport = {&ops, me, rank, RANKS, local, .node_size = 2},
            .rank_info = make_rank_info(rank, 1, local ? "1" : "0", host == NODES - 1 ? "Ab" : "A"),
            .in_full = in_full};
        me->rank_info.devices[1].identity += 1000 * (uint64_t)host;
        if (host < odd && local)
            cores_add(&me->rank_info.cores, 2 + host);
        snprintf(me->rank_info.host, sizeof me->rank_info.host, "n%d", host);
        assert_int_equal(pthread_create(&me->thread, NULL, take_part, me), 0);
    }
    for (int rank = 0; rank < RANKS; rank++)
        pthread_join(members[rank].thread, NULL);
    for (int rank = 0; rank < RANKS; rank++)
        assert_ok(members[rank].status);
    for (int rank = 1; rank < RANKS; rank++)
        layout_free(&members[rank].layout);
    pthread_barrier_destroy(&barrier);
    return members[0].layout;
}

CASE(a_large_job_folds_like_nodes_and_puts_warnings_first) {
    layout found = gather(0, false);
    assert_true(found.node_count == 2 && found.omitted == 0);
    assert_string_equal(name_node(&found.nodes[0]).text, "n35");
    assert_string_equal(name_node(&found.nodes[1]).text, "n0 and 34 more like it");
    layout_free(&found);
}

CASE(nodes_that_are_left_out_are_counted) {
    layout found = gather(20, false);
    assert_int_equal(found.node_count, MOST_NODES_FOLDED);
    assert_int_equal(found.omitted, NODES - MOST_NODES_FOLDED);
    layout_free(&found);
}

CASE(in_full_every_rank_is_listed) {
    layout found = gather(0, true);
    assert_true(found.node_count == NODES && found.omitted == 0);
    for (int rank = 0; rank < RANKS; rank++)
        assert_int_equal(found.nodes[rank % NODES].rank_infos[rank / NODES].rank, rank);
    layout_free(&found);
}

int main(void) {
    const struct CMUnitTest cases[] = {
        cmocka_unit_test(sound_layouts_get_no_warning),
        cmocka_unit_test(more_workers_than_cores),
        cmocka_unit_test(shared_cores_while_others_are_free),
        cmocka_unit_test(shared_and_idle_gpus),
        cmocka_unit_test(a_full_node_gets_each_warning_once),
        cmocka_unit_test(a_large_job_folds_like_nodes_and_puts_warnings_first),
        cmocka_unit_test(nodes_that_are_left_out_are_counted),
        cmocka_unit_test(in_full_every_rank_is_listed),
    };
    return cmocka_run_group_tests(cases, NULL, NULL);
}
