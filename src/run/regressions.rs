//! The merge queue's rule: which tests of a check passed before a change, and fail after it.

use crate::protocol::CheckRun;
use crate::sys::text::{count, one_line, wildcard};
use crate::testing::{Outcome, RegressionKind, Results, Runner, regressions};
use std::collections::{BTreeMap, HashSet};

/// How many files a list of failing tests names.
const FILES_SHOWN: usize = 40;

/// One run of a check, with the result of each test if a known runner reported them.
#[derive(Debug)]
pub struct CheckedTests {
    pub run: CheckRun,
    pub results: Option<Results>,
}

impl CheckedTests {
    pub fn failing_tests(&self) -> Vec<&str> {
        let tests = self.results.iter().flat_map(|results| &results.tests);
        tests.filter(|test| test.outcome == Outcome::Failed).map(|test| test.name.as_str()).collect()
    }

    /// A line for each file that has failing tests, those with the most first.
    pub fn failures_by_file(&self) -> String {
        let mut files: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
        let mut unloaded = HashSet::new();
        for test in self.results.iter().flat_map(|results| &results.tests) {
            let package = match test.runner {
                Runner::Go | Runner::Cargo | Runner::Nextest => {
                    test.name.split([' ', ':']).next().unwrap_or_default()
                }
                _ => &test.name,
            };
            let file = test.file.as_deref().unwrap_or(package);
            unloaded.extend((test.group && test.outcome == Outcome::Failed).then_some(file));
            let (failed, all) = files.entry(file).or_default();
            *failed += usize::from(test.outcome == Outcome::Failed);
            *all += 1;
        }
        let mut files: Vec<_> = files.into_iter().filter(|(_, (failed, _))| *failed > 0).collect();
        files.sort_by_key(|(_, (failed, _))| std::cmp::Reverse(*failed));
        let more = files.len().checked_sub(FILES_SHOWN).filter(|more| *more > 0);
        let line = |(file, (failed, all)): (&str, (usize, usize))| match all == 1 && unloaded.contains(file) {
            true => format!("{}: fails as a whole", one_line(file, 200)),
            false => format!("{}: {failed} of {all}", one_line(file, 200)),
        };
        let lines = files.into_iter().take(FILES_SHOWN).map(line);
        lines
            .chain(more.map(|more| format!("and {}", count(more, "more file"))))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// The names of the tests that a change broke, skipped or removed, but for those that it `may_break`. Where the runner names none, a
/// clause stands in for them.
pub fn newly_failing(before: &CheckedTests, after: &CheckedTests, may_break: &[String]) -> Vec<String> {
    let Some(earlier) = &before.results else {
        let is_broken = after.run.is_worse_than(&before.run) && may_break.is_empty();
        return is_broken.then(|| "it passed before".into()).into_iter().collect();
    };
    let none = Results::default();
    let later = after.results.as_ref().unwrap_or(&none);
    // A test that was only renamed is missing too.
    let had = earlier.counts();
    let has = later.counts();
    let are_fewer = has.passed < had.passed || has.ran() < had.ran();
    let broken = regressions(earlier, later).into_iter().filter(|test| match test.kind {
        RegressionKind::Failing => test.passed_before,
        RegressionKind::Missing => test.passed_before && are_fewer,
        RegressionKind::Skipped => test.passed_before,
    });
    let unexcused = broken.filter_map(|test| match &test.name {
        Some(name) => (!may_break.iter().any(|pattern| covers(pattern, name))).then(|| name.clone()),
        None => may_break.is_empty().then(|| test.to_string()),
    });
    unexcused.collect()
}

/// A planner may give a test's whole name, a glob, or a part such as its file or its function.
fn covers(pattern: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |(at, _): (usize, &str)| {
        !name[..at].ends_with(is_word) && !name[at + pattern.len()..].starts_with(is_word)
    };
    wildcard(pattern, name) || (!pattern.is_empty() && name.match_indices(pattern).any(stands_alone))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use crate::testing::{Counts, Test};
    use proptest::prelude::*;

    fn checked(passes: &[bool]) -> CheckedTests {
        let outcome = |passes: bool| if passes { Outcome::Passed } else { Outcome::Failed };
        let test = |(name, passes): (char, &bool)| {
            Test::new(Runner::Pytest, format!("t.py::test_{name}"), outcome(*passes))
        };
        let tests = ('g'..).zip(passes).map(test).collect();
        let results =
            Results { tests, unnamed: [(Runner::Pytest, Counts::default())].into(), ..Results::default() };
        let run = CheckRun { exit_code: passes.contains(&false).into(), ..CheckRun::default() };
        CheckedTests { run, results: Some(results) }
    }

    #[test]
    fn a_test_is_excused_by_its_name_its_file_or_a_glob() {
        let broken =
            |pattern: &str| newly_failing(&checked(&[true]), &checked(&[false]), &[pattern.into()]).len();
        assert_eq!(["t.py::test_g", "test_g", "t.py", "t.*", "test", ""].map(broken), [0, 0, 0, 0, 1, 1]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn exactly_the_tests_that_passed_and_now_fail_are_named(pairs in prop::collection::vec(any::<(bool, bool)>(), 1..12)) {
            let (before, after): (Vec<bool>, Vec<bool>) = pairs.iter().copied().unzip();
            let broken = ('g'..).zip(&pairs).filter(|(_, pair)| **pair == (true, false));
            let expected: Vec<String> = broken.map(|(name, _)| format!("t.py::test_{name}")).collect();
            prop_assert_eq!(newly_failing(&checked(&before), &checked(&after), &[]), expected);
        }
    }
}
