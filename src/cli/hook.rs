//! `rulehook hook`.

use std::io::{self, Read, Write};
use std::process::ExitCode;

use crate::execute::background;
use crate::{hook, host};

/// Hosts take this exit code as a refusal.
const REFUSE: u8 = 2;

/// Answer one event, read from standard input. Agents run this through their hook entries
#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// Run the background command that stdin describes
    #[arg(long, hide = true)]
    background: bool,
}

pub fn run(args: &Args) -> ExitCode {
    // Keep panic messages off standard error, since hosts treat output there as a failure. The panic is caught later
    // and turned into an answer.
    std::panic::set_hook(Box::new(|panic| debug_log!("{panic}")));
    match exchange(args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // If standard error is closed, there is nowhere left to report the failure.
            let _ = writeln!(io::stderr(), "rulehook: {error}");
            ExitCode::from(REFUSE)
        }
    }
}

fn exchange(args: &Args) -> Result<(), Box<dyn std::error::Error>> {
    let mut input = Vec::with_capacity(4096);
    // Read one byte past the limit, to tell a payload that is too large from one that just fits.
    let limit = if args.background { u64::MAX } else { host::PAYLOAD_LIMIT as u64 + 1 };
    io::stdin().lock().take(limit).read_to_end(&mut input)?;
    if args.background {
        return Ok(background::run_task(&input)?);
    }
    let answer = std::panic::catch_unwind(|| hook::answer(&input))
        .map_err(|_| "can't read the payload: it hit a bug")??;
    let mut stdout = io::stdout().lock();
    stdout.write_all(answer.as_bytes())?;
    Ok(stdout.flush()?)
}
