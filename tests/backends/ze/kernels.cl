// For backend_test.c. REAL is float or double.

// A null `addend` adds nothing.
kernel void scale(global REAL *x, REAL factor, long offset, global const REAL *addend) {
    size_t i = get_global_id(0) + offset;
    x[i] = x[i] * factor + (addend ? *addend : 0);
}
