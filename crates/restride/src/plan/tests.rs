//! Which family each kind of layout gets, so that none drops to a slower one unnoticed.

use super::*;
use crate::machine::Isa;
use crate::{Chain, Order, Result, ix};

/// A common server core, with its best instruction set.
fn machine() -> Machine {
    Machine {
        isa: Isa::best(),
        l1: 32 << 10,
        l2: 1 << 20,
        cached: 24 << 20,
        per_thread: 1 << 19,
        trial: usize::MAX,
    }
}

fn packed(dtype: DType, shape: &[usize]) -> Chain {
    Chain::new(dtype, shape, Order::C).unwrap()
}

fn schedule(source: &Chain, target: &Chain, gaps: Gaps) -> Schedule {
    let source = Input { layout: &source.layout, dtype: source.source, ops: &source.ops, gaps };
    let (target, target_width) = (&target.layout, target.source.size());
    let job = Job { source, second: None, target, target_width, effect: Effect::Copy, whole: 0 };
    machine().pretend(|| Schedule::new(&job, Tactic::default()))
}

fn passes(chain: Result<Chain>) -> Vec<Pass> {
    let chain = chain.unwrap();
    schedule(&chain, &packed(chain.dtype(), chain.shape()), Gaps::Readable).passes.into_vec()
}

#[track_caller]
fn pass(chain: Result<Chain>) -> Pass {
    let mut passes = passes(chain);
    assert_eq!(passes.len(), 1);
    passes.remove(0)
}

#[track_caller]
fn assert_family(chain: Result<Chain>, family: &str) {
    let pass = pass(chain);
    assert_eq!(pass.family_name(), family, "{pass}");
    assert!(!pass.to_string().contains("computed"), "{pass}");
}

/// The families that need a byte shuffle give way to a gather where there is none.
#[track_caller]
fn assert_shuffled(chain: Result<Chain>, family: &str) {
    if Isa::best().shuffles() {
        assert_family(chain, family);
    } else {
        assert!(matches!(pass(chain).family, Family::Gather | Family::Tiles));
    }
}

/// `matrix[:, ::step].T`
fn turned(dtype: DType, shape: [usize; 2], step: isize) -> Result<Chain> {
    packed(dtype, &shape).index(ix![.., ..;step]).map(Chain::transpose)
}

fn scrambled(count: usize, below: usize) -> Vec<usize> {
    (0..count).map(|index| index * index % 7919 * 31 % below).collect()
}

#[test]
fn different_inner_axes_transpose_in_registers() {
    for width in [1, 2, 4, 8, 16] {
        for shape in [[4096, 4096], [4097, 4097], [50, 70_000], [70_000, 50]] {
            let matrix = packed(DType::opaque(width), &shape);
            assert_family(matrix.clone().permute([1, 0]), "tiled transpose");
            assert_family(matrix.flip(1).and_then(|m| m.permute([1, 0])), "tiled transpose");
        }
    }
    let volume = packed(DType::U16, &[300, 200, 100]);
    assert_family(volume.permute([2, 1, 0]).and_then(|v| v.cast(DType::F32)), "tiled transpose");
    assert_family(packed(DType::U8, &[500, 600, 4]).permute([1, 0, 2]), "tiled transpose");
    assert_shuffled(packed(DType::U8, &[500, 600, 3]).permute([1, 0, 2]), "tiled transpose");
}

#[test]
fn many_tiny_axes_group_into_tiles() {
    assert_family(packed(DType::U8, &[2; 28]).permute((0..28).rev()), "tiled transpose");
    assert_family(packed(DType::C64, &[1 << 20]).digit_reverse([2; 20], 0), "tiled transpose");
    assert_family(packed(DType::F32, &[99, 360]).digit_reverse([8, 5, 3, 3], 1), "tiled transpose");
    let batch = pass(packed(DType::F32, &[100_000, 8, 8]).permute([0, 2, 1]));
    assert!(batch.tiles() < 5000, "small matrices share a tile: {batch}");
}

#[test]
fn short_inner_axes_shuffle() {
    for (dtype, most) in [(DType::U8, 8), (DType::I16, 7), (DType::F32, 3)] {
        for channels in 2..=most {
            assert_shuffled(
                packed(dtype, &[300, 500, channels]).permute([2, 0, 1]),
                "deinterleave",
            );
            assert_shuffled(packed(dtype, &[channels, 300, 500]).permute([1, 2, 0]), "interleave");
        }
    }
    let image = || packed(DType::U8, &[300, 500, 4]);
    assert_shuffled(image().flip(2), "shuffle");
    assert_shuffled(image().flip(1), "shuffle");
    assert_shuffled(image().index(ix![Rest, ..3]), "shuffle");
    assert_shuffled(image().index(ix![..;2, ..;2, ..]), "shuffle");
    assert_shuffled(image().take([2, 1, 0, 3], 2), "shuffle");
    assert_shuffled(image().take([2, 0, 1], 2).and_then(|v| v.permute([2, 0, 1])), "deinterleave");
}

#[test]
fn whole_lines_are_shuffled_in_blocks_of_any_size() {
    if !Isa::best().masks_lines() {
        return;
    }
    let streams = |chain: Result<Chain>| pass(chain).shortcut == Some(Shortcut::Lines);
    assert!(streams(packed(DType::U8, &[3001, 5001, 3]).permute([2, 0, 1])));
    assert!(streams(packed(DType::F32, &[8, 999_999]).permute([1, 0])));
    assert!(streams(packed(DType::C128, &[2_000_001]).flip(0)));
    let cells = packed(DType::I16, &[300, 200, 11, 7]);
    assert_family(cells.permute([1, 0, 3, 2]), "shuffle");
}

#[test]
fn rows_of_a_few_units_are_not_transposed_in_registers() {
    assert_family(
        packed(DType::F64, &[5, 3, 900, 700, 3]).permute([3, 2, 0, 4, 1]),
        "element gather",
    );
    // Nor by a shuffle, whose planes would be as short, unless it has masked stores for those.
    let short = packed(DType::I16, &[2, 1000, 127, 5, 5, 2]).permute([5, 2, 1, 4, 3, 0]);
    assert_family(short, if Isa::best().masks_lines() { "deinterleave" } else { "element gather" });
}

#[test]
fn a_row_takes_up_the_line_that_an_earlier_row_left() {
    let pass = pass(packed(DType::U8, &[40, 150, 20, 30, 70]).permute([0, 2, 4, 3, 1]));
    assert_eq!((pass.along.split.len, pass.resumes), (150, 70), "{pass}");
}

#[test]
fn factors_do_not_change_the_family() {
    let normalised = |chain: Chain, axis| chain.cast(DType::F32)?.affine(&[1, 2, 3], &[0], axis);
    let image = packed(DType::U8, &[300, 500, 3]);
    assert_family(normalised(image.clone(), 2), "run copy");
    assert_shuffled(image.permute([2, 0, 1]).and_then(|v| normalised(v, 0)), "deinterleave");
}

#[test]
fn a_shuffle_reads_no_gaps_that_are_not_its_own() {
    let target = packed(DType::U8, &[300, 500, 3]);
    let family = |source: Result<Chain>| {
        schedule(&source.unwrap(), &target, Gaps::Forbidden).passes[0].family_name()
    };
    let masked = if Isa::best().masks_lines() { "shuffle" } else { "row gather" };
    assert_eq!(family(packed(DType::U8, &[300, 500, 4]).index(ix![Rest, ..3])), masked);
    assert_eq!(family(target.clone().flip(2)) == "shuffle", Isa::best().shuffles());
}

#[test]
fn shared_runs_stay_whole() {
    let matrix = || packed(DType::F32, &[5000, 4000]);
    assert_family(Ok(matrix()), "run copy");
    assert_family(matrix().flip(0), "run copy");
    assert_family(matrix().reshape([100, 50, 4000]).and_then(|v| v.reshape([-1])), "run copy");
    assert_family(packed(DType::F16, &[64, 32, 128]).permute([1, 0, 2]), "row gather");
    assert_family(packed(DType::F32, &[1]).broadcast([5000, 4000]), "fill");
}

#[test]
fn tables_and_masks_gather() {
    let table = || packed(DType::F32, &[5000, 64]);
    let rows = crate::Array::from_vec(scrambled(1200, 5000), [30, 40]).unwrap();
    assert_family(table().take(&rows, 0), "row gather");
    assert_family(table().take(&rows, 0).and_then(|v| v.take([7, 3, 4], 1)), "row gather");
    assert_family(packed(DType::F32, &[64, 5000]).take(scrambled(900, 5000), 1), "element gather");
    assert_family(table().take(scrambled(900, 5000), 0).map(Chain::transpose), "tiled transpose");
    let mask: Vec<bool> = scrambled(5000 * 64, 5).iter().map(|&value| value < 3).collect();
    assert_shuffled(table().flat(&mask), "compress");
}

#[test]
fn picked_columns_are_transposed_in_tiles_that_hold_them_all() {
    let turned = |dtype, [rows, columns]: [usize; 2], picks| {
        pass(
            packed(dtype, &[rows, columns])
                .take(scrambled(picks, columns), 1)
                .map(Chain::transpose),
        )
    };
    for (dtype, shape, picks) in [(DType::I16, [90_000, 384], 300), (DType::F32, [4000; 2], 4000)] {
        let pass = turned(dtype, shape, picks);
        assert_eq!((pass.family_name(), pass.across.split.count), ("element tiles", 1), "{pass}");
        assert!(!pass.footprints.is_empty(), "{pass}");
    }
    let wide = turned(DType::U8, [1000, 200_000], 8000);
    assert!(wide.footprints.is_empty(), "a tile far larger than the cache is not fetched: {wide}");
    let rows = packed(DType::U8, &[1000, 200_000]).take(scrambled(1000, 1000), 0).unwrap();
    let both = pass(rows.take(scrambled(8000, 200_000), 1).map(Chain::transpose));
    assert!(both.footprints.is_empty(), "{both}");

    let table = packed(DType::F64, &[1000, 512]).index(ix![.., ..;8]).unwrap();
    assert_family(table.take(scrambled(1_000_000, 1000), 0), "element gather");
}

#[test]
fn an_evenly_spaced_table_is_a_stride() {
    let chain = packed(DType::F32, &[100, 64]).take([90, 60, 30, 0], 0).unwrap();
    assert_eq!(chain.strides(), Some((90 * 256, vec![-30 * 256, 4])));
}

#[test]
fn a_trailing_reshape_is_free() {
    let transposed = packed(DType::F32, &[200, 300]).transpose();
    assert_family(transposed.reshape([200, 300]), "tiled transpose");
}

#[test]
fn ranges_that_cut_across_digits_become_boxes() {
    let matrix = || packed(DType::F32, &[200, 300]);
    for (chain, boxes) in [
        (matrix().roll(7, 1).map(Chain::transpose), 2),
        (matrix().roll(7, 1).and_then(|v| v.roll(-3, 0)).map(Chain::transpose), 4),
        (matrix().roll(7, 1).and_then(|v| v.roll(-70, 0)), 2),
        (packed(DType::F32, &[200, 30_000]).roll(7, 1), 2),
        (matrix().transpose().flat(1..), 2),
        (matrix().transpose().flat(1..59_999), 3),
    ] {
        let passes = passes(chain);
        assert_eq!(passes.len(), boxes);
        assert!(passes.iter().all(|pass| !pass.to_string().contains("computed")));
    }
}

#[test]
fn the_slow_gather_says_so() {
    let pass = pass(packed(DType::F32, &[200, 300]).transpose().flat(crate::Index::stepped(.., 7)));
    assert!(pass.to_string().contains("offsets are computed, which is slower"), "{pass}");
}

#[test]
fn only_large_jobs_stream() {
    let store = |side| pass(packed(DType::F32, &[side, side]).permute([1, 0])).store;
    assert_eq!(store(500), Store::Cached);
    assert_eq!(store(5000) == Store::Streaming, Isa::best().streams());
}

#[test]
fn short_rows_that_descend_are_not_streamed() {
    let store = |step| pass(turned(DType::F32, [24, 500_000], step)).store;
    assert_eq!(store(1) == Store::Streaming, Isa::best().streams());
    assert_eq!(store(-1), Store::Cached);
}

#[test]
fn repeated_positions_are_written_in_order() {
    let source = packed(DType::F32, &[3, 64]);
    let ordered = |rows: [usize; 3]| {
        let target = packed(DType::F32, &[10, 64]).take(rows, 0).unwrap();
        schedule(&source, &target, Gaps::Readable).passes[0].ordered
    };
    assert!(ordered([4, 9, 4]));
    assert!(!ordered([4, 9, 5]));
}

#[test]
fn short_runs_go_down_columns_only_where_the_sources_rows_are_crowded() {
    let turned =
        |side| packed(DType::F32, &[side, side]).index(ix![..;2, ..;2]).map(Chain::transpose);
    assert_family(turned(2048), "element tiles");
    assert_family(turned(2000), "element gather");
    assert_family(packed(DType::F32, &[500, 1024, 3]).permute([1, 0, 2]), "element tiles");
    assert_family(packed(DType::F32, &[500, 600, 3]).permute([1, 0, 2]), "row gather");
}

#[test]
fn rows_of_a_few_stretches_take_one_pass() {
    let matrix = || packed(DType::F32, &[200, 300]);
    assert_family(matrix().roll(7, 1), "stretches");
    assert_family(packed(DType::U8, &[99, 400, 3]).roll(7, 1), "stretches");
    assert_family(matrix().take(Vec::from_iter((0..40).chain(90..300)), 1), "stretches");
    assert_family(
        matrix().take(Vec::from_iter((0..300).map(|at| at * at % 300)), 1),
        "element gather",
    );
}

#[test]
fn many_strided_rows_are_not_interleaved() {
    assert_shuffled(turned(DType::U8, [8, 1 << 20], 2), "interleave");
    assert_family(turned(DType::U8, [24, 300_500], 5), "element gather");
    assert_family(turned(DType::U8, [100, 300_500], 5), "element gather");
    for crowded in [[40, 1 << 20], [100, (1 << 18) + 1], [200, 99 * 1024]] {
        assert_family(turned(DType::U8, crowded, 5), "element tiles");
    }
}

#[test]
fn narrow_units_with_short_gaps_transpose_in_registers() {
    for (dtype, step) in [(DType::U8, 2), (DType::U8, -3), (DType::I16, 2), (DType::I16, 4)] {
        for shape in [[24, 300_500], [40, 1 << 20], [4000, 4001]] {
            assert_shuffled(turned(dtype, shape, step), "stepped transpose");
        }
    }
    let source = turned(DType::U8, [4000, 4000], 2).unwrap();
    let schedule = schedule(&source, &packed(DType::U8, source.shape()), Gaps::Forbidden);
    assert_eq!(schedule.passes[0].family_name(), "element gather");
}

#[test]
fn units_with_long_gaps_are_gathered_in_tiles() {
    for (dtype, step) in [(DType::U8, 50), (DType::F32, 10), (DType::F64, 20), (DType::C128, 3)] {
        let pass = pass(turned(dtype, [2000, 32_000], step));
        let (rows, runs) = (pass.across.split.step, pass.along.split.step);
        assert!(rows >= 16 && runs * dtype.size() >= 2 * LINE, "{pass}");
        assert!(rows * runs * LINE <= machine().l2 / 4, "two tiles fit the cache: {pass}");
    }
}

#[test]
fn the_rows_of_a_crop_stay_joined() {
    let crop =
        || packed(DType::U8, &[99, 128, 128, 3]).index(ix![.., 16..112, 16..112, ..]).unwrap();
    let rows = |chain: Result<Chain>| pass(chain).across.split.step;
    if Isa::best().shuffles() {
        assert_eq!(rows(crop().permute([0, 3, 1, 2]).and_then(|v| v.cast(DType::F32))), 3);
        assert_eq!(rows(crop().flip(2)), 1);
    }
    assert_eq!(rows(packed(DType::F32, &[9000, 1000]).index(ix![.., ..900;10])), 1);
}

#[test]
fn streamed_rows_avoid_partial_lines() {
    if !Isa::best().streams() {
        return;
    }
    let lead = |side| pass(packed(DType::F32, &[side, side]).permute([1, 0])).along.lead;
    assert_eq!((lead(4000), lead(4001)), (16, 0), "only rows that start alike can start on lines");

    let scrambled_rows = pass(packed(DType::C64, &[9000, 256]).digit_reverse([4; 4], 1));
    assert!(scrambled_rows.resorted.is_some(), "{scrambled_rows}");

    let planes = |pixels| pass(packed(DType::U8, &[pixels, 3]).permute([1, 0])).shortcut.is_some();
    assert!(planes(10_000_000));
    assert!(planes(1 << 24), "planes that start alike in their lines are streamed by lines");
    let joined = Isa::best().masks_lines();
    assert_eq!(planes((1 << 24) + 16), joined, "with lanes, planes so close need a panel");
}

#[test]
fn only_long_scattered_runs_are_fetched_a_tile_ahead() {
    let key = ix![scrambled(900_000, 4000), &scrambled(900_001, 4000)[1..]];
    assert!(pass(packed(DType::F32, &[4000, 4000]).at(key)).footprints.is_empty());
    let rows = packed(DType::F32, &[200_000, 100]).take(scrambled(90_000, 200_000), 0);
    let footprint = pass(rows).footprints.remove(0);
    assert!(matches!(footprint, Footprint { rows: Rows::Along, span: 400, .. }), "{footprint:?}");
    let rows = packed(DType::F32, &[200_000, 100]).take(scrambled(90_000, 200_000), 0).unwrap();
    assert!(!pass(rows.take(scrambled(64, 100), 1)).footprints.is_empty());
}

#[test]
fn a_scatter_reads_long_source_rows_where_they_lie() {
    let matrix = || packed(DType::F32, &[500, 4000]);
    let (source, target) = (matrix().index(ix![.., ..2000]), matrix().index(ix![.., ..;2]));
    let pass = &schedule(&source.unwrap(), &target.unwrap(), Gaps::Readable).passes[0];
    assert_eq!((pass.family_name(), pass.store), ("run copy", Store::Scattered));
}

#[test]
fn strides_and_dense_masks_are_written_without_a_table() {
    let places = |target: Result<Chain>| {
        let target = target.unwrap();
        let source = packed(target.dtype(), target.shape());
        schedule(&source, &target, Gaps::Readable).passes[0].places.clone()
    };
    let line = || packed(DType::F32, &[90_000]);
    let one_in = |n: usize| -> Vec<bool> { scrambled(90_000, n).iter().map(|&x| x == 0).collect() };
    assert!(matches!(places(line().index(ix![..;3])), Places::Stride(12)));
    assert!(matches!(places(line().flat(one_in(3))), Places::Mask { .. }));
    assert!(matches!(places(line().flat(one_in(1000))), Places::Table));
}

#[test]
fn a_schedule_is_reused_wherever_the_layout_starts() {
    let batch = |image: usize| packed(DType::U8, &[4, 90, 90]).index(ix![image, Rest]).unwrap();
    let target = packed(DType::U8, &[90, 90]);
    let shift = |source: Chain| {
        let source =
            Input { layout: &source.layout, dtype: DType::U8, ops: &[], gaps: Gaps::Readable };
        let (target, effect) = (&target.layout, Effect::Copy);
        let mut moved = 0;
        let job = Job { source, second: None, target, target_width: 1, effect, whole: 0 };
        with_schedule(&job, Tactic::default(), |_, shift| moved = shift.source);
        moved
    };
    assert_eq!(shift(batch(1).transpose()), 0);
    assert_eq!(shift(batch(3).flip(0).unwrap()), 0, "other strides get a schedule of their own");
    assert_eq!(shift(batch(3).transpose()), 2 * 8100);
}

#[test]
fn a_transposition_reads_each_source_line_in_one_tile() {
    let lead = |columns| pass(packed(DType::F32, &[4000, columns]).permute([1, 0])).across.lead;
    assert_eq!((lead(4000), lead(4001)), (16, 0), "only rows that start alike can start on lines");
}

#[test]
fn the_last_tiles_prefetch_what_they_read() {
    let pass = pass(packed(DType::F32, &[4000, 1300]).permute([1, 0]));
    let split = pass.across.split;
    let last = split.piece(split.count - 1).len();
    assert_ne!(last, split.step);
    let span = |is_last| pass.footprints[Footprint::number([false, is_last])].span;
    assert_eq!((span(false), span(true)), (4 * split.step, 4 * last));
}

#[test]
fn regular_rows_are_gathered_with_no_panel() {
    let shortcut = |len| pass(packed(DType::F32, &[900, 900, len]).permute([1, 0, 2])).shortcut;
    assert_eq!(shortcut(32) == Some(Shortcut::Lines), Isa::best().masks_lines());
    assert_eq!(shortcut(37), None);
}
