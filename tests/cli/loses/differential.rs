//! Compares what `loses` predicts with what real git and real file commands destroy.

use std::collections::BTreeSet;

use crate::support::{Sandbox, finish};

/// A certain loss denies, and an uncertain one asks.
const RULES: &str = "[[rule]]\nid = 'a'\ncommand = '*'\nloses = 'user-work'\ndeny = '<{files}>'";

const TRACKED: &[&str] = &["a", "d/b", "d/c"];
const NEW: &[&str] = &["n", "d/m", "u/k", "x.ig", "d/y.ig"];
const PATHS: &[&str] = &["a", "d", "d/b", ".", "n", "u", "'d/*'"];

#[rustfmt::skip]
const PREPARING: &[&str] = &[
    "git add -A", "git add PATH", "git add -u", "git commit -qm x", "git commit -qam x", "git stash -q", "git stash -qu",
    "git stash -qa", "git stash -qk", "git stash push -q -- PATH", "git stash -q && git stash pop -q", "git reset -q",
    "git rm -rq --cached PATH", "cp a copy", "cp -r d copy", "mv d moved", "mv n d", "git switch -qc new", "git switch -q other",
    "git mv a moved",
];

#[rustfmt::skip]
const DESTROYING: &[&str] = &[
    "git reset -q --hard", "git reset -q --hard other", "git reset -q --merge", "git checkout -- PATH", "git checkout -q PATH",
    "git checkout -q HEAD PATH", "git checkout -q other -- PATH", "git checkout -qf", "git checkout -qf other",
    "git checkout --ours .", "git switch -qf other", "git restore PATH", "git restore -SW PATH", "git restore -s other PATH",
    "git checkout-index -af", "git read-tree --reset -u HEAD", "git clean -qf", "git clean -qfd", "git clean -qfdx",
    "git clean -qfdX", "git clean -qf PATH", "git -C d clean -qfx", "git -C d checkout .", "git rm -rqf PATH",
    "git diff | git apply -R", "git stash -qu && git stash drop -q", "git stash -q && git stash clear",
    "git switch -qc t && git commit -qam x && git switch -q main && git branch -qD t",
    "git reset -q", "git add -A", "git restore --staged PATH", "git commit -qam x", "git mv -f d/b a",
    "rm -rf d", "rm -f a n", "rm -f d/*", "rm -rf copy moved", "find . -name '*.ig' -delete", "cp d/c a", "mv n a", "echo > d/b",
];

/// Each uncommitted version holds a line that names its path and where it was.
fn dirty_project(random: &mut fastrand::Rng) -> Sandbox {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.write(".gitignore", "*.ig\n");
    TRACKED.iter().for_each(|path| sandbox.write(path, "committed\n"));
    sandbox.commit_all();
    sandbox.git(&["switch", "-qc", "other"]);
    ["a", "n"].iter().for_each(|path| sandbox.write(path, "other\n"));
    sandbox.commit_all();
    sandbox.git(&["switch", "-q", "main"]);
    for path in TRACKED.iter().chain(NEW) {
        let state = random.u8(..8);
        if state < 2 {
            sandbox.write(path, format!("work {path} {}\n", if state == 0 { "staged" } else { "disk" }));
            sandbox.git(&["add", "-f", path]);
        }
        if [0, 2, 3, 4].contains(&state) {
            sandbox.write(path, format!("work {path} disk\n"));
        }
    }
    sandbox
}

fn lines_from(sandbox: &Sandbox, script: &str) -> BTreeSet<String> {
    let found = finish(sandbox.command("sh").args(["-c", script]), b"").stdout;
    found.lines().map(str::to_owned).collect()
}

fn on_disk_or_committed(sandbox: &Sandbox) -> BTreeSet<String> {
    let script = "grep -rh ^work --exclude-dir=.git .; \
                  git grep -h ^work $(git rev-list --branches $(git stash list --format=%H))";
    lines_from(sandbox, script)
}

fn paths<'a>(lines: impl Iterator<Item = &'a String>) -> BTreeSet<String> {
    lines.map(|line| line.split(' ').nth(1).unwrap().to_owned()).collect()
}

/// `None` if the prediction is right, or `loses` says that it can't tell.
fn mistake(seed: u64, unknown: &mut u64) -> Option<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let sandbox = dirty_project(&mut random);
    let mut commands: Vec<&str> =
        (0..random.usize(..3)).map(|_| *random.choice(PREPARING).unwrap()).collect();
    commands.push(random.choice(DESTROYING).unwrap());
    let commands: Vec<String> =
        commands.iter().map(|it| it.replace("PATH", random.choice(PATHS).unwrap())).collect();
    let call = commands.join(" && ");

    let reply = sandbox.before_bash(&call);
    if reply.verdict() == "ask" {
        *unknown += 1;
        return None;
    }
    let prefix = format!("{}/", sandbox.project.display());
    let named = reply.reason().split(['<', '>']).nth(1).unwrap_or_default().split_whitespace();
    let predicted: BTreeSet<String> = named.map(|path| path.replace(&prefix, "")).collect();

    let staged = || lines_from(&sandbox, "git grep -h --cached ^work");
    let (status, before, staged_before) =
        (sandbox.git(&["status", "-s"]), on_disk_or_committed(&sandbox), staged());
    let has_run = finish(sandbox.command("sh").args(["-c", &call]), b"").code == Some(0);
    let (after, staged_after) = (on_disk_or_committed(&sandbox), staged());

    let gone = paths((&before | &staged_before).difference(&(&after | &staged_after)));
    let at_risk = paths((&before | &staged_before).difference(&after));
    // A stash of some paths also keeps what is staged for all others, which `loses` does not count on.
    let may_overstate = !has_run || call.contains("stash push");
    let is_right = gone.is_subset(&predicted) && (may_overstate || predicted.is_subset(&at_risk));
    (!is_right)
        .then(|| format!("seed {seed}: {call}\npredicted {predicted:?}, gone {gone:?}, from\n{status}"))
}

#[test]
fn predictions_agree_with_what_really_goes() {
    let seeds = std::env::var("RULEHOOK_TEST_SEEDS").map_or(60, |count| count.parse().unwrap());
    let mut unknown = 0;
    let mistakes: Vec<String> = (0..seeds).filter_map(|seed| mistake(seed, &mut unknown)).collect();
    assert!(mistakes.is_empty(), "{} of {seeds}:\n{}", mistakes.len(), mistakes.join("\n"));
    assert!(unknown * 10 <= seeds, "{unknown} of {seeds} calls were not predicted");
}
