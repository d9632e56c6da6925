//! What a file's headers say of one array.

use std::sync::Arc;

use restride::Order;

use super::chunked::ChunkedArray;
use crate::error::ErrorKind;
use crate::formats::descr::Descr;
use crate::store::archive::ZipMember;

/// What the headers say of an array. The file was long enough for it when it was opened.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: Option<String>,
    pub descr: Descr,
    pub shape: Vec<usize>,
    pub order: Order,
    /// Where the elements start in the file, unless they are deflated.
    pub offset: u64,
    pub byte_len: u64,
    pub member: Option<ZipMember>,
    pub store: Option<Arc<ChunkedArray>>,
}

impl Entry {
    /// An array among others whose header or metadata cannot be read.
    pub fn unreadable(name: &str, defect: &ErrorKind) -> Self {
        Self {
            name: Some(name.to_owned()),
            descr: Descr::unknown(defect),
            shape: Vec::new(),
            order: Order::C,
            offset: 0,
            byte_len: 0,
            member: None,
            store: None,
        }
    }
}
