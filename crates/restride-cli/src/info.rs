//! `restride info`.

use std::fmt::Write;
use std::path::PathBuf;

use restride::Order;
use restride_io::{ArrayFile, StoredArray};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::input::Input;
use crate::terminal::{self, escaped};

/// One long name or record type does not push a column further than this.
const WIDEST_COLUMN: usize = 80;

#[derive(clap::Args)]
pub(crate) struct Info {
    /// The file to describe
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
            [only] if !format.has_names() => {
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
    let deflated = if array.is_compressed() { " (deflated)" } else { "" };
    [
        escaped(array.name().unwrap_or_default()),
        format!("{:?}", array.shape()),
        escaped(&dtype),
        order(array).to_owned(),
        format!("{}{deflated}", array.byte_len()),
    ]
}

fn as_list(array: &StoredArray) -> String {
    let lines =
        FIELDS.iter().zip(fields(array)).map(|(label, value)| format!("{label:8}{value}\n"));
    lines.skip(1).collect()
}

fn as_table(file: &ArrayFile) -> String {
    let bytes: u64 = file.arrays().iter().map(StoredArray::byte_len).sum();
    let mut text = format!("arrays  {}\nbytes   {bytes}\n", file.arrays().len());
    for (key, value) in file.metadata() {
        _ = writeln!(text, "meta    {} = {}", escaped(key), escaped(value));
    }
    for name in file.other_members() {
        _ = writeln!(text, "other   {}", escaped(name));
    }
    text.push('\n');

    let rows = || [FIELDS.map(str::to_owned)].into_iter().chain(file.arrays().iter().map(fields));
    let mut widths = [0; FIELDS.len()];
    for row in rows() {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, WIDEST_COLUMN);
        }
    }
    for [name, shape, dtype, order, bytes] in rows() {
        let [a, b, c, d, _] = widths;
        _ = writeln!(text, "{name:a$}  {shape:b$}  {dtype:c$}  {order:d$}  {bytes}");
    }
    text
}

fn as_json(file: &ArrayFile) -> String {
    let array = |array: &StoredArray| {
        let (descr, dtype) = (array.descr(), array.descr().dtype());
        let value: Value = json!({
            "name": array.name(),
            "shape": array.shape(),
            "dtype": dtype.map_or_else(|| descr.to_string(), |dtype| dtype.to_string()),
            "descr": dtype.is_none_or(|dtype| dtype.is_opaque()).then(|| descr.to_string()),
            "order": order(array),
            "bytes": array.byte_len(),
            "compressed": array.is_compressed(),
        });
        value.to_string()
    };
    // There may be a million arrays, and as text they take far less memory than as values.
    let arrays = file.arrays().iter().map(array).collect::<Vec<_>>().join(",");
    let (format, metadata) = (file.format().name(), json!(file.metadata()));
    let others: Value = file.other_members().collect();
    format!(
        r#"{{"arrays":[{arrays}],"format":"{format}","metadata":{metadata},"other_members":{others}}}"#
    )
}

fn order(array: &StoredArray) -> &'static str {
    match array.order() {
        Order::C => "C",
        Order::F => "F",
    }
}
