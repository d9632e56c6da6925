//! The kernel of a pass.

use super::address::Writer;
use super::{File, Program, Word, kernel_file, work};
use crate::cuda::plan::{DeviceJob, Effect, FAN, Family, Pass, SOURCE, TARGET};
use crate::cuda::runtime::Grid;
use crate::cuda::{Sizes, THREADS};
use crate::element::Stage;
use crate::layout::Mask;

/// The vectors that a block of `rows.cu` moves in one round.
const ROUND: usize = 4 * THREADS;

impl Program {
    /// `more` are the last arguments, for the families that have any. The first two are always the
    /// addresses that the destination's and the source's offsets count from.
    pub fn of_pass(job: &DeviceJob<'_>, pass: &Pass, more: &[u64]) -> Self {
        let mut program = Self::new(match &pass.family {
            Family::Rows => Grid::Light(pass.count().div_ceil(ROUND)),
            Family::Tiles(_) => Grid::Persistent(pass.count()),
            Family::Compress { mask, .. } => {
                Grid::Light(Mask::blocks_of(mask.len()).0.div_ceil(THREADS / 32))
            }
            Family::Ordered { .. } | Family::Merged { .. } => {
                Grid::Light(pass.count().div_ceil(THREADS))
            }
            Family::Reduce { threads, .. } => Grid::Light(threads.div_ceil(THREADS)),
        });
        program.job(job, pass);
        let body = program.family(pass);
        program.values(more.iter().copied());
        program.finish(body, &job.limits)
    }

    /// What `job.cu` needs, and the arguments `job` and `walk`.
    fn job(&mut self, job: &DeviceJob<'_>, pass: &Pass) {
        let (nest, bits) = (&pass.nest, if pass.is_narrow(&job.limits) { 32 } else { 64 });
        self.line(format_args!("typedef u{bits} Index;"));
        self.include(kernel_file!("address.cu"));
        if !job.is_plain() {
            self.include(kernel_file!("elements.cu"));
        }
        let mut maps = nest.maps.clone();
        for (side, name) in [(TARGET, "TARGET"), (SOURCE, "SOURCE")] {
            self.constant(&format!("{name}_WIDTH"), nest.widths[side]);
            self.constant(&format!("{name}_ALIGN"), pass.access(side));
            let base = nest.reach(side).start;
            maps[side].offset -= base;
            self.values([base as u64]);
        }
        self.constant("SOURCE_OFFSET", nest.first_offset(SOURCE));
        self.constant("FACTOR_OFFSET", nest.first_offset(SOURCE + 1));
        self.constant("OFFSETS", nest.first_offset(maps.len()));
        self.flag("UPDATES", job.effect != Effect::Copy);

        let mut writer = Writer { words: &mut self.words, bits };
        let mut fields = String::new();
        for (side, name) in [(TARGET, "target"), (SOURCE, "source")] {
            let given = match pass.family {
                Family::Compress { map, term, .. } if map == side => Some(term),
                _ => None,
            };
            fields += &format!("    {} {name};\n", writer.address(&maps[side], given));
        }
        for stage in &job.stages {
            if let Stage::With { operands, map: n } = stage {
                fields +=
                    &format!("    {} number{n};\n", writer.address(&maps[SOURCE + 1 + n], None));
                fields += &format!("    {} operands{n};\n", work::operands(operands, writer.words));
            }
        }
        let (walk, room) = writer.walk(&maps, |digit| pass.steps[digit]);
        self.line(format_args!(
            "struct Job {{\n    u8* target_base;\n    const u8* source_base;\n{fields}}};"
        ));
        self.line(format_args!("typedef Walk<{room}, OFFSETS> JobWalk;"));
        if matches!(job.effect, Effect::Expression(_, Sizes::Constants)) {
            let words: Vec<String> = walk.iter().map(|word| format!("{word}ull")).collect();
            self.line(format_args!("#define WALK(arguments) JobWalk{{{}}}", words.join(", ")));
        } else {
            self.line("#define WALK(arguments) arguments.walk");
        }
        self.values(walk);
        self.line(work::work(job, |map| nest.first_offset(SOURCE + 1 + map)));
        self.line(work::update(job));
        self.include(kernel_file!("job.cu"));
    }

    /// A family's own constants and arguments.
    fn family(&mut self, pass: &Pass) -> File {
        let count = pass.count() as u64;
        self.constant("LANES", pass.lanes());
        match &pass.family {
            Family::Rows => {
                self.flag("ADJACENT", pass.lanes() == 1 || pass.nest.is_run(SOURCE));
                self.constant("DEPTH", ROUND / THREADS);
                self.values([count]);
                kernel_file!("rows.cu")
            }
            Family::Tiles(slots) => {
                self.line(format_args!("typedef i{} Delta;", if slots.wide { 64 } else { 32 }));
                self.constant("CHUNK", slots.chunk);
                for (name, turns) in ["LOADS", "STORES", "SINGLES"].iter().zip(slots.per_thread) {
                    self.constant(name, turns);
                }
                self.flag("FACTORS_VARY", slots.factors_vary);
                self.words.extend([Word::Value(count), Word::Slots(slots.clone())]);
                self.values(slots.counts.map(|count| count as u64));
                kernel_file!("tiles.cu")
            }
            Family::Compress { map, term, mask } => {
                self.constant("MASK_OFFSET", pass.nest.first_offset(*map) + 1 + term);
                let (blocks, counts) = Mask::blocks_of(mask.len());
                self.words.extend([0, counts].map(|word| Word::Mask(mask.clone(), word)));
                self.values([blocks as u64, pass.nest.maps[*map].terms[*term].start as u64, count]);
                kernel_file!("compress.cu")
            }
            Family::Ordered { points } => {
                self.values([*points as u64, count / *points as u64]);
                kernel_file!("ordered.cu")
            }
            Family::Merged { points, merge } => {
                self.constant("MERGE", *merge as usize);
                self.values([*points as u64, count / *points as u64]);
                kernel_file!("merged.cu")
            }
            Family::Reduce { part, .. } => {
                self.constant("FAN", FAN);
                self.constant("MEAN_PART", *part);
                kernel_file!("reduce.cu")
            }
        }
    }
}
