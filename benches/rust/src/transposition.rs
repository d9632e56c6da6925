//! Permutations of 64 MB and more, beside the plain copy and three crates.

use ndarray::{ArrayView, ArrayViewMut, Dim, Dimension, IntoDimension, Zip};
use restride::{Complex, View};
use strided_view::{StridedView, StridedViewMut};
use threadteam::{Exec, Pool};

use crate::data::{self, Value};
use crate::plain_copy;
use crate::race::{Contender, RESTRIDE, Scale, Times, race};
use crate::report::{Report, Target, geometric_mean};

const NDARRAY: &str = "ndarray";
const TRANSPOSE: &str = "transpose";
const STRIDED_PERM: &str = "strided-perm";
const PEERS: [&str; 3] = [NDARRAY, TRANSPOSE, STRIDED_PERM];

pub fn run(report: &mut Report) {
    let mut results = Vec::new();
    // The narrow types need twice the side to reach 64 MB.
    for odd in [0, 1] {
        results.extend([
            case::<u8, 2>(report, "matrix", [8192 + odd; 2], [1, 0]),
            case::<u16, 2>(report, "matrix", [8192 + odd; 2], [1, 0]),
            case::<f32, 2>(report, "matrix", [4096 + odd; 2], [1, 0]),
            case::<f64, 2>(report, "matrix", [4096 + odd; 2], [1, 0]),
            case::<Complex<f64>, 2>(report, "matrix", [4096 + odd; 2], [1, 0]),
        ]);
    }
    results.extend([
        case::<f32, 3>(report, "axis reversal", [256, 264, 272], [2, 1, 0]),
        case::<u8, 3>(report, "HWC to CHW", [4320, 5760, 3], [2, 0, 1]),
        case::<u8, 3>(report, "CHW to HWC", [3, 4320, 5760], [1, 2, 0]),
    ]);

    let results: Vec<Times> = results.into_iter().flatten().collect();
    if results.len() > 1 {
        println!("\ngeometric means of {} transpositions", results.len());
        let mean = |peer| geometric_mean(results.iter().map(|times| times.lead_over(peer)));
        report.ratio(
            "share of the plain copy",
            mean(plain_copy::NAME),
            Some(Target::AtLeast(0.45)),
        );
        for peer in PEERS {
            report.ratio(&format!("lead over {peer}"), mean(peer), None);
        }
    }
}

fn case<T: Value, const N: usize>(
    report: &mut Report,
    kind: &str,
    shape: [usize; N],
    axes: [usize; N],
) -> Option<Times>
where
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
    Dim<[usize; N]>: Dimension,
{
    let name = format!("transposition: {kind}, {} {shape:?}", T::DTYPE);
    let times = report.case(&name, || time::<T, N>(shape, axes))?;
    let lead = PEERS.map(|peer| times.lead_over(peer)).into_iter().fold(f64::INFINITY, f64::min);
    report.ratio("share of the plain copy", times.lead_over(plain_copy::NAME), None);
    report.ratio("lead over the best crate", lead, Some(Target::AtLeast(1.0)));
    Some(times)
}

fn time<T: Value, const N: usize>(shape: [usize; N], axes: [usize; N]) -> Times
where
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
    Dim<[usize; N]>: Dimension,
{
    let source = data::source::<T>(shape.iter().product());
    let out_shape = axes.map(|axis| shape[axis]);
    let (strides, out_strides) = (axes.map(|axis| packed(shape)[axis]), packed(out_shape));
    let expected = data::buffer(source.len(), |at| {
        let term = |axis: usize| {
            at as isize / out_strides[axis] % out_shape[axis] as isize * strides[axis]
        };
        source[(0..N).map(term).sum::<isize>() as usize]
    });

    let threads = restride::threads();
    let pool = Pool::builder().threads(threads).build().expect("threads can start");
    let by_strided_perm = |from: &[T], to: &mut [T], exec: Exec<'_>| {
        let from: StridedView<'_, T> = StridedView::new(from, &out_shape, &strides, 0).unwrap();
        let mut to = StridedViewMut::new(to, &out_shape, &out_strides, 0).unwrap();
        strided_perm::copy_into(&mut to, &from, exec).unwrap();
    };
    let mut contenders = vec![
        Contender::new(RESTRIDE, &expected, |from, to| {
            View::from_slice(from, shape)
                .unwrap()
                .permute(axes)
                .unwrap()
                .copy_to_slice(to)
                .unwrap();
        }),
        Contender::new(NDARRAY, &expected, |from, to| {
            let from = ArrayView::from_shape(shape, from).unwrap().permuted_axes(axes);
            ArrayViewMut::from_shape(out_shape, to).unwrap().assign(&from);
        }),
        Contender::new(NDARRAY, &expected, |from, to| {
            let from = ArrayView::from_shape(shape, from).unwrap().permuted_axes(axes);
            let to = ArrayViewMut::from_shape(out_shape, to).unwrap();
            Zip::from(to).and(from).par_for_each(|to, from| *to = *from);
        }),
        Contender::new(TRANSPOSE, &expected, by_transpose(&shape, &axes)),
        Contender::new(STRIDED_PERM, &expected, |from, to| {
            by_strided_perm(from, to, Exec::serial())
        }),
        Contender::new(STRIDED_PERM, &expected, |from, to| {
            by_strided_perm(from, to, Exec::new(&pool, threads).unwrap());
            // Its workers would otherwise spin into the next contender's turn.
            pool.release_idle();
        }),
    ];
    contenders.extend(plain_copy::contenders(&source));
    race(Scale::Milliseconds, &source, contenders)
}

/// The `transpose` crate has matrices only, and one thread. A rotation of the axes is a matrix
/// transposition. A reversal of three is one too, and then another on each plane while it is cached.
fn by_transpose<T: Value>(shape: &[usize], axes: &[usize]) -> impl FnMut(&[T], &mut [T]) + use<T> {
    let width: usize = shape[axes[0]..].iter().product();
    let plane = (axes == [2, 1, 0]).then(|| [shape[0], shape[1]]);
    let mut scratch = vec![T::default(); plane.map_or(0, |[rows, columns]| rows * columns)];
    move |from, to| {
        transpose::transpose(from, to, width, from.len() / width);
        if let Some([rows, columns]) = plane {
            for plane in to.chunks_mut(scratch.len()) {
                scratch.copy_from_slice(plane);
                transpose::transpose(&scratch, plane, columns, rows);
            }
        }
    }
}

/// The strides of a row-major array, in elements.
fn packed<const N: usize>(shape: [usize; N]) -> [isize; N] {
    std::array::from_fn(|axis| shape[axis + 1..].iter().product::<usize>() as isize)
}
