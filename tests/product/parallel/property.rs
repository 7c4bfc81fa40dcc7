//! Random plans and edits on a dirty repository, with and without a kill at a random moment.

use super::*;
use fastrand::Rng;

/// One subtask. Each edits its own line of a shared file, and makes one other edit.
#[derive(Clone, Debug)]
struct Part {
    id: String,
    after: Vec<String>,
    edit: Edit,
    fails: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Edit {
    Add,
    Delete,
    Rename,
    /// To the end of a file that others append to, which conflicts.
    Append,
}

fn plan(rng: &mut Rng) -> Vec<Part> {
    let part = |n| Part {
        id: format!("p{n}"),
        after: (0..n).filter(|_| rng.u8(..4) == 0).map(|earlier| format!("p{earlier}")).collect(),
        edit: rng.choice([Edit::Add, Edit::Delete, Edit::Rename, Edit::Append, Edit::Append]).unwrap(),
        fails: rng.u8(..6) == 0,
    };
    (0..6).map(part).collect()
}

fn dirty_project(parts: &[Part]) -> Project {
    let shared: String = parts.iter().map(|part| format!("{} todo\n-\n-\n", part.id)).collect();
    let project = Project::new(&[("shared", &shared), ("log", "start\n")]);
    let dirty = "git branch side; echo stashed >> log; git stash -q; echo staged >> log; git add log
        echo unstaged >> shared; for n in 0 1 2 3 4 5; do echo untracked $n > own-p$n; done";
    sh(&project, dirty);
    project
}

/// Coders that settle a conflict by keeping both sides, and redo a command whose outcome is unknown.
fn crew(parts: &[Part]) -> Model {
    let parts = parts.to_vec();
    Model::new(move |request| {
        let Some(Part { id, edit, fails, .. }) = parts.iter().find(|part| part.id == request.who()) else {
            let subtask =
                |part: &Part| after(&part.id, &part.after.iter().map(String::as_str).collect::<Vec<_>>());
            return if request.step() == 0 { dispatch(parts.iter().map(subtask).collect()) } else { done() };
        };
        let edit = match edit {
            Edit::Add => format!("mkdir -p new; touch new/{id}"),
            Edit::Delete => format!("rm -f own-{id}"),
            Edit::Rename => format!("mv own-{id} moved-{id}"),
            Edit::Append => format!("grep -qx {id} log || echo {id} >> log"),
        };
        match request.news().contains("edited well") {
            _ if *fails => finish("failure", "It cannot be done."),
            true => done(),
            false => shell(&format!(
                "{edit}; sed -i -e 's/{id} todo/{id} done/' -e '/^[<=>]/d' shared log; echo edited well {}",
                request.step()
            )),
        }
    })
}

fn trial(seed: u64, kill: bool) {
    let mut rng = Rng::with_seed(seed);
    let parts = plan(&mut rng);
    let project = dirty_project(&parts);
    let model = crew(&parts);
    let state = git_state(&project);
    let before = files(&project.dir);
    let mut run = project.launch(&model, "run", &["Do the task", "--jobs", &rng.u8(2..=6).to_string()]);
    let events = if kill { rng.usize(4..40) } else { usize::MAX };
    wait_until("its moment has come", || run.has_ended() || run.stdout().lines().count() > events);
    let mut stderr = run.kill().stderr;
    wait_until("no process is left", || project.processes().is_empty());
    // The journal decides, as a kill can cut off the last lines of the output.
    if Journal::of(&project).events("result").is_empty() {
        stderr = project.resume(&model, &[]).exits(0).stderr;
    }
    let ran = project.crewhand(&["show", "--json"]).exits(0);

    let context = format!("seed {seed}: {parts:?}\n{stderr}");
    let mut succeeded = BTreeSet::new();
    for Part { id, after, edit, fails } in &parts {
        let skipped = !after.iter().all(|earlier| succeeded.contains(earlier));
        let status = if skipped { "skipped" } else { ["success", "failure"][usize::from(*fails)] };
        assert!(statuses(&ran).contains(&format!("{id}:{status}")), "{id} is not {status}; {context}");
        let made = match edit {
            Edit::Add => project.has(&format!("new/{id}")),
            Edit::Delete => !project.has(&format!("own-{id}")),
            Edit::Rename => project.has(&format!("moved-{id}")) && !project.has(&format!("own-{id}")),
            Edit::Append => project.read("log").matches(id).count() == 1,
        };
        let ticked = project.read("shared").contains(&format!("{id} done"));
        assert_eq!([made, ticked], [status == "success"; 2], "{id}; {context}");
        succeeded.extend(made.then_some(id));
    }
    assert_eq!(git_state(&project), state, "{context}");
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(files(&project.dir), before, "{context}");
}

#[test]
fn every_success_is_in_the_tree_and_the_users_side_of_git_is_untouched() {
    (0..4 * trials(50) as u64).for_each(|seed| trial(seed, false));
}

#[test]
fn the_same_holds_when_the_run_is_killed_and_resumed() {
    (0..3 * trials(50) as u64).for_each(|seed| trial(1000 + seed, true));
}
