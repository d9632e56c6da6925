//! Conversions with `ndarray`.
