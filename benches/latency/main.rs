//! Times rulehook as whole processes, and prints the tables of `docs/reference/performance.md`.
//!
//! Every figure is a ratio to a reference that ran interleaved with it, and every answer is checked.
//! `cargo bench --bench latency -- --help` lists the options.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a wrong answer ends the run")]
#![allow(clippy::print_stderr, clippy::print_stdout, reason = "the report is the output")]

mod call;
mod memory;
mod options;
mod payload;
mod programs;
mod scratch;
mod sections;
mod table;
mod timing;

use clap::Parser;

use crate::options::Options;
use crate::programs::Program;
use crate::scratch::Root;

/// What every section works with.
pub struct Bench {
    options: Options,
    root: Root,
    builds: Vec<Program>,
}

fn main() {
    memory::launch_if_asked();
    let options = Options::parse();
    if !options.bench {
        return;
    }
    let root = Root::new();
    let bench = Bench { builds: programs::builds(&options, &root), options, root };
    println!("Medians of {}. Bold misses its target.", bench.options.clock.description());
    for section in sections::ALL {
        section(&bench);
    }
}
