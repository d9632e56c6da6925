//! The driver and the compiler, behind safe handles. Both libraries are loaded on first use.

mod cache;
mod capture;
mod device;
mod driver;
mod memory;
pub(super) mod nvrtc;
mod staging;
mod stream;

pub(super) use self::capture::Graph;
pub(super) use self::device::{Grid, Text};
pub(super) use self::memory::{Buffer, SharedBuffer};
pub use self::memory::{device_of, on_out_of_memory};
pub(super) use self::staging::{Download, PIECE};
pub use self::stream::Stream;

/// Declares a table of C functions that return a status, and how to fill it from a library.
macro_rules! functions {
    ($table:ident { $($name:ident($($argument:ty),*) $(-> $result:ty)?;)* }) => {
        #[expect(non_snake_case, reason = "these are the library's own names")]
        pub(super) struct $table {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> functions!(@result $($result)?),)*
            _library: libloading::Library,
        }

        impl $table {
            /// Loads the first of `paths` that can be. The error says why the first could not.
            fn load(paths: &[&std::ffi::OsStr]) -> Result<Self, String> {
                // SAFETY: these are NVIDIA's libraries, or ones that the user has named as such.
                let open = |path: &&std::ffi::OsStr| unsafe { libloading::Library::new(*path) };
                let others = || paths[1..].iter().find_map(|path| open(path).ok());
                let library = open(&paths[0])
                    .or_else(|error| others().ok_or(error))
                    .map_err(|error| super::describe(&error))?;
                Ok(Self {
                    // SAFETY: the signature is the header's, and the library outlives the pointer.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|error| format!("it is too old: {}", super::describe(&error)))?,)*
                    _library: library,
                })
            }
        }
    };
    (@result) => { std::ffi::c_int };
    (@result $result:ty) => { $result };
}
use functions;

/// The library that a variable names, unless it is unset or empty.
fn named(variable: &str) -> Option<std::path::PathBuf> {
    std::env::var_os(variable).filter(|path| !path.is_empty()).map(Into::into)
}

/// The loader's own words are in the error's source.
fn describe(error: &dyn std::error::Error) -> String {
    error.source().unwrap_or(error).to_string()
}

/// Locks data that a panic cannot leave half changed.
pub(super) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
