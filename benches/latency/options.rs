//! The benchmark's command line.

use std::path::PathBuf;

use crate::timing::Clock;

/// Time rulehook as whole processes, beside /bin/cat, git, jq and its peers
///
/// With no binary named, this builds and times the one that
/// `cargo install` gives and the packages hold.
#[derive(Debug, clap::Parser)]
#[command(bin_name = "cargo bench --bench latency --")]
pub struct Options {
    /// Only the rows whose "section: name" holds one of these texts, in any case
    filters: Vec<String>,

    /// Time this binary; repeat it to compare builds
    #[arg(long = "binary", value_name = "BINARY")]
    pub binaries: Vec<PathBuf>,

    /// Runs of each process, in place of each section's own number
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub rounds: Option<u16>,

    /// What to measure
    #[arg(long, value_enum, default_value_t = Clock::Wall)]
    pub clock: Clock,

    /// `cargo bench` passes this. `cargo test --all-targets` does not, and so times nothing.
    #[arg(long, hide = true)]
    pub bench: bool,
}

impl Options {
    pub fn selects(&self, section: &str, row: &str) -> bool {
        let name = format!("{section}: {row}").to_lowercase();
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(&filter.to_lowercase()))
    }
}
