//! The files of each release, in `tests/fixtures/VERSION`, which every later one must open. They never change.

use crate::desktop::{Desk, app};
use crate::harness::*;
use sha2::{Digest, Sha256};
use std::fs;
use std::path::{Path, PathBuf};

const BROKEN: (&str, &str) = ("dates.py", "WEEK = 6\n");
const MENDED: &str = "WEEK = 7\n";

/// Stands for the scratch folder in a kept journal.
const SCRATCH: &str = "/scratch";

fn releases() -> Vec<PathBuf> {
    let all: Vec<PathBuf> =
        fs::read_dir(source("tests/fixtures")).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!all.is_empty());
    all
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Where the project's checkpoints and snapshots are stored.
fn tree_folder(project: &Project) -> PathBuf {
    let digest = Sha256::digest(project.dir.to_str().unwrap());
    let start: String = digest[..5].iter().map(|byte| format!("{byte:02x}")).collect();
    project.home.join(format!("trees/project_{start}"))
}

fn copy_tree_folder(project: &Project, from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    let mut copy = project.program("cp");
    copy.current_dir(from).args(["-r", "--parents", "checkpoints/store.db", "objects"]).arg(to);
    project.start(&mut copy).wait().exits(0);
}

/// A batch of two tasks, of which the second fails unless `willing`.
fn batch(project: &Project, release: &Path, willing: bool) -> (Ran, Model) {
    let model = Model::new(move |request| match (request.text().contains("Mend the week"), request.step()) {
        (true, 0) => shell("sed -i s/6/7/ dates.py"),
        (false, _) if !willing => finish("failure", "There is nothing to note."),
        (false, 0) => shell("cp dates.py NOTES"),
        _ => done(),
    });
    let tasks = release.join("tasks.yaml");
    (project.launch(&model, "batch", &[tasks.to_str().unwrap(), "--out", "../results"]).wait(), model)
}

/// What crewhand itself writes. The other files of a release are written by hand.
fn record(release: &Path) {
    let project = Project::new(&[BROKEN]);
    batch(&project, release, false).0.exits(1);
    for name in ["results.jsonl", "week.patch"] {
        fs::write(release.join(name), project.read(&format!("../results/{name}"))).unwrap();
    }
    let project = Project::new(&[BROKEN]);
    // A checkpoint would hold the samples that git puts there.
    for folder in [".git/hooks", ".git/info"] {
        fs::remove_dir_all(project.dir.join(folder)).unwrap();
    }
    project.write(".git/description", "");
    let plan =
        json!([{"id": "fix", "role": "coder", "brief": "A week has 7 days.", "check": "grep 7 dates.py"}]);
    let edit = call("edit", json!({"path": "dates.py", "old": "6", "new": "7"}));
    let model = Model::script([
        ("planner", vec![dispatch(plan), finish("blocked", "Shall the notes say so?")]),
        ("fix", vec![call("read", json!({"path": "dates.py"})), edit, shell("cat dates.py"), done()]),
    ]);
    project.run(&model, &["--check", "grep WEEK dates.py"]).exits(5);
    let journal = text(&project.runs().pop().unwrap().join("journal.jsonl"));
    fs::write(release.join("journal.jsonl"), journal.replace(project.scratch.to_str().unwrap(), SCRATCH))
        .unwrap();
    copy_tree_folder(&project, &tree_folder(&project), &release.join("tree"));
}

#[test]
fn this_release_has_its_own() {
    let release = source(concat!("tests/fixtures/", env!("CARGO_PKG_VERSION")));
    let is_recorded = || release.join("journal.jsonl").exists();
    if !is_recorded() && std::env::var_os("CREWHAND_REGENERATE").is_some() {
        record(&release);
    }
    assert!(is_recorded(), "{} is not complete. See Releasing in docs/architecture.md.", release.display());
}

#[test]
fn a_journal_is_listed_shown_resumed_and_undone() {
    for release in releases() {
        let project = Project::new(&[BROKEN]);
        let journal = text(&release.join("journal.jsonl"));
        let first: Value = serde_json::from_str(journal.lines().next().unwrap()).unwrap();
        let journal = journal.replace(SCRATCH, project.scratch.to_str().unwrap());
        project.write(&format!("../home/runs/{}/journal.jsonl", first["run"].as_str().unwrap()), journal);
        project.write("dates.py", MENDED);
        if release.ends_with("0.1.0") {
            // It kept its snapshots in the repository, as git trees, whose names follow from their files.
            project.git(&["stash", "create"]);
            assert_has(&project.crewhand(&["undo", "--redo"]).exits(2).stderr, "--diff` prints its changes");
        } else {
            copy_tree_folder(&project, &release.join("tree"), &tree_folder(&project));
        }

        assert_has(&project.crewhand(&["runs"]).exits(0).stdout, "blocked");
        let shown = project.crewhand(&["show"]).exits(0).stdout;
        ["A week has 7 days.", "shell cat dates.py", "Shall the notes"]
            .iter()
            .for_each(|it| assert_has(&shown, it));
        assert_has(&project.crewhand(&["show", "--diff"]).exits(0).stdout, "+WEEK = 7");

        let model = Model::new(|_| done());
        let result = project.resume(&model, &["--message", "No notes."]).exits(0).result();
        assert_eq!((&result["verified"], &result["changed_files"]), (&json!(true), &json!(["dates.py"])));
        assert_eq!(result["subtasks"], json!([{"id": "fix", "role": "coder", "status": "success"}]));
        assert_eq!((model.requests().len(), model.last_of("planner").step()), (1, 2));
        project.crewhand(&["undo"]).exits(0);
        assert_eq!(project.read("dates.py"), BROKEN.1);
    }
}

#[test]
fn settings_take_effect() {
    for release in releases() {
        let project = Project::new(&[]).with_env("FIXTURE_KEY", "a-key-for-the-test");
        project.settings(&text(&release.join("config.yaml")));
        let model = Model::coder([shell("touch denied"), shell("touch allowed"), done()]);
        let args = ["run", "Touch both", "--agent", "coder", "--json", "--base-url", &model.url];
        let result = project.crewhand(&args).exits(0).result();
        assert!(project.has("allowed") && !project.has("denied"));
        assert!(result["usage"]["cost"].as_f64().unwrap() > 0.0);
        let request = model.last_of("coder");
        assert_eq!((&request.body["model"], &request.body["temperature"]), (&json!("kept"), &json!(0.5)));
        assert_eq!(request.headers["authorization"], "Bearer a-key-for-the-test");
        assert_eq!(request.headers["x-team"], "dates");
        assert_eq!(request.tools(), ["read", "shell", "process", "finish"]);
    }
}

#[test]
fn a_flow_enters_its_rows() {
    for release in releases() {
        let mut desk = Desk::new();
        ["flow.yaml", "items.csv"]
            .iter()
            .for_each(|name| desk.project.write(name, text(&release.join(name))));
        desk.open(&app("inventory.py out"), "inventory", "Ready");
        desk.gui(&["replay", "flow.yaml", "--data", "items.csv", "--rows", "1-2"]).exits(0);
        assert_eq!(desk.project.read("out"), "[\"bolt\", \"1\"]\n[\"nut\", \"2\"]\n");
    }
}

#[test]
fn a_batch_goes_on_from_its_results() {
    for release in releases() {
        let project = Project::new(&[BROKEN]);
        for name in ["results.jsonl", "week.patch"] {
            project.write(&format!("../results/{name}"), text(&release.join(name)));
        }
        let (ran, model) = batch(&project, &release, true);
        ran.exits(0);
        model.requests().iter().for_each(|request| assert_has(&request.text(), "Write the notes"));
        assert_has(&project.read("../results/notes.patch"), "+WEEK = 7");
    }
}

#[test]
fn the_files_of_a_newer_release_are_refused_and_left_alone() {
    let project = Project::new(&[BROKEN]);
    let release = releases().remove(0);
    let tasks = release.join("tasks.yaml");
    let cases: [(_, _, &[&str]); 5] = [
        ("journal.jsonl", "../home/runs/newer/journal.jsonl", &["resume", "newer"]),
        ("config.yaml", "newer.yaml", &["run", "Look", "--config", "newer.yaml"]),
        ("flow.yaml", "flow.yaml", &["gui", "replay", "flow.yaml", "--desktop", "off"]),
        ("tasks.yaml", "tasks.yaml", &["batch", "tasks.yaml", "--out", "../none"]),
        (
            "results.jsonl",
            "../results/results.jsonl",
            &["batch", tasks.to_str().unwrap(), "--out", "../results"],
        ),
    ];
    let model = Model::new(|_| done());
    for (name, place, args) in cases {
        let newer = text(&release.join(name))
            .replace("\"version\":1", "\"version\":99")
            .replace("version: 1", "version: 99");
        project.write(place, &newer);
        let said = project.start(&mut project.command_with(&model, args)).wait().exits(2).stderr;
        [place.trim_start_matches("../"), "version 99"].iter().for_each(|part| assert_has(&said, part));
        assert_eq!(project.read(place), newer);
    }
    assert!(model.requests().is_empty());
}
