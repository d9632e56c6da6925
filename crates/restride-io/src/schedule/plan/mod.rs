//! Choosing how a chain is cut into boxes. It needs no file.
//!
//! | file | job |
//! |---|---|
//! | `passes`, `sweep`, `print` | the result, which is plain data |
//! | `estimate`, `chunked`, `sources` | what a choice of boxes would cost |
//! | `search` | the cheapest boxes |
//! | `route` | whether to go by way of scratch |

mod chunked;
pub(crate) mod estimate;
pub(crate) mod passes;
mod print;
pub(crate) mod route;
mod search;
pub(crate) mod sources;
pub(crate) mod sweep;
