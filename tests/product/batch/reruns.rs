//! Trying a task again, and running a batch again.

use super::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn a_retry_starts_fresh_and_is_told_why() {
    let project = Project::new(&[]);
    let model = Model::new(|request| match (request.text().contains("An earlier try"), request.step()) {
        (false, 0) => write("wrong", ""),
        (true, 0) => write("right", ""),
        _ => done(),
    });
    let tasks = "- {id: a, task: Mend it, check: 'test -f right || ! echo $((6 * 7)) missing'}";
    batch(&project, &model, tasks, &["--retries", "3"]).exits(0);
    let result = &results(&project)["a"];
    assert_eq!((&result["attempts"], &result["changed_files"]), (&json!(2), &json!(["right"])));
    assert_eq!(result["usage"]["model_calls"], model.requests().len());
    let fresh: Vec<Request> = model.requests().into_iter().filter(|request| request.step() == 0).collect();
    assert_has(&fresh[1].text(), "42 missing");
}

#[test]
fn a_batch_killed_halfway_repeats_no_finished_task() {
    for _ in 0..trials(20) {
        let project = Project::new(&[]);
        let open = Arc::new(AtomicBool::new(false));
        let gate = open.clone();
        let model = Model::new(move |request| {
            let is_late = order(request)["touch ".len()..].parse::<u32>().unwrap() > 6;
            if is_late && !gate.load(Ordering::SeqCst) { Response::Stall } else { obey(request) }
        });
        let tasks = numbered(10, "touch {{item}}");
        let first = launch(&project, &model, &tasks, &[]);
        wait_until("some tasks have ended", || results(&project).len() >= 4);
        assert_has(&batch(&project, &model, &tasks, &[]).exits(2).stderr, "Another batch");
        first.kill();
        wait_until("its processes are gone", || project.processes().is_empty());
        let finished = results(&project);
        let file = out(&project).join("results.jsonl");
        std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + r#"{"id":"t-9","sta"#).unwrap();

        open.store(true, Ordering::SeqCst);
        batch(&project, &model, &tasks, &[]).exits(0);
        assert_eq!(results(&project).len(), 10);
        for (id, result) in finished {
            assert_eq!(results(&project)[&id], result);
            assert_eq!(begun(&model).iter().filter(|order| **order == id.replace("t-", "touch ")).count(), 1);
        }
        assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1);
    }
}

#[test]
fn a_rerun_does_what_failed_or_changed_or_no_longer_fits() {
    let project = Project::new(&[("a.txt", "a\n")]);
    let tasks = "
- {id: same, task: 'Do: touch same'}
- {id: edited, task: 'Do: touch old'}
- {id: follows, task: 'Do: touch follows', after: edited}
- {id: overtaken, task: 'Do: echo b > a.txt'}
- {id: failed, task: 'Do: fail'}";
    batch(&project, &obedient(), tasks, &[]).exits(1);
    project.write("a.txt", "the user's\n");
    let model = obedient();
    batch(&project, &model, &tasks.replace("touch old", "nothing"), &["--jobs", "1"]).exits(1);
    assert_eq!(begun(&model), ["nothing", "touch follows", "echo b > a.txt", "fail"]);
    assert!(
        !out(&project).join("edited.patch").exists() && out(&project).join("stale/edited.patch").exists()
    );
    ["same", "follows", "overtaken"].iter().for_each(|id| apply(&project, id));
}

#[test]
fn a_folder_of_results_inside_the_project_is_no_part_of_it() {
    let project = Project::new(&[("tasks.yaml", "tasks: [{id: a, task: 'Do: touch a', agent: coder}]")]);
    project.launch(&obedient(), "batch", &["tasks.yaml", "--out", "results"]).wait().exits(0);
    assert!(project.has("results/a.patch"));
    assert_eq!(project.git(&["status", "-s"]), "");
}

#[test]
fn a_file_of_the_users_is_not_replaced_by_a_report() {
    for name in ["results.jsonl", "junit.xml", "summary.md"] {
        let project = Project::new(&[]);
        let model = obedient();
        let mine = out(&project).join(name);
        let tasks = "- {id: a, task: 'Do: nothing'}";
        std::fs::create_dir(out(&project)).unwrap();
        std::fs::write(&mine, "{\"loss\": 0.1}\n").unwrap();
        assert_has(&batch(&project, &model, tasks, &[]).exits(2).stderr, name);
        assert_eq!(std::fs::read_to_string(&mine).unwrap(), "{\"loss\": 0.1}\n");

        // A CI artifact comes back without its hidden files.
        std::fs::remove_file(mine).unwrap();
        batch(&project, &model, tasks, &[]).exits(0);
        std::fs::remove_file(out(&project).join(".gitignore")).unwrap();
        batch(&project, &model, tasks, &[]).exits(0);
        assert_eq!(begun(&model), ["nothing"]);
    }
}

#[test]
fn a_rerun_that_fails_again_keeps_both_patches() {
    let project = Project::new(&[]);
    for work in ["first", "second"] {
        let model = Model::coder([write(work, "half"), finish("failure", "It cannot be done.")]);
        batch(&project, &model, "- {id: a, task: Mend it}", &[]).exits(1);
    }
    apply(&project, "unfinished/a~1");
    assert!(project.has("first") && !project.has("second"));
    apply(&project, "unfinished/a");
    assert!(project.has("second"));
}

#[test]
fn an_apply_that_was_killed_while_it_wrote_must_be_undone_and_is_then_done_again() {
    let tasks = "- {id: a, task: 'Do: mv mine moved; echo more >> tracked'}";
    for moment in 1..=4 {
        let project = Project::new(&[("tracked", "one\n")]);
        project.write("mine", "untracked\n");
        let model = obedient();
        let project = project.with_env("CREWHAND_FAULT", &format!("merge=abort@{moment}"));
        batch(&project, &model, tasks, &["--apply"]);
        let project = project.with_env("CREWHAND_FAULT", "");
        // Before the first file, there is nothing to take back.
        if moment > 1 {
            assert_has(&batch(&project, &model, tasks, &["--apply"]).exits(2).stderr, "crewhand undo");
            project.crewhand(&["undo"]).exits(0);
        }
        batch(&project, &model, tasks, &["--apply"]).exits(0);
        assert_eq!([project.read("moved"), project.read("tracked")], ["untracked\n", "one\nmore\n"]);
        assert!(!project.has("mine") && begun(&model).len() == 1);
    }
}

#[test]
fn an_edit_long_after_an_apply_was_killed_is_not_undone_with_it() {
    let project = Project::new(&[("a", "1\n"), ("b", "1\n")]).with_env("CREWHAND_FAULT", "merge=abort@2");
    batch(&project, &obedient(), "- {id: a, task: 'Do: echo 2 | tee a b'}", &["--apply"]);
    let killed = std::time::Instant::now();
    wait_until("the kill is seconds ago", || killed.elapsed().as_secs() >= 4);
    project.write("b", "mine\n");
    project.crewhand(&["undo"]).exits(0);
    assert_eq!([project.read("a"), project.read("b")], ["1\n", "mine\n"]);
}
