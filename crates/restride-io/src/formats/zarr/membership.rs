//! Whether new arrays fit the store that they join, or in which they replace others.
//!
//! In a tree of datasets, a group inherits the axes and the coordinates of the groups above it. So an
//! array is checked against its own group, those above it and those below.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use super::conventions::ome;
use super::documents::{groups_holding, is_group, path_in};
use super::json::{Node, Object};
use super::remote::nodes;
use super::{documents, labels, list};
use crate::error::{ErrorKind, Quoted};
use crate::format::Format;
use crate::formats::catalog::chunked::{is_store, metadata_file};
use crate::formats::catalog::entry::Entry;
use crate::formats::catalog::listing::{Headers, Listing, Opened};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::dataset;
use crate::formats::dataset::{ALONE, Member};
use crate::store::input::InputFile;
use crate::store::pending::{HIDDEN_PREFIX, folder_of};
use crate::store::remote::stage::seen_from;
use crate::store::stamp::Stamp;

/// Checks that readers understand the store as before once `new` is the array in `folder`.
pub(super) fn check(folder: &Path, new: &Member<'_>) -> Result<(), ErrorKind> {
    if !is_group(folder_of(folder)) {
        return Ok(());
    }
    check_types(folder, std::slice::from_ref(new))?;
    let mut in_image = false;
    for group in groups_holding(folder) {
        let (levels, path) = (ome::levels_of(attributes_of(group)), path_in(group, folder));
        in_image |= !levels.is_empty();
        if levels.contains(&path) && !fits_level(folder, new) {
            return Err(ome::refusal(&path));
        }
    }
    // The levels of an image share the names of their axes, and not the lengths.
    if in_image { Ok(()) } else { Relatives::around(folder_of(folder))?.check(folder, new) }
}

/// Checks the arrays of a group that will be at `target` against the groups above it.
pub(super) fn check_group(target: &Path, members: &[Member<'_>]) -> Result<(), ErrorKind> {
    if !is_group(folder_of(target)) {
        return Ok(());
    }
    check_types(target, members)?;
    if groups_holding(target).any(|group| !ome::levels_of(attributes_of(group)).is_empty()) {
        return Ok(());
    }
    let above = Relatives::default().and_above(target)?;
    members.iter().try_for_each(|member| above.check(&target.join(member.name), member))
}

/// zarr-python opens no array of a consolidated group, and xarray none of a dataset, if one has a
/// type that NumPy lacks.
fn check_types(folder: &Path, members: &[Member<'_>]) -> Result<(), ErrorKind> {
    let Some(new) = members.iter().find(|member| member.has_foreign_type()) else { return Ok(()) };
    let group = Variables::of(folder_of(folder))?;
    let is_dataset =
        group.is_some_and(|group| dataset::is_dataset(&Vec::from_iter(&group.members())));
    let is_consolidated = |group| {
        Node::read(group).ok().flatten().is_some_and(|own| documents::is_consolidated(group, &own))
    };
    if !is_dataset && !groups_holding(folder).any(is_consolidated) {
        return Ok(());
    }
    Err(ErrorKind::Unsupported(format!(
        "zarr-python has no type {} for {}, and could no longer open the other arrays; {ALONE}",
        new.descr,
        Quoted(new.name)
    )))
}

fn attributes_of(group: &Path) -> Object {
    documents::read(group)
        .and_then(|own| own["attributes"].as_object().cloned())
        .unwrap_or_default()
}

/// A level may be written for the first time, or get other values at the same positions.
fn fits_level(folder: &Path, new: &Member<'_>) -> bool {
    let Some(old) = array_in(folder) else { return true };
    let keeps_names = old.dimension_names().is_none_or(|names| Some(names) == new.names.as_deref());
    old.shape() == new.shape
        && keeps_names
        && (source_folder(new, folder).as_deref() != Some(folder) || new.is_unmoved())
}

/// The folder of a member's source, in the terms of the store that has `here`.
pub(super) fn source_folder<'a>(member: &Member<'a>, here: &Path) -> Option<Cow<'a, Path>> {
    Some(seen_from(&member.stored?.store()?.zarr().folder, here))
}

fn array_in(folder: &Path) -> Option<StoredArray> {
    (is_store(folder) && !is_group(folder)).then(|| open_array(folder))?
}

/// The arrays of one group, each with its path in the store. All name their axes.
struct Variables {
    folder: PathBuf,
    path: String,
    attributes: Object,
    arrays: Vec<(String, StoredArray)>,
    /// The folders in it that are groups.
    groups: Vec<PathBuf>,
}

impl Variables {
    /// There are none if an array has an axis without a name. That ends the search, so adding to a
    /// plain group costs the same however many arrays it has.
    fn of(folder: &Path) -> Result<Option<Self>, ErrorKind> {
        let (path, mut arrays, mut groups) = (path_in_store(folder), Vec::new(), Vec::new());
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(HIDDEN_PREFIX) {
                continue;
            }
            match array_in(&entry.path()) {
                Some(array) if Member::stored(&name, &array).dimensions().is_none() => {
                    return Ok(None);
                }
                Some(array) => arrays.push((dataset::join(&path, &name), array)),
                None if entry.file_type()?.is_dir() && is_group(&entry.path()) => {
                    groups.push(entry.path());
                }
                None => {}
            }
        }
        arrays.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Some(Self {
            folder: folder.to_owned(),
            path,
            attributes: attributes_of(folder),
            arrays,
            groups,
        }))
    }

    fn members(&self) -> Vec<Member<'_>> {
        self.arrays.iter().map(|(name, array)| Member::stored(name, array)).collect()
    }
}

/// The root of the store that a path, which need not exist yet, lies in.
fn root_of(path: &Path) -> &Path {
    let nearest = path.ancestors().find(|own| is_group(own)).unwrap_or(path);
    groups_holding(nearest).last().unwrap_or(nearest)
}

fn path_in_store(path: &Path) -> String {
    path_in(root_of(path), path)
}

/// The datasets that share axes with a group.
#[derive(Default)]
struct Relatives(Vec<Variables>);

impl Relatives {
    /// These, and the groups that hold a path.
    fn and_above(mut self, path: &Path) -> Result<Self, ErrorKind> {
        for group in groups_holding(path) {
            Variables::of(group)?.into_iter().for_each(|own| self.admit(own));
        }
        Ok(self)
    }

    /// The group, and those above and below it.
    fn around(group: &Path) -> Result<Self, ErrorKind> {
        let mut found = Self::default();
        let Some(own) = Variables::of(group)? else { return Ok(found) };
        let mut below = own.groups.clone();
        found.admit(own);
        found = found.and_above(group)?;
        let mut others = Vec::new();
        while let Some(folder) = below.pop() {
            let Some(own) = Variables::of(&folder)? else { continue };
            below.extend(own.groups.iter().cloned());
            others.extend(found.fits(&own).then_some(own));
        }
        found.0.extend(others);
        Ok(found)
    }

    /// A group that does not fit the others already is opened on its own, and never as their tree.
    fn fits(&self, group: &Variables) -> bool {
        let own = group.members();
        let others: Vec<_> = self.0.iter().flat_map(Variables::members).collect();
        dataset::is_dataset(&Vec::from_iter(&own))
            && dataset::misfit(own.iter().chain(&others)).is_none()
    }

    fn admit(&mut self, group: Variables) {
        if self.fits(&group) {
            self.0.push(group);
        }
    }

    fn check(&self, folder: &Path, new: &Member<'_>) -> Result<(), ErrorKind> {
        let is_in_dataset = self.0.iter().any(|own| own.folder == folder_of(folder));
        if self.0.is_empty() || (!is_in_dataset && new.dimensions().is_none()) {
            return Ok(());
        }
        let name = path_in_store(folder);
        let new = &Member { name: &name, names: new.names.clone(), ..*new };
        let mut members = Vec::new();
        for own in self.0.iter().map(Variables::members) {
            let others = own.iter().filter(|member| member.name != name);
            if let Some(reason) = dataset::misfit(others.chain([new])) {
                return Err(dataset::unreadable(&reason));
            }
            members.extend(own);
        }
        let attributes = self.0.iter().map(|own| (&*own.path, &own.attributes));
        let coordinates = dataset::coordinates(&members, attributes);
        members.retain(|member| member.name != name);

        let source = source_folder(new, folder);
        let is_from_here = source.is_some_and(|source| folder_of(&source) == folder_of(folder));
        if is_from_here {
            let mapping = new.attribute("grid_mapping").and_then(|name| name.as_str());
            let mapping = mapping.map(|own| dataset::join(dataset::split(&name).0, own));
            let mapping = members.iter().find(|member| Some(member.name) == mapping.as_deref());
            dataset::check_geotransform(new, mapping, None)?;
        }
        let dimensions = new.dimensions().unwrap_or_default();
        for (axis, dimension, _) in new.stored_axes() {
            let has_axis = |other: &&Member<'_>| other.stored_axes().any(|own| own.1 == dimension);
            let moves = is_from_here && !new.keeps(axis);
            if let Some(other) = members.iter().find(has_axis)
                && moves
                && coordinates.contains(&name)
            {
                return Err(dataset::parted(other.name, &name, dimension));
            }
            // An axis that an index has removed is not labelled wrongly.
            let labels = |other: &&Member<'_>| {
                has_axis(other)
                    && coordinates.contains(other.name)
                    && dimensions.contains(&dimension)
            };
            let is_apart = |here: &&Member<'_>| {
                moves || (!is_from_here && has_other_labels(new, axis, here) == Some(true))
            };
            if let Some(coordinate) = members.iter().filter(labels).find(is_apart) {
                return Err(dataset::parted(&name, coordinate.name, dimension));
            }
        }
        Ok(())
    }
}

/// Whether a coordinate gives the positions of `new` other labels than its namesake beside the source.
fn has_other_labels(new: &Member<'_>, axis: usize, coordinate: &Member<'_>) -> Option<bool> {
    let name = dataset::split(coordinate.name).1;
    let source = new.stored?.store()?.zarr();
    let old = match &source.served {
        Some(served) => {
            let (url, entry) = nodes::beside(&served.url, name)?;
            alone(InputFile::at_url(&url, None), entry)?
        }
        None => groups_holding(&source.folder).find_map(|group| array_in(&group.join(name)))?,
    };
    let here = coordinate.stored.filter(|here| labels::can_compare(here))?;
    let is_alike = labels::can_compare(&old) && old.dimension_names() == here.dimension_names();
    is_alike.then(|| new.positions(axis).is_none_or(|own| !labels::agree(&old, &own, here)))
}

fn open_array(folder: &Path) -> Option<StoredArray> {
    let real = fs::canonicalize(folder).ok()?;
    let (entry, file) = (list::find(&real, None)?, fs::File::open(metadata_file(&real)?).ok()?);
    let stamp = Stamp::of(&file).ok()?;
    alone(InputFile::new([folder, &real], (file, false), stamp, None), entry)
}

fn alone(input: InputFile, entry: Entry) -> Option<StoredArray> {
    let headers = Headers::new(Format::Zarr, Listing::default()).ok()?;
    Some(StoredArray { file: Opened::new(input, headers.into()).into(), entry: entry.into() })
}
