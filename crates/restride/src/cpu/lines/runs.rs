//! Streaming runs from wherever they lie, joined into whole lines in registers.

use super::writer::{Head, Writer};
use crate::cpu::arch::{Avx512, Vector};
use crate::cpu::block::Block;
use crate::cpu::fill::Fill;
use crate::cpu::prefetch::Prefetcher;
use crate::cpu::stream::Seams;
use crate::machine::HasAvx512;
use crate::plan::LINE;

/// The lines between two reports to the prefetcher.
const STRIP: usize = 4;

/// # Safety
///
/// As for [`Fill::run`], with runs of a line or more, and the block's rows as the target. The seams
/// must be finished while those are still writable.
pub(super) unsafe fn stream(
    present: HasAvx512,
    fill: &Fill<'_>,
    block: &Block<'_>,
    seams: &mut Seams,
    prefetcher: &mut Prefetcher<'_>,
) {
    present.run(
        #[inline(always)]
        // SAFETY: each load is of a run's own bytes, and the runs make up the row.
        || unsafe {
            let (len, mut pace, mut head) = (fill.run_bytes(), prefetcher.clone(), Head::uninit());
            for (row, (&across, &to)) in (block.first_row..).zip(fill.across.iter().zip(block.rows))
            {
                let mut writer = Writer::open(seams, row, block.target.offset(to), &raw mut head);
                for &along in fill.along {
                    let (from, mut done) = (fill.source.wrapping_offset(across + along), 0);
                    while done + STRIP * LINE <= len {
                        pace.advance(STRIP * LINE);
                        for line in 0..STRIP {
                            writer.write(Avx512::load(from.add(done + line * LINE)));
                        }
                        done += STRIP * LINE;
                    }
                    pace.advance(len - done);
                    while done + LINE <= len {
                        writer.write(Avx512::load(from.add(done)));
                        done += LINE;
                    }
                    if done < len {
                        writer.write_first(
                            Avx512::load_first(from.add(done), len - done),
                            len - done,
                        );
                    }
                }
                writer.close(seams, row);
            }
            *prefetcher = pace;
        },
    );
}
