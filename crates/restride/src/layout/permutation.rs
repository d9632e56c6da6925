/// A permutation.
pub struct Permutation;
