//! Pairs each source that a command copies, moves or links with its destination.

use super::Interpreter;
use super::command::StartedCommand;
use crate::effects::{Access, PathUse, Transfer, TransferKind};
use crate::shell::limits::Limited;
use crate::shell::program::Role;

impl Interpreter<'_> {
    pub(super) fn record_transfers(&mut self, started: &StartedCommand) -> Limited {
        let arguments = &started.arguments;
        let program = &arguments.entry.program;
        let Some((role, word)) =
            arguments.all().find(|(role, _)| matches!(role, Role::Destination | Role::Mirror))
        else {
            return Ok(());
        };
        let Some(destination) = self.path_use(word, Access::Write)? else { return Ok(()) };
        for (source_role, source) in arguments.all() {
            let kind = match source_role {
                Role::Copy if role == Role::Mirror => TransferKind::Mirror,
                Role::Copy => TransferKind::Copy,
                Role::Move => TransferKind::Move,
                Role::Link => TransferKind::Link,
                _ => continue,
            };
            let Some(used) = self.path_use(source, Access::Read)? else { continue };
            let only_contents = source.text == "."
                || source.text.ends_with("/.")
                || (program.remote_paths && source.text.ends_with('/'))
                || arguments.has("--no-target-directory")
                || (!program.remote_paths && arguments.has("-T"));
            self.effects.commands[started.index].transfers.push(Transfer {
                kind,
                source: PathUse { recursive: program.recursive || used.recursive, ..used },
                destination: destination.path.clone(),
                only_contents,
            });
        }
        Ok(())
    }
}
