//! Real git runs seeded sequences of harmless commands, and the hook must have foretold the last commit.

use std::collections::BTreeSet;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

const FILES: [&str; 7] = ["a.py", "src/b.py", "notes.md", "new.py", "src/new.md", "moved.py", "out.log"];
const BRANCHES: [&str; 4] = ["main", "topic", "fresh", "renamed"];

const EDITS: &[&str] = &[
    "echo $RANDOM >> a.py",
    "echo $RANDOM >> src/b.py",
    "echo $RANDOM >> notes.md",
    "echo $RANDOM >> new.py",
    "echo $RANDOM >> src/new.md",
    "echo $RANDOM >> out.log",
    "rm -f notes.md",
    "git add a.py",
    "git add -A",
];

const STEPS: &[&str] = &[
    "git add .",
    "git add -u",
    "git add src",
    "git -C src add .",
    "(cd src && git add -A)",
    "git add *.py",
    "git add '*.py'",
    "git add new.py",
    "git add -N .",
    "git add -f out.log",
    "git add . ':!src'",
    "git reset -q",
    "git reset -q a.py",
    "git reset -q HEAD -- src",
    "git restore --staged .",
    "git restore a.py",
    "git checkout -q -- src",
    "git rm -q --cached notes.md",
    "git rm -q a.py",
    "git mv a.py moved.py",
    "git stash -q",
    "git commit -q --allow-empty -m earlier",
    "git commit -q --allow-empty -m earlier notes.md",
    "git switch -q topic",
    "git checkout -q main",
    "git checkout -q -b fresh",
    "git switch -q -c topic",
    "git switch -q -",
    "git checkout -q --detach",
    "git branch -m renamed",
    "git switch -q fresh || git switch -q -c fresh",
];

const COMMITS: &[&str] = &["", "", "", "-a", "a.py", "src", "-i notes.md"];

fn pick<'a>(random: &mut TestRng, choices: &[&'a str]) -> &'a str {
    choices[random.next_u32() as usize % choices.len()]
}

/// One rule for each file and each branch, so that the log tells all that the hook expects.
fn rules() -> String {
    let staged = FILES.map(|file| (file, format!("staged = './{file}'")));
    let branches = BRANCHES.map(|branch| (branch, format!("branch = '{branch}'")));
    let rule = |(id, condition): &(&str, String)| {
        format!("[[rule]]\nid = '{id}'\ncommand = 'git commit'\nmessage = 'last'\n{condition}\ndeny = 'no'\n")
    };
    staged.iter().chain(&branches).map(rule).collect()
}

#[test]
fn branch_and_staged_foretell_what_git_does() {
    let cases = std::env::var("RULEHOOK_TEST_CASES").map_or(40, |cases| cases.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let (mut compared, mut exact) = (0, 0);
    let mut wrong = Vec::new();
    for _ in 0..cases {
        let sandbox = project("deny = 'replaced below'");
        shell(&sandbox, "git rm -rq .rulehook; git commit -qm clean; git branch -f topic");
        sandbox.write_user_rules(&rules());
        let before: Vec<_> = (0..random.next_u32() % 6).map(|_| pick(&mut random, EDITS)).collect();
        shell(&sandbox, &before.join("\n"));
        let mut call = String::new();
        for _ in 0..=random.next_u32() % 4 {
            let choices = if random.next_u32().is_multiple_of(5) { EDITS } else { STEPS };
            call = call + pick(&mut random, choices) + pick(&mut random, &[" && ", "; "]);
        }
        call += &format!("git commit -q --allow-empty -m last {}", pick(&mut random, COMMITS));

        sandbox.before_bash(&call);
        let record: serde_json::Value =
            serde_json::from_str(sandbox.run(&["log", "--json"]).success().trim()).unwrap();
        let hits = record["hits"].as_array().cloned().unwrap_or_default();
        let id = |hit: &serde_json::Value| hit["rule"].as_str().unwrap().to_owned();
        let possible: BTreeSet<_> = hits.iter().map(id).collect();
        let certain: BTreeSet<_> = hits.iter().filter(|hit| hit["uncertain"] != true).map(id).collect();

        if finish(sandbox.command("bash").args(["-c", &call]), b"").code != Some(0) {
            continue;
        }
        let committed = sandbox.git(&["show", "--format=", "--name-only", "--no-renames"]);
        let branch = sandbox.git(&["branch", "--show-current"]);
        let real: BTreeSet<_> = committed.lines().chain(branch.lines()).map(str::to_owned).collect();
        if !certain.is_subset(&real) || !real.is_subset(&possible) {
            wrong.push(format!(
                "after {before:?}, `{call}` gave {real:?}; certain: {certain:?}, possible: {possible:?}"
            ));
        }
        compared += 1;
        exact += usize::from(certain == possible);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    println!("{compared} compared, {exact} foretold exactly");
    assert!(
        compared * 2 > cases && exact * 5 > compared * 4,
        "{compared} compared, {exact} foretold exactly"
    );
}
