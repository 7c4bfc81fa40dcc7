//! Whether the tests that existed before the work pass as the user wrote them. If the run touched them,
//! or what starts them, they are put back in a copy of the tree and run again.

mod additions;
mod unrun;

use super::copies::CheckCopy;
use super::{Crew, Stop, report, test_results};
use crate::protocol::{Change, ChangeKind, CheckRun, SnapshotId};
use crate::sys::text::{clip, names};
use crate::sys::{blocking, disk};
use crate::testing::{self, Candidate, Content, Regression, RegressionKind, Restoration, Results, Work};
use crate::workspace::is_manifest;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::{fs, io};

/// The most that a tester is shown of the changes to tests, and of a failing check's output.
const DIFF_SHOWN: usize = 30_000;
const OUTPUT_SHOWN: usize = 3_000;

/// The most changed files for which the tree is searched, to learn whether only tests name them.
const SEARCH_LIMIT: usize = 100;

/// Why the user's own tests are not known to pass.
#[derive(Default)]
pub struct Findings {
    pub sentences: Vec<String>,
    /// The run's changes to the tests and what starts them, as a patch.
    pub diff: String,
    /// What the checks printed that fail without those changes.
    pub outputs: Vec<String>,
}

/// What each ignored file that the run wrote held before, if it existed.
type IgnoredFiles = BTreeMap<String, Option<Vec<u8>>>;

/// What is known of one `--check`.
struct Suite<'a> {
    command: &'a str,
    before: Option<Results>,
    /// Empty for a runner that we do not know.
    delivered: Results,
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
        suites.push(Suite { command, before: load(before)?, delivered: load(last)?.unwrap_or_default() });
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

/// The changed files that are data or helpers of the tests, though they lie among the source.
async fn test_support(crew: &Crew, baseline: &SnapshotId, changes: &[Change]) -> Option<Vec<String>> {
    let workspace = &crew.workspace;
    let text_of = async |path: &str| {
        let bytes = workspace.file_at(baseline, path).await.ok().flatten().unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let messages = crew.journal.ledger(|ledger| ledger.messages.join("\n"));
    let asked = [crew.run_spec.task.clone(), messages, crew.run_spec.checks.join("\n")].join("\n");
    let mut candidates = Vec::new();
    for Change { path, kind, .. } in changes {
        if *kind != ChangeKind::Added && !is_manifest(path) {
            candidates.extend(Candidate::of(path, &asked).map(|candidate| (path, candidate)));
        }
    }
    candidates.truncate(SEARCH_LIMIT);
    let mut support = Vec::new();
    for (path, candidate) in candidates {
        if !candidate.is_data() && !candidate.asserts(&text_of(path).await) {
            continue;
        }
        let mut users = workspace.files_naming(baseline, candidate.name()).await.ok()?;
        users.retain(|file| file != path);
        if users.is_empty() || !users.iter().all(|file| Candidate::is_tests(file)) {
            continue;
        }
        let files = workspace.files_of(baseline).await.ok()?;
        for user in &users {
            if candidate.tests_other_code(&text_of(user).await, &files) {
                support.push(path.clone());
                break;
            }
        }
    }
    Some(support)
}

/// The files among the changes that must be put back for the tree to hold the user's own tests.
async fn restorations(
    crew: &Crew,
    baseline: &SnapshotId,
    changes: &[Change],
    ignored: IgnoredFiles,
    earlier: Vec<Results>,
) -> Vec<Restoration> {
    let support = test_support(crew, baseline, changes).await.unwrap_or_default();
    let workspace = crew.workspace.clone();
    let place = crew.top.place.clone();
    let checks = crew.run_spec.checks.clone();
    let baseline = baseline.to_owned();
    let changed: BTreeSet<&String> =
        changes.iter().map(|change| &change.path).chain(ignored.keys()).collect();
    let changed: Vec<String> = changed.into_iter().cloned().collect();
    let kinds: HashMap<String, ChangeKind> =
        changes.iter().map(|change| (change.path.clone(), change.kind)).collect();
    let runtime = tokio::runtime::Handle::current();
    blocking(move || {
        let after = |path: &str| read_inside(&place.root, path);
        let before = |path: &str| match kinds.get(path) {
            _ if ignored.contains_key(path) => ignored[path].clone(),
            None => after(path),
            Some(ChangeKind::Added) => None,
            Some(_) => runtime.block_on(workspace.file_at(&baseline, path)).unwrap_or_else(|_| {
                // Without git the old text is gone. Bytes that are not UTF-8 make a file count whole.
                Some([after(path).unwrap_or_default(), vec![0xff]].concat())
            }),
        };
        let folder = disk::slashed(place.cwd.strip_prefix(&place.root).unwrap_or(&place.cwd));
        let baseline: Vec<&Results> = earlier.iter().collect();
        testing::restorations(&Work {
            changed: &changed,
            support: &support,
            before: &before,
            after: &after,
            checks: &checks,
            folder: &folder,
            baseline: &baseline,
        })
    })
    .await
}

/// A file of the tree, unless the path or a link leads out of it.
fn read_inside(root: &Path, path: &str) -> Option<Vec<u8>> {
    let real = dunce::canonicalize(root.join(path)).ok()?;
    (real.starts_with(root) && real.is_file()).then(|| std::fs::read(real).ok())?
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
            let ran = copy.run(crew, suite.command).await.map_err(Stop::into_text)?;
            let results = test_results::load(crew, &ran).map_err(Stop::into_text)?;
            if !suite.passes(&ran, results.as_ref()) {
                findings
                    .sentences
                    .push(format!("Without the changes to {files}, `{}` fails.", suite.command));
                findings.outputs.push(report::check(&ran, OUTPUT_SHOWN));
            }
            let results = results.unwrap_or_default();
            lost.extend(suite.before.iter().flat_map(|before| lost_tests(before, &results)));
            // This also covers the tests that could not even be loaded before the work.
            lost.extend(lost_tests(&results, &suite.delivered));
        }
        Ok(lost)
    }
}

impl Suite<'_> {
    /// Whether a run of the user's own tests is a pass. Where all tests are new there is none left to run,
    /// which most runners call a failure.
    fn passes(&self, ran: &CheckRun, results: Option<&Results>) -> bool {
        let Some(results) = results else { return ran.passed() };
        let had_none = results.ran_no_test() && self.before.as_ref().is_none_or(Results::ran_no_test);
        let no_more_fail = results.counts().failed <= self.delivered.counts().failed;
        !results.stopped_early && no_more_fail && (ran.passed() || had_none)
    }
}
