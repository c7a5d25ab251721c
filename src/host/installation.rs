//! Which hosts call rulehook, and whether their entries are current and in force.

use std::path::{Path, PathBuf};

use super::adapter::Host;
use super::adapters;
use super::finding::Finding;
use super::settings::entries::{self, Wanted};
use super::settings::read::{self, Loaded, Own};
use super::settings::setup::Setup;
use super::settings::{Level, check_syntax};
use crate::config::{self, trust};
use crate::rules::{Layer, Scope};
use crate::store;

/// The directory whose settings serve `directory`: the nearest with entries, or else the working tree's top.
pub fn project_root(directory: &Path) -> PathBuf {
    // The settings in the home directory are the user's, even if it is a repository.
    let home = store::dirs::home();
    let is_below_home = |path: &&Path| home.as_ref().is_none_or(|home| !home.starts_with(path));
    let top = config::project_root(directory).map(|top| top.to_native());
    let candidates = directory.ancestors().take_while(is_below_home);
    let mut candidates = candidates.take_while(|path| top.as_ref().is_none_or(|top| path.starts_with(top)));
    let installed =
        candidates.find(|path| adapters::all().any(|host| Level::Project(path).has_entries(host)));
    installed.or(top.as_deref()).unwrap_or(directory).to_owned()
}

/// Whether `level` is a project without entries for `host`, whose wider entries do all that is wanted.
pub fn is_served_from_outside(host: &Host, level: Level, wanted: &Wanted) -> bool {
    let Level::Project(project) = level else { return false };
    !level.has_entries(host)
        && installed_for_user(host.name)
        && stale(host, &setup(host, project), wanted).is_empty()
}

/// The hosts that have left traces in `project`, if one is given, or in the user's home.
pub fn found(project: Option<&Path>) -> Vec<&'static Host> {
    let is_found = |host: &&Host| {
        let signs =
            project.into_iter().flat_map(|project| host.layout.signs.iter().map(|sign| project.join(sign)));
        signs.chain(host.layout.home_directory()).any(|trace| trace.exists())
    };
    adapters::all().rev().filter(is_found).collect()
}

/// The hosts that would call rulehook in `project`.
pub fn in_use(project: &Path) -> Vec<&'static Host> {
    let project = &project_root(project);
    adapters::all().rev().filter(|host| setup(host, project).installed().next().is_some()).collect()
}

/// Whether `host` calls rulehook in every project, a stranger's clone included.
pub fn installed_for_user(host: &str) -> bool {
    let files = adapters::named(host).map(|host| read::load(host.layout.global_files())).unwrap_or_default();
    files.iter().any(|file| read::is_installed(&file.json))
}

/// Whether `layer` may use every action when `host` calls.
///
/// Without a user-level install, only the project's own settings run rulehook, and those could run anything.
pub fn trusts(layer: &Layer, host: &str) -> bool {
    layer.scope == Scope::User || trust::is_granted(layer) || !installed_for_user(host)
}

/// What `sync` would have to put right, one message for each file. Empty when all is current.
pub fn stale_entries(project: &Path, wanted: &Wanted) -> Vec<String> {
    let project = &project_root(project);
    let stale = adapters::all().rev().flat_map(|host| stale(host, &setup(host, project), wanted));
    stale.map(|(message, command)| format!("{message}: run {command}")).collect()
}

/// Checks that the host would load rulehook's entries in `project`, and run them.
pub fn examine(host: &Host, project: &Path, wanted: &Wanted) -> Vec<Finding> {
    let setup = setup(host, project);
    let mut findings = Vec::new();
    let own_files = host.layout.project_files(project).into_iter().map(|(_, path)| path);
    for path in own_files.chain(host.layout.user_file()) {
        findings.extend(check_syntax(&host.layout, &path).err().map(|error| {
            let message =
                format!("{} can't be loaded, so its hooks are off: {}", setup.show(&path), error.cause);
            Finding::problem(message, "Correct the file.")
        }));
    }
    let installed: Vec<String> = setup.installed().map(|file| setup.show(&file.path)).collect();
    if installed.is_empty() {
        findings.push(Finding::warning(
            "it has no entries",
            format!("Run `rulehook init --host {}`.", host.name),
        ));
        return findings;
    }
    let stale = stale(host, &setup, wanted);
    if stale.is_empty() && findings.is_empty() {
        findings.push(Finding::ok(format!("the entries are current in {}", installed.join(" and "))));
    }
    findings.extend(
        stale.into_iter().map(|(message, command)| Finding::problem(message, format!("Run {command}."))),
    );
    findings.extend((host.layout.examine)(&setup));
    findings
}

fn setup<'a>(host: &Host, project: &'a Path) -> Setup<'a> {
    let mut files = host.layout.global_files();
    // In the home directory, the project's file is the user's.
    let local = host.layout.project_files(project);
    files.retain(|(_, global)| local.iter().all(|(_, path)| path != global));
    Setup { project, files: read::load(local.into_iter().chain(files)) }
}

/// What is out of date, and the command that puts it right.
fn stale(host: &Host, setup: &Setup, wanted: &Wanted) -> Vec<(String, &'static str)> {
    // Wider settings count only where they are all there is.
    let (responsible, command): (Vec<&Loaded>, _) = match setup.installed().any(Loaded::is_in_project) {
        true => (setup.installed().filter(|file| file.is_in_project()).collect(), "`rulehook sync`"),
        false => (setup.installed().take(1).collect(), "`rulehook sync`, with `--user` for your own rules"),
    };
    let messages = responsible.into_iter().filter_map(|file| {
        let events = outdated_events(host, file, wanted).join(", ");
        (!events.is_empty())
            .then(|| (format!("{} is out of date for {events}", setup.show(&file.path)), command))
    });
    messages.collect()
}

/// An entry on an event that no rule is on any more does no harm, and may serve a teammate's local rules.
fn outdated_events<'a>(host: &Host, file: &'a Loaded, wanted: &Wanted) -> Vec<&'a str> {
    let expected = entries::expected(host, file.scope, wanted, entries::is_strict(host, &file.json));
    let present: Vec<Own> = read::own_entries(&file.json).collect();
    let missing = expected.iter().filter(|(wire, entry)| !present.iter().any(|own| own.is(wire, entry)));
    let is_expected = |own: &Own| expected.iter().any(|(wire, entry)| own.is(wire, entry));
    let retired = present.iter().filter(|own| read::is_judge(own.entry) && !is_expected(own));
    let mut events: Vec<&str> = missing.map(|(wire, _)| *wire).chain(retired.map(|own| own.wire)).collect();
    events.sort_unstable();
    events.dedup();
    events
}
