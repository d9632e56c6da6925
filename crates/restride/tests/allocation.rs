//! What is promised to allocate nothing, or little, measured by a counting allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

use restride::cursor::{self, Cursor};
use restride::descriptor::{Packed, Strided, for_each};
use restride::{Chain, DType, Order, Plan, View, ViewMut, ix, with_threads};

type Outcome = restride::Result<()>;

thread_local! {
    /// Tests run side by side, so each thread has its own count.
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller keeps the contract, which is the same for both.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: `alloc` took this block from the system, with this layout.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that `run` asks for on this thread, whether or not it frees them.
fn allocated<T>(run: impl FnOnce() -> restride::Result<T>) -> usize {
    let before = ALLOCATED.get();
    black_box(run().unwrap());
    ALLOCATED.get() - before
}

#[test]
fn the_allocator_counts() {
    assert!(allocated(|| View::from(&[0u8; 100][..]).to_vec()) >= 100);
}

#[test]
fn a_small_transposition_allocates_nothing_up_to_rank_six() {
    // Reading the environment, once in a process, may allocate.
    Plan::new(&Chain::new(DType::U8, [64, 64], Order::F).unwrap(), Order::C).unwrap();
    restride::threads();

    let (source, mut output) = ([1.0f32; 144], [0.0; 144]);
    let shapes: [&[usize]; 8] = [
        &[],
        &[5],
        &[4, 4],
        &[8, 8],
        &[2, 3, 4],
        &[2, 3, 4, 4],
        &[2, 3, 2, 3, 2],
        &[2, 3, 2, 2, 3, 2],
    ];
    for shape in shapes {
        let (rank, size) = (shape.len(), shape.iter().product());
        let bytes = allocated(|| {
            let view = View::from_slice(&source[..size], shape)?;
            view.clone().transpose().copy_to_slice(&mut output[..size])?;
            let rotated = view.permute((0..rank).map(|axis| (axis + 1) % rank))?;
            rotated.copy_into(&mut ViewMut::from_slice(&mut output[..size], rotated.shape())?)
        });
        assert_eq!(bytes, 0, "for shape {shape:?}");
    }
}

#[test]
fn running_a_plan_again_allocates_nothing() -> Outcome {
    let image = Chain::new(DType::U8, [256, 512, 3], Order::C)?;
    let rows: Vec<usize> = (0..300).map(|at| at * at % 256).collect();
    let mask: Vec<bool> = (0..image.size()).map(|at| at % 7 < 3).collect();
    let planes = image.clone().permute([2, 0, 1])?;
    let chains = [
        image.clone(),
        image.clone().flip(1)?,
        image.clone().reshape([512, -1])?.transpose(),
        image.clone().swap_axes(0, 1)?,
        image.clone().reshape([3, -1])?.digit_reverse([2; 17], 1)?,
        image.clone().take(rows, 0)?,
        image.clone().flat(mask)?,
        image.clone().roll(100, 1)?,
        image.transpose().reshape([256, 512, 3])?.transpose(),
        planes.clone(),
        planes.cast(DType::F16)?.affine(&[1.0, 2.0, 3.0], &[0.5], 0)?,
    ];
    let (source, mut output) = (vec![1u8; 256 * 512 * 3], vec![0u8; 1 << 20]);
    for chain in chains {
        let plan = with_threads(1, || Plan::new(&chain, Order::C))?;
        let mut run = || with_threads(1, || plan.run(&source, &mut output));
        run()?;
        assert_eq!(allocated(run), 0, "for {plan}");
    }
    Ok(())
}

#[test]
#[cfg(target_pointer_width = "64")]
fn steps_take_no_memory_in_proportion_to_the_source() {
    type Step = for<'a> fn(View<'a, u8>) -> restride::Result<View<'a, u8>>;
    const SIDE: usize = 1 << 24;
    let steps: [Step; 12] = [
        |view| view.index(ix![1..;3, Reverse, NewAxis, -1]),
        |view| view.index(ix![[5, 1, 70], .., [true, false, true]]),
        |view| view.numpy_index(ix![[5, 1, 70], .., [0, 2, 1]]),
        |view| view.at(ix![[5, 1, 70], [9, 8, -1], 0]),
        |view| view.transpose().flat(1..),
        |view| view.transpose().flat([7, 1 << 40, 3i64]),
        |view| view.transpose().reshape([SIDE, 3, SIDE])?.swap_axes(0, 1)?.flip(1),
        |view| view.roll(12_345, 0)?.roll(-1, 1),
        |view| view.diagonal(3, 0, 1)?.windows(1000, 1),
        |view| view.digit_reverse([2; 24], 1),
        |view| view.rearrange("(h p) w c -> h w (p c)", &[("p", 16)]),
        |view| Ok(view.cast::<f32>().affine(&[1.0, 2.0, 3.0], &[0.0], 2)?.transpose().cast()),
    ];
    let huge = View::from(&[1u8, 2, 3][..]).broadcast([SIDE, SIDE, 3]).unwrap();
    for (number, step) in steps.into_iter().enumerate() {
        // One bit for each position of a long axis would take 2 MiB.
        let bytes = allocated(|| step(huge.clone()));
        assert!(bytes < 64 << 10, "step {number} took {bytes} bytes");
    }
}

#[test]
fn descriptors_allocate_nothing() {
    type Planar = Packed<2, Packed<3, Packed<16>>>;
    type Interleaved = Strided<2, 48, Strided<3, 1, Strided<16, 3>>>;
    let (source, mut output) = ([1u8; 96], [0u8; 96]);
    let copy =
        || for_each::<Planar, Interleaved, _, _>(&source, &mut output, |from, to| *to = *from);
    assert_eq!(allocated(copy), 0);
    assert_eq!(output, source);
}

#[test]
fn cursors_allocate_nothing() {
    let (shape, strides) = ([3, 5, 7], [[35, 7, 1], [1, 3, 15]]);
    let bytes = allocated(|| {
        let mut fixed = Cursor::new(shape, strides, Order::C)?;
        let mut dynamic = Cursor::new(&shape[..], [&strides[0][..], &strides[1][..]], Order::C)?;
        fixed.seek(31)?;
        dynamic.seek(31)?;
        assert!(fixed.eq(dynamic));
        let mut coordinates = [0; 3];
        cursor::unravel(&shape, 31, Order::F, &mut coordinates)?;
        Ok((
            cursor::ravel(&shape, &coordinates, Order::C)?,
            cursor::offset(&shape, &strides[0], &coordinates)?,
        ))
    });
    assert_eq!(bytes, 0);
}
