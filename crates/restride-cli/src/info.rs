//! `restride info`.

use std::path::PathBuf;

use restride::Order;
use restride_io::{ArrayFile, StoredArray};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::terminal::{self, escaped};

#[derive(clap::Args)]
pub(crate) struct Info {
    /// The file to describe
    file: PathBuf,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
}

impl Info {
    pub fn run(self) -> Result {
        let file = ArrayFile::open(&self.file)?;
        let (format, arrays) = (file.format().name(), file.arrays().iter());
        if self.json {
            let arrays: Value = arrays.map(as_json).collect();
            terminal::print(json!({ "format": format, "arrays": arrays }))
        } else {
            let arrays: String = arrays.map(as_text).collect();
            terminal::print(format_args!("format  {format}\n{arrays}"))
        }
    }
}

fn as_text(array: &StoredArray) -> String {
    let descr = array.descr().map(|descr| format!(" (opaque: {descr})")).unwrap_or_default();
    format!(
        "shape   {:?}\ndtype   {}{}\norder   {}\nbytes   {}\n",
        array.shape(),
        array.dtype(),
        escaped(&descr),
        order(array),
        array.byte_len(),
    )
}

fn as_json(array: &StoredArray) -> Value {
    json!({
        "shape": array.shape(),
        "dtype": array.dtype().to_string(),
        "descr": array.descr().map(ToString::to_string),
        "order": order(array),
        "bytes": array.byte_len(),
    })
}

fn order(array: &StoredArray) -> &'static str {
    match array.order() {
        Order::C => "C",
        Order::F => "F",
    }
}
