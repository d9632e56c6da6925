//! An ONNX model as messages: reading, writing and plain edits, with no notion of layout.

mod external;
mod file;
pub(crate) mod graph;
mod node;
mod opsets;
mod output;
mod tensor;

#[allow(missing_docs, clippy::all, reason = "generated from schema.proto")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/generated/mod.rs"));
}

pub(crate) use self::external::Folder;
pub(crate) use self::generated::schema::*;
pub(crate) use self::output::Output;
pub(crate) use self::tensor::Element;
