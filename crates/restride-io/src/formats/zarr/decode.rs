//! From a chunk's bytes in its file to its elements.

use std::borrow::Cow;
use std::io::{self, BufReader, Read};

use restride::{Chain, DType, DynView, DynViewMut, Index, Order};
use serde_json::Value;
use zstd::zstd_safe::DCtx;

use super::codecs::compressor::Compressor;
use super::codecs::filter::Filter;
use super::codecs::invalid;
use super::codecs::stage::Stage;
use super::element::in_order;
use super::json::{lengths, named};
use super::metadata::{SHARDING, bad, list, unusable};
use super::shard::Sharding;
use super::{codecs, element};
use crate::error::ErrorKind;
use crate::store::chunks::Access;

/// Compressed bytes go to and from a file by this much, which stays in a second-level cache.
pub(super) const STREAMED: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Decoding {
    /// In the order of encoding, each with the most bytes that it can have been given.
    layers: Vec<(Layer, usize)>,
    /// The most bytes that the last of them can have made.
    most: usize,
}

#[derive(Debug)]
enum Layer {
    Stage(Stage),
    Shard(Box<Shard>),
}

/// A shard that is decoded as a whole, since another codec takes it so or it holds shards itself.
#[derive(Debug)]
struct Shard {
    sharding: Sharding,
    sides: Vec<usize>,
    /// The axes of its chunks, from the outermost on.
    order: Vec<usize>,
    fill: Vec<u8>,
    inner: Decoding,
}

/// The elements that a list of codecs is given.
pub(super) struct Elements {
    pub dtype: DType,
    /// What the `bytes` codec says. A type of single bytes or an opaque one does not show it.
    pub big_endian: bool,
    pub fill: Vec<u8>,
}

/// What a thread keeps from chunk to chunk.
#[derive(Default)]
pub(super) struct Decoder {
    held: Vec<u8>,
    zstd: Option<DCtx<'static>>,
}

impl Decoding {
    /// For chunks of these sides, whose bytes can be counted. `codecs` are those that
    /// [`without_transposes`] leaves.
    pub fn new(codecs: &[Value], sides: &[usize], elements: &Elements) -> Result<Self, ErrorKind> {
        let (filters, rest) =
            codecs.split_at(codecs.iter().take_while(|it| codecs::is_on_elements(it)).count());
        let no_list = || unusable(codecs);
        let (serializer, rest) = rest.split_first().ok_or_else(no_list)?;
        let count = sides.iter().product::<usize>();
        let mut this = Self { layers: Vec::new(), most: count * elements.fill.len() };
        let mut dtype = elements.dtype;
        for (place, codec) in filters.iter().enumerate() {
            let mut stage = Stage::of(codec, elements.dtype)?;
            if let Stage::Filter(Filter::Numeric(filter)) = &mut stage {
                // In front of `bytes`, a filter takes and gives numbers, and `bytes` alone says
                // which order their bytes are in.
                if place == 0 {
                    filter.decoded = in_order(filter.decoded, elements.big_endian);
                }
                if place + 1 == filters.len() {
                    filter.encoded = in_order(filter.encoded, elements.big_endian);
                }
                dtype = filter.encoded;
            }
            this.push(stage);
        }
        match named(serializer) {
            ("bytes" | "endian", _) => {}
            (SHARDING, given) if count.checked_mul(dtype.size()) == Some(this.most) => {
                // zarr-python fills a shard with the fill value cast, and not encoded.
                let fill = element::cast(&elements.fill, elements.dtype, dtype);
                let fill = fill.ok_or_else(no_list)?;
                let shard = Shard::new(given, sides, Elements { dtype, fill, ..*elements })?;
                let most = shard.most_encoded();
                this.layers.push((Layer::Shard(shard.into()), this.most));
                this.most = most;
            }
            ("transpose" | SHARDING, _) => return Err(no_list()),
            _ => return Err(codecs::unsupported(serializer)),
        }
        for codec in rest {
            this.push(Stage::of(codec, elements.dtype)?);
        }
        Ok(this)
    }

    fn push(&mut self, stage: Stage) {
        let given = self.most;
        self.most = stage.most_encoded(given);
        self.layers.push((Layer::Stage(stage), given));
    }

    /// The compressor that reads straight from the file, with the most bytes that it gives.
    fn streamed(&self) -> Option<(&Compressor, usize)> {
        match self.layers.last()? {
            (Layer::Stage(Stage::Compressor(last)), most) if last.streams() => Some((last, *most)),
            _ => None,
        }
    }

    /// For chunks of so many bytes.
    pub fn access(&self, bytes: usize) -> Access {
        if self.layers.is_empty() {
            return Access::Partial;
        }
        let rest = &self.layers[..self.layers.len() - usize::from(self.streamed().is_some())];
        // The file's bytes are held unless they are streamed, and then what they decode to is.
        let held = match self.layers.last() {
            _ if rest.is_empty() => 0,
            Some((Layer::Stage(Stage::Compressor(_)), given)) => *given,
            _ => self.most,
        };
        // A decompressor's own state takes less than the bytes that are streamed to it.
        let state = self.layers.iter().map(Layer::workspace).max().unwrap_or(0);
        let parts = [held, between(rest), state, 2 * STREAMED.min(bytes)];
        Access::Whole { workspace: parts.into_iter().fold(0, usize::saturating_add) }
    }

    /// Decodes `len` bytes, which must fill `decoded` exactly. Bad data is never an error of the
    /// operating system.
    pub fn decode(
        &self,
        mut file: impl Read,
        len: u64,
        decoder: &mut Decoder,
        decoded: &mut [u8],
    ) -> io::Result<()> {
        let Decoder { held, zstd } = decoder;
        let mut resize = |len: usize| {
            held.reserve_exact(len.saturating_sub(held.len()));
            held.resize(len, 0);
        };
        if let Some((compressor, most)) = self.streamed() {
            let file = BufReader::with_capacity(STREAMED.min(len as usize).max(1), file);
            let rest = &self.layers[..self.layers.len() - 1];
            if rest.is_empty() {
                return check_len(compressor.decode(file, zstd, decoded)?, decoded);
            }
            resize(most);
            let len = compressor.decode(file, zstd, held)?;
            return decode_layers(rest, &held[..len], zstd, decoded);
        }
        if len > self.most.saturating_add(STREAMED) as u64 {
            return Err(invalid(format!("it has {len} bytes, far more than its elements")));
        }
        resize(len as usize);
        file.read_exact(held)?;
        decode_layers(&self.layers, held, zstd, decoded)
    }
}

/// The first layer decodes straight into `decoded`, and a checksum copies nothing.
fn decode_layers(
    layers: &[(Layer, usize)],
    encoded: &[u8],
    zstd: &mut Option<DCtx<'static>>,
    decoded: &mut [u8],
) -> io::Result<()> {
    let (mut bytes, mut range) = (Cow::Borrowed(encoded), 0..encoded.len());
    for (place, (layer, most)) in layers.iter().enumerate().rev() {
        let input = &bytes[range.clone()];
        let mut own = vec![0; if place > 0 && layer.copies() { *most } else { 0 }];
        let output = if place > 0 { &mut own[..] } else { &mut *decoded };
        let len = match layer {
            Layer::Stage(Stage::Checksum(checksum)) => {
                let covered = checksum.verify(input)?;
                range = range.start + covered.start..range.start + covered.end;
                continue;
            }
            Layer::Stage(Stage::Compressor(compressor)) => {
                compressor.decode(input, zstd, output)?
            }
            Layer::Stage(Stage::Filter(filter)) => filter.decode(input, output)?,
            Layer::Shard(shard) => shard.decode(input, zstd, output).map(|()| *most)?,
        };
        if place == 0 {
            return check_len(len, decoded);
        }
        (bytes, range) = (own.into(), 0..len);
    }
    check_len(range.len(), decoded).map(|()| decoded.copy_from_slice(&bytes[range]))
}

/// The most bytes that [`decode_layers`] holds between layers: one's input and its output.
fn between(layers: &[(Layer, usize)]) -> usize {
    let copying = layers.iter().skip(1).filter(|(layer, _)| layer.copies());
    let lengths = || copying.clone().map(|&(_, most)| most);
    let pairs = lengths().zip(lengths().skip(1).chain([0]));
    pairs.map(|(output, input)| output.saturating_add(input)).max().unwrap_or(0)
}

impl Layer {
    fn copies(&self) -> bool {
        !matches!(self, Self::Stage(Stage::Checksum(_)))
    }

    /// The memory that a layer takes beside its input and its output.
    fn workspace((layer, given): &(Self, usize)) -> usize {
        match layer {
            Self::Stage(Stage::Compressor(compressor)) => compressor.workspace(*given),
            Self::Stage(_) => 0,
            Self::Shard(shard) => {
                let layers = &shard.inner.layers;
                let state = layers.iter().map(Self::workspace).max().unwrap_or(0);
                (given / shard.chunks()).saturating_add(between(layers)).saturating_add(state)
            }
        }
    }
}

impl Shard {
    fn new(given: &Value, sides: &[usize], elements: Elements) -> Result<Self, ErrorKind> {
        let mut order = Vec::from_iter(0..sides.len());
        let sharding = Sharding::read(given, sides, &order)?;
        let codecs = without_transposes(list(&given["codecs"]), &mut order)?;
        let chunk = sharding.chunk_sides(sides);
        let stored: Vec<usize> = order.iter().map(|&axis| chunk[axis]).collect();
        let inner = Decoding::new(&codecs, &stored, &elements)?;
        Ok(Self { sharding, sides: sides.into(), order, fill: elements.fill, inner })
    }

    fn chunks(&self) -> usize {
        self.sharding.counts.iter().product()
    }

    /// Codecs that compress or check do not add this much, even to many small chunks.
    fn most_encoded(&self) -> usize {
        let widened = |bytes: usize, (layer, _): &(Layer, usize)| match layer {
            Layer::Stage(Stage::Filter(filter)) => filter.encoded_len(bytes).max(bytes),
            _ => bytes,
        };
        let bytes = self.sides.iter().product::<usize>() * self.fill.len();
        let bytes = self.inner.layers.iter().fold(bytes, widened).saturating_add(STREAMED);
        bytes.saturating_mul(4).saturating_add(self.sharding.index_len())
    }

    fn decode(
        &self,
        bytes: &[u8],
        zstd: &mut Option<DCtx<'static>>,
        decoded: &mut [u8],
    ) -> io::Result<()> {
        let (sharding, len) = (&self.sharding, bytes.len() as u64);
        let index = sharding.read_index(io::Cursor::new(bytes), len)?;
        let sides = sharding.chunk_sides(&self.sides);
        let mut chunk = vec![0; sides.iter().product::<usize>() * self.fill.len()];
        for entry in 0..self.chunks() {
            match sharding.find(&index, entry, len)? {
                Some(own) => {
                    let own = &bytes[own.start as usize..own.end as usize];
                    decode_layers(&self.inner.layers, own, zstd, &mut chunk)?;
                }
                None => {
                    chunk.chunks_mut(self.fill.len()).for_each(|it| it.copy_from_slice(&self.fill))
                }
            }
            self.place(entry, &sides, &chunk, decoded).map_err(invalid)?;
        }
        Ok(())
    }

    /// Copies the chunk of this entry, which has these sides, to its place in the decoded shard.
    fn place(
        &self,
        mut entry: usize,
        sides: &[usize],
        chunk: &[u8],
        decoded: &mut [u8],
    ) -> restride::Result<()> {
        let mut key = Vec::new();
        for (side, count) in sides.iter().zip(&self.sharding.counts).rev() {
            let start = entry % count * side;
            key.insert(0, Index::from(start..start + side));
            entry /= count;
        }
        let dtype = DType::opaque(self.fill.len());
        let place = Chain::new(dtype, &self.sides, Order::C)?.index(key)?;
        let place = place.permute(self.order.iter().copied())?;
        DynView::new(chunk, Chain::new(dtype, place.shape(), Order::C)?)?
            .copy_into(&mut DynViewMut::new(decoded, place)?)
    }
}

fn check_len(len: usize, decoded: &[u8]) -> io::Result<()> {
    if len == decoded.len() {
        return Ok(());
    }
    Err(invalid(format!("it does not decode to {} bytes", decoded.len())))
}

/// The codecs that are left to decode. Transpositions become `order`, the axes from the outermost
/// on, as long as the codecs in front of them do not depend on the order of the elements.
pub(super) fn without_transposes(
    all: &[Value],
    order: &mut Vec<usize>,
) -> Result<Vec<Value>, ErrorKind> {
    let mut left = Vec::new();
    for codec in all.iter().filter(|codec| !codecs::is_rounding(codec)) {
        match named(codec) {
            ("transpose", given) if left.iter().all(codecs::is_elementwise) => {
                let is_order = |axes: &Vec<usize>| {
                    axes.len() == order.len() && (0..axes.len()).all(|axis| axes.contains(&axis))
                };
                let axes = lengths(&given["order"]).filter(is_order);
                let axes = axes.ok_or_else(|| bad("transpose order", &given["order"]))?;
                *order = axes.into_iter().map(|axis| order[axis]).collect();
            }
            _ => left.push(codec.clone()),
        }
    }
    Ok(left)
}
