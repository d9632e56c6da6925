//! Calling `zarrs` without waking rayon's global pool.
//!
//! It asks rayon for the number of threads even to make its default options. That would start a
//! thread for each core, whatever the caller allows, and leave a forked child with a dead pool.

use std::io;
use std::sync::{Arc, OnceLock};

use restride::internal::get_or_try_make;
use serde_json::Value;
use zarrs::array::{BytesToBytesCodecTraits, Codec, CodecOptions};
use zarrs::metadata::v3::MetadataV3;

pub(super) type BytesCodec = Arc<dyn BytesToBytesCodecTraits>;

/// Runs on a pool of one thread, which ends with the call.
fn on_one_thread<T: Send>(run: impl FnOnce() -> T + Send) -> io::Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(io::Error::other)?;
    Ok(pool.install(run))
}

pub(super) fn options() -> io::Result<&'static CodecOptions> {
    static OPTIONS: OnceLock<CodecOptions> = OnceLock::new();
    get_or_try_make(&OPTIONS, || on_one_thread(CodecOptions::default))
}

pub(super) fn metadata(value: &Value) -> Option<MetadataV3> {
    serde_json::from_value(value.clone()).ok()
}

/// The codec on bytes that this metadata names, if `zarrs` has it.
pub(super) fn bytes_codec(value: &Value) -> Option<BytesCodec> {
    match Codec::from_metadata(&metadata(value)?) {
        Ok(Codec::BytesToBytes(codec)) => Some(codec),
        _ => None,
    }
}
