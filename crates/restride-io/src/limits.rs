//! What a file may ask of its reader. Each limit is checked before the memory is taken.

use crate::error::ErrorKind;

/// A hundred times what NumPy reads by default: room for tens of thousands of record fields.
pub(crate) const NPY_HEADER_BYTES: u64 = 1 << 20;
/// Brackets inside brackets. Each level of a nested record takes two.
pub(crate) const NPY_DEPTH: usize = 128;
/// The limit of the safetensors library.
pub(crate) const SAFETENSORS_HEADER_BYTES: u64 = 100_000_000;
/// A zip archive's list of members: 256 bytes for each of the most members.
pub(crate) const ZIP_DIRECTORY_BYTES: u64 = 256_000_000;
/// A Zarr metadata file, which may repeat that of every array in a group.
pub(crate) const ZARR_METADATA_BYTES: u64 = 256_000_000;
/// One element, of which the fill value is held.
pub(crate) const ZARR_ELEMENT_BYTES: u64 = 1 << 20;
/// An array's codecs, with those inside its shards. Each may make a chunk a little larger.
pub(crate) const ZARR_CODECS: u64 = 16;
/// The chunks in a shard, whose index then takes 256 MiB.
pub(crate) const ZARR_SHARD_CHUNKS: u64 = 1 << 24;
/// A new chunk that is mostly padding.
pub(crate) const ZARR_PADDED_BYTES: u64 = 1 << 31;
/// The arrays in one file.
pub(crate) const ARRAYS: u64 = 1_000_000;

/// Refuses a count above its limit. `what` follows the count in the message.
pub(crate) fn check(count: u64, what: &str, limit: u64) -> Result<(), ErrorKind> {
    if count <= limit {
        return Ok(());
    }
    Err(ErrorKind::Unsupported(format!("{count} {what} are above the limit of {limit}")))
}
