//! How time and memory grow with the size of the array, for each kind of layout.

use restride::{Chain, DType, DynView, DynViewMut, Order, Result, ix};

use crate::race::{Contender, RESTRIDE, Scale, Times, race};
use crate::report::{Report, Target};
use crate::{data, heap};

/// The smaller source, in bytes. A build that only checks answers takes less.
const BYTES: usize = if cfg!(debug_assertions) { 1 << 20 } else { 64 << 20 };
const TENFOLD: &str = "restride, ten times the size";
const SAMPLES: usize = 1000;

/// Makes a chain over at most so many bytes of source.
type Steps = fn(usize) -> Result<Chain>;

const CASES: [(&str, Steps); 7] = [
    ("matrix, float32", |bytes| Ok(square(DType::F32, bytes)?.transpose())),
    ("matrix, uint8", |bytes| Ok(square(DType::U8, bytes)?.transpose())),
    ("axis reversal, float64", |bytes| {
        let side = ((bytes / 8) as f64).cbrt() as usize;
        Ok(Chain::new(DType::F64, [side; 3], Order::C)?.transpose())
    }),
    ("HWC to CHW, with a cast", |bytes| {
        let image = Chain::new(DType::U8, [bytes / 3000, 1000, 3], Order::C)?;
        image.permute([2, 0, 1])?.cast(DType::I8)
    }),
    ("every other row and column", |bytes| square(DType::U16, bytes)?.index(ix![..;2, ..;2])),
    ("row gather", |bytes| {
        let rows = bytes / 512;
        let picks: Vec<usize> =
            data::source::<f32>(rows).iter().map(|&x| x as usize % rows).collect();
        Chain::new(DType::F32, [rows, 128], Order::C)?.take(&picks, 0)
    }),
    ("mask", |bytes| {
        let mask: Vec<bool> = data::source::<u8>(bytes / 4).iter().map(|&x| x < 128).collect();
        Chain::new(DType::F32, [bytes / 4], Order::C)?.flat(&mask)
    }),
];

fn square(dtype: DType, bytes: usize) -> Result<Chain> {
    Chain::new(dtype, [(bytes / dtype.size()).isqrt(); 2], Order::C)
}

pub fn run(report: &mut Report) {
    for (name, steps) in CASES {
        let mut most = 0;
        let both = || {
            let mut times = Times::default();
            for (name, bytes) in [(RESTRIDE, BYTES), (TENFOLD, 10 * BYTES)] {
                let (seconds, peak) = measure(steps, bytes).expect("the case is valid");
                times.record(name, seconds);
                most = most.max(peak);
            }
            times
        };
        let Some(times) = report.case(&format!("scaling: {name}"), both) else { continue };
        let per_byte = times.lead_over(TENFOLD) / 10.0;
        report.ratio("time per byte, large over small", per_byte, Some(Target::AtMost(1.3)));
        let mebibytes = most as f64 / f64::from(1 << 20);
        report.ratio("MiB of memory, on one thread", mebibytes, Some(Target::AtMost(4.0)));
    }
}

/// The time of a copy, and the memory that a new thread takes for it, beyond the index tables.
fn measure(steps: Steps, bytes: usize) -> Result<(f64, usize)> {
    let source = data::source::<u8>(bytes);
    let view = DynView::new(&source, steps(bytes)?)?;
    let packed = Chain::new(view.dtype(), view.shape(), Order::C)?;
    let copy = |view: &DynView<'_>, to: &mut [u8]| {
        let packed = Chain::new(view.dtype(), view.shape(), Order::C).unwrap();
        view.copy_into(&mut DynViewMut::new(to, packed).unwrap()).unwrap();
    };

    let mut expected = vec![0; bytes];
    let peak = std::thread::scope(|scope| {
        let alone = || heap::peak_of(|| restride::with_threads(1, || copy(&view, &mut expected)));
        scope.spawn(alone).join().expect("the copy succeeds")
    });
    // Single elements come by plain offsets, and through none of the kernels that are timed.
    let width = view.dtype().size();
    for position in (0..packed.size()).step_by((packed.size() / SAMPLES) | 1) {
        let mut element = vec![0; width];
        copy(&view.clone().flat(position)?, &mut element);
        assert_eq!(element, expected[position * width..][..width], "at {position}");
    }
    let contender = Contender::new(RESTRIDE, &expected, |_, to| copy(&view, to));
    let (_, seconds) =
        race(Scale::Milliseconds, &source, vec![contender]).iter().next().expect("it took part");
    Ok((seconds, peak))
}
