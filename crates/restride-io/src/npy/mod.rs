//! NumPy's .npy format: a magic string, a version, a Python dictionary, and then the elements.

#![forbid(unsafe_code)]

mod descr;
mod header;
mod literal;
#[cfg(test)]
mod tests;

pub use self::descr::Descr;
pub(crate) use self::header::Header;
