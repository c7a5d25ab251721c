//! Redirects: the paths that they open, and the text that flows through them.

use std::mem;
use std::rc::Rc;

use super::Interpreter;
use super::flow::Origins;
use crate::effects::{Access, PathUse, Search, Sink};
use crate::shell::limits::Limited;
use crate::shell::spanned::Spanned;
use crate::shell::syntax::{self, Redirect};

/// A command's redirects, with their targets expanded.
#[derive(Default)]
pub struct OpenRedirects {
    paths: Vec<PathUse>,
    /// Set when a redirect replaces the input. The inner `None` is input whose text is unknown.
    stdin: Option<Option<Rc<Spanned>>>,
    /// The origins of the redirected input.
    origins: Origins,
    inputs: Vec<Spanned>,
    /// The files that standard output is redirected to, if it is redirected. The list is empty for `>&2`.
    outputs: Option<Vec<OutputFile>>,
}

struct OutputFile {
    target: Spanned,
    append: bool,
    /// The search that produced the target's name, if one did.
    search: Option<Search>,
}

impl Interpreter<'_> {
    /// Runs a compound command under `redirects`.
    pub(super) fn redirected(
        &mut self,
        redirects: &[Redirect],
        body: impl FnOnce(&mut Self) -> Limited,
    ) -> Limited {
        let _depth = self.budget.descend()?;
        let opened = self.open(redirects)?;
        let paths = self.with_opened(opened, body)?;
        self.effects.paths.extend(paths);
        Ok(())
    }

    pub(super) fn open(&mut self, redirects: &[Redirect]) -> Limited<OpenRedirects> {
        let mut opened = OpenRedirects::default();
        for redirect in redirects {
            self.flow.expanded.clear();
            match redirect {
                Redirect::Read { stdin, writes, target } => {
                    for target in self.targets(target)? {
                        opened.paths.extend(self.path_use(&target, Access::Read)?);
                        if *writes {
                            opened.paths.extend(self.path_use(&target, Access::Write)?);
                        }
                        if *stdin {
                            opened.stdin = Some(self.contents(&target));
                            opened.origins = self.held_in(&target.text)?;
                        }
                        opened.inputs.push(target);
                    }
                }
                Redirect::Write { stdout: true, append, target } => {
                    let targets = self.targets(target)?.into_iter();
                    let search = self.feeding_search(&self.flow.expanded);
                    let targets =
                        targets.map(|target| OutputFile { target, append: *append, search: search.clone() });
                    opened.outputs.get_or_insert_default().extend(targets);
                }
                Redirect::Write { stdout: false, append, target } => {
                    for target in self.targets(target)? {
                        let path = self.path_use(&target, Access::Write)?;
                        opened.paths.extend(path.map(|path| PathUse {
                            append: *append,
                            truncates: !append,
                            ..path
                        }));
                    }
                }
                Redirect::HereString(word) => opened.stdin = Some(Some(self.here_text(word, "\n")?)),
                Redirect::HereDocument(body) => {
                    opened.stdin = Some(body.get().map(|body| self.here_text(body, "")).transpose()?);
                }
                Redirect::Duplicate { stdout: true } => drop(opened.outputs.get_or_insert_default()),
                Redirect::Duplicate { stdout: false } => {}
            }
            if matches!(redirect, Redirect::HereString(_) | Redirect::HereDocument(_)) {
                opened.origins = mem::take(&mut self.flow.expanded);
            }
        }
        self.flow.expanded.clear();
        Ok(opened)
    }

    /// The files that `target` names, made absolute now since the command may change directory.
    fn targets(&mut self, target: &syntax::Word) -> Limited<Vec<Spanned>> {
        let mut targets = self.expand_all(std::slice::from_ref(target))?;
        targets.retain(|target| !target.text.is_empty());
        for target in &mut targets {
            target.text = self.absolute(&target.text);
        }
        Ok(targets)
    }

    fn here_text(&mut self, word: &syntax::Word, ending: &str) -> Limited<Rc<Spanned>> {
        self.files.last_here_document = Some(word.span.clone());
        Ok(Rc::new(Spanned::new(self.expand_whole(&word.parts)? + ending, &word.span)))
    }

    /// Runs `body` with the input and output that were `opened`, and returns the paths touched.
    pub(super) fn with_opened(
        &mut self,
        opened: OpenRedirects,
        body: impl FnOnce(&mut Self) -> Limited,
    ) -> Limited<Vec<PathUse>> {
        let OpenRedirects { mut paths, stdin, origins, inputs, outputs } = opened;
        let start = self.effects.commands.len();
        let outer_stdin = stdin.map(|stdin| mem::replace(&mut self.stdin, stdin));
        let outer_stdout = outputs.is_some().then(|| mem::take(&mut self.stdout));
        let outer_input = outer_stdin.is_some().then(|| {
            let file = inputs.last().map(|input| input.text.clone());
            (mem::replace(&mut self.flow.input, origins), mem::replace(&mut self.files.input_file, file))
        });
        let outer_output = outputs.is_some().then(|| mem::take(&mut self.flow.output));
        body(self)?;
        if let Some(stdin) = outer_stdin {
            self.stdin = stdin;
        }
        if let Some(input) = outer_input {
            (self.flow.input, self.files.input_file) = input;
        }
        inputs.iter().try_for_each(|input| self.record_read(input, self.commands_since(start)))?;
        if let Some(stdout) = outer_stdout {
            let output = mem::replace(&mut self.stdout, stdout);
            let origins = mem::replace(&mut self.flow.output, outer_output.unwrap_or_default());
            let outputs = outputs.unwrap_or_default();
            if outputs.is_empty() {
                self.deliver(&origins, Sink::Conversation);
            }
            for OutputFile { target, append, search } in outputs {
                self.redirect_flow(&origins, &target.text)?;
                let written = self.write(&target, &output, append, self.commands_since(start))?;
                paths.extend(
                    written
                        .map(|path| PathUse { search: search.filter(|_| path.glob).map(Box::new), ..path }),
                );
            }
        }
        Ok(paths.into_iter().map(|path| PathUse { redirect: true, ..path }).collect())
    }
}
