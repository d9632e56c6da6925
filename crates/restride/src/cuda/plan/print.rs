//! A pass in words.

use std::fmt;

use super::{DeviceJob, Family, Pass, SOURCE, TARGET};

impl Pass {
    pub fn name(&self) -> &'static str {
        let nest = &self.nest;
        let [scatters, gathers] = [TARGET, SOURCE].map(|side| !nest.maps[side].terms.is_empty());
        let runs = nest.is_run(TARGET) && nest.is_run(SOURCE);
        match self.family {
            Family::Rows => match (scatters, gathers, runs) {
                (false, false, true) => "run copy",
                (false, false, false) => "strided copy",
                (false, true, true) => "row gather",
                (false, true, false) => "element gather",
                (true, _, true) => "row scatter",
                (true, _, false) => "element scatter",
            },
            Family::Tiles(_) => match self.tile()[..] {
                [rows, columns] if rows.min(columns) >= 16 && !runs => "tiled transpose",
                _ => "packed tiles",
            },
            Family::Compress { map: TARGET, .. } => "expand",
            Family::Compress { .. } => "compress",
            Family::Ordered { .. } => "ordered scatter",
            Family::Merged { .. } => "merged scatter",
            Family::Reduce { .. } => "reduction",
        }
    }

    /// The sides of a tile, in the destination's order.
    pub fn tile(&self) -> Vec<usize> {
        self.steps.iter().copied().filter(|&side| side > 1).collect()
    }
}

impl fmt::Display for DeviceJob<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for pass in self.passes() {
            let (nest, bits) = (&pass.nest, if pass.is_narrow(&self.limits) { 32 } else { 64 });
            let lens: Vec<usize> = (0..nest.rank()).map(|digit| nest.len(digit)).collect();
            writeln!(
                f,
                "{} on the GPU: digits {lens:?} of {}-byte elements",
                pass.name(),
                nest.widths[SOURCE]
            )?;
            let [stores, loads] = [TARGET, SOURCE].map(|side| pass.access(side));
            writeln!(f, "  {loads}-byte loads, {stores}-byte stores, {bits}-bit offsets")?;
            if let Family::Tiles(slots) = &pass.family {
                let (count, tile, conflicts) = (pass.count(), pass.tile(), slots.conflicts);
                writeln!(
                    f,
                    "  {count} tiles of {tile:?}, {conflicts:.2}-way bank conflicts on average"
                )?;
            }
            for term in &nest.maps[SOURCE].terms {
                writeln!(f, "  source lookup: {}", term.lookup.name())?;
            }
        }
        self.stages.iter().try_for_each(|stage| writeln!(f, "  then {stage}"))
    }
}
