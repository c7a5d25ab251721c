//! What a tool call would do: the commands it would run and the paths it would touch.
//!
//! Every tool and shell reduces to this one model, and rules are matched against nothing else.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use crate::paths;
use crate::text::ShellText;

/// A range of bytes in the call's shell text. If nested text, such as that of `sh -c`, does not appear verbatim in the
/// call, everything found in that text gets the range of the enclosing word.
pub type Span = Range<usize>;

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Effects {
    /// The commands, in the order they would start. A wrapper and what it wraps both appear.
    pub commands: Vec<Command>,
    /// The paths that belong to no command, such as those of a file tool or of a redirect on a compound command.
    pub paths: Vec<PathUse>,
    /// Shell text that would be run but does not parse.
    pub unparsed: Vec<Unparsed>,
}

/// A command that would be started, after expansion.
#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Command {
    /// The program's name, without its directory or `.exe`.
    pub program: ShellText,
    /// The program as written, then its arguments, unquoted.
    pub words: Vec<Word>,
    /// The options in force. `-rf` is split, abbreviations are spelled out, and `--no-x` removes an earlier `--x`.
    pub flags: Vec<Flag>,
    /// Subcommand words and operands, without options or their values.
    pub operands: Vec<Operand>,
    /// The variables that the call sets for this command, as `NAME=value`.
    pub assigns: Vec<ShellText>,
    /// The command's working directory, after any `cd` and options such as `git -C`.
    pub directory: ShellText,
    /// The text on the command's standard input. `None` if none of it is known.
    pub stdin: Option<ShellText>,
    /// A commit's message, however it is passed.
    pub message: Option<ShellText>,
    /// The programs that receive this command's output.
    pub piped_to: Vec<ShellText>,
    /// Where the command's output ends up, after any filters. Empty if the output is discarded, or reduced to names or
    /// counts.
    pub output_to: Vec<Sink>,
    /// The environment variables whose values this command prints for the agent to see.
    pub shows: Vec<ShownVariable>,
    /// The paths that the command touches, through arguments or redirects.
    pub paths: Vec<PathUse>,
    /// The wrappers that start the command, outermost first, such as `sudo` and `bash -c`.
    pub via: Vec<ShellText>,
    /// The command only prints help or does a dry run, so `command` conditions ignore it.
    pub inert: bool,
    /// The command is known to change no file and no git state.
    pub read_only: bool,
    #[serde(skip)]
    pub flow: Flow,
    /// What the command copies, moves or links. `paths` has the sources and destinations too, but does not pair them.
    #[serde(skip)]
    pub transfers: Vec<Transfer>,
    pub span: Span,
}

/// How a command affects whether later commands run. Positions are indexes into [`Effects::commands`].
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Flow {
    /// The later commands before this index run only if this command succeeds, as after `&&`.
    pub required_until: usize,
    /// Set if the command may be skipped, as inside an `if`. The commands from this index on lie outside that branch,
    /// and so may run even if this command does not.
    pub skippable_from: Option<usize>,
    /// The command runs only if the command before it fails, as after `||`.
    pub is_fallback: bool,
    /// The command runs only if this file is missing, as after `[ -f FILE ] ||`.
    pub missing_file: Option<ShellText>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Transfer {
    pub kind: TransferKind,
    pub source: PathUse,
    /// The source's new name, or a directory to put the source in. Which one depends on what is on the disk.
    pub destination: ShellText,
    /// The contents of the source directory go into the destination, rather than the directory itself.
    pub only_contents: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TransferKind {
    Copy,
    /// A copy that also removes whatever the source lacks.
    Mirror,
    Move,
    Link,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Word {
    pub text: ShellText,
    pub span: Span,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Flag {
    /// The flag's name with its dashes, such as `-f` or `--force`.
    pub name: ShellText,
    /// The flag's value, whether it is attached or is the next word.
    pub value: Option<ShellText>,
    pub span: Span,
}

/// A subcommand word or an operand.
#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Operand {
    pub text: ShellText,
    /// The operand follows an option that the program table does not know, and may be that option's value.
    pub may_be_value: bool,
    pub span: Span,
}

/// A place that output reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Sink {
    /// The call's own output, which the agent reads.
    Conversation,
    File,
    /// The output becomes the input or an argument of a program that is not just a filter.
    Program,
    Variable,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ShownVariable {
    /// The variable's name, or `None` if the command lists the whole environment.
    pub name: Option<ShellText>,
    /// The patterns, such as a later `grep`'s, that a printed line must pass before the agent sees it.
    pub filters: Vec<LinePattern>,
}

/// What `grep` and its like look for in each line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LinePattern {
    /// The pattern, in the syntax of the `regex` crate.
    pub regex: String,
    pub is_inverted: bool,
}

/// Which of the files in a tree a command works on.
#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Search {
    /// The command prints or changes only the files that have a line which matches this pattern.
    pub pattern: Option<LinePattern>,
    /// The patterns of later commands in the pipeline, such as a second `grep`. They see each line with its file name
    /// in front.
    pub filters: Vec<LinePattern>,
    pub skips_hidden: bool,
    /// The search skips the files that git ignores.
    pub skips_ignored: bool,
    /// Globs for the files and directories that the search skips.
    pub excluded: Vec<String>,
}

/// The files that a command puts into a directory that it writes.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Incoming {
    /// Files whose names can't be known, such as those in an archive.
    Unknown,
    /// The contents of this source directory are copied in.
    Contents(ShellText),
    /// The files of this directory are copied in, but only if the destination does not exist yet.
    NewCopy(ShellText),
    /// The changes in a patch that is on the disk.
    Patch(ShellText, PatchOptions),
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize)]
pub struct PatchOptions {
    /// How many leading directories are dropped from each file name. `None` drops only git's `a/` and `b/`.
    pub strip: Option<usize>,
    pub is_reversed: bool,
}

/// What is done to a path.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    #[default]
    Read,
    /// The path is created or changed.
    Write,
    /// The path is removed or moved away. `writes` conditions match this too.
    Delete,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct PathUse {
    /// The path as [`paths::join`](crate::paths::join) gives it.
    pub path: ShellText,
    pub access: Access,
    /// `path` is a pattern of `*`, `?`, `[…]` and `**`, in which a backslash escapes.
    pub glob: bool,
    /// The pattern is a search tool's, whose wildcards also match a leading dot.
    pub matches_hidden: bool,
    /// Everything below the path is touched too.
    pub recursive: bool,
    /// The word may be something else, such as a branch, and counts only if the path exists.
    pub only_if_exists: bool,
    /// The file is only added to, as by `>>`.
    pub append: bool,
    /// The file is emptied and written anew, as by `>`.
    #[serde(skip)]
    pub truncates: bool,
    /// The shell opens the file for a redirect, rather than the program opening an argument.
    pub redirect: bool,
    /// If the path is a tree or a `**` pattern, this says which of the files in it are printed or changed.
    pub search: Option<Box<Search>>,
    /// If the path is a directory, this says which files the command puts into it.
    pub incoming: Option<Incoming>,
    /// The text that is written to the file. `None` if none of the text is known.
    pub content: Option<Content>,
    pub span: Span,
}

/// Text that is written to a file.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Content {
    /// The whole text of a file, as given to a file tool. A NUL here is a real NUL, not an unknown value.
    Literal(String),
    /// The lines that a file tool's edit adds.
    Added(String),
    /// Text that a shell command writes. Parts of this text may be unknown.
    Shell(ShellText),
}

impl Deref for Content {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Literal(text) | Self::Added(text) => text,
            Self::Shell(text) => text,
        }
    }
}

/// Shell text that does not parse.
#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Unparsed {
    pub text: ShellText,
    /// The parser's error message.
    pub cause: String,
    pub span: Span,
}

impl Command {
    /// Whether every word of the command is known before it runs.
    pub fn is_known(&self) -> bool {
        self.words.iter().all(|word| crate::text::is_known(&word.text))
    }
}

impl PathUse {
    /// Whether this use writes or deletes a real file, rather than a device such as `/dev/null`.
    pub fn changes_a_file(&self) -> bool {
        self.access != Access::Read && !paths::is_stream_device(&self.path)
    }
}

impl Effects {
    /// Every use of a path, with the index of the command that it belongs to.
    pub fn all_paths(&self) -> impl Iterator<Item = (Option<usize>, &PathUse)> {
        let commands = self.commands.iter().enumerate();
        let of_commands =
            commands.flat_map(|(index, command)| command.paths.iter().map(move |used| (Some(index), used)));
        of_commands.chain(self.paths.iter().map(|used| (None, used)))
    }
}
