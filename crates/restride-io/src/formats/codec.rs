//! The compression of a store that is written.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

/// The compressors inside Blosc that every reader has.
pub(crate) const IN_BLOSC: [&str; 5] = ["zstd", "lz4", "lz4hc", "blosclz", "zlib"];
pub(crate) const SHUFFLES: [&str; 3] = ["noshuffle", "shuffle", "bitshuffle"];

/// How the chunks of a Zarr array are compressed. It parses from what it prints:
///
/// | text | levels | default |
/// |---|---|---|
/// | `none` | | |
/// | `zstd[:LEVEL]` | up to 22; negative ones are faster | `zstd:3` |
/// | `gzip[:LEVEL]` | 0 to 9 | `gzip:5` |
/// | `blosc[:NAME][:LEVEL][:SHUFFLE]` | 0 to 9 | `blosc:zstd:5:shuffle` |
///
/// Blosc's names are `zstd`, `lz4`, `lz4hc`, `blosclz` and `zlib`, and its shuffles `noshuffle`,
/// `shuffle` and `bitshuffle`.
///
/// ```
/// use restride_io::Codec;
///
/// assert_eq!("blosc:lz4".parse::<Codec>()?.to_string(), "blosc:lz4:5:shuffle");
/// assert_eq!("none".parse::<Codec>()?, Codec::NONE);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Codec(pub(crate) Family);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    None,
    Zstd(i32),
    Gzip(i32),
    Blosc { name: &'static str, level: i32, shuffle: &'static str },
}

impl Codec {
    /// No compression. Such chunks are read and written in part, which makes them the fastest.
    pub const NONE: Self = Self(Family::None);
}

/// zstd at its own default level.
impl Default for Codec {
    fn default() -> Self {
        Self(Family::Zstd(3))
    }
}

impl FromStr for Codec {
    type Err = restride::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let refuse =
            |reason: &str| restride::Error::invalid(format_args!("codec {text:?}"), reason);
        let lower = text.to_ascii_lowercase();
        let mut words: Vec<&str> = lower.split(':').map(str::trim).collect();
        let family = words.remove(0);
        let mut pick = |known: &[&'static str], default| {
            let found =
                known.iter().copied().find(|name| family == "blosc" && words.contains(name));
            words.retain(|&word| Some(word) != found);
            found.unwrap_or(default)
        };
        let (name, shuffle) = (pick(&IN_BLOSC, "zstd"), pick(&SHUFFLES, "shuffle"));
        let level = |range: RangeInclusive<i32>, default| match words[..] {
            [] => Some(default),
            [level] => level.parse().ok().filter(|level| range.contains(level)),
            _ => None,
        };
        let (kind, expected) = match family {
            "none" => (words.is_empty().then_some(Family::None), "none has no level"),
            "zstd" => (level(-131_072..=22, 3).map(Family::Zstd), "expected a level of up to 22"),
            "gzip" => (level(0..=9, 5).map(Family::Gzip), "expected a level from 0 to 9"),
            "blosc" => (
                level(0..=9, 5).map(|level| Family::Blosc { name, level, shuffle }),
                "expected one of zstd, lz4, lz4hc, blosclz and zlib, a level from 0 to 9, and one \
                 of noshuffle, shuffle and bitshuffle",
            ),
            _ => (None, "expected none, zstd, gzip or blosc, as in zstd:5 or blosc:lz4"),
        };
        kind.map(Self).ok_or_else(|| refuse(expected))
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Family::None => f.write_str("none"),
            Family::Zstd(level) => write!(f, "zstd:{level}"),
            Family::Gzip(level) => write!(f, "gzip:{level}"),
            Family::Blosc { name, level, shuffle } => write!(f, "blosc:{name}:{level}:{shuffle}"),
        }
    }
}

/// What the caller asks of the chunks of an array that is written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ChunkOptions {
    pub chunks: Option<Sides>,
    pub shards: Option<Sides>,
    pub codec: Option<Codec>,
    pub zarr_format: Option<u8>,
}

/// The sides of a chunk or a shard, in which `usize::MAX` stands for a whole axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sides {
    InOrder(Vec<usize>),
    ByName(Vec<(String, usize)>),
}

impl Sides {
    pub fn by_name(sides: impl IntoIterator<Item = (impl Into<String>, usize)>) -> Self {
        Self::ByName(sides.into_iter().map(|(name, side)| (name.into(), side)).collect())
    }
}
