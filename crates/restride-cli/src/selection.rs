//! Which arrays of a file take which steps.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use restride::internal::Names;
use restride::{AnyView, DType, Order};
use restride_io::{ArrayFile, Contents, FileView, Format, Item, Role, StoredArray};

use crate::failure::{Failure, Result};
use crate::sources::Sources;
use crate::steps::{Join, Selection, TypedStep};

/// What may surprise the user of a command that has succeeded.
#[derive(Default)]
pub(crate) struct Notes {
    /// The arrays that element work has passed over, by what they are.
    spared: Vec<(&'static str, Vec<String>)>,
    others: Vec<String>,
}

const INTEGERS: &str = "integers and bools";
const COORDINATES: &str = "coordinates";
const LABELS: &str = "label images";
const NOT_NUMBERS: &str = "times and text";

impl Notes {
    fn spare(&mut self, kind: &'static str, name: &str) {
        match self.spared.iter_mut().find(|(own, _)| *own == kind) {
            Some((_, names)) => names.push(name.to_owned()),
            None => self.spared.push((kind, vec![name.to_owned()])),
        }
    }

    pub fn add(&mut self, note: &str) {
        self.others.push(format!("note: {note}"));
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        const SHOWN: usize = 20;
        let spared = self.spared.iter().map(|(kind, names)| {
            let shown: Vec<_> = names
                .iter()
                .take(SHOWN)
                .map(|name| format!("{:?}", format!("{name:.200}")))
                .collect();
            let more =
                names.len().checked_sub(SHOWN + 1).map(|more| format!(" and {} more", more + 1));
            let (shown, more) = (shown.join(", "), more.unwrap_or_default());
            format!("note: {kind} keep their values unless --only names them: {shown}{more}")
        });
        spared.chain(self.others.iter().cloned())
    }
}

/// One array alone, with all the steps. `parts` has that array of each input.
pub(crate) fn one(
    sources: &Sources,
    parts: &[StoredArray],
    steps: &[TypedStep<'_>],
) -> Result<Contents<'static>> {
    let item = Viewer::new(sources, steps.iter()).item(parts, true)?;
    Ok(item.unwrap_or_else(|| (&parts[0]).into()).into())
}

/// All the arrays, with each selection's steps on its own. Those of several inputs join by name. The
/// `excluded` ones stay as they are in the first input.
pub(crate) fn all(
    sources: &Sources,
    selections: &[Selection<'_>],
    excluded: &HashSet<&str>,
) -> Result<(Contents<'static>, Notes)> {
    sources.check_names(excluded)?;
    let file = sources.first();
    let names = file.arrays().iter().map(name_of);
    let roles: HashMap<&str, Role> = names.zip(file.roles()).collect();
    let has_floats = (sources.files.iter().flat_map(ArrayFile::arrays))
        .any(|array| dtype_is(array, |own| own.is_float() || own.is_complex()));

    let is_kept = |array: &&StoredArray| !excluded.contains(name_of(array));
    let steps = selections.iter().flat_map(|selection| &selection.steps);
    let padded = Vec::from_iter(steps.flat_map(TypedStep::padded));
    let coordinates =
        file.arrays().iter().filter(|array| roles[name_of(array)] == Role::Coordinate);
    for array in coordinates.filter(is_kept) {
        if let Some(axis) = sources.names_of(array).iter().flatten().find(|it| padded.contains(it))
        {
            let name = name_of(array);
            return Err(Failure::failed(format_args!(
                "--pad: the coordinate {name:?} has no labels for new positions of the axis {axis:?}"
            ))
            .hint("--exclude leaves it out, and --name picks one array"));
        }
    }
    let (mut contents, mut notes) = (Contents::from(file), Notes::default());
    let mut taken: HashMap<&str, &Selection<'_>> = HashMap::new();
    for selection in selections {
        let Selection { patterns, steps } = selection;
        let is_all = patterns.is_empty();
        let arrays = if is_all { file.arrays().iter().collect() } else { file.matching(patterns)? };
        let named = named(file, patterns, &roles)?;
        let changes_values = steps.iter().any(TypedStep::changes_values);
        let spares_integers = is_all && has_floats && steps.iter().any(TypedStep::casts_to_float);
        let mut with_all = Viewer::new(sources, steps.iter());
        let mut only_moved =
            Viewer::new(sources, steps.iter().filter(|step| !step.changes_values()));

        for array in arrays.into_iter().filter(is_kept) {
            let name = name_of(array);
            if let Some(earlier) = taken.insert(name, selection) {
                return Err(Failure::failed(format_args!(
                    "array {name:?} is in two selections, --only {} and --only {}; give all its \
                     steps after one of them",
                    earlier.patterns.join(" "),
                    patterns.join(" ")
                )));
            }
            let parts = sources.parts(array)?;
            let is_whole = |own: DType| own.is_integer() || own == DType::BOOL;
            let is_whole_numbers = || parts.iter().all(|part| dtype_is(part, is_whole));
            let kind = match roles[name] {
                _ if !changes_values || named.contains(name) => None,
                Role::Coordinate => Some(COORDINATES),
                Role::NotNumbers => Some(NOT_NUMBERS),
                Role::Labels => Some(LABELS),
                Role::Array if spares_integers && is_whole_numbers() => Some(INTEGERS),
                Role::Array | Role::Data => None,
            };
            kind.into_iter().for_each(|kind| notes.spare(kind, name));
            let viewer = if kind.is_some() { &mut only_moved } else { &mut with_all };
            let item = viewer.item(&parts, !sources.is_shared(&parts, roles[name])?).map_err(
                |failure| match file.arrays().len() {
                    1 => failure,
                    _ if sources.join.is_some() => failure.hint("--name picks one array"),
                    _ => failure.hint("--only picks the arrays for the steps"),
                },
            )?;
            if roles[name] == Role::Coordinate
                && array.byte_len() > 0
                && item.as_ref().is_some_and(Item::is_empty)
            {
                notes.add(&format!(
                    "nothing of {name:?} is left; an index counts positions, and not labels"
                ));
            }
            item.into_iter().for_each(|item| _ = contents.insert(name, item));
        }
    }
    // The arrays that take no steps are joined all the same.
    let others = file.arrays().iter().filter(|array| !taken.contains_key(name_of(array)));
    for array in others.filter(is_kept).filter(|_| sources.join.is_some()) {
        let parts = sources.parts(array)?;
        let joins = !sources.is_shared(&parts, roles[name_of(array)])?;
        let item = Viewer::new(sources, [].iter()).item(&parts, joins)?;
        item.into_iter().for_each(|item| _ = contents.insert(name_of(array), item));
    }
    let joined = sources.join.as_ref().and_then(Join::name);
    if joined.is_some() || sources.join.is_none() && !padded.is_empty() {
        let mut moved = HashSet::from_iter(joined.map(str::to_owned));
        let is_alike = |selection: &Selection<'_>| {
            let mut own = HashSet::new();
            let moves_only = selection.steps.iter().all(|step| step.moves_only(&mut own));
            let is_for_all = own.is_empty() || selection.patterns.is_empty();
            moved.extend(own);
            moves_only && is_for_all
        };
        if selections.iter().all(is_alike) {
            contents.moved_together(moved);
        }
    }
    Ok((contents, notes))
}

fn name_of(array: &StoredArray) -> &str {
    array.name().unwrap_or_default()
}

fn dtype_is(array: &StoredArray, rule: impl Fn(DType) -> bool) -> bool {
    array.descr().dtype().is_some_and(rule)
}

/// The arrays that the patterns name: in full, or by a pattern that matches no data variable. A
/// pattern such as `t*` is meant for `t2m`, and matches `time` by chance.
fn named<'f>(
    file: &'f ArrayFile,
    patterns: &[&str],
    roles: &HashMap<&str, Role>,
) -> Result<HashSet<&'f str>> {
    let mut named = HashSet::new();
    for pattern in patterns {
        let matched: Vec<&str> = file.matching(&[pattern])?.into_iter().map(name_of).collect();
        let has_data = matched.iter().any(|name| matches!(roles[name], Role::Data | Role::Array));
        named.extend(matched.into_iter().filter(|name| !has_data || name == pattern));
    }
    Ok(named)
}

/// Applies steps to one array after another.
struct Viewer<'a> {
    sources: &'a Sources,
    steps: Vec<&'a TypedStep<'a>>,
    /// A step may make a table of its own for an array, so arrays that are alike share a chain.
    with_tables: HashMap<Likeness, (FileView, Names)>,
}

type Likeness = (DType, Vec<usize>, Order, Names);

impl<'a> Viewer<'a> {
    fn new(sources: &'a Sources, steps: impl Iterator<Item = &'a TypedStep<'a>>) -> Self {
        Self { sources, steps: steps.collect(), with_tables: HashMap::new() }
    }

    /// What the join and the steps make of one array of each input. There is none for an array that is
    /// saved as it is. Elements of less than a byte, and arrays that cannot be decoded, have no view, and
    /// need none if the steps pass over them.
    fn item(&mut self, parts: &[StoredArray], joins: bool) -> Result<Option<Item<'static>>> {
        let (array, join) = (&parts[0], self.sources.join.as_ref().filter(|_| joins));
        let mut names = self.sources.names_of(array);
        let is_untouched =
            || join.is_none() && self.steps.iter().all(|step| step.passes_over(&names));
        // The engine knows only the size of an opaque element.
        let descr = array.descr();
        let named = |failure: Failure| match array.name() {
            Some(name) if dtype_is(array, DType::is_opaque) => {
                failure.within(format_args!("array {name:?}, of {descr:.80}"))
            }
            Some(name) => failure.within(format_args!("array {name:?}")),
            None => failure,
        };
        let is_copied = matches!(self.sources.first().format(), Format::Safetensors | Format::Zarr)
            || array.defect().is_some();
        let view = match array.view() {
            Err(_) if is_copied && is_untouched() => return Ok(None),
            view => view?,
        };
        let is_renamed = self.sources.dims.as_ref() == Some(&names);
        let start: AnyView<'static> = match join {
            Some(join) => {
                let views = parts.iter().map(|part| Ok(part.view()?.into()));
                let all = Vec::from_iter(parts.iter().map(|part| self.sources.names_of(part)));
                let joined;
                (joined, names) = join.apply(views.collect::<Result<_>>()?, &all).map_err(named)?;
                joined
            }
            None if self
                .steps
                .iter()
                .any(|step| step.needs_a_view() && !step.passes_over(&names)) =>
            {
                view.into()
            }
            None => {
                let (view, names) = self.file_view(view, names).map_err(named)?;
                // The library traces the names that a store has.
                let item = Item::from(&view);
                return Ok(Some(if is_renamed { item.dimension_names(names) } else { item }));
            }
        };
        let view =
            self.steps.iter().try_fold(start, |view, step| step.apply_to_view(view, &mut names));
        let item = Item::from(&view.map_err(named)?);
        Ok(Some(if names.iter().any(Option::is_some) { item.dimension_names(names) } else { item }))
    }

    /// The steps on a view of one array, and the names that its axes then have.
    fn file_view(&mut self, view: FileView, names: Names) -> Result<(FileView, Names)> {
        let array = view.stored();
        let kind = (view.dtype(), array.shape().to_vec(), array.order(), names.clone());
        if let Some((alike, names)) = self.with_tables.get(&kind) {
            let traced = alike.dimension_names().unwrap_or_else(|| vec![None; alike.shape().len()]);
            return Ok((
                view.with_chain(alike.chain().clone())?.with_dimension_names(traced)?,
                names.clone(),
            ));
        }
        let after = RefCell::new(Names::new());
        let view = view.steps(|chain| {
            let mut names = names.clone();
            let chain =
                self.steps.iter().try_fold(chain, |chain, step| step.apply(chain, &mut names));
            chain.inspect(|_| _ = after.replace(names))
        })?;
        let made = (view, after.take());
        if made.0.chain().table_bytes() > 0 {
            self.with_tables.insert(kind, made.clone());
        }
        Ok(made)
    }
}
