//! The `restride` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    restride_io::share_one_heap();
    restride_cli::run(std::env::args_os()).into()
}
