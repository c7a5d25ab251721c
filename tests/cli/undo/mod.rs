//! Checkpoints and `rulehook undo`. The commands here really run, on the files of a sandbox.

#![cfg(unix)]

mod commands;
mod coverage;
mod failures;
mod property;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;
use walkdir::WalkDir;

use crate::support::{Reply, Sandbox, finish};

/// A committed project with rules that stop nothing, and an agent in it.
struct Project {
    sandbox: Sandbox,
    calls: Cell<u32>,
}

/// Each path with its mode and its bytes, or where it points.
type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl std::ops::Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Project {
    fn new() -> Self {
        Self::with_rules("")
    }

    fn with_rules(rules: &str) -> Self {
        let sandbox = Sandbox::with_files(&[
            (".rulehook/rules.toml", rules),
            (".gitignore", ".env\n*.db\n/data/\nnode_modules/\n/dist/\n"),
            ("src/a.py", "one\n"),
            ("src/b.py", "two\n"),
        ]);
        Self { sandbox, calls: Cell::new(0) }
    }

    fn prompt(&self) {
        self.hook("UserPromptSubmit", json!({"prompt": "go"}));
    }

    /// Runs `command` as a person would, with no hook.
    #[track_caller]
    fn shell(&self, command: &str) {
        finish(self.command("sh").args(["-c", command]), b"").success();
    }

    fn announce(&self, command: &str) -> Reply {
        self.calls.set(self.calls.get() + 1);
        let id = format!("call-{}", self.calls.get());
        self.hook(
            "PreToolUse",
            json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}),
        )
    }

    fn end_batch(&self) -> Reply {
        self.hook("PostToolBatch", json!({"tool_calls": []}))
    }

    /// Runs `command` as a batch of the agent's, and gives the hook's answer to its end.
    #[track_caller]
    fn agent(&self, command: &str) -> Reply {
        assert_eq!(self.announce(command).reason(), "");
        self.shell(command);
        self.end_batch()
    }

    /// The same, through a program that rulehook can't see into.
    fn opaque(&self, command: &str) -> Reply {
        self.announce("some-program");
        self.shell(command);
        self.end_batch()
    }

    #[track_caller]
    fn undo(&self, args: &[&str]) -> String {
        self.run(&[&["undo"], args].concat()).success()
    }

    fn tree(&self) -> Tree {
        tree_at(&self.project)
    }

    fn has(&self, path: &str) -> bool {
        self.project.join(path).symlink_metadata().is_ok()
    }

    fn stored_bytes(&self) -> usize {
        tree_at(&self.state().join("checkpoints")).values().map(|(_, content)| content.len()).sum()
    }
}

fn tree_at(root: &Path) -> Tree {
    let entries =
        WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let read = |path: &Path| {
        let content = match fs::read_link(path) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(path).unwrap_or_default(),
        };
        (
            path.strip_prefix(root).unwrap().to_owned(),
            (path.symlink_metadata().unwrap().permissions().mode(), content),
        )
    };
    entries.map(|entry| read(entry.unwrap().path())).collect()
}

/// Lets the file system's clock move on, so that what follows is later by it too.
fn let_time_pass() {
    std::thread::sleep(std::time::Duration::from_millis(25));
}
