//! Memory and disk.

use std::fs;

use crate::payload::{self, DENIED};
use crate::programs::Program;
use crate::scratch::Scratch;
use crate::{Bench, memory, table};

const TITLE: &str = "Footprint";

pub fn measure(bench: &Bench) {
    let mut lines = Vec::new();
    let mut row = |name: &str, most_megabytes: Option<f64>, bytes: &dyn Fn(&Program) -> u64| {
        if !bench.options.selects(TITLE, name) {
            return;
        }
        let cells = bench.builds.iter().map(|program| bytes(program) as f64 / 1e6).map(|megabytes| {
            table::bold_if(most_megabytes.is_some_and(|most| megabytes > most), format!("{megabytes:.1} MB"))
        });
        let target = most_megabytes.map(|most| format!("{most} MB")).unwrap_or_default();
        lines.push([name.to_owned(), target].into_iter().chain(cells).collect());
    };
    let peak_denying = |program: &Program, command: &str| {
        let scratch = Scratch::with_default_rules(&bench.root, program);
        memory::peak(&scratch, program, payload::before_bash(&scratch, command), r#""deny""#)
    };
    row("Peak resident memory, denied command", Some(8.0), &|program| peak_denying(program, DENIED));
    row("Peak resident memory, 2 MB here-document", None, &|program| {
        peak_denying(program, &(payload::here_document(2_000_000) + DENIED))
    });
    row("Binary size", None, &|program| fs::metadata(&program.path).unwrap().len());

    let names = bench.builds.iter().map(|program| program.name.as_str());
    table::print(TITLE, &["Case", "Target"].into_iter().chain(names).collect::<Vec<_>>(), lines);
}
