//! What the inputs hold beside their elements, and an output has no place for.
//!
//! That is a warning, unless the output replaces the input. Then it would be gone, and the save is
//! refused.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use crate::error::{ErrorKind, Quoted};
use crate::format::Format;
use crate::formats::catalog::chunked::Attributes;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::contents::Contents;
use crate::formats::npy::header::MAGIC;
use crate::formats::table;
use crate::store::cursor::read_up_to;
use crate::store::storage::Storage;

/// The names of what is left out, by kind.
pub(super) struct LeftOut {
    format: Format,
    kinds: BTreeMap<&'static str, BTreeSet<String>>,
}

impl LeftOut {
    /// `inputs` are the arrays that the contents are made from, and `metadata` is what a format with a
    /// map of text gets.
    pub fn new(
        contents: &Contents<'_>,
        inputs: &[&StoredArray],
        metadata: &BTreeMap<String, String>,
        format: Format,
    ) -> Result<Self, ErrorKind> {
        let mut left = Self { format, kinds: BTreeMap::new() };
        let (whole, can) = (contents.whole.as_ref(), table::driver(format).capabilities());
        if let Some(whole) = whole.filter(|_| !can.has_other_members) {
            left.add("members that are not arrays", whole.other_members());
        }
        if inputs.iter().copied().any(has_second_array) {
            left.add("the arrays that follow the first in a .npy file", ["all but the first"]);
        }
        if can.is_chunked {
            return Ok(left);
        }
        let is_kept = |key: &str, text: Option<&str>| {
            can.has_metadata
                && text.is_some_and(|text| metadata.get(key).is_some_and(|kept| kept == text))
        };
        let mut add_attributes = |attributes: &Attributes| {
            let lost =
                attributes.values.iter().filter(|(key, value)| !is_kept(key, value.as_str()));
            left.add("attributes", lost.map(|(key, _)| key));
        };
        let groups = whole.iter().flat_map(|whole| &whole.file.groups);
        groups.flat_map(|groups| &groups.attributes).for_each(|(_, own)| add_attributes(own));
        let arrays = || inputs.iter().copied().filter_map(StoredArray::store);
        arrays().for_each(|array| add_attributes(&array.attributes));
        left.add(
            "dimension names",
            arrays().flat_map(|array| array.names.iter().flatten().flatten()),
        );
        if let Some(whole) = whole {
            left.add(
                "side files",
                table::driver(whole.format()).side_files(whole)?.iter().map(|path| path.display()),
            );
        }
        // The text of a Zarr group is among its attributes, or describes no array that is taken out.
        if arrays().next().is_none() {
            let lost = contents.metadata.iter().filter(|(key, text)| !is_kept(key, Some(text)));
            left.add("metadata", lost.map(|(key, _)| key));
        }
        Ok(left)
    }

    pub fn add(&mut self, kind: &'static str, names: impl IntoIterator<Item: ToString>) {
        for name in names {
            self.kinds.entry(kind).or_default().insert(name.to_string());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Refuses to replace an input with a file that has less. `is_alone` says that the output has one
    /// array and nothing else.
    pub fn check_in_place(
        &self,
        inputs: &[&StoredArray],
        path: &Path,
        is_alone: bool,
    ) -> Result<(), ErrorKind> {
        let mut inputs: Vec<_> = inputs.iter().filter(|array| array.store().is_none()).collect();
        // The arrays of one file stand together, so each file is looked at about once.
        inputs.dedup_by_key(|array| std::sync::Arc::as_ptr(&array.file));
        let Some(input) = inputs.into_iter().find(|array| array.file.input.is_at(path)) else {
            return Ok(());
        };
        let file = &input.file;
        let start = if file.format == Format::Raw { 0 } else { input.entry.offset };
        let beside = file
            .input
            .storage()
            .map_err(|_| ErrorKind::Changed)?
            .size()?
            .saturating_sub(start + input.byte_len());
        let lost = match file.format {
            Format::Npy | Format::Raw if beside > 0 => {
                format!("the {beside} bytes beside its array")
            }
            _ if is_alone && (file.array_count > 1 || !file.others().is_empty()) => {
                "its other members, which stay if the array is saved by name in the same format"
                    .to_owned()
            }
            _ if !self.is_empty() => format!("what the output cannot hold ({self})"),
            _ => return Ok(()),
        };
        Err(ErrorKind::Unsupported(format!(
            "replacing the input would lose {lost}; write to another file"
        )))
    }
}

/// Several calls of `numpy.save` on one open file put their arrays end to end.
fn has_second_array(array: &StoredArray) -> bool {
    let end = array.entry.offset + array.byte_len();
    let follows = |file: &dyn Storage| {
        read_up_to(file, end, MAGIC.len() as u64).is_ok_and(|next| next == MAGIC)
    };
    array.file.format == Format::Npy && array.file.input.storage().is_ok_and(|file| follows(&*file))
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 3;
        write!(f, ".{} has no place", self.format.name())?;
        for (number, (kind, names)) in self.kinds.iter().enumerate() {
            let quoted: Vec<_> =
                names.iter().take(SHOWN).map(|name| Quoted(name).to_string()).collect();
            let nor = if number == 0 { "" } else { "; nor" };
            write!(f, "{nor} for {kind}; left out: {}", quoted.join(", "))?;
            if names.len() > SHOWN {
                write!(f, " and {} more", names.len() - SHOWN)?;
            }
        }
        Ok(())
    }
}
