//! Stores at a URL.
//!
//! | file | job |
//! |---|---|
//! | `nodes` | fetching the metadata of a store's arrays and groups |
//! | `read` | an array's chunks |
//! | `mirror` | the local copy of a store's metadata, on which a save's rules are checked |
//! | `upload` | a new store's chunks, and then its metadata |

pub(super) mod mirror;
pub(super) mod nodes;
pub(super) mod read;
pub(super) mod upload;
