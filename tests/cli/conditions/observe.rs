//! Rules that only observe.

use super::*;

const GUARD: &str = "[[rule]]\nid = 'no-make'\ncommand = 'make'\ndeny = 'no'\n";

#[test]
fn an_observing_rule_does_nothing_and_every_command_shows_it() {
    let sandbox = Sandbox::with_rules(&format!(
        "observe = true\nuse = ['git']\n{GUARD}[[rule]]\nid = 'mark'\ncommand = 'make'\nrun = 'touch ran'\n\
         [[rule]]\nid = 'live'\ncommand = 'ninja'\nobserve = false\ndeny = 'no'"
    ));
    answers(&sandbox, "deny", &["ninja"]);
    answers(&sandbox, "", &["git push --force", "make"]);
    assert!(!sandbox.project.join("ran").exists());
    for (args, expected) in [
        (&["log", "--rule", "no-make"][..], "deny no-make: only observed"),
        (&["stats"], "Only observed"),
        (&["explain", "no-make"], "`no-make` matches, but it only observes"),
        (&["explain", "--command", "make"], "`no-make` matches, but it only observes"),
        (&["list"], "only observes"),
        (&["replay", "--log"], "1 call would match `no-make`, which only observes"),
    ] {
        let page = sandbox.run(args).stdout;
        assert!(page.contains(expected), "{args:?}: {page}");
    }
}

#[test]
fn observing_never_weakens_the_rules_of_another_layer() {
    let sandbox = Sandbox::with_rules(&format!("observe = true\n{GUARD}"));
    sandbox.write_user_rules(GUARD);
    answers(&sandbox, "deny", &["make"]);

    let sandbox = Sandbox::with_rules(GUARD);
    let call =
        json!({"cwd": sandbox.project.join("inner"), "tool_name": "Bash", "tool_input": {"command": "make"}});
    for inner in
        [format!("{GUARD}[override.no-make]\nobserve = true"), "observe = true\ndisable = ['no-make']".into()]
    {
        sandbox.write("inner/.rulehook/rules.toml", &inner);
        assert_eq!(sandbox.hook("PreToolUse", call.clone()).verdict(), "deny", "{inner}");
    }
}
