//! Takes the needless Transposes out of ONNX models.
//!
//! Layouts are chosen over the whole graph, so that the Transposes that remain move as few bytes as
//! possible. The result computes the same function with standard operators.
//!
//! ```no_run
//! let report = restride_onnx::Optimizer::new().optimize("model.onnx", "lean.onnx")?;
//! println!("{} Transposes, down from {}", report.after.transposes, report.before.transposes);
//! # Ok::<(), restride_onnx::Error>(())
//! ```

mod error;
mod family;
mod infer;
mod model;
mod optimizer;
mod order;
mod report;
mod rewrite;
mod rules;
mod solver;

pub use self::error::{Error, ErrorKind, Result};
pub use self::optimizer::Optimizer;
pub use self::report::{Remaining, Report, Totals};
