//! The metadata of an array of either version, in the form of version 3.

use std::path::Path;

use serde_json::Value;
use zarrs::array::ArrayMetadataV3;

use super::json::{Node, Object};
use super::{json, metadata, version2};
use crate::error::ErrorKind;

/// The metadata of the array in a folder, as version 3 has it, without the attributes.
pub(super) fn array_document(folder: &Path) -> Result<Option<Value>, ErrorKind> {
    let node = Node::read(folder)?.filter(|node| !node.is_group());
    node.map(|node| Ok(split(folder, node)?.0)).transpose()
}

/// An array's metadata, and its attributes.
pub(super) fn split(folder: &Path, mut node: Node) -> Result<(Value, Object), ErrorKind> {
    let mut attributes = node.take_attributes(folder)?;
    if !node.is_version_3() {
        return Ok((version2::upgrade(node.document, &mut attributes)?, attributes));
    }
    let document = Value::Object(node.document);
    let checked: ArrayMetadataV3 = json::checked(&document, "zarr.json")?;
    match checked.additional_fields.iter().find(|(_, field)| field.must_understand()) {
        Some((name, _)) => Err(metadata::unknown("extension", name)),
        None => Ok((document, attributes)),
    }
}
