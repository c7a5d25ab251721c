//! `rulehook man`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::CommandFactory;
use miette::{IntoDiagnostic, WrapErr};

use super::{Cli, output};

/// Print the manual page, for `rulehook man | man -l -`
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write it to this directory instead, with a page for each command
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
}

pub fn run(args: &Args) -> miette::Result<ExitCode> {
    let command = Cli::command().disable_help_subcommand(true);
    if let Some(directory) = &args.into {
        std::fs::create_dir_all(directory)
            .and_then(|()| clap_mangen::generate_to(command, directory))
            .into_diagnostic()
            .wrap_err_with(|| format!("can't write the manual to {}", directory.display()))?;
    } else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page).into_diagnostic()?;
        output::print(String::from_utf8_lossy(&page))?;
    }
    Ok(ExitCode::SUCCESS)
}
