//! Mistakes in rules, as `rulehook check` reports them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rulehook::test_api::Layer;
use serde_json::Value;

use crate::support::Sandbox;

/// Each problem's underlined text, and its message with its help.
fn problems(rules: &str) -> Vec<(String, String)> {
    let problems = Layer::from_text(rules, "/project").err().map(|problems| problems.all).unwrap_or_default();
    problems.iter().map(|problem| (rules[problem.span.clone()].to_owned(), problem.brief())).collect()
}

#[test]
fn each_mistake_has_its_place_and_its_fix() {
    for (rule, underlined, said) in [
        ("comand = 'ls'\ndeny = 'no'", "comand", "did you mean `command`?"),
        ("unless.flgs = '-f'\ndeny = 'no'", "flgs", "did you mean `flags`?"),
        ("denny = 'no'", "denny", "did you mean `deny`?"),
        ("command = 'ls'", "[[rule]]", "has no action"),
        ("action = 'deny'", "action", r#"deny = "why""#),
        ("deny = true", "true", r#"deny = "why""#),
        ("deny = no", "no", r#"deny = "no""#),
        ("deny = 'no'\nask = 'no'", "ask", "one action"),
        ("command = 3\ndeny = 'no'", "3", "expected text"),
        ("command = 'git push --force'\ndeny = 'no'", "--force", "add `flags"),
        ("command_regex = ['a', 'b(c']\ndeny = 'no'", "(", "unclosed group"),
        ("command_regex = \"\\\\d+[\"\ndeny = 'no'", "[", "unclosed character class"),
        ("command_regex = \"\\d+\"\ndeny = 'no'", "", r"command_regex = '\d+'"),
        ("command_regex = \"\\bx\\b\"\ndeny = 'no'", "\"\\bx\\b\"", r"'\bx\b'"),
        ("writes = 'src/[a'\ndeny = 'no'", "[", "never closed"),
        ("writes = '!src'\ndeny = 'no'", "'!src'", r#"["/", "!src"]"#),
        ("on = 'stop'\ndeny = 'no'", "'stop'", "did you mean `Stop`?"),
        ("on = 'WorktreeCreate'\nrun = 'x'", "'WorktreeCreate'", "replaces the host's own work"),
        ("on = 'PostToolUse'\ndeny = 'no'", "deny", "PostToolUse can't carry `deny`"),
        ("on = 'Stop'\ncommand = 'ls'\ndeny = 'no'", "command", "Stop has nothing for `command`"),
        ("output = 'x'\ndeny = 'no'", "output", "PostToolUse"),
        ("tool = 'Edit|Write'\ndeny = 'no'", "'Edit|Write'", r#"["Edit", "Write"]"#),
        ("host = 'claud'\ndeny = 'no'", "'claud'", "did you mean `claude`?"),
        ("once = 'sesion'\ndeny = 'no'", "'sesion'", "did you mean `session`?"),
        ("on = 'Stop'\ngate = 'cargo test'", "'cargo test'", r#"{ run = "cargo test" }"#),
        ("on = 'Stop'\ngate = { run = 'x', timeout = '2h' }", "'2h'", "hosts wait only"),
        ("on = 'Stop'\ngate = { rum = 'x' }", "rum", "did you mean `run`?"),
        ("run = 'x'\ntimeout = 'soon'", "'soon'", "length of time"),
        ("deny = 'no'\nbackground = true", "background", "too late"),
        ("inject = '{git.snapshoot}'", "{git.snapshoot}", "did you mean `git.snapshot`?"),
        ("writes = 'a'\nrewrite = 'b'", "rewrite", "replaces matched words"),
        ("on = 'Stop'\nbranch = 'main'\njudge = 'Done?'", "judge", "without other conditions"),
        ("deny = 'no'\nuse = ['git']", "use", "above the first"),
        ("deny = 'no'\n[[rule]]\nid = 'rule'\nask = 'no'", "'rule'", "already a rule"),
    ] {
        let found = problems(&format!("[[rule]]\nid = 'rule'\n{rule}\n"));
        assert!(
            matches!(&found[..], [(text, message)] if text == underlined && message.contains(said)),
            "{rule}\n{found:#?}"
        );
    }
}

#[test]
fn mistakes_outside_a_rule_have_their_fix_too() {
    for (rules, said) in [
        ("use = ['gti']", "unknown pack"),
        ("use = 'team.toml'", "there is no file"),
        ("use = 'git'\ndisable = 'git/force-psuh'", "did you mean `git/force-push`?"),
        ("use = 'git'\n[override.'git/force-push']", "changes nothing"),
        ("[rule]\nid = 'a'\ndeny = 'no'", "[[rule]]"),
        ("[rule]\nid = 'a'\n[rule]\nid = 'b'", "[[rule]]"),
        ("[[rules]]\nid = 'a'", "did you mean `rule`?"),
        ("use = [“git”]", r#"use = ["git"]"#),
    ] {
        let found = problems(rules);
        assert!(matches!(&found[..], [(_, message)] if message.contains(said)), "{rules}\n{found:#?}");
    }
}

#[test]
fn all_mistakes_are_reported_at_once() {
    let rules = "use = 'gti'\n[[rule]]\nid = 'a'\ncomand = 'x'\nflags = 1\ncontent = '('\ndeny = 'no'\n[[rule]]\nask = 'no'\n";
    let sandbox = Sandbox::with_rules(rules);
    let report: Value = serde_json::from_str(&sandbox.run(&["check", "--json"]).failure()).unwrap();
    let lines: Vec<_> = report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| problem["line"].as_u64().unwrap())
        .collect();
    assert_eq!(lines, [1, 4, 5, 6, 8]);
    assert!(sandbox.run(&["check"]).failure().contains("5 things to fix"));
}

#[test]
fn examples_tell_a_miss_from_a_false_alarm() {
    let rule = "[[rule]]\nid = 'a'\ncommand = 'git push'\nbranch = 'main'\ndeny = 'no'\n";
    let sound = Sandbox::with_rules(&format!(
        "{rule}examples.match = 'git push'\nexamples.pass = [{{ tool = 'Read' }}]"
    ));
    assert!(sound.run(&["check"]).success().contains("1 rule, 2 examples"));
    let report =
        Sandbox::with_rules(&format!("{rule}examples.match = 'git pull'\nexamples.pass = 'git push'"))
            .run(&["check"])
            .failure();
    assert!(report.contains("a miss") && report.contains("a false alarm"), "{report}");
}

#[test]
fn files_as_windows_saves_them_work_or_name_the_cause() {
    let rules = "[[rule]]\nid = 'a'\ncommand = 'ls'\ndeny = '''\none\ntwo'''\n";
    let sandbox = Sandbox::with_rules(&format!("\u{feff}{}", rules.replace('\n', "\r\n")));
    assert!(sandbox.before_bash("ls").reason().starts_with("one\ntwo"));
    let utf16: Vec<u8> = format!("\u{feff}{rules}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write(".rulehook/rules.toml", utf16);
    assert!(sandbox.run(&["check"]).failure().contains("UTF-8"));
}

#[test]
fn the_committed_schema_is_current() {
    crate::support::assert_current("schemas/rules.schema.json", &Sandbox::new().run(&["schema"]).success());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_rules_get_diagnostics_that_render(cuts in prop::collection::vec((0..400_usize, 0..4_usize, r#"[\[\]{}.,='"\\é!*(\n ]{0,2}"#), 1..4)) {
        let mut rules = String::from(
            "disable = []\n[[rule]]\nid = 'é'\ncommand = ['git {a,b} c', './x']\nflags = { all = ['-f=[a-z]'] }\nwrites = ['/', '!~/é/**']\n\
             field.tool_input.url = \"^é\\\\d(a|b)\"\nunless = [{ any = { exists = '{dir}/x' } }]\nexamples.pass = [{ tool = 'Read' }]\n\
             gate = { run = 'x {files}', timeout = '1m' }\n[override.'é']\nask = '{include:é}'\n[tests]\n[program.x]\n",
        );
        for (at, length, text) in cuts {
            rules.replace_range(rules.floor_char_boundary(at)..rules.floor_char_boundary(at + length), &text);
        }
        if let Err(problems) = Layer::from_text(&rules, "/project") {
            prop_assert!(problems.all.iter().all(|problem| problem.span.end <= rules.len()));
            let rendered = format!("{:?}", miette::Report::new(problems));
            prop_assert!(rendered.contains("mistake"));
        }
    }
}
