//! Which hosts call rulehook, and whether their entries are current and in force.

use std::path::{Path, PathBuf};

use super::entries::{self, Requirements};
use super::file::check_syntax;
use super::host_settings::HostSettings;
use super::hosts::vscode;
use super::read::{self, HookEntry, SettingsFile, SettingsScope};
use super::{CheckResult, InstallLevel, layout, plugin};
use crate::host::{self, Host, HostId};
use crate::store::display_path;
use crate::{config, store};

/// The directory whose settings serve `directory`: the nearest with entries, or else the working tree's top.
pub fn settings_root(directory: &Path) -> PathBuf {
    // The settings in the home directory are the user's, even if it is a repository.
    let home = store::dirs::home();
    let is_below_home = |path: &&Path| home.as_ref().is_none_or(|home| !home.starts_with(path));
    let top = config::project_root(directory).map(|top| top.to_native());
    let candidates = directory.ancestors().take_while(is_below_home);
    let mut candidates = candidates.take_while(|path| top.as_ref().is_none_or(|top| path.starts_with(top)));
    let installed =
        candidates.find(|path| host::all().any(|host| InstallLevel::Project(path).has_entries(host)));
    installed.or(top.as_deref()).unwrap_or(directory).to_owned()
}

/// Whether `level` is a project with no entries for `host`, and the user's entries or the plugin meet its needs.
pub fn is_served_by_user_entries(host: &Host, level: InstallLevel, requirements: &Requirements) -> bool {
    let InstallLevel::Project(project) = level else { return false };
    !level.has_entries(host)
        && host_settings(host, project).calls_rulehook()
        && stale(host, &host_settings(host, project), requirements).is_empty()
}

/// Whether rulehook's plugin is enabled for `host` in `project`.
pub fn plugin_serves(host: &Host, project: &Path) -> bool {
    host_settings(host, project).plugin().is_some()
}

/// The hosts that would call rulehook in `project`.
pub fn in_use(project: &Path) -> Vec<&'static Host> {
    let project = &settings_root(project);
    // Copilot CLI and VS Code share their settings files, so look for other signs of which one is used.
    let is_present = |host: &Host| match host.id {
        HostId::VsCode => vscode::is_present(project),
        HostId::Copilot if vscode::is_present(project) => {
            host.home_directory().is_some_and(|home| home.join("config.json").exists())
        }
        _ => true,
    };
    host::all().filter(|host| host_settings(host, project).calls_rulehook() && is_present(host)).collect()
}

/// Whether `host` calls rulehook in every project, a stranger's clone included.
pub fn installed_for_user(host: &str) -> bool {
    let files = host::named(host).map(|host| read::load(layout(host).global_files(host))).unwrap_or_default();
    HostSettings { project: Path::new(""), files }.calls_rulehook()
}

/// What `sync` would have to put right, one message for each file. Empty when all is current.
pub fn stale_entries(project: &Path, requirements: &Requirements) -> Vec<String> {
    let project = &settings_root(project);
    let owners = host::all().filter(|host| layout(host).host == *host);
    let stale = owners.flat_map(|host| stale(host, &host_settings(host, project), requirements));
    stale.map(|(message, command)| format!("{message}: run {command}")).collect()
}

/// Checks that the host would load rulehook's entries in `project`, and run them.
pub fn examine(host: &Host, project: &Path, requirements: &Requirements) -> Vec<CheckResult> {
    let host_settings = host_settings(host, project);
    let mut findings = Vec::new();
    let own_files = layout(host).project_files(project).into_iter().map(|(_, path)| path);
    for path in own_files.chain(layout(host).user_file()) {
        findings.extend(check_syntax(layout(host), &path).err().map(|error| {
            let message =
                format!("{} can't be loaded, so its hooks are off: {}", display_path(&path), error.cause);
            CheckResult::problem(message, "Correct the file.")
        }));
    }
    let installed: Vec<String> = host_settings.installed().map(|file| display_path(&file.path)).collect();
    if let Some(plugin) = host_settings.plugin() {
        let role = if installed.is_empty() { "" } else { ", and gives way to the entries" };
        findings.push(CheckResult::ok(format!("the plugin {plugin} is enabled{role}")));
    } else if installed.is_empty() {
        findings.push(CheckResult::warning(
            "it has no entries",
            format!("Run `rulehook init --host {}`.", host.name),
        ));
        return findings;
    }
    let stale = stale(host, &host_settings, requirements);
    let is_sound = findings.iter().all(|finding| finding.fix.is_none());
    if stale.is_empty() && is_sound && !installed.is_empty() {
        findings.push(CheckResult::ok(format!("the entries are current in {}", installed.join(" and "))));
    }
    findings.extend(
        stale.into_iter().map(|(message, command)| CheckResult::problem(message, format!("Run {command}."))),
    );
    let mut committed = host_settings.installed().filter(|file| file.scope == SettingsScope::Project);
    let has_hint = |file: &SettingsFile| read::own_entries(&file.json).any(|own| read::is_hint(own.entry));
    if let Some(file) = committed.find(|file| layout(host).hint.is_some() && !has_hint(file)) {
        findings.push(CheckResult::warning(
            format!("{} makes no allowance for a teammate without rulehook", display_path(&file.path)),
            "Run `rulehook sync`, and commit the result.",
        ));
    }
    findings.extend((layout(host).examine)(&host_settings));
    findings
}

/// The names of the MCP servers that `host` has in `project`.
pub fn mcp_servers(host: &Host, project: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for config in (layout(host).mcp_files)(project).iter().filter_map(|file| read::lenient(file)) {
        let servers = config["mcpServers"].as_object().or(config["servers"].as_object());
        names.extend(servers.into_iter().flat_map(|servers| servers.keys().cloned()));
    }
    names
}

fn host_settings<'a>(host: &Host, project: &'a Path) -> HostSettings<'a> {
    let mut files = layout(host).global_files(host);
    // In the home directory, the project's file is the user's.
    let local = layout(host).project_files(project);
    files.retain(|(_, global)| local.iter().all(|(_, path)| path != global));
    HostSettings { project, files: read::load(local.into_iter().chain(files)) }
}

/// What is out of date, and the command that puts it right.
fn stale(
    host: &Host,
    host_settings: &HostSettings,
    requirements: &Requirements,
) -> Vec<(String, &'static str)> {
    if host_settings.installed().next().is_none()
        && host_settings.plugin().is_some()
        && plugin::falls_short(requirements)
    {
        return vec![("the plugin has no entry for a `judge` or a rare event".to_owned(), "`rulehook sync`")];
    }
    // User and machine settings count only if the project has no entries.
    let (responsible, command): (Vec<&SettingsFile>, _) =
        if host_settings.installed().any(SettingsFile::is_in_project) {
            (host_settings.installed().filter(|file| file.is_in_project()).collect(), "`rulehook sync`")
        } else {
            (host_settings.installed().take(1).collect(), "`rulehook sync`, with `--user` for your own rules")
        };
    let messages = responsible.into_iter().filter_map(|file| {
        let events = outdated_events(host, file, requirements).join(", ");
        (!events.is_empty())
            .then(|| (format!("{} is out of date for {events}", display_path(&file.path)), command))
    });
    messages.collect()
}

/// The events whose entries `sync` would change. A spare entry is not reported, since it may serve a teammate's local
/// rules.
fn outdated_events<'a>(host: &Host, file: &'a SettingsFile, requirements: &Requirements) -> Vec<&'a str> {
    if let (Some(script), Some(text)) = (layout(host).script, file.json.as_str()) {
        // The first line names the format. A formatter may have been over the rest.
        let is_current = text.trim_start_matches('\u{feff}').lines().next() == script(false).lines().next();
        return if is_current { Vec::new() } else { vec!["every event"] };
    }
    let strict = entries::strictness(host, &file.json).unwrap_or_default();
    // A managed file holds what `sync --print` gave, which are a project's entries.
    let scope = if file.scope == SettingsScope::Machine { SettingsScope::Project } else { file.scope };
    let mut expected = entries::expected(host, scope, requirements, strict);
    expected.retain(|(_, entry)| !read::is_hint(entry));
    let present: Vec<HookEntry> = read::own_entries(&file.json).collect();
    let missing =
        expected.iter().filter(|(wire, entry)| !present.iter().any(|own| own.serves_as(wire, entry)));
    let is_expected = |own: &HookEntry| expected.iter().any(|(wire, entry)| own.is(wire, entry));
    let retired = present.iter().filter(|own| read::is_judge(own.entry) && !is_expected(own));
    let mut events: Vec<&str> = missing.map(|(wire, _)| *wire).chain(retired.map(|own| own.wire)).collect();
    events.sort_unstable();
    events.dedup();
    events
}

/// The `rulehook` that an entry would start.
pub fn binary_on_path() -> Option<PathBuf> {
    which::which("rulehook").ok()
}

/// How to get rulehook onto `PATH`.
pub fn path_advice() -> String {
    match std::env::current_exe().ok().as_deref().and_then(Path::parent) {
        Some(directory) => format!("Add {} to PATH, then restart the agent.", directory.display()),
        None => "Add its directory to PATH, then restart the agent.".to_owned(),
    }
}
