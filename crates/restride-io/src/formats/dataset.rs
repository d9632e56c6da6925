//! Datasets, as xarray reads a group: its arrays are variables, which share axes by name.
//!
//! Some variables are coordinates, which label the positions of those axes. A step that moves the
//! positions of one variable and not those of its coordinates is refused.

use std::collections::{BTreeMap, HashMap, HashSet};

use restride::DType;
use serde_json::{Map, Value};

use super::catalog::chunked::Names;
use super::catalog::file::ArrayFile;
use super::catalog::positions::Positions;
use super::catalog::stored::StoredArray;
use super::catalog::view::FileView;
use super::descr::Descr;
use crate::error::{ErrorKind, Quoted};

/// The attributes in which the CF conventions list variables that describe another.
const DESCRIBED_BY: [&str; 6] =
    ["coordinates", "bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms"];

/// What an array is to the other arrays of its file.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is in no dataset, and labels no other array.
    Array,
    /// A variable of a dataset that holds measurements.
    Data,
    /// It labels the positions of other arrays, or says where those lie.
    Coordinate,
    /// A variable of a dataset that holds text, times, or anything else that is not a number.
    NotNumbers,
    /// A level of an OME-Zarr label image, whose numbers name objects.
    Labels,
}

/// An array as an output will have it, or as a store has it.
pub(crate) struct Member<'a> {
    /// Its path in the store.
    pub name: &'a str,
    pub shape: &'a [usize],
    pub descr: &'a Descr,
    pub names: Option<Names>,
    pub stored: Option<&'a StoredArray>,
    /// There is none for an array that is as it is stored.
    pub view: Option<&'a FileView>,
    /// Whether it is a join or a pad of `stored`, whose positions are then unknown.
    pub is_join: bool,
}

impl<'a> Member<'a> {
    pub fn stored(name: &'a str, array: &'a StoredArray) -> Self {
        let names = array.dimension_names().map(<[_]>::to_vec);
        let (shape, descr) = (array.shape(), array.descr());
        Self { name, shape, descr, names, stored: Some(array), view: None, is_join: false }
    }

    /// The name of each axis, unless one has none.
    pub fn dimensions(&self) -> Option<Vec<&str>> {
        let names = self.names.as_deref().unwrap_or_default();
        let all: Vec<&str> = names.iter().flatten().map(String::as_str).collect();
        (all.len() == self.shape.len()).then_some(all)
    }

    /// The stored array's axes that have a name: the number, the name and the length of each.
    pub fn stored_axes(&self) -> impl Iterator<Item = (usize, &'a str, usize)> + use<'a> {
        self.stored.into_iter().flat_map(|array| {
            let names = array.dimension_names().unwrap_or_default().iter().enumerate();
            names.filter_map(|(axis, name)| Some((axis, name.as_deref()?, array.shape()[axis])))
        })
    }

    fn names_an_axis(&self) -> bool {
        self.stored_axes().any(|(_, dimension, _)| dimension == split(self.name).1)
    }

    /// See [`FileView::positions`].
    pub fn positions(&self, stored_axis: usize) -> Option<Positions> {
        let whole =
            || Some(Positions::all(self.stored.filter(|_| !self.is_join)?.shape()[stored_axis]));
        self.view.map_or_else(whole, |view| view.positions(stored_axis))
    }

    /// Whether all positions of a stored axis are there, in their order.
    pub fn keeps(&self, stored_axis: usize) -> bool {
        let len = self.stored.map(|array| array.shape()[stored_axis]);
        self.positions(stored_axis) == len.map(Positions::all)
    }

    /// The stored axis that each of the member's is, if the steps only put the axes in another order.
    pub fn permutation(&self) -> Option<Vec<usize>> {
        let (stored, rank) = (self.stored?.shape(), self.shape.len());
        let identity = || (0..rank).map(Some).collect();
        let order: Vec<usize> = self
            .view
            .map_or_else(identity, FileView::likely_origins)
            .into_iter()
            .flatten()
            .collect();
        let is_whole = |axis| order.contains(&axis) && self.keeps(axis);
        (stored.len() == rank && (0..rank).all(is_whole)).then_some(order)
    }

    /// Whether every element stays at its position.
    pub fn is_unmoved(&self) -> bool {
        self.permutation().is_some_and(|order| order.into_iter().eq(0..self.shape.len()))
    }

    /// Whether its elements are bfloat16 or 8-bit floats, which NumPy lacks.
    pub fn has_foreign_type(&self) -> bool {
        self.descr.dtype().is_some_and(|own| own.native() == DType::BF16)
            || self.descr.to_string().starts_with("float8_")
    }

    pub fn attribute(&self, key: &str) -> Option<&'a Value> {
        self.stored?.store()?.attributes.values.get(key)
    }
}

/// The path of the group that holds a node, and the node's name in it.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(crate) fn join(group: &str, name: &str) -> String {
    if group.is_empty() { name.to_owned() } else { format!("{group}/{name}") }
}

/// Why xarray could not open a group of these arrays, if it could not.
pub(crate) fn misfit<'m, 'a: 'm>(
    members: impl IntoIterator<Item = &'m Member<'a>>,
) -> Option<String> {
    let mut lengths: HashMap<&str, (usize, &str)> = HashMap::new();
    let mut scalars = Vec::new();
    for member in members {
        scalars.extend(member.shape.is_empty().then_some(member.name));
        let Some(dimensions) = member.dimensions() else {
            return Some(format!("{} would have an axis without a name", Quoted(member.name)));
        };
        for (dimension, &len) in dimensions.into_iter().zip(member.shape) {
            let (other_len, other) = *lengths.entry(dimension).or_insert((len, member.name));
            if other_len != len {
                return Some(format!(
                    "the axis {} would have length {len} in {} and {other_len} in {}",
                    Quoted(dimension),
                    Quoted(member.name),
                    Quoted(other)
                ));
            }
        }
    }
    let scalar = scalars.into_iter().find(|name| lengths.contains_key(split(name).1))?;
    Some(format!("{} would be a scalar with the name of an axis", Quoted(scalar)))
}

/// Whether the arrays of one group make a dataset. Scalars alone do not, since they name no axis.
pub(crate) fn is_dataset(members: &[&Member<'_>]) -> bool {
    members.iter().any(|member| !member.shape.is_empty())
        && misfit(members.iter().copied()).is_none()
}

/// The paths of those members that are coordinates. `groups` has the attributes of groups, by path.
pub(crate) fn coordinates<'g>(
    members: &[Member<'_>],
    groups: impl Iterator<Item = (&'g str, &'g Map<String, Value>)>,
) -> HashSet<String> {
    let mut found = HashSet::new();
    let mut add_listed = |group: &str, list: Option<&Value>| {
        let words = list.and_then(Value::as_str).unwrap_or_default().split_whitespace();
        found.extend(words.map(|word| join(group, word.trim_end_matches(':'))));
    };
    groups.for_each(|(path, attributes)| add_listed(path, attributes.get(DESCRIBED_BY[0])));
    for member in members {
        DESCRIBED_BY.iter().for_each(|key| add_listed(split(member.name).0, member.attribute(key)));
    }
    found.extend(members.iter().filter(|it| it.names_an_axis()).map(|it| it.name.to_owned()));
    found
}

/// A coordinate that has lost its axis stays one only if its group lists it.
pub(crate) fn list_scalar_coordinates(
    members: &[Member<'_>],
    groups: &mut BTreeMap<String, Map<String, Value>>,
) {
    for member in members.iter().filter(|it| it.shape.is_empty() && it.names_an_axis()) {
        let (group, name) = split(member.name);
        let attributes = groups.entry(group.to_owned()).or_default();
        let listed = attributes.get(DESCRIBED_BY[0]).and_then(Value::as_str).unwrap_or_default();
        let list = format!("{listed} {name}");
        attributes.insert(DESCRIBED_BY[0].to_owned(), list.trim().into());
    }
}

fn by_group<'m, 'a>(members: &'m [Member<'a>]) -> BTreeMap<&'a str, Vec<&'m Member<'a>>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    members.iter().for_each(|member| groups.entry(split(member.name).0).or_default().push(member));
    groups
}

/// What the arrays of a file are to each other.
pub(crate) struct Relations {
    /// The paths of the groups that are datasets.
    datasets: HashSet<String>,
    coordinates: HashSet<String>,
    /// The paths of the groups that are label images.
    label_images: HashSet<String>,
}

impl Relations {
    pub fn of(file: &ArrayFile) -> Self {
        let in_group = file.arrays().iter().filter(|array| array.store().is_some());
        let members: Vec<_> =
            in_group.filter_map(|array| Some(Member::stored(array.name()?, array))).collect();
        let groups = file.file.groups.iter().flat_map(|groups| &groups.attributes);
        let datasets = by_group(&members).into_iter().filter(|(_, members)| is_dataset(members));
        let has_labels = |own: &Map<String, Value>| {
            let ome = own.get("ome").and_then(Value::as_object).unwrap_or(own);
            ome.contains_key("image-label")
        };
        let label_images = groups.clone().filter(|(_, own)| has_labels(&own.values));
        Self {
            label_images: label_images.map(|(path, _)| path.clone()).collect(),
            datasets: datasets.map(|(path, _)| path.to_owned()).collect(),
            coordinates: coordinates(&members, groups.map(|(path, own)| (&**path, &own.values))),
        }
    }

    fn role(&self, array: &StoredArray) -> Role {
        let member = Member::stored(array.name().unwrap_or_default(), array);
        let is_time = array.store().is_some_and(|own| own.attributes.are_of_times());
        let is_number = array.descr().dtype().is_some_and(|dtype| !dtype.is_opaque());
        match member.name {
            name if self.coordinates.contains(name) => Role::Coordinate,
            name if self.label_images.contains(split(name).0) => Role::Labels,
            name if !self.datasets.contains(split(name).0) => Role::Array,
            _ if !is_number || is_time => Role::NotNumbers,
            _ => Role::Data,
        }
    }

    /// Checks that each dataset is still one, with `members` in place of the file's arrays.
    pub fn check_datasets(&self, members: &[Member<'_>]) -> Result<(), ErrorKind> {
        let mut datasets = by_group(members);
        datasets.retain(|&path, _| self.datasets.contains(path));
        datasets.into_values().find_map(misfit).map_or(Ok(()), |reason| Err(unreadable(&reason)))
    }

    /// Checks that the members which share an axis with a coordinate have the same positions of it.
    /// That is known already if the axes that have `moved` are.
    pub fn check_aligned(
        &self,
        members: &[Member<'_>],
        moved: Option<&HashSet<String>>,
    ) -> Result<(), ErrorKind> {
        let by_name: HashMap<&str, &Member<'_>> = members.iter().map(|m| (m.name, m)).collect();
        let mut sharing: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for member in members {
            let group = split(member.name).0;
            for (axis, dimension, len) in member.stored_axes() {
                // A group inherits the coordinates of the groups above it.
                let mut upwards = std::iter::successors(Some(group), |&path| {
                    (!path.is_empty()).then(|| split(path).0)
                });
                let owner = upwards.find(|path| by_name.contains_key(&*join(path, dimension)));
                let key = (owner.unwrap_or(group), dimension, len);
                sharing.entry(key).or_default().push((member, axis));
            }
            let mapping = member.attribute("grid_mapping").and_then(Value::as_str);
            let mapping = mapping.and_then(|name| by_name.get(&*join(group, name)));
            check_geotransform(member, mapping.copied(), moved)?;
        }
        sharing.retain(|_, _| moved.is_none());
        for ((_, dimension, _), sharers) in sharing {
            let is_coordinate =
                |(member, _): &&(&Member<'_>, _)| self.coordinates.contains(member.name);
            let Some(&(coordinate, axis)) = sharers.iter().find(is_coordinate) else { continue };
            let labelled = coordinate.positions(axis);
            let is_apart = |(member, axis): &&(&Member<'_>, usize)| {
                member.name != coordinate.name
                    && (labelled.is_none() || member.positions(*axis) != labelled)
            };
            match sharers.iter().find(is_apart) {
                Some((member, _)) if member.is_join || coordinate.is_join => {
                    return Err(ErrorKind::Unsupported(format!(
                        "a join or a pad would part {} from its coordinates; apply it by name to \
                         all arrays, or {ALONE}",
                        Quoted(member.name)
                    )));
                }
                Some((member, _)) => return Err(parted(member.name, coordinate.name, dimension)),
                None => {}
            }
        }
        Ok(())
    }
}

/// GDAL's `GeoTransform`, an attribute of the grid mapping, places the pixels of the last two axes.
pub(crate) fn check_geotransform(
    member: &Member<'_>,
    mapping: Option<&Member<'_>>,
    moved: Option<&HashSet<String>>,
) -> Result<(), ErrorKind> {
    let Some(mapping) = mapping.filter(|mapping| mapping.attribute("GeoTransform").is_some())
    else {
        return Ok(());
    };
    let axes: Vec<_> = member.stored_axes().collect();
    let has_moved = |&&(axis, name, _): &&(usize, &str, usize)| {
        moved.map_or_else(|| !member.keeps(axis), |moved| moved.contains(name))
    };
    match axes.iter().rev().take(2).find(has_moved) {
        Some((_, dimension, _)) => Err(ErrorKind::Unsupported(format!(
            "the steps move {} along its axis {}, which the GeoTransform of {} places; {ALONE}",
            Quoted(member.name),
            Quoted(dimension),
            Quoted(mapping.name)
        ))),
        None => Ok(()),
    }
}

/// The way out of every refusal here.
pub(crate) const ALONE: &str = "save the array to a store of its own";

pub(crate) fn parted(data: &str, coordinate: &str, dimension: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!(
        "the steps would part {} from its coordinate {} along the axis {}; take the same positions \
         of every array with that axis, or {ALONE}",
        Quoted(data),
        Quoted(coordinate),
        Quoted(dimension)
    ))
}

pub(crate) fn unreadable(misfit: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!("xarray could no longer open the dataset: {misfit}; {ALONE}"))
}

impl ArrayFile {
    /// The role of each of the [`arrays`](Self::arrays).
    #[doc(hidden)]
    pub fn roles(&self) -> Vec<Role> {
        let relations = Relations::of(self);
        self.arrays().iter().map(|array| relations.role(array)).collect()
    }
}
