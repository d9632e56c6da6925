//! Schedules as text, for people who want to know why a copy runs as it does.

use std::fmt;

use super::{Family, Pass, Schedule, Store};
use crate::layout::Lookup;

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernels: {}", self.machine.isa)?;
        if self.passes.is_empty() {
            f.write_str("\nnothing to copy")?;
        }
        for (number, pass) in self.passes.iter().enumerate() {
            if self.passes.len() > 1 {
                write!(f, "\nbox {} of {}", number + 1, self.passes.len())?;
            }
            write!(f, "\n{pass}")?;
        }
        Ok(())
    }
}

impl Pass {
    /// The family's name, by what it does here.
    pub fn family_name(&self) -> &'static str {
        let run_bytes = self.run.len * self.widths.source;
        match &self.family {
            Family::Direct | Family::DirectRows => "run copy",
            Family::Gather if self.along.split.len * self.across.split.len == 1 => "run copy",
            Family::Gather if self.run.len == 1 && run_bytes <= 16 => "element gather",
            Family::Picks(_) if self.run.len == 1 => "element gather",
            Family::Gather | Family::Picks(_) => "row gather",
            Family::Tiles => "element tiles",
            Family::Transpose { packer: None, .. } => "tiled transpose",
            Family::Transpose { .. } => "stepped transpose",
            Family::Shuffle(shuffle) if shuffle.planes > 1 => "deinterleave",
            Family::Shuffle(shuffle)
                if shuffle.stride.unsigned_abs() < self.cell * self.widths.source =>
            {
                "interleave"
            }
            Family::Shuffle(_) => "shuffle",
            Family::Stretches(_) => "stretches",
            Family::Repeat => "fill",
            Family::Compress { .. } => "compress",
        }
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "family:  {}", self.family_name())?;
        let (rows, runs) = (self.across.split.step, self.along.split.step);
        let run = self.run.step * self.cell * self.widths.source;
        writeln!(
            f,
            "tiles:   {}, each of {rows} rows of {runs} runs of {run} bytes",
            self.tiles()
        )?;

        let sides = [&self.along.src, &self.along.dst, &self.across.src, &self.across.dst];
        let maps = sides.iter().map(|side| &side.map).chain([&self.outer_src, &self.outer_dst]);
        let lookups: Vec<&Lookup> =
            maps.flat_map(|map| &map.terms).map(|term| &term.lookup).collect();
        let picks = matches!(self.family, Family::Picks(_)).then_some("table");
        let names: Vec<&str> =
            picks.into_iter().chain(lookups.iter().map(|it| it.name())).collect();
        if !names.is_empty() {
            writeln!(f, "lookups: {}", names.join(", "))?;
        }
        if lookups.iter().any(|lookup| matches!(lookup, Lookup::Nested(_) | Lookup::Stacked(_))) {
            writeln!(
                f,
                "note:    a step cuts across strides, so offsets are computed, which is slower; \
                 a plain copy goes through scratch instead where the positions lie close together"
            )?;
        }
        if self.converts() {
            let steps: Vec<String> = self.pipeline.steps.iter().map(ToString::to_string).collect();
            writeln!(f, "work:    {}", steps.join(", "))?;
        }
        let store = match self.store {
            Store::Cached | Store::Staged => "cached",
            Store::Streaming => "streaming",
            Store::Scattered => "scattered",
        };
        write!(f, "stores:  {store}{}", if self.ordered { ", in order on one thread" } else { "" })
    }
}
