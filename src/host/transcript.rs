//! Reads the tool calls in Claude Code's transcripts, a line at a time.
//!
//! The format is the client's own and may change, so whatever is not understood is counted and skipped.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{PAYLOAD_LIMIT, claude};

pub const EXTENSION: &str = "jsonl";

/// Claude Code cuts the name of a transcript directory to this length, and appends a hash.
const MAX_NAME_BYTES: usize = 200;
/// A call's result is assumed to come within this many later calls, so no more are kept in memory.
const MAX_OPEN_CALLS: usize = 64;

/// One tool call of a past session.
#[derive(Debug, Default)]
pub struct TranscriptCall {
    pub id: String,
    pub tool: String,
    pub input: Value,
    /// The agent's directory, as the client spelled it.
    pub cwd: String,
    pub session: String,
    /// The branch that was checked out.
    pub branch: Option<String>,
    pub time: String,
    /// The length of the call's line in the transcript.
    pub bytes: usize,
    /// A hook refused the call, or asked the user about it.
    pub was_held_back: bool,
}

/// The calls in one transcript, in order.
pub struct TranscriptReader<R> {
    source: R,
    line: Vec<u8>,
    /// Calls whose result may be still to come.
    open: VecDeque<TranscriptCall>,
    /// How many lines looked like calls, but could not be read.
    pub damaged: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(borrow)]
    message: Option<Message<'a>>,
    cwd: Option<String>,
    session_id: Option<String>,
    git_branch: Option<String>,
    timestamp: Option<String>,
    #[serde(default)]
    permission_decision: Value,
    #[serde(default)]
    attachment: Value,
}

#[derive(Deserialize)]
struct Message<'a> {
    /// The message's content, which is either a list of blocks or plain text.
    #[serde(borrow)]
    content: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    r#type: String,
    id: String,
    name: String,
    input: Value,
    tool_use_id: String,
    is_error: bool,
}

/// The directories with the transcripts of sessions that may have started in or below `project`.
///
/// A directory's name keeps only the letters and digits of the path, so the result may include `project-two`.
pub fn directories(project: &str) -> Vec<PathBuf> {
    let wanted = project.replace(|character: char| !character.is_ascii_alphanumeric(), "-").to_lowercase();
    let wanted = &wanted[..wanted.len().min(MAX_NAME_BYTES)];
    let home = claude::HOST.home_directory();
    let all = home.and_then(|home| home.join("projects").read_dir().ok()).into_iter().flatten().flatten();
    let named = all.filter(|entry| entry.file_name().to_string_lossy().to_lowercase().starts_with(wanted));
    named.map(|entry| entry.path()).collect()
}

/// The id of the call that a hook put to the user. The call's result shows only what the user answered.
fn call_asked_about(attachment: &Value) -> Option<&str> {
    let answer: Value = serde_json::from_str(attachment["stdout"].as_str()?).ok()?;
    attachment["toolUseID"].as_str().filter(|_| answer["hookSpecificOutput"]["permissionDecision"] == "ask")
}

impl<R: BufRead> TranscriptReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, line: Vec::new(), open: VecDeque::new(), damaged: 0 }
    }

    pub fn next_call(&mut self) -> io::Result<Option<TranscriptCall>> {
        while self.open.len() <= MAX_OPEN_CALLS && self.read_line()? {
            // Most of a transcript is output and bookkeeping, which is far cheaper to skip than to parse.
            let is_of_interest = [r#""tool_use""#, r#""hook""#, r#"\"ask\""#]
                .iter()
                .any(|marker| memmem::find(&self.line, marker.as_bytes()).is_some());
            if is_of_interest && self.parse_line().is_err() {
                self.damaged += 1;
            }
        }
        Ok(self.open.pop_front())
    }

    /// Reads the next line, and returns false at the end. A line longer than `PAYLOAD_LIMIT` is cut to that length.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        if self.source.by_ref().take(PAYLOAD_LIMIT as u64).read_until(b'\n', &mut self.line)? == PAYLOAD_LIMIT
            && !self.line.ends_with(b"\n")
        {
            self.source.skip_until(b'\n')?;
        }
        Ok(!self.line.is_empty())
    }

    fn parse_line(&mut self) -> serde_json::Result<()> {
        let line: Line =
            serde_json::from_slice(self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line))?;
        if let Some(id) = call_asked_about(&line.attachment)
            && let Some(call) = self.open.iter_mut().rfind(|call| call.id == id)
        {
            call.was_held_back = true;
        }
        let content = line.message.as_ref().map(|message| message.content.get());
        let Some(blocks) = content.filter(|content| content.starts_with('[')) else { return Ok(()) };
        for block in serde_json::from_str::<Vec<Block>>(blocks)? {
            if block.r#type == "tool_use" {
                self.open.push_back(TranscriptCall {
                    id: block.id,
                    tool: block.name,
                    input: block.input,
                    cwd: line.cwd.clone().unwrap_or_default(),
                    session: line.session_id.clone().unwrap_or_default(),
                    branch: line.git_branch.clone().filter(|branch| !branch.is_empty()),
                    time: line.timestamp.clone().unwrap_or_default(),
                    bytes: self.line.len(),
                    was_held_back: false,
                });
            } else if block.is_error
                && line.permission_decision["source"] == "hook"
                && let Some(call) = self.open.iter_mut().rfind(|call| call.id == block.tool_use_id)
            {
                call.was_held_back = true;
            }
        }
        Ok(())
    }
}
