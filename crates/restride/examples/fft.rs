//! A mixed-radix FFT along both axes of a matrix, and its inverse.
//!
//! One copy per axis does all the moving: it brings the axis innermost, puts it in digit-reversed
//! order, and widens or conjugates on the way. What is left is butterflies on contiguous lines.

use std::f64::consts::TAU;

use restride::{Array, Complex, Result, View, radix};

const RADICES: [usize; 6] = [2, 3, 4, 5, 7, 8];

/// The discrete Fourier transform of a matrix. It is an error if a length has a prime factor above
/// seven.
pub fn fft2(matrix: View<'_, Complex<f64>>) -> Result<Array<Complex<f64>>> {
    let columns = fft_rows(matrix.transpose())?;
    fft_rows(columns.view().transpose())
}

/// The inverse of [`fft2`]: the conjugate of the transform of the conjugate, over the size.
pub fn ifft2(spectrum: View<'_, Complex<f64>>) -> Result<Array<Complex<f64>>> {
    let size = spectrum.size() as f64;
    fft2(spectrum.conj())?.view().conj().map(|value| value / size)
}

/// Transforms each row, by decimation in time.
fn fft_rows(matrix: View<'_, Complex<f64>>) -> Result<Array<Complex<f64>>> {
    let len = matrix.shape()[1];
    let stages = radix::stages(len, &RADICES)?;
    let roots: Vec<_> = (0..len).map(|k| Complex::cis(-TAU * k as f64 / len as f64)).collect();
    let mut rows = matrix.digit_reverse(&stages, 1)?.to_array()?;
    for row in rows.as_mut_slice().chunks_exact_mut(len) {
        let mut done = 1;
        for &radix in &stages {
            done *= radix;
            row.chunks_exact_mut(done).for_each(|block| butterflies(block, radix, &roots));
        }
    }
    Ok(rows)
}

/// Joins the `radix` transforms that lie end to end in a block into one.
fn butterflies(block: &mut [Complex<f64>], radix: usize, roots: &[Complex<f64>]) {
    let (len, part) = (block.len(), block.len() / radix);
    let root = |power: usize| roots[power % len * (roots.len() / len)];
    let mut inputs = [Complex::ZERO; RADICES[RADICES.len() - 1]];
    for first in 0..part {
        let places = (first..len).step_by(part);
        inputs.iter_mut().zip(places.clone()).for_each(|(input, place)| *input = block[place]);
        for place in places {
            block[place] = (0..radix).map(|k| inputs[k] * root(k * place)).sum();
        }
    }
}

fn main() -> Result<()> {
    // A wave that goes round twice down the rows and five times along them.
    let [height, width] = [12, 30];
    let phase =
        |at: usize| (2 * (at / width)) as f64 / height as f64 + (5 * at) as f64 / width as f64;
    let wave: Vec<f32> = (0..height * width).map(|at| (TAU * phase(at)).cos() as f32).collect();
    let image = View::from_slice(&wave, [height, width])?;

    let spectrum = fft2(image.clone().cast())?;
    let corner = spectrum.view().index(restride::ix![..4, ..8])?;
    println!("The low frequencies:\n{:.1}", corner.map(Complex::norm)?);

    let mut error = ifft2(spectrum.view())?;
    image.zip(&mut error.view_mut(), |&original, back| *back -= f64::from(original))?;
    println!(
        "Largest error there and back: {:.1e}",
        error.view().map(Complex::norm)?.view().max()?.as_slice()[0]
    );
    Ok(())
}
