//! Saving views as a file.

#![forbid(unsafe_code)]

mod contents;
mod output;
mod part;

use std::path::Path;

use restride::Order;

pub use self::contents::{Contents, Item};
use self::output::OutputFile;
pub(crate) use self::part::Part;
use crate::job::{Resources, resource_options};
use crate::pending::IfExists;
use crate::{Descr, Format, Result};

/// How to save arrays. By default: in the format of the path's extension, in C order, and never
/// over an existing file.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    format: Option<Format>,
    order: Order,
    name: Option<String>,
    descr: Option<Descr>,
    compress: Option<bool>,
    if_exists: IfExists,
    resources: Resources,
}

impl SaveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes this format, whatever the path's extension.
    pub fn format(&mut self, format: Format) -> &mut Self {
        self.format = Some(format);
        self
    }

    /// The order of a view's elements in the file. A .safetensors file has only C order.
    pub fn order(&mut self, order: Order) -> &mut Self {
        self.order = order;
        self
    }

    /// The name for a lone array, in a format that has names. By default it is the stem of the
    /// output's path.
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        self.name = Some(name.into());
        self
    }

    /// What the views' opaque elements are. Without it, those from a file keep their description,
    /// and those in memory are plain bytes.
    pub fn descr(&mut self, descr: Descr) -> &mut Self {
        self.descr = Some(descr);
        self
    }

    /// Whether to deflate the arrays of a .npz file. By default, just those are that were deflated
    /// in the file that they come from.
    pub fn compress(&mut self, compress: bool) -> &mut Self {
        self.compress = Some(compress);
        self
    }

    /// Whether to replace an existing file, which may be the one that is being read. The new file
    /// takes the old one's permissions and, as far as is allowed, its owner and group. A symbolic
    /// link is followed.
    pub fn force(&mut self, force: bool) -> &mut Self {
        self.if_exists = if force { IfExists::Replace } else { IfExists::Fail };
        self
    }

    resource_options!("By default it is the output's folder.");

    /// Saves a view or an array in memory, a [`FileView`](crate::FileView), a whole
    /// [`ArrayFile`](crate::ArrayFile), or any [`Contents`].
    ///
    /// The file is written beside `path`, synced and then renamed, so `path` never names part of a
    /// file, and an error leaves nothing behind.
    pub fn save<'a>(
        &self,
        contents: impl Into<Contents<'a>>,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        self.with_output(&contents.into(), path.as_ref(), |output| output.save())
    }

    /// The boxes, passes and bytes that saving would take. It makes the same checks on the arrays,
    /// and touches no file. The text is for people, and may change.
    pub fn explain<'a>(
        &self,
        contents: impl Into<Contents<'a>>,
        path: impl AsRef<Path>,
    ) -> Result<String> {
        self.with_output(&contents.into(), path.as_ref(), |output| output.explain())
    }

    fn with_output<T>(
        &self,
        contents: &Contents<'_>,
        path: &Path,
        act: fn(&OutputFile<'_>) -> Result<T>,
    ) -> Result<T> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        act(&OutputFile::new(contents, path, self.name.as_deref().unwrap_or(&stem), self)?)
    }
}
