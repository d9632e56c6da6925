//! The passes that change a graph.

mod builder;
mod editor;
pub(crate) mod functions;
pub(crate) mod fuse;
pub(crate) mod interface;
pub(crate) mod layouts;
mod variants;
mod weights;

pub(crate) use self::editor::Editor;
