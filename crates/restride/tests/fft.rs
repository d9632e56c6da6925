//! The FFT of `examples/fft.rs`, against rustfft.

#[path = "../examples/fft.rs"]
#[expect(dead_code, reason = "the example's `main` is not called")]
mod example;

use restride::{Complex, Result, View};
use rustfft::{FftDirection, FftPlanner};

const SHAPES: [[usize; 2]; 6] = [[1, 1], [1, 7], [6, 16], [12, 35], [360, 10], [64, 49]];

/// rustfft along the rows and then the columns, with no scaling.
fn reference(
    mut data: Vec<Complex<f64>>,
    shape: [usize; 2],
    way: FftDirection,
) -> Vec<Complex<f64>> {
    let [height, width] = shape;
    for (lines, len) in [(height, width), (width, height)] {
        FftPlanner::new().plan_fft(len, way).process(&mut data);
        data = (0..data.len()).map(|at| data[at % lines * len + at / lines]).collect();
    }
    data
}

fn signal(size: usize) -> Vec<f32> {
    (0..size).map(|at| ((at * at + 1) as f32).sin()).collect()
}

fn assert_close(found: &[Complex<f64>], expected: &[Complex<f64>]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).norm() < 1e-10, "{found} is not {expected}");
    }
}

#[test]
fn a_real_matrix_transforms_as_in_rustfft() -> Result<()> {
    for shape in SHAPES {
        let real = signal(shape[0] * shape[1]);
        let spectrum = example::fft2(View::from_slice(&real, shape)?.cast())?;
        let widened = real.iter().map(|&value| f64::from(value).into()).collect();
        assert_eq!(spectrum.shape(), shape);
        assert_close(spectrum.as_slice(), &reference(widened, shape, FftDirection::Forward));
    }
    Ok(())
}

#[test]
fn the_inverse_is_rustffts_over_the_size() -> Result<()> {
    for shape in SHAPES {
        let size = shape[0] * shape[1];
        let parts = signal(2 * size);
        let data: Vec<_> =
            parts.chunks(2).map(|pair| Complex::new(pair[0].into(), pair[1].into())).collect();
        let found = example::ifft2(View::from_slice(&data, shape)?)?;
        let mut expected = reference(data, shape, FftDirection::Inverse);
        expected.iter_mut().for_each(|value| *value /= size as f64);
        assert_close(found.as_slice(), &expected);
    }
    Ok(())
}

#[test]
fn a_length_with_no_stages_is_an_error() -> Result<()> {
    let error = example::fft2(View::from_slice(&signal(44), [4, 11])?.cast()).unwrap_err();
    assert!(error.to_string().contains("11"), "{error}");
    Ok(())
}
