//! Attempts to break the library's invariants from safe code, and from the edge of `unsafe`'s terms.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU8, Ordering::Relaxed};
use std::thread;

use restride::{
    Array, Chain, DType, DynView, DynViewMut, Error, Index, Order, Plan, Reduction, Result, View,
    ViewMut, concatenate, ix, with_threads,
};

const HUGE: usize = isize::MAX as usize;

#[test]
fn extreme_strides_are_refused_unless_never_taken() -> Result<()> {
    let mut data = [1u32, 2, 3, 4];
    // Four times each of the last two wraps to a stride of 0 or 4 bytes.
    for stride in [isize::MAX, isize::MIN, isize::MAX / 4 + 1, 1 << 62, (1 << 62) + 1] {
        assert!(View::from_strides(&data, [2], [stride], 0).is_err());
        assert!(View::from_strides(&data, [2, 2], [stride, stride.wrapping_neg()], 0).is_err());
        assert!(View::from_strides(&data, [], [], stride as usize).is_err());
        let mut row = ViewMut::from_strides(&mut data, [1, 4], [stride, 1], 0)?.flip(0)?;
        assert_eq!(row.view().transpose().to_vec()?, [1, 2, 3, 4]);
        assert_eq!(*row.get_mut([0, 3])?, 4);
    }
    Ok(())
}

#[test]
fn extreme_steps_select_one_element() -> Result<()> {
    let matrix = View::from_slice(&[0u64, 1, 2, 3, 4, 5], [2, 3])?;
    for view in [matrix.clone().reshape([6])?, matrix.transpose().reshape([6])?] {
        for step in [i128::MAX, 1 << 64, isize::MAX as i128, 1 << 61] {
            assert_eq!(view.clone().index(ix![..;step])?.to_vec()?, [0]);
            assert_eq!(view.clone().index(ix![..;-step - 1])?.to_vec()?, [5]);
            assert!(view.clone().index(ix![step..]).is_err());
            assert!(view.clone().index(ix![..=-step - 1]).is_err());
            assert_eq!(view.clone().roll(-step - 1, 0)?.roll(step, 0)?.get([-1])?, 0);
            assert_eq!(view.clone().reshape([2, 3])?.diagonal(-step - 1, 0, 1)?.size(), 0);
        }
    }
    Ok(())
}

#[test]
fn an_empty_axis_beside_huge_ones_takes_no_time_and_no_memory() -> Result<()> {
    let shape = [1 << 31, 0, 1 << 29];
    let empty = View::<u8>::from_strides(&[], shape, [isize::MAX, 1, isize::MIN], 1 << 40)?;
    let mut out = Array::<u8>::zeros(shape)?;
    empty.copy_into(&mut out)?;
    empty.zip(&mut out.view_mut(), |_, _| panic!("there is no element"))?;
    out.view_mut().index_assign(ix![[0, -1, 0], .., ..;-3], &View::scalar(&1))?;
    assert_eq!(empty.clone().roll(5, 0)?.transpose().cast::<f32>().iter().count(), 0);
    assert_eq!(empty.sum_over([0, 2])?.shape(), [0]);
    assert_eq!(concatenate(&[empty.clone(), empty.clone()], 0)?.shape(), [1 << 32, 0, 1 << 29]);
    assert!(empty.get([0, 0, 0]).is_err());
    assert!(empty.to_string().len() < 10);

    // These have elements, or lengths, that no memory can hold.
    assert!(matches!(empty.max_over([0, 1]), Err(Error::Invalid { .. })));
    assert!(matches!(empty.sum_over([1]), Err(Error::Overflow { .. })));
    assert!(matches!(empty.cast::<u64>().to_vec(), Err(Error::Overflow { .. })));
    assert!(matches!(Array::<u8>::zeros([HUGE, 0, 2]), Err(Error::Overflow { .. })));
    Ok(())
}

#[test]
fn elements_of_no_bytes_and_of_too_many() -> Result<()> {
    let nothing = Array::<[u8; 0]>::zeros([1 << 31, 1 << 31])?;
    assert_eq!(nothing.view().transpose().flip(0)?.to_array()?.size(), 1 << 62);
    let few = nothing.view().index(ix![..90, [5, 1, 2]])?.transpose();
    assert_eq!(few.map(|_| 7u8)?.as_slice(), [7; 270]);
    assert_eq!(View::scalar(&1u8).broadcast([50, 60])?.map(|_| [0u8; 0])?.iter().count(), 3000);

    for size in [HUGE, HUGE + 1, usize::MAX] {
        let chain = Chain::strided(DType::opaque(size), [], [], 0);
        assert!(chain.and_then(|chain| DynView::new(&[0; 8], chain)).is_err());
        let none = Chain::strided(DType::opaque(size), [0], [1], 0)?;
        DynView::new(&[], none.clone())?.copy_into(&mut DynViewMut::new(&mut [], none)?)?;
    }
    Ok(())
}

#[test]
fn a_bool_is_never_anything_but_0_or_1() -> Result<()> {
    let bits = |bools: &[bool]| -> Vec<u8> {
        // SAFETY: a bool is one initialised byte.
        bools.iter().map(|it| unsafe { (&raw const *it).cast::<u8>().read_volatile() }).collect()
    };
    for len in [3, 5000] {
        let (bytes, ones) = (vec![0xfeu8; len], vec![1; len]);
        let chain = Chain::new(DType::BOOL, [len], Order::C)?;
        let foreign = DynView::new(&bytes, chain.clone())?;
        let view = foreign.clone().into_typed::<bool>()?;
        assert_eq!(bits(&view.to_vec()?), ones);
        assert_eq!(bits(&view.iter().collect::<Vec<_>>()), ones);
        assert_eq!(view.map(|it| bits(&[it])[0])?.as_slice(), ones);

        let mut out = Array::<bool>::zeros([len])?;
        Plan::new(&chain, Order::C)?.run(&bytes, out.as_mut_slice())?;
        assert_eq!(bits(out.as_slice()), ones);
        out.view_mut().index_add(ix![..], &foreign)?;
        assert_eq!(bits(out.as_slice()), ones);
        foreign.reduce_into(Reduction::Max, 0..0, &mut out)?;
        assert_eq!(bits(out.as_slice()), ones);

        let raw = Plan::new(&Chain::new(DType::U8, [len], Order::C)?, Order::C)?;
        assert!(matches!(raw.run(&bytes, out.as_mut_slice()), Err(Error::TypeMismatch { .. })));
    }
    Ok(())
}

/// Two parts could otherwise write one shared view from two threads.
#[test]
fn copy_within_cannot_reach_another_part_of_a_split() -> Result<()> {
    static mut DATA: [i32; 4] = [1, 2, 3, 4];
    // SAFETY: this is the only reference to it.
    let data = unsafe { (&raw mut DATA).as_mut() }.expect("it is not null");
    let (mut left, right) = ViewMut::from_slice(data, [4])?.split_at(2, 0)?;
    static RIGHT: std::sync::OnceLock<ViewMut<'static, i32>> = std::sync::OnceLock::new();
    let right = RIGHT.get_or_init(|| right);

    let outcome = left.copy_within(|from| Ok(from), |_| Ok(right.view()));
    assert!(matches!(outcome, Err(Error::Invalid { .. })), "{outcome:?}");
    assert_eq!(right.view().to_vec()?, [3, 4]);
    Ok(())
}

#[test]
fn a_panic_halfway_leaves_old_or_new_values_and_the_gaps_alone() -> Result<()> {
    const SIDE: usize = 600;
    let source = Array::from_vec((1..=(SIDE * SIDE) as u32).collect(), [SIDE, SIDE])?;
    let source = source.view().transpose();
    let expected = source.to_vec()?;
    for (threads, step) in [(1, 1), (3, 1), (3, 2)] {
        let mut data = vec![0; SIDE * SIDE * step];
        let mut to =
            ViewMut::from_slice(&mut data, [SIDE, SIDE * step])?.index(ix![.., ..;step])?;
        let f = |&from: &u32, to: &mut u32| match from as usize == SIDE * SIDE / 2 {
            true => std::panic::resume_unwind(Box::new(())),
            false => *to = from,
        };
        let zip = || with_threads(threads, || source.zip(&mut to, f));
        assert!(catch_unwind(AssertUnwindSafe(zip)).is_err());
        assert!(data.iter().any(|&value| value != 0));
        for (at, &value) in data.iter().enumerate() {
            assert!(value == 0 || (at % step == 0 && value == expected[at / step]));
        }
    }
    Ok(())
}

/// Python's threads can do this. It is outside `from_raw`'s terms, but it must not cost bounds.
#[test]
#[cfg_attr(miri, ignore = "it is a data race")]
fn an_index_that_changes_as_it_is_read_stays_in_bounds() -> Result<()> {
    const LEN: usize = 3000;
    let list: Vec<AtomicI64> = (0..LEN).map(|_| 0.into()).collect();
    let mask: Vec<AtomicU8> = (0..LEN).map(|_| 0.into()).collect();
    let line = |dtype| Chain::new(dtype, [LEN], Order::C);
    // SAFETY: both vectors outlive their views, and hold `LEN` elements of these types.
    let indices = unsafe {
        [
            DynView::from_raw(list.as_ptr().cast(), line(DType::I64)?),
            DynView::from_raw(mask.as_ptr().cast(), line(DType::BOOL)?),
        ]
    };
    let padded = [[0u32; LEN], [1; LEN], [0; LEN]];
    let (source, done) = (View::from(&padded[1][..]), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            let values = [5, -1, LEN as i64, 7, 1 << 40, -2, 9, 0];
            for (turn, value) in values.into_iter().cycle().enumerate() {
                list[turn / 2 % 2 * (LEN - 1)].store(value, Relaxed);
                mask[turn * 7 % LEN].fetch_xor(0x40, Relaxed);
                if done.load(Relaxed) {
                    break;
                }
            }
        });
        let gather = |index| source.clone().take(Index::from(index), 0)?.to_vec();
        let sound = indices.iter().cycle().take(2000).all(|index| match gather(index) {
            Ok(values) => values.iter().all(|&value| value == 1),
            Err(error) => matches!(error, Error::IndexOutOfRange { .. }),
        });
        done.store(true, Relaxed);
        assert!(sound);
    });
    Ok(())
}

#[test]
fn threads_that_share_a_plan_also_share_the_pool() -> Result<()> {
    const SIDE: usize = 640;
    let rows: Vec<usize> = (0..SIDE).map(|row| row * 7 % SIDE).collect();
    let chain = Chain::new(DType::U32, [SIDE, SIDE], Order::C)?.take(&rows, 0)?.transpose();
    let (plan, rows) = (&Plan::new(&chain, Order::C)?, &rows);
    thread::scope(|scope| {
        // Each asks for more threads than the one before, so the pool is replaced while in use.
        for threads in 1..=6 {
            scope.spawn(move || {
                let source: Vec<u32> = (threads as u32..).take(SIDE * SIDE).collect();
                let mut out = vec![0u32; SIDE * SIDE];
                with_threads(threads, || plan.run(&source, &mut out)).unwrap();
                let expected =
                    (0..SIDE * SIDE).map(|at| source[rows[at % SIDE] * SIDE + at / SIDE]);
                assert!(expected.eq(out));
            });
        }
    });
    Ok(())
}
