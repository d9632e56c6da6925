//! Whether one new array fits the group that it joins, or in which it replaces another.

use std::fs;
use std::path::Path;

use super::conventions::ome;
use super::documents::{groups_holding, is_group, path_in};
use super::{documents, list};
use crate::error::ErrorKind;
use crate::format::Format;
use crate::formats::catalog::chunked::{is_store, metadata_file};
use crate::formats::catalog::listing::{Headers, Listing, Opened};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::dataset;
use crate::formats::dataset::Member;
use crate::store::input::InputFile;
use crate::store::pending::{HIDDEN_PREFIX, folder_of};
use crate::store::stamp::Stamp;

/// The longest coordinate whose labels are compared. They are held outside the memory budget.
const MOST_LABELS: usize = 1 << 20;

/// Checks that readers understand the store as before once `new` is the array in `folder`.
pub(super) fn check(folder: &Path, new: &Member<'_>) -> Result<(), ErrorKind> {
    if !is_group(folder_of(folder)) {
        return Ok(());
    }
    let mut in_image = false;
    for group in groups_holding(folder) {
        let attributes =
            documents::read(group).and_then(|own| own["attributes"].as_object().cloned());
        let (levels, path) =
            (ome::levels_of(attributes.unwrap_or_default()), path_in(group, folder));
        in_image |= !levels.is_empty();
        if levels.contains(&path) && !fits_level(folder, new) {
            return Err(ome::refusal(&path));
        }
    }
    // The levels of an image share the names of their axes, and not the lengths.
    if in_image { Ok(()) } else { check_dataset(folder, new) }
}

/// A level may be written for the first time, or get other values at the same positions.
fn fits_level(folder: &Path, new: &Member<'_>) -> bool {
    let Some(old) = array_in(folder) else { return true };
    let keeps_names = old.dimension_names().is_none_or(|names| Some(names) == new.names.as_deref());
    old.shape() == new.shape
        && keeps_names
        && (source_folder(new) != Some(folder) || new.is_unmoved())
}

fn source_folder<'a>(member: &Member<'a>) -> Option<&'a Path> {
    Some(&member.stored?.store()?.zarr().folder)
}

fn array_in(folder: &Path) -> Option<StoredArray> {
    (is_store(folder) && !is_group(folder)).then(|| open_array(folder))?
}

fn check_dataset(folder: &Path, new: &Member<'_>) -> Result<(), ErrorKind> {
    let group = folder_of(folder);
    let Some(arrays) = variables(group)? else { return Ok(()) };
    let mut members: Vec<_> =
        arrays.iter().map(|(name, array)| Member::stored(name, array)).collect();
    if !dataset::is_dataset(&Vec::from_iter(&members)) {
        return Ok(());
    }
    let own = documents::read(group).and_then(|own| own["attributes"].as_object().cloned());
    let coordinates = dataset::coordinates(&members, own.iter().map(|own| ("", own)));
    let name = path_in(group, folder);
    members.retain(|member| member.name != name);
    if members.is_empty() {
        return Ok(());
    }
    let new = &Member { name: &name, names: new.names.clone(), ..*new };
    if let Some(reason) = dataset::misfit(members.iter().chain([new])) {
        return Err(dataset::unreadable(&reason));
    }

    let is_from_here = source_folder(new).is_some_and(|source| folder_of(source) == group);
    if is_from_here {
        let mapping = new.attribute("grid_mapping");
        let mapping = members.iter().find(|member| mapping.is_some_and(|name| name == member.name));
        dataset::check_geotransform(new, mapping)?;
    }
    let dimensions = new.dimensions().unwrap_or_default();
    for (axis, dimension, _) in new.stored_axes() {
        let sharers =
            || members.iter().filter(|other| other.stored_axes().any(|own| own.1 == dimension));
        // An axis that an index has removed is not labelled wrongly, unless the array was its label.
        let is_labelled = dimensions.contains(&dimension);
        let moves = is_from_here && !new.keeps(axis);
        if let Some(other) = sharers().next().filter(|_| moves && coordinates.contains(&name)) {
            return Err(dataset::parted(other.name, &name, dimension));
        }
        let coordinate = sharers().find(|other| coordinates.contains(other.name));
        match coordinate.filter(|_| moves && is_labelled) {
            Some(coordinate) => return Err(dataset::parted(&name, coordinate.name, dimension)),
            None if is_labelled
                && name != dimension
                && has_other_labels(folder, new, axis, dimension) == Some(true) =>
            {
                return Err(dataset::parted(&name, dimension, dimension));
            }
            None => {}
        }
    }
    Ok(())
}

/// The arrays of a group by name, unless one has an axis without a name. That ends the search, so
/// adding to a plain group costs the same however many arrays it has.
fn variables(group: &Path) -> Result<Option<Vec<(String, StoredArray)>>, ErrorKind> {
    let mut arrays = Vec::new();
    for entry in fs::read_dir(group)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let array = (!name.starts_with(HIDDEN_PREFIX)).then(|| array_in(&group.join(&name)));
        let Some(array) = array.flatten() else { continue };
        if Member::stored(&name, &array).dimensions().is_none() {
            return Ok(None);
        }
        arrays.push((name, array));
    }
    arrays.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(Some(arrays))
}

/// Whether the coordinate that `new` gets in `folder` gives its positions other labels than the
/// coordinate of its source did. Labels that the source lacks were changed on purpose.
fn has_other_labels(folder: &Path, new: &Member<'_>, axis: usize, dimension: &str) -> Option<bool> {
    let coordinate =
        |array: &Path| groups_holding(array).find_map(|group| array_in(&group.join(dimension)));
    let (old, here) = (coordinate(source_folder(new)?)?, coordinate(folder)?);
    let units = |array| Member::stored("", array).attribute("units");
    let labels = |array: &StoredArray| {
        matches!(array.shape(), &[len] if len <= MOST_LABELS).then_some(())?;
        let floats = array.view().ok()?.steps(|chain| chain.cast(restride::DType::F64)).ok()?;
        Some(floats.to_array::<f64>().ok()?.into_vec())
    };
    (units(&old) == units(&here)).then_some(())?;
    let (mut old, here) = (labels(&old)?, labels(&here)?);
    let positions = new.positions(axis)?.to_vec();
    let expected: Vec<f64> =
        positions.iter().map(|&at| old.get(at).copied()).collect::<Option<_>>()?;
    old.sort_by(f64::total_cmp);
    let is_known = |label: &f64| old.binary_search_by(|own| own.total_cmp(label)).is_ok();
    let differs = expected.iter().zip(&here).any(|(a, b)| a.total_cmp(b).is_ne());
    Some(differs && here.iter().all(is_known))
}

fn open_array(folder: &Path) -> Option<StoredArray> {
    let real = fs::canonicalize(folder).ok()?;
    let (entry, file) = (list::find(&real, None)?, fs::File::open(metadata_file(&real)?).ok()?);
    let (stamp, headers) = (Stamp::of(&file).ok()?, Headers::new(Format::Zarr, Listing::default()));
    let input = InputFile::new([folder, &real], (file, false), stamp, None);
    Some(StoredArray { file: Opened::new(input, headers.ok()?.into()).into(), entry: entry.into() })
}
