//! Checkpoints: whose a change is, and taking a run's back.

mod edits;
mod files;
mod git;
mod ignoring;
mod limits;
mod modes;
mod moves;
mod property;
mod runs;
mod steps;

use crate::harness::*;
use crate::parallel::sh;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n";

/// A project in which commands can commit. No checkpoint is taken in the middle of a command, where the machine's
/// load would decide what it finds.
fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new(files).with_env("CREWHAND_FAULT", "mid-call=hang@1+");
    project.git(&["config", "user.name", "Test"]);
    project.git(&["config", "user.email", "test@example.invalid"]);
    // It would go on after the command that started it.
    project.git(&["config", "maintenance.auto", "false"]);
    project
}

fn coder(commands: &[&str]) -> Model {
    Model::coder(commands.iter().map(|command| shell(command)).chain([done()]))
}

/// A run of these commands, each of which must succeed.
#[track_caller]
fn ran(project: &Project, commands: &[&str]) -> Ran {
    let model = coder(commands);
    let ran = project.run_coder(&model, &[]).exits(0);
    model.last_of("coder").results().iter().for_each(|result| assert_has(result, "[exit code 0"));
    ran
}

/// A coder that runs `first`, thinks while the user runs `meanwhile`, and then runs `second`.
fn around(project: &Project, first: &str, meanwhile: &str, second: &str) -> Model {
    let replies = [shell(first), shell(second), done()];
    let user = std::sync::Mutex::new(project.program("bash"));
    user.lock().unwrap().args(["-euc", meanwhile]);
    Model::new(move |request| {
        if request.step() == 1 {
            assert!(user.lock().unwrap().status().unwrap().success());
        }
        replies[request.step()].clone()
    })
}

#[track_caller]
fn undo(project: &Project, args: &[&str]) -> String {
    project.crewhand(&[&["undo"], args].concat()).exits(0).stdout
}

/// Every file, link and folder with its mode and content, and all of git's state that is the user's.
#[track_caller]
fn state(project: &Project) -> String {
    let git = r#"cat "$(git rev-parse --git-path HEAD)"; git ls-files --stage
        git for-each-ref; git stash list --format='%H %gs'; git fsck --no-dangling --no-reflogs 2>&1"#;
    tree(&project.dir) + &if project.has(".git") { sh(project, git) } else { String::new() }
}

fn tree(folder: &Path) -> String {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    let describe = |entry: ignore::DirEntry| {
        let path = entry.path();
        let mode = path.symlink_metadata().unwrap().permissions().mode();
        let content = match path.read_link() {
            Ok(target) => target.display().to_string(),
            Err(_) => std::fs::read(path).unwrap_or_default().escape_ascii().to_string(),
        };
        format!("{:?} {mode:o} {content}\n", path.strip_prefix(folder).unwrap())
    };
    walk.build().map(Result::unwrap).map(describe).collect()
}

/// The bytes in all the files under a folder.
fn size(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|about| about.is_file())
        .map(|about| about.len())
        .sum()
}

/// The folder that the report names after these words.
fn folder_after(report: &str, words: &str) -> std::path::PathBuf {
    report.lines().find_map(|line| line.strip_prefix(words)).expect(report).trim().into()
}
