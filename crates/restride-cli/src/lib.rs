//! The `restride` command, which `cargo install restride-cli` builds.
//!
//! This crate has no API for other programs: use `restride`, `restride-io` and `restride-onnx`.

mod convert;
mod failure;
mod info;
mod input;
mod names;
#[cfg(feature = "onnx")]
mod onnx;
mod progress;
mod selection;
#[doc(hidden)]
pub mod signals;
mod sources;
mod steps;
mod terminal;
mod values;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use self::failure::Failure;

/// Rearranges array files in one pass, at close to the speed of a plain copy.
#[derive(Parser)]
#[command(name = "restride", bin_name = "restride", version, arg_required_else_help = false)]
enum Command {
    /// List a file's arrays with their shapes and types, without reading their data
    Info(info::Info),
    /// Apply steps to a file's arrays, or to a join of several files, and write the result
    Convert(Box<convert::Convert>),
    /// Take the needless Transposes out of an ONNX model
    #[cfg(feature = "onnx")]
    Onnx(onnx::Onnx),
    /// Print a script that makes a shell complete this command
    Completions {
        /// The shell to write it for
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

/// Runs the command, and returns its exit status: 0 done, 1 failed, 2 wrong usage. It is public only
/// for the binary and for the Python package, which hosts the command too.
///
/// The first argument is the program's name, as in [`std::env::args_os`]. Results go to standard
/// output and a failure to standard error. It leaves the process's settings as it found them, and
/// never exits it. A signal that would have ended the process still does, once the output is
/// cleaned up.
#[doc(hidden)]
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Command::try_parse_from(args) {
        Ok(Command::Info(info)) => info.run(),
        Ok(Command::Convert(convert)) => convert.run(),
        #[cfg(feature = "onnx")]
        Ok(Command::Onnx(onnx)) => onnx.run(),
        Ok(Command::Completions { shell }) => completions(shell),
        Err(error) if error.use_stderr() => Err(Failure::from(error)),
        Err(help) => terminal::print(help),
    };
    outcome.map_or_else(Failure::report, |()| 0)
}

fn completions(shell: Shell) -> failure::Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "restride", &mut script);
    terminal::print(String::from_utf8_lossy(&script))
}
