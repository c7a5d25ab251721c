//! Throwaway homes and repositories, all removed when the run ends.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use crate::call::Call;
use crate::payload;
use crate::programs::{Kind, Program};

pub const RULES: &str = ".rulehook/rules.toml";

const CLOCK_TICK: Duration = Duration::from_millis(50);

/// The directory that holds everything the benchmark makes.
pub struct Root(TempDir);

impl Root {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("rulehook-bench-").unwrap())
    }

    pub fn directory(&self) -> PathBuf {
        TempDir::with_prefix_in("", self.0.path()).unwrap().keep().canonicalize().unwrap()
    }
}

/// A home, and a git repository that an agent works in.
#[derive(Clone)]
pub struct Scratch {
    pub home: PathBuf,
    pub project: PathBuf,
}

impl Scratch {
    /// An empty repository in an empty home.
    pub fn empty(root: &Root) -> Self {
        let home = root.directory();
        let scratch = Self { project: home.join("project"), home };
        fs::create_dir(&scratch.project).unwrap();
        scratch.git(&["init", "--quiet", "--initial-branch=main"]);
        scratch
    }

    /// A small project after `rulehook init`, in a session that has just had its first prompt.
    pub fn with_default_rules(root: &Root, program: &Program) -> Self {
        let scratch = Self::empty(root);
        scratch.write("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = [\"src\"]\n");
        scratch.write("src/app.py", "ANSWER = 42\n");
        scratch.write("tests/test_app.py", "import app\n\n\ndef test_answer():\n    assert app.ANSWER\n");
        if program.kind != Kind::Peer {
            set_up(scratch.command(&program.path).args(["init", "--host", "claude"]));
        }
        scratch.commit_all();
        // A scan can't vouch for an index that was written in the same tick of the file system's clock.
        thread::sleep(CLOCK_TICK);
        scratch.begin_session(program);
        scratch
    }

    /// The same with `rules` in place of the default ones.
    pub fn with_rules(root: &Root, program: &Program, rules: &str) -> Self {
        let scratch = Self::with_default_rules(root, program);
        scratch.write(RULES, rules);
        scratch.send(program, payload::prompt(&scratch));
        scratch
    }

    pub fn begin_session(&self, program: &Program) {
        if program.kind != Kind::Peer {
            self.send(program, payload::session_start(self));
            self.send(program, payload::prompt(self));
        }
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(".local/state/rulehook")
    }

    /// No timed call ever ends, so without this they would add up to one batch of hundreds.
    pub fn forget_unfinished_calls(&self) {
        let trees = fs::read_dir(self.state().join("checkpoints/1")).into_iter().flatten().flatten();
        for call in trees.flat_map(|tree| fs::read_dir(tree.path().join("calls"))).flatten().flatten() {
            fs::remove_file(call.path()).unwrap();
        }
    }

    pub fn log(&self) -> PathBuf {
        self.state().join("audit.jsonl")
    }

    /// `program`, in the project and with a bare environment. With no locale to load, `cat` is at its fastest.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(which::which(program).unwrap());
        command.current_dir(&self.project).env_clear();
        command.env("PATH", env::var_os("PATH").unwrap()).env("HOME", &self.home);
        command.env("CLAUDE_PROJECT_DIR", &self.project).env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn call(&self, program: impl AsRef<OsStr>, args: &[impl AsRef<OsStr>]) -> Call {
        let mut command = self.command(program);
        command.args(args);
        Call::new(command)
    }

    /// `program` as a hook. Rulehook must write an audit record for each call.
    pub fn hook(&self, program: &Program) -> Call {
        let call = self.call(&program.path, &program.hook_args);
        if program.kind == Kind::Peer { call } else { call.logs(self.log(), r#""event":"#) }
    }

    /// `/bin/cat` as a hook: the least that a process can do with `payload`.
    pub fn cat(&self, payload: &Value) -> Call {
        Call::new(self.command("/bin/cat")).input(payload).answers(payload.to_string())
    }

    /// Tells `program` of an event that is not timed, whatever it answers.
    pub fn send(&self, program: &Program, payload: Value) {
        self.hook(program).input(payload).checked_by(|_| true).run();
    }

    pub fn git(&self, args: &[&str]) {
        let settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"];
        set_up(self.command("git").args(settings).args(args));
    }

    pub fn commit_all(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message=start"]);
    }
}

fn set_up(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
