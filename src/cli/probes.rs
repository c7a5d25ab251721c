//! `rulehook probes`, which the recorder of JavaScript tests starts.

use std::io::{self, Read};
use std::process::ExitCode;

use miette::IntoDiagnostic;

use super::output;

pub fn run() -> miette::Result<ExitCode> {
    let mut question = Vec::new();
    io::stdin().read_to_end(&mut question).into_diagnostic()?;
    output::print(crate::affected::find_probes(&question).into_diagnostic()?)?;
    Ok(ExitCode::SUCCESS)
}
