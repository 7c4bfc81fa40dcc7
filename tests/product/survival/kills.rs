//! The seeded fault test: a parallel run is killed at random moments, and resumed each time.

use crate::harness::*;
use std::path::Path;

const KILLS_PER_RUN: usize = 4;
const CODERS: [&str; 4] = ["a", "b", "c", "last"];

/// Each agent makes a call again only if it hears that the outcome is unknown, and then under a new
/// tag. So a tag that `ran` holds twice was repeated by crewhand.
fn crew(ran: &Path) -> Model {
    let ran = ran.display().to_string();
    Model::new(move |request| {
        let who = request.who().trim_end_matches("-again");
        let step = request.step();
        let results = request.results();
        let count = |part: &str| results.iter().filter(|result| result.contains(part)).count();
        // If `a` has ended first, a plan with a message for it is refused, and is sent again without one.
        let refusals = count("would never read the message");
        let messages = if refusals == 0 { json!([{"id": "a", "text": "Carry on."}]) } else { json!([]) };
        let settled = results.len() - count("Outcome unknown") - refusals;
        let logged = |command: String| shell(&format!("echo {who}-{step} >> {ran}; {command}"));
        match (request.role(), settled) {
            ("planner", 0) => dispatch(json!([
                {"id": "a", "role": "coder", "brief": "x"},
                {"id": "b", "role": "coder", "brief": "x", "check": "test -f b.txt"},
                {"id": "c", "role": "coder", "brief": "x", "max_steps": 2},
                {"id": "needless", "role": "coder", "brief": "x"},
            ])),
            // It is woken when `c` runs out of steps.
            ("planner", 1) => call(
                "dispatch",
                json!({
                    "subtasks": [
                        {"id": "c-again", "role": "coder", "brief": "x", "from": "c"},
                        {"id": "last", "role": "coder", "brief": "x", "after": ["a", "b", "c-again"]},
                        {"id": "judge", "role": "tester", "brief": "x", "after": ["last"]},
                    ],
                    "cancel": ["needless"],
                    "tell": messages,
                    "last": true,
                }),
            ),
            _ if who == "needless" => Response::Stall,
            ("coder", 0) => write(&format!("{who}.txt"), who),
            ("coder", 1) => logged(format!("setsid sleep 99 & echo {who} > {who}.out")),
            ("coder", 2) => call(
                "edit",
                json!({"path": "shared.txt", "old": format!("[{who}]"), "new": format!("<{who}>")}),
            ),
            ("tester", 0) => logged("cat shared.txt".into()),
            _ => done(),
        }
    })
}

fn journal_lines(project: &Project) -> usize {
    let journal = project.runs().first().and_then(|run| std::fs::read(run.join("journal.jsonl")).ok());
    journal.unwrap_or_default().iter().filter(|byte| **byte == b'\n').count()
}

#[test]
fn a_run_killed_at_random_moments_always_ends_right() {
    let shared = |marks: [char; 2]| CODERS.map(|id| format!("{}{id}{}\n", marks[0], marks[1])).join("\n\n\n");
    let mut kills = 0;
    for seed in 0.. {
        if kills >= trials(100).max(3 * KILLS_PER_RUN) {
            break;
        }
        let mut chance = fastrand::Rng::with_seed(seed);
        let project = Project::new(&[("shared.txt", &shared(['[', ']']))]);
        let ran = project.scratch.join("ran");
        let mut moments = [(); KILLS_PER_RUN].map(|()| chance.usize(1..120));
        let model = crew(&ran);
        moments.sort();
        let mut started = project.launch(&model, "run", &["Task", "--check", "test -f last.out"]);
        for lines in moments {
            wait_until("the run gets that far", || journal_lines(&project) >= lines || started.has_ended());
            // Not a wait for anything: it moves the kill to a random point between two events.
            std::thread::sleep(std::time::Duration::from_micros(chance.u64(..20_000)));
            kills += usize::from(started.kill().code.is_none());
            wait_until("no process is left", || project.processes().is_empty());
            started = project.launch(&model, "resume", &[]);
        }
        let stderr = started.wait().stderr;

        let shown = project.crewhand(&["show", "--json"]).exits(0);
        let result = shown.result();
        let context = format!("seed {seed}\n{stderr}");
        assert_eq!((&result["status"], &result["verified"]), (&json!("success"), &json!(true)), "{context}");
        assert!(shown.warnings().lines().all(|warning| warning.contains("`c` was not merged")), "{context}");
        // What a command writes in the tree at the very moment of a kill is kept as the user's.
        let was_cut_off = model.last_of("last").text().contains("Outcome unknown");
        let changed = result["changed_files"].as_array().unwrap();
        let unattributed = was_cut_off && !changed.contains(&json!("last.out"));
        assert_eq!(changed.len(), 9 - usize::from(unattributed), "{context}");
        assert_eq!(project.read("shared.txt"), shared(['<', '>']), "{context}");
        for id in CODERS {
            assert_eq!(
                [project.read(&format!("{id}.txt")), project.read(&format!("{id}.out"))],
                [id.into(), format!("{id}\n")]
            );
        }
        let tags = std::fs::read_to_string(ran).unwrap();
        assert_eq!(
            tags.lines().collect::<std::collections::HashSet<_>>().len(),
            tags.lines().count(),
            "{context}\n{tags}"
        );
        assert_eq!(project.processes(), [""; 0]);
        assert_eq!(project.git(&["worktree", "list"]).lines().count(), 1, "{context}");
    }
}

#[test]
fn attempts_killed_at_random_moments_end_with_the_one_that_was_picked() {
    for seed in 0..trials(30) {
        let mut chance = fastrand::Rng::with_seed(seed as u64);
        let project = Project::new(&[]);
        let model = Model::new(|request| match request.role() {
            "coder" if request.results().iter().all(|result| result.contains("Outcome unknown")) => {
                write("answer", request.who())
            }
            _ => finish("success", "attempt-2"),
        });
        let mut started =
            project.launch(&model, "run", &["Task", "--attempts", "2", "--check", "test -f answer"]);
        for lines in [chance.usize(1..20), chance.usize(20..34), chance.usize(34..44)] {
            wait_until("the run gets that far", || journal_lines(&project) >= lines || started.has_ended());
            started.kill();
            wait_until("no process is left", || project.processes().is_empty());
            started = project.launch(&model, "resume", &[]);
        }
        let stderr = started.wait().stderr;
        let result = project.crewhand(&["show", "--json"]).result();
        assert_eq!(
            (project.read("answer"), &result["verified"]),
            ("attempt-2".into(), &json!(true)),
            "seed {seed}\n{stderr}"
        );
    }
}
