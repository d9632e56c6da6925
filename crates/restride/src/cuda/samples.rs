//! A kernel of every kind, planned without a device.

use super::Sizes;
use super::plan::{Bound, DeviceJob, Effect};
use super::program::Program;
use super::reduce::Rounds;
use super::runtime::Text;
use crate::{Chain, DType, Order, Reduction, Result, ix};

pub(super) struct Sample {
    pub name: &'static str,
    pub source: String,
    /// Whether it should have 128-bit accesses to global memory.
    pub wide_loads: bool,
    pub wide_stores: bool,
}

pub(super) fn packed(dtype: DType, shape: &[usize]) -> Chain {
    Chain::new(dtype, shape, Order::C).unwrap()
}

/// A job between two allocations that are just large enough.
pub(super) fn job<'a>(from: &Chain, to: &Chain, effect: Effect<'a>) -> DeviceJob<'a> {
    let bound = |chain: &Chain, start: u64| Bound {
        chain: chain.clone(),
        memory: start..start + chain.byte_range().end as u64,
    };
    DeviceJob::new(&bound(from, 1 << 44), &bound(to, 1 << 45), effect).unwrap()
}

/// A copy to a new row-major array.
pub(super) fn copy(from: &Chain) -> DeviceJob<'static> {
    job(from, &packed(from.dtype(), from.shape()), Effect::Copy)
}

/// The program of a job's first pass, which is the largest.
pub(super) fn program(job: &DeviceJob<'_>) -> Program {
    Program::of_pass(job, &job.passes()[0], &[])
}

/// All the positions below `len`, in an order that no stride gives.
pub(super) fn shuffled(len: usize) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..len).collect();
    positions.sort_by_key(|&position| (position as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    positions
}

pub(super) fn all() -> Vec<Sample> {
    build().unwrap()
}

fn build() -> Result<Vec<Sample>> {
    let copied = |chain: Chain| program(&copy(&chain));
    let transposed = |dtype, side| packed(dtype, &[side, side]).transpose();
    let matrix = packed(DType::F32, &[4096, 4096]);
    let image = packed(DType::U8, &[2160, 3840, 3]);
    let mask: Vec<bool> = (0..4096).map(|at| at % 3 > 0).collect();
    let tensor = image.clone().flip(2)?.permute([2, 0, 1])?.cast(DType::F32)?;
    let rows = matrix.clone().take(shuffled(4096), 0)?;
    let axpy = |sizes| {
        job(&transposed(DType::F32, 4096), &matrix, Effect::Expression("dst += 2 * src", sizes))
    };
    let scatter_add = job(&matrix, &rows, Effect::Add);
    let merged = |dtype, effect| -> Result<Program> {
        let values = packed(dtype, &[4096, 4096]);
        let job = job(&values, &values.clone().take(shuffled(4096), 0)?, effect);
        Ok(Program::of_pass(&job, &job.merged_pass().expect("no floats are added"), &[0; 3]))
    };
    let reduced = |chain: Chain, reduction| {
        let from = Bound { memory: 0..chain.byte_range().end as u64, chain };
        Rounds { reduction, count: 4096, is_along: true }.program(&from, 1 << 45)
    };
    let samples = [
        ("run copy", copied(matrix.clone().index(ix![.., 16..4000])?), true, true),
        ("strided copy", copied(matrix.clone().flip(1)?), false, true),
        (
            "cast",
            copied(packed(DType::F64.big_endian(), &[1 << 20]).cast(DType::BF16)?),
            true,
            false,
        ),
        ("row gather", copied(rows.clone()), true, true),
        ("element gather", copied(matrix.clone().take(shuffled(4096), 1)?), false, true),
        (
            "computed gather",
            copied(packed(DType::I16, &[6, 35]).transpose().reshape([6, 35])?.transpose()),
            false,
            false,
        ),
        ("row scatter", program(&job(&matrix, &rows, Effect::Copy)), true, true),
        ("transpose of 1 byte", copied(transposed(DType::U8, 8192)), true, true),
        ("transpose of 2 bytes", copied(transposed(DType::F16, 8192)), true, true),
        ("transpose of 4 bytes", copied(transposed(DType::F32, 4096)), true, true),
        ("transpose of 8 bytes", copied(transposed(DType::F64, 4096)), true, true),
        ("conjugate transpose", copied(transposed(DType::C128, 2048).conj()?), true, true),
        ("transpose with odd rows", copied(transposed(DType::U8, 8191)), true, true),
        ("transpose with 64-bit offsets", copied(transposed(DType::U8, 1 << 16)), true, true),
        ("gather and transpose", copied(rows.transpose().cast(DType::F16)?), true, true),
        ("packed channels", copied(image.permute([2, 0, 1])?), true, true),
        ("packed axes", copied(packed(DType::C64, &[2; 24]).transpose()), true, true),
        ("frame to tensor", copied(tensor.affine(&[0.5, 0.25, 2.0], &[-1.0], 0)?), true, true),
        ("compress", copied(packed(DType::F32, &[4096]).take(mask, 0)?), true, false),
        ("expression", program(&axpy(Sizes::Arguments)), true, true),
        ("expression with constant sizes", program(&axpy(Sizes::Constants)), true, true),
        (
            "ordered scatter",
            Program::of_pass(&scatter_add, &scatter_add.ordered_pass(), &[0; 4]),
            false,
            false,
        ),
        ("last wins", merged(DType::F32, Effect::Copy)?, true, true),
        ("atomic sums", merged(DType::I64, Effect::Add)?, false, false),
        ("hashed sums", merged(DType::I8, Effect::Add)?, false, false),
        (
            "mean",
            reduced(packed(DType::F16, &[64, 4096]).cast(DType::F32)?, Reduction::Mean)?,
            false,
            false,
        ),
        ("greatest", reduced(packed(DType::C64, &[64, 4096]), Reduction::Max)?, false, false),
        ("sort", Program::sort(1, &[0; 3]), false, false),
        ("bounds", Program::bounds(1, 8, &[0; 3]), false, false),
        ("mask", Program::mask(1, 4, &[0; 6]), true, false),
    ];
    let sample = |(name, program, wide_loads, wide_stores): (_, Program, _, _)| Sample {
        name,
        source: program.source(),
        wide_loads,
        wide_stores,
    };
    Ok(samples.into_iter().map(sample).collect())
}
