// The kernel that module.c loads.
kernel void scale(global float *x, long n) {
    long i = get_global_id(0);
    if (i < n)
        x[i] *= 2;
}
