//! Very long chains and very large shapes, which must neither panic nor grow without end.

#[cfg(target_pointer_width = "64")]
mod huge;
mod soundness;

use restride::{
    Array, Chain, DType, Error, Order, Plan, Result, View, ViewMut, concatenate_into, ix,
};

#[test]
fn rolls_fold_into_one() -> Result<()> {
    let chain = Chain::new(DType::U8, [5, 7], Order::C)?;
    assert_eq!(
        chain.clone().roll(3, 1)?.roll(1, 0)?.roll(-3, 1)?.roll(4, 0)?.strides(),
        chain.strides()
    );

    let mut view = View::from_slice(&[0, 1, 2, 3, 4, 5], [2, 3])?;
    for _ in 0..10_000 {
        view = view.roll(1, 1)?;
    }
    assert_eq!(view.to_vec()?, [2, 0, 1, 5, 3, 4]);
    Ok(())
}

#[test]
fn a_chain_that_keeps_cutting_across_digits_stays_shallow() -> Result<()> {
    fn stir(view: View<'_, u8>) -> Result<View<'_, u8>> {
        view.reshape([6, 10])?.transpose().reshape([4, 15])?.transpose().roll(1, 0)
    }
    let data: Vec<u8> = (0..60).collect();
    let (mut lazy, mut eager) = (View::from(&data[..]), data.clone());
    for _ in 0..5000 {
        lazy = stir(lazy)?;
        eager = stir(View::from(&eager[..]))?.to_vec()?;
    }
    assert_eq!(lazy.to_vec()?, eager);
    Ok(())
}

#[test]
fn a_repeat_is_remembered_however_many_tables_follow() -> Result<()> {
    let mut data = [0; 4];
    let mut target = ViewMut::from_slice(&mut data, [4])?.into_dyn().take([1, 1, 3, 0], 0)?;
    for _ in 0..12 {
        target = target.take([2, 0, 3, 1], 0)?;
    }
    let refused = concatenate_into(&[View::from(&[1, 2, 3, 4][..])], 0, &mut target);
    assert!(matches!(refused, Err(Error::ReadOnly { .. })));
    target.add(&View::scalar(&1))?;
    assert_eq!(data, [1, 2, 0, 1]);
    Ok(())
}

#[test]
fn enormous_chains_can_be_planned() -> Result<()> {
    let chains = [
        Chain::new(DType::F64, [4], Order::C)?.broadcast([1 << 59, 4])?.cast(DType::U8)?,
        Chain::strided(DType::F64, [1 << 59, 4], [7, 0], 0)?.flip(0)?.cast(DType::U8)?,
        Chain::new(DType::opaque(3), [4, 1 << 59], Order::C)?,
    ];
    for (chain, order) in chains.iter().flat_map(|chain| [(chain, Order::C), (chain, Order::F)]) {
        assert!(Plan::new(chain, order)?.to_string().contains("tiles:"));
    }
    Ok(())
}

#[test]
fn what_can_never_run_is_refused_at_once() -> Result<()> {
    let below = Chain::strided(DType::U8, [4], [-1], 0)?;
    assert!(matches!(Plan::new(&below, Order::C), Err(Error::OutOfBounds { start: -3, .. })));
    assert!(matches!(below.reshape(0..usize::MAX), Err(Error::RankTooHigh { .. })));
    Ok(())
}

#[test]
fn a_mark_outlasts_a_reshape_that_leaves_its_axis_whole() -> Result<()> {
    let marked = Chain::new(DType::U8, [2, 3, 4], Order::C)?.index(ix![.., Mark, ..])?;
    assert_eq!(marked.clone().reshape([1, 2, 3, 2, 2])?.marked(), [2]);
    assert_eq!(marked.clone().rearrange("a b c -> b (c a)", &[])?.marked(), [0]);
    assert_eq!(marked.reshape([6, 4])?.marked(), []);
    Ok(())
}

#[test]
fn a_mark_tells_axes_of_length_one_apart() -> Result<()> {
    let marked = Chain::new(DType::U8, [1, 1, 4], Order::C)?.index(ix![.., Mark, ..])?;
    assert_eq!(marked.clone().reshape([1, 1, 2, 2])?.marked(), [1]);
    assert_eq!(marked.clone().reshape([1, 4])?.marked(), [0]);
    for (pattern, expected) in [
        ("t c x -> t x c", &[2][..]),
        ("t c x -> 1 t c x", &[2]),
        ("... x -> x ...", &[2]),
        ("1 c x -> x c", &[1]),
        ("t 1 x -> t x", &[]),
        ("t c x -> (t c) x", &[]),
        ("... x -> (...) x", &[]),
    ] {
        assert_eq!(marked.clone().rearrange(pattern, &[])?.marked(), expected, "{pattern}");
    }
    Ok(())
}

#[test]
fn copy_within_writes_only_its_own_array() -> Result<()> {
    static OTHER: [i32; 2] = [8, 9];
    let mut array = Array::from_vec(vec![1, 2], [2])?;
    let foreign = array.view_mut().copy_within(|from| Ok(from), |_| Ok(View::from(&OTHER[..])));
    assert!(matches!(foreign, Err(Error::Invalid { .. })));
    let repeated =
        array.view_mut().copy_within(|from| Ok(from), |to| to.index(ix![0])?.broadcast([2]));
    assert!(matches!(repeated, Err(Error::ReadOnly { .. })));
    assert_eq!(array.as_slice(), [1, 2]);
    Ok(())
}
