//! Supplies the scripts that attach to a test runner from inside the project's own command.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::Serialize;

use crate::affected::model::index;
use crate::affected::model::runner::{Launcher, RunnerCall};
use crate::paths;

const FILES: &[(&str, &str)] = &[
    ("preload.cjs", include_str!("preload/preload.cjs")),
    ("session.cjs", include_str!("preload/session.cjs")),
    ("checks.cjs", include_str!("preload/checks.cjs")),
    ("jest.cjs", include_str!("preload/jest.cjs")),
    ("jest-sequencer.cjs", include_str!("preload/jest-sequencer.cjs")),
    ("jest-types.cjs", include_str!("preload/jest-types.cjs")),
    ("recorder.cjs", include_str!("preload/recorder.cjs")),
    ("recorder-access.cjs", include_str!("preload/recorder-access.cjs")),
    ("recorder-events.cjs", include_str!("preload/recorder-events.cjs")),
    ("recorder-probes.cjs", include_str!("preload/recorder-probes.cjs")),
    ("recorder-tests.cjs", include_str!("preload/recorder-tests.cjs")),
    ("mocha.cjs", include_str!("preload/mocha.cjs")),
    ("node-test.cjs", include_str!("preload/node-test.cjs")),
    ("vitest.cjs", include_str!("preload/vitest.cjs")),
    ("vitest-reporter.mjs", include_str!("preload/vitest-reporter.mjs")),
];

/// What the scripts are asked to do. `session.cjs` describes the fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    pub directory: PathBuf,
    pub selected: Vec<&'a str>,
    pub dropped: Vec<&'a str>,
    pub skipped: BTreeMap<&'a str, Vec<&'a String>>,
    pub bail: bool,
    pub needs_coverage: bool,
    pub uses_every_core: bool,
    pub checks: &'a [Vec<String>],
    pub other_runners: Vec<&'static str>,
    pub checked: Vec<&'a str>,
    pub checked_sources: Option<Vec<PathBuf>>,
    pub recording: Option<RecordingRequest<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordingRequest<'a> {
    root: &'a Path,
    source_extensions: &'static [&'static str],
    program: PathBuf,
    cache: PathBuf,
    version: String,
}

impl<'a> RecordingRequest<'a> {
    pub fn new(call: &RunnerCall<'a>) -> io::Result<Self> {
        let program = env::current_exe()?;
        let kept =
            call.tree.cache().map(|cache| cache.join("probes")).filter(|it| fs::create_dir_all(it).is_ok());
        Ok(Self {
            root: call.tree.root(),
            source_extensions: super::ECOSYSTEM.extensions,
            version: index::stamp_of(&program).unwrap_or_default().to_string(),
            program,
            cache: kept.unwrap_or_else(|| call.scratch.to_owned()),
        })
    }
}

/// The file that the scripts append their events to.
pub fn events_file(call: &RunnerCall<'_>) -> PathBuf {
    call.scratch.join("events.jsonl")
}

pub fn request_file(call: &RunnerCall<'_>) -> PathBuf {
    call.scratch.join("request.json")
}

/// Writes the scripts and `request`, and gives the variables that make Node load them.
pub fn supply(
    call: &RunnerCall<'_>,
    request: &Request<'_>,
    launcher: Option<&Launcher>,
) -> io::Result<Vec<(Cow<'static, str>, OsString)>> {
    for (name, content) in FILES {
        fs::write(call.scratch.join(name), content)?;
    }
    fs::write(request_file(call), serde_json::to_vec(request)?)?;
    // Where there is no Node, Bun stands in for it, and must not find a shim.
    #[cfg(unix)]
    if which::which("node").is_ok() {
        use std::os::unix::fs::PermissionsExt;
        let shim = call.supply("node", include_str!("preload/node.sh"))?;
        fs::set_permissions(shim, fs::Permissions::from_mode(0o700))?;
    }

    let mut options = env::var_os("NODE_OPTIONS").unwrap_or_default();
    options.push(format!(" --require \"{}\"", paths::from_native(&call.scratch.join("preload.cjs"))));
    let inherited: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let own = launcher.and_then(|it| it.program.as_deref()?.parent()).map(Path::to_owned);
    let own = own.filter(|directory| !inherited.contains(directory));
    let path = env::join_paths([call.scratch.to_owned()].into_iter().chain(own).chain(inherited));
    Ok(vec![("NODE_OPTIONS".into(), options), ("PATH".into(), path.map_err(io::Error::other)?)])
}
