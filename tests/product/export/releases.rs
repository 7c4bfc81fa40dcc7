//! Releases: the workflow's archives and checksums, as the action takes them.

use super::github::{GitHub, Job};
use super::*;
use crate::isolation::write_script;
use std::path::PathBuf;

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const COMMIT: &str = "f58de22a1b2c3d4e5f60718293a4b5c6d7e8f901";
const ARCHIVE: &str = "crewhand-x86_64-unknown-linux-gnu.tar.gz";

/// Packs a script that runs the real executable, and sums it with the workflow's own step.
fn release() -> (GitHub, PathBuf) {
    let github = GitHub::new(&[], "push", json!({}));
    let project = &github.project;
    let executable = project.scratch.join("built/crewhand");
    write_script(&executable, &format!("exec {EXECUTABLE} \"$@\""));
    let folder = project.scratch.join("server/makers/crewhand/releases/download").join(TAG);
    let mut package = project.program(source("scripts/package"));
    project.start(package.arg(executable).arg("x86_64-unknown-linux-gnu").arg(&folder)).wait().exits(0);
    let workflow = std::fs::read_to_string(source(".github/workflows/release.yml")).unwrap();
    let workflow: Value = serde_saphyr::from_str(&workflow).unwrap();
    let steps = workflow["jobs"]["publish"]["steps"].as_array().unwrap();
    let sums = steps.iter().find(|step| step["name"] == "Write the checksums").unwrap();
    let mut bash = project.program("bash");
    bash.args(["-ec", sums["run"].as_str().unwrap()]).current_dir(&folder).env("GITHUB_SHA", COMMIT);
    project.start(&mut bash).wait().exits(0);
    (github, folder)
}

/// Uses the action as of `reference`, on a machine whose cargo only says that it was asked.
fn use_action_at(github: &GitHub, reference: &str) -> Job {
    let scratch = &github.project.scratch;
    write_script(&scratch.join("bin/cargo"), "echo cargo was asked to \"$1\" >&2; exit 1");
    let model = Model::coder([done()]);
    let variables = [
        ("PATH", &*format!("{}/bin:{}", scratch.display(), std::env::var("PATH").unwrap())),
        ("GITHUB_SERVER_URL", &format!("file://{}/server", scratch.display())),
        ("OPENAI_BASE_URL", &model.url),
        ("CREWHAND_MODEL", "scripted"),
    ];
    github.use_action(
        &github.project,
        &variables,
        &[("task", "Look"), ("agent", "coder"), ("@ref", reference)],
    )
}

#[test]
fn the_action_takes_the_release_of_its_tag_or_commit() {
    let (github, _) = release();
    for reference in [TAG, COMMIT] {
        assert_has(&use_action_at(&github, reference).ends("success").ran.stderr, "Using the release");
    }
}

#[test]
fn the_action_builds_any_other_commit() {
    assert_has(&use_action_at(&release().0, "main").ran.stderr, "cargo was asked to install");
}

#[test]
fn the_action_builds_if_the_release_lacks_its_archive() {
    let (github, folder) = release();
    std::fs::remove_file(folder.join(ARCHIVE)).unwrap();
    assert_has(&use_action_at(&github, TAG).ran.stderr, "cargo was asked to install");
}

#[test]
fn an_archive_with_another_checksum_is_not_run() {
    let (github, folder) = release();
    let archive = std::fs::read(folder.join(ARCHIVE)).unwrap();
    std::fs::write(folder.join(ARCHIVE), [archive, vec![0]].concat()).unwrap();
    let job = use_action_at(&github, TAG).ends("failure");
    assert_has(&job.ran.stderr, "does not match its checksum");
    assert_eq!(job.outputs["results"], "");
}
