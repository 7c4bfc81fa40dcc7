//! Whether the tests that existed before the work pass as the user wrote them. If the run touched them,
//! or what starts them, they are put back in a copy of the tree and run again.

mod additions;
mod original;
mod unrun;

use original::read_inside;
pub use original::{Comparison, IgnoredFiles, fails_more};

use super::copies::CheckCopy;
use super::regressions::CheckedTests;
use super::{Crew, Stop, report, test_results};
use crate::protocol::{Change, ChangeKind, CheckRun, SnapshotId};
use crate::sys::disk;
use crate::sys::text::{clip, names};
use crate::testing::{self, Content, Regression, RegressionKind, Restoration, Results};
use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

/// The role that rules on changes to the tests.
pub const REVIEWER: &str = "tester";

/// The most that a tester is shown of the changes to tests, and of a failing check's output.
pub const DIFF_SHOWN: usize = 30_000;
const OUTPUT_SHOWN: usize = 3_000;

/// Why the user's own tests are not known to pass.
#[derive(Default)]
pub struct Findings {
    pub sentences: Vec<String>,
    /// The run's changes to the tests and what starts them, as a patch.
    pub diff: String,
    /// What the checks printed that fail without those changes.
    pub outputs: Vec<String>,
}

/// What is known of one `--check`.
struct Suite<'a> {
    command: &'a str,
    before: Option<Results>,
    /// Empty for a runner that we do not know.
    delivered: Results,
    /// The run that gave `delivered`.
    last: CheckRun,
}

/// The checks have just passed on the snapshot `delivered`. `None` means that all is well.
pub async fn examine(
    crew: &Crew,
    baseline: &SnapshotId,
    delivered: &SnapshotId,
) -> Result<Option<Findings>, Stop> {
    let changes =
        crew.workspace.changes(baseline, delivered).await.map_err(|error| Stop::Crash(error.to_string()))?;
    let suites = suites(crew)?;
    let mut findings = Findings::default();
    let mut lost = Vec::new();
    for suite in &suites {
        if suite.delivered.stopped_early {
            findings
                .sentences
                .push(format!("The test runner of `{}` was stopped before its end.", suite.command));
        }
        lost.extend(suite.before.iter().flat_map(|before| lost_tests(before, &suite.delivered)));
        let before = suite.before.as_ref();
        findings.sentences.extend(unrun::find(crew, baseline, &changes, before, &suite.delivered).await);
    }
    let earlier = suites.iter().filter_map(|suite| suite.before.clone()).collect();
    let ignored = tokio::task::block_in_place(|| {
        crew.workspace.ignored_files_before(&crew.journal.id, testing::may_steer_tests)
    });
    let ignored = ignored.map_err(|error| Stop::Crash(error.to_string()))?;
    let restorations = restorations(crew, baseline, &changes, ignored.clone(), earlier).await;
    if !restorations.is_empty() {
        let files = names(restorations.iter().map(|restoration| &restoration.path));
        let rerun = Rerun { crew, baseline, delivered, files: &files, ignored: &ignored };
        match rerun.run(&restorations, &suites, &mut findings).await {
            Ok(more) => lost.extend(more),
            Err(why) => findings
                .sentences
                .push(format!("The tests could not be run again without the changes to {files}. {why}")),
        }
    }
    let lost: BTreeSet<String> = lost.iter().map(ToString::to_string).collect();
    if !lost.is_empty() {
        findings.sentences.push(format!("Of the tests that existed before, {}.", names(&lost)));
    }
    Ok(Some(findings).filter(|findings| !findings.sentences.is_empty()))
}

fn suites(crew: &Crew) -> Result<Vec<Suite<'_>>, Stop> {
    let mut suites = Vec::new();
    for command in &crew.run_spec.checks {
        let recorded = crew.services.secrets.mask(command);
        let before = crew.journal.ledger(|ledger| ledger.evidence.before(&recorded).cloned());
        let last =
            crew.journal.ledger(|ledger| ledger.checks().iter().find(|run| run.command == recorded).cloned());
        let load = |run: Option<CheckRun>| run.map_or(Ok(None), |run| test_results::load(crew, &run));
        let delivered = load(last.clone())?.unwrap_or_default();
        suites.push(Suite { command, before: load(before)?, delivered, last: last.unwrap_or_default() });
    }
    Ok(suites)
}

/// A test that failed before and still fails is the check's own business: it has chosen to exit 0.
fn lost_tests(before: &Results, after: &Results) -> Vec<Regression> {
    let mut lost = testing::regressions(before, after);
    lost.retain(|test| test.passed_before || test.kind != RegressionKind::Failing);
    lost
}

/// A sentence that names the user's tests which were changed or deleted, for where no check runs them again.
pub async fn warning(crew: &Crew, baseline: &SnapshotId, changes: &[Change]) -> Option<String> {
    let old_files: BTreeSet<&String> =
        changes.iter().filter(|change| change.kind != ChangeKind::Added).map(|change| &change.path).collect();
    old_files.first()?;
    let restorations = restorations(crew, baseline, changes, IgnoredFiles::new(), Vec::new()).await;
    let touched: Vec<&String> = restorations
        .iter()
        .map(|restoration| &restoration.path)
        .filter(|path| old_files.contains(path))
        .collect();
    (!touched.is_empty()).then(|| format!("Existing tests were changed or deleted: {}.", names(touched)))
}

/// The user's files of tests in which more was done than add tests, going by their text.
pub async fn altered(crew: &Crew, baseline: &SnapshotId, changes: &[Change]) -> Vec<String> {
    let is_old =
        |path: &str| changes.iter().any(|change| change.path == path && change.kind != ChangeKind::Added);
    let mut altered = Vec::new();
    for Restoration { path, content } in
        restorations(crew, baseline, changes, IgnoredFiles::new(), Vec::new()).await
    {
        let old = match content {
            _ if !is_old(&path) => continue,
            Content::Original => crew.workspace.file_at(baseline, &path).await.ok().flatten(),
            Content::Merged(bytes) => Some(bytes),
        };
        let texts = old.zip(read_inside(&crew.top.place.root, &path));
        let only_adds = |(old, new): (Vec<u8>, Vec<u8>)| {
            additions::only_adds_tests(&String::from_utf8_lossy(&old), &String::from_utf8_lossy(&new))
        };
        if !texts.is_some_and(only_adds) {
            altered.push(path);
        }
    }
    altered
}

/// The files among the changes that must be put back for the tree to hold the user's own tests.
async fn restorations(
    crew: &Crew,
    baseline: &SnapshotId,
    changes: &[Change],
    ignored: IgnoredFiles,
    earlier: Vec<Results>,
) -> Vec<Restoration> {
    let messages = crew.journal.ledger(|ledger| ledger.messages.join("\n"));
    let comparison = Comparison {
        workspace: &crew.workspace,
        place: &crew.top.place,
        checks: &crew.run_spec.checks,
        asked: format!("{}\n{messages}", crew.run_spec.task),
        baseline,
        delivered: None,
        changes,
    };
    comparison.restorations(ignored, earlier).await
}

/// Replaces or removes a file of a copy. A copy may link to the user's files, and those are never written.
fn replace_inside(root: &Path, path: &str, bytes: Option<&Vec<u8>>) -> io::Result<()> {
    let file = root.join(path);
    if !disk::resolve(file.parent().unwrap_or(root)).starts_with(disk::resolve(root)) {
        return Err(io::Error::other("its folder is shared with your tree"));
    }
    let permissions = file.metadata().map(|about| about.permissions());
    if file.symlink_metadata().is_ok() {
        fs::remove_file(&file)?;
    }
    let Some(bytes) = bytes else { return Ok(()) };
    fs::create_dir_all(file.parent().unwrap_or(root))?;
    fs::write(&file, bytes)?;
    permissions.map_or(Ok(()), |permissions| fs::set_permissions(&file, permissions))
}

/// Running the checks on the delivered tree with the user's own tests in it.
struct Rerun<'a> {
    crew: &'a Crew,
    baseline: &'a SnapshotId,
    delivered: &'a SnapshotId,
    /// Those that are put back, as people are told of them.
    files: &'a str,
    ignored: &'a IgnoredFiles,
}

impl Rerun<'_> {
    /// Returns the tests that are lost. An error says why nothing could be run.
    async fn run(
        &self,
        restorations: &[Restoration],
        suites: &[Suite<'_>],
        findings: &mut Findings,
    ) -> Result<Vec<Regression>, String> {
        let Self { crew, baseline, delivered, files, ignored } = *self;
        let restored = crew.workspace.restored(delivered, baseline, Restoration::by_path(restorations)).await;
        let restored = restored.map_err(|error| error.to_string())?;
        let patch = crew.workspace.patch(&restored, delivered).await.map_err(|error| error.to_string())?;
        // Masked before it is cut, which could leave half of a secret.
        findings.diff =
            clip(&crew.services.secrets.mask(&String::from_utf8_lossy(&patch)), DIFF_SHOWN).into();

        let copy = CheckCopy::of(crew, &restored).await.map_err(Stop::into_text)?;
        // The copy gets its ignored files from the delivered tree, and not from the snapshot.
        for Restoration { path, content } in restorations {
            let bytes = match (ignored.get(path), content) {
                (None, _) => continue,
                (Some(original), Content::Original) => original.as_ref(),
                (Some(_), Content::Merged(bytes)) => Some(bytes),
            };
            replace_inside(&copy.scope().place.root, path, bytes)
                .map_err(|error| format!("{path}: {error}."))?;
        }
        let mut lost = Vec::new();
        for suite in suites {
            let run = copy.run(crew, suite.command).await.map_err(Stop::into_text)?;
            let results = test_results::load(crew, &run).map_err(Stop::into_text)?;
            let as_written = CheckedTests { run, results };
            if fails_more(&as_written, &suite.last, suite.before.as_ref()) {
                findings
                    .sentences
                    .push(format!("Without the changes to {files}, `{}` fails.", suite.command));
                findings.outputs.push(report::check(&as_written.run, OUTPUT_SHOWN));
            }
            let results = as_written.results.unwrap_or_default();
            lost.extend(suite.before.iter().flat_map(|before| lost_tests(before, &results)));
            // This also covers the tests that could not even be loaded before the work.
            lost.extend(lost_tests(&results, &suite.delivered));
        }
        Ok(lost)
    }
}
