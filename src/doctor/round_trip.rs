//! Runs an entry's command as a host would, on a scratch project so that none of the user's rules act.

use std::time::Duration;
use std::{fs, io};

use crate::host::{self, Host};
use crate::host_config::{self, COMMAND, CheckResult};
use crate::process::{Finished, Job};
use crate::rules::{DIRECTORY, FILES};
use crate::text::shorten;

pub const RUN_TIMEOUT: Duration = Duration::from_secs(20);

const REASON: &str = "the doctor's round trip";

pub fn check(host: &Host) -> CheckResult {
    const FIX: &str = "Reinstall rulehook, and see that no other program of that name comes first on PATH.";
    let is_refusal =
        |answer: &str| answer.contains(REASON) && serde_json::from_str::<serde_json::Value>(answer).is_ok();
    match ask(host) {
        Ok(finished) if finished.succeeded() && is_refusal(&finished.stdout) => CheckResult::ok(format!(
            "`{COMMAND}` refuses a sample call, in {} ms",
            finished.elapsed.as_millis()
        )),
        Ok(finished) => {
            let output = finished.output();
            CheckResult::problem(
                format!("`{COMMAND}` did not refuse a sample call: {}", shorten(output.trim(), 300)),
                FIX,
            )
        }
        Err(error) => CheckResult::problem(format!("`{COMMAND}` could not be tried: {error}"), FIX),
    }
}

/// A problem if the host starts hooks in a login shell, and that shell does not find rulehook.
pub fn login_shell_path(host: &Host) -> Option<CheckResult> {
    if cfg!(windows) || !host_config::layout(host).login_shell {
        return None;
    }
    let shell = std::env::var("SHELL").unwrap_or_else(|_| "/bin/sh".to_owned());
    let asked = Job::program(&shell).args(["-l", "-c", "rulehook --version"]).timeout(RUN_TIMEOUT).run();
    if asked.is_ok_and(|finished| finished.succeeded()) {
        return None;
    }
    let binary = host_config::binary_on_path()?;
    Some(CheckResult::problem(
        format!("it starts hooks with `{shell} -l`, and that shell does not have rulehook on its PATH"),
        format!(
            "Add {} to PATH in the shell's login profile, such as ~/.profile.",
            binary.parent()?.display()
        ),
    ))
}

fn ask(host: &Host) -> io::Result<Finished> {
    let scratch = tempfile::tempdir()?;
    let rules = scratch.path().join(DIRECTORY);
    fs::create_dir(&rules)?;
    fs::write(
        rules.join(FILES[0]),
        format!("[[rule]]\nid = \"doctor\"\ncommand = \"true\"\ndeny = \"{REASON}\"\n"),
    )?;
    let mut job = Job::shell(COMMAND).cwd(scratch.path()).stdin(host.sample).timeout(RUN_TIMEOUT);
    let roots = host::all().filter_map(|host| host.root_variable);
    for variable in roots.chain(["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"]) {
        job = job.env(variable, scratch.path());
    }
    job.run()
}
