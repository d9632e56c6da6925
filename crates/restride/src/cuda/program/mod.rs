//! From a pass to a kernel's text and its arguments.
//!
//! The text is files from `kernels/` around a few written lines, which name types and set
//! constants. Those lines hold the kind of job: widths, lookups and element work. Lengths, strides
//! and addresses are arguments, so a new shape runs a kernel that is compiled already.

#![forbid(unsafe_code)]

mod address;
mod job;
mod work;

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use super::THREADS;
use super::plan::{Limits, Slots};
use super::runtime::{Grid, Text};
use crate::layout::{Mask, Table};

/// A file of `kernels/`: its name and its text.
type File = (&'static str, &'static str);

macro_rules! kernel_file {
    ($name:literal) => {
        ($name, include_str!(concat!("../kernels/", $name)))
    };
}
use kernel_file;

/// Eight bytes of a kernel's arguments.
#[derive(Clone)]
pub(super) enum Word {
    Value(u64),
    /// The address of something that is put on the device when it is first needed.
    Table(Arc<Table>),
    Slots(Arc<Slots>),
    /// The address of this word of a mask.
    Mask(Arc<Mask>, usize),
    /// The address of a table of a mask's set positions.
    Positions(Arc<Mask>),
    /// The address of these words, for one launch.
    Upload(Vec<u64>),
}

pub(super) struct Program {
    pieces: Vec<Cow<'static, str>>,
    /// The text, with each file's name in place of the file.
    key: String,
    pub words: Vec<Word>,
    /// The kernel takes the address of its arguments.
    pub indirect: bool,
    pub grid: Grid,
}

impl Program {
    fn new(grid: Grid) -> Self {
        let (pieces, key, words) = (Vec::new(), String::new(), Vec::new());
        let mut program = Self { pieces, key, words, indirect: false, grid };
        program.include(kernel_file!("bytes.cu"));
        program.constant("THREADS", THREADS);
        program
    }

    /// A kernel of `sort.cu`, for `count` points.
    pub fn sort(count: usize, arguments: &[u64]) -> Self {
        Self::helper(kernel_file!("sort.cu"), 8, Grid::Light(count.div_ceil(THREADS)), arguments)
    }

    /// A kernel of `bounds.cu`, for `count` entries of `width` bytes.
    pub fn bounds(count: usize, width: usize, arguments: &[u64]) -> Self {
        let grid = Grid::Persistent(count.div_ceil(THREADS));
        Self::helper(kernel_file!("bounds.cu"), width, grid, arguments)
    }

    /// A kernel of `mask.cu` on this many threads, which lists positions of `width` bytes.
    pub fn mask(threads: usize, width: usize, arguments: &[u64]) -> Self {
        Self::helper(
            kernel_file!("mask.cu"),
            width,
            Grid::Light(threads.div_ceil(THREADS)),
            arguments,
        )
    }

    fn helper(file: File, width: usize, grid: Grid, arguments: &[u64]) -> Self {
        let mut program = Self::new(grid);
        program.line(format_args!("typedef i{} Entry;", 8 * width));
        program.values(arguments.iter().copied());
        program.finish(file, &Limits::REAL)
    }

    fn include(&mut self, (name, text): File) {
        self.key += name;
        self.pieces.extend(["\n".into(), text.into(), "\n".into()]);
    }

    fn line(&mut self, text: impl Display) {
        let line = format!("{text}\n");
        self.key += &line;
        self.pieces.push(line.into());
    }

    fn constant(&mut self, name: &str, value: usize) {
        self.line(format_args!("constexpr int {name} = {value};"));
    }

    fn flag(&mut self, name: &str, value: bool) {
        self.line(format_args!("constexpr bool {name} = {value};"));
    }

    fn values(&mut self, values: impl IntoIterator<Item = u64>) {
        self.words.extend(values.into_iter().map(Word::Value));
    }

    fn finish(mut self, body: File, limits: &Limits) -> Self {
        self.indirect = self.words.len() > limits.argument_words;
        self.constant("ARGUMENT_WORDS", self.words.len());
        self.flag("ARGUMENTS_IN_MEMORY", self.indirect);
        self.include(body);
        self.include(kernel_file!("entry.cu"));
        self
    }
}

impl Text for Program {
    fn key(&self) -> &str {
        &self.key
    }

    fn source(&self) -> String {
        self.pieces.concat()
    }
}

/// The bytes of an entry in a table of a mask's positions.
pub(super) fn position_width(mask_len: usize) -> usize {
    if i32::try_from(mask_len).is_ok() { 4 } else { 8 }
}
