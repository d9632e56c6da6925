//! Which family each kind of layout gets.
