//! Which hosts a person or a project really uses.

use std::path::Path;
use std::time::Duration;

use super::layout;
use crate::host::Host;

/// A host whose last session is older than this is no longer in use.
const MAX_IDLE_TIME: Duration = Duration::from_hours(90 * 24);

/// Whether the project holds settings for `host`, or the user has had a session with it lately.
pub fn is_used(host: &Host, project: Option<&Path>) -> bool {
    let in_project = |project: &Path| layout(host).signs.iter().any(|sign| has_content(&project.join(sign)));
    project.is_some_and(in_project) || has_recent_session(host)
}

fn has_content(path: &Path) -> bool {
    path.read_dir().map_or_else(|_| path.is_file(), |mut listing| listing.next().is_some())
}

fn has_recent_session(host: &Host) -> bool {
    let locate = |name: &&str| match name.strip_prefix("~/") {
        Some(rest) => Some(crate::store::dirs::home()?.join(rest)),
        None => Some(host.home_directory()?.join(name)),
    };
    let items = layout(host)
        .history
        .iter()
        .filter_map(locate)
        .filter_map(|directory| directory.read_dir().ok())
        .flatten()
        .flatten();
    let mut times = items.filter_map(|item| item.metadata().ok()?.modified().ok());
    times.any(|time| time.elapsed().unwrap_or_default() < MAX_IDLE_TIME)
}
