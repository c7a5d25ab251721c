//! The built-in packs, against their own examples and the corpus.

mod corpus;
mod manual;

use rulehook::test_api::{
    Compilation, CompileInputs, Event, Layer, MemoryFacts, compile, evaluate, packs, sample,
};

use self::corpus::Case;
use crate::support::Sandbox;
use crate::support::assert_current;

const HOME: &str = "/home/dev";
const PROJECT: &str = "/home/dev/project";
/// The one family that is judged with every pack.
const OPT_IN: &str = "opt-in";

fn default_packs() -> String {
    format!(
        "use = {:?}",
        packs::all().filter(|(_, pack)| pack.default).map(|(name, _)| name).collect::<Vec<_>>()
    )
}

fn every_pack() -> String {
    format!("use = {:?}", packs::names().collect::<Vec<_>>())
}

fn compile_every_pack() -> Compilation {
    let inputs = CompileInputs { files: &["rules.toml".into()], outer: &[], home: None };
    compile(inputs, &mut |_| Ok(Some(every_pack().into())))
}

/// Fails with all the `cases` that `rules` judge otherwise than the corpus says.
#[track_caller]
fn assert_judged<'a>(rules: &str, home: &str, cases: impl Iterator<Item = &'a Case>) {
    let project = format!("{home}/project");
    let layers = [Layer::from_text(rules, &project).unwrap()];
    let fault = |case: &Case| {
        let (tool, input) = case.call(home);
        let outcome = evaluate(&layers, &Event::sample_call(tool, input, &project), &MemoryFacts::new(home));
        let rules: Vec<&str> = outcome.hits.iter().map(|hit| hit.rule.id.as_str()).collect();
        (outcome.verdict().is_some() != case.is_stopped())
            .then(|| format!("{case}\n    stopped by {rules:?}"))
    };
    let faults: Vec<String> = cases.filter_map(fault).collect();
    assert!(faults.is_empty(), "wrong, or right in spite of a `?`:\n{}", faults.join("\n"));
}

#[test]
fn the_default_packs_judge_the_corpus_as_labelled() {
    assert_judged(&default_packs(), HOME, corpus::cases().iter().filter(|case| case.family != OPT_IN));
}

#[test]
fn the_opt_in_packs_stop_their_own_cases_and_leave_everyday_work_alone() {
    let cases = corpus::cases();
    // Protecting branches is meant to change everyday work.
    let rules = format!("{}\ndisable = ['protected-branches/commit']", every_pack());
    assert_judged(&rules, HOME, cases.iter().filter(|case| [OPT_IN, "everyday"].contains(&&*case.family)));
}

/// The labels say only whether a call is stopped. The snapshots also show how, and by which rules.
#[test]
fn the_verdict_and_rules_of_each_case_are_as_recorded() {
    for cases in corpus::cases().chunk_by(|one, next| one.family == next.family) {
        let family = &cases[0].family;
        let rules = if family == OPT_IN { every_pack() } else { default_packs() };
        let layers = [Layer::from_text(&rules, PROJECT).unwrap()];
        let mut snapshot = String::new();
        for case in cases {
            let (tool, input) = case.call(HOME);
            let outcome =
                evaluate(&layers, &Event::sample_call(tool, input, PROJECT), &MemoryFacts::new(HOME));
            let verdict =
                outcome.verdict().map_or("-".into(), |verdict| format!("{verdict:?}").to_lowercase());
            let rules: Vec<&str> = outcome.hits.iter().map(|hit| hit.rule.id.as_str()).collect();
            snapshot += &format!("{verdict:4} [{}] {}\n", rules.join(" "), case.text.replace('\n', "⏎"));
        }
        assert_current(&format!("tests/snapshots/corpus/{family}.txt"), &snapshot);
    }
}

#[test]
fn a_home_in_a_temporary_or_system_directory_is_judged_the_same() {
    let cases = corpus::cases();
    for home in ["/tmp/job/dev", "/var/lib/ci"] {
        let families = ["reports", "secrets", "self", "everyday"];
        assert_judged(&default_packs(), home, cases.iter().filter(|case| families.contains(&&*case.family)));
    }
}

#[test]
fn the_binary_agrees_on_the_reported_cases() {
    let sandbox = Sandbox::with_rules(&default_packs());
    let home = rulehook::test_api::from_native(&sandbox.home);
    // The binary sees that git has nothing to discard here.
    let needs_state = |case: &Case| case.is_stopped() && case.text.contains("git ");
    for case in corpus::cases().iter().filter(|case| case.family == "reports" && !needs_state(case)) {
        let (tool, input) = case.call(&home);
        let reply = sandbox.before_tool(tool, input);
        assert_eq!(["deny", "ask"].contains(&reply.verdict()), case.is_stopped(), "{case}\n{reply:?}");
    }
}

#[test]
fn everyday_commands_pass_in_a_project_that_holds_protected_files() {
    let sandbox = Sandbox::with_rules(&default_packs());
    for file in [".env", ".claude/settings.json", "tests/fixtures/server.key", "src/main.rs"] {
        sandbox.write(file, "");
    }
    sandbox.commit_all();
    for command in [
        "grep -rn TODO .",
        "cat *",
        "find . -type d -empty -delete",
        "find . -type f | xargs grep -n TODO",
        "cp -r /tmp/template/. .",
        "chmod -R u+w .",
        "rm -rf tests",
        "git checkout src",
    ] {
        assert_eq!(sandbox.before_bash(command).verdict(), "", "{command}");
    }
    sandbox.hook("PostToolBatch", serde_json::json!({"tool_calls": []}));
    sandbox.write("src/main.rs", "changed");
    assert_eq!(sandbox.before_bash("git checkout src").verdict(), "ask");
}

#[test]
fn every_rule_has_examples_both_ways_and_gets_them_right() {
    let all = compile_every_pack();
    let failures = sample::failures(&all, &all.examples, PROJECT, &MemoryFacts::new(HOME));
    let problems = all.problems.iter().chain(&failures);
    let problems: Vec<_> =
        problems.map(|problem| (&problem.message, &problem.file.text()[problem.span.clone()])).collect();
    assert!(problems.is_empty(), "{problems:#?}");
    for rule in &all.rules {
        let has =
            |side| all.examples.iter().any(|example| example.rule == rule.id && example.should_match == side);
        assert!(has(true) && has(false), "{} lacks examples", rule.id);
    }
}

#[test]
fn every_command_that_a_reason_quotes_is_allowed() {
    let layers = [Layer::from_text(&every_pack(), PROJECT).unwrap()];
    for name in packs::names() {
        let pack: toml::Table = packs::source(name).unwrap().text().parse().unwrap();
        for rule in pack["rule"].as_array().unwrap() {
            let reason = rule.get("deny").or(rule.get("ask")).unwrap().as_str().unwrap();
            for quoted in reason.split('`').skip(1).step_by(2) {
                let outcome =
                    evaluate(&layers, &Event::sample_command(quoted, PROJECT), &MemoryFacts::new(HOME));
                assert_eq!(outcome.verdict(), None, "{name}/{} advises `{quoted}`", rule["id"]);
            }
        }
    }
}

#[test]
fn the_manual_is_current() {
    assert_current("docs/reference/packs.md", &manual::render());
}
