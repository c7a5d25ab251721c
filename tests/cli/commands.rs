//! The generated command reference.

use crate::support::assert_current;

#[test]
fn the_command_reference_is_current() {
    assert_current("docs/reference/commands.md", &rulehook::cli::command_reference());
}
