//! The safetensors format: a length, a JSON header of that length, and the tensors end to end.
//!
//! The `safetensors` crate supplies the types and the form of a tensor's entry. Its reader and
//! writer want all data in memory, so the header as a whole is handled here, as a stream.

pub(crate) mod index;
mod shards;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{BufReader, Read};

use restride::Order;
use safetensors::tensor::TensorInfo;
use serde::de::{Deserializer, Error as _, MapAccess, Visitor};
use serde::ser::{SerializeMap, Serializer};

use self::shards::Shards;
use super::catalog::entry::Entry;
use super::catalog::listing::Listing;
use super::descr::Descr;
use super::driver::{Driver, FlatWriter, SaveRequest, Writer};
use super::output::{Capabilities, OutputArray};
use crate::error::{ErrorKind, Quoted, Result};
use crate::limits::{ARRAYS, SAFETENSORS_HEADER_BYTES};
use crate::store::cursor::{Cursor, read_up_to};
use crate::store::storage::Storage;
use crate::{budget, limits};

/// The bytes that hold the header's length. The header is padded to a multiple of them too.
const PREFIX: u64 = 8;
const METADATA: &str = "__metadata__";

pub(crate) struct Safetensors;

impl Driver for Safetensors {
    fn capabilities(&self) -> Capabilities {
        Capabilities { has_fixed_layout: true, has_metadata: true, ..Capabilities::default() }
    }

    /// The format has no magic number, but a header of a believable length that starts like a JSON
    /// object is as good.
    fn has_signature(&self, start: &[u8]) -> bool {
        start.split_first_chunk().is_some_and(|(len, json)| {
            let inside = json.trim_ascii_start().strip_prefix(b"{").map(<[u8]>::trim_ascii_start);
            (2..=u32::MAX.into()).contains(&u64::from_le_bytes(*len))
                && matches!(inside, Some([] | [b'"' | b'}', ..]))
        })
    }

    /// Whether a file of `file_len` bytes starts with what could be a header's length, or with one that
    /// is only too large. Its extension must vouch for the rest.
    fn may_start_with(&self, start: &[u8], file_len: u64) -> bool {
        start.split_first_chunk().is_some_and(|(len, json)| match u64::from_le_bytes(*len) {
            len if len > SAFETENSORS_HEADER_BYTES => {
                len <= file_len.max(u32::MAX.into()) || json.starts_with(b"{\"")
            }
            len => (2..file_len).contains(&len) && json.trim_ascii_start().is_empty(),
        })
    }

    fn list(&self, file: &dyn Storage, len: u64, memory: usize) -> Result<Listing, ErrorKind> {
        list(file, len, memory)
    }

    fn writer<'a>(&self, request: &'a SaveRequest<'a>) -> Result<Box<dyn Writer + 'a>> {
        request.for_each(|array| check(array.name, &array.descr))?;
        Ok(match request.max_shard_size {
            Some(bytes) => Box::new(Shards::new(request, bytes)?),
            None => Box::new(shard(
                request,
                (0..request.arrays.len()).collect(),
                &request.contents.metadata,
            )?),
        })
    }
}

/// Lays out one file, of the arrays with these numbers.
fn shard<'a>(
    request: &'a SaveRequest<'a>,
    numbers: Vec<usize>,
    metadata: &BTreeMap<String, String>,
) -> Result<FlatWriter<'a>> {
    let order = order(request.arrays, numbers);
    let header = header(order.iter().map(|&number| &request.arrays[number]), metadata);
    Ok(FlatWriter { request, header: header.map_err(|kind| request.fault(kind))?, order })
}

fn list(file: &dyn Storage, len: u64, memory: usize) -> Result<Listing, ErrorKind> {
    let truncated = || ErrorKind::Malformed("truncated: the file ends in its header".to_owned());
    let prefix = read_up_to(file, 0, PREFIX)?.try_into().map_err(|_| truncated())?;
    let header_len = u64::from_le_bytes(prefix);
    limits::check(header_len, "bytes of header", SAFETENSORS_HEADER_BYTES)?;
    let start = PREFIX + header_len;
    let held = len.checked_sub(start).ok_or_else(truncated)?;

    let fits = |arrays| budget::left(memory, budget::listing(arrays, header_len));
    fits(0)?;

    let text = Cursor::new(file, PREFIX).take(header_len);
    // At a URL, each read is a request.
    let text = BufReader::with_capacity(header_len.min(1 << 20) as usize, text);
    let mut json = serde_json::Deserializer::from_reader(text);
    let has_room = |arrays| fits(arrays).is_ok();
    let header = json.deserialize_map(Header::new(&has_room)).and_then(|header| {
        json.end()?;
        Ok(header)
    });
    let Header { metadata, mut tensors, count, .. } =
        header.map_err(|error| match error.is_io() {
            true => ErrorKind::Io(error.into()),
            false => ErrorKind::bad_header(format_args!("{:.400}", error.to_string())),
        })?;
    fits(count)?;

    tensors.sort_by_key(|(_, tensor)| tensor.data_offsets);
    let mut end = 0;
    let mut entries = Vec::with_capacity(tensors.len());
    for (name, tensor) in tensors {
        let byte_len = byte_len(&tensor, end)
            .map_err(|reason| ErrorKind::bad_header(format_args!("{} {reason}", Quoted(&name))))?;
        entries.push(Entry {
            name: Some(name),
            descr: Descr::from_tensor(tensor.dtype),
            shape: tensor.shape,
            order: Order::C,
            offset: start.saturating_add(end),
            byte_len,
            member: None,
            store: None,
        });
        end += byte_len;
    }
    if end != held {
        let fault = if held < end { "truncated" } else { "too long" };
        let reason = format!("{fault}: the tensors take {end} bytes, and the file has {held}");
        return Err(ErrorKind::Malformed(reason));
    }
    Ok(Listing {
        entries,
        metadata,
        archive: None,
        groups: None,
        footprint: budget::listing(count, header_len),
    })
}

/// The bytes of a tensor that must begin where the one before it ends.
fn byte_len(tensor: &TensorInfo, expected: u64) -> Result<u64, String> {
    let TensorInfo { dtype, shape, data_offsets: (begin, end) } = tensor;
    if shape.len() > restride::MAX_RANK {
        return Err(format!("has rank {}, above the limit of {}", shape.len(), restride::MAX_RANK));
    }
    if *begin as u64 != expected {
        return Err(format!("begins at byte {begin}, and the data before it ends at {expected}"));
    }
    let times = |bits: u64, &len: &usize| bits.checked_mul(len as u64);
    let bits = shape.iter().try_fold(dtype.bitsize() as u64, times);
    let bytes = bits.filter(|bits| bits.is_multiple_of(8)).map(|bits| bits / 8);
    bytes.filter(|&bytes| expected.checked_add(bytes) == Some(*end as u64)).ok_or_else(|| {
        format!("has bytes {begin} to {end}, which do not fit shape {shape:?} of {dtype}")
    })
}

struct Header<'a> {
    metadata: BTreeMap<String, String>,
    tensors: Vec<(String, TensorInfo)>,
    /// Tensors for which there is no room are still counted, to say what budget would do.
    count: u64,
    has_room: &'a dyn Fn(u64) -> bool,
}

impl<'a> Header<'a> {
    fn new(has_room: &'a dyn Fn(u64) -> bool) -> Self {
        Self { metadata: BTreeMap::new(), tensors: Vec::new(), count: 0, has_room }
    }
}

impl<'de> Visitor<'de> for Header<'_> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == METADATA {
                self.metadata = map.next_value::<Option<_>>()?.unwrap_or_default();
            } else {
                self.count += 1;
                limits::check(self.count, "or more arrays", ARRAYS).map_err(A::Error::custom)?;
                let tensor = map.next_value()?;
                if (self.has_room)(self.count) {
                    self.tensors.push((name, tensor));
                }
            }
        }
        Ok(self)
    }
}

/// The numbers of the tensors in the file's order. They stay in the order given unless that would
/// misalign one. Then the widest types go first, as the safetensors library has them.
fn order(arrays: &[OutputArray<'_>], mut order: Vec<usize>) -> Vec<usize> {
    let width =
        |array: &OutputArray<'_>| array.descr.dtype().map_or(1, |dtype| dtype.size() as u64);
    let aligned = |at: u64, array: &OutputArray<'_>| {
        at.is_multiple_of(width(array)).then(|| at + array.byte_len)
    };
    if order.iter().map(|&number| &arrays[number]).try_fold(0, aligned).is_none() {
        order.sort_by_key(|&number| std::cmp::Reverse(width(&arrays[number])));
    }
    order
}

/// The bytes that come before these tensors.
fn header<'a>(
    arrays: impl Iterator<Item = &'a OutputArray<'a>>,
    metadata: &BTreeMap<String, String>,
) -> Result<Vec<u8>, ErrorKind> {
    // Long metadata would otherwise have the buffer double for the first tensor.
    let text: usize = metadata.iter().map(|(key, text)| key.len() + text.len()).sum();
    let mut bytes = Vec::with_capacity(text + text / 8);
    bytes.resize(PREFIX as usize, 0);
    let mut json = serde_json::Serializer::new(&mut bytes);
    let mut map = json.serialize_map(None).map_err(std::io::Error::from)?;
    if !metadata.is_empty() {
        map.serialize_entry(METADATA, metadata).map_err(std::io::Error::from)?;
    }
    let mut end = 0;
    for array in arrays {
        let data_offsets = (end, end + array.byte_len as usize);
        let tensor =
            TensorInfo { dtype: array.descr.tensor()?, shape: array.shape.to_vec(), data_offsets };
        map.serialize_entry(array.name, &tensor).map_err(std::io::Error::from)?;
        end = data_offsets.1;
    }
    map.end().map_err(std::io::Error::from)?;

    bytes.resize(bytes.len().next_multiple_of(PREFIX as usize), b' ');
    let header_len = bytes.len() as u64 - PREFIX;
    limits::check(header_len, "bytes of header", SAFETENSORS_HEADER_BYTES)?;
    bytes[..PREFIX as usize].copy_from_slice(&header_len.to_le_bytes());
    Ok(bytes)
}

/// Refuses a tensor that the format cannot hold.
fn check(name: &str, descr: &Descr) -> Result<(), ErrorKind> {
    if name == METADATA {
        return Err(ErrorKind::Unsupported("safetensors reserves this name".to_owned()));
    }
    descr.tensor().map(drop)
}
