//! Compares the gate with the project's own test command, on generated projects, scripts and edits.
//!
//! Every generated test writes a line to a trace outside the project, so the oracle needs no runner's output.
//! `RULEHOOK_TEST_SEEDS=N` tries N projects for each runner.

mod languages;
mod model;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, fs};

use languages::Language;
use model::{Edit, Model};
use serde_json::{Value, json};

use super::{Project, installed};
use crate::support::finish;

const DEFAULT_SEEDS: u64 = 3;
const EDITS_PER_PROJECT: usize = 4;

/// What one run of tests did.
#[derive(Debug, Default)]
struct Observation {
    /// Each test that ran, with the database that it was given.
    ran: BTreeSet<String>,
    /// Each test that failed, with its value.
    failed: BTreeSet<String>,
    /// The files of the project that were written or removed.
    touched: BTreeSet<PathBuf>,
}

struct Session {
    project: Project,
    language: &'static Language,
    variant: usize,
    /// The files that the agent last wrote.
    files: BTreeMap<String, String>,
}

impl Session {
    fn start(language: &'static Language, variant: usize, model: &Model) -> Self {
        let project = Project::new(&[(
            ".gitignore",
            "node_modules\ndist\ntarget\nCargo.lock\n__pycache__\n.pytest_cache\n",
        )]);
        let mut session = Self { project, language, variant, files: BTreeMap::new() };
        session.write(model);
        let sandbox = &session.project.sandbox;
        if language.needs_node_modules {
            std::os::unix::fs::symlink(installed("node/node_modules"), sandbox.project.join("node_modules"))
                .unwrap();
        }
        finish(session.project.command().args(["init", "--host", "claude"]), b"").success();
        sandbox.commit_all();
        session
    }

    fn write(&mut self, model: &Model) {
        let sandbox = &self.project.sandbox;
        let files = self.language.files(self.variant, model, &sandbox.home.join("trace"));
        for path in self.files.keys().filter(|path| !files.contains_key(*path)) {
            fs::remove_file(sandbox.project.join(path)).unwrap();
        }
        for (path, text) in files.iter().filter(|(path, text)| self.files.get(*path) != Some(text)) {
            sandbox.write(path, text);
        }
        self.files = files;
    }

    fn hook(&self, event: &str, fields: Value) -> Value {
        let payload = self.project.sandbox.payload(event, fields).to_string();
        let answer = finish(self.project.command().arg("hook"), payload.as_bytes()).success();
        serde_json::from_str(&answer).unwrap_or_default()
    }

    /// Makes the project `model` in one turn of the agent, through a program that rulehook can't see into.
    fn edit(&mut self, model: &Model) {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": "./edit"}, "tool_use_id": "call"});
        self.hook("UserPromptSubmit", json!({"prompt": "go"}));
        self.hook("PreToolUse", call.clone());
        self.write(model);
        self.hook("PostToolBatch", json!({"tool_calls": [call]}));
    }

    /// The gate's answer, and its outcome in the log.
    fn stop(&self) -> (Value, String) {
        let answer = self.hook("Stop", json!({"stop_hook_active": false}));
        let log = self.project.sandbox.run(&["log", "--all", "--json", "-n", "1"]).success();
        let record: Value = serde_json::from_str(&log).unwrap();
        (answer, record["hits"][0]["result"]["outcome"].as_str().unwrap().to_owned())
    }

    /// Whether the project's own command succeeds.
    fn run_own_command(&self) -> bool {
        let mut command = self.project.command_for("sh");
        // Python would miss an edit of equal length within one second.
        command
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .args(["-c", self.language.variants[self.variant].command]);
        finish(&mut command, b"").code == Some(0)
    }

    fn observe<T>(&self, run: impl FnOnce() -> T) -> (T, Observation) {
        let trace = self.project.sandbox.home.join("trace");
        fs::write(&trace, "").unwrap();
        let before = self.modification_times();
        let result = run();
        let after = self.modification_times();
        let mut seen = Observation::default();
        let paths = before.keys().chain(after.keys());
        seen.touched = paths.filter(|path| before.get(*path) != after.get(*path)).cloned().collect();
        for line in fs::read_to_string(trace).unwrap().lines() {
            let [name, database, value, expected] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            seen.ran.insert(format!("{name} on {database}"));
            if value != expected {
                seen.failed.insert(format!("{name} gives {value}"));
            }
        }
        (result, seen)
    }

    fn modification_times(&self) -> BTreeMap<PathBuf, SystemTime> {
        let walk = walkdir::WalkDir::new(&self.project.sandbox.project).into_iter();
        let files = walk.filter_entry(|entry| entry.file_name() != "target").flatten();
        let files = files.filter(|entry| entry.file_type().is_file());
        files.map(|file| (file.path().to_owned(), file.metadata().unwrap().modified().unwrap())).collect()
    }
}

fn compare(language: &'static Language) {
    let seeds = env::var("RULEHOOK_TEST_SEEDS").map_or(DEFAULT_SEEDS, |count| count.parse().unwrap());
    let mut outcomes = BTreeSet::new();
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed * 1000 + language.name.len() as u64);
        let variant = seed as usize % language.variants.len();
        let mut accepted = Model::generate(&mut random);
        let mut session = Session::start(language, variant, &accepted);
        let (mut was_green, mut before) = session.observe(|| session.run_own_command());
        assert!(!before.ran.is_empty(), "{}, seed {seed}: the project's command runs no test", language.name);
        let (mut may_run, mut may_touch) = (before.ran.clone(), before.touched.clone());
        session.hook("SessionStart", json!({"source": "startup"}));

        for _ in 0..EDITS_PER_PROJECT {
            let edit = Edit::generate(&mut random, &accepted);
            let model = accepted.edited(&edit);
            session.edit(&model);
            let ((answer, outcome), gate) = session.observe(|| session.stop());
            let (is_green, own) = session.observe(|| session.run_own_command());
            let case =
                format!("{}, seed {seed}, {edit:?} on {accepted:?}: {outcome}, {answer}", language.name);

            // A module that does not load keeps its tests from writing any line.
            let has_new_failure = !own.failed.is_subset(&before.failed)
                || (!is_green && (was_green || matches!(edit, Edit::Corrupt(_))));
            let is_blocked = answer["decision"] == "block";
            if has_new_failure || edit.hides_a_failure() {
                // The model is sent back only once a session for the same switched-off test.
                assert!(is_blocked || outcome == "weakened", "a failure got through: {case}");
            } else {
                assert!(!is_blocked, "blocked with no new failure: {case}");
                assert!(!is_green || outcome == "passed", "no verdict on a green project: {case}");
            }
            may_run.extend(own.ran.iter().cloned());
            may_touch.extend(own.touched.iter().cloned());
            assert!(gate.ran.is_subset(&may_run), "the gate ran {:?}: {case}", &gate.ran - &may_run);
            assert!(
                gate.touched.is_subset(&may_touch),
                "the gate wrote {:?}: {case}",
                &gate.touched - &may_touch
            );

            if outcome == "passed" {
                (accepted, before, was_green) = (model, own, is_green);
            }
            outcomes.insert(outcome);
        }
    }
    assert!(outcomes.contains("passed") && outcomes.contains("failed"), "{outcomes:?}");
}

macro_rules! compare_each {
    ($($test:ident: $language:ident),*) => {$(
        #[test]
        #[ignore = "needs the real runners"]
        fn $test() {
            compare(&languages::$language);
        }
    )*};
}

compare_each!(pytest: PYTEST, unittest: UNITTEST, jest: JEST, vitest: VITEST, mocha: MOCHA, node: NODE, go: GO, cargo: CARGO);
