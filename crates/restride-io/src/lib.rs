//! Array files of any size for [`restride`]: .npy, .npz, .safetensors, raw data and, with
//! the feature `zarr`, Zarr stores.
//!
//! [`ArrayFile`] reads a file's headers. A [`FileView`] puts steps on one of its arrays, and is read
//! into memory or saved within a memory budget. [`SaveOptions`] saves any view, and never leaves a
//! file half written.
//!
//! ```
//! use restride::{View, ix};
//! use restride_io::{ArrayFile, SaveOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! let [first, second] = ["m.npy", "m.safetensors"].map(|name| folder.path().join(name));
//! SaveOptions::new().save(&View::from_slice(&[1i16, 2, 3, 4, 5, 6], [2, 3])?, &first)?;
//!
//! let view = ArrayFile::open(&first)?.array(None)?.view()?;
//! let transposed = view.steps(|chain| chain.permute([1, 0]))?;
//! SaveOptions::new().memory(256 << 20).save(&transposed, &second)?;
//!
//! let view = ArrayFile::open(&second)?.array(Some("m"))?.view()?;
//! let row = view.steps(|chain| chain.index(ix![2, ..]))?.to_array::<i16>()?;
//! assert_eq!(row.as_slice(), [3, 6]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | read raw data, or name opaque elements | [`OpenOptions`] |
//! | read within a budget, or with progress | [`ReadOptions`] |
//! | save many arrays, or change some of a file's | [`Contents`] |
//! | map an array as an ordinary view | [`StoredArray::map`], [`StoredArray::map_mut`] |

// The scheduler's work on chunks has no caller without stores.
#![cfg_attr(not(feature = "zarr"), allow(dead_code, unused_imports))]

mod access;
mod budget;
mod descr;
mod error;
mod format;
mod index;
mod job;
mod limits;
mod lock;
mod map;
mod missing;
mod npy;
mod npz;
mod number;
mod open;
mod pending;
mod per_process;
mod positioned;
mod raw;
mod read;
mod safetensors;
mod save;
mod schedule;
mod size;
mod transfer;
mod view;
mod zarr;

pub use self::descr::Descr;
pub use self::error::{Error, ErrorKind, Result};
pub use self::format::Format;
#[doc(hidden)]
pub use self::index::{IndexBudget, IndexCost};
pub use self::job::Progress;
pub use self::map::{MappedArray, MappedArrayMut};
pub use self::open::{ArrayFile, OpenOptions, StoredArray};
// The hidden items serve restride's other crates, and may change in any release.
#[doc(hidden)]
pub use self::pending::{IfExists, PendingFile};
pub use self::read::ReadOptions;
pub use self::save::{Contents, Item, SaveOptions};
#[doc(hidden)]
pub use self::schedule::share_one_heap;
#[doc(hidden)]
pub use self::size::parse_bytes;
pub use self::view::FileView;
pub use self::zarr::Codec;
#[doc(hidden)]
pub use self::zarr::dataset::Role;
