//! Many rules, and rules that have to be compiled.

use std::fs;

use super::{CAT, MANY_ROUNDS, beside_cat};
use crate::Bench;
use crate::payload::{self, DENIED, QUIET};
use crate::scratch::{RULES, Scratch};
use crate::table::{Table, Target};

pub fn measure(bench: &Bench) {
    let mut table = Table::new(bench, "Rules");
    table.row("Every pack, one rule hit", CAT, Target::AtMost(2.5), |program| {
        beside_cat(&Scratch::with_rules(&bench.root, program, &every_pack()), program, DENIED)
    });
    table.row("2,000 regex rules, one hit", CAT, Target::AtMost(2.0), |program| {
        let scratch = Scratch::with_rules(&bench.root, program, &regex_rules(2000));
        let payload = payload::before_bash(&scratch, "make && service1234 --purge all");
        [scratch.hook(program).input(&payload).answers("Rule 1234 refuses"), scratch.cat(&payload)]
    });
    table.row("The same, with words that all of them share", CAT, Target::AtMost(2.0), |program| {
        let scratch = Scratch::with_rules(&bench.root, program, &similar_regex_rules(2000));
        let payload = payload::before_bash(&scratch, "make && deployctl rollout s1234 --force");
        [scratch.hook(program).input(&payload).answers("Rule 1234 refuses"), scratch.cat(&payload)]
    });
    table.row("First call after editing the default rules", CAT, Target::AtMost(20.0), |program| {
        let scratch = Scratch::with_default_rules(&bench.root, program);
        let rules = fs::read_to_string(scratch.project.join(RULES)).unwrap();
        let payload = payload::before_bash(&scratch, QUIET);
        let (hook, cat) = (scratch.hook(program), scratch.cat(&payload));
        let edit = move |run| {
            scratch.write(RULES, format!("{rules}\n# Edit {run}\n"));
            payload.to_string()
        };
        [hook.input_by_run(edit).answers("have changed"), cat]
    });
    table.measure(MANY_ROUNDS);
}

fn every_pack() -> String {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).unwrap();
    let names =
        files.filter_map(|file| Some(file.ok()?.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    format!("use = {:?}\n", names.collect::<Vec<_>>())
}

fn regex_rules(count: usize) -> String {
    let rule = |number: usize| {
        let regex = match number % 3 {
            0 => format!(r"^deploy{number}\b.*--env[= ]prod"),
            1 => format!(r"\bservice{number}\s+--(wipe|purge)\b"),
            _ => format!(r"(?i)drop\s+table\s+orders{number}\b"),
        };
        format!(
            "[[rule]]\nid = 'r{number}'\ncommand_regex = '{regex}'\ndeny = 'Rule {number} refuses this.'\n"
        )
    };
    (0..count).map(rule).collect()
}

/// The longest word of each is in all of them. Half are on the command, and half on the raw shell text.
fn similar_regex_rules(count: usize) -> String {
    let rule = |number: usize| {
        let key = ["command_regex", "field.tool_input.command"][number % 2];
        let regex = format!(r"\bdeployctl\s+rollout\s+s{number}\b.*\s--force\b");
        format!("[[rule]]\nid = 'r{number}'\n{key} = '{regex}'\ndeny = 'Rule {number} refuses this.'\n")
    };
    (0..count).map(rule).collect()
}
