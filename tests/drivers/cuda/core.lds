/* Binds the BLAS and the compiler to this copy of the core, whichever other is loaded. */
SIMULATED_CUDA { global: sim_*; };
