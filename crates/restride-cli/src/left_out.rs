//! What a conversion cannot carry over.

use std::collections::BTreeSet;

use restride_io::{ArrayFile, Format, StoredArray};

/// What a file has beside its arrays, if another format cannot keep it.
pub(crate) fn left_out(file: &ArrayFile, format: Format, name: Option<&str>) -> Option<String> {
    const SHOWN: usize = 3;
    let (what, names): (_, Vec<String>) = match file.format() {
        same if same == format || name.is_some() && file.has_names() => return None,
        Format::Npz => {
            ("members that are not arrays", file.other_members().map(str::to_owned).collect())
        }
        Format::Zarr => {
            let all = file
                .attributes()
                .into_iter()
                .chain(file.arrays().iter().filter_map(StoredArray::attributes));
            let objects =
                all.filter_map(|text| serde_json::from_str::<serde_json::Map<_, _>>(text).ok());
            let mut keys: BTreeSet<String> = objects.flatten().map(|(key, _)| key).collect();
            keys.retain(|key| format != Format::Safetensors || !file.metadata().contains_key(key));
            ("attributes", keys.into_iter().collect())
        }
        _ if format == Format::Zarr => return None,
        _ => ("metadata", file.metadata().keys().cloned().collect()),
    };
    let quoted = names.iter().take(SHOWN).map(|name| format!("{:?}", format!("{name:.80}")));
    let more = match names.len() {
        0 => return None,
        1..=SHOWN => String::new(),
        count => format!(" and {} more", count - SHOWN),
    };
    Some(format!("{what}; left out: {}{more}", quoted.collect::<Vec<_>>().join(", ")))
}
