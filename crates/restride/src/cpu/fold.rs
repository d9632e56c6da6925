//! Kernels for reductions.
