//! Finds what starts a suite, and refuses one that would install packages or that lacks them.

use std::path::{Path, PathBuf};

use super::invocation::Invocation;
use crate::affected::model::runner::{Launcher, command_line};

/// Keeps package managers from downloading anything, or from editing `package.json`, before a script.
pub const NO_INSTALLS: &[(&str, &str)] = &[
    ("COREPACK_ENABLE_AUTO_PIN", "0"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("npm_config_update_notifier", "false"),
    ("npm_config_yes", "false"),
    ("pnpm_config_verify_deps_before_run", "false"),
];

/// What a command needs before it can start. Directories start from the suite's.
#[derive(Debug, Default)]
pub struct Requirements {
    /// A command of the script that installs packages.
    pub install: Option<String>,
    /// The directories of the packages that have dependencies.
    pub dependents: Vec<String>,
    /// Programs, each with the directory that it is started in.
    pub programs: Vec<(String, String)>,
}

impl Requirements {
    pub fn check(&self, directory: &Path) -> Result<(), String> {
        if let Some(install) = &self.install {
            return Err(format!("its test script runs `{install}`, and rulehook never installs packages"));
        }
        if uses_pnp(directory) {
            return Ok(());
        }
        for (home, program) in &self.programs {
            if installed(&directory.join(home), program).is_none() && which::which(program).is_err() {
                return Err(format!("`{program}` is not installed, and rulehook never installs packages"));
            }
        }
        let has_packages =
            |home: &String| directory.join(home).ancestors().any(|it| it.join("node_modules").is_dir());
        if !self.dependents.iter().all(has_packages) {
            return Err("its packages are not installed: there is no `node_modules`".to_owned());
        }
        Ok(())
    }
}

/// The command that runs the `test` script in `directory`.
pub fn script(manager: &str, directory: &Path) -> Result<Launcher, String> {
    // pnpm can be set to install before each script.
    let arguments =
        if manager == "pnpm" { "--config.verify-deps-before-run=false run test" } else { "run test" };
    match Launcher::on_path(manager, arguments) {
        // Any manager can run a script against a `node_modules` directory.
        Err(missing) if !uses_pnp(directory) => Launcher::on_path("npm", "run test").map_err(|_| missing),
        found => found,
    }
}

/// The command that starts a runner with no script.
pub fn plain(invocation: &Invocation, directory: &Path) -> Result<Launcher, String> {
    let arguments = command_line("", &invocation.arguments);
    match installed(directory, invocation.program) {
        Some(program) => Ok(Launcher::at(program, arguments.trim_start())),
        None if uses_pnp(directory) => {
            Launcher::on_path("yarn", &format!("{}{arguments}", invocation.program))
        }
        None => Launcher::on_path(invocation.program, arguments.trim_start()),
    }
}

fn installed(directory: &Path, program: &str) -> Option<PathBuf> {
    let file = if cfg!(windows) { format!("{program}.cmd") } else { program.to_owned() };
    directory.ancestors().map(|it| it.join("node_modules/.bin").join(&file)).find(|it| it.is_file())
}

fn uses_pnp(directory: &Path) -> bool {
    directory.ancestors().any(|it| it.join(".pnp.cjs").is_file())
}
