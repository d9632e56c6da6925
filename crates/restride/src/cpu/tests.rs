//! The paths that depend on addresses, at many alignments. Random chains reach them too seldom.

use super::Isa;
use crate::machine::Machine;
use crate::plan::LINE;
use crate::{Chain, DType, DynView, DynViewMut, Index, Order, Result, ix, with_threads};

const UNTOUCHED: u8 = 0xa5;

/// Small caches, with each instruction set that has vectors.
fn machines() -> impl Iterator<Item = Machine> {
    let sets = Isa::all().into_iter().filter(|&isa| isa.shuffles() || isa == Isa::best());
    sets.map(|isa| Machine {
        isa,
        l1: 16 << 10,
        l2: 64 << 10,
        cached: 0,
        per_thread: 1,
        trial: usize::MAX,
    })
}

/// Copies with streaming stores and small tiles, and compares with the layout's own offsets.
fn check(width: usize, shape: &[usize], steps: impl Fn(Chain) -> Result<Chain>) -> Result<()> {
    check_on(&machines().collect::<Vec<_>>(), width, shape, steps)
}

fn check_on(
    machines: &[Machine],
    width: usize,
    shape: &[usize],
    steps: impl Fn(Chain) -> Result<Chain>,
) -> Result<()> {
    let whole = Chain::new(DType::opaque(width), shape, Order::C)?;
    let bytes: Vec<u8> = (0..whole.size() * width).map(|at| (at * 7 + at / 251) as u8).collect();
    let chain = steps(whole)?;
    let packed = Chain::new(chain.dtype(), chain.shape(), Order::C)?;
    let element = |at: usize| &bytes[chain.layout.map().at(at) as usize..][..width];
    let elements: Vec<u8> = (0..chain.size()).flat_map(element).copied().collect();

    // The same elements, from each place in a line.
    let mut moved = vec![0; bytes.len() + LINE];
    // Every lane of a line, and every third byte.
    let skips = (0..LINE).filter(|skip| skip % 16 == 0 || skip % 3 == 1);
    for (skip, &machine) in skips.flat_map(|skip| machines.iter().map(move |m| (skip, m))) {
        let source = &mut moved[skip * 5 % LINE..][..bytes.len()];
        source.copy_from_slice(&bytes);
        let expected = [&[UNTOUCHED; LINE][..skip], &elements, &[UNTOUCHED; LINE]].concat();

        let mut found = vec![UNTOUCHED; expected.len()];
        let from = DynView::new(source, chain.clone())?;
        let mut to = DynViewMut::new(&mut found[skip..], packed.clone())?;
        machine.pretend(|| with_threads(1 + skip / 16 % 2, || from.copy_into(&mut to)))?;
        assert!(found == expected, "{machine:?}, width {width}, shape {shape:?}, {skip} bytes in");
    }
    Ok(())
}

#[test]
fn transpositions_of_every_width() -> Result<()> {
    for width in 1..=17 {
        // Rows that start alike in their cache lines, and rows that do not.
        check(width, &[640, 90], |matrix| Ok(matrix.transpose()))?;
        check(width, &[331, 70], |matrix| Ok(matrix.flip(1)?.transpose()))?;
    }
    // Rows too short for a register, and rows that are taken up again further on in their tile.
    for (width, rows) in [(1, 20), (1, 31), (2, 15), (4, 7), (8, 3)] {
        check(width, &[rows, 3, 333], |planes| planes.permute([2, 1, 0])?.index(ix![.., 1, ..]))?;
    }
    check(1, &[150, 9, 70], |tensor| tensor.permute([2, 1, 0]))?;
    check(4, &[20, 32, 5, 24], |tensor| tensor.permute([3, 2, 0, 1]))
}

#[test]
fn transpositions_of_stepped_slices() -> Result<()> {
    let turned =
        |step: isize| move |tensor: Chain| Ok(tensor.index(ix![Rest, ..;step])?.transpose());
    for (width, step) in [(1, 2isize), (1, 3), (1, -4), (2, -2), (2, 3), (2, 4), (4, 10), (16, 3)] {
        // The last unit ends the buffer. Blocks are of the least and the greatest size, and several.
        for [rows, columns] in [[17, 16], [95, 95], [301, 47], [40, 333]] {
            check(width, &[rows, (columns - 1) * step.unsigned_abs() + 1], turned(step))?;
        }
    }
    // Several segments in a panel, a segment of two digits, and pairs of bytes at an odd distance.
    check(1, &[30, 20, 40], |batch| batch.index(ix![.., .., ..;2])?.permute([0, 2, 1]))?;
    check(2, &[50, 9, 14], turned(2))?;
    check(1, &[70, 90, 3], |image| image.index(ix![.., .., 1..])?.permute([1, 0, 2]))
}

#[test]
fn transpositions_whose_tiles_move_onto_source_lines() -> Result<()> {
    // Factors follow the rows that move to the next tile.
    let matrix: Vec<f32> = (0..70 * 512 + 5).map(|at| at as f32).collect();
    let scales: Vec<f32> = (0..512).map(|row| row as f32).collect();
    let rows = crate::View::from_slice(&matrix[5..], [70, 512])?.transpose();
    let scaled = rows.affine(&scales, &[0.0], 0)?;
    let expected = (0..512 * 70).map(|at| matrix[5 + at % 70 * 512 + at / 70] * scales[at / 70]);
    for machine in machines() {
        let plan = machine.pretend(|| crate::Plan::new(scaled.chain(), Order::C))?;
        assert!(plan.schedule.passes[0].across.lead > 0, "{plan}");
        assert!(expected.clone().eq(machine.pretend(|| scaled.to_vec())?));
    }
    for width in [1, 2, 4, 8, 16] {
        check(width, &[70, 2048 / width], |matrix| Ok(matrix.flip(0)?.transpose()))?;
    }
    check(4, &[300, 320], |matrix| Ok(matrix.take([7, 299, 0].repeat(90), 0)?.transpose()))
}

/// A thread keeps a pass's tables, and must not take them for those of the next.
#[test]
fn plans_that_take_turns_on_a_thread() -> Result<()> {
    let bytes: Vec<u8> = (0..300 * 700).map(|at: usize| (at * 7 + at / 251) as u8).collect();
    let picks: Vec<usize> = (0..300).map(|at| at * at % 300).collect();
    let matrix = |shape: [usize; 2]| Chain::new(DType::U8, shape, Order::C);
    let chains = [
        matrix([300, 700])?.transpose(),
        matrix([700, 300])?.transpose(),
        matrix([300, 700])?.take(&picks, 0)?.transpose(),
        matrix([700, 300])?.take(&picks, 1)?,
    ];
    for machine in machines() {
        let plan = |chain| machine.pretend(|| crate::Plan::new(chain, Order::C));
        let plans = chains.iter().map(plan).collect::<Result<Vec<_>>>()?;
        for turn in [0, 0, 1, 0, 2, 2, 3, 3, 2, 1] {
            let (map, mut found) = (chains[turn].layout.map(), vec![0; bytes.len()]);
            with_threads(1, || plans[turn].run(&bytes, &mut found))?;
            let expected = (0..bytes.len()).map(|at| bytes[map.at(at) as usize]);
            assert!(expected.eq(found), "{machine:?}, plan {turn}");
        }
    }
    Ok(())
}

#[test]
fn runs_that_are_joined_in_registers() -> Result<()> {
    for run in [64, 192, 515] {
        check(1, &[41, 7, run], |rows| rows.permute([1, 0, 2]))?;
        check(1, &[50, run], |rows| rows.take([7, 49, 0, 0].repeat(20), 0))?;
    }
    Ok(())
}

#[test]
fn short_runs_from_far_apart() -> Result<()> {
    let picks: Vec<usize> = (0..1500).map(|at| at * 40_503 % 70_001).collect();
    for width in [1, 3, 4, 24] {
        check(width, &[70_001], |line| line.take(&picks, 0))?;
    }
    check(2, &[3, 70_001], |rows| rows.take(&picks[..50], 1))
}

#[test]
fn elements_straight_from_an_index_table() -> Result<()> {
    let picks =
        |count: usize, below| Vec::from_iter((0..count).map(|at| (at * at + at / 3) % below));
    let along = |shape: [usize; 2], below| {
        let entries = picks(shape[0] * shape[1], below).into_iter().map(|at| at as u32);
        crate::View::from_slice(&Vec::from_iter(entries), shape).map(Index::from)
    };
    for width in [1, 2, 8, 16] {
        check(width, &[999], |line| line.flip(0)?.take(picks(9001, 999), 0)?.index(ix![5..]))?;
        check(width, &[1500, 3], |rows| rows.take_along_axis(along([1500, 2], 3)?, 1))?;
        check(width, &[70, 50], |rows| rows.take_along_axis(along([90, 50], 70)?, 0))?;
    }
    check(4, &[40_000, 2], |rows| rows.take_along_axis(along([3000, 2], 40_000)?, 0))
}

#[test]
fn index_rows_that_go_in_one_step_need_only_their_starts() -> Result<()> {
    for (step, flaw) in [(1, 0), (-2, 0), (0, 0), (1, 1)] {
        let entry = |at: i32| 100 + (at / 40 * (at / 40)) % 700 + at % 40 * step;
        let entries = Vec::from_iter((0..12_000).map(|at| entry(at) + flaw * (at / 11_999)));
        let index = || crate::View::from_slice(&entries, [3, 100, 40]).map(Index::from);
        let picked = Chain::new(DType::I32, [999], Order::C)?.take(index()?, 0)?;
        let map = picked.layout.map();
        assert_eq!(map.looks_up(map.digits.len() - 1), flaw == 1);
        let line = Vec::from_iter(0..999);
        let found = crate::View::from_slice(&line, [999])?.take(index()?, 0)?.to_vec()?;
        assert_eq!(found, entries);
    }
    Ok(())
}

#[test]
fn transpositions_of_picked_columns() -> Result<()> {
    let picks = |count: usize, below| (0..count).map(|at| at * at % below).collect::<Vec<_>>();
    let mask: Vec<bool> = picks(90, 7).iter().map(|&pick| pick < 3).collect();
    for width in [1, 2, 12] {
        check(width, &[333, 90], |matrix| Ok(matrix.take(picks(70, 89), 1)?.transpose()))?;
        check(width, &[333, 90], |matrix| Ok(matrix.take(&mask, 1)?.transpose()))?;
    }
    check(2, &[150, 40, 3], |tensor| Ok(tensor.take(picks(50, 37), 1)?.transpose()))?;
    // More picks than a tile has rows.
    check(8, &[33, 5000], |matrix| Ok(matrix.take(picks(12_500, 4999), 1)?.transpose()))
}

#[test]
fn rows_that_are_resorted() -> Result<()> {
    check(8, &[40, 256], |rows| rows.digit_reverse([4; 4], 1))?;
    check(4, &[30, 360], |rows| rows.digit_reverse([8, 5, 3, 3], 1))
}

#[test]
fn shuffles_that_stream_their_own_lanes() -> Result<()> {
    for pixels in [12_000, 12_007, 12_288] {
        check(1, &[pixels, 3], |image| image.flip(1))?;
        check(1, &[pixels, 3], |image| Ok(image.transpose()))?;
        check(1, &[pixels, 4], |image| image.index(ix![.., ..3]))?;
        check(2, &[2, pixels], |planes| Ok(planes.transpose()))?;
        check(4, &[pixels], |line| line.flip(0))?;
    }
    check(1, &[9, 1000, 3], |image| image.flip(1))?;
    check(4, &[3, 64, 64], |image| image.reshape([3, 4, 16, 4, 16])?.permute([1, 3, 2, 4, 0]))
}

#[test]
fn scattered_stores_leave_the_gaps_alone() -> Result<()> {
    const LEN: usize = 20_011;
    let mask = |share: usize| -> Vec<bool> { (0..LEN).map(|at| at * at / 7 % 8 < share).collect() };
    let strides = [2, 3, 5, 16, 17, -1, -3].map(|step| Index::stepped(.., step));
    let keys = strides.into_iter().chain([mask(1).into(), mask(7).into()]);
    for (key, width) in keys.flat_map(|key| [1, 2, 3, 4, 8].map(|width| (key.clone(), width))) {
        // A repeated row keeps the order, and with it a negative stride.
        let rows = if width % 2 == 0 { vec![1, 0, 1] } else { vec![0, 1] };
        let whole = Chain::new(DType::opaque(width), [2, LEN], Order::C)?;
        let target = whole.take(key, 1)?.index(ix![rows, 5..])?;
        let source: Vec<u8> = (0..target.size() * width).map(|at| (at % 163) as u8).collect();
        let mut expected = vec![UNTOUCHED; 2 * LEN * width];
        for (at, element) in source.chunks(width).enumerate() {
            expected[target.layout.map().at(at) as usize..][..width].copy_from_slice(element);
        }
        let from = DynView::new(&source, Chain::new(target.dtype(), target.shape(), Order::C)?)?;
        for machine in machines() {
            let mut found = vec![UNTOUCHED; expected.len()];
            let mut to = DynViewMut::new(&mut found, target.clone())?;
            machine.pretend(|| from.copy_into(&mut to))?;
            assert!(found == expected, "{machine:?}, {target:?}");
        }
    }
    Ok(())
}

#[test]
fn shuffles_of_blocks_of_any_size() -> Result<()> {
    for (width, rows, columns) in [(1, 5, 7), (2, 19, 5), (4, 3, 3), (4, 19, 5), (8, 9, 7)] {
        check(width, &[700, rows, columns], |batch| batch.permute([0, 2, 1]))?;
        check(width, &[30, 23, rows, columns], |batch| batch.permute([1, 0, 3, 2]))?;
    }
    for planes in [5, 8, 9] {
        check(2, &[planes, 4001], |planes| Ok(planes.transpose()))?;
        check(2, &[4001, planes], |samples| Ok(samples.transpose()))?;
    }
    // Several networks share each plane, along a run that needs a large panel.
    let roomy = machines().map(|machine| Machine { l1: 64 << 10, ..machine }).collect::<Vec<_>>();
    check_on(&roomy, 1, &[301, 4], |samples| {
        samples.transpose().reshape([4, 301, 1])?.broadcast([4, 301, 40])
    })?;
    check(16, &[5003], |line| line.flip(0))?;
    check(12, &[2, 7001], |planes| Ok(planes.transpose()))
}

/// Streamed element work gives what the portable kernels give, wherever rows start and end.
#[test]
fn element_work_that_streams_its_own_lines() -> Result<()> {
    use DType as D;
    type Work = fn(Chain) -> Result<Chain>;
    let by_row: Work = |rows| rows.cast(D::F32)?.affine(&[0.5, 3.0, -7.0], &[1.0, 0.1, 2.0], 0);
    let by_column: Work =
        |rows| rows.reshape([-1, 3])?.cast(D::F32)?.affine(&[2, 3, 5].map(f64::from), &[0.3], 1);
    let single: Work = |rows| rows.cast(D::F32);
    let mut jobs: Vec<(DType, Work)> = vec![
        (D::F32, |rows| rows.cast(D::F16)),
        (D::F32, |rows| rows.cast(D::BF16)),
        (D::F32, |rows| rows.cast(D::F64)),
        (D::F32, |rows| rows.cast(D::C64)),
        (D::C64, Chain::conj),
        (D::C128, Chain::conj),
        (D::I32, |rows| rows.cast(D::F64)?.affine(&[0.1, 0.2, 0.3], &[4.0], 0)),
    ];
    jobs.extend(
        [D::U8, D::I8, D::U16, D::I16, D::I32, D::F16, D::BF16, D::F64].map(|d| (d, single)),
    );
    jobs.extend(
        [D::U8, D::U16, D::I16, D::F32].iter().flat_map(|&d| [(d, by_row), (d, by_column)]),
    );

    // No two bytes here make a NaN, whose payload a cast may change.
    let bytes: Vec<u8> = (0..3 * 1300 * 16).map(|at: usize| (at * 7 % 251) as u8 & 0xb7).collect();
    for (dtype, work) in jobs {
        let chain = work(Chain::new(dtype, [3, 1300], Order::C)?.index(ix![.., ..1291])?)?;
        let packed = Chain::new(chain.dtype(), chain.shape(), Order::C)?;
        let from = DynView::new(&bytes, chain)?;
        let run = |machine: Machine, skip: usize| -> Result<Vec<u8>> {
            let mut found = vec![UNTOUCHED; skip + packed.byte_range().len() + LINE];
            let mut to = DynViewMut::new(&mut found[skip..], packed.clone())?;
            machine.pretend(|| from.copy_into(&mut to))?;
            Ok(found)
        };
        for (skip, machine) in (0..LINE).step_by(3).flat_map(|s| machines().map(move |m| (s, m))) {
            let expected = run(Machine { isa: Isa::Portable, ..machine }, skip)?;
            assert!(run(machine, skip)? == expected, "{machine:?}, {:?}, {skip} in", from.chain());
        }
    }
    Ok(())
}
