//! What the planner chooses. The oracle checks that its plans give the right values.

use super::{Effect, Family, Limits, Pass, SOURCE, TARGET};
use crate::cuda::Sizes;
use crate::cuda::runtime::Text;
use crate::cuda::samples::{copy, job, packed, program, shuffled};
use crate::{Chain, DType, Result, ix};

/// The family, and the bytes of a load and of a store.
fn summary(pass: &Pass) -> (&'static str, usize, usize) {
    (pass.name(), pass.access(SOURCE), pass.access(TARGET))
}

fn plan(chain: &Chain) -> Vec<(&'static str, usize, usize)> {
    copy(chain).passes().iter().map(summary).collect()
}

fn conflicts(chain: &Chain) -> f64 {
    match &copy(chain).passes()[0].family {
        Family::Tiles(slots) => slots.conflicts,
        _ => panic!("no tiles in {}", copy(chain)),
    }
}

#[test]
fn a_matrix_of_any_width_moves_as_vectors_with_no_bank_conflict() {
    for width in [1, 2, 4, 8, 16] {
        let chain = packed(DType::opaque(width), &[4096, 6144]).transpose();
        assert_eq!(plan(&chain), [("tiled transpose", 16, 16)], "{width}");
        assert_eq!(conflicts(&chain), 1.0, "{width}");
        let tile = copy(&chain).passes()[0].tile();
        assert!(tile.iter().all(|side| side * width >= 128), "{tile:?} of {width}");
    }
}

#[test]
fn short_and_many_axes_are_packed_into_tiles() -> Result<()> {
    let image = packed(DType::U8, &[2000, 3072, 3]);
    for chain in [
        image.clone().permute([2, 0, 1])?,
        packed(DType::U8, &[3, 2000, 3072]).permute([1, 2, 0])?,
        image.clone().flip(2)?,
        image.clone().flip(1)?,
        image.swap_axes(0, 1)?,
        packed(DType::I16, &[1 << 24, 2]).transpose(),
        packed(DType::U8, &[2; 28]).transpose(),
        packed(DType::C64, &[1 << 24]).digit_reverse([4; 12], 0)?,
        packed(DType::F32, &[40, 24, 50, 12]).permute([2, 1, 0, 3])?,
    ] {
        assert_eq!(plan(&chain), [("packed tiles", 16, 16)], "{}", copy(&chain));
        assert!(conflicts(&chain) < 2.25, "{}", copy(&chain));
    }
    Ok(())
}

#[test]
fn long_runs_need_no_tiles() -> Result<()> {
    let matrix = packed(DType::F32, &[4096, 1024]);
    let mask: Vec<bool> = (0..4096).map(|at| at % 3 > 0).collect();
    for (chain, expected) in [
        (matrix.clone(), ("run copy", 16, 16)),
        (packed(DType::F16, &[64, 32, 128]).swap_axes(0, 1)?, ("run copy", 16, 16)),
        (matrix.clone().index(ix![.., 1..1001])?, ("run copy", 4, 16)),
        (matrix.clone().cast(DType::F16)?, ("run copy", 16, 8)),
        (matrix.clone().flip(1)?, ("strided copy", 4, 16)),
        (packed(DType::U8, &[]).broadcast([1 << 24])?, ("strided copy", 1, 16)),
        (matrix.clone().take(shuffled(4096), 0)?, ("row gather", 16, 16)),
        (matrix.clone().take(&mask, 0)?, ("row gather", 16, 16)),
        (matrix.take(shuffled(1024), 1)?, ("element gather", 4, 16)),
        (packed(DType::F32, &[4096]).take(&mask, 0)?, ("compress", 4, 4)),
    ] {
        assert_eq!(plan(&chain), [expected], "{}", copy(&chain));
    }
    Ok(())
}

#[test]
fn a_large_job_sheds_the_edges_that_would_spoil_its_vectors() -> Result<()> {
    for chain in [
        packed(DType::F32, &[4097, 4097]).transpose(),
        packed(DType::U8, &[8191, 8191]).transpose(),
        packed(DType::U8, &[2000, 3000, 4]).index(ix![Rest, ..3])?,
        packed(DType::U8, &[4000, 4000, 3]).index(ix![1..3900, 1..3900, ..])?,
        packed(DType::U8, &[(1 << 26) + 3]),
    ] {
        let passes = copy(&chain).passes();
        let bytes: Vec<usize> = passes.iter().map(|pass| pass.nest.bytes()).collect();
        assert_eq!(bytes.iter().sum::<usize>(), chain.size() * chain.dtype().size());
        assert!(bytes.len() <= 3 && bytes[0] > 10 * bytes[1..].iter().sum::<usize>(), "{bytes:?}");
        assert!(matches!(summary(&passes[0]), (_, 16, 16)), "{}", copy(&chain));
    }
    // A small one is not worth a second launch, and edges that keep the alignment overlap instead.
    assert_eq!(plan(&packed(DType::F32, &[513, 513]).transpose()).len(), 1);
    assert_eq!(plan(&packed(DType::F32, &[5000, 3000]).transpose()).len(), 1);
    Ok(())
}

#[test]
fn offsets_have_32_bits_only_where_they_fit() -> Result<()> {
    let narrow = |chain: &Chain| copy(chain).passes()[0].is_narrow(&Limits::REAL);
    let pair = |apart: isize| Chain::strided(DType::U8, [2], [apart], 0);
    assert!(narrow(&pair((1 << 32) - 2)?) && !narrow(&pair(1 << 32)?));
    // Positions have to leave a bit free, even where offsets are small.
    let repeated = |len: usize| packed(DType::U8, &[]).broadcast([len]);
    assert!(narrow(&repeated((1 << 31) - 16)?) && !narrow(&repeated(1 << 31)?));
    assert!(!narrow(&packed(DType::U8, &[1 << 16, 1 << 16]).transpose()));
    Ok(())
}

#[test]
fn a_new_shape_runs_the_same_kernel() -> Result<()> {
    let key = |chain: Chain| program(&copy(&chain)).key().to_owned();
    let f32s = |shape: &[usize]| packed(DType::F32, shape);
    let transposition = key(f32s(&[4096, 4096]).transpose());
    assert_eq!(key(f32s(&[1000, 520]).transpose()), transposition);
    assert_eq!(key(f32s(&[32, 56, 56, 256]).permute([0, 3, 1, 2])?), transposition);
    assert_eq!(key(packed(DType::I32, &[3, 1 << 20]).transpose()), transposition);
    assert_ne!(key(packed(DType::F64, &[4096, 4096]).transpose()), transposition);
    assert_eq!(
        key(f32s(&[900, 64]).take(shuffled(900), 0)?),
        key(f32s(&[50, 768]).take(shuffled(50), 0)?)
    );

    let expression = |len, sizes| {
        let line = f32s(&[len]);
        program(&job(&line, &line, Effect::Expression("dst *= src", sizes))).key().to_owned()
    };
    assert_eq!(expression(64, Sizes::Arguments), expression(128, Sizes::Arguments));
    assert_ne!(expression(64, Sizes::Constants), expression(128, Sizes::Constants));
    Ok(())
}

#[test]
fn a_plan_prints() -> Result<()> {
    let chain = packed(DType::F32, &[1024, 2048]).transpose().cast(DType::F16)?;
    let expected = "tiled transpose on the GPU: digits [2048, 1024] of 4-byte elements
  16-byte loads, 16-byte stores, 32-bit offsets
  512 tiles of [64, 64], 1.00-way bank conflicts on average
  then cast to float16
";
    assert_eq!(copy(&chain).to_string(), expected);
    Ok(())
}
