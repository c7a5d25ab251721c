//! The format of a `[program.NAME]` table: what a program does with its arguments.
//!
//! The build script includes this file too, to compile `rules/programs/`.

use std::collections::BTreeMap;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

/// What a program, or a subcommand such as `"git push"`, does with its arguments.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Program {
    /// Other names that it goes by. For a subcommand, other spellings of its last word.
    pub also: Names,
    /// The command that it hands all its arguments to, such as `"docker compose"`.
    pub stands_for: Option<String>,
    /// How its options are written. A subcommand follows its program.
    pub style: Style,
    /// The program accepts a prefix of a long option, such as `--forc`. A subcommand inherits this from its program.
    pub abbreviates: bool,
    /// The program's own options end at its first operand or subcommand.
    pub options_first: bool,
    /// Options that take no value.
    pub flags: Names,
    /// Options that take a value, by what the value is. A name such as `of=` marks an operand.
    pub values: BTreeMap<Role, Names>,
    /// Options that have a value only when it is attached, as in `-i.bak`.
    pub attached: Names,
    /// Options that take a name before their value, as in `--arg name value`.
    pub pairs: Names,
    /// Options with which the program only prints help or does a dry run. `--help` always counts.
    pub inert: Names,
    /// What each operand is, such as `"code read..."`. One role may repeat, marked by `...`.
    pub operands: Operands,
    /// The operand that it assumes when the repeating role gets none and nothing is piped in.
    pub default: Option<String>,
    /// The program touches everything below the paths that it is given.
    pub recursive: bool,
    /// The program changes no file and no repository, beyond the paths that its roles name.
    pub read_only: bool,
    /// The language of its `code` and `script`, and of its input when it is given neither.
    pub language: Option<Language>,
    /// The commands that the program runs are run on another machine or in a container.
    pub elsewhere: bool,
    /// The program takes `host:path` for a file on another machine.
    pub remote_paths: bool,
    /// The program adds the items of its input to the command that it runs, as `xargs` does.
    pub feeds: bool,
    /// Settings and environment variables whose values the program runs as shell text.
    pub hooks: Names,
    /// What it prints, where that can be worked out.
    pub prints: Option<Prints>,
    /// The argument in the `code` role is a search pattern in this syntax.
    pub searches: Option<PatternSyntax>,
    /// In a directory tree, the program skips names that start with a dot.
    pub skips_hidden: bool,
    /// In a tree, it skips what git ignores.
    pub skips_ignored: bool,
    /// Globs for the files that it changes below a directory in the `write` role, as a formatter does.
    pub picks: Names,
    /// The program writes the files that its input names, as `tar x` does, unless it is given paths in the `write`
    /// role.
    pub unpacks: Unpacks,
    /// How particular options change the other keys of this table. Later entries win.
    pub when: Vec<When>,
}

/// What changes when an option is given.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct When {
    /// Any of these options.
    pub flags: Names,
    /// Replaces `operands`.
    pub operands: Option<Operands>,
    /// Gives other roles to options that the program lists under `values`.
    pub values: BTreeMap<Role, Names>,
    /// Replaces `default`.
    pub default: Option<String>,
    /// Replaces `recursive`.
    pub recursive: Option<bool>,
    /// Replaces `read-only`.
    pub read_only: Option<bool>,
    /// Replaces `prints`.
    pub prints: Option<Prints>,
    /// Replaces `searches`.
    pub searches: Option<PatternSyntax>,
    /// Replaces `skips-hidden`.
    pub skips_hidden: Option<bool>,
    /// Replaces `skips-ignored`.
    pub skips_ignored: Option<bool>,
    /// Replaces `unpacks`.
    pub unpacks: Option<Unpacks>,
}

/// How a search pattern is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum PatternSyntax {
    /// A basic regular expression, as for `grep`.
    Basic,
    /// An extended one, as for `grep -E` and `rg`.
    Extended,
    /// Plain text.
    Fixed,
}

/// What names the files that a program writes.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Unpacks {
    /// Only its arguments.
    #[default]
    Nothing,
    /// An archive or a download.
    Archive,
    /// The patch that it reads.
    Patch,
}

/// What an operand or an option's value is to the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// Nothing that is opened or run.
    Text,
    /// A path whose contents are read.
    Read,
    /// A path that is created or changed.
    Write,
    /// A path that is both read and changed.
    Edit,
    /// A path that is removed.
    Delete,
    /// A path that is read if it exists, and otherwise something else, such as a branch.
    MaybeRead,
    /// A path that is changed if it exists, and otherwise something else.
    MaybeWrite,
    /// A path that is only named, listed or created empty.
    Name,
    /// A path that is read and copied to the `destination`.
    Copy,
    /// A path that is moved to the `destination`.
    Move,
    /// A path that the `destination` is made to point at.
    Link,
    /// Where `copy`, `move` and `link` paths go: a new name, or a directory to put them in.
    Destination,
    /// A `destination` from which files are deleted if the sources lack them.
    Mirror,
    /// A file that receives what the program would print.
    Output,
    /// An `output` that is added to.
    Append,
    /// Text that names a file to read as `@file`, `name=@file`, `name=<file` or `file://…`.
    Upload,
    /// A git object, read if it is written `revision:path`.
    Revision,
    /// A glob that picks the files to read below the other paths.
    Filter,
    /// A glob for the files and directories that it skips.
    Exclude,
    /// The directory that the program `unpacks` into, if that is not its working directory.
    Unpack,
    /// The number of leading directories to drop from the names in a patch.
    Strip,
    /// A `destination` in the directory of the path that is moved.
    NewName,
    /// A name that is joined to the `output` path.
    Leaf,
    /// The directory that it works in.
    Directory,
    /// A program that it runs, with all later words as that program's arguments.
    Command,
    /// Shell text that it runs. Repeated, the words are joined by spaces.
    Shell,
    /// Text in its `language`, or a search pattern. An option in this role stands in for the operand.
    Code,
    /// A file of `code`. An option in this role stands in for the operand.
    Script,
    /// `code` as Base64 of UTF-16.
    Encoded,
    /// The text that stands for each item in the command that it `feeds`.
    Placeholder,
    /// `NAME=value`, for its `hooks` and for aliases.
    Setting,
    /// A paragraph of a commit's message.
    Message,
    /// A file that holds a commit's message; `-` is its input.
    MessageFile,
    /// The text that it writes to its `output`.
    Content,
}

/// How options are written.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// `-abc` is three options, and `--name` is one.
    #[default]
    Bundles,
    /// `-name` is one option, as in Go programs.
    Words,
    /// As `bundles`, and the first word is a bundle even without a dash.
    Tar,
    /// Starting points, then an expression of tests and actions.
    Find,
    /// `-Name`, `-Name:value` and `/n`, in any case and shortened, as in PowerShell and cmd.
    Windows,
}

/// A language that the analysis reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// Bash and the shells like it.
    Shell,
    /// PowerShell.
    PowerShell,
    /// The Windows command prompt.
    Cmd,
    /// Python.
    Python,
    /// JavaScript and TypeScript.
    JavaScript,
    /// Ruby.
    Ruby,
    /// Perl.
    Perl,
    /// PHP.
    Php,
    /// awk.
    Awk,
    /// sed.
    Sed,
    /// Any other language. Only the usual names of functions that run a command are recognised in it.
    Other,
}

/// What a program prints.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Prints {
    /// Something that can't be worked out.
    Unknown,
    /// Nothing.
    Nothing,
    /// The program prints its operands on one line.
    Operands,
    /// The files that it reads, or else its input.
    Input,
    /// The program prints some of the lines of its input.
    Lines,
    /// The program prints its input, changed in a way that can't be worked out.
    Changed,
    /// The program prints its input, decoded from Base64.
    Base64,
    /// The program prints its input, decoded from hexadecimal.
    Hex,
    /// The program prints its input, with each line reversed.
    Reversed,
    /// The names in the directories that it is given.
    Listing,
    /// The paths of some files below the directories that it is given.
    Files,
    /// The paths of the files there in which it finds its pattern.
    Matches,
    /// The variables that it is given, or else all of them.
    Environment,
    /// The program prints its operand as an absolute path, or the working directory if it has no operand.
    Absolute,
    /// The program prints its operands joined as one path.
    Joined,
    /// The directory part of its operand.
    Dirname,
    /// The last name in its operand.
    Basename,
    /// A path to the program that it is given.
    Location,
    /// The path of a new temporary file or directory.
    Temporary,
    /// A number, a date or the like, which can't lead out of a directory.
    Stamp,
    /// The user's name.
    User,
}

/// Names, separated by spaces. `|` joins the spellings of one option, as in `-f|--force`.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Names(pub(super) String);

impl Names {
    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split([' ', '\n', '|']).filter(|name| !name.is_empty())
    }
}

/// Roles, separated by spaces, of which one may end in `...` to repeat.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(json_schema, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String", into = "String")]
pub struct Operands {
    written: String,
    pub(super) slots: Vec<Slot>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Slot {
    pub role: Role,
    pub repeats: bool,
}

impl TryFrom<String> for Operands {
    type Error = serde::de::value::Error;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        let mut slots: Vec<Slot> = Vec::new();
        for word in written.split_ascii_whitespace() {
            let (name, repeats) = word.strip_suffix("...").map_or((word, false), |name| (name, true));
            if repeats && slots.iter().any(|slot| slot.repeats) {
                return Err(serde::de::Error::custom("only one role may end in `...`"));
            }
            slots.push(Slot { role: Role::deserialize(name.into_deserializer())?, repeats });
        }
        Ok(Self { written, slots })
    }
}

impl From<Operands> for String {
    fn from(operands: Operands) -> Self {
        operands.written
    }
}
