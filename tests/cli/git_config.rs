//! Git's configuration as environment variables give it.

use serde_json::json;

use crate::support::{BINARY, Sandbox, finish};

const RULES: &str = "[[rule]]\nid = 'snapshot'\non = 'UserPromptSubmit'\ninject = '{git.snapshot}'\n";

#[test]
fn files_that_git_ignores_by_its_environment_are_not_in_the_snapshot() {
    let sandbox = Sandbox::with_rules(RULES);
    sandbox.write(".git/ignored", "*.log\n");
    sandbox.write(".git/extra", format!("[core]\nexcludesFile = {}/.git/ignored\n", root(&sandbox)));
    sandbox.write("noise.log", "");
    sandbox.write("work.txt", "");
    let [ignored, extra] = ["ignored", "extra"].map(|name| format!("{}/.git/{name}", root(&sandbox)));
    let environments: [&[(&str, &str)]; 3] = [
        &[("GIT_CONFIG_GLOBAL", &extra)],
        &[("GIT_CONFIG_SYSTEM", &extra), ("GIT_CONFIG_NOSYSTEM", "0")],
        &[
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", "core.excludesFile"),
            ("GIT_CONFIG_VALUE_0", &ignored),
        ],
    ];
    for (session, variables) in environments.into_iter().enumerate() {
        let run = |program, args: &[&str], input: &[u8]| {
            finish(sandbox.command(program).args(args).envs(variables.iter().copied()), input).success()
        };
        let payload =
            sandbox.payload("UserPromptSubmit", json!({"prompt": "go", "session_id": session.to_string()}));
        for shown in
            [run("git", &["status", "--short"], b""), run(BINARY, &["hook"], payload.to_string().as_bytes())]
        {
            assert!(shown.contains("?? work.txt") && !shown.contains("noise.log"), "{variables:?}: {shown}");
        }
    }
}

fn root(sandbox: &Sandbox) -> String {
    rulehook::test_api::from_native(&sandbox.project)
}
