//! The value of `--index` and `--oindex`, in which `@file` stands for an index array or a mask.

use restride::Index;
use restride_io::{ArrayFile, ReadOptions};

use crate::failure::{Failure, Result};

pub(super) struct Key<'a> {
    text: &'a str,
    indices: Vec<Index>,
}

impl<'a> Key<'a> {
    /// Checks the syntax, and leaves the files for [`load`](Self::load).
    pub fn parse(text: &'a str) -> Result<Self> {
        let indices = Index::parse_key(text, |_| Ok::<_, restride::Error>(Index::REST));
        Ok(Self { text, indices: indices.map_err(Failure::usage)? })
    }

    pub fn load(&mut self, options: &ReadOptions) -> Result {
        let load = |path: &str| -> Result<Index> {
            Ok(options.read_index(&ArrayFile::open(path)?.array(None)?.view()?)?)
        };
        self.indices = Index::parse_key(self.text, load)?;
        Ok(())
    }

    pub fn indices(&self) -> &[Index] {
        &self.indices
    }
}
