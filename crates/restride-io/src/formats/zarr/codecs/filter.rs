//! The filters of numcodecs. Each takes the bytes that it is given as elements of its own type,
//! whatever the array's type is.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use restride::{Chain, DType, DynView, DynViewMut, Order};
use serde_json::Value;

use super::numeric::Numeric;
use super::{identified, invalid, numeric, too_long};
use crate::formats::descr::numpy;
use crate::formats::zarr::element::utf32;

#[derive(Debug)]
pub(in crate::formats::zarr) enum Filter {
    Numeric(Numeric),
    /// The first bytes of all the elements of this width, then their second bytes, and so on.
    Shuffle(usize),
    /// A byte that counts the unused bits at the end, and then a bit for each bool.
    PackBits,
    /// Strings of `width` bytes, as their places in a list, from 1 on. Any other number is "".
    Categorize {
        codes: DType,
        width: usize,
        labels: Vec<Vec<u8>>,
    },
    Base64,
}

impl Filter {
    pub fn of(codec: &Value, element: DType) -> Option<Self> {
        match identified(codec) {
            ("shuffle", given) => {
                let width = match &given["elementsize"] {
                    Value::Null => element.size(),
                    width => width.as_i64()?.max(1).try_into().ok()?,
                };
                Some(Self::Shuffle(width))
            }
            ("packbits", _) => Some(Self::PackBits),
            ("categorize", given) => Self::categorize(given),
            ("base64", _) => Some(Self::Base64),
            (id, given) => Numeric::of(id, given, element).map(Self::Numeric),
        }
    }

    fn categorize(given: &Value) -> Option<Self> {
        let code = given["dtype"].as_str().filter(|code| code.get(1..2) == Some("U"))?;
        let width = numpy::parse_descr(code).ok()?.dtype()?.size();
        let codes = numeric::number_type(&given["astype"], DType::U8)?;
        let label = |label: &Value| {
            let units = label.as_str()?.chars().take(width / 4);
            Some(utf32(units, code.starts_with('>')))
        };
        let labels = given["labels"].as_array()?.iter().map(label).collect::<Option<_>>()?;
        (codes.is_integer() && width > 0).then_some(Self::Categorize { codes, width, labels })
    }

    /// The length that so many bytes have when they are encoded.
    pub fn encoded_len(&self, bytes: usize) -> usize {
        match self {
            Self::Numeric(Numeric { decoded, encoded, .. }) => {
                (bytes / decoded.size()).saturating_mul(encoded.size())
            }
            Self::Shuffle(_) => bytes,
            Self::PackBits => 1 + bytes.div_ceil(8),
            Self::Categorize { codes, width, .. } => (bytes / width).saturating_mul(codes.size()),
            Self::Base64 => bytes.div_ceil(3).saturating_mul(4),
        }
    }

    /// Returns how many bytes it has decoded. It is an error if there are more than fit.
    pub fn decode(&self, encoded: &[u8], decoded: &mut [u8]) -> io::Result<usize> {
        let count = |width: usize| match encoded.len() % width {
            0 => Ok(encoded.len() / width),
            _ => Err(invalid(format!("it has no whole number of elements of {width} bytes"))),
        };
        match self {
            Self::Numeric(numeric) => {
                let len = count(numeric.encoded.size())?.saturating_mul(numeric.decoded.size());
                fill(decoded, len, |decoded| numeric.decode(encoded, decoded))
            }
            &Self::Shuffle(width) => {
                let count = count(width)?;
                fill(decoded, encoded.len(), |decoded| {
                    let bytes = |order| Chain::new(DType::U8, [count, width], order);
                    DynView::new(encoded, bytes(Order::F)?)?
                        .copy_into(&mut DynViewMut::new(decoded, bytes(Order::C)?)?)
                })
            }
            Self::PackBits => {
                let (&unused, bits) = encoded.split_first().unwrap_or((&u8::MAX, &[]));
                let len = bits.len().saturating_mul(8).checked_sub(unused.into());
                fill(decoded, len.ok_or_else(|| invalid("it is cut short"))?, |decoded| {
                    for (bools, byte) in decoded.chunks_mut(8).zip(bits) {
                        bools
                            .iter_mut()
                            .zip((0..8).rev())
                            .for_each(|(it, at)| *it = byte >> at & 1);
                    }
                    Ok(())
                })
            }
            Self::Categorize { codes, width, labels } => {
                fill(decoded, count(codes.size())?.saturating_mul(*width), |decoded| {
                    decoded.fill(0);
                    let mut strings = decoded.chunks_mut(*width);
                    numeric::in_blocks(encoded, *codes, DType::U64, |block| {
                        for (&code, string) in block.as_chunks().0.iter().zip(&mut strings) {
                            let place = usize::try_from(u64::from_ne_bytes(code).wrapping_sub(1));
                            if let Some(label) = place.ok().and_then(|place| labels.get(place)) {
                                string[..label.len()].copy_from_slice(label);
                            }
                        }
                        Ok(())
                    })
                })
            }
            Self::Base64 => BASE64_STANDARD.decode_slice(encoded, decoded).map_err(invalid),
        }
    }
}

/// Has `write` fill the first `len` bytes of a buffer, if it has so many.
fn fill(
    buffer: &mut [u8],
    len: usize,
    write: impl FnOnce(&mut [u8]) -> restride::Result<()>,
) -> io::Result<usize> {
    let most = buffer.len();
    write(buffer.get_mut(..len).ok_or_else(|| too_long(most))?).map(|()| len).map_err(invalid)
}
