//! The values of the flags of `restride convert`, which explains its plan and writes nothing.

#![no_main]

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

use restride::View;
use restride_io::{Contents, Item, SaveOptions};

/// A dataset with one variable and one coordinate.
static INPUT: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::temp_dir().join("restride-fuzz.zarr");
    let values = Vec::from_iter((0..24).map(|value| value as f32));
    let named = |shape: &[usize], names: &[&str]| {
        let view = View::from_slice(&values[..shape.iter().product()], shape).unwrap();
        Item::from(&restride::AnyView::from(view))
            .dimension_names(names.iter().map(|&name| Some(name.to_owned())))
    };
    let mut contents = Contents::new();
    contents.insert("v", named(&[2, 3, 4], &["t", "y", "x"])).insert("x", named(&[4], &["x"]));
    SaveOptions::new().force(true).save(contents, &path).unwrap();
    path
});

// Each line is a flag without its dashes, so no line can name another input or output.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let is_harmless = |line: &&str| !line.is_empty() && !line.starts_with("threads");
    let flags = text.lines().filter(is_harmless).take(6).map(|line| format!("--{line}").into());
    let start = ["restride", "convert", "--explain", "--memory=32M"].map(OsString::from);
    let paths = [INPUT.clone().into(), INPUT.with_extension("out.zarr").into()];
    assert!(restride_cli::run(start.into_iter().chain(paths).chain(flags)) <= 2);
});
