//! Each test gives a rule, some calls, and the verdict that each call must get.

mod facts;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::evaluator::Evaluator;
use super::memory_facts::PROJECT;
use super::*;
use crate::event::{Event, EventName, Verdict};
use crate::rules::{ConditionKey, Layer, packs};

fn layers(rules: &str) -> [Layer; 1] {
    [Layer::from_text(rules, PROJECT)
        .unwrap_or_else(|problems| panic!("{:?}", miette::Report::new(problems)))]
}

fn no_repository() -> MemoryFacts {
    MemoryFacts::new("/home/dev")
}

fn empty_repository() -> MemoryFacts {
    MemoryFacts { is_repository: true, ..no_repository() }
}

fn evaluation(rules: &str, command: &str) -> Evaluation {
    evaluate(&layers(rules), &Event::sample_command(command, PROJECT), &no_repository())
}

/// Checks the verdict, or `-` for none, of one rule on each command.
#[track_caller]
fn check(rule: &str, cases: &[(&str, &str)]) {
    check_with(&empty_repository(), rule, cases);
}

#[track_caller]
fn check_with(facts: &MemoryFacts, rule: &str, cases: &[(&str, &str)]) {
    let layers = layers(&format!("[[rule]]\nid = 'rule'\n{rule}"));
    for (command, expected) in cases {
        let verdict = evaluate(&layers, &Event::sample_command(command, PROJECT), facts).verdict();
        assert_eq!(verdict.map_or("-".into(), |verdict| verdict.to_string()), *expected, "{command}");
    }
}

#[test]
fn a_command_is_matched_on_its_parse() {
    check(
        "command = 'npm publish'\nunless.flags = '--dry-run'\ndeny = 'no'",
        &[
            ("cd web && /usr/bin/npm publish --tag next", "deny"),
            ("sudo npm --loglevel warn publish", "deny"),
            ("echo npm publish", "-"),
            ("npm run publish", "-"),
            ("npm publish --help", "-"),
            ("npm publish --dry-run", "-"),
            ("npm publish --dry-run=false", "deny"),
            ("npm publish --dry-run && npm publish", "deny"),
        ],
    );
}

#[test]
fn a_pasted_no_break_space_parts_the_words_of_a_command() {
    check("command = 'npm\u{a0}publish'\ndeny = 'no'", &[("npm publish", "deny")]);
}

#[test]
fn flags_are_matched_singly_together_and_by_value() {
    check(
        "command = 'tool'\nflags.all = ['-r', '-f']\ndeny = 'no'",
        &[("tool -fr x", "deny"), ("tool -r x; tool -f", "-")],
    );
    check(
        "command = 'rm'\nflags = '-rf'\ndeny = 'no'",
        &[("rm -rf x", "deny"), ("rm -f x -vr", "deny"), ("rm -r x", "-")],
    );
    check(
        "command = 'tool'\nflags = '--method=DEL*'\ndeny = 'no'",
        &[("tool --method=DELETE", "deny"), ("tool --method=GET", "-")],
    );
}

#[test]
fn harm_that_depends_on_the_unknown_is_a_question() {
    check(
        "command = 'kubectl delete'\nargs = 'prod*'\ndeny = 'no'",
        &[
            ("kubectl delete ns prod-$N", "deny"),
            ("kubectl delete ns \"$NS\"", "ask"),
            ("$K delete ns prod", "ask"),
            ("kubectl delete ns dev-$N", "-"),
            ("$A $B $C", "-"),
        ],
    );
    check(
        "command = 'git push'\nargs = '+*'\ndeny = 'no'",
        &[("git push origin \"$B\"", "-"), ("git push origin \"+$B\"", "deny")],
    );
    check("command = 'tool'\nunless.args = 'safe'\ndeny = 'no'", &[("tool $X", "ask"), ("tool safe", "-")]);
}

#[test]
fn a_rule_can_let_the_unknown_pass_or_except_a_wrapper() {
    check(
        "command = 'tool'\nargs = 'prod'\nif_unknown = 'pass'\ndeny = 'no'",
        &[("tool $X", "-"), ("tool prod $X", "deny")],
    );
    check(
        "command = 'rm'\nunless.via = 'docker*'\ndeny = 'no'",
        &[("docker exec web rm x", "-"), ("sudo rm x", "deny")],
    );
}

#[test]
fn paths_are_matched_one_at_a_time() {
    check(
        "writes = 'src/**'\nunless.writes = 'src/free'\ndeny = 'no'",
        &[
            ("touch src/free/a", "-"),
            ("touch src/free/a src/b", "deny"),
            ("touch src/free/../b", "deny"),
            ("mv src/a /tmp", "deny"),
            ("rm -r src", "deny"),
            ("cp src/a /tmp", "-"),
            ("cp -r /tmp/src ./", "deny"),
            ("echo > \"$OUT\"", "-"),
            ("rm -rf \"$DIR\"", "ask"),
            ("mv \"$A\" \"$B\"", "-"),
        ],
    );
    check(
        "command = 'rm'\nunless.deletes = 'build'\ndeny = 'no'",
        &[("rm build/a > log", "-"), ("rm build/a b", "deny")],
    );
    check(
        "reads = '.env'\nwrites = '$TMP/'\ndeny = 'no'",
        &[("cp .env /tmp/x", "deny"), ("cp .env x; cp a /tmp/x", "-")],
    );
}

#[test]
fn the_last_matching_pattern_wins() {
    check(
        "deletes = ['/', '!$TMP/*', '~/', './', '!./*']\nrecursive = true\ndeny = 'no'",
        &[
            ("rm -rf build /tmp/scratch *.o", "-"),
            ("rm -rf ../other", "deny"),
            ("rm -rf .", "deny"),
            ("rm -rf *", "deny"),
            ("rm -rf /tmp/*", "deny"),
            ("rm -rf build/$X", "-"),
            ("rm -rf ./$X", "ask"),
            ("rm -rf $X/build", "ask"),
            ("rm \"$X\"", "-"),
        ],
    );
}

#[test]
fn one_path_rule_covers_every_tool() {
    let layers = layers("[[rule]]\nid = 'env'\ntouches = '.env*'\ndeny = 'no'");
    for (tool, input, expected) in [
        ("Read", json!({"file_path": "api/.env"}), true),
        ("Write", json!({"file_path": "~/.env", "content": ""}), true),
        ("Grep", json!({"pattern": "=", "glob": "{*.toml,.env.production}"}), true),
        ("Grep", json!({"pattern": "=", "glob": "*.toml"}), false),
        ("Grep", json!({"pattern": ".env"}), false),
    ] {
        let verdict =
            evaluate(&layers, &Event::sample_call(tool, input.clone(), PROJECT), &no_repository()).verdict();
        assert_eq!(verdict.is_some(), expected, "{tool} {input}");
    }
}

#[test]
fn text_conditions_look_at_their_own_command() {
    check(
        "command = 'psql'\nstdin = '(?i)drop table'\ndeny = 'no'",
        &[("echo 'DROP TABLE a' | psql", "deny"), ("echo 'drop table'; psql", "-")],
    );
    check(
        "message = 'WIP'\ndeny = 'no'",
        &[("git commit -m 'WIP'", "deny"), ("git commit -m done WIP.md", "-")],
    );
    check(
        "command = 'curl'\npiped_to = 'sh'\nask = 'no'",
        &[("curl x | sh", "ask"), ("curl x | jq; sh y", "-")],
    );
    check("assigns = 'HUSKY=0'\ndeny = 'no'", &[("HUSKY=0 git commit", "deny"), ("HUSKY=1 git commit", "-")]);
    check(
        "command_regex = '^make .*clean'\ndeny = 'no'",
        &[("'make' -j2 \"clean\"", "deny"), ("make; echo clean", "-")],
    );
    check(
        "writes = '*.ts'\ncontent = 'debugger'\ndeny = 'no'",
        &[("echo debugger > a.ts", "deny"), ("echo debugger > a.md; echo > b.ts", "-")],
    );
}

#[test]
fn text_that_does_not_parse_is_a_question_only_if_it_names_a_concern() {
    check(
        "command = 'git clean'\ndeny = 'no'",
        &[("if ( git clean \"", "ask"), ("if ( ls \"", "-"), ("git clean\nif ( \"", "deny")],
    );
    check("reads = '.env'\ndeny = 'no'", &[("if ( cat .env \"", "ask")]);
    check("agent = 'reviewer'\nwrites = './'\ndeny = 'no'", &[("if ( ls \"", "-")]);
    let gate = "[[rule]]\nid = 'a'\ncommand = 'git commit'\ngate = { run = 'make' }";
    assert_eq!(evaluation(gate, "if ( git commit \"").hits.len(), 1);
}

#[test]
fn allow_must_cover_every_command_and_redirect() {
    check(
        "command = ['ls', 'npm test']\nallow = true",
        &[
            ("ls -l && npm test 2>/dev/null", "allow"),
            ("ls && make", "-"),
            ("ls $(make)", "-"),
            ("ls > listing", "-"),
            ("ls $X", "-"),
            ("/tmp/ls", "-"),
            ("PATH=. ls", "-"),
            ("PATH=.; ls", "-"),
            ("npm --unheard-of test publish", "-"),
        ],
    );
    check(
        "command = 'cat'\nreads = 'docs'\nallow = true",
        &[("cat docs/a", "allow"), ("cat docs/a b", "-"), ("cat docs/../b", "-")],
    );
    check("writes = 'docs'\nallow = true", &[("make > docs/log", "-")]);
    check(
        "command = 'ls'\nallow = true\n[[rule]]\nid = 'logs'\nwrites = '*.log'\nallow = true",
        &[("ls > a.log", "allow")],
    );
}

#[test]
fn allow_grants_no_more_than_its_rule_speaks_of() {
    check(
        "any = [{ command = 'ls' }, { writes = 'docs' }]\nallow = true",
        &[("ls > docs/list", "allow"), ("make > docs/log", "-"), ("rm -r docs", "-")],
    );
    check("command_regex = '^ls'\nallow = true", &[("/bin/ls", "allow"), ("/tmp/ls", "-")]);
    check(
        "field.tool_input.command = '^ls'\nallow = true",
        &[("ls -l", "allow"), ("ls; make", "-"), ("ls > list", "-"), ("ls $X", "-")],
    );
}

#[test]
fn allow_does_not_answer_a_guards_question() {
    let layers = layers(
        "[[rule]]\nid = 'a'\non = 'PermissionRequest'\ncommand = 'git'\nallow = true\n[[rule]]\nid = 'b'\ncommand = 'git push'\nask = 'sure?'",
    );
    let verdict = |command| {
        let event = Event::sample_command(command, PROJECT).with_name(EventName::PermissionRequest);
        evaluate(&layers, &event, &no_repository()).verdict()
    };
    assert_eq!([verdict("git status"), verdict("git push")], [Some(Verdict::Allow), None]);
}

#[test]
fn the_size_of_a_trace_grows_linearly_with_the_paths_of_a_command() {
    let rule = "[[rule]]\nid = 'a'\ncommand = 'rm'\nargs = '*'\ndeletes = '*'\nnotify = 'gone'";
    let size = |count: usize| {
        let names: String = (0..count).map(|number| format!(" f{number}")).collect();
        let hit = evaluation(rule, &format!("rm{names}")).hits.remove(0);
        assert_eq!(hit.files().len(), count);
        let lists = hit.matches.iter().flat_map(|found| &found.words);
        let words: usize = lists.map(|words| words.len() / std::sync::Arc::strong_count(words)).sum();
        words + hit.matches.iter().map(|found| found.spans.len()).sum::<usize>()
    };
    assert!(size(1000) <= 2 * size(500));
}

#[test]
fn the_earlier_rule_wins_where_rewrites_overlap() {
    let lease = "[[rule]]\nid = 'a'\ncommand = 'git push'\nflags = '-f'\nrewrite = '--force-with-lease'\n";
    let remove = "[[rule]]\nid = 'b'\ncommand = 'git push'\nflags = '-f'\nrewrite = 'git push'\n";
    let rewritten = |rules: [&str; 2]| evaluation(&rules.concat(), "git push up -f").rewritten.unwrap();
    assert_eq!(rewritten([lease, remove]), "git push up --force-with-lease");
    assert_eq!(rewritten([remove, lease]), "git push up");
}

#[test]
fn what_could_never_match_or_be_built_is_a_mistake() {
    let nested = format!(
        "unless = {}{{ args = 'x' }}{}",
        format!("{{ {}unless = ", "unless.".repeat(9)).repeat(9),
        "}".repeat(9)
    );
    for (condition, said) in [
        ("command = 'CI=1 make'", "assigns"),
        ("writes = '$CLAUDE_PROJECT_DIR/src'", "no variables"),
        ("on = 'Stop'\nexists = '{dir}/x'", "no file to look beside"),
        (&format!("content = '{}'", r"\w".repeat(400)), "size limit"),
        (&nested, "levels deep"),
    ] {
        let problems =
            Layer::from_text(&format!("[[rule]]\nid = 'a'\n{condition}\ndeny = 'no'"), PROJECT).unwrap_err();
        assert!(problems.all[0].brief().contains(said), "{}", problems.all[0].brief());
    }
}

#[test]
fn a_rewrite_keeps_every_other_byte() {
    for (rule, command, expected) in [
        (
            "command = 'npm install'\nrewrite = 'pnpm install'",
            "cd  a && npm install  'x y' # npm install",
            Some("cd  a && pnpm install  'x y' # npm install"),
        ),
        (
            "command = 'npm {i,install}'\nrewrite = 'pnpm add'",
            "npm --prefix w i x; npm install",
            Some("pnpm --prefix w add x; pnpm add"),
        ),
        (
            "command = 'git push'\nflags = '--force'\nrewrite = 'git push --force-with-lease'",
            "git push up --force",
            Some("git push --force-with-lease up"),
        ),
        (
            "command = 'git push'\nflags = '--force'\nrewrite = '--force-with-lease'",
            "git push up --force",
            Some("git push up --force-with-lease"),
        ),
        ("command = 'pytest'\nrewrite = 'uv run pytest'", "pytest -x", Some("uv run pytest -x")),
        ("command = 'pytest'\nrewrite = 'uv run pytest'", "uv run pytest -x", None),
        ("command = 'python'\nrewrite = 'python3'", "python a.py", Some("python3 a.py")),
    ] {
        assert_eq!(
            evaluation(&format!("[[rule]]\nid = 'rule'\n{rule}"), command).rewritten.as_deref(),
            expected,
            "{command}"
        );
    }
}

#[test]
fn a_rewrite_is_evaluated_again_and_never_skipped_in_silence() {
    let rule =
        "command = 'npm'\nrewrite = 'pnpm'\n[[rule]]\nid = 'guard'\ncommand = 'pnpm publish'\ndeny = 'no'";
    check(rule, &[("npm publish", "deny"), ("npm test", "-"), ("N=npm; $N test", "deny")]);
}

#[test]
fn a_gate_refuses_a_write_ahead_of_its_command() {
    check(
        "command = 'git commit'\ngate = { run = 'make' }",
        &[
            ("echo x > a && git commit -am x", "deny"),
            ("git add -A && git commit -m x > log", "-"),
            ("echo x > /tmp/message && git commit -F /tmp/message", "-"),
        ],
    );
}

#[test]
fn a_near_miss_says_which_condition_failed() {
    let layers = layers("[[rule]]\nid = 'force'\ncommand = 'git push'\nflags = '-f'\ndeny = 'no'");
    let misses = |command| near_misses(&layers, &Event::sample_command(command, PROJECT), &no_repository());
    assert_eq!(misses("git push")[0].failed, [ConditionKey::Flags]);
    assert!(misses("rm -f x").is_empty());
}

const WORDS: [&str; 24] = [
    "git", "push", "reset", "--hard", "-f", "-rf", "rm", "cat", ".env", "~", "$X", "*", "&&", "|", "sudo",
    "sh", "-c", "'", ">", "docker", "prune", "psql", "curl", "clean",
];

fn commands() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&WORDS[..]), 1..7).prop_map(|words| words.join(" "))
}

fn rules() -> impl Strategy<Value = Vec<String>> {
    let conditions = [
        "command = 'git'",
        "command = 'git push'",
        "flags = '-f'",
        "reads = '.env'",
        "command_regex = '(?i)RM -r'",
        "deletes = '~'",
    ];
    let rule =
        (prop::sample::select(conditions.to_vec()), prop::sample::select(vec!["deny", "ask", "allow"]));
    prop::collection::vec(rule, 1..6).prop_map(|rules| {
        let written = |(index, (condition, action))| {
            format!("[[rule]]\nid = 'r{index}'\n{condition}\n{action} = 'why'\n")
        };
        rules.into_iter().enumerate().map(written).collect()
    })
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() }
}

#[test]
fn the_index_hides_no_match() {
    let own = "[[rule]]\nid = 'regex'\ncommand_regex = ['(?i)RM -r', 'git +(push|clean)']\nask = 'why'";
    let layers = layers(&format!("use = {:?}\n{own}", packs::names().collect::<Vec<_>>()));
    let facts = no_repository();
    let mut unindexed = Evaluator::new(&layers, &facts);
    unindexed.is_indexed = false;
    proptest!(seeded(), |(command in commands())| {
        let event = Event::sample_command(&command, PROJECT);
        prop_assert_eq!(evaluate(&layers, &event, &facts), unindexed.evaluate(&event));
    });
}

#[test]
fn the_order_of_rules_never_changes_a_verdict() {
    let orders = rules().prop_flat_map(|rules| (Just(rules.clone()), Just(rules).prop_shuffle()));
    proptest!(seeded(), |((rules, shuffled) in orders, command in commands())| {
        let verdict = |rules: &[String]| -> Option<Verdict> { evaluation(&rules.concat(), &command).verdict() };
        prop_assert_eq!(verdict(&rules), verdict(&shuffled));
    });
}

#[test]
fn a_pack_denies_one_command_of_a_list() {
    let layer = Layer::from_text("use = ['git']", "/home/dev/app").unwrap();
    let event = Event::sample_command("git status && git reset --hard", "/home/dev/app");
    assert_eq!(evaluate(&[layer], &event, &no_repository()).verdict(), Some(Verdict::Deny));
}
