//! The hosts. To add one, write its file and list it here.

pub(super) mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;

use super::adapter::Host;

/// In the order in which they are offered a payload. The others imitate Claude Code's, so it comes last.
static HOSTS: [&Host; 5] = [&cursor::HOST, &gemini::HOST, &copilot::HOST, &codex::HOST, &claude::HOST];

/// Every host, ending with the default one.
pub fn all() -> impl DoubleEndedIterator<Item = &'static Host> {
    HOSTS.into_iter()
}

/// The name of every host, the default one first.
pub fn names() -> impl Iterator<Item = &'static str> {
    all().rev().map(|host| host.name)
}

/// The host of that name.
pub fn named(name: &str) -> Option<&'static Host> {
    all().find(|host| host.name == name)
}

#[test]
fn rules_know_the_name_of_every_host() {
    assert!(all().rev().map(|host| host.name).eq(crate::event::HOST_NAMES));
}
