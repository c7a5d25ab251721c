//! The Claude Code plugin, as `packaging/` builds it and the real client installs it.

use std::path::Path;

use crate::session::{Session, shell};
use crate::support::{BINARY, Sandbox, finish};

#[test]
#[ignore = "needs the real client"]
fn the_plugin_guards_alone_and_gives_way_to_entries() {
    let sandbox = Sandbox::with_rules(
        r#"rule = [
            { id = "count", command = "true", run = "echo once >> ~/count" },
            { id = "deny", command = "touch denied", deny = "PLUGIN-REASON" },
        ]"#,
    );
    sandbox.write("web/index.html", "");
    sandbox.run(&["trust"]).success();
    let marketplace = sandbox.home.join("market place");
    let build = Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/plugin/build.sh");
    let builds =
        [format!("{}-unknown-linux-gnu={BINARY}", std::env::consts::ARCH), "other=/bin/false".into()];
    finish(sandbox.command("bash").arg(build).arg(&marketplace).arg("1.0.0").args(builds), b"").success();
    let marketplace = marketplace.to_str().unwrap();
    let turns = ["true", "touch denied"].map(|command| shell("claude", command));
    let calls = || sandbox.read(sandbox.home.join("count")).lines().count();

    let run = Session::new("claude", &sandbox, &turns)
        .after(&["claude", "plugin", "validate", marketplace])
        .after(&["claude", "plugin", "marketplace", "add", marketplace])
        .after(&["claude", "plugin", "install", "rulehook@rulehook"])
        .in_directory("web")
        .without_rulehook_on_path()
        .run();
    assert_eq!((run.first_showing("PLUGIN-REASON"), calls()), (Some(2), 1), "{}", run.output);
    assert!(sandbox.run(&["doctor"]).success().contains("the plugin rulehook@rulehook is enabled"));
    sandbox.run(&["init"]).success();
    assert!(!sandbox.project.join(".claude/settings.json").exists());

    sandbox.run(&["init", "--host", "claude"]).success();
    for (directory, expected) in [("", 2), ("web", 3)] {
        Session::new("claude", &sandbox, &turns).in_directory(directory).run();
        assert_eq!(calls(), expected, "in {directory:?}");
    }
    assert!(!sandbox.git(&["status", "--short", "--untracked-files"]).contains("denied"));
}
