//! Arrays mapped into memory, as ordinary views.

use memmap2::{Mmap, MmapMut, MmapOptions};
use restride::{Chain, DynView, DynViewMut};

use crate::error::{ErrorKind, Result};
use crate::formats::catalog::stored::StoredArray;
use crate::job::{Job, Resources, Size};
use crate::store::input::while_unchanged;

const FITS: &str = "the mapping has the chain's length";

impl StoredArray {
    /// Maps the elements into memory. Pages are read as a view touches them. It is an error if they
    /// are compressed or in chunks.
    ///
    /// Nothing tells how much of a mapping is used, so a zip member is first read through to check
    /// its CRC, once for as long as the file is unchanged. A [`view`](Self::view) reads a small part
    /// without that.
    ///
    /// # Safety
    ///
    /// Until the mapping is dropped, no one may write to the elements or shorten the file. Renaming
    /// another file over it, as saving does, is fine.
    pub unsafe fn map(&self) -> Result<MappedArray> {
        let ((options, chain), file) = (self.mapping()?, self.file.input.file()?);
        // SAFETY: the range is inside the file, and the caller vouches that it stays as it is.
        let bytes = unsafe { options.map(&*file) }.map_err(|error| self.fault(error))?;
        Ok(MappedArray { bytes, chain })
    }

    /// Maps the elements so that writing to them changes the file, in place and with no way back.
    /// The file must have been opened as [`writable`](crate::OpenOptions::writable). A zip member is
    /// refused, since its CRC would no longer hold.
    ///
    /// ```
    /// use restride::{View, ix};
    /// use restride_io::{OpenOptions, SaveOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let path = folder.path().join("a.npy");
    /// SaveOptions::new().save(&View::scalar(&0i32).broadcast([2, 2])?, &path)?;
    /// let stored = OpenOptions::new().writable(true).open(&path)?.array(None)?;
    /// // SAFETY: nothing else uses the file while it is mapped.
    /// let mut mapped = unsafe { stored.map_mut()? };
    /// mapped.view_mut().index(ix![.., 1])?.assign(&View::scalar(&7))?;
    /// mapped.flush()?;
    /// # drop(mapped);
    /// # assert_eq!(stored.view()?.to_array::<i32>()?.as_slice(), [0, 7, 0, 7]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Safety
    ///
    /// Until the mapping is dropped, no one else may write to the elements, map them, or shorten
    /// the file.
    pub unsafe fn map_mut(&self) -> Result<MappedArrayMut> {
        let refuse = |reason: &str| Err(self.fault(ErrorKind::Unsupported(reason.to_owned())));
        if self.entry.member.is_some() {
            return refuse("a zip member cannot be changed in place");
        }
        if !self.file.input.writable && self.store().is_none() {
            return refuse("the file was not opened as writable");
        }
        let ((options, chain), file) = (self.mapping()?, self.file.input.file()?);
        // SAFETY: the range is inside the file, and the caller vouches that it is ours alone.
        let bytes = unsafe { options.map_mut(&*file) };
        let bytes = bytes.map_err(|error| self.fault(error))?;
        Ok(MappedArrayMut { bytes, chain, stored: self.clone() })
    }

    fn mapping(&self) -> Result<(MmapOptions, Chain)> {
        if self.is_compressed() || self.store().is_some() {
            let how = if self.is_compressed() { "compressed" } else { "in chunks" };
            let reason = format!("it is {how}, so it can be read but not mapped");
            return Err(self.fault(ErrorKind::Unsupported(reason)));
        }
        let chain = self.chain()?;
        self.file.input.check()?;
        if self.entry.member.is_some() {
            let resources = Resources::default();
            let mut job = Job::new(&resources, self.path(), self.path(), Size::default());
            while_unchanged(&[&self.file.input], self.byte_len(), || self.check_crc(&mut job))?;
        }
        let mut options = MmapOptions::new();
        options.offset(self.entry.offset).len(self.byte_len() as usize);
        Ok((options, chain))
    }
}

/// An array's elements, mapped read-only.
#[derive(Debug)]
pub struct MappedArray {
    bytes: Mmap,
    chain: Chain,
}

impl MappedArray {
    /// The whole array.
    pub fn view(&self) -> DynView<'_> {
        DynView::new(&self.bytes, self.chain.clone()).expect(FITS)
    }
}

/// An array's elements, mapped for reading and writing.
#[derive(Debug)]
pub struct MappedArrayMut {
    bytes: MmapMut,
    chain: Chain,
    stored: StoredArray,
}

impl MappedArrayMut {
    /// The whole array, to read.
    pub fn view(&self) -> DynView<'_> {
        DynView::new(&self.bytes, self.chain.clone()).expect(FITS)
    }

    /// The whole array, to write.
    pub fn view_mut(&mut self) -> DynViewMut<'_> {
        DynViewMut::new(&mut self.bytes, self.chain.clone()).expect(FITS)
    }

    /// Waits until the changes are on disk. Without this, the system writes them in its own time.
    pub fn flush(&self) -> Result<()> {
        self.bytes.flush().map_err(|error| self.stored.fault(error))
    }
}
