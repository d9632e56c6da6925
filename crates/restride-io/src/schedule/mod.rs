//! Running a chain between files in bounded memory.
//!
//! `plan` cuts the output into boxes, and needs no file. `run` takes each box through three stages
//! that overlap:
//!
//! ```text
//! source ──load──► packed region ──kernels──► packed box ──store──► destination
//! ```
//!
//! Only the first and the last stage know where the bytes live. A source implements `Source` for the
//! run, and `ReadCost` for the planner. `docs/out-of-core.md` has more.

pub(crate) mod chunks;
pub(crate) mod grid;
pub(crate) mod memory;
pub(crate) mod plan;
pub(crate) mod run;
#[cfg(test)]
mod tests;
pub(crate) mod tuning;
