//! Planning for `rows.cu`: how many neighbours a thread takes.

use super::nest::{is_computed, power_in};
use super::{DeviceJob, Family, Nest, Pass, Planned, SOURCE, TARGET};
use crate::cuda::VECTOR;
use crate::layout::Dims;

/// Shorter rows would leave too much of the work in their ends.
const VECTORS_WORTH_CUTTING: usize = 8;

pub(super) fn plan(nest: Nest, job: &DeviceJob<'_>) -> Planned {
    let (inner, width) = (nest.inner(), nest.widths[TARGET]);
    let (len, most) = (nest.len(inner), most_lanes(&nest));
    let offset = nest.maps[TARGET].offset as usize;
    let lanes = most.min(power_in(offset) / width).min(power_in(len)).max(1);
    if lanes < most && len >= VECTORS_WORTH_CUTTING * most && job.may_cut(&nest) {
        let head = offset.wrapping_neg() / width % most;
        let tail = len - (len - head) % most;
        let parts = [head..tail, 0..head, tail..len].into_iter().filter(|part| !part.is_empty());
        return (None, parts.map(|part| nest.part(inner, part)).collect());
    }
    let mut steps = Dims::from_elem(1, nest.rank());
    steps[inner] = lanes;
    (Some(Pass { nest, family: Family::Rows, steps }), Vec::new())
}

/// The lanes that rows could have if their ends were cut off.
///
/// Stores decide it. A narrow load costs only an instruction, since its neighbours hit the
/// first-level cache, but every narrow store goes on to the second.
pub(super) fn most_lanes(nest: &Nest) -> usize {
    let lane_by_lane = &nest.maps[SOURCE + usize::from(nest.is_run(SOURCE))..];
    let width = nest.widths[TARGET];
    if !nest.is_run(TARGET)
        || nest.element_alignment(TARGET) < width
        || lane_by_lane.iter().any(is_computed)
    {
        return 1;
    }
    let mut steps = Dims::from_elem(1, nest.rank());
    steps[nest.inner()] = nest.len(nest.inner());
    (VECTOR / nest.widest()).min(nest.pitch(TARGET, &steps) / width)
}
