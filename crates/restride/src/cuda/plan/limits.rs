//! The sizes at which the planner changes its mind. Tests lower them, to reach every path with
//! small arrays.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limits {
    /// Positions below this, and offsets below twice this, take 32 bits. Division by a magic
    /// number needs the spare bit.
    pub narrow: usize,
    /// The bytes from which a job is worth the tables that tiles need.
    pub worth_tiling: usize,
    /// The bytes from which a job may take a second launch, of a few microseconds.
    pub worth_cutting: usize,
    /// The eight-byte words that a launch can pass.
    pub argument_words: usize,
}

impl Limits {
    pub const REAL: Self = Self {
        narrow: 1 << 31,
        worth_tiling: 256 << 10,
        worth_cutting: 8 << 20,
        argument_words: 512,
    };

    pub fn current() -> Self {
        #[cfg(test)]
        return PRETENDED.get();
        #[cfg(not(test))]
        Self::REAL
    }

    /// Runs with these limits on this thread.
    #[cfg(test)]
    pub fn pretend<R>(self, run: impl FnOnce() -> R) -> R {
        let before = PRETENDED.replace(self);
        let result = run();
        PRETENDED.set(before);
        result
    }
}

#[cfg(test)]
thread_local! {
    static PRETENDED: std::cell::Cell<Limits> = const { std::cell::Cell::new(Limits::REAL) };
}
