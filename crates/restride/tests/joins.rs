//! What the random chains do not try of joins: their errors, their limits, and sources of one's own.

#[macro_use]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use restride::{AnyView, AnyViewMut, Array, Backing, Chain, DType, DynView, DynViewMut, Error};
use restride::{Order, Pad, Reduction, Result, View, ViewMut, ix};

/// Four bytes of one value, which counts its reads. Zero cannot be read.
struct Counted(u8, Arc<AtomicUsize>);

impl Backing for Counted {
    fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> Result<()> {
        self.1.fetch_add(1, Ordering::Relaxed);
        if self.0 == 0 {
            return Err(Error::read("it is lost"));
        }
        DynView::new(&[self.0; 4], chain.clone())?.copy_into(to)
    }

    fn name(&self) -> Option<String> {
        Some(format!("source {}", self.0))
    }
}

fn counted(value: u8, reads: &Arc<AtomicUsize>) -> AnyView<'static> {
    let chain = Chain::new(DType::U8, [4], Order::C).unwrap();
    AnyView::new(Arc::new(Counted(value, reads.clone())), chain)
}

#[test]
fn only_the_parts_that_are_touched_are_read() -> Result<()> {
    let reads = Arc::default();
    let join = AnyView::stack((0..200).map(|value| counted(value, &reads)), 0)?;
    let picked = join.clone().index(ix![[90, 7, 90, 7], 1..3])?.to_array::<u8>()?;
    assert_eq!(picked.as_slice(), [90, 90, 7, 7, 90, 90, 7, 7]);
    assert_eq!(reads.load(Ordering::Relaxed), 2);
    assert_refused!(join.to_array::<u8>(), Read { reason: "it is lost" });
    Ok(())
}

#[test]
fn a_part_that_does_not_fit_is_named() -> Result<()> {
    let reads = Arc::default();
    let parts = [counted(1, &reads), counted(2, &reads), counted(3, &reads).take(..3, 0)?];
    let message = AnyView::stack(&parts, 0).unwrap_err().to_string();
    assert!(
        message.starts_with("part 2 (source 3) has shape [3], and part 0 has [4]"),
        "{message}"
    );
    assert_refused!(AnyView::concatenate(&parts, 1), AxisOutOfRange { axis: 1, rank: 1 });
    assert_refused!(AnyView::concatenate(&parts[..0], 0), Invalid { reason: "it is empty" });
    assert_refused!(
        AnyView::stack_ragged(&parts, 0, -1),
        Invalid { reason: "uint8 cannot hold -1" }
    );
    Ok(())
}

#[test]
fn nesting_has_a_limit_and_appending_has_none() -> Result<()> {
    let values: Vec<u16> = (0..500).collect();
    let mut parts = values.chunks(1).map(|value| AnyView::from(View::from(value)));
    let first = parts.next().expect("there are values");
    let all = parts.try_fold(first, |all, next| AnyView::concatenate([all, next], 0))?;
    assert_eq!(all.to_array::<u16>()?.as_slice(), values);
    let padded = (0..65).try_fold(all, |view, _| view.pad([[1, 0]], Pad::Edge));
    assert_refused!(padded, Invalid { what: "join" });
    Ok(())
}

#[test]
fn a_join_of_mutable_views_is_written_through() -> Result<()> {
    let (mut left, mut right) = ([0i32; 2], [0i32; 3]);
    let parts = [ViewMut::from_slice(&mut left, [2])?, ViewMut::from_slice(&mut right, [3])?];
    let mut join = AnyViewMut::concatenate(parts, 0)?.flip(0)?;
    join.assign(View::from(&[1u8, 2, 3, 4, 5][..]))?;
    join.index(ix![[0, 4]])?.add(View::scalar(&10))?;
    assert_eq!((left, right), ([15, 4], [3, 2, 11]));
    Ok(())
}

#[test]
fn a_large_join_is_reduced_in_slabs() -> Result<()> {
    let row: Vec<f64> = (0..1000).map(f64::from).collect();
    let rows = View::from(&row[..]).broadcast([700, 1000])?;
    let join = AnyView::concatenate([rows.clone(), rows.flip(1)?], 0)?;
    let mut means = Array::<f64>::zeros([1000])?;
    join.reduce_into(Reduction::Mean, [0], &mut means)?;
    assert_eq!(means.as_slice(), [499.5; 1000]);
    Ok(())
}
