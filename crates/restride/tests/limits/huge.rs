//! Arrays of more than 2³² elements. This takes minutes and 9 GB of memory, so it runs on request:
//!
//! ```text
//! cargo test -p restride --test limits -- --ignored --nocapture
//! ```

use restride::{Chain, DType, Index, Order, Plan, Result, View, ViewMut, ix};

const SIDE: usize = 1 << 16;
/// A multiple of six, past 2³².
const LEN: usize = SIDE * (SIDE + 2);
/// Shares no factor with any length here, so a position that wraps at 2³² finds another value.
const PERIOD: usize = 251;

fn value(position: usize) -> u8 {
    (position % PERIOD) as u8
}

/// Compares both ends, all around 2³¹ and 2³², and a few million positions in between. Then spoils
/// the output, so that the next case cannot pass on what this one left.
#[track_caller]
fn check(name: &str, out: &mut [u8], expected: impl Fn(usize) -> u8) {
    let around =
        [0, 1 << 31, 1 << 32, out.len()].map(|at| at.saturating_sub(2 * SIDE)..at + 2 * SIDE);
    let positions = around.into_iter().flatten().chain((0..out.len()).step_by(1009));
    for at in positions.filter(|&at| at < out.len()) {
        assert_eq!(out[at], expected(at), "{name}, at {at}");
    }
    out.fill(u8::MAX);
    println!("{name}: right");
}

/// One test, so that two buffers serve every case.
#[test]
#[ignore = "takes minutes and 9 GB of memory"]
fn every_kind_of_copy_passes_two_to_the_32() -> Result<()> {
    let mut data = Vec::from_iter((0..PERIOD).map(value)).repeat(LEN.div_ceil(PERIOD));
    data.truncate(LEN);
    let out = &mut vec![u8::MAX; LEN][..];
    let line = || View::from(&data[..]);
    let matrix = || line().reshape([SIDE + 2, SIDE]);

    let square = &mut out[..SIDE * SIDE];
    matrix()?.index(ix![..SIDE, ..])?.transpose().copy_to_slice(square)?;
    let corners = [0, SIDE - 1, SIDE * (SIDE - 1), SIDE * SIDE - 1];
    assert_eq!(corners.map(|at| square[at]), [0, 2, 1, 3].map(|corner| value(corners[corner])));
    check("65536 × 65536", square, |at| value(at % SIDE * SIDE + at / SIDE));

    let chain = Chain::new(DType::U8, [SIDE + 2, SIDE], Order::C)?.transpose();
    Plan::new(&chain, Order::C)?.run(&data, out)?;
    check("a plan", out, |at| value(at % (SIDE + 2) * SIDE + at / (SIDE + 2)));

    for bits in [28, 32] {
        let reversed = line().flat(LEN - (1 << bits)..)?.reshape(vec![2; bits])?.transpose();
        reversed.copy_to_slice(&mut out[..1 << bits])?;
        let source = |at: usize| LEN - (1 << bits) + (at.reverse_bits() >> (64 - bits));
        check(&format!("{bits} axes reversed"), &mut out[..1 << bits], |at| value(source(at)));
    }

    line().flip(0)?.copy_to_slice(out)?;
    check("one axis flipped", out, |at| value(LEN - 1 - at));
    line().roll(LEN - 5, 0)?.copy_to_slice(out)?;
    check("a roll", out, |at| value((at + 5) % LEN));
    line().reshape([LEN / 3, 3])?.transpose().copy_to_slice(out)?;
    check("channels to planes", out, |at| value(at % (LEN / 3) * 3 + at / (LEN / 3)));
    line().cast::<i16>().cast::<u8>().copy_to_slice(out)?;
    check("two casts", out, value);

    let row = |at: usize| at * 7 % (SIDE + 2);
    matrix()?.take(Vec::from_iter((0..SIDE + 2).map(row)), 0)?.copy_to_slice(out)?;
    check("a table of rows", out, |at| value(row(at / SIDE) * SIDE + at % SIDE));
    let far = [LEN - 1, 1 << 32, 3, (1 << 32) - 1, 1 << 31];
    assert_eq!(line().take(far, 0)?.to_vec()?, far.map(value));
    assert_eq!(line().iter().nth(LEN - 2), Some(value(LEN - 2)));

    // The mask drops one position of each row, and still keeps more than 2³².
    let kept: Vec<bool> = (0..SIDE).map(|column| column != 9).collect();
    let mask = Index::from(View::from(&kept[..]).broadcast([SIDE + 2, SIDE])?);
    let count = LEN - (SIDE + 2);
    matrix()?.index([mask.clone()])?.copy_to_slice(&mut out[..count])?;
    let place =
        |at: usize| at / (SIDE - 1) * SIDE + at % (SIDE - 1) + usize::from(at % (SIDE - 1) >= 9);
    check("a mask", &mut out[..count], |at| value(place(at)));
    ViewMut::from_slice(out, [SIDE + 2, SIDE])?.index([mask])?.fill(1)?;
    check("a fill through a mask", out, |at| if at % SIDE == 9 { u8::MAX } else { 1 });

    line().zip(&mut ViewMut::from_slice(out, [LEN])?, |from, to| *to ^= from)?;
    check("a function", out, |at| !value(at));
    let total = |len: usize| (0..len as u64).sum::<u64>();
    let sum = (LEN / PERIOD) as u64 * total(PERIOD) + total(LEN % PERIOD);
    assert_eq!(line().sum()?.as_slice(), [sum]);
    Ok(())
}
