//! Finds the Python environment that has a project's runner. It never makes or updates one.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use super::framework::Framework;
use crate::affected::model::runner::Launcher;
use crate::process::{Job, consent};

/// The usual names of a project's virtual environment directory.
pub const DIRECTORIES: &[&str] = &[".venv", "venv", "env"];

const SCRIPTS: &str = if cfg!(windows) { "Scripts" } else { "bin" };
const VARIABLES: &[&str] = &["UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"];
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);

/// Lockfiles, each with the command that prints where its tool keeps the environment.
const MANAGERS: &[(&str, &[&str])] =
    &[("poetry.lock", &["poetry", "env", "info", "--path"]), ("Pipfile.lock", &["pipenv", "--venv"])];

/// Project directories from which Poetry and Pipenv would run code, so an untrusted project that has one is not asked.
const MANAGER_CODE: &[&str] = &[".poetry", ".venv"];

/// The Python that can run `framework` for the project in `directory`.
pub fn python(directory: &Path, framework: Framework) -> Result<Launcher, String> {
    let depth = directory.ancestors().position(|place| place.join(".git").exists()).unwrap_or_default();
    let places: Vec<&Path> = directory.ancestors().take(depth + 1).collect();

    let local = places.iter().flat_map(|place| DIRECTORIES.iter().map(|name| place.join(name)));
    let active = VARIABLES.iter().filter_map(env::var_os).map(|place| directory.join(place));
    let has_consent = consent::covers(directory);
    let has_code = || places.iter().any(|place| MANAGER_CODE.iter().any(|name| place.join(name).exists()));
    let managed = (MANAGERS.iter())
        .filter(|_| has_consent || !has_code())
        .filter(|(lockfile, _)| places.iter().any(|place| place.join(lockfile).is_file()))
        .filter_map(|(_, query)| ask(query, directory));
    let of_pdm = places.iter().filter_map(|place| fs::read_to_string(place.join(".pdm-python")).ok());
    let in_environments = (local.chain(active).chain(managed))
        .map(|place| executable(&place.join(SCRIPTS), "python"))
        .chain(of_pdm.map(|python| PathBuf::from(python.trim())))
        .map(|python| Launcher::at(python, ""));
    let on_path = ["python", "python3"].iter().filter_map(|name| Launcher::on_path(name, "").ok());
    // A runner that was installed as a tool, as by pipx, is a link into its own environment. Try the Python there.
    let beside_runner = framework.program().into_iter().filter_map(|name| {
        let program = which::which(name).ok()?.canonicalize().ok()?;
        Some(Launcher::at(executable(program.parent()?, "python"), ""))
    });

    let mut candidates = in_environments.chain(on_path).chain(beside_runner);
    let is_on_path = |python: &Path| {
        which::which_all(python.file_name().unwrap_or_default())
            .is_ok_and(|mut all| all.any(|it| it == python))
    };
    let is_usable = |python: &Path| {
        python.is_file()
            && (has_script(python, framework)
                || ((has_consent || is_on_path(python)) && can_import(python, framework)))
    };
    let found = candidates.find(|python| python.program.as_deref().is_some_and(is_usable));
    found.ok_or_else(|| {
        format!("no Python environment with {framework} was found. Install the project's dependencies")
    })
}

fn executable(directory: &Path, name: &str) -> PathBuf {
    directory.join(name).with_extension(env::consts::EXE_EXTENSION)
}

fn ask(query: &[&str], directory: &Path) -> Option<PathBuf> {
    let (program, arguments) = query.split_first()?;
    let answer = Job::program(program).args(arguments).cwd(directory).timeout(QUERY_TIMEOUT).read().ok()?;
    Some(PathBuf::from(String::from_utf8_lossy(&answer).trim())).filter(|place| place.is_absolute())
}

fn has_script(python: &Path, framework: Framework) -> bool {
    framework
        .program()
        .is_none_or(|name| python.parent().is_some_and(|scripts| executable(scripts, name).is_file()))
}

/// Whether `python` can import the framework. An environment that inherits the system's packages has no script to look
/// for.
fn can_import(python: &Path, framework: Framework) -> bool {
    let Some(scripts) = python.parent() else { return false };
    let check = format!("import importlib.util as u, sys; sys.exit(not u.find_spec('{framework}'))");
    let job = Job::program(python).args(["-B", "-c", &check]).cwd(scripts).timeout(QUERY_TIMEOUT);
    job.run().is_ok_and(|finished| finished.succeeded())
}
