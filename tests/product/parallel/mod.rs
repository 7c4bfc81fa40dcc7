//! Subtasks side by side: graphs, worktrees, merges, verification and undo.

mod attempts;
mod crashes;
mod graph;
mod ignored;
mod kinds;
mod leading;
mod merging;
mod modes;
pub mod ordering;
mod property;
mod queue;
mod repositories;
mod reuse;
mod undo;
mod verifying;
mod worktrees;

use crate::harness::*;
use ordering::{Barrier, Journal, script_with};
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Ten numbered lines, far enough apart for two edits to merge.
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n";

fn coder(id: &str) -> Value {
    after(id, &[])
}

fn after(id: &str, earlier: &[&str]) -> Value {
    json!({"id": id, "role": "coder", "brief": format!("Build part {id}."), "after": earlier})
}

/// A planner that dispatches these coders at once. None is answered until all have asked, so all
/// start from the same tree and the test hangs unless they overlap.
fn together(coders: Vec<(&str, Vec<Response>)>) -> Model {
    together_with(coders, |_| ())
}

/// The same, with `before` called ahead of each reply to a coder.
fn together_with(
    coders: Vec<(&str, Vec<Response>)>,
    before: impl Fn(&Request) + Send + Sync + 'static,
) -> Model {
    let plan = dispatch(coders.iter().map(|(id, _)| coder(id)).collect());
    let coders: BTreeMap<String, _> = coders.into_iter().map(|(id, replies)| (id.into(), replies)).collect();
    let started = Barrier::new(coders.len());
    Model::new(move |request| {
        let Some(replies) = coders.get(request.who()) else {
            return if request.step() == 0 { plan.clone() } else { done() };
        };
        started.wait(request);
        before(request);
        replies.get(request.step()).cloned().unwrap_or_else(done)
    })
}

/// Two coders, `a` and `b`, that each run one command. Neither finishes until both commands have ended.
fn pair(a: &str, b: &str) -> Model {
    let worked = Barrier::new(2);
    together_with(vec![("a", vec![shell(a)]), ("b", vec![shell(b)])], move |request| {
        if request.step() > 0 {
            worked.wait(request);
        }
    })
}

/// Two coders, of which `b` goes on only when the work of `a` has been merged. That includes the file
/// `zz-merged`.
fn a_then_b(project: &Project, a: &str, b: Vec<Response>) -> Model {
    let journal = Journal::of(project);
    together_with(vec![("a", vec![shell(&format!("{a} && touch zz-merged"))]), ("b", b)], move |request| {
        if request.who() == "b" {
            journal.wait_for("merged", &["a"]);
        }
    })
}

#[track_caller]
pub fn sh(project: &Project, script: &str) -> String {
    let mut command = project.program("bash");
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "Test")
            .env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    let output = command.args(["-euc", script]).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

/// All of git's that is the user's: index, HEAD, refs, stash, settings, hooks and worktrees.
fn git_state(project: &Project) -> String {
    let script = r#"cksum < "$(git rev-parse --git-path index)" || true
        cat "$(git rev-parse --git-path HEAD)" "$(git rev-parse --git-path config)"
        git for-each-ref | grep -v refs/crewhand/ || true
        git stash list; git worktree list; ls "$(git rev-parse --git-path hooks)""#;
    sh(project, script)
}

/// Every file under a folder, with its kind and content.
fn files(folder: &Path) -> BTreeMap<String, String> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    let describe = |path: &Path| match std::fs::read_link(path) {
        Ok(target) => format!("link to {}", target.display()),
        Err(_) => {
            let executable = path.metadata().unwrap().permissions().mode() & 0o100 != 0;
            format!(
                "{}{}",
                if executable { "executable " } else { "" },
                std::fs::read(path).unwrap().escape_ascii()
            )
        }
    };
    let found = walk.build().map(Result::unwrap).filter(|entry| !entry.file_type().unwrap().is_dir());
    found
        .map(|entry| {
            (entry.path().strip_prefix(folder).unwrap().display().to_string(), describe(entry.path()))
        })
        .collect()
}

/// "a:success b:skipped".
fn statuses(ran: &Ran) -> String {
    let line = |subtask: &Value| format!("{}:{}", subtask["id"], subtask["status"]).replace('"', "");
    ran.result()["subtasks"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(" ")
}

fn worktrees_left(project: &Project) -> usize {
    project.git(&["worktree", "list"]).lines().count() - 1
}
