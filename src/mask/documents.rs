//! Secrets in YAML and XML whose value does not directly follow its name.

use super::tables::AMBIGUOUS_NAMES;
use super::{Scanner, Span, is_blank, is_secret_name};

impl Scanner<'_> {
    pub(super) fn document_value(&self, word: &Span) -> Option<Span> {
        let name = &self.text[word.clone()];
        if name == "value" && is_secret_name(self.previous) {
            return self.named_pair(word);
        }
        let after = &self.text[word.end..];
        let is_element = after.starts_with('>') && self.text[..word.start].ends_with('<');
        let is_block = after.starts_with(": |") || after.starts_with(": >");
        if !(is_element || is_block) || !is_secret_name(name) {
            return None;
        }
        if is_block {
            return self.block_scalar(word).filter(|_| !AMBIGUOUS_NAMES.contains(&name));
        }
        // Require a closing tag. Without one, the text is a placeholder, as in `login <token>`.
        let value = word.end + 1..self.skip(word.end + 1, |byte| byte != b'<');
        let is_closed = self.text[value.end..].strip_prefix("</").is_some_and(|rest| rest.starts_with(name));
        (is_closed && self.byte(value.start) != Some(b'$')).then_some(value)
    }

    /// Finds the secret in `name: DB_PASSWORD` followed by `value: …`, as Kubernetes and many settings files write it.
    fn named_pair(&self, word: &Span) -> Option<Span> {
        self.value(self.after_separator(word.end)?)
    }

    /// The indented lines after `password: |`.
    fn block_scalar(&self, word: &Span) -> Option<Span> {
        let header_end = self.skip(word.end + ": |".len(), |byte| b"+- \r".contains(&byte));
        if self.byte(header_end)? != b'\n' {
            return None;
        }
        let before = &self.text.as_bytes()[..word.start];
        let indent = before.iter().rev().take_while(|byte| is_blank(**byte) || **byte == b'-').count();
        let start = self.skip(header_end + 1, is_blank);
        let mut end = header_end;
        while self.byte(end) == Some(b'\n') && self.skip(end + 1, is_blank) - (end + 1) > indent {
            end = self.skip(end + 1, |byte| byte != b'\n');
        }
        (start < end).then_some(start..end)
    }
}
