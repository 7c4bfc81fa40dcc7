//! States that a whole run cannot be steered into, with real git. `tests/product/parallel` has the rest.

use super::worktree::record::{Phase, Record};
use super::*;
use crate::protocol::SnapshotId;
use proptest::prelude::*;
use std::collections::BTreeSet;
use std::fs;
use std::time::Instant;

struct Fixture {
    workspace: Workspace,
    top: PathBuf,
    _scratch: tempfile::TempDir,
}

fn sh(folder: &Path, script: &str) {
    let status = std::process::Command::new("sh").args(["-ec", script]).current_dir(folder).status();
    assert!(status.unwrap().success(), "{script}");
}

impl Fixture {
    async fn new() -> Self {
        Self::with(Env::default()).await
    }

    async fn with(env: Env) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        sh(scratch.path(), "git init -q top; seq 9 > top/lines");
        let env = env.with("PATH", std::env::var_os("PATH").unwrap());
        let top = scratch.path().join("top");
        let data = scratch.path().join("data");
        let workspace = Workspace::open(&Spawner::for_tests(), &env, &top, &data).await.unwrap();
        Self { workspace, top, _scratch: scratch }
    }

    /// The snapshot after the script has run in the user's tree.
    async fn after(&self, script: &str) -> SnapshotId {
        sh(&self.top, script);
        self.workspace.snapshot(self.workspace.place()).await.unwrap()
    }

    async fn worktree(&self, run: &str, script: &str) -> Worktree {
        let worktree =
            self.workspace.reserve_worktree(Owner { run: run.into(), subtask: "a".into() }).unwrap();
        worktree.fill(&self.after("").await, None).await.unwrap();
        sh(&worktree.place().root, script);
        worktree
    }

    fn lines(&self) -> String {
        fs::read_to_string(self.top.join("lines")).unwrap().replace('\n', " ")
    }
}

#[tokio::test]
async fn merging_and_removing_again_give_the_same_answers() {
    let fixture = Fixture::new().await;
    let workspace = &fixture.workspace;
    let worktree = fixture.worktree("run", "sed -i s/1/one/ lines").await;
    let place = worktree.place().clone();
    let merged = workspace.merge(&place, None).await.unwrap();
    assert!(matches!(&merged, Merge::Merged(changes) if changes[0].lines == Some((1, 1))));
    fixture.after("sed -i s/one/uno/ lines").await;
    assert_eq!(workspace.merge(&place, None).await.unwrap(), merged);
    assert_eq!(fixture.lines(), "uno 2 3 4 5 6 7 8 9 ");

    sh(&place.root, "touch late");
    assert_eq!(worktree.pending().await.unwrap()[0].path, "late");
    for _ in 0..2 {
        worktree.release().await.unwrap();
        sh(&fixture.top, "git cat-file -e refs/crewhand/run/unmerged/a:late");
    }
    drop(worktree);
    assert_eq!(*fixture.worktree("next", "").await.place(), place);
    let earlier = Owner { run: "run".into(), subtask: "a".into() };
    assert!(workspace.reopen_worktree(&place, earlier).is_err(), "it took the next run's worktree");
}

#[tokio::test]
async fn work_added_after_a_merge_was_cut_short_lands_with_it() {
    let fixture = Fixture::new().await;
    let place = fixture.worktree("run", "sed -i s/1/one/ lines; touch unwritten").await.place().clone();
    let from = fixture.after("").await;
    let work = fixture.workspace.snapshot(&place).await.unwrap();
    let landing = Phase::Landing { from, to: work.clone(), work };
    Record::read(&place.root).unwrap().enter(landing, &place.root).unwrap();
    fixture.after("sed -i s/1/one/ lines; touch .crewhand-partial").await;
    sh(&place.root, "sed -i s/one/uno/ lines");
    fixture.workspace.merge(&place, None).await.unwrap();
    assert_eq!(fixture.lines(), "uno 2 3 4 5 6 7 8 9 ");
    sh(&fixture.top, "test -e unwritten -a ! -e .crewhand-partial");
}

#[tokio::test]
async fn forgetting_a_run_drops_its_refs_and_worktrees_and_no_others() {
    let fixture = Fixture::new().await;
    let mut places = Vec::new();
    for run in ["run", "run2"] {
        sh(&fixture.top, &format!("git update-ref refs/crewhand/{run}/baseline $(git write-tree)"));
        places.push(
            fixture.worktree(run, "mkdir locked; touch locked/file; chmod 500 locked").await.place().clone(),
        );
    }
    fixture.workspace.forget("run").await.unwrap();
    assert_eq!([places[0].root.exists(), places[1].root.exists()], [false, true]);
    sh(&fixture.top, r#"test "$(git for-each-ref --format='%(refname)')" = refs/crewhand/run2/baseline"#);
    fixture.workspace.forget("run2").await.unwrap();
    assert!(!places[1].root.exists());
}

#[tokio::test]
async fn a_huge_untracked_file_stays_out_of_the_object_store() {
    let fixture = Fixture::new().await;
    assert_eq!(fixture.after("").await, fixture.after("truncate -s 300M data").await);
}

#[tokio::test]
async fn a_file_that_git_converts_is_stored_as_git_stores_it() {
    let settings = [
        "git config core.autocrlf input",
        "echo '* text=auto' > .gitattributes",
        "echo 'new ident' > .git/info/attributes",
        "git config filter.up.clean 'tr a-z A-Z'; echo '/new filter=up' > e/.gitattributes",
        "printf '[attr]unix text eol=lf\\nnew unix' > .gitattributes",
    ];
    for setting in settings {
        let fixture = Fixture::new().await;
        let before = fixture.after(&format!("mkdir e; {setting}")).await;
        assert_eq!(fixture.after("").await, before);
        let snapshot = fixture.after("printf '$Id: old $\\r\\n' > e/new").await;
        sh(&fixture.top, &format!("git add -A; test $(git write-tree) = {snapshot}"));
    }
}

#[tokio::test]
async fn an_odd_ignore_rule_means_what_it_means_to_git() {
    for rule in ["secret\\r", "a**/secret"] {
        let fixture = Fixture::new().await;
        fixture.after(&format!("printf '{rule}' > .gitignore")).await;
        let snapshot = fixture.after("mkdir -p a/b; touch a/b/secret").await;
        sh(&fixture.top, &format!("git add -A; test $(git write-tree) = {snapshot}"));
    }
}

#[tokio::test]
async fn a_variable_for_git_config_alone_hides_no_setting() {
    let fixture = Fixture::with(Env::default().with("GIT_CONFIG", "/dev/null")).await;
    fixture.after("git config core.autocrlf input").await;
    let snapshot = fixture.after("printf 'one\\r\\n' > new").await;
    sh(&fixture.top, &format!("git add -A; test $(git write-tree) = {snapshot}"));
}

/// git misses a change of mode within the second of its checkout.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_reused_worktree_keeps_no_mode_link_or_time_of_its_last_user() {
    let changes_and_checks = [
        ("chmod 400 lines", "test -n \"$(find lines -perm -200)\""),
        ("ln -f lines twin", "echo 10 >> lines; test $(wc -l < twin) = 9"),
        // A build would take its products for newer than this source.
        ("touch -d 2001-01-01 lines", "test -n \"$(find lines -mtime -1)\""),
    ];
    let next_tick = "until touch probe; test -n \"$(find probe -newer twin)\"; do :; done; rm probe";
    for (change, check) in changes_and_checks {
        let fixture = Fixture::new().await;
        let snapshot = fixture.after("cp lines twin").await;
        let worktree = fixture.workspace.reserve_worktree(Owner::default()).unwrap();
        worktree.fill(&snapshot, None).await.unwrap();
        sh(&worktree.place().root, &format!("{next_tick}; {change}"));
        assert_eq!(worktree.pending().await.unwrap(), []);
        worktree.fill(&snapshot, None).await.unwrap();
        sh(&worktree.place().root, check);
    }
}

#[tokio::test]
async fn a_reused_worktree_loses_what_was_written_to_a_dependency_through_a_hard_link() {
    let fixture = Fixture::new().await;
    let snapshot = fixture.after("echo vendor > .gitignore; mkdir vendor; echo 1 > vendor/library").await;
    let worktree = fixture.workspace.reserve_worktree(Owner::default()).unwrap();
    let root = &worktree.place().root;
    worktree.fill(&snapshot, None).await.unwrap();
    sh(root, "ln vendor/library patched; echo 2 >> patched");
    worktree.fill(&snapshot, None).await.unwrap();
    assert_eq!(fs::read_to_string(root.join("vendor/library")).unwrap(), "1\n");
}

#[tokio::test]
async fn a_later_worktree_has_the_users_new_commit_and_branch() {
    let fixture = Fixture::new().await;
    let commit = "git -c user.name=A -c user.email=a@example.invalid commit -qm";
    sh(&fixture.top, &format!("git add -A; {commit} First"));
    let repository = fixture.workspace.repository().unwrap();
    // The answer is kept once the files that it comes from have settled.
    while !Arc::ptr_eq(&repository.refs().await.unwrap(), &repository.refs().await.unwrap()) {}
    let snapshot = fixture.after("").await;
    repository.starting_commit(&snapshot).await.unwrap();
    sh(&fixture.top, &format!("{commit} Second --amend; git branch new"));
    fixture.worktree("run", r#"test "$(git log --format=%s)" = Second; git rev-parse -q --verify new"#).await;
}

/// Shell lines that change a few paths, of which some lie under others.
fn edits() -> impl Strategy<Value = String> {
    let path = prop::sample::select(vec!["a", "a/b", "a/b/c", "a.b", "d", "e/f", "e/__pycache__/g", "lines"]);
    let action = prop::sample::select(vec![
        "echo 1 >> $p",
        "echo 2 > $p",
        "printf 'x\\0' > $p",
        "rm -rf $p",
        "chmod +x $p",
        "ln -sfn nowhere $p",
        "mv $p moved",
        "echo $p >> .gitignore",
        "rm .gitignore",
        "echo \"!$p\" >> .gitignore",
        "echo b/ > $(dirname $p)/.gitignore",
        "mkdir $p",
        "rm -rf $p; mkfifo $p.pipe",
    ]);
    let line = (path, action).prop_map(|(path, action)| {
        format!("(p={path}; mkdir -p $(dirname $p); {action}) 2>/dev/null || true\n")
    });
    prop::collection::vec(line, 1..4).prop_map(|lines| lines.concat())
}

/// The same repository with nothing cached, and with a setting that changes no result here but leaves all to git.
fn only_git(repository: &Repository) -> Repository {
    let env = repository.git.env().clone().with("GIT_CONFIG_PARAMETERS", "'core.protectHFS=true'");
    Repository::new(
        git::Git::new(&Spawner::for_tests(), &env),
        repository.place.clone(),
        repository.folders.clone(),
    )
}

fn block_on(work: impl Future<Output = ()>) {
    tokio::runtime::Runtime::new().unwrap().block_on(work);
}

proptest! {
    #![proptest_config(crate::sys::seeded(24))]

    #[test]
    fn a_snapshot_that_builds_on_the_last_equals_a_fresh_one(rounds in prop::collection::vec(edits(), 2..6)) {
        block_on(async {
            let fixture = Fixture::new().await;
            let worktree = fixture.worktree("run", "").await;
            let place = worktree.place();
            let cached = fixture.workspace.repository().unwrap();
            for script in rounds {
                sh(&place.root, &script);
                let fresh = only_git(cached).snapshot(place, &[]).await.unwrap();
                assert_eq!(cached.snapshot(place, &[]).await.unwrap(), fresh, "{script}");
            }
        });
    }

    #[test]
    fn a_worktree_is_listed_as_git_lists_it(start in edits(), own in edits()) {
        block_on(async {
            let fixture = Fixture::new().await;
            fixture.after(&start).await;
            // git lists no pipe.
            let worktree = fixture.worktree("run", &format!("{own} find . -type p -delete")).await;
            let root = &worktree.place().root;
            let lists = async |repository: &Repository| {
                let lists = [repository.untracked(root).await, repository.ignored(root).await];
                lists.map(|list| BTreeSet::from_iter(list.unwrap()))
            };
            let repository = fixture.workspace.repository().unwrap();
            let [mut untracked, ignored] = lists(repository).await;
            let [gits_untracked, gits_ignored] = lists(&only_git(repository)).await;
            // Nor a folder in the place of a tracked file, which a checkout replaces.
            let tracked = repository.at(root, &["ls-files"]).text().await.unwrap();
            untracked.retain(|path| gits_untracked.contains(path) || !tracked.lines().any(|file| path == file));
            assert_eq!((untracked, ignored), (gits_untracked, gits_ignored));
        });
    }

    #[test]
    fn a_reused_worktree_holds_its_snapshot_for_git_too(rounds in prop::collection::vec((edits(), edits()), 2..5)) {
        block_on(async {
            let fixture = Fixture::new().await;
            let repository = fixture.workspace.repository().unwrap();
            for (users, own) in rounds {
                let snapshot = fixture.after(&users).await;
                let worktree = fixture.workspace.reserve_worktree(Owner::default()).unwrap();
                worktree.fill(&snapshot, Some(Instant::now())).await.unwrap();
                let place = worktree.place();
                assert_eq!(only_git(repository).snapshot(place, &[]).await.unwrap(), snapshot);
                sh(&place.root, "git diff --quiet HEAD; git diff --quiet --cached");
                sh(&place.root, &own);
                worktree.pending().await.unwrap();
            }
        });
    }

    #[test]
    fn trees_are_compared_as_git_compares_them(first in edits(), second in edits()) {
        block_on(async {
            let fixture = Fixture::new().await;
            let repository = fixture.workspace.repository().unwrap();
            let from = fixture.after(&first).await;
            let to = fixture.after(&second).await;
            let line = |change: &Change| match change.lines {
                Some((added, removed)) => format!("{added}\t{removed}\t{}", change.path),
                None => format!("-\t-\t{}", change.path),
            };
            let ours: Vec<String> = repository.changes(&from, &to).await.unwrap().iter().map(line).collect();
            let gits = repository.at_top(&["diff-tree", "-r", "--numstat", &from, &to]).text().await.unwrap();
            assert_eq!(ours.join("\n"), gits);
            let differences = repository.differences(&from, &to).await.unwrap();
            assert_eq!(repository.with(&from, &differences).await.unwrap(), to);
        });
    }

    #[test]
    fn trees_are_merged_as_git_merges_them(start in edits(), own in edits(), other in edits()) {
        block_on(async {
            let fixture = Fixture::new().await;
            let repository = fixture.workspace.repository().unwrap();
            let base = fixture.after(&start).await;
            let worktree = fixture.worktree("run", &own).await;
            let own = fixture.workspace.snapshot(worktree.place()).await.unwrap();
            let other = fixture.after(&other).await;
            let ours = repository.three_way(&base, &own, &other).await.unwrap();
            let gits = repository.merge_with_git(&base, &own, &other).await.unwrap();
            assert_eq!((ours.tree, ours.conflicts), (gits.tree, gits.conflicts));
        });
    }
}

#[tokio::test]
async fn a_commit_is_the_one_that_git_would_make() {
    let fixture = Fixture::new().await;
    let repository = fixture.workspace.repository().unwrap();
    let tree = fixture.after("").await;
    let parent = repository.commit(&tree, None, "First").await.unwrap();
    let ours = repository.commit(&tree, Some(&parent), "Second").await.unwrap();
    let gits = repository.at_top(&["commit-tree", "-m", "Second", "-p", &parent, &tree]).text().await;
    assert_eq!(ours, gits.unwrap());
}
