//! What has to look at every file of a large repository, beside `git status --short` doing the same.

use std::cell::LazyCell;
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;
use walkdir::WalkDir;

use super::FEW_ROUNDS;
use crate::Bench;
use crate::call::Call;
use crate::payload;
use crate::programs::Program;
use crate::scratch::{RULES, Root, Scratch};
use crate::table::{Table, Target};

const GIT_STATUS: &str = "`git status --short`";
const FILES_PER_DIRECTORY: usize = 20;
const DIRECTORIES_PER_PACKAGE: usize = 25;
const DEPENDENCY_FILES: usize = 40_000;
/// What the store may hold after the first checkpoint of a tree with two small uncommitted files.
const MAX_FIRST_BYTES: u64 = 4096;
const EDITED: &str = "package0/module0/file1.py";

/// The default rules, but with a check that needs no test runner.
const SNAPSHOT_AND_GATE: &str = r#"
use = ["git", "filesystem", "secrets", "self"]

[[rule]]
id = "snapshot"
on = "PostToolBatch"
inject = "{git.snapshot}"

[[rule]]
id = "tests"
on = "Stop"
gate = { run = "true" }
"#;

pub fn measure(bench: &Bench) {
    measure_at(bench, "Repository of 20,000 files", 20_000, 4 * FEW_ROUNDS);
    measure_at(bench, "Repository of 200,000 files", 200_000, FEW_ROUNDS);
}

fn measure_at(bench: &Bench, title: &str, files: usize, rounds: u16) {
    let shared = LazyCell::new(|| repository(&bench.root, files));
    let mut table = Table::new(bench, title);
    let mut row = |name, target, call: fn(Scratch, &Program) -> Call| {
        table.row(name, GIT_STATUS, Target::AtMost(target), |program| {
            let scratch = Scratch { home: bench.root.directory(), project: shared.project.clone() };
            scratch.call(&program.path, &["trust"]).checked_by(|_| true).run();
            scratch.begin_session(program);
            let status = scratch.call("git", &["status", "--short"]).answers(EDITED);
            [call(scratch, program), status]
        });
    };
    row("Snapshot after an arbitrary command", 1.0, snapshot);
    row("Checkpoint and snapshot: all hooks around a command", 1.1, around_a_command);
    row("Checkpoint: the first of a session", 3.0, first_checkpoint);
    row("Checkpoint: before deleting a named file", 0.2, before_a_deletion);
    table.measure(rounds);
}

/// A packed repository with a settled index, one edited file, one untracked, and ignored dependencies.
fn repository(root: &Root, files: usize) -> Scratch {
    let scratch = Scratch::empty(root);
    for number in 0..files {
        let (directory, file) = (number / FILES_PER_DIRECTORY, number % FILES_PER_DIRECTORY);
        let (package, module) = (directory / DIRECTORIES_PER_PACKAGE, directory % DIRECTORIES_PER_PACKAGE);
        // One file of its own makes each directory a tree of its own, without an object for every file.
        let content = if file == 0 { format!("MODULE = {directory}\n") } else { "pass\n".to_owned() };
        scratch.write(format!("package{package}/module{module}/file{file}.py"), content);
    }
    for number in 0..DEPENDENCY_FILES {
        scratch.write(format!("node_modules/package{}/file{number}.js", number / FILES_PER_DIRECTORY), "");
    }
    scratch.write(".gitignore", "node_modules/\n__pycache__/\n*.log\n/build\n");
    scratch.write(RULES, SNAPSHOT_AND_GATE);
    // Files as new as the index would be hashed by every status.
    thread::sleep(Duration::from_secs(2));
    scratch.commit_all();
    scratch.git(&["repack", "-a", "-d", "--quiet"]);
    scratch.write("notes.txt", "Untracked.\n");
    edit(&scratch, 0);
    scratch
}

/// Puts the edited file in one of two states, which differ in their diff stat.
fn edit(scratch: &Scratch, run: usize) {
    scratch.write(EDITED, "edited = True\n".repeat(1 + run % 2));
}

fn snapshot(scratch: Scratch, program: &Program) -> Call {
    let payload = payload::batch(&scratch, payload::bash("./generate.sh"));
    scratch.hook(program).answers(EDITED).input_by_run(move |run| {
        edit(&scratch, run);
        payload.to_string()
    })
}

fn around_a_command(scratch: Scratch, program: &Program) -> Call {
    let before = payload::before_bash(&scratch, "./generate.sh");
    let after = payload::event(&scratch, "PostToolUse", payload::bash("./generate.sh"));
    let rest = scratch.hook(program).input(after).followed_by(snapshot(scratch.clone(), program));
    scratch.hook(program).input(before).followed_by(rest)
}

fn before_a_deletion(scratch: Scratch, program: &Program) -> Call {
    scratch.hook(program).input(payload::before_bash(&scratch, "rm package0/module1/file1.py"))
}

fn first_checkpoint(scratch: Scratch, program: &Program) -> Call {
    let store = scratch.state().join("checkpoints");
    let files = {
        let store = store.clone();
        move || WalkDir::new(&store).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    };
    let is_small = move |_: &str| {
        (1..=MAX_FIRST_BYTES).contains(&files().map(|file| file.metadata().unwrap().len()).sum::<u64>())
    };
    scratch.hook(program).checked_by(is_small).input_by_run(move |run| {
        fs::remove_dir_all(&store).unwrap();
        let mut payload = payload::session_start(&scratch);
        payload["session_id"] = json!(format!("session-{run}"));
        payload.to_string()
    })
}
