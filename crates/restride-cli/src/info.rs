//! `restride info`.

use std::fmt::Write;
use std::path::PathBuf;

use restride::Order;
use restride_io::{ArrayFile, Format, StoredArray};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::input::Input;
use crate::terminal::{self, escaped};
use crate::values;

/// One long name or record type does not push a column further than this.
const WIDEST_COLUMN: usize = 80;

#[derive(clap::Args)]
pub(crate) struct Info {
    /// The file to describe
    #[arg(value_parser = values::file())]
    file: PathBuf,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    described: Input,
}

impl Info {
    pub fn run(self) -> Result {
        let file = self.described.open(&self.file, None)?;
        let format = file.format();
        terminal::print(match file.arrays() {
            _ if self.json => terminal::escaped_json(&as_json(&file)),
            [only] if !file.has_names() => {
                format!("format  {}\n{}", format.name(), as_list(only))
            }
            _ => format!("format  {}\n{}", format.name(), as_table(&file)),
        })
    }
}

const FIELDS: [&str; 5] = ["name", "shape", "dtype", "order", "bytes"];

fn fields(array: &StoredArray) -> [String; 5] {
    let descr = array.descr();
    let dtype = match descr.dtype() {
        Some(dtype) if dtype.is_opaque() => format!("{dtype} (opaque: {descr})"),
        _ => descr.to_string(),
    };
    let deflated =
        if array.is_compressed() && array.codecs().is_empty() { " (deflated)" } else { "" };
    [
        escaped(array.name().unwrap_or_default()),
        format!("{:?}", array.shape()),
        escaped(&dtype),
        order(array).to_owned(),
        format!("{}{deflated}", array.byte_len()),
    ]
}

const STORE_FIELDS: [&str; 5] = ["chunks", "shards", "codecs", "dims", "attrs"];

/// What only a Zarr array has. A field that it lacks is empty.
fn store_fields(array: &StoredArray) -> [String; 5] {
    let sides = |sides: Option<&[usize]>| sides.map_or(String::new(), |sides| format!("{sides:?}"));
    let names = array.dimension_names().unwrap_or_default().iter();
    let names: Vec<_> = names.map(|name| name.as_deref().unwrap_or("-")).collect();
    let (codecs, attributes) =
        (array.codecs().join(", "), shown(array.attributes()).unwrap_or_default());
    [
        sides(array.chunks()),
        sides(array.shards()),
        escaped(&codecs),
        escaped(&names.join(", ")),
        attributes,
    ]
}

fn shown(attributes: Option<&str>) -> Option<String> {
    attributes.filter(|&text| text != "{}").map(escaped)
}

fn as_list(array: &StoredArray) -> String {
    let all = FIELDS.iter().zip(fields(array)).chain(STORE_FIELDS.iter().zip(store_fields(array)));
    let given = all.filter(|(_, value)| !value.is_empty());
    given.map(|(label, value)| format!("{label:8}{value}\n")).collect()
}

fn as_table(file: &ArrayFile) -> String {
    let bytes: u64 = file.arrays().iter().map(StoredArray::byte_len).sum();
    let mut text = format!("arrays  {}\nbytes   {bytes}\n", file.arrays().len());
    let is_store = file.format() == Format::Zarr;
    if let Some(attributes) = shown(file.attributes()) {
        _ = writeln!(text, "attrs   {attributes}");
    }
    for (key, value) in file.metadata().iter().filter(|_| !is_store) {
        _ = writeln!(text, "meta    {} = {}", escaped(key), escaped(value));
    }
    for name in file.other_members() {
        _ = writeln!(text, "other   {}", escaped(name));
    }
    for array in file.arrays() {
        if let (Some(name), Some(defect)) = (array.name(), array.defect()) {
            _ = writeln!(text, "defect  {}: {}", escaped(name), escaped(defect));
        }
    }
    text.push('\n');

    // An array's attributes would not fit a row.
    let columns = FIELDS.len() + if is_store { STORE_FIELDS.len() - 1 } else { 0 };
    let heads = [FIELDS, STORE_FIELDS].map(|labels| labels.map(str::to_owned));
    let cells = |array| [fields(array), store_fields(array)];
    let rows = || [heads.clone()].into_iter().chain(file.arrays().iter().map(cells));
    let mut widths = vec![0; columns];
    for row in rows() {
        for (width, cell) in widths.iter_mut().zip(row.as_flattened()) {
            *width = cell.chars().count().clamp(*width, WIDEST_COLUMN);
        }
    }
    for row in rows() {
        let padded =
            row.as_flattened().iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        _ = writeln!(text, "{}", padded.collect::<String>().trim_end());
    }
    text
}

fn as_json(file: &ArrayFile) -> String {
    let array = |array: &StoredArray| {
        let (descr, dtype) = (array.descr(), array.descr().dtype());
        let mut value = json!({
            "name": array.name(),
            "shape": array.shape(),
            "dtype": dtype.map_or_else(|| descr.to_string(), |dtype| dtype.to_string()),
            "descr": dtype.is_none_or(|dtype| dtype.is_opaque() || dtype.is_float8()).then(|| descr.to_string()),
            "order": order(array),
            "bytes": array.byte_len(),
            "compressed": array.is_compressed(),
        });
        if let Some(defect) = array.defect() {
            value["defect"] = defect.into();
        }
        if let Some(attributes) = array.attributes() {
            value["chunks"] = json!(array.chunks());
            value["shards"] = json!(array.shards());
            value["codecs"] = json!(array.codecs());
            value["dimension_names"] = json!(array.dimension_names());
            // They stay text, since a `Value` would round their longest numbers.
            let others = value.to_string();
            return format!(r#"{},"attributes":{attributes}}}"#, &others[..others.len() - 1]);
        }
        value.to_string()
    };
    // There may be a million arrays, and as text they take far less memory than as values.
    let arrays = file.arrays().iter().map(array).collect::<Vec<_>>().join(",");
    let (format, metadata) = (file.format().name(), json!(file.metadata()));
    let others: Value = file.other_members().collect();
    let attributes =
        file.attributes().map_or(String::new(), |text| format!(r#""attributes":{text},"#));
    format!(
        r#"{{"arrays":[{arrays}],{attributes}"format":"{format}","metadata":{metadata},"other_members":{others}}}"#
    )
}

fn order(array: &StoredArray) -> &'static str {
    match array.order() {
        Order::C => "C",
        Order::F => "F",
    }
}
