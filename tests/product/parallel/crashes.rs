//! Parallel runs that are killed, and resumed.

use super::*;

/// Runs until the fault ends the process. Returns false if the run ended before reaching it.
fn crash(project: &Project, model: &Model, fault: &str) -> bool {
    let mut command = project.command_with(model, &["run", "Do the task", "--permissions", "full"]);
    let ran = project.start(command.env("CREWHAND_FAULT", fault)).wait();
    wait_until("no process is left", || project.processes().is_empty());
    ran.code.is_none()
}

#[test]
fn a_kill_at_each_step_of_a_merge_loses_and_repeats_nothing() {
    let a = "sed -i '1a a' lines; mv old renamed; rm spot; mkdir spot; touch spot/a";
    let b = "sed -i '$a b' lines; touch b";
    let start = [("lines", LINES), ("old", "kept\n"), ("spot", "file\n")];
    let expected = Project::plain(&start);
    sh(&expected, &format!("{a}; {b}; sed -i s/^5$/user/ lines"));
    for step in 1.. {
        let project = Project::new(&start);
        let model = pair(a, b);
        let state = git_state(&project);
        if !crash(&project, &model, &format!("merge=abort@{step}")) {
            assert!(step > 8, "only {step} steps were reached");
            break;
        }
        sh(&project, "sed -i s/^5$/user/ lines");
        let ran = project.resume(&model, &[]).exits(0);
        assert_eq!(statuses(&ran), "a:success b:success", "step {step}");
        assert_eq!(files(&project.dir), files(&expected.dir), "step {step}");
        assert_eq!(ran.result()["changed_files"], json!(["b", "lines", "old", "renamed", "spot", "spot/a"]));
        assert_eq!(git_state(&project), state, "step {step}");
    }
}

#[test]
fn a_kill_while_a_conflict_is_handed_back_still_hands_it_back() {
    // Merging the work of `a` passes the point four times.
    for step in 5..=7 {
        let project = Project::new(&[("lines", LINES)]);
        let b = vec![shell("sed -i s/^5$/b/ lines"), done(), shell("sed -i '/^[<=>]/d' lines")];
        let model = a_then_b(&project, "sed -i s/^5$/a/ lines", b);
        assert!(crash(&project, &model, &format!("merge=abort@{step}")));
        project.resume(&model, &[]).exits(0);
        assert_eq!(project.read("lines"), LINES.replace('5', "b\na"), "step {step}");
    }
}

#[test]
fn a_half_made_worktree_is_made_again() {
    let project = Project::new(&[("lines", LINES)]);
    let model = pair("cp lines a", "cp lines b");
    assert!(crash(&project, &model, "worktree=abort@1"));
    project.resume(&model, &[]).exits(0);
    assert_eq!([project.read("a"), project.read("b"), project.read("lines")], [LINES; 3]);
    assert_eq!(worktrees_left(&project), 0);
}

#[test]
fn coders_go_on_in_their_worktrees_after_a_kill_or_an_interrupt() {
    use rustix::process::Signal;
    for signal in [Signal::KILL, Signal::INT] {
        let project = Project::new(&[]);
        let coders = |next: Response| {
            together(
                ["a", "b"].map(|id| (id, vec![shell(&format!("echo once >> {id}")), next.clone()])).into(),
            )
        };
        let stalled = coders(Response::Stall);
        let run = project.launch(&stalled, "run", &["Do the task"]);
        wait_until("both have worked", || stalled.requests().len() == 5);
        run.signal(signal);
        run.wait();
        assert!(!project.has("a"));
        let model = coders(done());
        assert_eq!(statuses(&project.resume(&model, &[]).exits(0)), "a:success b:success");
        assert_eq!([project.read("a"), project.read("b")], ["once\n"; 2]);
        assert_eq!((model.requests().len(), worktrees_left(&project)), (3, 0));
    }
}
