//! The instruction sets that there are kernels for.

use std::fmt;

#[cfg(target_arch = "x86_64")]
use super::x86::{HasAvx2, HasAvx512};

/// An instruction set that this processor has. Only [`Isa::all`] makes one that is not portable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Isa {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(HasAvx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(HasAvx512),
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Isa {
    /// Every instruction set that this processor has, the best last.
    pub fn all() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let vectors = {
            let avx2 = HasAvx2::detect();
            [avx2.map(Self::Avx2), avx2.and_then(HasAvx512::detect).map(Self::Avx512)]
        };
        #[cfg(target_arch = "aarch64")]
        let vectors = [cfg!(target_feature = "neon").then_some(Self::Neon)];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let vectors = [None];
        std::iter::once(Self::Portable).chain(vectors.into_iter().flatten()).collect()
    }

    pub fn best() -> Self {
        Self::all().pop().unwrap_or(Self::Portable)
    }

    /// The same, without registers of a whole line.
    pub fn narrow(self) -> Self {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(present) => Self::Avx2(present.avx2),
            _ => self,
        }
    }

    /// The bytes of the first three levels of data cache, where the processor tells them.
    pub fn cache_sizes() -> Option<[usize; 3]> {
        #[cfg(target_arch = "x86_64")]
        return super::x86::cache_sizes();
        #[cfg(not(target_arch = "x86_64"))]
        None
    }

    pub fn shuffles(self) -> bool {
        self != Self::Portable
    }

    /// Whether one instruction loads or stores any chosen bytes of a line.
    pub fn masks_lines(self) -> bool {
        self != self.narrow()
    }

    /// Whether it has stores that pass the caches by.
    pub fn streams(self) -> bool {
        cfg!(target_arch = "x86_64") && self != Self::Portable
    }

    /// Like [`Self::compiled`], with the widest registers.
    #[inline(always)]
    pub fn compiled_widest<R>(self, body: impl FnOnce() -> R) -> R {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(present) => present.run(body),
            _ => self.compiled(body),
        }
    }

    /// Runs an `#[inline(always)]` closure with its loops vectorised for this instruction set.
    #[inline(always)]
    pub fn compiled<R>(self, body: impl FnOnce() -> R) -> R {
        match self.narrow() {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(present) => present.run(body),
            _ => body(),
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "aarch64")]
            Self::Neon => "NEON",
        })
    }
}
