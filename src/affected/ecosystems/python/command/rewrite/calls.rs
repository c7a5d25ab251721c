//! Rewrites the steps that call a task runner, a package manager or a shell script.

use super::super::programs::{self, ProgramKind, SHELLS};
use super::super::tasks::{self, Tool};
use super::{NOTHING, Rewriter, after_options};
use crate::affected::ecosystems::shell_words::{self, assignment, unquoted};
use crate::affected::model::path;
use crate::paths::{RepoPath, file_name};
use crate::process::quote;

impl Rewriter<'_> {
    pub(super) fn task_call(&mut self, tool: Tool, before: &[String], words: &[String]) -> Option<String> {
        let values: Vec<String> = words.iter().map(|word| self.expand(word)).collect();
        let option = |name: &str| values.windows(2).find(|pair| pair[0] == name).map(|pair| pair[1].as_str());
        let inner = option("-C").filter(|_| tool == Tool::Make);
        let directory = path::follow(&self.directory, inner.unwrap_or_default())?;
        let (outer, changes) = (std::mem::replace(&mut self.directory, directory), self.changes);
        let texts: Vec<String> = match tool {
            Tool::Tox => {
                self.skip(ProgramKind::Install);
                vec![
                    self.task(tool, option("-e").unwrap_or_default(), &[])
                        .unwrap_or_else(|| NOTHING.to_owned()),
                ]
            }
            Tool::Make | Tool::Just => values.iter().filter_map(|name| self.task(tool, name, &[])).collect(),
            _ => values.first().and_then(|name| self.task(tool, name, &words[1..])).into_iter().collect(),
        };
        self.directory = outer;
        if self.changes == changes {
            return None;
        }
        if let Some(word) = values.iter().find(|word| tool == Tool::Make && assignment(word).is_some()) {
            self.doubt = Some(format!("`make {word}`"));
        }
        let enter = inner.map(|inner| format!("cd {}", quote(inner)));
        Some(subshell(before, &enter.into_iter().chain(texts).collect::<Vec<_>>().join(" && ")))
    }

    /// Removes a wrapper such as `uv run` from a command, since such wrappers may install packages.
    pub(super) fn managed(&mut self, manager: &str, before: &[String], words: &[String]) -> String {
        self.changes += 1;
        let (options, command) = words.split_at(after_options(words, 0));
        let options: Vec<String> =
            options.iter().flat_map(|word| word.splitn(2, '=')).map(|word| self.expand(word)).collect();
        let mut before = before.to_vec();
        for pair in options.windows(2) {
            match pair[0].as_str() {
                "--env-file" => before.insert(0, tasks::env_file_assignment(&pair[1])),
                "--directory" => self.doubt = Some("`--directory`".to_owned()),
                _ => {}
            }
        }
        let tool = [Tool::Pdm, Tool::Pipenv, Tool::Hatch, Tool::Rye]
            .into_iter()
            .find(|it| it.to_string() == manager);
        if let Some((tool, (name, arguments))) = tool.zip(command.split_first()) {
            // A task may have the name of the program that it starts.
            let is_running = self.depth > 0 && programs::role(std::slice::from_ref(name)).is_some();
            if let Some(text) = (!is_running).then(|| self.task(tool, name, arguments)).flatten() {
                return subshell(&before, &text);
            }
        }
        if tool == Some(Tool::Pipenv) {
            before.insert(0, tasks::env_file_assignment(".env"));
        }
        if command.first().is_some_and(|program| program.ends_with(".py")) {
            before.push("python".to_owned());
        }
        self.command([&before, command].concat())
    }

    /// Follows a call of one of the repository's shell scripts.
    pub(super) fn script(&mut self, before: &[String], words: &[String]) -> Option<String> {
        let first = self.expand(&words[0]);
        let is_sourced = first == "." || first == "source";
        let has_shell = SHELLS.contains(&file_name(&first));
        if has_shell && words.get(1).is_some_and(|option| option.starts_with('-') && option.ends_with('c')) {
            let changes = self.changes;
            let text = quote(&self.call(&unquoted(words.get(2)?)));
            let text = if self.changes == changes { words[2].clone() } else { text };
            return Some([before, &words[..2], &[text], &words[3..]].concat().join(" "));
        }
        let at = if is_sourced || has_shell { after_options(words, 1) } else { 0 };
        let name = self.expand(words.get(at)?);
        // Scripts often name one another through a prefix such as `$(dirname "$0")/`, so look up the part after that.
        let tail =
            name.rsplit_once([')', '}']).map_or(name.as_str(), |(_, tail)| tail).trim_start_matches('/');
        let places = [self.directory.clone(), RepoPath::new(path::child(&self.directory, "scripts"))];
        let file =
            places.iter().filter_map(|it| path::follow(it, tail)).find(|it| self.tree.find(it).is_some())?;
        let text = self.tree.read(&file).filter(|_| at > 0 || name.contains('/'))?;
        let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
        let shebang: Vec<&str> =
            shebang.split_whitespace().map(file_name).skip_while(|it| *it == "env").collect();
        if at == 0 && !shebang.first().map_or(file.ends_with(".sh"), |shell| SHELLS.contains(shell)) {
            return None;
        }

        let (changes, runs) = (self.changes, self.runs.len());
        let rewritten = self.call(&text.replace("${BASH_SOURCE[0]}", "$0").replace("$BASH_SOURCE", "$0"));
        if text.contains("\"$@\"")
            && self.runs.len() == runs
            && words.len() > at + 1
            && self.changes == changes
        {
            // The script may be a wrapper, so the caller goes on to read its arguments as a command.
            return None;
        }
        if self.changes == changes {
            return Some([before, words].concat().join(" "));
        }
        let is_for_checks = ["check", "lint"].contains(&path::stem(&file));
        if self.skips_checks && is_for_checks && self.runs.len() == runs {
            return Some(self.skip(ProgramKind::Check));
        }
        if text.contains("<<") {
            self.doubt = Some(format!("the here-document in {file}"));
        }
        if is_sourced {
            return Some(format!("eval {}", quote(&rewritten)));
        }
        let shell = if has_shell { words[..at].join(" ") } else { shebang.join(" ") };
        let shell = if shell.is_empty() { "sh".to_owned() } else { shell };
        Some([before, &[shell, "-c".to_owned(), quote(&rewritten)], &words[at..]].concat().join(" "))
    }
}

/// `text` as one command, with the variables and wrappers that come `before` it.
fn subshell(before: &[String], text: &str) -> String {
    if !before.is_empty() {
        format!("{} sh -c {}", before.join(" "), quote(text))
    } else if shell_words::steps(text).len() > 1 {
        format!("( {text} )")
    } else {
        text.to_owned()
    }
}
