//! The interpreter's value type.

use super::sentinels;
use crate::effects::{Span, Word};

/// An expanded argument, or the contents of a stream or file, with its place in the call. Unlike the
/// text in [`Effects`](crate::effects::Effects), it may still hold [`sentinels`].
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Spanned {
    pub text: String,
    pub span: Span,
}

impl Spanned {
    pub fn new(text: impl Into<String>, span: &Span) -> Self {
        Self { text: text.into(), span: span.clone() }
    }

    /// A value with a different `text`, but with this value's span.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self::new(text, &self.span)
    }

    /// Joins `words` into one text that spans them all. Returns `None` if there are none.
    pub fn join(words: &[Self], separator: &str) -> Option<Self> {
        let start = words.iter().map(|word| word.span.start).min()?;
        let end = words.iter().map(|word| word.span.end).max()?;
        let texts: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
        Some(Self { text: texts.join(separator), span: start..end })
    }

    pub fn to_word(&self) -> Word {
        Word { text: sentinels::decode(&self.text), span: self.span.clone() }
    }
}
