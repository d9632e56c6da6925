//! Stores on a file system.
//!
//! | file | job |
//! |---|---|
//! | `json`, `list` | finding a store's arrays and groups |
//! | `version2`, `element`, `record`, `format` | what an array's metadata means |
//! | `read`, `watch`, `decode`, `codecs`, `shard` | its chunks, for the scheduler |
//! | `choose`, `new_array`, `downgrade` | the chunks, codec and metadata of a new array |
//! | `conventions` | the attributes that follow its steps |
//! | `write`, `encode` | its chunks, from the scheduler |
//! | `plan`, `joining`, `replace` | where a new store goes, and whether it may |
//! | `new_store`, `documents`, `side_files` | its nodes, their metadata, and its other files |
//! | `pending` | a folder that appears only when it is complete |
//!
//! The `zarrs` crate checks metadata, and knows fill values and codecs. Its codecs return a new
//! vector of whatever size the data asks for, so chunks are decoded without it, mostly
//! straight into the scheduler's buffers.

mod choose;
mod codecs;
mod conventions;
mod decode;
mod documents;
mod downgrade;
mod element;
mod encode;
mod format;
mod joining;
mod json;
mod library;
mod list;
mod new_array;
mod new_store;
mod pending;
mod plan;
mod read;
mod record;
mod replace;
mod shard;
mod side_files;
mod version2;
mod watch;
mod write;

pub(crate) use self::conventions::markers;
pub(crate) use self::list::{find, list, list_root};
pub(crate) use self::new_array::NewArray;
pub(crate) use self::plan::StorePlan;
pub(crate) use self::read::Chunks;
pub(crate) use self::side_files::side_files;
