//! OME-Zarr, in which a group's attribute `multiscales` describes the axes of its levels.

use std::collections::HashMap;

use serde_json::Value;

use crate::error::{ErrorKind, Quoted};
use crate::formats::dataset::{ALONE, Member, join};
use crate::formats::zarr::json::Object;
use crate::formats::zarr::metadata::list;

const MULTISCALES: &str = "multiscales";
const TRANSFORMATIONS: &str = "coordinateTransformations";

/// Whether a group of Zarr version 2 has attributes that OME-Zarr defines for that version alone.
pub fn needs_version_2(attributes: &Object) -> bool {
    let has = |key| attributes.contains_key(key);
    attributes.get(MULTISCALES).is_some_and(Value::is_array)
        || ["plate", "well", "bioformats2raw.layout"].into_iter().any(has)
}

/// From version 0.5 on, all is under the key `ome`.
fn images(attributes: &mut Object) -> &mut [Value] {
    let images = match attributes.contains_key("ome") {
        true => attributes["ome"].get_mut(MULTISCALES),
        false => attributes.get_mut(MULTISCALES),
    };
    images.and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

fn levels(image: &Value) -> impl Iterator<Item = &str> {
    list(&image["datasets"]).iter().filter_map(|level| level["path"].as_str())
}

/// The paths in a group of all the levels that its attributes describe.
pub fn levels_of(mut attributes: Object) -> Vec<String> {
    images(&mut attributes).iter().flat_map(levels).map(str::to_owned).collect()
}

/// Makes the attributes of the group at `path` true of the arrays that it will have. They follow a
/// transposition of all the levels, and any other step that moves elements is refused.
pub fn follow(
    attributes: &mut Object,
    path: &str,
    members: &HashMap<&str, &Member<'_>>,
) -> Result<(), ErrorKind> {
    for image in images(attributes) {
        let own: Vec<&Member<'_>> =
            levels(image).filter_map(|level| members.get(&*join(path, level)).copied()).collect();
        let Some(moved) = own.iter().find(|level| !level.is_unmoved()) else { continue };
        let is_common = |order: &Vec<usize>| {
            own.iter().all(|level| level.permutation().as_ref() == Some(order))
        };
        let order = moved.permutation().filter(is_common);
        order.and_then(|order| transpose(image, &order)).ok_or_else(|| refusal(moved.name))?;
    }
    Ok(())
}

pub fn refusal(level: &str) -> ErrorKind {
    ErrorKind::Unsupported(format!(
        "the OME-Zarr attribute {MULTISCALES} would no longer describe {}: it follows only a \
         transposition of all levels that keeps time and channel before space; {ALONE}",
        Quoted(level)
    ))
}

fn transpose(image: &mut Value, order: &[usize]) -> Option<()> {
    let permute = |list: &mut Value| {
        let old = list.as_array().filter(|old| old.len() == order.len())?;
        *list = order.iter().map(|&axis| old[axis].clone()).collect();
        Some(())
    };
    // The specification fixes the order of the axes' types.
    let types = |image: &Value| -> Vec<Value> {
        list(&image["axes"]).iter().map(|axis| axis["type"].clone()).collect()
    };
    let before = types(image);
    permute(image.get_mut("axes")?)?;
    (types(image) == before).then_some(())?;

    let follow = |holder: &mut Value| {
        let all = holder.get_mut(TRANSFORMATIONS).and_then(Value::as_array_mut);
        all.into_iter().flatten().try_for_each(|transformation| {
            match transformation["type"].as_str()? {
                "identity" => Some(()),
                "scale" => permute(transformation.get_mut("scale")?),
                "translation" => permute(transformation.get_mut("translation")?),
                _ => None,
            }
        })
    };
    follow(image)?;
    image.get_mut("datasets")?.as_array_mut()?.iter_mut().try_for_each(follow)
}
