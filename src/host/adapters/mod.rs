//! The hosts. To add one, write its file here and in `host_config/hosts`, and list it.

pub mod claude;
pub mod codex;
pub mod copilot;
pub mod cursor;
pub mod gemini;
mod gemini_paths;
pub mod opencode;
pub mod vscode;

use super::adapter::Host;

/// All the hosts. A payload is tested against them from last to first, so Claude Code, whose format the others imitate,
/// is tested last.
static HOSTS: [&Host; 7] = [
    &claude::HOST,
    &codex::HOST,
    &copilot::HOST,
    &gemini::HOST,
    &cursor::HOST,
    &vscode::HOST,
    &opencode::HOST,
];

/// Every host, the default one first.
pub fn all() -> impl DoubleEndedIterator<Item = &'static Host> {
    HOSTS.into_iter()
}

/// The name of every host, the default one first.
pub fn names() -> impl Iterator<Item = &'static str> {
    all().map(|host| host.name)
}

pub fn named(name: &str) -> Option<&'static Host> {
    all().find(|host| host.name == name)
}

#[test]
fn rules_know_the_name_of_every_host() {
    assert!(all().map(|host| host.name).eq(crate::event::HOST_NAMES));
}

/// Whether the `output` of a shell call under the host called `name` shows that it exited with 0.
pub fn exited_with_zero(name: &str, output: &str) -> bool {
    named(name).is_some_and(|host| (host.exited_with_zero)(output))
}
