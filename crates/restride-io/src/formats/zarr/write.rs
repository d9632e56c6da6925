//! An array's chunks, as the scheduler writes them.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use restride::Order;

use super::encode::Encoder;
use super::new_array::ChunkLayout;
use super::shard::{ShardIndex, Sharding};
use crate::store::chunks::{ChunkSink, ChunkWriter, Chunking};
use crate::store::failure::Failure;
use crate::store::storage::Storage;

/// A file of fewer bytes waits for the sync at the end, which sends many together.
const WORTH_WRITING_BACK: u64 = 64 << 10;

/// Takes a file that is complete, and its key.
pub(super) type SendFile<'a> = dyn Fn(&Path, &str) -> io::Result<()> + Sync + 'a;

/// What the threads of one copy share.
pub(super) struct Sink<'a> {
    folder: &'a Path,
    layout: &'a ChunkLayout,
    /// It need not get every file.
    finished: &'a SendFile<'a>,
    /// The shards that have some of their chunks.
    open: Mutex<HashMap<Vec<usize>, OpenShard>>,
}

struct OpenShard {
    index: ShardIndex,
    len: u64,
    chunks_left: usize,
    /// Each thread holds it while it writes, and the last to let go has finished the file.
    writing: Arc<()>,
}

impl<'a> Sink<'a> {
    pub fn new(folder: &'a Path, layout: &'a ChunkLayout, finished: &'a SendFile<'a>) -> Self {
        Self { folder, layout, finished, open: Mutex::default() }
    }

    fn finish(&self, position: &[usize]) -> io::Result<()> {
        let key = self.layout.keys.key(position);
        (self.finished)(&self.folder.join(&key), &key)
    }

    /// A list for the scheduler's axes, as one for the array's.
    fn in_order(&self, mut list: Vec<usize>) -> Vec<usize> {
        if self.layout.order == Order::F {
            list.reverse();
        }
        list
    }

    fn open(&self, position: &[usize]) -> io::Result<File> {
        let path = self.layout.keys.path(self.folder, position);
        let open = || File::options().write(true).create(true).truncate(false).open(&path);
        open().or_else(|error| match (error.kind(), path.parent()) {
            // If the store itself has been removed, what was written so far is lost.
            (io::ErrorKind::NotFound, Some(folder)) if self.folder.is_dir() => {
                fs::create_dir_all(folder).and_then(|()| open())
            }
            _ => Err(error),
        })
    }

    /// Adds a chunk to its shard, or notes that it is left out. The last one brings the index.
    fn append(&self, sharding: &Sharding, chunk: &[usize], encoded: &[u8]) -> io::Result<()> {
        let (position, entry) = sharding.locate(chunk);
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let mut shard = open.remove(&position).unwrap_or_else(|| {
            let counts = self.in_order(self.layout.chunking.counts().collect());
            let axes = position.iter().zip(&sharding.counts).zip(counts);
            let chunks_left = axes.map(|((at, &own), all)| own.min(all - at * own)).product();
            OpenShard { index: sharding.new_index(), len: 0, chunks_left, writing: Arc::default() }
        });
        let start = shard.len;
        if !encoded.is_empty() {
            shard.index.set(entry, start, encoded.len() as u64);
        }
        (shard.len, shard.chunks_left) = (start + encoded.len() as u64, shard.chunks_left - 1);
        let (end, writing) = (shard.len, shard.writing.clone());
        let index = match shard.chunks_left {
            0 => {
                drop(shard.writing);
                Some(shard.index).filter(|_| end > 0)
            }
            _ => open.insert(position.clone(), shard).and(None),
        };
        drop(open);

        if !encoded.is_empty() || index.is_some() {
            let file: &dyn Storage = &self.open(&position)?;
            file.write_all(encoded, start)?;
            if let Some(index) = index {
                file.write_all(&sharding.encode_index(index)?, end)?;
                write_back(file, 0..end);
            }
        }
        // A thread whose chunk was left out before any other came does not know of a file.
        if Arc::into_inner(writing).is_some() && end > 0 { self.finish(&position) } else { Ok(()) }
    }
}

fn write_back(file: &dyn Storage, range: Range<u64>) {
    if range.end >= WORTH_WRITING_BACK {
        file.write_back(range);
    }
}

impl ChunkSink for Sink<'_> {
    fn chunking(&self) -> &Chunking {
        &self.layout.chunking
    }

    fn writer(&self) -> Box<dyn ChunkWriter + '_> {
        Box::new(Writer {
            sink: self,
            open: None,
            encoder: Encoder::default(),
            encoded: Vec::new(),
        })
    }
}

struct Writer<'a> {
    sink: &'a Sink<'a>,
    /// The chunk that was written last, if chunks are written in part.
    open: Option<(Vec<usize>, File)>,
    encoder: Encoder,
    encoded: Vec<u8>,
}

impl Writer<'_> {
    fn put(&mut self, chunk: Vec<usize>, at: usize, bytes: &[u8]) -> io::Result<()> {
        let ChunkLayout { chunking, sharding, encoding, has_fill_value, .. } = self.sink.layout;
        let (fill, whole) = (&chunking.fill, bytes.len() == chunking.bytes());
        // All elements are the first one if the bytes equal themselves, moved by one element.
        let left_out = whole
            && *has_fill_value
            && bytes.starts_with(fill)
            && bytes[fill.len()..] == bytes[..bytes.len() - fill.len()];
        let open = self.open.take().filter(|(open, _)| *open == chunk);
        if let Some(sharding) = sharding {
            self.encoded.clear();
            if !left_out {
                encoding.encode(bytes, &mut self.encoder, &mut self.encoded)?;
            }
            return self.sink.append(sharding, &chunk, &self.encoded);
        }
        if left_out {
            return Ok(());
        }
        let mut file = open.map_or_else(|| self.sink.open(&chunk), |(_, file)| Ok(file))?;
        if chunking.is_whole() {
            encoding.encode(bytes, &mut self.encoder, &mut file)?;
            let len = io::Seek::stream_position(&mut file)?;
            write_back(&file, 0..len);
            return self.sink.finish(&chunk);
        }
        let (chunk, file) = self.open.insert((chunk, file));
        let file: &dyn Storage = file;
        // Many chunks grow side by side, and would otherwise be interleaved on the device.
        if at == 0 && !whole {
            file.reserve(0..chunking.bytes() as u64)?;
        }
        file.write_all(bytes, at as u64)?;
        if whole { self.sink.finish(chunk) } else { Ok(()) }
    }
}

impl ChunkWriter for Writer<'_> {
    fn write(&mut self, chunk: &[usize], at: usize, bytes: &[u8]) -> Result<(), Failure> {
        self.put(self.sink.in_order(chunk.to_vec()), at, bytes).map_err(Failure::Write)
    }

    fn write_back(&mut self, range: Range<usize>) {
        if let Some((_, file)) = &self.open {
            write_back(file, range.start as u64..range.end as u64);
        }
    }
}
