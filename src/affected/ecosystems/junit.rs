//! Reads JUnit XML, the test report that nearly every build tool can write, and its .NET counterpart TRX.

use roxmltree::{Document, Node, ParsingOptions};

/// One `<testcase>`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCase {
    /// The `classname` attribute, or else the name of the test's suite.
    pub class: String,
    pub name: String,
    /// The file of the test or of its suite, as the report spells it. Many reports name no file.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The names of the suites around it, outermost first.
    pub suites: Vec<String>,
    pub outcome: Outcome,
    /// The type and message of each failure. Some tools leave this empty and fill only `body`.
    pub message: String,
    /// The text of each failure, usually with a stack.
    pub body: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The test passed, perhaps only on a rerun.
    Passed,
    Skipped,
    /// An assertion failed.
    Failed,
    /// The test threw an error other than a failed assertion, or could not be set up.
    Error,
}

/// The test cases of a report, in order.
pub fn parse(xml: &str) -> Result<Vec<TestCase>, roxmltree::Error> {
    // Tools copy a test's output into the report, with control characters that XML does not allow.
    let xml = anstream::adapter::strip_str(xml.trim_start_matches('\u{feff}').trim_start()).to_string();
    let xml = xml.replace(|it: char| it < ' ' && !matches!(it, '\t' | '\n' | '\r'), "");
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&xml, options)?;
    let case = |node: Node<'_, '_>| match node.tag_name().name() {
        "testcase" => Some(test_case(node)),
        "UnitTestResult" => Some(trx_result(node)),
        _ => None,
    };
    Ok(document.descendants().filter_map(case).collect())
}

fn trx_result(result: Node<'_, '_>) -> TestCase {
    let text = |name: &str| {
        let error = result.descendants().find(|node| node.has_tag_name("ErrorInfo"));
        let part = error.and_then(|error| error.children().find(|node| node.has_tag_name(name)));
        part.and_then(|node| node.text()).unwrap_or_default().to_owned()
    };
    TestCase {
        class: String::new(),
        name: attribute(result, "testName").unwrap_or_default(),
        file: None,
        line: None,
        suites: Vec::new(),
        outcome: match result.attribute("outcome") {
            Some("Passed") => Outcome::Passed,
            Some("Failed") => Outcome::Failed,
            Some("Error" | "Timeout" | "Aborted") => Outcome::Error,
            _ => Outcome::Skipped,
        },
        message: text("Message"),
        body: text("StackTrace"),
    }
}

fn test_case(case: Node<'_, '_>) -> TestCase {
    let suites = case.ancestors().filter(|node| node.has_tag_name("testsuite"));
    let mut suites: Vec<String> = suites.filter_map(|suite| attribute(suite, "name")).collect();
    suites.reverse();

    // `flakyFailure` and `rerunFailure` describe other attempts, and do not decide the outcome.
    let has = |name: &str| case.children().any(|child| child.has_tag_name(name));
    let outcome = if has("error") {
        Outcome::Error
    } else if has("failure") {
        Outcome::Failed
    } else if has("skipped") || matches!(case.attribute("status"), Some("notrun" | "skipped" | "disabled")) {
        Outcome::Skipped
    } else {
        Outcome::Passed
    };

    let (mut messages, mut bodies) = (Vec::new(), Vec::new());
    for failure in case.children().filter(|it| it.has_tag_name("failure") || it.has_tag_name("error")) {
        if let Some(message) = attribute(failure, "message") {
            match attribute(failure, "type") {
                Some(kind) if !message.starts_with(&kind) => messages.push(format!("{kind}: {message}")),
                _ => messages.push(message),
            }
        }
        let text: String = failure.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
        bodies.push(text.trim().to_owned());
    }

    TestCase {
        class: attribute(case, "classname").or_else(|| suites.last().cloned()).unwrap_or_default(),
        name: attribute(case, "name").unwrap_or_default(),
        file: case.ancestors().find_map(|node| attribute(node, "file")),
        line: case.attribute("line").and_then(|line| line.parse().ok()),
        suites,
        outcome,
        message: messages.join("\n"),
        body: bodies.join("\n"),
    }
}

fn attribute(node: Node<'_, '_>, name: &str) -> Option<String> {
    node.attribute(name).map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_attempt_decides_an_outcome() {
        let xml = "\u{feff}<?xml version='1.0'?>\r\n<testsuites><testsuite name='Cart' file='cart.rb'>
            <testcase name='flaky'><flakyFailure message='once'/></testcase>
            <testcase name='off'><skipped/></testcase>
            <testcase name='wrong' classname='shop.Cart' line='7'>
              <failure type='Assertion' message='1 &lt; 2'><![CDATA[\u{1b}[31mat\u{0} Cart.java:7]]></failure>
              <rerunFailure message='again'/>
            </testcase>
            <testcase name='throws'><error>boom</error></testcase>
        </testsuite></testsuites>";

        let cases = parse(xml).unwrap();

        let outcomes: Vec<_> = cases.iter().map(|case| case.outcome).collect();
        assert_eq!(outcomes, [Outcome::Passed, Outcome::Skipped, Outcome::Failed, Outcome::Error]);
        assert_eq!((cases[0].class.as_str(), cases[0].file.as_deref()), ("Cart", Some("cart.rb")));
        assert_eq!((cases[2].class.as_str(), cases[2].line), ("shop.Cart", Some(7)));
        assert_eq!(
            (cases[2].message.as_str(), cases[2].body.as_str()),
            ("Assertion: 1 < 2", "at Cart.java:7")
        );
    }

    #[test]
    fn a_trx_report_is_read_too() {
        let xml = "<TestRun xmlns='http://microsoft.com/schemas/VisualStudio/TeamTest/2010'><Results>
            <UnitTestResult testName='Cart.Adds' outcome='Passed'/>
            <UnitTestResult testName='Cart.Off' outcome='NotExecuted'/>
            <UnitTestResult testName='Cart.Sums' outcome='Failed'>
              <Output><ErrorInfo><Message>got 11</Message></ErrorInfo></Output>
            </UnitTestResult></Results></TestRun>";
        let cases = parse(xml).unwrap();
        let outcomes: Vec<_> = cases.iter().map(|case| case.outcome).collect();
        assert_eq!(outcomes, [Outcome::Passed, Outcome::Skipped, Outcome::Failed]);
        assert_eq!((cases[2].name.as_str(), cases[2].message.as_str()), ("Cart.Sums", "got 11"));
    }

    #[test]
    fn a_report_that_was_cut_off_is_an_error() {
        assert!(parse("<testsuite><testcase name='a'/>").is_err());
    }
}
