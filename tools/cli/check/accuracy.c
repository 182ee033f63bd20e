#include "tools/cli/check/accuracy.h"

#include <float.h>
#include <math.h>

long double unit_roundoff(inlay_type type) {
    return is_fp64(type) ? DBL_EPSILON / 2 : FLT_EPSILON / 2;
}

long double least_normal(inlay_type type) {
    return is_fp64(type) ? DBL_MIN : FLT_MIN;
}

bool accuracy_add(accuracy *accuracy, inlay_type type, entry_accuracy entry) {
    // Ignore errors of a few subnormal spacings, where the type has no precision left.
    const long double spacing = 4 * SCALAR_ROUNDINGS * unit_roundoff(type) * least_normal(type);
    const long double noise = (entry.error - spacing) / entry.size;
    const bool is_noisiest = noise > accuracy->noise;
    accuracy->signal = fmaxl(accuracy->signal, entry.value / entry.size);
    accuracy->product = fmaxl(accuracy->product, entry.product / entry.size);
    accuracy->noise = is_noisiest ? noise : accuracy->noise;
    return is_noisiest;
}

bool accuracy_is_too_coarse(const accuracy *accuracy, inlay_type type, long double additions) {
    const long double adding = (SCALAR_ROUNDINGS + 2 * sqrtl(additions)) * unit_roundoff(type);
    return accuracy->noise > COARSE * accuracy->signal ||
           accuracy->noise > COARSE * accuracy->product + adding;
}

void accuracy_append_advice(inlay_status *status, inlay_type type, long double size) {
    append_text(status->message, sizeof status->message,
                "; rounding could explain that, as its terms' sizes add up to %.2Lg. %s", size,
                is_fp64(type)                 ? "Leave out --check to get the result"
                : inlay_type_is_complex(type) ? "Try --type z"
                                              : "Try --type d");
}
