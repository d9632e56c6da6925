//! Fetching the metadata of a store's arrays and groups.
//!
//! Each node's own metadata counts, as in a folder. Where a server lists nothing, the consolidated copy
//! in the root says which nodes there are.

use std::collections::BTreeMap;
use std::io;

use serde_json::Value;

use crate::error::ErrorKind;
use crate::formats::catalog::chunked::METADATA_FILES;
use crate::formats::catalog::entry::Entry;
use crate::formats::catalog::listing::Listing;
use crate::formats::dataset::{join, split};
use crate::formats::zarr::documents::{CONSOLIDATED_FILE, INLINE};
use crate::formats::zarr::json::{self, Node, Object};
use crate::formats::zarr::list::{self, Home, Walk};
use crate::limits;
use crate::store::remote::{REQUESTS, Revision, Span, Url, if_there, side_by_side};

const ATTRIBUTES_FILE: &str = ".zattrs";

/// A node, and the files that it was read from.
pub(super) struct Fetched {
    pub node: Result<Node, ErrorKind>,
    /// The one that makes it a node comes first. There are none for a node of a consolidated copy.
    pub files: Vec<(&'static str, Vec<u8>, Revision)>,
}

impl Fetched {
    pub fn is_group(&self) -> bool {
        self.node.as_ref().is_ok_and(Node::is_group)
    }

    fn home(&self, url: Url) -> Home<'static> {
        Home::Url(url, self.files.first().map(|(.., revision)| revision.clone()))
    }
}

/// A file of metadata, if it is there.
pub(super) fn file(url: &Url) -> io::Result<Option<(Vec<u8>, Revision)>> {
    if_there(url.get(Span::All, limits::ZARR_METADATA_BYTES))
}

/// The node at a URL, if it is one. `like` is the group that holds it, whose version it is likely of.
pub(super) fn fetch(url: &Url, like: Option<&Node>) -> io::Result<Option<Fetched>> {
    let all = [&METADATA_FILES[..], &[ATTRIBUTES_FILE]].concat();
    let likely = like.map(|group| if group.is_version_3() { &all[..1] } else { &all[1..] });
    for names in likely.into_iter().chain([&all[..]]) {
        let get = |name| Ok::<_, io::Error>((name, file(&url.join(name))));
        let replies = side_by_side((names.to_vec(), names.len()), &mut || Ok(()), get)?;
        let (mut files, mut forbidden) = (Vec::<(&str, Vec<u8>, _)>::new(), None);
        for (name, reply) in replies {
            let is_wanted = files.is_empty() != (name == ATTRIBUTES_FILE)
                && files.first().is_none_or(|(first, ..)| *first != METADATA_FILES[0]);
            match reply {
                _ if !is_wanted => {}
                Ok(found) => files.extend(found.map(|(bytes, revision)| (name, bytes, revision))),
                // To a caller who may not list a bucket, S3 says so of all that is not there.
                Err(error)
                    if error.kind() == io::ErrorKind::PermissionDenied && files.is_empty() =>
                {
                    forbidden = Some(error);
                }
                Err(error) => return Err(error),
            }
        }
        if let Some((name, bytes, _)) = files.first() {
            let attributes = files.get(1).map(|(name, bytes, _)| json::parse(bytes, name));
            let node = json::parse(bytes, name).and_then(|document| {
                let attributes = Some(attributes.transpose()?.unwrap_or_default());
                Ok(Node { file: name, document, attributes })
            });
            return Ok(Some(Fetched { node, files }));
        }
        forbidden.map_or(Ok(()), Err)?;
    }
    Ok(None)
}

/// The nodes below a group, by their paths. `is_enough` ends the search at a node.
pub(super) fn below(
    root: (&Url, &Node),
    is_enough: &dyn Fn(&Fetched) -> bool,
) -> Result<BTreeMap<String, Fetched>, ErrorKind> {
    let (mut found, mut groups, (url, node)) = (BTreeMap::new(), vec![String::new()], root);
    while !groups.is_empty() {
        let children = |group: String| {
            let folders = url.client()?.list(&url.join(&group), false)?.folders.into_iter();
            let names = folders.filter(|name| list::may_name_a_node(name));
            io::Result::Ok(Vec::from_iter(names.map(|name| join(&group, &name))))
        };
        let paths =
            side_by_side((groups.split_off(0), REQUESTS), &mut || Ok(()), children)?.concat();
        limits::check((found.len() + paths.len()) as u64, "arrays and groups", limits::ARRAYS)?;
        for batch in paths.chunks(REQUESTS) {
            let get = |path: &String| fetch(&url.join(path), Some(node));
            let nodes = side_by_side((batch.iter().collect(), REQUESTS / 2), &mut || Ok(()), get)?;
            let mut stops = false;
            for (path, own) in batch.iter().zip(nodes).filter_map(|(path, it)| Some((path, it?))) {
                groups.extend(own.is_group().then(|| path.clone()));
                stops |= is_enough(&own);
                found.insert(path.clone(), own);
            }
            if stops {
                return Ok(found);
            }
        }
    }
    Ok(found)
}

/// The entries of a group's consolidated metadata, if it has that.
fn consolidated(url: &Url, root: &Node) -> Result<Option<Object>, ErrorKind> {
    let holder = match root.is_version_3() {
        true => root.document.get(INLINE).and_then(Value::as_object).cloned(),
        false => (file(&url.join(CONSOLIDATED_FILE))?)
            .map(|(bytes, _)| json::parse(&bytes, CONSOLIDATED_FILE))
            .transpose()?,
    };
    Ok(holder
        .and_then(|mut holder| holder.get_mut("metadata")?.as_object_mut().map(std::mem::take)))
}

fn nodes_of(entries: &Object, is_version_3: bool) -> BTreeMap<String, Fetched> {
    let object = |key: &str| entries.get(key).and_then(Value::as_object).cloned();
    let node = |key: &String| {
        let (path, name) = if is_version_3 { (&**key, METADATA_FILES[0]) } else { split(key) };
        let file = METADATA_FILES.into_iter().find(|&own| own == name)?;
        let attributes = Some(object(&join(path, ATTRIBUTES_FILE)).unwrap_or_default());
        let node = Ok(Node { file, document: object(key)?, attributes });
        is_below(path).then(|| (path.to_owned(), Fetched { node, files: Vec::new() }))
    };
    entries.keys().filter_map(node).collect()
}

/// Whether a path leads to a node below the root.
fn is_below(path: &str) -> bool {
    path.split('/').all(|part| list::may_name_a_node(part) && !["", ".", ".."].contains(&part))
}

/// The arrays and groups of the store at a URL, if there is one. With the name of an array that the
/// store has, the list has that array alone.
pub(in crate::formats::zarr) fn list(
    url: &Url,
    only: Option<&str>,
    memory: usize,
) -> Result<Option<Listing>, ErrorKind> {
    let Some(fetched) = fetch(url, None)? else { return Ok(None) };
    let (home, mut root) = (fetched.home(url.clone()), fetched.node?);
    if !root.is_group() {
        return list::of_array(home, root).map(Some);
    }
    let (mut copy, mut nodes) = (None, BTreeMap::new());
    if let Some(name) = only.filter(|name| is_below(name)) {
        let found = fetch(&url.join(name), Some(&root))?.filter(|own| !own.is_group());
        nodes.extend(found.map(|own| (name.to_owned(), own)));
    }
    if nodes.is_empty() {
        copy = consolidated(url, &root)?;
        let listed = (!url.is_http()).then(|| below((url, &root), &|_| false));
        let is_forbidden = |kind: &ErrorKind| matches!(kind, ErrorKind::Io(error) if error.kind() == io::ErrorKind::PermissionDenied);
        nodes = match (listed, &copy) {
            (Some(Err(kind)), Some(copy)) if is_forbidden(&kind) => {
                nodes_of(copy, root.is_version_3())
            }
            (Some(listed), _) => listed?,
            (None, Some(copy)) => nodes_of(copy, root.is_version_3()),
            (None, None) => {
                let reason = "HTTP lists nothing, and the group has no consolidated metadata: open one \
                              of its arrays by its name or its URL";
                return Err(ErrorKind::Unsupported(reason.to_owned()));
            }
        };
    }
    let (folder, is_version_2) = (url.path(), !root.is_version_3());
    let mut walk = Walk::new((&folder, copy.is_some(), is_version_2), memory);
    walk.add_group(String::new(), root.take_attributes(&folder)?)?;
    for (path, own) in nodes {
        let home = own.home(url.join(&path));
        match own.node {
            Ok(mut group) if group.is_group() => {
                walk.add_group(path, group.take_attributes(&folder)?)?
            }
            node => {
                let entry = node.and_then(|node| list::entry(home.clone(), node, Some(&path)));
                walk.add(entry.unwrap_or_else(|defect| list::unreadable(home, &path, &defect)))?;
            }
        }
    }
    Ok(Some(walk.finish()))
}

/// The array of this name in the nearest group above a URL that has one.
pub(in crate::formats::zarr) fn beside(url: &Url, name: &str) -> Option<(Url, Entry)> {
    let is_group = |own: &Url| fetch(own, None).is_ok_and(|it| it.is_some_and(|it| it.is_group()));
    std::iter::successors(url.parent(), Url::parent).take_while(is_group).find_map(|group| {
        let url = group.join(name);
        let own = fetch(&url, None).ok()?.filter(|own| !own.is_group())?;
        Some((url.clone(), list::entry(own.home(url), own.node.ok()?, None).ok()?))
    })
}
