// What every test uses: cmocka, assertions on statuses, and repeatable random numbers.
#ifndef INLAY_TESTS_SUPPORT_TEST_H
#define INLAY_TESTS_SUPPORT_TEST_H

#include <inlay/status.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

// Fails the test, printing the status's message, unless the call succeeded.
#define assert_ok(call) assert_fails_at(call, #call, INLAY_OK, NULL, __FILE__, __LINE__)

// assert_fails(call, code, "word", ...): fails the test unless the call gave that code, with a
// message that holds every one of the words. Pass "" to accept any message but an empty one.
#define assert_fails(call, code, ...)                                                              \
    assert_fails_at(call, #call, code, (const char *const[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)

// cmocka does not declare that _fail never returns, and static analysis needs to know.
__attribute__((noreturn)) static inline void fail_at(const char *file, int line) {
    _fail(file, line);
    __builtin_trap();
}

static inline void assert_fails_at(inlay_status status, const char *call, inlay_code code,
                                   const char *const *words, const char *file, int line) {
    if (status.code != code) {
        print_error("%s gave code %d, not %d: %s\n", call, (int)status.code, (int)code,
                    status.message);
        fail_at(file, line);
    }
    for (; words && *words; words++)
        if (!status.message[0] || !strstr(status.message, *words)) {
            print_error("%s does not say \"%s\" in: %s\n", call, *words, status.message);
            fail_at(file, line);
        }
}

// The SplitMix64 generator: `random_state random = {seed};`. Any seed will do.
typedef struct random_state {
    uint64_t value;
} random_state;

static inline uint64_t random_bits(random_state *state) {
    uint64_t bits = state->value += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// An integer from `low` to `high`, both included.
static inline int random_between(random_state *state, int low, int high) {
    return low + (int)(random_bits(state) % (uint64_t)(high - low + 1));
}

// A real number in [-1, 1).
static inline double random_real(random_state *state) {
    return (double)(random_bits(state) >> 11) * 0x1p-52 - 1;
}

#endif
