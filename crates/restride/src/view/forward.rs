//! What every view and array tells of its chain.

/// The type needs a `chain` method.
macro_rules! accessors {
    () => {
        /// The length of each axis.
        #[inline]
        pub fn shape(&self) -> &[usize] {
            self.chain().shape()
        }

        /// The number of axes.
        #[inline]
        pub fn rank(&self) -> usize {
            self.chain().rank()
        }

        /// The number of elements.
        #[inline]
        pub fn size(&self) -> usize {
            self.chain().size()
        }

        /// The type of the elements.
        #[inline]
        pub fn dtype(&self) -> $crate::DType {
            self.chain().dtype()
        }
    };
}

pub(crate) use accessors;
