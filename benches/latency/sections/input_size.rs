//! Large inputs. Work that is linear takes at most ten times as long for ten times the bytes.
//!
//! Each input ends in something that is denied, which shows that all of it was read.

use serde_json::{Value, json};

use super::FEW_ROUNDS;
use crate::Bench;
use crate::payload::{self, DENIED};
use crate::scratch::{RULES, Scratch};
use crate::table::{Table, Target};

const LARGE: usize = 2_000_000;
const CONTENT_RULE: &str = r"
[[rule]]
id = 'debugger'
content = '\bbreakpoint\(\)'
deny = 'Take the debugger call out.'
";

pub fn measure(bench: &Bench) {
    let mut table = Table::new(bench, "Input size");
    let mut row = |name, payload: fn(&Scratch, usize) -> Value| {
        table.row(name, "A tenth of it", Target::AtMost(10.0), |program| {
            let scratch = Scratch::with_default_rules(&bench.root, program);
            let rules = std::fs::read_to_string(scratch.project.join(RULES)).unwrap();
            scratch.write(RULES, rules + CONTENT_RULE);
            [LARGE, LARGE / 10].map(|bytes| scratch.hook(program).input(payload(&scratch, bytes)).denies())
        });
    };
    row("2 MB here-document", |scratch, bytes| {
        payload::before_bash(scratch, &(payload::here_document(bytes) + DENIED))
    });
    row("2 MB of commands", |scratch, bytes| {
        let line = |number| format!("grep -c 'step {number}' logs/run-{number}.txt >> counts.txt\n");
        payload::before_bash(scratch, &(payload::lines(bytes, line) + DENIED))
    });
    row("2 MB of file content", |scratch, bytes| {
        let content = payload::source_code(bytes) + "breakpoint()\n";
        let input = json!({"file_path": scratch.project.join("src/steps.py"), "content": content});
        payload::event(scratch, "PreToolUse", payload::tool("Write", input))
    });
    table.measure(FEW_ROUNDS);
}
