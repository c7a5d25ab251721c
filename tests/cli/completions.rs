//! `rulehook completions`.

#![cfg(unix)]

use crate::support::{Sandbox, finish};

/// What Bash offers for the last of `words`.
fn offered(words: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("completions.bash", sandbox.run(&["completions", "bash"]).success());
    let script = format!(
        r#"source completions.bash
        COMP_WORDS=({words})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _rulehook rulehook "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
        printf %s "${{COMPREPLY[*]}}""#
    );
    finish(sandbox.command("bash").args(["-c", &script]), b"").success()
}

#[test]
fn bash_completes_commands_and_their_options() {
    assert_eq!(offered("rulehook expl"), "explain");
    assert_eq!(offered("rulehook explain --comm"), "--command");
}
