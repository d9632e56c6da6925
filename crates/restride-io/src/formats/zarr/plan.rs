//! A new store before anything is written: where it goes, its version, and its groups.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::conventions::ome;
use super::documents::is_group;
use super::json::Object;
use super::side_files::{is_metadata, side_files};
use super::{json, membership, new_array, side_files};
use crate::error::{ErrorKind, Quoted};
use crate::formats::catalog::chunked::{Version, is_store};
use crate::formats::catalog::file::ArrayFile;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::dataset::{Member, list_scalar_coordinates};
use crate::store::pending::{HIDDEN_PREFIX, IfExists, end_of_links, folder_of};

/// What a new store's root is.
#[derive(Clone, Copy)]
pub(crate) enum Root<'a> {
    Array,
    /// A group with one array, at this path. If the group exists, the array joins it.
    Holding(&'a str),
    /// A group, with the groups and attributes of this store.
    Group(Option<&'a ArrayFile>),
}

impl<'a> Root<'a> {
    pub fn whole(self) -> Option<&'a ArrayFile> {
        if let Self::Group(whole) = self { whole } else { None }
    }
}

pub(crate) struct StorePlan<'a> {
    pub(super) place: Place,
    root: Root<'a>,
    pub(super) if_exists: IfExists,
    version: Version,
    /// The attributes of each group that has some, by its path.
    pub(super) groups: BTreeMap<String, Object>,
    /// Those that the caller adds.
    given: BTreeMap<String, Object>,
}

/// The first folder that a save makes or replaces.
#[derive(Clone)]
pub(super) struct Place {
    /// Absolute, and without links unless it is one that leads nowhere.
    pub target: PathBuf,
    /// The path in it of a lone array, which is empty if the target is that array.
    pub lone: Option<String>,
}

impl Place {
    /// Moves down the lone array's path for as long as that leads through groups, and gives the
    /// path that it has gone.
    pub fn descend(&mut self) -> Result<String, ErrorKind> {
        let whole = self.lone.clone().unwrap_or_default();
        let mut rest = whole.as_str();
        while !rest.is_empty() && fs::symlink_metadata(&self.target).is_ok() {
            let own =
                Quoted(&self.target.file_name().unwrap_or_default().to_string_lossy()).to_string();
            if !is_group(&self.target) {
                let what =
                    if is_store(&self.target) { "an array, not a group" } else { "no Zarr group" };
                return Err(ErrorKind::Unsupported(format!("{own} exists and is {what}")));
            }
            let first;
            (first, rest) = rest.split_once('/').unwrap_or((rest, ""));
            let child = self.target.join(first);
            let is_listed = || {
                Ok::<_, ErrorKind>(
                    fs::read_dir(&self.target)?.flatten().any(|entry| entry.file_name() == first),
                )
            };
            if child.exists() && !is_listed()? {
                return Err(same_name(first));
            }
            self.target = without_links(child);
        }
        self.lone = self.lone.as_ref().map(|_| rest.to_owned());
        Ok(whole[..whole.len() - rest.len()].trim_end_matches('/').to_owned())
    }

    /// Checks that the arrays fit the store that the target lies in, if it lies in one.
    pub fn check(&self, members: &[Member<'_>]) -> Result<(), ErrorKind> {
        match self.lone.as_deref() {
            Some("") => membership::check(&self.target, &members[0]),
            Some(name) => {
                let lone = Member { name, names: members[0].names.clone(), ..members[0] };
                membership::check_group(&self.target, &[lone])
            }
            None => membership::check_group(&self.target, members),
        }
    }
}

/// An absolute path, with the links followed as far as they lead to something.
fn without_links(path: PathBuf) -> PathBuf {
    let in_folder = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    fs::canonicalize(&path).ok().or_else(in_folder).unwrap_or(path)
}

pub(super) fn same_name(name: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!(
        "this file system takes {} for another name in the group, as one does that ignores case; \
         rename one of them",
        Quoted(name)
    ))
}

impl<'a> StorePlan<'a> {
    /// `names` are those of the arrays, and `sources` the arrays of files that they are made from.
    pub fn new<'s>(
        path: &Path,
        root: Root<'a>,
        (if_exists, asked): (IfExists, Option<u8>),
        given: BTreeMap<String, Object>,
        names: Vec<&str>,
        mut sources: impl Iterator<Item = &'s StoredArray>,
    ) -> Result<Self, ErrorKind> {
        let lone = match root {
            Root::Array => Some(String::new()),
            Root::Holding(name) => Some(name.to_owned()),
            Root::Group(_) => None,
        };
        if !matches!(root, Root::Array) {
            check_names(&names, true)?;
        }
        // This drops a trailing slash, which would make the system follow a link.
        let path: PathBuf = std::path::absolute(path)?.components().collect();
        let path = if if_exists == IfExists::Replace { end_of_links(path) } else { path };
        let mut place = Place { target: without_links(path), lone };
        place.descend()?;
        let source = root.whole().and_then(|file| file.file.groups.as_ref());
        let groups: BTreeMap<String, Object> =
            (source.iter().flat_map(|groups| &groups.attributes))
                .map(|(path, attributes)| (path.clone(), attributes.values.clone()))
                .collect();

        check_names(
            &Vec::from_iter(given.keys().filter(|it| !it.is_empty()).map(|it| &**it)),
            false,
        )?;
        let wants_two = asked.is_none() && given.values().any(ome::needs_version_2);
        let parent = folder_of(&place.target);
        let is_old_image = source.is_some_and(|source| source.is_version_2)
            && groups.values().any(ome::needs_version_2);
        let needs_two = is_old_image || sources.any(new_array::needs_version_2);
        let held = is_group(parent).then(|| Version::of(parent));
        if held.is_none() && is_store(parent) {
            return Err(ErrorKind::Unsupported("it would lie inside a Zarr array".to_owned()));
        }
        let version = version(asked, held, needs_two || wants_two && held.is_none())?;
        Ok(Self { place, root, if_exists, version, groups, given })
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The store that is converted as a whole, if one is.
    pub(super) fn source(&self) -> Option<&'a ArrayFile> {
        self.root.whole()
    }

    /// Fits the groups' attributes to the arrays, or refuses. `strings` take the place of the
    /// root's attributes that are text.
    pub fn describe(
        &mut self,
        members: &[Member<'_>],
        strings: &BTreeMap<String, String>,
    ) -> Result<(), ErrorKind> {
        self.place.check(members)?;
        let by_name: HashMap<&str, &Member<'_>> = members.iter().map(|m| (m.name, m)).collect();
        for (path, attributes) in &mut self.groups {
            ome::follow(attributes, path, &by_name)?;
        }
        let root = self.groups.entry(String::new()).or_default();
        root.retain(|key, value| json::as_string(value).is_none() || strings.contains_key(key));
        root.extend(strings.iter().map(|(key, text)| (key.clone(), text.clone().into())));
        if self.source().is_some() {
            list_scalar_coordinates(members, &mut self.groups);
        }
        for (path, given) in std::mem::take(&mut self.given) {
            if by_name.contains_key(&*path)
                || groups_above(&path).any(|it| by_name.contains_key(it))
            {
                let reason = format!("{} would be both an array and a group", Quoted(&path));
                return Err(ErrorKind::Unsupported(reason));
            }
            groups_above(&path).for_each(|above| _ = self.groups.entry(above.into()).or_default());
            self.groups.entry(path).or_default().extend(given);
        }
        Ok(())
    }

    /// The path in the new store of the array with this name.
    pub(super) fn path_of<'n>(&'n self, name: &'n str) -> &'n str {
        self.place.lone.as_deref().unwrap_or(name)
    }

    /// The side files that come along: where each is, and its path in the new store.
    pub(super) fn side_files(
        &self,
        members: &[Member<'_>],
    ) -> Result<Vec<(PathBuf, PathBuf)>, ErrorKind> {
        let mut found = Vec::new();
        if let Some((file, groups)) =
            self.source().and_then(|file| Some((file, file.file.groups.as_ref()?)))
        {
            found.extend(
                side_files(file)?.into_iter().map(|path| (groups.folder.join(&path), path)),
            );
        }
        for member in members {
            // Listing a folder of chunks would cost more than cutting a small piece out of them.
            let size = |shape: &[usize]| shape.iter().product::<usize>();
            let is_whole = |array: &&StoredArray| {
                self.source().is_some() || size(member.shape) >= size(array.shape())
            };
            let source = member.stored.filter(is_whole).and_then(StoredArray::store);
            let Some(folder) =
                source.map(|source| &source.zarr().folder).filter(|folder| folder.is_dir())
            else {
                continue;
            };
            let inside = Path::new(self.path_of(member.name));
            found.extend(
                side_files::of_array(folder)?
                    .iter()
                    .map(|name| (folder.join(name), inside.join(name))),
            );
        }
        Ok(found)
    }
}

/// The version to write, from the one that the caller asks for and that of the group around the output.
fn version(
    asked: Option<u8>,
    held: Option<Version>,
    needs_two: bool,
) -> Result<Version, ErrorKind> {
    let asked = asked.map(|number| match number {
        2 => Ok(Version::Two),
        3 => Ok(Version::Three),
        _ => Err(ErrorKind::Unsupported(format!("Zarr has the versions 2 and 3, not {number}"))),
    });
    let reason = match (asked.transpose()?, held, needs_two) {
        (Some(asked), Some(held), _) if asked != held => {
            "it would lie inside a group of the other version of Zarr"
        }
        (_, Some(Version::Three), true) => {
            "it needs Zarr version 2, and would lie inside a group of version 3"
        }
        (Some(Version::Three), _, true) => "it needs Zarr version 2, for its attributes or a type",
        (asked, held, _) => {
            return Ok(asked.or(held).unwrap_or(if needs_two {
                Version::Two
            } else {
                Version::Three
            }));
        }
    };
    Err(ErrorKind::Unsupported(reason.to_owned()))
}

/// Checks the paths of a group's nodes. Each part of one becomes the name of a folder.
pub(super) fn check_names(names: &[&str], are_arrays: bool) -> Result<(), ErrorKind> {
    let all: HashSet<&str> = names.iter().copied().collect();
    let is_reserved = |part: &str| {
        part.bytes().all(|byte| byte == b'.')
            || part.starts_with(HIDDEN_PREFIX)
            || is_metadata(part)
            || part.contains(['\0', '\\'])
            || cfg!(windows) && part.contains(':')
    };
    for name in names {
        let reason = if let Some(part) = name.split('/').find(|part| is_reserved(part)) {
            format!("{} cannot be the name of an array or a group", Quoted(part))
        } else if let Some(array) = groups_above(name).find(|it| are_arrays && all.contains(it)) {
            format!("{} would be both an array and a group", Quoted(array))
        } else {
            continue;
        };
        let reason = format!("Zarr has no place for the name {}: {reason}", Quoted(name));
        return Err(ErrorKind::Unsupported(reason));
    }
    Ok(())
}

/// The paths of the groups that hold a node, from the root on.
pub(super) fn groups_above(path: &str) -> impl Iterator<Item = &str> {
    let root = (!path.is_empty()).then_some(0);
    root.into_iter().chain(path.match_indices('/').map(|found| found.0)).map(|end| &path[..end])
}
