//! The flag of each step, and what its value means.

use restride::{Index, Order, Pad, Step};

use crate::failure::{Failure, Result};
use crate::values::{self, length, list, number};

/// Reads the index array or the mask that `@file` stands for.
pub(super) type Load<'a> = &'a mut dyn FnMut(&str) -> Result<Index>;

/// Reads an axis, which may be a name.
pub(super) type Axis<'a> = &'a dyn Fn(&str) -> Result<isize>;

pub(super) struct Flag {
    pub name: &'static str,
    /// What help calls the value, if the flag takes one.
    pub value: Option<&'static str>,
    pub help: &'static str,
    pub parse: fn(&str, Axis<'_>, Load<'_>) -> Result<Step>,
}

pub(super) const REARRANGE: &str = "rearrange";
pub(super) const INDEXES: [&str; 2] = ["index", "oindex"];
pub(super) const PAD: &str = "pad";

pub(super) const FLAGS: &[Flag] = &[
    Flag {
        name: INDEXES[0],
        value: Some("KEY"),
        help: "Select as NumPy does: '1, ::-1, [0,2], ..., None, @rows.npy', or by name: lon=10:50",
        parse: |text, _, load| Index::parse_key(text, load).map(Step::Index),
    },
    Flag {
        name: INDEXES[1],
        value: Some("KEY"),
        help: "Select with each list or mask on its own axis",
        parse: |text, _, load| Index::parse_key(text, load).map(Step::Oindex),
    },
    Flag {
        name: "take",
        value: Some("AXIS:INDEX"),
        help: "Select on one axis: '1:[3,0]', 0:@rows.npy",
        parse: |text, axis, load| {
            on_axis(text, axis, load).map(|(axis, index)| Step::Take { index, axis })
        },
    },
    Flag {
        name: "take-along-axis",
        value: Some("AXIS:INDEX"),
        help: "Select other positions in each line along an axis: -1:@order.npy",
        parse: |text, axis, load| {
            on_axis(text, axis, load).map(|(axis, index)| Step::TakeAlongAxis { index, axis })
        },
    },
    Flag {
        name: "flat",
        value: Some("INDEX"),
        help: "Select among all elements in row-major order: ::2",
        parse: |text, _, load| one_index(text, load).map(Step::Flat),
    },
    Flag {
        name: "diagonal",
        value: Some("OFFSET[:AXES]"),
        help: "Take a diagonal of two axes, by default 0,1: 0:-2,-1",
        parse: |text, axis, _| {
            in_plane(text, axis, "an offset, such as 0 or -1")
                .map(|(offset, axes)| Step::Diagonal { offset, axes })
        },
    },
    Flag {
        name: "transpose",
        value: Some("AXES"),
        help: "Put the axes in this order: 2,0,1, or y,x,time",
        parse: |text, axis, _| Ok(Step::Transpose(Some(list(text, axis)?))),
    },
    Flag {
        name: "swapaxes",
        value: Some("AXIS,AXIS"),
        help: "Exchange two axes: 0,-1",
        parse: |text, axis, _| {
            two_axes(&text.replacen(':', ",", 1), axis).map(|[a, b]| Step::SwapAxes(a, b))
        },
    },
    Flag {
        name: "moveaxis",
        value: Some("FROM:TO"),
        help: "Move axes to other places: -1:0",
        parse: |text, axis, _| {
            by_axis(text, axis, "FROM:TO, as in -1:0", axis)
                .map(|(from, to)| Step::MoveAxis { from, to })
        },
    },
    Flag {
        name: "flip",
        value: Some("AXES"),
        help: "Reverse the positions along these axes: 0",
        parse: |text, axis, _| axes_or_all(text, axis).map(Step::Flip),
    },
    Flag {
        name: "rot90",
        value: Some("TURNS[:AXES]"),
        help: "Rotate by quarter turns in two axes, by default 0,1: 1:-2,-1",
        parse: |text, axis, _| {
            in_plane(text, axis, "a number of turns, such as 1 or -1")
                .map(|(turns, axes)| Step::Rot90 { turns, axes })
        },
    },
    Flag {
        name: "roll",
        value: Some("AXIS:SHIFT"),
        help: "Shift along an axis, and wrap round at its end: 0:-3",
        parse: roll,
    },
    Flag {
        name: "fftshift",
        value: Some("AXES"),
        help: "Move the zero frequency of these axes to the middle: all",
        parse: |text, axis, _| axes_or_all(text, axis).map(Step::FftShift),
    },
    Flag {
        name: "ifftshift",
        value: Some("AXES"),
        help: "Undo --fftshift",
        parse: |text, axis, _| axes_or_all(text, axis).map(Step::IfftShift),
    },
    Flag {
        name: "digit-reverse",
        value: Some("AXIS:RADICES"),
        help: "Reorder an axis for a mixed-radix FFT: 1:8,5,3",
        parse: |text, axis, _| {
            with_lengths(text, axis, "AXIS:RADICES, as in 1:8,5,3")
                .map(|(axis, radices)| Step::DigitReverse { axis, radices })
        },
    },
    Flag {
        name: "reshape",
        value: Some("SHAPE"),
        help: "Give the elements another shape, in row-major order: -1,384",
        parse: |text, _, _| Ok(Step::Reshape { shape: list(text, length)?, order: Order::C }),
    },
    Flag {
        name: "ravel",
        value: None,
        help: "Put all elements on one axis, in row-major order",
        parse: |_, _, _| Ok(Step::Reshape { shape: vec![-1], order: Order::C }),
    },
    Flag {
        name: "squeeze",
        value: Some("AXES"),
        help: "Remove these axes of length one: all",
        parse: |text, axis, _| axes_or_all(text, axis).map(Step::Squeeze),
    },
    Flag {
        name: "expand-dims",
        value: Some("AXES"),
        help: "Add axes of length one at these places: 0",
        parse: |text, _, _| {
            list(text, |own| number(own, "a place, such as 0 or -1")).map(Step::ExpandDims)
        },
    },
    Flag {
        name: REARRANGE,
        value: Some("PATTERN"),
        help: "Split, reorder and merge axes as einops does: '(h d) i -> d h i'",
        parse: |text, _, _| Ok(Step::Rearrange { pattern: text.to_owned(), sizes: Vec::new() }),
    },
    Flag {
        name: "broadcast",
        value: Some("SHAPE"),
        help: "Repeat the array to this shape, as NumPy broadcasts: 8,32,48",
        parse: |text, _, _| list(text, length).map(Step::Broadcast),
    },
    Flag {
        name: "tile",
        value: Some("REPS"),
        help: "Lay the array so many times end to end along each of the last axes: 2,3",
        parse: |text, _, _| list(text, length).map(Step::Tile),
    },
    Flag {
        name: "repeat",
        value: Some("AXIS:COUNT"),
        help: "Repeat each position of an axis, by one count or by its own: 0:2",
        parse: |text, axis, _| {
            if text.contains('@') || text.matches(':').count() > 1 {
                return Err(expected(
                    "one axis and its counts, as in 0:2; give --repeat for each axis",
                ));
            }
            with_lengths(text, axis, "AXIS:COUNT, as in 0:2")
                .map(|(axis, counts)| Step::Repeat { counts, axis: Some(axis) })
        },
    },
    Flag {
        name: "windows",
        value: Some("AXIS:SIZE[:STEP]"),
        help: "Slide a window along an axis, and put it on a new last axis: 0:64:16",
        parse: windows,
    },
    Flag {
        name: PAD,
        value: Some("WIDTHS"),
        help: "Add margins, as BEFORE:AFTER for each axis or one for all: 0:0,8:8,8:8, or y=8:8",
        parse: pad,
    },
    Flag {
        name: "cast",
        value: Some("TYPE"),
        help: "Convert the elements: float16, '>i2'",
        parse: |text, _, _| Ok(Step::Cast(text.parse()?)),
    },
    Flag {
        name: "conj",
        value: None,
        help: "Negate imaginary parts",
        parse: |_, _, _| Ok(Step::Conj),
    },
    Flag {
        name: "affine",
        value: Some("[AXIS:]SCALES:OFFSETS"),
        help: "Compute x * scale + offset on floats: 1/255:0, or 0:0.5,0.25,2:0,0,-1",
        parse: affine,
    },
    Flag {
        name: "clip",
        value: Some("LOW:HIGH"),
        help: "Limit the values to a range, of which one end may be left out: 0:255",
        parse: clip,
    },
    Flag {
        name: "round",
        value: None,
        help: "Round to whole numbers, and a half to the even one",
        parse: |_, _, _| Ok(Step::Round(0)),
    },
    Flag {
        name: "round-to",
        value: Some("DECIMALS"),
        help: "Round to so many decimals: 2",
        parse: |text, _, _| number(text, "a number of decimals, such as 2").map(Step::Round),
    },
    Flag {
        name: "view",
        value: Some("TYPE"),
        help: "Take the bytes for another type; the last axis follows its size: int32",
        parse: |text, _, _| Ok(Step::View(text.parse()?)),
    },
    Flag {
        name: "real",
        value: None,
        help: "Take the real parts",
        parse: |_, _, _| Ok(Step::Real),
    },
    Flag {
        name: "imag",
        value: None,
        help: "Take the imaginary parts",
        parse: |_, _, _| Ok(Step::Imag),
    },
    Flag {
        name: "unpack",
        value: Some("BITS[:signed]"),
        help: "Split integers into fields of 1, 2 or 4 bits along the last axis, the lowest first: 4",
        parse: unpack,
    },
    Flag {
        name: "pack",
        value: Some("BITS"),
        help: "Pack the low 1, 2 or 4 bits of integers into bytes, along the last axis: 4",
        parse: |text, _, _| bits(text).map(Step::Pack),
    },
];

fn expected(form: &str) -> Failure {
    Failure::usage(format_args!("expected {form}"))
}

fn axes_or_all(text: &str, axis: Axis<'_>) -> Result<Option<Vec<isize>>> {
    if text.trim().eq_ignore_ascii_case("all") { Ok(None) } else { list(text, axis).map(Some) }
}

fn two_axes(text: &str, axis: Axis<'_>) -> Result<[isize; 2]> {
    list(text, axis)?.try_into().map_err(|_| expected("two axes, as in 0,1"))
}

/// `NUMBER[:AXIS,AXIS]`.
fn in_plane(text: &str, axis: Axis<'_>, wanted: &str) -> Result<(isize, [isize; 2])> {
    let (amount, axes) = text.split_once(':').unwrap_or((text, "0,1"));
    Ok((number(amount, wanted)?, two_axes(axes, axis)?))
}

/// `AXIS:LENGTH,LENGTH`.
fn with_lengths(text: &str, axis: Axis<'_>, form: &str) -> Result<(isize, Vec<usize>)> {
    let (own, lengths) = text.split_once(':').ok_or_else(|| expected(form))?;
    Ok((axis(own)?, list(lengths, length)?))
}

/// The lists between the colons of a value for several axes. That may be written `0,1:5,6` or, an
/// axis at a time, `0:5,1:6`.
fn columns(text: &str) -> Vec<String> {
    fn row(text: &str) -> Result<Vec<&str>> {
        let is_cell =
            |cell| if values::is_name(cell) { Ok(cell) } else { values::axis(cell).map(|_| cell) };
        text.split(':').map(is_cell).collect()
    }
    let rows = list(text, row).unwrap_or_default();
    let count = rows.first().map_or(0, Vec::len);
    if count < 2 || rows.iter().any(|row| row.len() != count) {
        return text.split(':').map(str::to_owned).collect();
    }
    (0..count)
        .map(|column| rows.iter().map(|row| row[column]).collect::<Vec<_>>().join(","))
        .collect()
}

/// `AXES:VALUES`.
fn by_axis(
    text: &str,
    axis: Axis<'_>,
    form: &str,
    value: Axis<'_>,
) -> Result<(Vec<isize>, Vec<isize>)> {
    let [axes, values] = &columns(text)[..] else { return Err(expected(form)) };
    Ok((list(axes, axis)?, list(values, value)?))
}

pub(super) fn one_index(text: &str, load: Load<'_>) -> Result<Index> {
    let only = <[Index; 1]>::try_from(Index::parse_key(text, load)?);
    only.map(|[index]| index).map_err(|_| expected("one index; write a list as [3,0]"))
}

/// `AXIS:INDEX`.
fn on_axis(text: &str, axis: Axis<'_>, load: Load<'_>) -> Result<(Option<isize>, Index)> {
    let (own, index) =
        text.split_once(':').ok_or_else(|| expected("AXIS:INDEX, as in 0:@rows.npy"))?;
    Ok((Some(axis(own)?), one_index(index, load)?))
}

fn roll(text: &str, axis: Axis<'_>, _: Load<'_>) -> Result<Step> {
    let (axes, shifts) =
        by_axis(text, axis, "AXIS:SHIFT, as in 0:-3", &|text| number(text, "a shift, such as -3"))?;
    Ok(Step::Roll { shifts, axes: Some(axes) })
}

fn windows(text: &str, axis: Axis<'_>, _: Load<'_>) -> Result<Step> {
    let columns = columns(text);
    let (axes, sizes, steps) = match &columns[..] {
        [axes, sizes] => (axes, sizes, "1"),
        [axes, sizes, steps] => (axes, sizes, &**steps),
        _ => return Err(expected("AXIS:SIZE or AXIS:SIZE:STEP, as in 0:64:16")),
    };
    Ok(Step::Windows {
        axes: list(axes, axis)?,
        sizes: list(sizes, length)?,
        steps: list(steps, length)?,
    })
}

/// `((1, 2), (0, 0))`, or the same in square brackets.
fn numpy_pairs(text: &str) -> Option<Vec<[usize; 2]>> {
    let lists = text.replace('(', "[").replace(')', "]").split_whitespace().collect::<String>();
    serde_json::from_str(&lists.replace(",]", "]")).ok().filter(|all: &Vec<_>| !all.is_empty())
}

fn pad(text: &str, _: Axis<'_>, _: Load<'_>) -> Result<Step> {
    let width = |text| number(text, "a width, such as 8 or 0:8");
    let margins = |text| {
        let (before, after) = str::split_once(text, ':').unwrap_or((text, text));
        Ok([width(before)?, width(after)?])
    };
    if let Some(widths) = numpy_pairs(text) {
        return Ok(Step::Pad { widths, mode: Pad::ZERO });
    }
    let widths: Vec<[usize; 2]> = list(text, margins)?;
    // To NumPy, two numbers are the widths before and after.
    if let [[a, _], [b, _]] = widths[..]
        && a != b
        && !text.contains(':')
    {
        let forms = format!("{a}:{b} for before and after, or {a}:{a},{b}:{b} for two axes");
        return Err(expected(&forms));
    }
    Ok(Step::Pad { widths, mode: Pad::ZERO })
}

fn affine(text: &str, axis: Axis<'_>, _: Load<'_>) -> Result<Step> {
    let (axis, scales, offsets) = match text.split(':').collect::<Vec<_>>()[..] {
        [scales, offsets] => (None, scales, offsets),
        [own, scales, offsets] => (Some(axis(own)?), scales, offsets),
        _ => return Err(expected("[AXIS:]SCALES:OFFSETS, as in 1/255:0")),
    };
    let (scales, offsets) = (list(scales, values::factor)?, list(offsets, values::factor)?);
    if axis.is_none() && (scales.len(), offsets.len()) != (1, 1) {
        return Err(Failure::usage("a list of factors needs its axis: AXIS:SCALES:OFFSETS"));
    }
    Ok(Step::Affine { axis, scales, offsets })
}

fn clip(text: &str, _: Axis<'_>, _: Load<'_>) -> Result<Step> {
    let form = || expected("LOW:HIGH, as in 0:255 or 0:");
    let bound = |text: &str| match text.trim() {
        "" => Ok(None),
        text if text.contains('/') => values::factor(text).map(|value| Some(value.into())),
        text => number(text, "a bound, such as 255 or -0.5").map(Some),
    };
    let (low, high) = text.split_once(':').ok_or_else(form)?;
    let ends = [low, high].map(|end| values::factor(end).ok());
    match (bound(low)?, bound(high)?, ends) {
        (None, None, _) => Err(form()),
        (_, _, [Some(low), Some(high)]) if low > high => {
            Err(expected("a LOW that is not above HIGH"))
        }
        (min, max, _) => Ok(Step::Clip { min, max }),
    }
}

fn bits(text: &str) -> Result<usize> {
    text.trim()
        .parse()
        .ok()
        .filter(|bits| [1, 2, 4].contains(bits))
        .ok_or_else(|| expected("1, 2 or 4 bits"))
}

fn unpack(text: &str, _: Axis<'_>, _: Load<'_>) -> Result<Step> {
    let (count, sign) = text.split_once(':').unwrap_or((text, "unsigned"));
    match &*sign.trim().to_ascii_lowercase() {
        sign @ ("signed" | "unsigned") => {
            Ok(Step::Unpack { bits: bits(count)?, signed: sign == "signed" })
        }
        _ => Err(expected("BITS or BITS:signed, as in 4:signed")),
    }
}
