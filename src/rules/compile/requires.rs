//! The `requires` key: the oldest release that understands a rules file.

use super::node::Node;
use super::reader::FileReader;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Default, serde::Deserialize)]
struct Requirement {
    requires: Option<String>,
}

impl FileReader<'_> {
    /// Whether this release meets the `requires` key of `file`. If not, the rest is not read, since newer keys would be
    /// reported as mistakes.
    pub fn meets_required_version(&mut self, file: Node) -> bool {
        let Some(node) = file.get("requires") else { return true };
        let Some(text) = self.read::<Requirement>(file).requires else { return false };
        let Some(required) = parse(&text) else {
            self.report(node.span(), format!("`{text}` is not a version"))
                .help(r#"write the oldest release that will do, such as "0.2" or "0.2.1""#);
            return false;
        };
        let is_met = VERSION.split(['-', '+']).next().and_then(parse) >= Some(required);
        if !is_met {
            let message = format!("these rules need rulehook {text} or later, and this is {VERSION}");
            self.report(node.span(), message).help("update rulehook");
        }
        is_met
    }
}

/// Parses a version into its major, minor and patch numbers. A missing number is zero.
fn parse(text: &str) -> Option<[u64; 3]> {
    let mut version = [0; 3];
    for (position, number) in text.split('.').enumerate() {
        *version.get_mut(position)? = number.parse().ok()?;
    }
    Some(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        assert!(parse("0.10") > parse("0.9.7"));
        assert_eq!(parse("1"), parse("1.0.0"));
        for text in ["", "0.", "1.2.3.4", "^0.2", "latest"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
