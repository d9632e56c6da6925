//! What an x86-64 processor says of itself.

use std::arch::x86_64::{__cpuid, __cpuid_count};

/// Proof that the processor has AVX2, and the extensions that came with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HasAvx2(());

impl HasAvx2 {
    pub fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("f16c")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt");
        present.then_some(Self(()))
    }

    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,f16c,bmi1,popcnt")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` exists, so `detect` found these features.
        unsafe { enabled(body) }
    }
}

/// Reads the cache descriptors, which Intel keeps in leaf 4 and AMD in leaf 0x8000001d.
pub(super) fn cache_sizes() -> Option<[usize; 3]> {
    const INSTRUCTIONS: u32 = 2;
    [4, 0x8000_001d].into_iter().filter(|&leaf| __cpuid(leaf & 0x8000_0000).eax >= leaf).find_map(
        |leaf| {
            let mut sizes = [0; 3];
            for cache in (0..8)
                .map(|index| __cpuid_count(leaf, index))
                .take_while(|cache| cache.eax & 31 != 0)
            {
                let fields =
                    [cache.ebx >> 22, cache.ebx >> 12 & 0x3ff, cache.ebx & 0xfff, cache.ecx];
                let level = (cache.eax >> 5 & 7) as usize;
                if cache.eax & 31 != INSTRUCTIONS && (1..=3).contains(&level) {
                    sizes[level - 1] = fields
                        .iter()
                        .fold(1, |size: usize, &field| size.saturating_mul(field as usize + 1));
                }
            }
            (!sizes.contains(&0)).then_some(sizes)
        },
    )
}

/// Proof that the processor has AVX-512 with its byte permutes. The processors that came before
/// those slow down for 512-bit instructions, and are better off with AVX2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HasAvx512 {
    pub avx2: HasAvx2,
    proof: (),
}

impl HasAvx512 {
    pub fn detect(avx2: HasAvx2) -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2");
        present.then_some(Self { avx2, proof: () })
    }

    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,f16c,bmi1,popcnt")]
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` exists, so both `detect`s found their features.
        unsafe { enabled(body) }
    }
}
