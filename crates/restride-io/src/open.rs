//! Opening a file: its headers first, and an array's data only when asked.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};
use restride::{Chain, DType, DynView, Order};

use crate::{Descr, ErrorKind, Format, Result, npy};

/// An open file of arrays, of which only the headers have been read.
#[derive(Debug)]
pub struct ArrayFile {
    format: Format,
    array: StoredArray,
}

impl ArrayFile {
    /// Opens a file, whatever its extension, and checks that it holds all the data that its
    /// headers promise.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let array = StoredArray::open_npy(path).map_err(|kind| kind.at(path))?;
        Ok(Self { format: Format::Npy, array })
    }

    /// The format that the file's content has.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The arrays, in the file's order.
    pub fn arrays(&self) -> &[StoredArray] {
        std::slice::from_ref(&self.array)
    }

    /// The file's only array. It is an error if there is not exactly one, which a .npy file rules
    /// out.
    pub fn into_array(self) -> Result<StoredArray> {
        Ok(self.array)
    }
}

/// An array that lies in an open file.
#[derive(Clone, Debug)]
pub struct StoredArray {
    path: PathBuf,
    file: Arc<File>,
    /// Where the data starts. The file was long enough for all of it when it was opened.
    offset: u64,
    chain: Chain,
    order: Order,
    descr: Option<Descr>,
}

impl StoredArray {
    fn open_npy(path: &Path) -> Result<Self, ErrorKind> {
        // Opening a pipe would wait for a writer.
        ErrorKind::unless_regular(&fs::metadata(path)?)?;
        let file = File::open(path)?;
        let (header, offset) = npy::Header::read(&mut &file)?;
        let chain = Chain::new(header.descr.dtype(), &header.shape, header.order)?;
        let held = file.metadata()?.len().saturating_sub(offset);
        let descr = chain.dtype().is_opaque().then_some(header.descr);
        let order = header.order;
        let array = Self { path: path.into(), file: file.into(), offset, chain, order, descr };
        if held < array.byte_len() {
            return Err(ErrorKind::Malformed(format!(
                "truncated: shape {:?} of {} needs {} bytes of data, and the file has {held}",
                array.shape(),
                array.dtype(),
                array.byte_len(),
            )));
        }
        Ok(array)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.chain.shape()
    }

    /// The type of the elements. Any that restride does not compute with is opaque.
    pub fn dtype(&self) -> DType {
        self.chain.dtype()
    }

    /// What the file says that opaque elements are. [`SaveOptions::descr`] passes it on.
    ///
    /// [`SaveOptions::descr`]: crate::SaveOptions::descr
    pub fn descr(&self) -> Option<&Descr> {
        self.descr.as_ref()
    }

    /// The order of the elements in the file.
    pub fn order(&self) -> Order {
        self.order
    }

    /// The bytes that the elements take, without any header.
    pub fn byte_len(&self) -> u64 {
        (self.chain.size() * self.dtype().size()) as u64
    }

    /// Says what opaque elements are: a type of their size, such as the bfloat16 that NumPy stores
    /// as `<V2`. Elements of a known type can only be given that same type.
    pub fn with_dtype(mut self, dtype: DType) -> Result<Self> {
        let stored = self.dtype();
        let refuse = |reason| Err(ErrorKind::Unsupported(reason).at(&self.path));
        if dtype == stored {
            return Ok(self);
        }
        let Some(descr) = self.descr.take() else {
            return refuse(format!("its elements are {stored}; only a cast makes them {dtype}"));
        };
        let (size, wanted) = (stored.size(), dtype.size());
        if size != wanted {
            return refuse(format!("its elements have {size} bytes, and {dtype} has {wanted}"));
        }
        let dtype = if descr.is_big_endian() { dtype.big_endian() } else { dtype };
        self.chain = Chain::new(dtype, self.shape(), self.order)
            .map_err(|error| ErrorKind::from(error).at(&self.path))?;
        Ok(self)
    }

    /// Maps the data into memory. Pages are read as a view touches them.
    ///
    /// # Safety
    ///
    /// From the file's opening until the mapping is dropped, no one may write to the file or
    /// shorten it. Renaming another file over it, as saving does, is fine.
    pub unsafe fn map(&self) -> Result<MappedArray> {
        let mut options = MmapOptions::new();
        options.offset(self.offset).len(self.byte_len() as usize);
        // SAFETY: the range was inside the file when it was opened, and the caller vouches that the
        // file stays as it was.
        let bytes = unsafe { options.map(&*self.file) };
        let bytes = bytes.map_err(|error| ErrorKind::from(error).at(&self.path))?;
        Ok(MappedArray { bytes, chain: self.chain.clone() })
    }
}

/// An array's data, mapped read-only.
#[derive(Debug)]
pub struct MappedArray {
    bytes: Mmap,
    chain: Chain,
}

impl MappedArray {
    /// The whole array.
    pub fn view(&self) -> DynView<'_> {
        DynView::new(&self.bytes, self.chain.clone()).expect("the mapping has the chain's length")
    }
}
