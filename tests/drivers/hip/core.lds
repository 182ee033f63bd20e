/* Binds the BLAS and the compiler to this copy of the core, whichever other is loaded. */
SIMULATED_HIP { global: sim_*; };
