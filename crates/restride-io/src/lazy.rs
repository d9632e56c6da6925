//! Arrays that another library reads, a slice at a time.
//!
//! To the scheduler, such an array is a store with one reader. A call into the library has a price of
//! its own, so small chunks are asked for together.

use std::any::Any;
use std::io;
use std::sync::Arc;

use restride::{AnyView, Backing, Chain, DType, DynView, DynViewMut, Order};

use crate::read::ReadOptions;
use crate::store::chunks::{
    Access, ChunkReader, ChunkSource, Chunking, Progression, Readers, TakeBytes,
};
use crate::store::failure::Failure;
use crate::transfer::is_strided;

/// The bytes that one call asks for, if the chunks are smaller.
const CALL_BYTES: usize = 4 << 20;
/// Likewise for an index array or a mask, which may want little of what lies beside a chunk.
const PICKED_BYTES: usize = 128 << 10;

/// What another library does for an array. It is called from one thread at a time in each read.
pub trait ReadSlices: Send + Sync {
    /// Gives `take` the elements of a slice on each axis, in row-major order.
    fn read(&self, slices: &[Progression], take: &mut dyn FnMut(&[u8])) -> io::Result<()>;

    /// The name and the JSON text of each attribute that describes the elements as they are read.
    fn attributes(&self) -> &[(String, String)];
}

/// A box of such an array, in which the chunks are a regular grid.
#[derive(Clone)]
pub struct LazyArray {
    source: Arc<dyn ReadSlices>,
    /// Where the box starts.
    origin: Vec<usize>,
    /// The array's own.
    pub(crate) sides: Vec<usize>,
    for_slices: Chunking,
    for_picks: Chunking,
}

impl LazyArray {
    /// A view of a whole array. Each axis is a list of runs, and each run has a length and the side of
    /// its chunks. Where any part can be read alone, that side is 1.
    pub fn view(
        source: Arc<dyn ReadSlices>,
        dtype: DType,
        axes: &[Vec<(usize, usize)>],
    ) -> restride::Result<AnyView<'static>> {
        Self::below(&source, dtype, axes, &[])
    }

    /// The part that has these runs of the first axes, each with its start.
    fn below(
        source: &Arc<dyn ReadSlices>,
        dtype: DType,
        axes: &[Vec<(usize, usize)>],
        chosen: &[[usize; 3]],
    ) -> restride::Result<AnyView<'static>> {
        if let Some(runs) = axes.get(chosen.len()) {
            let mut end = 0;
            let part = |&(len, side): &(usize, usize)| {
                end += len;
                Self::below(source, dtype, axes, &[chosen, &[[end - len, len, side]]].concat())
            };
            let mut parts: Vec<_> = runs.iter().map(part).collect::<restride::Result<_>>()?;
            if parts.len() == 1 {
                return Ok(parts.remove(0));
            }
            return AnyView::concatenate(parts, chosen.len());
        }
        let [origin, shape, sides] = [0, 1, 2].map(|at| chosen.iter().map(move |own| own[at]));
        let shape = Vec::from_iter(shape);
        let sides = Vec::from_iter(sides.zip(&shape).map(|(side, &len)| side.min(len).max(1)));
        let chain = Chain::new(dtype, &shape, Order::C)?;
        let [for_slices, for_picks] =
            [CALL_BYTES, PICKED_BYTES].map(|bytes| merged(&shape, &sides, dtype.size(), bytes));
        let (source, origin) = (source.clone(), origin.collect());
        Ok(AnyView::new(Arc::new(Self { source, origin, sides, for_slices, for_picks }), chain))
    }

    /// The array that a source is, if it is one.
    pub fn of(backing: &dyn Backing) -> Option<&Self> {
        backing.as_any()?.downcast_ref()
    }

    /// Those of a source, which has none unless it is such an array.
    pub(crate) fn attributes_of(backing: &dyn Backing) -> &[(String, String)] {
        Self::of(backing).map_or(&[], |array| array.source.attributes())
    }

    /// The names of the attributes of all such arrays that a view reaches.
    pub(crate) fn attributes_in(view: &AnyView<'_>) -> restride::Result<Vec<String>> {
        let mut names = Vec::new();
        view.for_each_backing(|backing| {
            names.extend(Self::attributes_of(backing).iter().map(|(name, _)| name.clone()));
            Ok::<_, restride::Error>(())
        })?;
        Ok(names)
    }

    pub(crate) fn view_by(&self, chain: Chain) -> AnyView<'static> {
        AnyView::new(Arc::new(self.clone()), chain)
    }

    /// The chunks that a chain is read by.
    pub(crate) fn chunking(&self, chain: &Chain) -> &Chunking {
        if is_strided(chain) { &self.for_slices } else { &self.for_picks }
    }

    /// The largest chunks that it is read by.
    pub(crate) fn coarsest(&self) -> &Chunking {
        &self.for_slices
    }

    pub(crate) fn chunks(&self, chain: &Chain) -> impl ChunkSource + use<'_> {
        Calls { array: self, chunking: self.chunking(chain) }
    }
}

/// Chunks that are as many of these as fit so many bytes, from the last axis on.
fn merged(shape: &[usize], sides: &[usize], width: usize, bytes: usize) -> Chunking {
    let mut sides = sides.to_vec();
    let bytes_of = |sides: &[usize]| sides.iter().product::<usize>() * width.max(1);
    for axis in (0..shape.len()).rev() {
        let times = (bytes / bytes_of(&sides)).max(1);
        sides[axis] = (sides[axis] * times).min(shape[axis].max(1));
    }
    // The library decodes a chunk, and copies it to the array that it returns.
    let access = Access::Whole { workspace: bytes_of(&sides).saturating_mul(2) };
    Chunking { readers: Readers::One, ..Chunking::new(shape, &sides, vec![0; width], access) }
}

impl Backing for LazyArray {
    fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> restride::Result<()> {
        let view = self.view_by(chain.clone());
        ReadOptions::new().read_into(&view, to).map_err(restride::Error::read)
    }

    fn name(&self) -> Option<String> {
        Some("another library's array".to_owned())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

#[derive(Clone, Copy)]
struct Calls<'a> {
    array: &'a LazyArray,
    chunking: &'a Chunking,
}

impl ChunkSource for Calls<'_> {
    fn chunking(&self) -> &Chunking {
        self.chunking
    }

    fn reader(&self) -> Box<dyn ChunkReader + '_> {
        Box::new(*self)
    }
}

impl ChunkReader for Calls<'_> {
    fn read(&mut self, chunk: &[usize], _: usize, bytes: &mut [u8]) -> Result<bool, Failure> {
        let Chunking { shape, sides, strides, .. } = self.chunking;
        let slice = |axis: usize| {
            let first = chunk[axis] * sides[axis];
            Progression { first, step: 1, count: sides[axis].min(shape[axis] - first) }
        };
        let slices = Vec::from_iter((0..shape.len()).map(slice));
        let (dtype, counts) =
            (DType::opaque(self.chunking.width()), slices.iter().map(|own| own.count));
        let packed = Chain::new(dtype, Vec::from_iter(counts), Order::C)?;
        let place = Chain::strided(
            dtype,
            packed.shape(),
            Vec::from_iter(strides.iter().map(|&by| by as isize)),
            0,
        )?;
        let mut to = DynViewMut::new(bytes, place)?;
        self.read_slices(&slices, &mut |read| {
            Ok(DynView::new(read, packed.clone())?.copy_into(&mut to)?)
        })
    }

    fn read_slices(
        &mut self,
        slices: &[Progression],
        take: &mut TakeBytes<'_>,
    ) -> Result<bool, Failure> {
        let moved =
            |(own, origin): (&Progression, _)| Progression { first: own.first + origin, ..*own };
        let slices = Vec::from_iter(slices.iter().zip(&self.array.origin).map(moved));
        let mut taken = Ok(());
        self.array.source.read(&slices, &mut |bytes| taken = take(bytes)).map_err(Failure::Read)?;
        taken.map(|()| true)
    }
}
