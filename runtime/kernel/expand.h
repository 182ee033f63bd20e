// What the macros of <inlay/kernel.h> expand to.
//
// Each entry of a list becomes a tuple, (kind, type, name, detail, row of the table...), and
// INLAYI_EACH applies a pass to every tuple. The public macros turn the user's words into strings
// themselves, before any macro in them expands, so that no expansion of a system header's macro
// reaches a GPU. Names that are made from the user's begin with inlayi_user_ and a role, as in
// inlayi_user_item_, so they cannot clash with the library's.
#ifndef INLAYI_KERNEL_EXPAND_H
#define INLAYI_KERNEL_EXPAND_H

#include "walk.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses,readability-non-const-parameter): the user's declarators

#define INLAYI_KEEP(...) __VA_ARGS__
#define INLAYI_SKIP(...)
#define INLAYI_PASTE(a, b) a##b

// A kind picks its column from a filter's row, which says whether a piece of code is kept for it.
#define INLAYI_AN_INDEX(index, value, ld, buffer, reduction, text) INLAYI_##index
#define INLAYI_A_VALUE(index, value, ld, buffer, reduction, text) INLAYI_##value
#define INLAYI_AN_LD(index, value, ld, buffer, reduction, text) INLAYI_##ld
#define INLAYI_A_BUFFER(index, value, ld, buffer, reduction, text) INLAYI_##buffer
#define INLAYI_A_REDUCTION(index, value, ld, buffer, reduction, text) INLAYI_##reduction
#define INLAYI_A_TEXT(index, value, ld, buffer, reduction, text) INLAYI_##text
#define INLAYI_PADDING(...) INLAYI_SKIP

#define INLAYI_IF_LISTED(kind)    kind(KEEP, KEEP, KEEP, KEEP, KEEP, KEEP)
#define INLAYI_IF_PARAMETER(kind) kind(KEEP, KEEP, KEEP, KEEP, KEEP, SKIP)
#define INLAYI_IF_MEMBER(kind)    kind(KEEP, KEEP, SKIP, SKIP, SKIP, SKIP)
#define INLAYI_IF_INDEX(kind)     kind(KEEP, SKIP, SKIP, SKIP, SKIP, SKIP)
#define INLAYI_IF_POINTER(kind)   kind(SKIP, SKIP, SKIP, KEEP, KEEP, SKIP)
#define INLAYI_IF_REDUCTION(kind) kind(SKIP, SKIP, SKIP, SKIP, KEEP, SKIP)

#define INLAYI_TYPE_ROW(type, text) text, INLAYI_NUMBER(type), sizeof(type), __alignof__(type)
#define INLAYI_NO_TYPE_ROW "", INLAY_UNTYPED, 0, 0
#define INLAYI_LIST_INDEX(index, extent, index_text, text)                                         \
    (INLAYI_AN_INDEX, int64_t, extent, index,                                                      \
     INLAYI_EXTENT, text, index_text, INLAYI_TYPE_ROW(int64_t, "int64_t"))
#define INLAYI_LIST_VALUE(type, name, type_text, text)                                             \
    (INLAYI_A_VALUE, type, name, , INLAYI_VALUE, text, "", INLAYI_TYPE_ROW(type, type_text))
#define INLAYI_LIST_LD(name, text)                                                                 \
    (INLAYI_AN_LD, int64_t, name, , INLAYI_LD, text, "", INLAYI_TYPE_ROW(int64_t, "int64_t"))
#define INLAYI_LIST_BUFFER(role, type, qualifier, name, type_text, text)                           \
    (INLAYI_A_BUFFER, type qualifier, name, , role, text, "", INLAYI_TYPE_ROW(type, type_text))
#define INLAYI_LIST_REDUCTION(role, type, name, type_text, text)                                   \
    (INLAYI_A_REDUCTION, type, name, role, role, text, "", INLAYI_TYPE_ROW(type, type_text))
#define INLAYI_LIST_HELPERS(name)                                                                  \
    (INLAYI_A_TEXT, , , , INLAYI_HELPERS, #name, inlayi_user_helpers_##name, INLAYI_NO_TYPE_ROW)
#define INLAYI_LIST_MACRO(head, ...)                                                               \
    (INLAYI_A_TEXT, , , , INLAYI_MACRO, head, #__VA_ARGS__, INLAYI_NO_TYPE_ROW)

// C guarantees string literals of only 4095 characters, hence __extension__.
#define INLAYI_KEEP_HELPERS(name, text)                                                            \
    __extension__ static const char inlayi_user_helpers_##name[] __attribute__((unused)) = text

// The list is padded to 33 tuples, and the last must be padding.
#define INLAYI_PAD_1 (INLAYI_PADDING, , , , )
#define INLAYI_PAD_4 INLAYI_PAD_1, INLAYI_PAD_1, INLAYI_PAD_1, INLAYI_PAD_1
#define INLAYI_PAD_16 INLAYI_PAD_4, INLAYI_PAD_4, INLAYI_PAD_4, INLAYI_PAD_4
#define INLAYI_EACH(pass, list)                                                                    \
    INLAYI_EACH_PADDED(pass, INLAYI_KEEP list, INLAYI_PAD_16, INLAYI_PAD_16, ~)
#define INLAYI_EACH_PADDED(...) INLAYI_EACH_OF_32(__VA_ARGS__)
#define INLAYI_EACH_OF_32(P, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p,                       \
                          q, r, s, t, u, v, w, x, y, z, A, B, C, D, E, F, excess, ...)             \
    P a P b P c P d P e P f P g P h P i P j P k P l P m P n P o P p                                \
    P q P r P s P t P u P v P w P x P y P z P A P B P C P D P E P F INLAYI_AS_EXCESS excess

// The passes.
#define INLAYI_AS_EXCESS(kind, ...) INLAYI_IF_LISTED(kind)(a_kernel_lists_at_most_32_entries)
#define INLAYI_AS_ONE_INDEX(kind, ...) INLAYI_IF_INDEX(kind)(+1)
#define INLAYI_AS_ROW(kind, type, name, detail, ...) INLAYI_IF_LISTED(kind)({__VA_ARGS__},)
#define INLAYI_AS_MEMBER(kind, type, name, ...) INLAYI_IF_MEMBER(kind)(type name;)
#define INLAYI_AS_FORMAL(kind, type, name, ...)                                                    \
    INLAYI_IF_PARAMETER(kind)(, type INLAYI_IF_POINTER(kind)(*) name __attribute__((unused)))
#define INLAYI_AS_RESTRICTED(kind, type, name, ...)                                                \
    INLAYI_IF_PARAMETER(kind)(, type INLAYI_IF_POINTER(kind)(*__restrict) name)
#define INLAYI_AS_ACTUAL(kind, type, name, ...) INLAYI_IF_PARAMETER(kind)(, name)
#define INLAYI_AS_ARGUMENT(kind, type, name, ...)                                                  \
    INLAYI_IF_PARAMETER(kind)({&name, sizeof(type INLAYI_IF_POINTER(kind)(*))},)
#define INLAYI_AS_UNPACKED(kind, type, name, ...)                                                  \
    INLAYI_IF_PARAMETER(kind)(                                                                     \
        type INLAYI_IF_POINTER(kind)(*) name;                                                      \
        memcpy(&name, inlayi_next++->value, sizeof(type INLAYI_IF_POINTER(kind)(*)));)
#define INLAYI_AS_INDEX(kind, type, name, index, ...)                                              \
    INLAYI_IF_INDEX(kind)(const int64_t index __attribute__((unused)) = *inlayi_at++;)

// Inside the loop, a reduction's name points to the current item's contribution.
#define INLAYI_AS_START(kind, type, name, role, ...)                                               \
    INLAYI_IF_REDUCTION(kind)(                                                                     \
        type *const inlayi_user_result_##name = name;                                              \
        type inlayi_user_share_##name, inlayi_user_lanes_##name[INLAYI_LANES];                     \
        name = &inlayi_user_share_##name;                                                          \
        INLAYI_TYPED(inlayi_reset, name)(role, name);                                              \
        for (int inlayi_lane = 0; inlayi_lane < INLAYI_LANES; inlayi_lane++)                       \
            inlayi_user_lanes_##name[inlayi_lane] = *name;)
#define INLAYI_AS_STEP(kind, type, name, role, ...)                                                \
    INLAYI_IF_REDUCTION(kind)(                                                                     \
        INLAYI_TYPED(inlayi_combine, name)(role, &inlayi_user_lanes_##name[inlayi_lane], *name);   \
        INLAYI_TYPED(inlayi_reset, name)(role, name);)
#define INLAYI_AS_FINISH(kind, type, name, role, ...)                                              \
    INLAYI_IF_REDUCTION(kind)(                                                                     \
        INLAYI_TYPED(inlayi_combine_lanes, name)(role, inlayi_user_result_##name,                  \
                                                 inlayi_user_lanes_##name, inlayi_start->longest);)

#ifdef __cplusplus
#define INLAYI_STATIC_ASSERT static_assert
#else
#define INLAYI_STATIC_ASSERT _Static_assert
#endif

// The body is a function of its own, so that `return` ends one item.
#define INLAYI_KERNEL_LOOP(name, list, ...)                                                        \
    INLAYI_ALWAYS_INLINE void inlayi_user_item_##name(                                             \
            const int64_t *inlayi_at INLAYI_EACH(INLAYI_AS_FORMAL, list)) {                        \
        INLAYI_EACH(INLAYI_AS_INDEX, list)                                                         \
        { __VA_ARGS__ }                                                                            \
    }                                                                                              \
    INLAYI_ALWAYS_INLINE void inlayi_user_loop_##name(                                             \
            const inlayi_walk *inlayi_start INLAYI_EACH(INLAYI_AS_FORMAL, list)) {                 \
        inlayi_walk inlayi_strip = *inlayi_start;                                                  \
        INLAYI_EACH(INLAYI_AS_START, list)                                                         \
        do {                                                                                       \
            for (int64_t inlayi_lane = 0; inlayi_lane < inlayi_strip.length; inlayi_lane++) {      \
                const int64_t inlayi_at[3] = {inlayi_strip.at[0] + inlayi_lane,                    \
                                              inlayi_strip.at[1], inlayi_strip.at[2]};             \
                inlayi_user_item_##name(inlayi_at INLAYI_EACH(INLAYI_AS_ACTUAL, list));            \
                INLAYI_EACH(INLAYI_AS_STEP, list)                                                  \
            }                                                                                      \
        } while (inlayi_walk_on(&inlayi_strip));                                                   \
        INLAYI_EACH(INLAYI_AS_FINISH, list)                                                        \
    }

// GCC forgets `restrict` in a function that it inlines, so it goes on this function, which is not
// inlined.
#define INLAYI_KERNEL_VERSION(version, formal, name, list)                                         \
    __attribute__((noinline)) INLAYI_VECTORISED static void version##name(                         \
            const inlayi_walk *inlayi_start INLAYI_EACH(formal, list)) {                           \
        inlayi_user_loop_##name(inlayi_start INLAYI_EACH(INLAYI_AS_ACTUAL, list));                 \
    }

// A parameter may have the kernel's own name, so the launcher reaches the kernel through a
// function. The last line is there to take the user's semicolon.
#define INLAYI_KERNEL(name, list, text, ...)                                                       \
    INLAYI_STATIC_ASSERT(0 INLAYI_EACH(INLAYI_AS_ONE_INDEX, list) >= 1 &&                          \
                         0 INLAYI_EACH(INLAYI_AS_ONE_INDEX, list) <= 3,                            \
                         "a kernel lists INLAY_FOR one to three times");                           \
    struct inlayi_user_values_##name { INLAYI_EACH(INLAYI_AS_MEMBER, list) };                      \
    INLAYI_KERNEL_LOOP(name, list, __VA_ARGS__)                                                    \
    INLAYI_KERNEL_VERSION(inlayi_user_plain_, INLAYI_AS_FORMAL, name, list)                        \
    INLAYI_WIDE INLAYI_KERNEL_VERSION(inlayi_user_wide_, INLAYI_AS_RESTRICTED, name, list)         \
    INLAYI_WIDER INLAYI_KERNEL_VERSION(inlayi_user_wider_, INLAYI_AS_RESTRICTED, name, list)       \
    static void inlayi_user_on_cpu_##name(const inlayi_walk *inlayi_start,                         \
                                     const inlay_argument *inlayi_next) {                          \
        INLAYI_EACH(INLAYI_AS_UNPACKED, list)                                                      \
        (inlayi_start->loop == INLAYI_LOOP_WIDER  ? inlayi_user_wider_##name                       \
         : inlayi_start->loop == INLAYI_LOOP_WIDE ? inlayi_user_wide_##name                        \
                                                  : inlayi_user_plain_##name)(                     \
            inlayi_start INLAYI_EACH(INLAYI_AS_ACTUAL, list));                                     \
    }                                                                                              \
    __extension__ static const inlayi_listed inlayi_user_table_##name[] = {                        \
        INLAYI_EACH(INLAYI_AS_ROW, list)};                                                         \
    __extension__ static const inlay_kernel name = {                                               \
        #name, {"inlayi_kernel_" #name, text, inlayi_user_table_##name,                            \
                INLAYI_LENGTH(inlayi_user_table_##name), sizeof(struct inlayi_user_values_##name), \
                inlayi_user_on_cpu_##name}};                                                       \
    INLAYI_ALWAYS_INLINE const inlay_kernel *inlayi_user_itself_##name(void) { return &name; }     \
    __attribute__((unused)) static inline inlay_status inlayi_user_launch_##name(                  \
            inlay_stream inlayi_on INLAYI_EACH(INLAYI_AS_FORMAL, list)) {                          \
        const inlay_argument inlayi_all[] = {INLAYI_EACH(INLAYI_AS_ARGUMENT, list)};               \
        return inlay_launch(inlayi_on, inlayi_user_itself_##name(), inlayi_all,                    \
                            INLAYI_LENGTH(inlayi_all));                                            \
    }                                                                                              \
    struct inlayi_user_values_##name

// NOLINTEND(bugprone-macro-parentheses,readability-non-const-parameter)
// clang-format on

#endif
