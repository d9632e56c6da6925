//! The attributes of a join, a pad, or another library's array.
//!
//! Each part's attributes first follow its own steps and those of the whole. One set of attributes
//! must then be true of every element:
//!
//! | attributes | if the parts differ in them |
//! |---|---|
//! | those that mark missing elements, or pack or bound the stored values | the save is refused; a part in memory or in a flat file has none |
//! | units, calendars and the meanings of flags | it is refused if two parts have other values |
//! | all others | they are left out, with a warning |

use std::collections::BTreeSet;

use restride::{AnyView, Chain, Constant, DType};
use serde_json::Value;

use super::DIMENSIONS;
use super::markers::{ALSO_MISSING, MISSING, held, missing, numbers};
use super::values::{PACKING, follow_values};
use crate::error::{ErrorKind, Quoted};
use crate::formats::catalog::parts::for_each_origin;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::missing::{Guard, Marked, Markers, cast_of, chain_for_margin};
use crate::formats::number;
use crate::formats::number::Number;
use crate::formats::zarr::json;
use crate::formats::zarr::json::Object;
use crate::lazy::LazyArray;

/// With the markers and the packing, these say how to decode the stored values.
const ENCODING: [&str; 5] = ["_Unsigned", "dtype", "valid_range", "valid_min", "valid_max"];
/// These say what the decoded values mean.
const MEANING: [&str; 5] = ["units", "calendar", "flag_values", "flag_masks", "flag_meanings"];

/// The attributes of a view that reaches these arrays, and the names of those that are left out.
pub(in crate::formats::zarr) fn attributes(
    view: &AnyView<'_>,
    parts: &[StoredArray],
    has_names: bool,
) -> Result<(Object, Vec<String>), ErrorKind> {
    if parts.iter().all(|part| part.store().is_none()) && LazyArray::attributes_in(view)?.is_empty()
    {
        return Ok((Object::new(), Vec::new()));
    }
    let mut merged = Merged::new(view);
    let (mut bare, mut margins) = (None, Vec::new());
    for_each_origin(view, &mut |backing, chain, _| {
        let name = || backing.name().unwrap_or_else(|| "a part in memory".to_owned());
        if let Some(array) = StoredArray::of(backing).and_then(StoredArray::store) {
            let mut own = array.attributes.values.clone();
            let marked = Guard::new(&chain, Some(array), Markers::Declared).marked;
            follow_values(&mut own, &chain, marked).map_err(|kind| kind.within(name()))?;
            own.shift_remove(DIMENSIONS);
            return merged.add(name(), own);
        }
        if let given @ [_, ..] = LazyArray::attributes_of(backing) {
            return merged.add(name(), of_lazy(given, &chain)?);
        }
        match backing.as_any().and_then(|any| any.downcast_ref::<Constant>()) {
            Some(constant) => {
                let value = value_of(constant, chain_for_margin(constant, chain, parts)?);
                margins.extend(value.filter(|value| !value.is_nan() && !margins.contains(value)));
            }
            None => _ = bare.get_or_insert_with(name),
        }
        Ok(())
    })?;
    let Merged { dtype, first, mut conflicts } = merged;
    let (name, mut attributes) = first.unwrap_or_default();
    if let Some(bare) = bare {
        check_encoding((&name, &attributes), (&bare, &Object::new()), dtype)?;
    }
    margins.into_iter().try_for_each(|value| check_margin(value, &attributes, dtype))?;
    attributes.retain(|key, _| !conflicts.contains(key));
    if !has_names && parts.iter().any(|part| part.dimension_names().is_some()) {
        conflicts.insert("dimension_names".to_owned());
    }
    Ok((attributes, conflicts.into_iter().collect()))
}

/// Nothing looks for the missing elements of another library's array, so its steps must keep them.
fn of_lazy(given: &[(String, String)], chain: &Chain) -> Result<Object, ErrorKind> {
    let mut own = Object::new();
    for (key, text) in given {
        own.extend(json::attributes(&format!("{{{}:{text}}}", Value::from(&**key)))?);
    }
    let source = chain.without_element_work().dtype().native();
    let widens = |step| cast_of(step).is_some_and(|to| source.common(to) == Some(to));
    let marks = |key: &&str| !markers(&own, key, source).is_empty();
    if let Some(key) = [MISSING, ALSO_MISSING].into_iter().find(marks)
        && !chain.element_steps().all(widens)
    {
        return Err(ErrorKind::Unsupported(format!(
            "these steps would turn the elements that {key} marks as missing into data; have xarray \
             or netCDF4 mask them as they read"
        )));
    }
    let marker = own.get(MISSING).and_then(|marker| missing(marker, source));
    own.extend(marker.map(|marker| (MISSING.to_owned(), marker)));
    follow_values(&mut own, chain, Marked::AsBefore)?;
    Ok(own)
}

/// Refuses a join for a format without attributes, if the numbers of its parts mean different things.
pub(in crate::formats::zarr) fn check_meanings(view: &AnyView<'_>) -> Result<(), ErrorKind> {
    let mut merged = Merged::new(view);
    for_each_origin(view, &mut |backing, chain, _| {
        let Some(array) = StoredArray::of(backing).and_then(StoredArray::store) else {
            return Ok(());
        };
        let mut own = array.attributes.values.clone();
        own.retain(|key, _| PACKING.iter().chain(&MEANING).any(|known| known == key));
        // Steps that a store would refuse give the numbers a meaning of the caller's own.
        match follow_values(&mut own, &chain, Marked::Never) {
            Ok(()) => merged.add(backing.name().unwrap_or_default(), own),
            Err(_) => Ok(()),
        }
    })
}

struct Merged {
    dtype: DType,
    /// The name and the attributes of the first part in a store.
    first: Option<(String, Object)>,
    conflicts: BTreeSet<String>,
}

impl Merged {
    fn new(view: &AnyView<'_>) -> Self {
        Self { dtype: view.dtype().native(), first: None, conflicts: BTreeSet::new() }
    }

    fn add(&mut self, name: String, own: Object) -> Result<(), ErrorKind> {
        let Some((first_name, first)) = &mut self.first else {
            self.first = Some((name, own));
            return Ok(());
        };
        check_encoding((first_name, first), (&name, &own), self.dtype)?;
        // There is no answer unless both have the attribute.
        let agree = |key: &str| Some(mean_the_same(first.get(key)?, own.get(key)?));
        if let Some(key) = MEANING.into_iter().find(|key| agree(key) == Some(false)) {
            let remedy = match own[key].as_str().is_some_and(|units| units.contains(" since ")) {
                true => {
                    "xarray converts times, so in Python give rs.save what open_mfdataset makes of the stores"
                }
                false => "convert one of them first",
            };
            return Err(conflict(key, (first_name, first), (&name, &own), remedy));
        }
        let is_encoding =
            |key: &str| [MISSING, ALSO_MISSING].iter().chain(&PACKING).any(|own| *own == key);
        let differing = first.keys().chain(own.keys()).filter(|key| agree(key) != Some(true));
        self.conflicts.extend(differing.filter(|key| !is_encoding(key)).cloned());
        // A later part must agree with any that has given a meaning, and not only with the first.
        first.extend(own.into_iter().filter(|(key, _)| MEANING.contains(&key.as_str())));
        Ok(())
    }
}

/// The units of times may spell out the midnight that they count from.
fn mean_the_same(a: &Value, b: &Value) -> bool {
    let short = |value: &Value| {
        let text = value.as_str().filter(|text| text.contains(" since "))?;
        Some(text.trim_end_matches(" 00:00:00").trim_end_matches("T00:00:00").to_owned())
    };
    a == b || short(a).is_some_and(|own| Some(own) == short(b))
}

type Named<'a> = (&'a str, &'a Object);

fn check_encoding(a: Named<'_>, b: Named<'_>, dtype: DType) -> Result<(), ErrorKind> {
    let (own, other) = (a.1, b.1);
    let markers = [MISSING, ALSO_MISSING]
        .map(|key| (key, markers(own, key, dtype) == markers(other, key, dtype)));
    let packing =
        [0, 1].map(|which| (PACKING[which], packing(own)[which] == packing(other)[which]));
    let others = ENCODING.map(|key| (key, own.get(key) == other.get(key)));
    let remedy = "give each part a cast to a float and an affine step that unpacks it, which also \
                  turns its missing elements into NaN";
    match markers.into_iter().chain(packing).chain(others).find(|(_, agrees)| !agrees) {
        Some((key, _)) => Err(conflict(key, a, b, remedy)),
        None => Ok(()),
    }
}

fn conflict(key: &str, a: Named<'_>, b: Named<'_>, remedy: &str) -> ErrorKind {
    let [own, other] = [a, b].map(|(name, all)| match all.get(key) {
        Some(value) => format!("{:.80} in {name}", json::as_written(&value.to_string())),
        None => format!("absent in {name}"),
    });
    ErrorKind::Unsupported(format!(
        "one array cannot hold parts that differ in the attribute {}, which is {own} and {other}; {remedy}",
        Quoted(key)
    ))
}

/// NaN needs no attribute to mark an element as missing.
fn markers(attributes: &Object, key: &str, dtype: DType) -> Vec<Number> {
    let all = attributes.get(key).map_or(Vec::new(), |value| held(value, dtype));
    all.into_iter().filter(|marker| !marker.is_nan()).collect()
}

/// The scale and the offset with which a reader unpacks.
fn packing(attributes: &Object) -> [f64; 2] {
    let given = |value: &Value| numbers(value).pop().map(Number::to_f64);
    let [scale, offset] = PACKING.map(|key| attributes.get(key).and_then(given));
    [scale.unwrap_or(1.0), offset.unwrap_or(0.0)]
}

/// The first element that a chain makes of a constant.
fn value_of(constant: &Constant, chain: Chain) -> Option<Number> {
    let dtype = chain.dtype();
    Number::of(&number::run(constant.element()?.1, chain.flat(0..1).ok()?)?, dtype)
}

/// Refuses a margin that a reader would unpack into another value than it was given.
fn check_margin(value: Number, attributes: &Object, dtype: DType) -> Result<(), ErrorKind> {
    let ([scale, offset], given) = (packing(attributes), value.to_f64());
    let is_marker = |key: &&str| markers(attributes, key, dtype).contains(&value);
    let read = given * scale + offset;
    if read == given || [MISSING, ALSO_MISSING].iter().any(is_marker) {
        return Ok(());
    }
    Err(ErrorKind::Unsupported(format!(
        "its values are packed, so by scale_factor and add_offset a reader would take the fill \
         value {given} for {read}; pad with the value that marks missing elements, or unpack first \
         with a cast and an affine step of scale {scale} and offset {offset}"
    )))
}
