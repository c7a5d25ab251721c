//! Runs `go test -json` and reads its events.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use serde::Deserialize;

use crate::affected::model::runner::{
    Call, Command, Event, Failure, FailureKind, Launcher, Reader, Runner, Transcript,
};

#[derive(Debug)]
pub struct GoTest {
    /// The packages whose tests start processes. Go's cache can't see what those read.
    pub uncached: Vec<String>,
}

impl Runner for GoTest {
    fn name(&self) -> String {
        "go".to_owned()
    }

    fn unit_noun(&self) -> &'static str {
        "package"
    }

    fn launcher(&self, _directory: &Path) -> Result<Launcher, String> {
        Launcher::on_path("go", "test")
    }

    fn version_argument(&self) -> Option<&'static str> {
        Some("-n errors")
    }

    fn commands<'a>(&'a self, call: &Call<'a>) -> io::Result<Vec<Command<'a>>> {
        let (uncached, cached): (Vec<_>, Vec<_>) =
            call.units.iter().map(|unit| unit.name.clone()).partition(|name| self.uncached.contains(name));
        let groups = [(&["-json"][..], cached), (&["-json", "-count=1"][..], uncached)];
        let command = |(options, names): (&[&str], Vec<String>)| {
            Command::new(options.iter().map(ToString::to_string).chain(names).collect(), Events::default())
        };
        Ok(groups.into_iter().filter(|(_, names)| !names.is_empty()).map(command).collect())
    }

    fn stops_itself(&self) -> bool {
        false
    }
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "PascalCase")]
struct Line {
    action: String,
    package: String,
    test: String,
    output: String,
}

#[derive(Default)]
struct Events {
    /// By package and test. The package's own output has an empty test.
    outputs: HashMap<(String, String), Transcript>,
    /// What the compiler and vet said.
    build: Transcript,
    passed: HashMap<String, Vec<String>>,
    failed: Vec<(String, String)>,
}

impl Reader for Events {
    fn line(&mut self, text: &str) -> Vec<Event> {
        let Ok(Line { action, package, test, output }) = serde_json::from_str(text) else {
            self.build.push(text);
            return Vec::new();
        };
        let key = (package.clone(), test.clone());
        match action.as_str() {
            "build-output" => self.build.push(&output),
            "output" if !output.starts_with("=== ") => self.outputs.entry(key).or_default().push(&output),
            "pass" | "skip" if test.is_empty() => return vec![self.finished(package)],
            "pass" => {
                self.outputs.remove(&key);
                self.passed.entry(package).or_default().push(test);
            }
            "fail" if test.is_empty() => {
                return self.package_failure(&key).into_iter().chain([self.finished(package)]).collect();
            }
            "fail" if test.contains('/') => self.failed.push(key),
            "fail" => return self.test_failures(key),
            _ => {}
        }
        Vec::new()
    }
}

impl Events {
    fn finished(&mut self, unit: String) -> Event {
        Event::Finished { passed: self.passed.remove(&unit).unwrap_or_default(), unit }
    }

    /// The failures in a top-level test: its innermost failing subtests, or itself.
    fn test_failures(&mut self, top: (String, String)) -> Vec<Event> {
        let is_below = |inner: &(String, String), outer: &(String, String)| {
            inner.0 == outer.0 && inner.1.strip_prefix(&outer.1).is_some_and(|rest| rest.starts_with('/'))
        };
        self.failed.push(top.clone());
        let own = self.failed.iter().filter(|key| **key == top || is_below(key, &top));
        let innermost = own.filter(|key| !self.failed.iter().any(|other| is_below(other, key)));
        let output = |key| self.outputs.get(key).map(Transcript::text).unwrap_or_default();
        // A subtest's panic is printed under the top-level test.
        let panic = Some(output(&top)).filter(|text| text.contains("panic: "));
        innermost.map(|key| failure(key.clone(), panic.clone().unwrap_or_else(|| output(key)))).collect()
    }

    /// A package fails with no failing test when it does not build, or its test binary dies.
    fn package_failure(&mut self, key: &(String, String)) -> Option<Event> {
        let mut own: Vec<_> = self.outputs.iter().filter(|((package, _), _)| *package == key.0).collect();
        own.sort_by_key(|(key, _)| std::cmp::Reverse(*key));
        let parts = [self.build.text()].into_iter().chain(own.into_iter().map(|(_, output)| output.text()));
        let detail = parts.filter(|part| !part.contains("--- SKIP")).collect::<Vec<_>>().join("\n");
        let is_explained = self.failed.iter().any(|(package, _)| *package == key.0);
        let is_for_another_platform =
            detail.contains(&format!("package {}: build constraints exclude all", key.0));
        (!is_explained && !is_for_another_platform).then(|| failure(key.clone(), detail))
    }
}

fn failure((unit, test): (String, String), detail: String) -> Event {
    let is_telling = |line: &&str| !line.is_empty() && !line.starts_with(['-', '#']);
    let message = detail.lines().map(str::trim).filter(is_telling).take(3).collect::<Vec<_>>().join("\n");
    let kind = if test.is_empty() { FailureKind::Setup } else { FailureKind::Test };
    Event::Failed(Failure { kind, unit, test, message, detail })
}
