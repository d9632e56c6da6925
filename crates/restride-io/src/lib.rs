//! Array files for [`restride`]: open one as a view, and save any view as one.
//!
//! [`ArrayFile`] reads a file's headers, [`StoredArray::map`] makes an array's data viewable without
//! reading it, and [`SaveOptions`] writes a view in bounded memory.
//!
//! ```
//! use restride::View;
//! use restride_io::{ArrayFile, SaveOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("m.npy");
//! let m = View::from_slice(&[1i16, 2, 3, 4, 5, 6], [2, 3])?;
//! SaveOptions::new().save(&m.transpose(), &path)?;
//!
//! let stored = ArrayFile::open(&path)?.into_array()?;
//! assert_eq!(stored.shape(), [3, 2]);
//! // SAFETY: nothing changes the file while it is mapped.
//! let mapped = unsafe { stored.map()? };
//! assert_eq!(mapped.view().typed::<i16>()?.to_vec()?, [1, 4, 2, 5, 3, 6]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod format;
mod npy;
mod open;
mod pending;
mod save;
#[allow(dead_code, unused_imports, reason = "`save` is about to call it")]
mod schedule;
mod slabs;

pub use self::error::{Error, ErrorKind, Result};
pub use self::format::Format;
pub use self::npy::Descr;
pub use self::open::{ArrayFile, MappedArray, StoredArray};
pub use self::save::SaveOptions;
