//! Finding what to put back for a tree to hold the user's own tests, and judging a run of those. A run and a
//! batch's `--apply` share these rules.

use crate::protocol::{Change, ChangeKind, CheckRun, Place, SnapshotId};
use crate::run::regressions::CheckedTests;
use crate::sys::{blocking, disk};
use crate::testing::{self, Candidate, Restoration, Results, Work};
use crate::workspace::{Workspace, is_manifest};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

/// The most changed files for which the tree is searched, to learn whether only tests name them.
const SEARCH_LIMIT: usize = 100;

/// What each ignored file that the run wrote held before, if it existed.
pub type IgnoredFiles = BTreeMap<String, Option<Vec<u8>>>;

/// Some work, and the tree that it started from.
pub struct Comparison<'a> {
    pub workspace: &'a Workspace,
    /// Where the checks start.
    pub place: &'a Place,
    pub checks: &'a [String],
    /// What the user asked for. A data file that it names is part of the work.
    pub asked: String,
    pub baseline: &'a SnapshotId,
    /// `None` if the work is in the files of `place`.
    pub delivered: Option<&'a SnapshotId>,
    pub changes: &'a [Change],
}

impl Comparison<'_> {
    /// The files among the changes that must be put back for the tree to hold the user's own tests. `earlier` is
    /// what the checks reported before the work.
    pub async fn restorations(&self, ignored: IgnoredFiles, earlier: Vec<Results>) -> Vec<Restoration> {
        let support = self.test_support().await.unwrap_or_default();
        let workspace = self.workspace.clone();
        let place = self.place.clone();
        let checks = self.checks.to_vec();
        let baseline = self.baseline.clone();
        let delivered = self.delivered.cloned();
        let changed: BTreeSet<&String> =
            self.changes.iter().map(|change| &change.path).chain(ignored.keys()).collect();
        let changed: Vec<String> = changed.into_iter().cloned().collect();
        let kinds: HashMap<String, ChangeKind> =
            self.changes.iter().map(|change| (change.path.clone(), change.kind)).collect();
        let runtime = tokio::runtime::Handle::current();
        blocking(move || {
            let after = |path: &str| match &delivered {
                Some(tree) => runtime.block_on(workspace.file_at(tree, path)).ok()?,
                None => read_inside(&place.root, path),
            };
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

    /// The changed files that are data or helpers of the tests, though they lie among the source.
    async fn test_support(&self) -> Option<Vec<String>> {
        let Self { workspace, baseline, changes, .. } = *self;
        let text_of = async |path: &str| {
            let bytes = workspace.file_at(baseline, path).await.ok().flatten().unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let asked = format!("{}\n{}", self.asked, self.checks.join("\n"));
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
}

/// A file of the tree, unless the path or a link leads out of it.
pub(super) fn read_inside(root: &Path, path: &str) -> Option<Vec<u8>> {
    let real = dunce::canonicalize(root.join(path)).ok()?;
    (real.starts_with(root) && real.is_file()).then(|| std::fs::read(real).ok())?
}

/// Whether a check does worse with the user's own tests than with the `delivered` ones. Where all tests are new
/// there is none left to run, which most runners call a failure. `before` is what it reported before the work.
pub fn fails_more(as_written: &CheckedTests, delivered: &CheckRun, before: Option<&Results>) -> bool {
    let failed = |run: &CheckRun| run.tests.map_or(0, |tests| tests.failed);
    let results = as_written.results.as_ref();
    let had_none = results.is_some_and(Results::ran_no_test) && before.is_none_or(Results::ran_no_test);
    let was_cut_short = results.is_some_and(|results| results.stopped_early) && delivered.passed();
    was_cut_short
        || failed(&as_written.run) > failed(delivered)
        || (as_written.run.is_worse_than(delivered) && !had_none)
}
