//! Reading any header that NumPy has written, and writing the one that it writes now.

use std::io::Read;

use restride::Order;

use crate::error::ErrorKind;
use crate::formats::descr::literal::Literal;
use crate::formats::descr::{Descr, literal, numpy};
use crate::limits;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// The data starts at a multiple of this.
pub(crate) const ALIGNMENT: usize = 64;
/// NumPy leaves room for the outermost length to grow to this many digits.
const GROWTH_DIGITS: usize = 21;

/// All that a file says of its array.
#[derive(Debug, PartialEq)]
pub(crate) struct Header {
    pub descr: Descr,
    pub shape: Vec<usize>,
    pub order: Order,
}

impl Header {
    /// Reads a header, and gives the offset of the data that follows it.
    pub fn read(reader: &mut impl Read) -> Result<(Self, u64), ErrorKind> {
        check_magic(&read_up_to(reader, MAGIC.len())?)?;
        let version = read_exactly(reader, 2)?;
        let (major @ 1..=3, 0) = (version[0], version[1]) else {
            let reason = format!(".npy version {}.{} is not 1, 2 or 3", version[0], version[1]);
            return Err(ErrorKind::Unsupported(reason));
        };
        let len = read_exactly(reader, length_bytes(major))?;
        let len = len.iter().rev().fold(0, |len, &byte| len << 8 | usize::from(byte));
        check_len(len)?;
        let bytes = read_exactly(reader, len)?;
        let text = match major {
            3 => String::from_utf8(bytes).map_err(|_| ErrorKind::bad_header("it is not UTF-8"))?,
            _ => bytes.into_iter().map(char::from).collect(),
        };
        Ok((Self::parse(&text)?, (prefix_bytes(major) + len) as u64))
    }

    fn parse(text: &str) -> Result<Self, ErrorKind> {
        let (mut descr, mut order, mut shape) = (None, None, None);
        for (key, value) in literal::dictionary(text)? {
            let refuse = |reason| {
                let (key, value) = (key.to_string(), value.to_string());
                ErrorKind::bad_header(format_args!("{key:.80}: {value:.80} {reason}"))
            };
            match key {
                Literal::Str { text: "descr", .. } => descr = Some(numpy::from_literal(&value)?),
                Literal::Str { text: "fortran_order", .. } => match value {
                    Literal::Bool(fortran) => {
                        order = Some(if fortran { Order::F } else { Order::C })
                    }
                    _ => return Err(refuse("is not True or False")),
                },
                Literal::Str { text: "shape", .. } => {
                    shape = Some(value.to_shape().ok_or_else(|| refuse("is not a shape"))?);
                }
                _ => return Err(refuse("is an unknown entry")),
            }
        }
        let missing = |key| ErrorKind::bad_header(format_args!("'{key}' is missing"));
        Ok(Self {
            descr: descr.ok_or_else(|| missing("descr"))?,
            order: order.ok_or_else(|| missing("fortran_order"))?,
            shape: shape.ok_or_else(|| missing("shape"))?,
        })
    }

    /// The bytes that `numpy.save` writes: the oldest version that can hold the header.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ErrorKind> {
        let text = self.to_text(self.descr.numpy().ok_or_else(|| self.descr.no_place_in("NumPy"))?);
        // A header that would end on the boundary gets a whole block of padding.
        let end = |major, len: usize| (prefix_bytes(major) + len + 2).next_multiple_of(ALIGNMENT);
        let latin1: Option<Vec<u8>> = text.chars().map(|next| next.try_into().ok()).collect();
        let (major, text) = match latin1 {
            Some(text) if u16::try_from(end(1, text.len()) - prefix_bytes(1)).is_ok() => (1, text),
            Some(text) => (2, text),
            None => (3, text.into_bytes()),
        };
        let end = end(major, text.len());
        let len = end - prefix_bytes(major);
        check_len(len)?;
        let len = len.to_le_bytes();
        let mut bytes = [MAGIC, &[major, 0], &len[..length_bytes(major)], &text].concat();
        bytes.resize(end - 1, b' ');
        bytes.push(b'\n');
        Ok(bytes)
    }

    fn to_text(&self, descr: &str) -> String {
        // Where the two orders agree, NumPy says C.
        let orders_differ =
            !self.shape.contains(&0) && self.shape.iter().filter(|&&len| len > 1).count() > 1;
        let fortran = self.order == Order::F && orders_differ;
        let outermost = if fortran { self.shape.last() } else { self.shape.first() };
        format!(
            "{{'descr': {descr}, 'fortran_order': {}, 'shape': {}, }}{}",
            Literal::Bool(fortran),
            Literal::of_shape(&self.shape),
            " ".repeat(outermost.map_or(0, |len| GROWTH_DIGITS - len.to_string().len())),
        )
    }
}

/// The width of the field that holds the text's length.
fn length_bytes(major: u8) -> usize {
    if major == 1 { 2 } else { 4 }
}

/// The bytes before the text: magic, version and length.
fn prefix_bytes(major: u8) -> usize {
    MAGIC.len() + 2 + length_bytes(major)
}

fn check_len(len: usize) -> Result<(), ErrorKind> {
    limits::check(len as u64, "bytes of header", limits::NPY_HEADER_BYTES)
}

fn check_magic(start: &[u8]) -> Result<(), ErrorKind> {
    // If the file ends inside the magic string, the next read says so.
    if MAGIC.starts_with(start) {
        return Ok(());
    }
    Err(ErrorKind::Malformed("not a .npy file: wrong magic number".to_owned()))
}

/// Allocates only for the bytes that are really there.
fn read_up_to(reader: &mut impl Read, len: usize) -> Result<Vec<u8>, ErrorKind> {
    let mut bytes = Vec::new();
    reader.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_exactly(reader: &mut impl Read, len: usize) -> Result<Vec<u8>, ErrorKind> {
    let bytes = read_up_to(reader, len)?;
    if bytes.len() < len {
        return Err(ErrorKind::Malformed("truncated: the file ends in its header".to_owned()));
    }
    Ok(bytes)
}
