//! The passes that change a graph.

mod builder;
mod editor;
pub(crate) mod functions;
pub(crate) mod interface;
pub(crate) mod layouts;
mod variants;
pub(crate) mod weights;

pub(crate) use self::editor::Editor;
