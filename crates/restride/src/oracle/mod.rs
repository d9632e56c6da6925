//! Random chains of steps, checked against a naive eager model.
