//! Telling by its text whether a change to a file of tests leaves the old tests alone, where they cannot be run again.

use regex::Regex;
use similar::TextDiff;
use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

/// After this long, the rest of two texts counts as replaced.
const DIFF_LIMIT: Duration = Duration::from_secs(2);

/// Whether the change only adds definitions. Imports, comments and blank lines may differ.
pub fn only_adds_tests(old: &str, new: &str) -> bool {
    static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(?:def|class|fn|func|function) |\b(?:test|it|describe)(?:\.each)?\(")
            .expect("a valid pattern")
    });
    let old = statements(old);
    let new = statements(new);
    let defined: HashSet<&str> = old.iter().filter_map(|line| heading(line)).collect();
    let diff = TextDiff::configure().timeout(DIFF_LIMIT).diff_slices(&old, &new);
    diff.ops().iter().all(|step| match step.tag() {
        similar::DiffTag::Equal => true,
        similar::DiffTag::Insert => {
            let added = &new[step.new_range()];
            added.iter().any(|line| DEFINITION.is_match(line)) && !redefines(added, &defined)
        }
        similar::DiffTag::Delete | similar::DiffTag::Replace => false,
    })
}

/// In Python and JavaScript, a second definition of a name takes the place of the first. Those inside a new class
/// or function do not.
fn redefines(added: &[&str], defined: &HashSet<&str>) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let headings = || added.iter().filter_map(|line| heading(line));
    let outermost = headings().map(indent).min();
    headings().any(|heading| Some(indent(heading)) == outermost && defined.contains(heading))
}

/// A definition's line up to the end of its name.
fn heading(line: &str) -> Option<&str> {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*(?:async )?(?:def|class|function) \w+").expect("a valid pattern"));
    Some(HEADING.find(line)?.as_str())
}

fn statements(text: &str) -> Vec<&str> {
    static INERT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:$|# |// |import |from \S+ import |use |const .* = require\()")
            .expect("a valid pattern")
    });
    text.lines().map(str::trim_end).filter(|line| !INERT.is_match(line.trim_start())).collect()
}

#[cfg(test)]
mod tests {
    use super::only_adds_tests;

    #[test]
    fn only_new_definitions_and_imports_leave_the_old_tests_alone() {
        let old = "from calc import add\ndef test_a():\n    assert add(1, 2) == 3\n";
        for (new, expected) in [
            (
                format!(
                    "{}\ndef test_b():\n    assert sub(1, 1) == 0\n",
                    old.replace("t add\n", "t add, sub\n")
                ),
                true,
            ),
            (old.replace('\n', "\r\n"), true),
            (old.replace("== 3", "== -1"), false),
            (old.replace("def ", "@skip\ndef "), false),
            (old.replace("():\n", "():\n    return\n"), false),
            (format!("{old}def test_a():\n    pass\n"), false),
            (format!("{old}class TestMore:\n    def test_a(self):\n        assert add(0, 0) == 0\n"), true),
            (String::new(), false),
        ] {
            assert_eq!(only_adds_tests(old, &new), expected, "{new}");
        }
    }
}
