//! Bounds on the analysis, so that no text can exhaust the stack, the memory or the hook's time.

use std::cell::Cell;

/// The deepest nesting of compound commands, substitutions, wrappers and function calls, counted together.
const MAX_DEPTH: usize = 48;
/// The most commands that one call may start.
const MAX_COMMANDS: usize = 250_000;
/// The most words in a text, and the most arguments of one command. Each takes a few hundred bytes of memory.
const MAX_WORDS: usize = 1_000_000;

// Work is counted in bytes handled. The budget grows with the text, which keeps the time linear.
const BASE_WORK: usize = 4 << 20;
const WORK_PER_BYTE: usize = 64;
const MAX_WORK: usize = 256 << 20;
/// The fixed cost of one word, command or step, on top of the length of its text.
pub(super) const STEP_COST: usize = 24;

/// The text is past a limit of the analysis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum PastLimit {
    #[error("the command nests more than {MAX_DEPTH} levels deep")]
    Depth,
    #[error("the call starts more than {MAX_COMMANDS} commands")]
    Commands,
    #[error("the call has more than {MAX_WORDS} words")]
    Words,
    /// Braces, variables, loops or functions expand the text so much that the work budget runs out.
    #[error(
        "the command expands past the limit of {} MB plus {WORK_PER_BYTE} times its length",
        BASE_WORK >> 20
    )]
    Expansion,
    /// A function is piped into itself.
    #[error("a function starts copies of itself without end (a fork bomb)")]
    ForkBomb,
}

/// The result of a step that fails only when the budget runs out.
pub(super) type Limited<T = ()> = Result<T, PastLimit>;

/// The work, depth and commands that one analysis may still use.
#[derive(Default)]
pub(super) struct Budget {
    work: Cell<usize>,
    depth: Cell<usize>,
    words: Cell<usize>,
    pub parsed: CommandCount,
    pub started: CommandCount,
}

#[derive(Default)]
pub(super) struct CommandCount(Cell<usize>);

impl CommandCount {
    pub fn add_one(&self) -> Limited {
        self.0.set(self.0.get() + 1);
        if self.0.get() > MAX_COMMANDS { Err(PastLimit::Commands) } else { Ok(()) }
    }
}

pub(super) fn check_word_count(count: usize) -> Limited {
    if count > MAX_WORDS { Err(PastLimit::Words) } else { Ok(()) }
}

/// Holds one level of nesting, and returns that level to the budget when it is dropped.
pub(super) struct DepthGuard<'a>(&'a Budget);

impl Budget {
    pub fn for_text(text: &str) -> Self {
        let work = text.len().saturating_mul(WORK_PER_BYTE).saturating_add(BASE_WORK);
        Self { work: Cell::new(work.min(MAX_WORK)), ..Self::default() }
    }

    pub fn spend(&self, work: usize) -> Limited {
        self.work.set(self.work.get().checked_sub(work).ok_or(PastLimit::Expansion)?);
        Ok(())
    }

    pub fn count_word(&self) -> Limited {
        self.words.set(self.words.get() + 1);
        check_word_count(self.words.get())
    }

    pub fn descend(&self) -> Limited<DepthGuard<'_>> {
        if self.depth.get() == MAX_DEPTH {
            return Err(PastLimit::Depth);
        }
        self.depth.set(self.depth.get() + 1);
        Ok(DepthGuard(self))
    }
}

impl Drop for DepthGuard<'_> {
    fn drop(&mut self) {
        self.0.depth.set(self.0.depth.get() - 1);
    }
}
