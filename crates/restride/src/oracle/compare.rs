//! Holding a result against the model, and saying where they first differ.

use super::memory::Buffer;
use super::model::Model;
use super::report::Verdict;
use super::scalar::{self, Number};

pub fn shapes(model: &Model, found: &[usize]) -> Verdict {
    if model.shape != found {
        Err(format!("the shape is {found:?}, not {:?}", model.shape))?;
    }
    Ok(())
}

/// Compares packed elements in row-major order.
pub fn elements(model: &Model, found: &[u8]) -> Verdict {
    let dtype = model.dtype;
    if found.len() != model.bytes.len() {
        Err(format!("there are {} bytes, not {}", found.len(), model.bytes.len()))?;
    }
    if found == model.bytes {
        return Ok(());
    }
    let pairs = model.elements().zip(found.chunks(dtype.size())).enumerate();
    let mut wrong = pairs.filter(|(_, (expected, found))| match model.computed {
        true => !scalar::agree(dtype, expected, found),
        false => expected != found,
    });
    let Some((position, (expected, found))) = wrong.next() else { return Ok(()) };
    let show = |bytes: &[u8]| match dtype.is_opaque() {
        true => format!("{:02x?}", &bytes[..bytes.len().min(24)]),
        false => format!("{bytes:02x?} = {:?}", Number::read(dtype, bytes)),
    };
    let at = |position| coordinates(&model.shape, position);
    let mut message = format!(
        "{} of {} elements are wrong, first at {:?} of {:?}\n  expected {}\n  found    {}",
        wrong.count() + 1,
        model.origins.len(),
        at(position),
        model.shape,
        show(expected),
        show(found),
    );
    // A narrow value would turn up somewhere by chance.
    if let Some(home) = model.elements().position(|element| element == found && found.len() >= 3) {
        message += &format!(", which belongs at {:?}", at(home));
    }
    Err(message.into())
}

/// Checks that a buffer holds the model's elements at their origins, and is otherwise as `before`.
pub fn written(model: &Model, mut before: Vec<u8>, buffer: &Buffer) -> Verdict {
    let (after, width) = (&buffer[..], model.dtype.size());
    let mut found = Vec::with_capacity(model.bytes.len());
    for &at in &model.origins {
        found.extend_from_slice(&after[at..at + width]);
        before[at..at + width].copy_from_slice(&after[at..at + width]);
    }
    elements(model, &found)?;
    if before != after {
        let at = before.iter().zip(after).take_while(|(before, after)| before == after).count();
        Err(format!("byte {at} of the destination's buffer changed, but is outside the view"))?;
    }
    if !buffer.is_fenced() {
        Err("a byte outside the destination's buffer changed")?;
    }
    Ok(())
}

fn coordinates(shape: &[usize], mut position: usize) -> Vec<usize> {
    let mut coordinates = shape.to_vec();
    for coordinate in coordinates.iter_mut().rev() {
        (position, *coordinate) = (position / *coordinate, position % *coordinate);
    }
    coordinates
}
