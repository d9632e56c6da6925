//! What regions hold for known chains. `restride-io` runs random chains through them.

#![expect(clippy::single_range_in_vec_init, reason = "a window of one axis is one range")]

use std::ops::Range;

use super::RegionOptions;
use crate::{Chain, DType, DynView, Index, Order, Result, ix};

const EXACT: RegionOptions = RegionOptions { gap: 0, memory: usize::MAX };

fn bytes(shape: &[usize]) -> Chain {
    Chain::new(DType::U8, shape, Order::C).unwrap()
}

/// The runs as pairs, after checking that they and the region's chain make the window.
fn runs(chain: &Chain, window: &[Range<usize>], options: RegionOptions) -> Vec<(usize, usize)> {
    let source: Vec<u8> = (0..chain.byte_range().end).map(|at| (at % 251) as u8).collect();
    let region = chain.region(window, options).unwrap();
    let packed: Vec<u8> = region.runs().flat_map(|run| source[run].to_vec()).collect();
    assert_eq!(packed.len(), region.bytes());
    assert!(region.memory() <= options.memory);

    let key: Vec<Index> = window.iter().cloned().map(Index::from).collect();
    let values =
        |bytes: &[u8], chain| DynView::new(bytes, chain)?.cast(DType::F64)?.into_typed()?.to_vec();
    let expected: Vec<f64> = values(&source, chain.clone().index(key).unwrap()).unwrap();
    assert_eq!(values(&packed, region.chain().unwrap()), Ok(expected));
    region.runs().map(|run| (run.start, run.end)).collect()
}

fn whole(chain: &Chain, options: RegionOptions) -> Vec<(usize, usize)> {
    runs(chain, &chain.shape().iter().map(|&len| 0..len).collect::<Vec<_>>(), options)
}

#[test]
fn strides_give_ascending_runs_whatever_their_order_and_sign() -> Result<()> {
    let chain = bytes(&[4, 5, 10]).index(ix![Reverse, ..;2, Reverse])?.transpose();
    assert_eq!(
        runs(&chain, &[0..4, 1..3, 0..2], EXACT),
        [(126, 130), (146, 150), (176, 180), (196, 200)]
    );
    assert_eq!(runs(&chain, &[0..4, 1..3, 0..2], EXACT.gap(16)), [(126, 150), (176, 200)]);
    assert_eq!(whole(&bytes(&[4, 5, 10]).transpose(), EXACT.memory(0)), [(0, 200)]);
    Ok(())
}

#[test]
fn repeated_elements_are_read_once() -> Result<()> {
    assert_eq!(whole(&bytes(&[3, 1]).broadcast([7, 3, 9])?, EXACT), [(0, 3)]);
    let sliding = bytes(&[10, 10]).windows(3, 0)?;
    assert_eq!(
        runs(&sliding, &[1..3, 4..6, 0..3], EXACT),
        [(14, 16), (24, 26), (34, 36), (44, 46)]
    );
    assert_eq!(whole(&bytes(&[100, 10]).take([70, 3, 70, 4], 0)?, EXACT), [(30, 50), (700, 710)]);
    Ok(())
}

#[test]
fn lookups_give_only_what_the_window_selects() -> Result<()> {
    let crossed = bytes(&[100, 100]).index(ix![[9, 2, 50], [99, 0, 1, 40]])?;
    assert_eq!(
        runs(&crossed, &[0..2, 1..4], EXACT),
        [(200, 202), (240, 241), (900, 902), (940, 941)]
    );
    let mask: Vec<bool> = (0..1000).map(|at| at % 100 < 3).collect();
    assert_eq!(runs(&bytes(&[1000]).take(mask, 0)?, &[4..9], EXACT), [(101, 103), (200, 203)]);
    let rolled = bytes(&[3, 100]).roll(2, 1)?;
    assert_eq!(runs(&rolled, &[1..2, 0..5], EXACT), [(100, 103), (198, 200)]);
    let nested = bytes(&[10, 10]).transpose().flat(1..)?;
    assert_eq!(runs(&nested, &[8..11], EXACT), [(1, 2), (11, 12), (90, 91)]);
    Ok(())
}

#[test]
fn a_row_gather_lists_rows_and_a_column_gather_columns() -> Result<()> {
    for (axis, count) in [(0, 3), (1, 3000)] {
        let chain = bytes(&[1000, 1000]).take([500, 7, 900], axis)?;
        assert_eq!(whole(&chain, EXACT.memory(3 * 24)).len(), count);
    }
    Ok(())
}

#[test]
fn a_lookup_that_is_too_long_to_search_gives_all_that_it_could_select() -> Result<()> {
    let chain = bytes(&[2, 1000]).take([500, 7, 900, 8], 1)?;
    assert_eq!(runs(&chain, &[0..2, 0..2], EXACT.memory(0)), [(7, 901), (1007, 1901)]);
    Ok(())
}

#[test]
fn factors_follow_the_window() -> Result<()> {
    let chain = bytes(&[4, 3]).cast(DType::F32)?.affine(&[1.0, 2.0, 3.0], &[0.5], 1)?;
    assert_eq!(runs(&chain.take([2, 2, 1], 1)?, &[2..4, 1..3], EXACT), [(7, 9), (10, 12)]);
    Ok(())
}

#[test]
fn an_empty_window_has_no_runs_and_a_bad_one_is_refused() -> Result<()> {
    let chain = bytes(&[4, 3]);
    assert_eq!(runs(&chain, &[2..2, 0..3], EXACT), []);
    assert_eq!(runs(&bytes(&[]), &[], EXACT), [(0, 1)]);
    assert!(chain.region(&[0..5, 0..3], EXACT).is_err());
    assert!(chain.region(&[0..4], EXACT).is_err());
    assert!(Chain::strided(DType::U8, [4], [-1], 0)?.region(&[0..4], EXACT).is_err());
    Ok(())
}

#[test]
fn a_terabyte_of_strides_takes_no_memory() -> Result<()> {
    let chain = bytes(&[1 << 20, 1 << 20]).transpose();
    let region = chain.region(&[5..1 << 19, 0..1 << 20], EXACT)?;
    assert_eq!((region.runs().len(), region.memory()), (1 << 20, 0));
    assert_eq!(region.runs().last(), Some((1 << 40) - (1 << 20) + 5..(1 << 40) - (1 << 19)));
    Ok(())
}

#[test]
fn parts_show_the_axes_under_a_range() -> Result<()> {
    let shapes = |chain: Chain| -> Result<Vec<_>> {
        Ok(chain.parts()?.iter().map(Chain::natural_shape).collect())
    };
    let turned = bytes(&[100, 80]).transpose();
    assert_eq!(shapes(turned.clone().flat(1..)?)?, [vec![99], vec![79, 100]]);
    assert_eq!(shapes(turned.clone().roll(3, 0)?)?, [[3, 100], [77, 100]]);
    assert_eq!(shapes(turned.roll(3, 1)?)?, [[80, 100]]);
    Ok(())
}

#[test]
fn tables_are_counted_once() -> Result<()> {
    let picks = Index::from((0..1000).map(|at| at * at % 640).collect::<Vec<i32>>());
    let chain = bytes(&[640, 640]);
    assert_eq!(chain.clone().roll(1, 0)?.table_bytes(), 0);
    assert_eq!(chain.clone().index([picks.clone(), picks])?.table_bytes(), 4000);
    let mask: Vec<bool> = (0..640).map(|at| at % 3 == 0).collect();
    assert_eq!(chain.take(mask, 0)?.table_bytes(), 90);
    Ok(())
}
