//! The `rulehook` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    rulehook::cli::main()
}
