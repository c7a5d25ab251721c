//! Guards look into the project's own scripts.

use super::{assert_verdicts, project};

#[test]
fn package_scripts_count_where_they_surely_match() {
    let sandbox = project();
    let scripts = serde_json::json!({"scripts": {
        "clean": "rm -rf dist", "nuke": "rm -rf src", "again": "npm run nuke", "loop": "npm run loop",
        "prefresh": "git reset --hard", "fresh": "true", "remove": "rm -rf", "unsure": "rm -rf \"$OUT\"",
    }});
    sandbox.write("package.json", scripts.to_string());
    assert_verdicts(
        &sandbox,
        "",
        &["npm run clean", "npm run unsure", "npm run loop", "npm nuke", "npm run absent"],
    );
    assert_verdicts(&sandbox, "ask", &["npm run nuke", "cd lib && pnpm again", "npm run remove -- src"]);
    assert_verdicts(&sandbox, "deny", &["yarn fresh"]);
}

#[test]
fn shell_scripts_count_where_they_surely_match() {
    let sandbox = project();
    sandbox.write(
        "bin/wipe",
        "#!/usr/bin/env bash\r\ncd \"$(dirname \"${BASH_SOURCE[0]}\")/..\"\r\nrm -rf \"$1\"\r\n",
    );
    sandbox.write("bin/dev.sh", "reset() { git clean -fdx; }\ncase $1 in reset) reset;; *) make;; esac\n");
    assert_verdicts(&sandbox, "ask", &["bin/wipe src", "cd lib && bash ../bin/wipe src"]);
    assert_verdicts(
        &sandbox,
        "",
        &["bin/wipe dist", "bin/wipe \"$X\"", "sh bin/dev.sh test", "cat bin/wipe"],
    );
}

#[test]
fn a_rule_that_steers_towards_a_script_does_not_stop_that_script() {
    let sandbox = project();
    sandbox.write(".rulehook/rules.toml", "[[rule]]\nid = 'a'\ncommand = 'jest'\ndeny = 'Use npm test.'");
    sandbox.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    assert_verdicts(&sandbox, "", &["npm test"]);
}
