//! What is known of an open file once its headers have been read, whatever its format.
//!
//! | file | job |
//! |---|---|
//! | `entry`, `chunked`, `names`, `listing` | what a driver finds in the headers |
//! | `file`, `stored`, `view` | a file, one of its arrays, and steps on that |
//! | `axes`, `positions` | where a view's axes come from |
//! | `parts` | the arrays that a join reaches |

pub(crate) mod axes;
pub(crate) mod chunked;
pub(crate) mod entry;
pub(crate) mod file;
pub(crate) mod listing;
pub(crate) mod names;
pub(crate) mod parts;
pub(crate) mod positions;
pub(crate) mod stored;
pub(crate) mod view;
