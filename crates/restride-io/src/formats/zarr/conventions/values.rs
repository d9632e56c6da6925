//! The attributes that say what stored values mean, after element work.

use restride::internal::ElementStep;
use restride::{Chain, DType, Order};
use serde_json::Value;

use super::markers;
use super::markers::{numbers, plain};
use crate::error::ErrorKind;
use crate::formats::missing::{Marked, cast_of, changes_values};
use crate::formats::number;
use crate::formats::number::Number;
use crate::formats::zarr::json::Object;

/// A reader multiplies the stored values by the first, and adds the second.
pub(super) const PACKING: [&str; 2] = ["scale_factor", "add_offset"];
/// Attributes that hold values of the array. Readers mask the elements outside the valid ones.
const VALUES: [&str; 5] = ["valid_range", "valid_min", "valid_max", "actual_range", "flag_values"];

/// One affine step. It has no factors here if they differ from position to position.
type Affine = Option<(f64, f64)>;

/// Makes an array's attributes true of what `chain` makes of it, or refuses.
pub(in crate::formats::zarr) fn follow_values(
    attributes: &mut Object,
    chain: &Chain,
    marked: Marked,
) -> Result<(), ErrorKind> {
    let source = chain.without_element_work().dtype().native();
    if !changes_values(chain) {
        return Ok(());
    }
    follow_sign(attributes, chain, source)?;
    // xarray stores bools as bytes with this attribute, and would turn the new values back.
    if attributes.get("dtype").is_some_and(|dtype| dtype == "bool") {
        attributes.shift_remove("dtype");
    }
    markers::follow(attributes, source, chain.dtype().native(), marked);

    // A clip or a rounding could bring an element that readers mask into the valid range.
    if chain.element_steps().any(|step| step == ElementStep::Nonlinear) {
        attributes.shift_remove("actual_range");
        if let Some(key) =
            VALUES.iter().chain(&["flag_masks"]).find(|&&key| attributes.contains_key(key))
        {
            return Err(cannot_follow(key));
        }
    }
    let factors = |step| match step {
        ElementStep::Affine(uniform) => Some(uniform.map(<(_, _)>::from)),
        _ => None,
    };
    let affines: Vec<Affine> = chain.element_steps().filter_map(factors).collect();
    let Some(&first) = affines.first() else { return Ok(()) };
    let was_packed = unpack(attributes, first)?;
    if attributes.contains_key("flag_masks") {
        return Err(cannot_follow("flag_masks"));
    }
    for key in VALUES {
        let Some(value) = attributes.get_mut(key) else { continue };
        let old = numbers(value);
        // Of packed integers, these two kinds give values as they are after unpacking.
        let is_float = |number: &Number| matches!(number, Number::Float(_));
        let is_unpacked = key == "actual_range" || source.is_integer() && old.iter().any(is_float);
        let follow = |old: Number| match was_packed && is_unpacked {
            true => scaled(old, &affines[1..])?.cast(chain.dtype()),
            false => made_of(old, chain, source),
        };
        let new: Option<Vec<Value>> = old.into_iter().map(|old| plain(follow(old)?)).collect();
        let mut new = new.filter(|new| !new.is_empty()).ok_or_else(|| cannot_follow(key))?;
        if key.ends_with("range") {
            new.sort_by(|a, b| a.as_f64().partial_cmp(&b.as_f64()).expect("they are finite"));
        }
        *value = if value.is_array() { new.into() } else { new.remove(0) };
    }
    if affines.iter().flatten().filter(|(scale, _)| *scale < 0.0).count() % 2 == 1 {
        let old = ["valid_min", "valid_max"].map(|key| attributes.shift_remove(key));
        let swapped = ["valid_max", "valid_min"].into_iter().zip(old);
        attributes.extend(swapped.filter_map(|(key, bound)| Some((key.to_owned(), bound?))));
    }
    Ok(())
}

/// The bounds of the stored values that readers do not mask, if there are any.
pub(in crate::formats::zarr) fn valid_range(
    attributes: &Object,
    source: DType,
) -> Option<[f64; 2]> {
    let given = |key| attributes.get(key).map_or(Vec::new(), numbers);
    let bounds = match given("valid_range")[..] {
        [low, high] => [Some(low), Some(high)],
        _ => [given("valid_min").pop(), given("valid_max").pop()],
    };
    let is_packed = source.is_integer() && PACKING.iter().any(|key| attributes.contains_key(*key));
    let is_unpacked = is_packed && bounds.iter().any(|own| matches!(own, Some(Number::Float(_))));
    let [low, high] = bounds.map(|bound| bound.map(Number::to_f64));
    (low.or(high).is_some() && !is_unpacked)
        .then(|| [low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)])
}

/// What a chain makes of an element with this value. A bound must be rounded as the elements are.
fn made_of(value: Number, chain: &Chain, source: DType) -> Option<Number> {
    // A bound may lie beyond the stored type's range, so it enters at the first cast.
    let mut line = Chain::new(DType::F64, [1], Order::C).ok()?;
    line = if source.is_float() { line.cast(source).ok()? } else { line };
    let made = number::run(&value.element(DType::F64)?, line.with_work_of(chain)?)?;
    Number::of(&made, chain.dtype())
}

fn scaled(value: Number, affines: &[Affine]) -> Option<Number> {
    let step = |value, affine: &Affine| affine.map(|(scale, offset)| value * scale + offset);
    affines.iter().try_fold(value.to_f64(), step).map(Number::Float)
}

/// Removes the attributes of packed values, if the first affine step does what they ask of a
/// reader, and says whether there were any. With any other step, a reader would scale twice.
fn unpack(attributes: &mut Object, first: Affine) -> Result<bool, ErrorKind> {
    let [scale, offset] =
        PACKING.map(|key| Some(numbers(&attributes.shift_remove(key)?).pop()?.to_f64()));
    let (scale, offset) = (scale.unwrap_or(1.0), offset.unwrap_or(0.0));
    if (scale, offset) == (1.0, 0.0) {
        return Ok(false);
    }
    // The attributes are often float32, of which people type only the digits that count.
    let is_near = |a: f64, b: f64| (a - b).abs() <= b.abs() * f64::from(f32::EPSILON);
    if first.is_some_and(|first| is_near(first.0, scale) && is_near(first.1, offset)) {
        return Ok(true);
    }
    Err(ErrorKind::Unsupported(format!(
        "its values are packed, so a reader would scale them again by scale_factor and add_offset; \
         unpack them with a first affine step of scale {scale} and offset {offset}"
    )))
}

/// netCDF 3 has no unsigned types, and marks signed integers that stand for them. Only a cast that
/// keeps the bits gives the values that are meant.
fn follow_sign(attributes: &mut Object, chain: &Chain, source: DType) -> Result<(), ErrorKind> {
    const KEY: &str = "_Unsigned";
    const TWINS: [(DType, DType); 4] = [
        (DType::I8, DType::U8),
        (DType::I16, DType::U16),
        (DType::I32, DType::U32),
        (DType::I64, DType::U64),
    ];
    let Some(mark) = attributes.shift_remove(KEY) else { return Ok(()) };
    let is_unsigned = mark.as_str().is_some_and(|mark| mark.eq_ignore_ascii_case("true"));
    let twins = TWINS.iter().find(|twins| twins.0 == source || twins.1 == source);
    match twins.map(|twins| if is_unsigned { twins.1 } else { twins.0 }) {
        Some(meant)
            if meant != source && chain.element_steps().find_map(cast_of) != Some(meant) =>
        {
            Err(ErrorKind::Unsupported(format!(
                "its attribute {KEY} says that the {source} elements stand for {meant}; cast to \
                 {meant} first"
            )))
        }
        _ => Ok(()),
    }
}

fn cannot_follow(key: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!(
        "its attribute {key} cannot follow these steps; remove it from the store first"
    ))
}
