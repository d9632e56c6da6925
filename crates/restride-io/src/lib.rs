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
//! | read or reduce within a budget, or with progress | [`ReadOptions`] |
//! | join, stack or pad files | [`restride::AnyView`], which a [`FileView`] converts into |
//! | save many arrays, or change some of a file's | [`Contents`] |
//! | read or write a sharded checkpoint | [`ArrayFile::open`], [`SaveOptions::max_shard_size`] |
//! | read or write a URL, with the feature `remote` | [`StorageOptions`] |
//! | map an array as an ordinary view | [`StoredArray::map`], [`StoredArray::map_mut`] |

// Three layers, each of which imports only those before it: `store` has bytes, `formats` headers, and
// `schedule` boxes. `transfer` runs a schedule on a format's arrays, for `read` and `save`.

// The scheduler's work on chunks has no caller without stores, and nor has much of `remote`.
#![cfg_attr(not(all(feature = "zarr", feature = "remote")), allow(dead_code, unused_imports))]

mod budget;
mod compare;
mod edges;
mod error;
mod format;
mod formats;
mod index;
mod job;
mod lazy;
mod limits;
mod map;
mod open;
mod read;
mod save;
mod schedule;
mod size;
mod small_read;
mod store;
mod trace;
mod transfer;
mod view;
mod windows;

pub use self::error::{Error, ErrorKind, Result};
pub use self::format::Format;
pub use self::formats::catalog::file::ArrayFile;
pub use self::formats::catalog::stored::StoredArray;
pub use self::formats::catalog::view::FileView;
pub use self::formats::codec::Codec;
pub use self::formats::contents::{Contents, Item};
pub use self::formats::descr::Descr;
pub use self::job::Progress;
pub use self::map::{MappedArray, MappedArrayMut};
pub use self::open::options::OpenOptions;
pub use self::read::ReadOptions;
pub use self::save::options::SaveOptions;
pub use self::store::remote::StorageOptions;
// The hidden items serve restride's other crates, and may change in any release.
#[doc(hidden)]
pub use self::{
    formats::dataset::Role,
    index::{IndexBudget, IndexCost},
    lazy::{LazyArray, ReadSlices},
    schedule::memory::share_one_heap,
    size::parse_bytes,
    small_read::{may_be_small, read_if_small},
    store::chunks::Progression,
    store::pending::{IfExists, PendingFile, sync},
    store::remote::{is_url, shown, with_urls_shown},
    windows::ReadWindow,
};
