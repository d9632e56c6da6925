//! The inputs of `convert`, and whether they fit together.

use std::collections::HashSet;

use restride_io::{ArrayFile, Role, StoredArray};

use crate::failure::{Failure, Result};
use crate::steps::Join;

pub(crate) struct Sources {
    /// There is at least one, and several only with a join.
    pub files: Vec<ArrayFile>,
    pub join: Option<Join>,
}

impl Sources {
    /// The output takes its metadata from this.
    pub fn first(&self) -> &ArrayFile {
        &self.files[0]
    }

    /// Whether every input is a file of named arrays.
    pub fn have_names(&self) -> bool {
        self.files.iter().all(ArrayFile::has_names)
    }

    /// An array of the first input, and those of its name in the others.
    pub fn parts(&self, array: &StoredArray) -> Result<Vec<StoredArray>> {
        let others = self.files[1..].iter().map(|file| Ok(file.array(array.name())?));
        [Ok(array.clone())].into_iter().chain(others).collect()
    }

    /// Refuses to join name by name if an array or a coordinate's meaning would be lost.
    pub fn check_names(&self, excluded: &HashSet<&str>) -> Result {
        if self.join.is_none() {
            return Ok(());
        }
        for file in &self.files {
            for (array, role) in file.arrays().iter().zip(file.roles()) {
                let (path, name) = (array.path().display(), array.name().unwrap_or_default());
                let reason = match role {
                    _ if excluded.contains(name) => continue,
                    Role::Coordinate => {
                        "is a coordinate, so one axis number cannot join this group"
                    }
                    _ if self.first().array(array.name()).is_err() => "is not in the first input",
                    _ => continue,
                };
                let failure = Failure::failed(format_args!("{path}: array {name:?} {reason}"));
                return Err(failure.hint("--name picks one array"));
            }
        }
        Ok(())
    }

    /// A line for the user, if a later input has something beside its arrays that the first lacks.
    pub fn warning(&self) -> Option<&'static str> {
        let first = self.first();
        let has_more = |file: &ArrayFile| {
            (file.metadata(), file.attributes()) != (first.metadata(), first.attributes())
                && !(file.metadata().is_empty() && matches!(file.attributes(), None | Some("{}")))
                || file.other_members().next().is_some()
        };
        let line = "warning: the metadata and the members that are not arrays come from the first input alone";
        self.files[1..].iter().any(has_more).then_some(line)
    }
}
