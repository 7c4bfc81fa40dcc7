//! Retries, the rate-limit gate, fallbacks and waiting for a model.

use super::*;
use crate::isolation::Port;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Barrier, Mutex};
use std::time::{Duration, Instant};

/// The run's result, its files and the last request, when about `tenths` in ten requests fail.
fn flaky_run(seed: u64, tenths: u32) -> (Value, String, String, usize) {
    let dice = Mutex::new(fastrand::Rng::with_seed(seed));
    let model = Model::new(move |request| {
        let step = format!("echo {} >> steps", request.step());
        let (fails, how) = dice.lock().map(|mut dice| (dice.u32(..10) < tenths, dice.u32(..4))).unwrap();
        match how {
            _ if !fails && request.step() < 20 => shell(&step),
            _ if !fails => done(),
            0 => error(429, "slow down"),
            1 => error(500, "oops"),
            2 => stream(frames([delta(bare_call(&step))])),
            _ => Response::Stall,
        }
    });
    let project = project();
    project.settings(&entry(&model, "timeouts: {idle: 2s}"));
    let mut result = run(&project, &["--check", "test -s steps"]).exits(0).result();
    result["run"].take();
    result["at"].take();
    // The first message names the scratch folder.
    let history = json!(model.last_of("coder").messages()[2..]).to_string();
    (result, project.read("steps"), history, model.requests().len())
}

#[test]
fn with_three_in_ten_requests_failing_a_run_ends_as_it_does_with_none() {
    let (result, steps, history, _) = flaky_run(0, 0);
    assert_eq!(steps.lines().count(), 20);
    for seed in 0..trials(50) as u64 {
        let flaky = flaky_run(seed, 3);
        assert_eq!((&flaky.0, &flaky.1, &flaky.2), (&result, &steps, &history), "seed {seed}");
        assert!(flaky.3 > 21, "seed {seed} met no failure");
    }
}

#[test]
fn thirty_agents_that_meet_a_rate_limit_all_wait_once_together() {
    const AGENTS: usize = 30;
    let subtasks = (0..AGENTS).map(|n| json!({"id": format!("s{n}"), "role": "looker", "brief": "Look"}));
    let plan = dispatch(subtasks.collect());
    let all_asked = Barrier::new(AGENTS);
    let refused = AtomicBool::new(false);
    let shut = Arc::new(AtomicBool::new(false));
    let second_steps = Arc::new(Mutex::new(Vec::new()));
    let limited = Arc::new(Mutex::new(None));
    let model = Model::new({
        let shut = shut.clone();
        let second_steps = second_steps.clone();
        let limited = limited.clone();
        move |request| match (request.role(), request.step()) {
            ("planner", 0) => plan.clone(),
            ("planner", _) => done(),
            (_, 0) if !shut.load(Ordering::SeqCst) => {
                all_asked.wait();
                if !refused.swap(true, Ordering::SeqCst) {
                    *limited.lock().unwrap() = Some(Instant::now());
                    return with_header(429, "Retry-After", "3");
                }
                // The others never see the 429, and are answered once crewhand has.
                wait_until("the gate is shut", || shut.load(Ordering::SeqCst));
                call("read", json!({"path": "a.txt"}))
            }
            _ => {
                second_steps.lock().unwrap().push(Instant::now());
                done()
            }
        }
    });
    let project = Project::new(&[("a.txt", "alpha\n")]);
    std::fs::create_dir(project.home.join("agents")).unwrap();
    std::fs::write(
        project.home.join("agents/looker.md"),
        "---\ndescription: Looks.\ntools: [read, finish]\n---\nLook.\n",
    )
    .unwrap();
    let running = project.launch(&model, "run", &["Do the task", "--jobs", "30"]);
    wait_until("the limit is told of", || running.stdout().contains("HTTP 429"));
    shut.store(true, Ordering::SeqCst);
    let ran = running.wait().exits(0);
    let limited = limited.lock().unwrap().unwrap();
    let second_steps = second_steps.lock().unwrap();
    assert_eq!((second_steps.len(), ran.stdout.matches("HTTP 429").count()), (AGENTS, 1));
    assert!(second_steps.iter().all(|asked| *asked >= limited + Duration::from_secs(3)));
}

#[test]
fn a_refused_key_is_not_retried_nor_shown_and_exits_4_in_either_mode() {
    for json in [&["--json"][..], &[]] {
        let model =
            Model::new(|request| error(401, &format!("Bad key: {}", request.headers["authorization"])));
        let project = project().with_env("OPENAI_API_KEY", "sk-test-0123456789\n");
        let said =
            told(&project.start(project.command_with(&model, &["run", "Task"]).args(json)).wait().exits(4));
        assert_has(&said, "Check the key in OPENAI_API_KEY");
        assert_lacks(&said, "0123456789");
        assert_eq!(model.requests().len(), 1);
        assert_eq!(model.requests()[0].headers["authorization"], "Bearer sk-test-0123456789");
    }
}

#[test]
fn a_server_that_is_not_there_exits_4_with_the_fix() {
    let port = Port::reserve();
    let url = format!("http://127.0.0.1:{}/v1", port.number);
    let ran = run(&project(), &["--base-url", &url, "--model", "m"]).exits(4);
    assert_eq!(ran.result()["status"], "model_error");
    assert_has(&told(&ran), "that the server is running");
}

#[test]
fn a_wrong_address_is_not_followed_or_retried() {
    let elsewhere = in_turn([]);
    for reply in
        [with_header(307, "Location", &elsewhere.url), error(404, "no"), stream("<html>Welcome</html>")]
    {
        let model = in_turn([reply]);
        assert_has(&told(&project().run_coder(&model, &[]).exits(4)), "base URL");
        assert_eq!(model.requests().len(), 1);
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn the_fallback_takes_over_with_its_own_key_at_once_where_a_retry_cannot_help() {
    for (failure, tries) in
        [(error(401, "no"), 1), (error(429, "insufficient_quota"), 1), (error(500, "oops"), 4)]
    {
        let first = Model::new(move |_| failure.clone());
        let backup = Model::coder([shell("echo hi > f"), done()]);
        let project = project().with_env("ONE", "key-of-the-first").with_env("TWO", "key-of-the-second");
        let settings = entry(&first, "api_key_env: ONE, fallback: backup");
        project.settings(&format!(
            "{settings}  backup: {{base_url: '{}', name: b, api_key_env: TWO}}",
            backup.url
        ));
        assert_has(&told(&run(&project, &[]).exits(0)), "Falling back to `backup`");
        assert_eq!((first.requests().len(), backup.requests().len()), (tries, 2));
        assert_eq!(backup.last_of("coder").headers["authorization"], "Bearer key-of-the-second");
        assert_eq!(backup.last_of("coder").body["model"], "b");
    }
}

#[test]
fn when_every_model_fails_each_reason_is_given() {
    let project = project();
    let first = in_turn([error(402, "pay up")]);
    let settings = entry(&first, "fallback: backup");
    project.settings(&format!("{settings}  backup: {{base_url: '{}', api_key_env: UNSET}}", first.url));
    let summary = run(&project, &[]).exits(4).result()["summary"].to_string();
    assert_has(&summary, "pay up");
    assert_has(&summary, "UNSET, which is not set");
}

#[test]
fn wait_for_model_pauses_the_run_until_the_quota_is_back() {
    let back = Arc::new(AtomicBool::new(false));
    let is_back = back.clone();
    let model =
        Model::new(
            move |_| if is_back.load(Ordering::SeqCst) { done() } else { error(429, "insufficient_quota") },
        );
    let project = project();
    let running = project.launch(&model, "run", &["Task", "--wait-for-model", "8h"]);
    wait_until("it has asked again", || model.requests().len() > 1);
    wait_until("it says that it waits", || running.stdout().contains("Waiting up to 8h"));
    back.store(true, Ordering::SeqCst);
    running.wait().exits(0);
}

#[test]
fn the_wait_has_an_end_and_is_not_spent_on_what_waiting_cannot_mend() {
    let spent = Model::new(|_| error(429, "insufficient_quota"));
    assert_has(
        &told(&project().run(&spent, &["--wait-for-model", "1s"]).exits(4)),
        "No model answered within 1s",
    );
    project().run(&Model::new(|_| error(401, "no")), &["--wait-for-model", "8h"]).exits(4);
}

#[test]
fn an_interrupt_ends_a_stalled_request_or_a_wait() {
    for reply in [Response::Stall, with_header(429, "Retry-After", "3600")] {
        let project = project();
        let model = in_turn([reply]);
        let running = project.launch(&model, "run", &["Task", "--wait-for-model", "8h"]);
        wait_until("it has asked", || !model.requests().is_empty());
        running.signal(rustix::process::Signal::INT);
        running.wait().exits(130);
    }
}

#[test]
fn an_entry_whose_key_cannot_be_had_gives_way_to_its_fallback_from_the_start() {
    let backup = Model::coder([shell("true"), done()]);
    let project = project();
    let tries = project.home.join("tries");
    let command = format!("api_key_command: 'echo x >> {}; false', fallback: b", tries.display());
    project.settings(&format!(
        "{}  b: {{base_url: '{}', name: b}}",
        entry(&in_turn([]), &command),
        backup.url
    ));
    assert_has(&told(&run(&project, &[]).exits(0)), "Falling back to `b`");
    assert_eq!(std::fs::read_to_string(tries).unwrap(), "x\n");
}

#[test]
fn a_prompt_that_is_refused_for_the_usage_policy_goes_to_no_fallback() {
    let body = json!({"error": {"code": "invalid_prompt", "message": "It may violate our usage policy."}});
    let first = in_turn([status(400, &body.to_string())]);
    let backup = in_turn([]);
    let project = project();
    project.settings(&format!(
        "{}  b: {{base_url: '{}', name: b}}",
        entry(&first, "fallback: b"),
        backup.url
    ));
    run(&project, &[]).exits(4);
    assert!(backup.requests().is_empty());
}
