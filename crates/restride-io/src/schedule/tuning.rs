//! Every number that the scheduler is tuned by.
//!
//! Each bounds memory, threads or the delay of Ctrl-C, or else some job takes a tenth longer without it:
//!
//! | without | that job is |
//! |---|---|
//! | sorting into scratch | a gather of millions of elements |
//! | the source going to scratch first | large chunks to chunks of rows, in a small budget |
//! | the output going to scratch first | chunks of rows to chunks of columns |
//! | unpacking chunks to scratch | a transposition of chunks that nearly fill the budget |
//! | reading through gaps | every other column |
//! | announcing reads | a shuffle of rows, from a cold cache |
//! | widening reads | a transposition from a cold cache |
//! | ending writes on pages | time by channel to channel by time |
//! | early write-back | any transposition |

use crate::store::chunks::Chunking;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// Sizes are in bytes. A cost is the bytes that could be copied to or from the page cache in the
/// same time. Tests scale these down, so that small arrays take every path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tuning {
    /// The cost of a read, apart from its bytes.
    pub read: usize,
    /// The cost of a write, which also takes the file's lock and allocates pages.
    pub write: usize,
    /// The cost of a request to a server, apart from its bytes, while many are under way.
    pub request: usize,
    /// The cost of waiting for a server's reply with nothing else to do.
    pub round_trip: usize,
    /// The cost of a byte that goes through the scratch file: a copy, a write and a read.
    pub scratch_byte: usize,
    /// The cost of a run that is copied in memory, by the kernels or to the scratch file.
    pub run: usize,
    /// The cost of a byte that a codec decodes or encodes, as for zstd.
    pub codec_byte: usize,
    /// The cost of a byte of buffer, which must be faulted in and delays the first write.
    pub buffer_byte: usize,
    /// A gap up to this long is read through. Devices read whole pages anyway.
    pub gap: usize,

    /// A job whose buffers take no more than this is one box, and starts no thread.
    pub small_job: usize,
    /// The kernels cannot be interrupted, and take about a tenth of a second for this much.
    pub largest_box: usize,
    /// The most memory for the lists of one region. Longer ones no longer sort in the cache.
    pub longest_lists: usize,
    /// The most boxes that share the scratch file at a time.
    pub largest_group: usize,
    /// The memory that says where one unpacked chunk lies, in a hash table that has just doubled.
    pub unpacked_entry: usize,
    /// The buffers get this much whatever the budget.
    pub least_memory: usize,
    /// How far tables and buffers may exceed the budget. It is part of the 64 MiB that is allowed
    /// above it; the rest is for code and stacks.
    pub overdraft: usize,
    /// Four threads of kernels outrun one that writes, and each has a stack under `ulimit -v`.
    pub threads: usize,
    /// The work on chunks that is worth starting a thread for.
    pub per_thread: usize,
    /// Chunks that are not encoded go by this much, so that a piece is still in cache when it is
    /// copied again, and threads can share a large chunk.
    pub piece: usize,

    /// Longer requests are cut, so that a slow device does not delay a cancellation.
    pub longest_request: usize,
    /// Writes end on a multiple of this where a later box continues them.
    pub page: usize,
    /// From this length on, the system's own read-ahead keeps the device busy.
    pub long_read: usize,
    /// How far ahead of shorter reads the system is told what to fetch.
    pub read_ahead: usize,
    /// Such reads are widened to aligned blocks of up to this size, if the page cache can keep the
    /// rest until it is wanted.
    pub widest_read: usize,
    /// Write-back starts once the finished output has runs this long.
    pub write_back: usize,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        read: 8 * KIB,
        write: 12 * KIB,
        request: MIB,
        round_trip: 64 * MIB,
        scratch_byte: 3,
        run: 64,
        codec_byte: 6,
        buffer_byte: 2,
        gap: 4 * KIB,

        small_job: 8 * MIB,
        largest_box: 256 * MIB,
        longest_lists: 12 * MIB,
        largest_group: 16_384,
        unpacked_entry: 128,
        least_memory: 64 * KIB,
        overdraft: 16 * MIB,
        threads: 4,
        per_thread: 512 * KIB,
        piece: 2 * MIB,

        longest_request: 8 * MIB,
        page: 4 * KIB,
        long_read: 2 * MIB,
        read_ahead: 32 * MIB,
        widest_read: MIB,
        write_back: 512 * KIB,
    };

    /// The gap to read through in chunks: one too short to hold a row of a chunk that is not needed.
    pub fn gap_in(&self, source: &Chunking) -> usize {
        self.gap.min(source.sides.last().map_or(0, |side| (side - 1) * source.width()))
    }
}
