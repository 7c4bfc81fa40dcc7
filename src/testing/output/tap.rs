//! TAP with subtests, as node's runner, bats, Perl and others print it, and the summary of `prove`.

use super::{Format, is_number};
use crate::testing::{Counts, Outcome, Results, Runner, Test};

#[derive(Default)]
pub struct Tap {
    /// Each test with its indent. A parent comes after its subtests, and takes them over.
    tests: Vec<(usize, Test)>,
    /// A line such as "ok 1" is TAP only beside a version or a plan.
    announced: bool,
    /// The number of top-level tests promised, where the plan came first.
    planned: Option<usize>,
    top_level: usize,
    /// The indent of the open block of YAML.
    yaml: Option<usize>,
    /// The last line was a result that has no subtests.
    after_leaf: bool,
    after_result: bool,
}

/// Subtests that are indented further than this are not read.
const DEEPEST_INDENT: usize = 128;

/// What tape reports as a failed test although it is none, and so is gone once the fault is mended.
const COMPLAINTS: [&str; 4] =
    ["plan != count", ".end() already called", "test exited without ending", " timed out after "];

impl Format for Tap {
    fn line(&mut self, line: &str, results: &mut Results) {
        let bare = line.trim_start();
        let indent = line.len() - bare.len();
        if let Some(block) = self.yaml.filter(|block| indent >= *block) {
            if indent == block && bare == "..." {
                self.yaml = None;
            } else if indent == block && bare == "type: 'suite'" && std::mem::take(&mut self.after_leaf) {
                self.drop_empty_suite();
            }
            return;
        }
        self.yaml = None;
        if std::mem::take(&mut self.after_result) && bare == "---" {
            self.yaml = Some(indent);
        } else if line.starts_with("TAP version ") {
            self.end(results);
            self.announced = true;
        } else if let Some(count) = plan(line) {
            self.plan(count, results);
        } else if let Some((title, outcome)) = result(bare).filter(|_| indent <= DEEPEST_INDENT) {
            self.result(indent, title, outcome);
            if self.planned == Some(self.top_level) {
                self.close(results);
            }
        } else if let Some(count) = prove_summary(line) {
            // It does not say how many failed, which the exit code then does.
            if !results.unnamed.contains_key(&Runner::Tap) {
                results.add(Runner::Tap, Vec::new(), Counts { passed: count, ..Counts::default() });
            }
        }
    }

    fn end(&mut self, results: &mut Results) {
        results.stopped_early |= self.announced;
        self.close(results);
    }

    fn pending(&self) -> usize {
        self.tests.len()
    }
}

impl Tap {
    fn plan(&mut self, count: usize, results: &mut Results) {
        if self.planned.is_some() {
            self.end(results);
        }
        if count == self.top_level || self.announced && self.top_level > 0 {
            self.announced = true;
            self.close(results);
        } else {
            *self = Self { announced: self.announced, planned: Some(count), ..Self::default() };
        }
    }

    fn result(&mut self, indent: usize, title: String, outcome: Outcome) {
        self.announced |= self.planned.is_some();
        self.top_level += usize::from(indent == 0);
        let first_child = self.tests.iter().rposition(|(at, _)| *at <= indent).map_or(0, |place| place + 1);
        let children = &mut self.tests[first_child..];
        for (at, child) in children.iter_mut() {
            *at = indent;
            child.name = format!("{title} > {}", child.name);
        }
        let is_leaf = children.is_empty();
        let fails_alone =
            outcome == Outcome::Failed && children.iter().all(|(_, child)| child.outcome != outcome);
        if is_leaf && outcome == Outcome::Failed && COMPLAINTS.iter().any(|it| title.contains(it)) {
            self.tests.push((indent, Test { group: true, ..Test::new(Runner::Tap, title, outcome) }));
        } else if is_leaf {
            self.tests.push((indent, node_test(title, outcome)));
        } else if fails_alone {
            self.tests.push((indent, Test { group: true, ..Test::new(Runner::Tap, title, outcome) }));
        }
        self.after_leaf = is_leaf;
        self.after_result = true;
    }

    fn drop_empty_suite(&mut self) {
        match self.tests.last_mut() {
            Some((_, suite)) if suite.outcome != Outcome::Passed => suite.group = true,
            _ => drop(self.tests.pop()),
        }
    }

    fn close(&mut self, results: &mut Results) {
        let run = std::mem::take(self);
        if run.announced {
            results.add(
                Runner::Tap,
                run.tests.into_iter().map(|(_, test)| test).collect(),
                Counts::default(),
            );
        }
    }
}

/// Node's runner reports a file that defines no test, or fails to load, as a test with the file's name.
pub fn node_test(name: String, outcome: Outcome) -> Test {
    let is_file = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"].iter().any(|ending| name.ends_with(ending))
        && (!name.contains(' ') || name.starts_with('/'));
    Test { file: is_file.then(|| name.clone()), group: is_file, ..Test::new(Runner::Tap, name, outcome) }
}

fn plan(line: &str) -> Option<usize> {
    let rest = line.strip_prefix("1..")?;
    rest.split(" #").next()?.parse().ok()
}

fn result(line: &str) -> Option<(String, Outcome)> {
    let (rest, outcome) = match line.strip_prefix("not ok") {
        Some(rest) => (rest, Outcome::Failed),
        None => (line.strip_prefix("ok")?, Outcome::Passed),
    };
    // `go test` prints "ok", spaces and a tab.
    if !(rest.is_empty() || rest.starts_with(' ')) || rest.starts_with("  \t") {
        return None;
    }
    let (description, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
    let description = description.trim();
    let (number, title) = description.split_once(' ').unwrap_or((description, ""));
    let title = if is_number(number) { title } else { description };
    let title = title.strip_prefix("- ").unwrap_or(title).replace("\\#", "#");
    let directive = directive.to_ascii_lowercase();
    let is_skipped = directive.starts_with("skip") || directive.starts_with("todo");
    let title = if title.is_empty() { format!("test {number}") } else { title };
    Some((title, if is_skipped { Outcome::Skipped } else { outcome }))
}

/// "Files=2, Tests=14,  0 wallclock secs".
fn prove_summary(line: &str) -> Option<u64> {
    line.strip_prefix("Files=")?.split_once(", Tests=")?.1.split(',').next()?.parse().ok()
}
