//! Whether a coordinate labels an array's positions as the one beside the array's source did.

use restride::{Chain, DType, DynViewMut, Order};

use super::format::Keys;
use super::read::ZarrChunks;
use super::replace::is_kept;
use crate::formats::catalog::positions::Positions;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::dataset::Member;
use crate::job::{Job, Resources, Size};

/// The most bytes of a coordinate that are compared. They are held outside the memory budget.
const MOST_BYTES: usize = 8 << 20;

/// Whether `here` has the labels that `old` has at these positions. Both have one axis. Labels that
/// cannot be read agree only if their chunks do.
pub(super) fn agree(old: &StoredArray, positions: &Positions, here: &StoredArray) -> bool {
    let meaning = |array| ["units", "calendar"].map(|key| Member::stored("", array).attribute(key));
    if meaning(old) != meaning(here) {
        return false;
    }
    let same = |dtype: DType| {
        let (old, here, width) = (read(old, dtype)?, read(here, dtype)?, dtype.size());
        let expected =
            positions.to_vec().into_iter().map(|at| old.get(at * width..(at + 1) * width));
        Some(expected.eq(here.chunks(width).map(Some)))
    };
    let types = old.descr().dtype().zip(here.descr().dtype());
    // A coordinate may have been cast, and so is compared in the coarser type.
    let compared = types.and_then(|(own, other)| match (own.is_opaque(), other.is_opaque()) {
        (false, false) if own.is_float() && other.is_float() && own.size() != other.size() => {
            same(if own.size() < other.size() { own } else { other })
        }
        (false, false) => same(own.common(other)?),
        _ => same(own).filter(|_| old.descr() == here.descr()),
    });
    compared.unwrap_or_else(|| {
        *positions == Positions::all(old.shape()[0])
            && old
                .store()
                .zip(here.store())
                .is_some_and(|(old, here)| old.chunks.has_same_files(here))
    })
}

/// Whether a coordinate has one axis, and is short enough to compare.
pub(super) fn can_compare(coordinate: &StoredArray) -> bool {
    is_short(coordinate.shape())
}

pub(super) fn is_short(shape: &[usize]) -> bool {
    matches!(shape, &[len] if len <= MOST_BYTES / 8)
}

fn read(array: &StoredArray, dtype: DType) -> Option<Vec<u8>> {
    let view = array.view().ok()?.steps(|chain| chain.cast(dtype)).ok()?;
    let packed = Chain::new(dtype, array.shape(), Order::C).ok()?;
    let len =
        Some(packed.byte_range().len()).filter(|&len| len <= MOST_BYTES && dtype.size() > 0)?;
    let mut bytes = vec![0; len];
    view.read_into(&mut DynViewMut::new(&mut bytes, packed).ok()?).ok()?;
    Some(bytes)
}

/// Whether two arrays have the same bytes in their chunks.
pub(super) fn have_same_chunks(old: &ZarrChunks, here: &ZarrChunks) -> Option<bool> {
    // Those at a URL are compared in a local copy.
    let local = |array: &ZarrChunks| {
        let Some(served) = &array.served else { return Some((array.folder.clone(), None)) };
        let (folder, resources) = (tempfile::tempdir().ok()?, Resources::default());
        let mut job = Job::new(&resources, &array.folder, folder.path(), Size::default());
        served.copy_files((array, false), folder.path(), &mut job).ok()?;
        drop(job);
        Some((folder.path().to_owned(), Some(folder)))
    };
    let [(old, _old), (here, _here)] = [local(old)?, local(here)?];
    for (own, other) in [(&old, &here), (&here, &old)] {
        for entry in std::fs::read_dir(own).ok()? {
            let name = entry.ok()?.file_name();
            if name.to_str().is_some_and(Keys::starts_one)
                && !is_kept(&own.join(&name), &other.join(&name)).ok()?
            {
                return Some(false);
            }
        }
    }
    Some(true)
}
