//! A lazy view of an array in a file.

use std::sync::Arc;

use restride::internal::check_bounds;
use restride::{Chain, DType};

use super::stored::StoredArray;
use crate::error::Result;

/// A [`Chain`] bound to an array in a file. It holds no data.
///
/// Reading or saving it reads just the parts of the file that the steps select, in bounded memory.
/// Nothing is mapped, so this is safe whatever happens to the file: one that shrinks or is
/// rewritten gives [`ErrorKind::Changed`](crate::ErrorKind::Changed).
#[derive(Clone, Debug)]
pub struct FileView {
    pub(crate) stored: StoredArray,
    pub(crate) chain: Chain,
    /// What the caller says that the axes are named.
    pub(crate) names: Option<Arc<[Option<String>]>>,
    /// The stored axis that each of the view's came from, if that has been followed step by step.
    pub(crate) origins: Option<Arc<[Option<usize>]>>,
}

impl FileView {
    /// The array that the view reads.
    pub fn stored(&self) -> &StoredArray {
        &self.stored
    }

    /// The steps so far. The chain's byte 0 is the first of the array's elements.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.chain.shape()
    }

    /// The type of the elements that come out.
    pub fn dtype(&self) -> DType {
        self.chain.dtype()
    }

    /// Applies steps to the chain. To see where they take [named axes](Self::dimension_names) that
    /// end up with one element, it may call them more than once.
    ///
    /// ```
    /// # use restride::{DType, View};
    /// # use restride_io::{ArrayFile, SaveOptions};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("frames.npy");
    /// # SaveOptions::new().save(&View::scalar(&0u8).broadcast([8, 4, 6, 3])?, &path)?;
    /// let frames = ArrayFile::open(&path)?.array(None)?.view()?;
    /// let planes = frames.steps(|chain| chain.take([5, 2], 0)?.move_axis(-1, 1)?.cast(DType::F32))?;
    /// assert_eq!(planes.shape(), [2, 3, 4, 6]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn steps<E: From<restride::Error>>(
        self,
        steps: impl Fn(Chain) -> Result<Chain, E>,
    ) -> Result<Self, E> {
        let view = self.with_chain(steps(self.chain.clone())?)?;
        Ok(Self { origins: view.origins_after(&self, &|chain| steps(chain).ok()), ..view })
    }

    /// Another chain on the same array. It is an error if the chain reaches outside it.
    pub fn with_chain(&self, chain: Chain) -> Result<Self, restride::Error> {
        check_bounds(&chain, self.stored.byte_len() as usize)?;
        Ok(Self { stored: self.stored.clone(), chain, names: None, origins: None })
    }
}

impl StoredArray {
    /// A view of the whole array. It reads nothing yet. It is an error if the elements have no
    /// [`Descr::dtype`](crate::Descr::dtype), or a codec that is not supported.
    pub fn view(&self) -> Result<FileView> {
        let origins = self.dimension_names().map(|names| (0..names.len()).map(Some).collect());
        Ok(FileView { stored: self.clone(), chain: self.chain()?, names: None, origins })
    }
}
