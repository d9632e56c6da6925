//! The `restride` command, as a function that another program can host.

mod convert;
mod failure;
mod info;
mod steps;
mod terminal;
mod values;

use std::ffi::OsString;

use clap::Parser;

use self::failure::Failure;

/// Rearranges array files in one pass, at close to the speed of a plain copy.
#[derive(Parser)]
#[command(name = "restride", bin_name = "restride", version, arg_required_else_help = false)]
enum Command {
    /// Show a file's shape, type and order, without reading its data
    Info(info::Info),
    /// Apply steps to an array, and write the result
    Convert(convert::Convert),
}

/// Runs the command, and returns its exit status: 0 done, 1 failed, 2 wrong usage.
///
/// The first argument is the program's name, as in [`std::env::args_os`]. Results go to standard
/// output and a failure to standard error. It never exits the process, or changes its settings.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Command::try_parse_from(args) {
        Ok(Command::Info(info)) => info.run(),
        Ok(Command::Convert(convert)) => convert.run(),
        Err(error) if error.use_stderr() => Err(Failure::from(error)),
        Err(help) => terminal::print(help),
    };
    outcome.map_or_else(Failure::report, |()| 0)
}
