//! Several runs in one tree, runs that are killed, and pruning.

use super::*;
use rusqlite::{Connection, OpenFlags};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const CODER: [&str; 3] = ["Do the task", "--agent", "coder"];

/// A coder that runs one command, and finishes once the flag is set.
fn held(command: &str) -> (Model, Arc<AtomicBool>) {
    let go = Arc::new(AtomicBool::new(false));
    let gate = go.clone();
    let first = shell(command);
    let model = Model::new(move |request| {
        wait_until("it may finish", || request.step() == 0 || gate.load(Ordering::SeqCst));
        if request.step() == 0 { first.clone() } else { done() }
    });
    (model, go)
}

#[test]
fn a_second_run_waits_and_has_its_own_changes() {
    let project = project(&[]);
    let (model, go) = held("touch first");
    let first = project.launch(&model, "run", &CODER);
    wait_until("the first has written", || model.requests().len() == 2);
    let second = project.launch(&coder(&["touch second"]), "run", &CODER);
    wait_until("the second says that it waits", || second.stdout().contains("Waiting for run"));
    assert!(!project.has("second"));
    go.store(true, Ordering::SeqCst);
    let [first, second] = [first, second].map(|run| run.wait().exits(0).result());
    assert_eq!((&first["changed_files"], &second["changed_files"]), (&json!(["first"]), &json!(["second"])));
    undo(&project, &[first["run"].as_str().unwrap()]);
    assert!(!project.has("first") && project.has("second"));
}

#[test]
fn a_run_that_only_reads_waits_for_nobody() {
    let project = project(&[]);
    let (model, _go) = held("touch first");
    let _first = project.launch(&model, "run", &CODER);
    wait_until("the first has written", || model.requests().len() == 2);
    assert_eq!(ran(&project, &["ls"]).result()["changed_files"], json!([]));
}

#[test]
fn a_run_that_a_command_starts_in_the_same_tree_does_not_wait_for_it() {
    let project = project(&[]);
    let inner = coder(&["touch inner"]);
    let command =
        format!("OPENAI_BASE_URL={} {EXECUTABLE} run Go --agent coder --permissions full", inner.url);
    let outer = ran(&project, &[&command]).result();
    assert_eq!(outer["changed_files"], json!(["inner"]));
}

#[test]
fn an_edit_after_a_kill_is_kept_even_after_a_refused_resume() {
    let project = project(&[("a", "old\n"), ("b", "old\n"), ("c", "old\n")]);
    let model = Model::coder([shell("echo run > a"), Response::Stall]);
    let run = project.launch(&model, "run", &CODER);
    wait_until("it has worked", || model.requests().len() == 2);
    run.kill();
    sh(&project, "echo user > b; rm c");
    project.resume(&model, &["--agent", "nobody"]).exits(2);
    undo(&project, &[]);
    assert_eq!([project.read("a"), project.read("b")], ["old\n", "user\n"]);
    assert!(!project.has("c"));
}

#[test]
fn what_a_killed_call_did_is_told_from_later_edits() {
    for fault in ["", "watcher=hang@1"] {
        let project =
            project(&[("a", "old\n"), ("b", "old\n"), ("c", "old\n")]).with_env("CREWHAND_FAULT", fault);
        let run =
            project.launch(&coder(&["echo run > a; rm b; mkdir d; : > d/made; sleep 600"]), "run", &CODER);
        kill_once_noted(&project, run, "d/made");
        sh(&project, "echo user > c; touch mine");
        // Another run finds the lock first.
        ran(&project, &["touch other"]);
        let killed = project.runs().remove(0);
        undo(&project, &[killed.file_name().unwrap().to_str().unwrap()]);
        assert_eq!(project.git(&["status", "--porcelain"]), " M c\n?? mine\n?? other\n");
    }
}

/// The folder of the checkpoints of the project's only tree.
fn checkpoints(project: &Project) -> PathBuf {
    let tree = std::fs::read_dir(project.home.join("trees")).unwrap().next().unwrap().unwrap();
    tree.path().join("checkpoints")
}

/// When a file last changed, in nanoseconds.
fn changed(path: &Path) -> Option<i64> {
    path.metadata().ok().map(|about| about.ctime() * 1_000_000_000 + about.ctime_nsec())
}

/// Whether a checkpoint has a change to the file.
fn is_stored(project: &Project, file: &str) -> bool {
    let file_of_store = checkpoints(project).join("store.db");
    let store = Connection::open_with_flags(file_of_store, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let sql = "SELECT 1 FROM changes WHERE path = ?";
    store.and_then(|store| store.query_row(sql, [file.as_bytes()], |_| Ok(()))).is_ok()
}

/// Kills a run whose command writes `last` and then stays, once the run has seen that and all before it.
pub fn kill_once_noted(project: &Project, run: Started, last: &str) {
    wait_until("the command has written", || project.has(last));
    let lock = checkpoints(project).join("lock");
    wait_until("that is noted", || {
        // A checkpoint in the middle of the call takes the place of notes, but only a watcher tells it of changes in
        // their order. With none, the note is of the empty path.
        let is_stored = is_stored(project, last);
        let notes = String::from_utf8_lossy(&std::fs::read(&lock).unwrap()).into_owned();
        let has_note = |path: &Path| notes.contains(&format!("\0.{}\0", path.display()));
        // Within one tick of the clock, the last note may be from before the file was made.
        let is_later = changed(&lock) > changed(&project.dir.join(last));
        (is_stored && !has_note(Path::new(""))) || (Path::new(last).ancestors().any(has_note) && is_later)
    });
    run.kill();
    wait_until("its processes are gone", || project.processes().is_empty());
    let clock = project.scratch.join("clock");
    wait_until("the clock of files has moved on", || {
        std::fs::write(&clock, "x").is_ok() && changed(&clock) > changed(&lock)
    });
}

#[test]
fn pruning_gives_back_what_only_pruned_runs_needed() {
    let project = project(&[]);
    sh(&project, "head -c 3000000 /dev/urandom > data");
    ran(&project, &["rm data"]);
    sh(&project, "echo mine > notes; touch -d 2020-01-01 $CREWHAND_HOME/runs/*/journal.jsonl");
    ran(&project, &["rm notes"]);
    let checkpoints =
        || sh(&project, "cat $CREWHAND_HOME/trees/*/checkpoints/* | wc -c").trim().parse::<u64>();
    assert!(checkpoints().unwrap() > 3_000_000);
    project.crewhand(&["runs", "--prune", "30d"]).exits(0);
    assert!(checkpoints().unwrap() < 500_000);
    undo(&project, &[]);
    assert_eq!(project.read("notes"), "mine\n");
    project.crewhand(&["runs", "--prune", "1ms"]).exits(0);
    assert!(size(&project.home) < 100_000, "{}", sh(&project, "du -ab $CREWHAND_HOME"));
}

#[test]
fn the_journal_and_the_checkpoint_reach_the_disk_before_a_command_runs() {
    let project = project(&[("a", "1")]);
    let model = coder(&["rm a"]);
    let mut traced = project.program("strace");
    traced
        .args(["-f", "-y", "-e", "trace=fdatasync,unlinkat", "-o", "../trace", EXECUTABLE, "run"])
        .args(CODER);
    traced
        .args(["--permissions", "full"])
        .env("OPENAI_BASE_URL", &model.url)
        .env("CREWHAND_MODEL", "scripted");
    project.start(&mut traced).wait().exits(0);
    let trace = project.read("../trace");
    let before = trace.split_once(r#", "a", 0"#).expect(&trace).0;
    ["journal.jsonl>", "store.db-wal>"].iter().for_each(|file| assert_has(before, file));
}

#[test]
fn no_run_waits_for_an_idle_chat() {
    let project = project(&[]);
    let model = Model::coder([shell("touch chat"), say("Touched it.")]);
    let line = format!("{EXECUTABLE} --model scripted --base-url {} --permissions full; cat", model.url);
    let screen = Screen::open(&project, 100, &line);
    for (line, answer) in [("/agent coder", "go to the coder"), ("Go", "Touched it.")] {
        screen.wait_until("the prompt", |text| text.trim_end().ends_with('›'));
        screen.enter(line);
        screen.wait_for(answer);
    }
    assert_eq!(ran(&project, &["touch other"]).result()["changed_files"], json!(["other"]));
}

#[test]
fn what_a_batch_applied_is_undone() {
    let project = project(&[("a", "old\n")]);
    let before = state(&project);
    project.write("../tasks.yaml", "tasks: [{id: a, task: Mend it, agent: coder}]");
    let args = ["../tasks.yaml", "--out", "../out", "--apply"];
    project.launch(&coder(&["echo new > a; touch b"]), "batch", &args).wait().exits(0);
    assert!(project.has("b"));
    assert_has(&project.crewhand(&["show", "--diff"]).exits(0).stdout, "-old\n+new\n");
    undo(&project, &[]);
    assert_eq!(state(&project), before);
}

#[test]
fn a_merge_that_was_killed_is_undone() {
    for point in 1..=4 {
        let project = project(&[("a", "old\n"), ("b", "old\n")]);
        let before = state(&project);
        let project = project.with_env("CREWHAND_FAULT", &format!("merge=abort@{point}"));
        let subtasks = ["x", "y"].map(|id| json!({"id": id, "role": "coder", "brief": "Work."}));
        let model = Model::script([
            ("planner", vec![dispatch(json!(subtasks))]),
            ("x", vec![shell("echo new > a; rm b; mkdir c; touch c/d"), done()]),
            ("y", vec![Response::Stall]),
        ]);
        assert_eq!(project.run(&model, &[]).code, None);
        // A file that was announced counts as the run's for 3 s after its last note. A busy machine may take longer.
        let lock = checkpoints(&project).join("lock");
        let deadline = changed(&lock).map(|noted| noted + 3_000_000_000);
        if ["a", "c/d"].iter().any(|file| changed(&project.dir.join(file)) > deadline) {
            sh(&project, &format!("touch '{}'", lock.display()));
        }
        undo(&project, &[]);
        assert_eq!(state(&project), before);
    }
}
