//! A throwaway home and git repository, and ways to run rulehook inside them.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_rulehook");

/// Paths in a project, each with its content.
pub type Files<'a> = &'a [(&'a str, &'a str)];

pub struct Sandbox {
    _root: TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    /// Every project in the sandbox is trusted, so that a test needs no `init`.
    trusts_all: bool,
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A hook's answer, in Claude Code's format.
#[derive(Debug)]
pub struct Reply(pub Value);

impl Sandbox {
    /// An empty repository on `main`, inside an empty home.
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        // No host reports a path with Windows' prefix for long ones.
        let home = PathBuf::from(home.to_str().unwrap().trim_start_matches(r"\\?\"));
        let project = home.join("project");
        fs::create_dir_all(&project).unwrap();
        let sandbox = Self { _root: root, home, project, trusts_all: true };
        sandbox.git(&["init", "--quiet", "--initial-branch=main"]);
        sandbox
    }

    pub fn with_rules(rules: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write(".rulehook/rules.toml", rules);
        sandbox
    }

    /// This sandbox as a real machine is: a project is trusted only for what the person has done.
    #[must_use]
    pub fn without_blanket_trust(self) -> Self {
        Self { trusts_all: false, ..self }
    }

    /// A repository with `files` committed.
    pub fn with_files(files: Files<'_>) -> Self {
        let sandbox = Self::new();
        for (path, content) in files {
            sandbox.write(path, content);
        }
        sandbox.commit_all();
        sandbox
    }

    /// rulehook's state directory in this home.
    pub fn state(&self) -> PathBuf {
        self.home.join(".local/state/rulehook")
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_user_rules(&self, rules: &str) {
        self.write(self.home.join(".config/rulehook/rules.toml"), rules);
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    /// Edits a file, which must contain `from`.
    #[track_caller]
    pub fn replace(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} lacks {from}");
        self.write(path, text.replace(from, to));
    }

    /// `program`, set up to start in the project, with rulehook on its `PATH` and no trace of the real home.
    pub fn command(&self, program: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap();
        let own = Path::new(BINARY).parent().unwrap().to_owned();
        let path = std::env::join_paths([own].into_iter().chain(std::env::split_paths(&inherited)));
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let leaks = ["XDG_", "GIT_", "CLAUDE", "CURSOR_", "CODEX_", "GEMINI_", "COPILOT_", "PYTHON"];
            if leaks.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        // With these, rulehook's files are in the same places on every platform.
        if cfg!(windows) {
            for (kind, directory) in [("CONFIG", ".config"), ("STATE", r".local\state"), ("CACHE", ".cache")]
            {
                command.env(format!("XDG_{kind}_HOME"), self.home.join(directory));
            }
        }
        // Rust's own tools live in the real home.
        for (variable, default) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
            if std::env::var_os(variable).is_none() {
                #[expect(clippy::disallowed_methods, reason = "tests are linked dynamically")]
                command.env(variable, std::env::home_dir().unwrap().join(default));
            }
        }
        command
            .current_dir(&self.project)
            .env("PATH", path.unwrap())
            .envs(["HOME", "USERPROFILE"].map(|name| (name, &self.home)))
            .envs(["APPDATA", "LOCALAPPDATA"].map(|name| (name, self.home.join("AppData"))))
            .env("RULEHOOK_TRUSTED", self.home.parent().filter(|_| self.trusts_all).unwrap_or(Path::new("")))
            .env("NO_COLOR", "1")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "test")))
            .envs(["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"].map(|name| (name, "test@example.com")));
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        finish(self.command("git").args(args), b"").success()
    }

    pub fn commit_all(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=work"]);
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.run_with_input(args, b"")
    }

    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Ran {
        finish(self.command(BINARY).args(args), input)
    }

    /// A Claude Code payload for `event`, with `fields` on top of the common ones.
    pub fn payload(&self, event: &str, fields: Value) -> Value {
        let mut payload = json!({
            "session_id": "session",
            "transcript_path": self.home.join(".claude/projects/project/session.jsonl"),
            "cwd": self.project,
            "hook_event_name": event,
        });
        payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        payload
    }

    #[track_caller]
    pub fn hook(&self, event: &str, fields: Value) -> Reply {
        let payload = self.payload(event, fields).to_string();
        let answer = self.run_with_input(&["hook"], payload.as_bytes()).success();
        Reply(if answer.trim().is_empty() { json!({}) } else { serde_json::from_str(&answer).unwrap() })
    }

    #[track_caller]
    pub fn before_tool(&self, tool: &str, input: Value) -> Reply {
        self.hook("PreToolUse", json!({"tool_name": tool, "tool_input": input, "tool_use_id": "call"}))
    }

    /// Asks the hook about a shell command. The command is only ever text.
    #[track_caller]
    pub fn before_bash(&self, command: &str) -> Reply {
        self.before_tool("Bash", json!({"command": command}))
    }
}

/// Runs `command` to its end with `input` on its standard input.
pub fn finish(command: &mut Command, input: &[u8]) -> Ran {
    const ERROR_INTERNAL_ERROR: i32 = 1359;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = match command.spawn() {
        // Wine now and then fails to start a process.
        Err(error) if error.raw_os_error() == Some(ERROR_INTERNAL_ERROR) => command.spawn().unwrap(),
        started => started.unwrap(),
    };
    // A command that refuses its input may close the pipe early.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    Ran {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Ran {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// All the output of a command that must have failed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        self.stdout + &self.stderr
    }
}

impl Reply {
    fn first_of(&self, pointers: &[&str]) -> &str {
        pointers.iter().find_map(|pointer| self.0.pointer(pointer)?.as_str()).unwrap_or_default()
    }

    /// `deny`, `ask`, `allow` or `block`; empty for no opinion.
    pub fn verdict(&self) -> &str {
        self.first_of(&["/hookSpecificOutput/permissionDecision", "/decision"])
    }

    /// The reason, without the last line of a refusal, whose id is new each time.
    pub fn reason(&self) -> &str {
        self.whole_reason().split("\nOnly the user can let it through").next().unwrap()
    }

    pub fn whole_reason(&self) -> &str {
        self.first_of(&["/hookSpecificOutput/permissionDecisionReason", "/reason"])
    }

    pub fn context(&self) -> &str {
        self.first_of(&["/hookSpecificOutput/additionalContext"])
    }

    pub fn notice(&self) -> &str {
        self.first_of(&["/systemMessage"])
    }

    pub fn rewritten(&self) -> &str {
        self.first_of(&["/hookSpecificOutput/updatedInput/command"])
    }
}
