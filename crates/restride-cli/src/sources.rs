//! The inputs of `convert`, and whether they fit together.

use std::collections::{BTreeSet, HashSet};

use restride::internal::{Names, axis_named};
use restride_io::{ArrayFile, Role, StoredArray};

use crate::failure::{Failure, Result};
use crate::steps::Join;
use crate::values::Axis;

pub(crate) struct Sources {
    /// There is at least one, and several only with a join.
    pub files: Vec<ArrayFile>,
    pub join: Option<Join>,
    /// What the user calls the axes of the arrays that have so many.
    pub dims: Option<Names>,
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

    /// A name or none for each axis of an array.
    pub fn names_of(&self, array: &StoredArray) -> Names {
        let rank = array.shape().len();
        let given = self.dims.as_deref().filter(|dims| dims.len() == rank);
        given.or(array.dimension_names()).map_or_else(|| vec![None; rank], <[_]>::to_vec)
    }

    /// The names that the axes of the first input's arrays have, each once.
    pub fn all_names(&self) -> Names {
        let all = self.first().arrays().iter().flat_map(|array| self.names_of(array));
        BTreeSet::from_iter(all.filter(Option::is_some)).into_iter().collect()
    }

    /// Refuses names for axes that suit no array, and a join along an axis that none has.
    pub fn check_dims(&self) -> Result {
        let arrays = self.first().arrays();
        let suits = |dims: &&Names| arrays.iter().any(|array| array.shape().len() == dims.len());
        if let Some(dims) = self.dims.as_ref().filter(|dims| !suits(dims)) {
            let count = dims.len();
            return Err(Failure::failed(format_args!(
                "--dims has {count} names, and no array has so many axes"
            )));
        }
        if let Some(Join::Concatenate(Axis::Named(name))) = &self.join {
            axis_named(&self.all_names(), name)
                .map_err(|error| Failure::from(error).within("--concatenate"))?;
        }
        Ok(())
    }

    /// Whether a join by name takes one array of a group from the first input alone. It is an error unless
    /// the others then have the same.
    pub fn is_shared(&self, parts: &[StoredArray], role: Role) -> Result<bool> {
        let (first, name) = (&parts[0], parts[0].name().unwrap_or_default());
        let is_shared = match &self.join {
            Some(Join::Concatenate(Axis::Named(axis))) => {
                !self.names_of(first).iter().flatten().any(|own| own == axis)
            }
            Some(Join::Stack(Axis::Named(axis), _)) => {
                role == Role::Coordinate && name.rsplit('/').next() != Some(axis)
            }
            _ => false,
        };
        for other in parts[1..].iter().filter(|_| is_shared) {
            if !first.has_same_elements(other)? {
                let path = other.path().display();
                let reason = "differs from the first input's, and has no axis to be joined along";
                return Err(Failure::failed(format_args!("{path}: array {name:?} {reason}"))
                    .hint("--exclude leaves it out"));
            }
        }
        Ok(is_shared)
    }

    /// Refuses to join name by name if an array or a coordinate's meaning would be lost.
    pub fn check_names(&self, excluded: &HashSet<&str>) -> Result {
        let Some(join) = &self.join else { return Ok(()) };
        for file in &self.files {
            for (array, role) in file.arrays().iter().zip(file.roles()) {
                let (path, name) = (array.path().display(), array.name().unwrap_or_default());
                let reason = match role {
                    _ if excluded.contains(name) => continue,
                    Role::Coordinate if join.name().is_none() => {
                        "is a coordinate, so one axis number cannot join this group: name the axis"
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
