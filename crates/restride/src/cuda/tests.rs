//! What the oracle does not reach: extreme values, errors, overlap, expressions and huge arrays.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::{env, thread};

use super::runtime::Buffer;
use super::samples::{packed, shuffled};
use super::{DeviceArray, DeviceView, DeviceViewMut, Limits, Sizes, Stream};
use crate::{
    Array, Chain, Complex, DType, DynView, DynViewMut, Element, Error, Index, Order, Result,
};
use crate::{View, f16, ix};

/// Says that a test lacks something, or fails if `CI` is set.
pub(super) fn skip(absent: impl Display) {
    assert!(env::var_os("CI").is_none(), "{absent}");
    // The harness swallows what a passing test gives to `eprintln!`.
    let _ =
        writeln!(stderr(), "SKIPPED {}: {absent}", thread::current().name().unwrap_or("a test"));
}

/// A new stream, or `None` where there is no GPU and no stand-in for one.
pub(crate) fn stream() -> Option<Stream> {
    Stream::new(0).map_err(skip).ok()
}

fn upload<T: Element>(values: &[T], shape: &[usize], stream: &Stream) -> Result<DeviceArray> {
    DeviceArray::from_host(&View::from_slice(values, shape)?, stream)
}

fn download<T: Element>(view: &DeviceView<'_>) -> Result<Vec<T>> {
    let mut array = Array::<T>::zeros(view.shape())?;
    view.copy_to_host(&mut array)?;
    Ok(array.into_vec())
}

fn index<T: Element>(values: &[T], stream: &Stream) -> Result<Index> {
    Ok(Index::from(&upload(values, &[values.len()], stream)?))
}

/// Every value near a limit or a tie of some type, and every bit pattern of the short types.
fn extremes(dtype: DType) -> Vec<u8> {
    let near = |bits: u64| [-2, -1, 0, 1, 2].map(|by| bits.wrapping_add_signed(by));
    // Ties between neighbouring floats lie at these distances below a power of two.
    let wholes = (0..64)
        .flat_map(|power| [0, 8, 11, 24, 53].map(|below| 1u64 << power | 1u64 << power >> below));
    let wholes: Vec<u64> =
        wholes.flat_map(near).flat_map(|whole| [whole, whole.wrapping_neg()]).collect();
    let odd = [0.5, 65504.0, 65520.0, f32::MAX.into(), f64::MAX, f64::INFINITY, f64::NAN];
    let tiny = [-14, -24, -25, -126, -133, -134, -149, -150, -1022].map(|power| 2f64.powi(power));
    let floats =
        wholes.iter().map(|&whole| whole as f64).chain(odd).chain(tiny).flat_map(|x| [x, -x]);
    match dtype.size() >> u32::from(dtype.is_complex()) {
        1 => (0..=u8::MAX).collect(),
        2 => (0..=u16::MAX).flat_map(u16::to_ne_bytes).collect(),
        4 if dtype.is_integer() => {
            wholes.iter().flat_map(|&whole| (whole as u32).to_ne_bytes()).collect()
        }
        _ if dtype.is_integer() => wholes.iter().flat_map(|whole| whole.to_ne_bytes()).collect(),
        4 => floats
            .flat_map(|x| near((x as f32).to_bits().into()))
            .flat_map(|bits| (bits as u32).to_ne_bytes())
            .collect(),
        _ => floats.flat_map(|x| near(x.to_bits())).flat_map(u64::to_ne_bytes).collect(),
    }
}

/// Each pair is a kernel to compile, so all of them run only in a long search.
#[test]
fn casts_of_extreme_values_give_the_bits_of_the_cpu() -> Result<()> {
    use DType as T;
    let Some(stream) = stream() else { return Ok(()) };
    let mut pairs = vec![
        (T::F32, T::I8),
        (T::F32, T::U64),
        (T::F64, T::I32),
        (T::F64, T::I64),
        (T::F64, T::F16),
        (T::F32, T::BF16),
        (T::I64, T::BF16),
        (T::U64, T::F32),
        (T::F16, T::U16),
        (T::BF16, T::BOOL),
        (T::BOOL, T::C64),
        (T::F16, T::F8E4M3),
        (T::BF16, T::F8E5M2),
        (T::F8E4M3, T::F32),
        (T::F8E5M2, T::F32),
        (T::F8E8M0, T::F32),
        (T::C128.big_endian(), T::C64),
    ];
    if env::var_os("PROPTEST_CASES").is_some() {
        let all = crate::oracle::NUMERIC;
        pairs.extend(all.iter().flat_map(|&from| all.map(|to| (from, to))));
    }
    for (from, via) in pairs {
        // The reference knows no 8-bit floats, whose NaNs may differ in their signs.
        let to = if via.is_float8() { T::F32 } else { via };
        let bytes = extremes(from);
        let source = DynView::new(&bytes, packed(from, &[bytes.len() / from.size()]))?;
        let Ok(cast) = source.clone().cast(via).and_then(|view| view.cast(to)) else { continue };
        let chain = packed(to, cast.shape());
        let [mut expected, mut found] = [(); 2].map(|()| vec![0; cast.size() * to.size()]);
        cast.copy_into(&mut DynViewMut::new(&mut expected, chain.clone())?)?;
        // As plain bytes, so that bools arrive as they are.
        let array = upload(&bytes, &[bytes.len()], &stream)?;
        // SAFETY: the chain covers the array.
        let view =
            unsafe { DeviceView::from_raw(array.address(), source.chain().clone(), &stream) };
        view.cast(via)?.cast(to)?.copy_to_host(&mut DynViewMut::new(&mut found, chain)?)?;
        let results = expected.chunks(to.size()).zip(found.chunks(to.size()));
        for (given, (expected, found)) in bytes.chunks(from.size()).zip(results) {
            let agree = crate::oracle::agree(to, expected, found);
            assert!(agree, "{from} {given:02x?} is {expected:02x?} in {to}, not {found:02x?}");
        }
    }
    Ok(())
}

#[test]
fn numbers_become_nan_as_on_the_cpu() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let array = upload(&[4i16, -9, 0], &[3], &stream)?;
    let chain = packed(DType::I16, &[3]).cast(DType::F32)?.with_nan_for(&[-9.0]).unwrap();
    // SAFETY: the chain lies in the array.
    let view = unsafe { DeviceView::from_raw(array.address(), chain, &stream) };
    let bits = |values: &[f32]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    assert_eq!(bits(&download::<f32>(&view)?), bits(&[4.0, f32::NAN, 0.0]));
    Ok(())
}

/// Each of these needs a part of the tile kernel that few random cases reach.
#[test]
fn awkward_tiles_give_the_bytes_of_the_cpu() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let bytes: Vec<u8> = shuffled(1 << 20).iter().map(|&at| at as u8).collect();
    let array = upload(&bytes, &[bytes.len()], &stream)?;
    let u8s = |shape: &[usize]| packed(DType::U8, shape);
    let chains: [Chain; 5] = [
        // Single stores at the ends of rows, and several tiles for each block.
        u8s(&[1023, 1023]).transpose(),
        // Chunks with gaps, of which the last would end outside the source.
        u8s(&[20_000, 4]).index(ix![.., ..3])?,
        // Factors that change inside a vector.
        u8s(&[8192, 3]).flip(1)?.cast(DType::F32)?.affine(&[0.1, 0.2, 0.3], &[-1.0], 1)?,
        // A lookup inside the tile.
        packed(DType::I32, &[128, 192]).take(shuffled(128), 0)?.transpose(),
        // Long rows that each start at another alignment.
        u8s(&[40, 3000]).index(ix![.., 1..2050])?,
    ];
    for chain in chains {
        let to = packed(chain.dtype(), chain.shape());
        let [mut expected, mut found] = [(); 2].map(|()| vec![0; to.byte_range().len()]);
        DynView::new(&bytes, chain.clone())?
            .copy_into(&mut DynViewMut::new(&mut expected, to.clone())?)?;
        // SAFETY: the chain lies in the array, as it does in the bytes.
        let view = unsafe { DeviceView::from_raw(array.address(), chain, &stream) };
        let limits = Limits { worth_tiling: 32 << 10, worth_cutting: 48 << 10, ..Limits::REAL };
        let plan = limits.pretend(|| {
            view.copy_to_host(&mut DynViewMut::new(&mut found, to)?)?;
            view.explain()
        })?;
        assert!(
            plan.contains("tiles of") && plan.contains("16-byte loads, 16-byte stores"),
            "{plan}"
        );
        assert!(found == expected, "{plan}");
    }
    Ok(())
}

#[test]
fn a_big_endian_one_is_one() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let bytes = 1f64.to_be_bytes();
    let one = DynView::new(&bytes, Chain::new(DType::F64.big_endian(), [1], Order::C)?)?;
    let on_device = DeviceArray::from_host(&one, &stream)?;
    assert_eq!(download::<f64>(&on_device.view().cast(DType::F64)?)?, [1.0]);
    Ok(())
}

#[test]
fn reversing_28_axes_is_bit_reversal() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    // Each element is its row plus its column in a square of 2^14, so that little memory does.
    let sums = upload(&Vec::from_iter(0..(1u32 << 15) - 1), &[(1 << 15) - 1], &stream)?;
    let reversed = sums.view().windows(1 << 14, 0)?.reshape([2; 28])?.transpose();
    let positions = 0x0abc_def0..0x0abc_def0u32 + 1000;
    let sources = positions.clone().map(|position| position.reverse_bits() >> 4);
    let expected: Vec<u32> = sources.map(|at| (at >> 14) + at % (1 << 14)).collect();
    assert_eq!(download::<u32>(&reversed.flat(positions)?)?, expected);
    Ok(())
}

#[test]
fn indices_on_the_device_are_checked_and_serve_on_the_host_too() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let values = [10, 11, 12, 13, 14];
    let array = upload(&values, &[5], &stream)?;
    let refusal = |index: Index| array.view().take(index, 0).unwrap_err();
    let outside = |index| Error::IndexOutOfRange { axis: 0, index, len: 5 };
    let mut long = vec![0i64; 5000];
    long[4321] = 5;
    assert_eq!(refusal(index(&long, &stream)?), outside(5));
    assert_eq!(refusal(index(&[0i64, -6], &stream)?), outside(-6));
    assert_eq!(refusal(index(&[1, u64::MAX], &stream)?), outside(u64::MAX.into()));
    assert_eq!(refusal(index(&[1f32], &stream)?), Error::IndexType { dtype: DType::F32 });
    assert!(matches!(refusal(index(&[true; 4], &stream)?), Error::MaskShape { .. }));

    let (list, mask) = (index(&[-1i64, 0, 3], &stream)?, index(&[true, false, true], &stream)?);
    let picked = array.view().take(&list, 0)?.take(&mask, 0)?;
    assert_eq!(download::<i32>(&picked)?, [14, 13]);
    assert_eq!(View::from(&values[..]).take(list, 0)?.take(mask, 0)?.to_vec()?, [14, 13]);
    Ok(())
}

#[test]
fn an_index_is_copied_as_it_enters() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let (array, mut picks) =
        (upload(&[7, 8, 9], &[3], &stream)?, upload(&[2i64, 0, 1], &[3], &stream)?);
    let view = array.view().take(&picks.view(), 0)?;
    picks.view_mut().assign(&upload(&[1i64 << 40], &[], &stream)?.view())?;
    assert_eq!(download::<i32>(&view)?, [9, 7, 8]);
    Ok(())
}

#[test]
fn a_long_mask_compresses_and_expands() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    // More blocks than the threads that sum their counts.
    let values: Vec<i32> = (0..140_001).collect();
    let bits: Vec<bool> = shuffled(values.len()).iter().map(|at| at % 3 == 0).collect();
    let (mut array, mask) = (upload(&values, &[values.len()], &stream)?, index(&bits, &stream)?);
    let kept: Vec<i32> = values.iter().copied().filter(|&at| bits[at as usize]).collect();
    assert_eq!(
        download::<i32>(&array.view().take(&mask, 0)?.index(ix![5..-5])?)?,
        kept[5..kept.len() - 5]
    );

    // The CPU's kernels take the same mask.
    assert_eq!(View::from(&values[..]).take(&mask, 0)?.to_vec()?, kept);
    let mut on_host = values.clone();
    crate::ViewMut::from_slice(&mut on_host, [values.len()])?.take(&mask, 0)?.fill(-1)?;

    array.view_mut().take(mask, 0)?.assign(&upload(&[-1], &[], &stream)?.view())?;
    let marked = values.iter().zip(&bits).map(|(&value, &bit)| if bit { -1 } else { value });
    assert_eq!(on_host, Vec::from_iter(marked));
    assert_eq!(download::<i32>(&array.view())?, on_host);
    Ok(())
}

#[test]
fn repeated_indices_write_in_row_major_order() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let picks: Vec<i64> = shuffled(777).iter().map(|&at| at as i64 % 5).collect();
    // Sums of these depend on their order.
    let values: Vec<f32> = (0..2 * 777).map(|k| 1.37f32.powi(k % 61 - 30)).collect();
    let (host, device) =
        (View::from_slice(&values, [777, 2])?, upload(&values, &[777, 2], &stream)?);
    let (mut expected, mut found) =
        (Array::<f32>::zeros([6, 2])?, DeviceArray::zeros(DType::F32, [6, 2], &stream)?);

    DynViewMut::of(&mut expected).take(&picks, 0)?.assign(&host)?;
    found.view_mut().take(index(&picks, &stream)?, 0)?.assign(&device.view())?;
    assert_eq!(download::<f32>(&found.view())?, expected.as_slice());

    DynViewMut::of(&mut expected).take(&picks, 0)?.add(&host)?;
    found.view_mut().take(&picks, 0)?.add(&device.view())?;
    assert_eq!(download::<f32>(&found.view())?, expected.as_slice());
    Ok(())
}

#[test]
fn a_source_that_overlaps_is_read_first() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let values: Vec<i32> = (0..3000).collect();
    let array = upload(&values, &[3000], &stream)?;
    // SAFETY: the chain covers the array, which nothing else is using.
    let mut whole =
        unsafe { DeviceViewMut::from_raw(array.address(), array.chain().clone(), &stream) }?;
    whole.view_mut().take(1.., 0)?.assign(&array.view().take(..-1, 0)?)?;
    assert_eq!(download::<i32>(&whole.view())?, [&[0], &values[..2999]].concat());
    Ok(())
}

#[test]
fn an_expression_sees_each_element_once() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    // Ragged tiles, which would overlap in a copy.
    let values: Vec<f16> = (0..130 * 70).map(|k| f16::from_f32((k % 1999) as f32)).collect();
    let (source, mut sums) = (
        upload(&values, &[130, 70], &stream)?,
        DeviceArray::zeros(DType::F32, [70, 130], &stream)?,
    );
    for sizes in [Sizes::Arguments, Sizes::Constants] {
        // SAFETY: the expression is plain arithmetic.
        let zip = || unsafe {
            source.view().transpose().zip(&mut sums.view_mut(), "dst += 2 * src // twice", sizes)
        };
        Limits { worth_tiling: 16 << 10, ..Limits::REAL }.pretend(zip)?;
    }
    let expected = View::from_slice(&values, [130, 70])?.transpose().map(|x| 4.0 * x.to_f32())?;
    assert_eq!(download::<f32>(&sums.view())?, expected.as_slice());

    let (a, mut b) = (
        upload(&[Complex::new(1f32, 2.0)], &[], &stream)?,
        upload(&[Complex::new(3f32, 4.0)], &[], &stream)?,
    );
    // SAFETY: as above.
    let mut zip = |text| unsafe { a.view().zip(&mut b.view_mut(), text, Sizes::Arguments) };
    zip("dst = dst * src + src.im")?;
    let error = zip("dst = no_such_name").unwrap_err();
    assert!(
        matches!(&error, Error::Invalid { reason, .. } if reason.contains("no_such_name")),
        "{error}"
    );
    assert_eq!(download::<Complex<f32>>(&b.view())?, [Complex::new(-3.0, 10.0)]);
    Ok(())
}

#[test]
fn the_corners_of_arrays_on_both_sides_of_4_gib_are_reached() -> Result<()> {
    [65_472, 65_600].into_iter().try_for_each(reach_corners)
}

fn reach_corners(side: usize) -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let count = side / 64;
    let buffer = match Buffer::new(side * side, &stream) {
        Err(error @ Error::DeviceOutOfMemory { .. }) => {
            skip(error);
            return Ok(());
        }
        buffer => buffer?,
    };
    let mut huge = DeviceArray { buffer, chain: packed(DType::U8, &[side, side]) };
    // The first and last 64 rows and columns.
    let corners = || ix![..;count - 1, ..64, ..;count - 1, ..64];
    let values: Vec<u8> = shuffled(1 << 14).iter().map(|&at| at as u8).collect();
    let small = upload(&values, &[2, 64, 2, 64], &stream)?;
    Limits { worth_tiling: 0, ..Limits::REAL }.pretend(|| {
        let blocks = [count, 64, count, 64];
        huge.view_mut()
            .reshape(blocks)?
            .index(corners())?
            .assign(&small.view().swap_axes(1, 3)?)?;
        assert_eq!(
            download::<u8>(&huge.view().reshape(blocks)?.index(corners())?.swap_axes(1, 3)?)?,
            values
        );
        assert_eq!(download::<u8>(&huge.view().index(ix![-1, -1])?)?, values[values.len() - 1..]);
        Ok(())
    })
}

#[test]
fn an_upload_larger_than_the_pinned_memory_arrives_whole() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let values: Vec<u64> = (0..5_000_001).collect();
    let array = DeviceArray::from_host(&View::from(&values[..]).flip(0)?, &stream)?;
    let found = download::<u64>(&array.view().index(ix![..;1000])?)?;
    assert_eq!(found, Vec::from_iter(values.into_iter().rev().step_by(1000)));
    Ok(())
}

#[test]
fn refusals_name_their_cause() -> Result<()> {
    let Some(stream) = stream() else { return Ok(()) };
    let missing = Stream::new(999).unwrap_err();
    assert!(matches!(missing, Error::CudaUnavailable { missing: "device", .. }), "{missing}");
    let huge = DeviceArray::zeros(DType::U8, [1 << 45], &stream).unwrap_err();
    assert_eq!(huge, Error::DeviceOutOfMemory { device: 0, bytes: 1 << 45 });

    let (source, mut target) =
        (upload(&[1, 2, 3, 4], &[4], &stream)?, DeviceArray::zeros(DType::I32, [2, 2], &stream)?);
    let mut to = target.view_mut();
    assert!(matches!(source.view().copy_into(&mut to), Err(Error::ShapeMismatch { .. })));
    assert!(matches!(to.assign(&source.view()), Err(Error::Broadcast { .. })));
    let floats = source.view().reshape([2, 2])?.cast(DType::F32)?;
    assert!(matches!(floats.copy_into(&mut to), Err(Error::TypeMismatch { .. })));
    assert_eq!(download::<i32>(&target.view())?, [0; 4]);
    // A wrong destination is refused before any memory is taken for the copy.
    let vast = source.view().broadcast([1 << 43, 4])?;
    let refusal = vast.copy_to_host(&mut Array::<i32>::zeros([4])?);
    assert!(matches!(refusal, Err(Error::ShapeMismatch { .. })), "{refusal:?}");

    let empty = source.view().take(0..0, 0)?.to_array()?;
    assert_eq!((empty.address(), download::<i32>(&empty.view())?), (0, vec![]));
    Ok(())
}

#[test]
fn threads_share_an_array_and_an_index_on_streams_of_their_own() -> Result<()> {
    let Some(first) = stream() else { return Ok(()) };
    let (values, picks) = (Vec::from_iter(0..999), shuffled(999));
    let array = upload(&values, &[999], &first)?;
    let view = array.view().take(&picks, 0)?;
    let gather = || {
        let mut own = DeviceArray::zeros(DType::I32, [999], &Stream::new(0)?)?;
        view.copy_into(&mut own.view_mut()).map(|()| own)
    };
    let results = thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(gather)).map(|thread| thread.join().unwrap())
    });
    drop(view);
    for result in results {
        assert_eq!(
            download::<i32>(&result?.view())?,
            Vec::from_iter(picks.iter().map(|&at| at as i32))
        );
    }
    Ok(())
}
