//! Files and folders, whatever their format: reading and writing ranges of them, noticing that they
//! change, and publishing them atomically.
//!
//! | file | job |
//! |---|---|
//! | `storage`, `cursor` | bytes by position |
//! | `chunks` | arrays that are read and written chunk by chunk |
//! | `output`, `failure` | where a copy's elements go, and how a copy fails |
//! | `archive` | the members of a zip archive |
//! | `input`, `stamp`, `descriptors` | an open input, and whether it is still the same |
//! | `copies` | decoded copies of parts of an input |
//! | `pending`, `access`, `lock` | a new file that takes its name only when it is complete |
//! | `file_set` | new files that replace others in a folder, all or none |
//! | `remote` | objects on a server |
//! | `per_process` | caches that survive a fork |

pub(crate) mod access;
pub(crate) mod archive;
pub(crate) mod chunks;
pub(crate) mod copies;
pub(crate) mod cursor;
pub(crate) mod descriptors;
pub(crate) mod failure;
pub(crate) mod file_set;
pub(crate) mod input;
pub(crate) mod lock;
pub(crate) mod output;
pub(crate) mod pending;
pub(crate) mod per_process;
pub(crate) mod remote;
pub(crate) mod stamp;
pub(crate) mod storage;
