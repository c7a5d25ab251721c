//! The hooks that are timed: builds of rulehook, and its peers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::options::Options;
use crate::scratch::Root;

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
const SAFETY_NET_VERSION: &str = "2.4.5";

/// A hook, and a column of a table.
pub struct Program {
    pub name: String,
    pub kind: Kind,
    pub path: PathBuf,
    /// The arguments that make it answer a payload.
    pub hook_args: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rulehook,
    Peer,
}

/// The builds that the options name, or else a release build of the checkout.
pub fn builds(options: &Options, root: &Root) -> Vec<Program> {
    let install = |name: String, binary: &Path| {
        // A copy can't be replaced by a build that ends during the run.
        let path = root.directory().join("rulehook");
        fs::copy(binary, &path).unwrap_or_else(|error| panic!("{}: {error}", binary.display()));
        Program { name, kind: Kind::Rulehook, path, hook_args: vec!["hook".to_owned()] }
    };
    if options.binaries.is_empty() {
        return vec![install("rulehook".to_owned(), &release_build())];
    }
    options.binaries.iter().map(|binary| install(binary.display().to_string(), binary)).collect()
}

/// The binary that `cargo bench` makes is not quite what users get: the tests' dependencies change it.
fn release_build() -> PathBuf {
    let script = Path::new(CHECKOUT).join("packaging/build.sh");
    output_of(Command::new("bash").arg(script)).expect("the release build failed").into()
}

/// `hook.py`, or how to get it running.
pub fn python_script() -> Result<Program, String> {
    // A version manager's shim would add its own start to every call.
    let python = output_of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))
        .ok_or("The Python script is left out: `python3` is not on PATH.")?;
    Ok(Program {
        name: "Python script".to_owned(),
        kind: Kind::Peer,
        path: python.into(),
        // Without `-S`, whatever packages are installed would slow its start.
        hook_args: vec!["-S".to_owned(), format!("{CHECKOUT}/benches/latency/hook.py")],
    })
}

/// cc-safety-net at its pinned version, or how to get it.
pub fn safety_net(root: &Root) -> Result<Program, String> {
    let is_pinned = |path: &PathBuf| {
        let version = output_of(Command::new(path).arg("--version").env("HOME", root.directory()));
        version.as_deref() == Some(SAFETY_NET_VERSION)
    };
    let path = which::which("cc-safety-net").ok().filter(is_pinned).ok_or(format!(
        "cc-safety-net is left out: get it with `npm install -g cc-safety-net@{SAFETY_NET_VERSION}`."
    ))?;
    Ok(Program {
        name: format!("cc-safety-net {SAFETY_NET_VERSION}"),
        kind: Kind::Peer,
        path,
        hook_args: ["hook", "--coding-cli"].map(String::from).into(),
    })
}

fn output_of(command: &mut Command) -> Option<String> {
    let output = command.stderr(Stdio::inherit()).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
