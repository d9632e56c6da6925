//! Radices.
