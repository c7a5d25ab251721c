//! One run of a real client in a sandbox.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{BINARY, Sandbox, finish};

/// A run that has not started yet.
pub struct Session<'a> {
    sandbox: &'a Sandbox,
    client: &'a str,
    script: Value,
    cwd: PathBuf,
    before: Vec<Value>,
    needs_approval: bool,
    without_rulehook: bool,
}

#[derive(Deserialize)]
pub struct Run {
    exit_code: i32,
    /// What the client printed.
    pub output: String,
    requests: Vec<Request>,
}

#[derive(Deserialize)]
struct Request {
    conversation: String,
    body: Value,
}

/// A repository with `rules`, committed after `init` has set `hosts` up in it.
pub fn project(hosts: &str, rules: &str) -> Sandbox {
    let sandbox = Sandbox::with_rules(rules);
    sandbox.run(&["init", "--host", hosts]).success();
    sandbox.commit_all();
    sandbox
}

/// A turn of the model that calls one tool.
pub fn call(name: &str, input: Value) -> Value {
    json!([{"name": name, "input": input}])
}

/// A turn that runs `command` with the client's own shell tool.
pub fn shell(client: &str, command: &str) -> Value {
    match client {
        "claude" => call("Bash", json!({"command": command})),
        "codex" => call("exec_command", json!({"cmd": command})),
        "gemini" => call("run_shell_command", json!({"command": command})),
        _ => call("bash", json!({"command": command, "description": "A step"})),
    }
}

/// A turn that creates a file with the client's own file tool.
pub fn write(client: &str, sandbox: &Sandbox, name: &str, text: &str) -> Value {
    let path = sandbox.project.join(name);
    match client {
        "claude" => call("Write", json!({"file_path": path, "content": text})),
        "codex" => call(
            "apply_patch",
            format!("*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch\n").into(),
        ),
        "gemini" => call("write_file", json!({"file_path": name, "content": text})),
        "opencode" => call("write", json!({"filePath": path, "content": text})),
        _ => call("create", json!({"path": path, "file_text": text})),
    }
}

impl<'a> Session<'a> {
    /// `turns` are the model's replies; a string is a final answer.
    pub fn new(client: &'a str, sandbox: &'a Sandbox, turns: &[Value]) -> Self {
        let (script, cwd) = (json!({"main": turns}), sandbox.project.clone());
        Self {
            sandbox,
            client,
            script,
            cwd,
            before: Vec::new(),
            needs_approval: false,
            without_rulehook: false,
        }
    }

    /// Scripts the conversation whose opening holds `marker`.
    pub fn with_side(mut self, marker: &str, turns: &[Value]) -> Self {
        self.script[marker] = json!(turns);
        self
    }

    /// Runs a command first, in the client's environment and namespace.
    pub fn after(mut self, command: &[&str]) -> Self {
        self.before.push(json!(command));
        self
    }

    pub fn in_directory(self, directory: &str) -> Self {
        Self { cwd: self.cwd.join(directory), ..self }
    }

    /// Grants no tool beforehand, so that the client refuses whatever it would ask about.
    pub fn needing_approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    pub fn without_rulehook_on_path(self) -> Self {
        Self { without_rulehook: true, ..self }
    }

    /// Runs the client, which must end well.
    #[track_caller]
    pub fn run(self) -> Run {
        let run = self.run_to_any_end();
        assert_eq!(run.exit_code, 0, "{}", run.output);
        run
    }

    pub fn run_to_any_end(self) -> Run {
        let inherited = std::env::var_os("PATH").unwrap();
        let others =
            std::env::split_paths(&inherited).filter(|directory| !directory.join("rulehook").exists());
        let own = Path::new(BINARY).parent().filter(|_| !self.without_rulehook).map(Path::to_owned);
        let job = json!({
            "client": self.client,
            "home": self.sandbox.home,
            "project": self.sandbox.project,
            "cwd": self.cwd,
            "path": std::env::join_paths(own.into_iter().chain(others)).unwrap().to_str(),
            // Shared, since a client may unpack itself there.
            "cache": Path::new(env!("CARGO_TARGET_TMPDIR")).join("clients"),
            "before": self.before,
            "script": self.script,
            "needs_approval": self.needs_approval,
        });
        let driver = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/driver/drive.py");
        let ran =
            finish(std::process::Command::new("python3").arg("-B").arg(driver), job.to_string().as_bytes());
        serde_json::from_str(&ran.success()).unwrap()
    }
}

impl Run {
    /// The requests of one conversation, oldest first, each as JSON text.
    pub fn conversation(&self, name: &str) -> Vec<String> {
        let requests = self.requests.iter().filter(|request| request.conversation == name);
        requests.map(|request| request.body.to_string()).collect()
    }

    /// The first request of the main conversation that holds `text`, counted from 0.
    pub fn first_showing(&self, text: &str) -> Option<usize> {
        self.conversation("main").iter().position(|request| request.contains(text))
    }

    /// How often the model's last request holds `text`.
    pub fn times_shown(&self, text: &str) -> usize {
        self.conversation("main").last().unwrap().matches(text).count()
    }
}
