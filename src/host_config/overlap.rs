//! Whether a host delivers one event to more than one of rulehook's entries.

use std::path::Path;

use super::command::FALLBACK_VARIABLE;
use super::hosts::{claude, copilot};
use super::read::{self, SettingsScope};
use super::{layout, status};
use crate::git;
use crate::host::{Host, HostId, Request, Route};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    None,
    /// Two entries get this very payload, one after the other.
    Identical,
    /// Another entry gets the event too, and is the one to answer.
    Superseded,
}

pub fn overlap(request: &Request) -> Overlap {
    if let Some(route) = &request.route {
        return per_entry(route);
    }
    if std::env::var_os(FALLBACK_VARIABLE).is_some()
        && let (Some((host, wire)), Some(event)) = (request.origin(), &request.event)
        && has_plain_entry(host, wire, &event.roots.first().unwrap_or(&event.cwd).to_native())
    {
        return Overlap::Superseded;
    }
    Overlap::None
}

/// Which other entries get this event in Copilot CLI. It runs every entry that it finds, even identical ones: the
/// user's, the project's, and those in Claude Code's two files.
fn per_entry(route: &Route) -> Overlap {
    let registers = |file: &Path| read::registers(file, &route.wire);
    let in_user = copilot::LAYOUT.user_file().is_some_and(|file| registers(&file));
    let in_project = registers(&route.project.join(copilot::LAYOUT.project));
    let is_doubled = if !route.through_claude_entry {
        in_user && in_project
    } else if in_user || in_project {
        return Overlap::Superseded;
    } else {
        claude::LAYOUT.project_files(&route.project).iter().all(|(_, file)| read::has_entries(file))
    };
    if is_doubled { Overlap::Identical } else { Overlap::None }
}

/// Whether `host`, started in `root`, loads a working ordinary entry for the event `wire`. If that can't be told, the
/// answer is no.
fn has_plain_entry(host: &Host, wire: &str, root: &Path) -> bool {
    let layout = layout(host);
    let mut files = layout.global_files(host);
    files.extend(layout.project_files(root));
    // On a launch from a subdirectory, only the personal file is loaded from the top.
    if let (Some(personal), Some(top)) = (layout.personal, git::worktree_root(root)) {
        files.push((SettingsScope::Personal, top.join(personal)));
    }
    let is_registered = read::load(files).iter().any(|file| {
        read::own_entries(&file.json).any(|own| own.wire == wire && own.is_plain())
            && super::file::check_syntax(layout, &file.path).is_ok()
            && (host.id != HostId::Claude || claude::malformed_settings(&file.json).next().is_none())
    });
    is_registered && status::binary_on_path().is_some()
}
