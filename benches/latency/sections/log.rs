//! An audit log at its cap: it must not slow a hook down, and must be quick to read.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{FEW_ROUNDS, MANY_ROUNDS, quiet_call};
use crate::Bench;
use crate::payload::{self, DENIED, NEAR_MISS, QUIET};
use crate::programs::Program;
use crate::scratch::Scratch;
use crate::table::{Table, Target};

/// The log's files, oldest first. The last stays short of being retired while the hook adds to it.
const FILES: [(&str, usize); 4] = [
    ("audit-000001.jsonl", 8 << 20),
    ("audit-000002.jsonl", 8 << 20),
    ("audit-000003.jsonl", 8 << 20),
    ("audit.jsonl", 7 << 20),
];
const OLDEST_ID: &str = "000000000000";

pub fn measure(bench: &Bench) {
    let mut table = Table::new(bench, "Writing to a full log");
    table.row("Quiet command", "An empty log", Target::AtMost(1.05), |program| {
        let scratch = with_full_log(bench, program);
        [scratch.hook(program).input(payload::before_bash(&scratch, QUIET)), quiet_call(bench, program)]
    });
    table.measure(MANY_ROUNDS);
    measure_readers(bench);
}

fn measure_readers(bench: &Bench) {
    const TITLE: &str = "Reading a full log";
    let rows: [(&str, &[&str], &str); 4] = [
        ("`explain`, the last block", &["explain"], "reset --hard"),
        ("`explain`, the oldest record", &["explain", OLDEST_ID], "reset --hard"),
        ("`log`", &["log"], "reset --hard"),
        ("`stats`", &["stats"], "git/reset"),
    ];
    if which::which("jq").is_err() {
        if rows.iter().any(|(name, ..)| bench.options.selects(TITLE, name)) {
            println!("\n{TITLE} is left out: `jq` is not on PATH.");
        }
        return;
    }
    let mut table = Table::new(bench, TITLE);
    for (name, args, answer) in rows {
        table.row(name, "`jq empty`", Target::AtMost(0.2), |program| {
            let scratch = with_full_log(bench, program);
            let files = FILES.map(|(file, _)| scratch.state().join(file));
            let jq_args: Vec<PathBuf> = ["empty".into()].into_iter().chain(files).collect();
            [scratch.call(&program.path, args).answers(answer), scratch.call("jq", &jq_args)]
        });
    }
    table.measure(FEW_ROUNDS);
}

/// Fills the log with the records of one real turn, again and again under new ids.
fn with_full_log(bench: &Bench, program: &Program) -> Scratch {
    let scratch = Scratch::with_default_rules(&bench.root, program);
    fs::remove_file(scratch.log()).unwrap();
    scratch.send(program, payload::before_bash(&scratch, DENIED));
    for command in [QUIET, NEAR_MISS, "python -m pytest -q tests/test_app.py"] {
        scratch.send(program, payload::before_bash(&scratch, command));
        scratch.send(program, payload::event(&scratch, "PostToolUse", payload::bash(command)));
        scratch.send(program, payload::batch(&scratch, payload::bash(command)));
    }
    scratch.send(program, payload::prompt(&scratch));

    let turn = fs::read_to_string(scratch.log()).unwrap();
    let turn: Vec<(&str, Value)> =
        turn.lines().map(|line| (line, serde_json::from_str(line).unwrap())).collect();
    for (index, (file, bytes)) in FILES.into_iter().enumerate() {
        let records = payload::lines(bytes, |number| {
            let (line, record) = &turn[number % turn.len()];
            let id = json!(format!("{index:02x}{number:010x}"));
            line.replacen(&record["id"].to_string(), &id.to_string(), 1) + "\n"
        });
        fs::write(scratch.state().join(file), records).unwrap();
    }
    scratch
}
