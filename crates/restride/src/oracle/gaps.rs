//! Catching a store between a destination's elements, even of the value that was there.
//!
//! A kernel that loads a vector, blends its elements in and stores it all leaves no trace, unless
//! another thread writes to the gaps in between. Here that always happens. The destination's pages
//! are closed, so each instruction that touches them faults. It is let through as a single step,
//! after which the gaps are checked and given a new value.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

use libc::{PROT_NONE, PROT_READ, PROT_WRITE, REG_EFL, SIGSEGV, SIGTRAP};

use super::aim::Aim;
use super::case::Use;
use super::dice::Dice;
use super::families;
use super::memory::{Buffer, Place};
use super::model::Model;
use super::runner::search;
use super::step::{Step, Stepping};
use super::writing::{self, Write};
use crate::{DynView, DynViewMut, with_threads};

/// The processor's flag for a trap after the next instruction.
const SINGLE_STEP: i64 = 1 << 8;
/// The bytes on each side of a buffer that count as gaps: the widest store.
const MARGIN: usize = 64;

struct Watch {
    pages: *mut [u8],
    /// The aligned words that have gaps, and which of their bits those are.
    gaps: Vec<(*mut u64, u64)>,
    /// What every byte of the gaps holds now.
    value: u8,
    written: bool,
    displaced: libc::sigaction,
}

static WATCH: AtomicPtr<Watch> = AtomicPtr::new(ptr::null_mut());

impl Watch {
    /// # Safety
    ///
    /// The pages must be mapped.
    unsafe fn protect(&self, protection: c_int) {
        // SAFETY: the caller's contract.
        assert_eq!(unsafe { libc::mprotect(self.pages.cast(), self.pages.len(), protection) }, 0);
    }

    /// Gives the gaps a new value, and says whether any had lost the old one.
    ///
    /// # Safety
    ///
    /// The pages must be open.
    unsafe fn renew(&mut self) -> bool {
        let [old, new] = [self.value, self.value.wrapping_add(1)];
        let (mut lost, [old_word, new_word]) = (0, [old, new].map(|v| u64::from_ne_bytes([v; 8])));
        for &(word, bits) in &self.gaps {
            // SAFETY: the word lies in the pages.
            unsafe {
                lost |= (*word ^ old_word) & bits;
                *word = *word & !bits | new_word & bits;
            }
        }
        self.value = new;
        lost != 0
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: this is installed only while `WATCH` is set and its pages are mapped. The system
    // passes the fault's description, and the registers that the thread will resume with.
    unsafe {
        let watch = &mut *WATCH.load(Ordering::Acquire);
        let flags = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[REG_EFL as usize];
        if signal == SIGTRAP {
            *flags &= !SINGLE_STEP;
            watch.written |= watch.renew();
            watch.protect(PROT_NONE);
        } else if (*info).si_addr().addr().wrapping_sub(watch.pages.addr()) < watch.pages.len() {
            *flags |= SINGLE_STEP;
            watch.protect(PROT_READ | PROT_WRITE);
        } else {
            // A real fault, which happens again and ends the process as usual.
            libc::sigaction(SIGSEGV, &watch.displaced, ptr::null_mut());
        }
    }
}

/// Whether `write`, given the buffer's start, stores outside the `width` bytes at each of `origins`.
/// It must keep to this thread. The other bytes are as before afterwards.
fn writes_gaps(
    buffer: &mut Buffer,
    (origins, width): (&[usize], usize),
    write: impl FnOnce(*mut u8),
) -> bool {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let (pages, range) = buffer.in_pages();
    let mut is_gap = vec![0u8; pages.len()];
    is_gap[range.start.saturating_sub(MARGIN)..pages.len().min(range.end + MARGIN)].fill(!0);
    origins.iter().for_each(|&at| is_gap[range.start + at..][..width].fill(0));
    let before = pages.to_vec();

    let pages = ptr::from_mut(pages);
    let words = is_gap.as_chunks().0.iter().map(|&bits| u64::from_ne_bytes(bits)).enumerate();
    let gaps = words.filter(|&(_, bits)| bits != 0);
    let gaps = gaps.map(|(at, bits)| (pages.cast::<u64>().wrapping_add(at), bits)).collect();
    // SAFETY: zeros are a valid `sigaction`. The pages are the buffer's, which is borrowed, and the
    // watch outlives the handlers. While those run, this thread is stopped inside `write`.
    unsafe {
        let watch = &mut Watch { pages, gaps, value: 0, written: false, displaced: mem::zeroed() };
        let watch = ptr::from_mut(watch);
        WATCH.store(watch, Ordering::Release);
        let [mut ours, mut on_trap]: [libc::sigaction; 2] = mem::zeroed();
        (ours.sa_sigaction, ours.sa_flags) = (handle as *const () as usize, libc::SA_SIGINFO);
        libc::sigaction(SIGTRAP, &ours, &mut on_trap);
        libc::sigaction(SIGSEGV, &ours, &raw mut (*watch).displaced);
        (*watch).renew();
        (*watch).protect(PROT_NONE);
        let outcome = catch_unwind(AssertUnwindSafe(|| write(pages.cast::<u8>().add(range.start))));
        (*watch).protect(PROT_READ | PROT_WRITE);
        libc::sigaction(SIGSEGV, &(*watch).displaced, ptr::null_mut());
        libc::sigaction(SIGTRAP, &on_trap, ptr::null_mut());
        outcome.unwrap_or_else(|panic| resume_unwind(panic));

        for (at, _) in is_gap.iter().enumerate().filter(|&(_, &bits)| bits != 0) {
            (*pages)[at] = before[at];
        }
        (*watch).written
    }
}

#[test]
fn a_store_of_the_same_value_is_caught() {
    let (mut buffer, elements) = (Buffer::new(4, Place::PastLine(0)), (&[0, 2][..], 1));
    // SAFETY: these are bytes of the buffer, which is aligned.
    let exact = |to: *mut u8| unsafe { [0, 2].into_iter().for_each(|at| to.add(at).write(7)) };
    // SAFETY: as above.
    let blended = |to: *mut u8| unsafe {
        let word = to.cast::<u32>();
        word.write_volatile(std::hint::black_box(word.read_volatile()) | 0x0008_0008);
    };
    assert!(!writes_gaps(&mut buffer, elements, exact));
    assert!(writes_gaps(&mut buffer, elements, blended));
    assert_eq!([buffer[0], buffer[2]], [15, 15]);
    assert!(buffer.is_fenced());
}

#[test]
fn no_kernel_stores_between_the_elements() {
    /// Each access costs two signals.
    fn small(_: usize, dice: &mut Dice) -> (Vec<usize>, Vec<Step>) {
        families::any(dice.pick(&[300, 300, 1200]), dice)
    }
    search(150, Aim::large(small, Use::Write), |case, dice, report| {
        writing::check_by(case, dice, report, |write, from, source, target, _| {
            let origins = Model::read(&case.storage, target).steps(&case.steps).origins;
            let (source, chain) = (DynView::new(source, from.chain()?)?, case.storage.chain()?);
            let run = |start: *mut u8| {
                // SAFETY: the chain is the storage's, and this is the start of its buffer.
                let mut view = unsafe { DynViewMut::from_raw(start, chain) }?.steps(&case.steps)?;
                if write == Write::Add { view.add(&source) } else { view.assign(&source) }
            };
            let mut outcome = Ok(());
            let elements = (&origins[..], case.dtype.size());
            if writes_gaps(target, elements, |start| outcome = with_threads(1, || run(start))) {
                Err("a byte between the elements was stored to")?;
            }
            Ok(outcome?)
        })
    });
}
