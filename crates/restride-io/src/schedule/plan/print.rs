//! Schedules as text for people.

use std::fmt;

use super::passes::Schedule;
use super::sweep::{Runs, Sweep};

/// A number of bytes, in binary units.
struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.max(1).ilog(1024) as usize {
            0 => write!(f, "{} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / (1u64 << (10 * power)) as f64)
            }
        }
    }
}

/// A number, and the singular and the plural of what it counts.
struct Count(u64, [&'static str; 2]);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1[usize::from(self.0 != 1)])
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", Size(self.bytes), Count(self.count, ["run", "runs"]))?;
        if self.count > 1 {
            write!(f, " of {}", Size(self.bytes / self.count))?;
        }
        Ok(())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sweeps.is_empty() {
            return writeln!(f, "no bytes to move");
        }
        let passes = Count(self.passes(), ["pass", "passes"]);
        write!(f, "{passes}, in {} of memory", Size(self.memory() as u64))?;
        if self.tables > 0 {
            write!(f, ", of which tables take {}", Size(self.tables as u64))?;
        }
        writeln!(f)?;
        let written = if self.replay.is_some() { "to scratch" } else { "write" };
        let mut first = "read";
        if let Some(count) = self.unpacked {
            writeln!(f, "decode {} to scratch", Count(count as u64, ["chunk", "chunks"]))?;
            first = "from scratch";
        }
        let read = if self.stage.is_some() { "from scratch" } else { first };
        self.stage.iter().try_for_each(|stage| stage.sweep.print(f, [first, "to scratch"]))?;
        self.sweeps.iter().try_for_each(|sweep| sweep.print(f, [read, written]))?;
        self.replay.iter().try_for_each(|sweep| sweep.print(f, ["from scratch", "write"]))
    }
}

impl Sweep {
    fn print(&self, f: &mut fmt::Formatter<'_>, [read, write]: [&str; 2]) -> fmt::Result {
        let count = Count(self.boxes.count() as u64, ["box", "boxes"]);
        write!(f, "{count} of {:?} in {:?}", self.boxes.sides, self.boxes.shape)?;
        if let Some(groups) = &self.groups {
            let count = Count(groups.count() as u64, ["group", "groups"]);
            write!(f, ", in {count} of {:?}", groups.sides)?;
        }
        writeln!(f)?;
        let traffic = self.traffic;
        [(read, traffic.source), ("via scratch", traffic.scratch), (write, traffic.output)]
            .into_iter()
            .filter(|(_, runs)| runs.count > 0)
            .try_for_each(|(name, runs)| writeln!(f, "  {name} {runs}"))?;
        let threads = Count(self.workers.count as u64, ["thread", "threads"]);
        let coded = [("decode", traffic.decoded), ("encode", traffic.encoded)];
        coded.into_iter().filter(|&(_, count)| count > 0).try_for_each(|(verb, count)| {
            writeln!(f, "  {verb} {} on {threads}", Count(count, ["chunk", "chunks"]))
        })
    }
}
