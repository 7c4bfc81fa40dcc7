//! `show --atif`, and the adapter for Harbor.

use super::*;
use std::path::PathBuf;
use std::process::Command;

fn harbor(project: &Project, program: &str) -> Command {
    let mut command = project.program(installed(&format!("harbor/bin/{program}")));
    // Neither Harbor nor its libraries are to reach the network.
    command.env("HARBOR_TELEMETRY", "0").env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    command
}

/// The trajectory of the project's latest run, which Harbor's validator has accepted.
#[track_caller]
fn valid_trajectory(project: &Project) -> Value {
    let text = project.crewhand(&["show", "--atif"]).exits(0).stdout;
    let file = project.scratch.join("trajectory.json");
    std::fs::write(&file, &text).unwrap();
    let mut validator = harbor(project, "python");
    project.start(validator.args(["-m", "harbor.utils.trajectory_validator"]).arg(file)).wait().exits(0);
    serde_json::from_str(&text).unwrap()
}

fn agent_steps(trajectory: &Value) -> Vec<&Value> {
    trajectory["steps"].as_array().unwrap().iter().filter(|step| step["source"] == "agent").collect()
}

#[test]
fn harbor_accepts_the_trajectory_of_a_crew() {
    let project = Project::new(&[]);
    let result = project.run(&crew(), &[]).exits(0).result();
    let trajectory = valid_trajectory(&project);
    assert_has(trajectory["steps"][0]["message"].as_str().unwrap(), "Do the task");
    assert_eq!(trajectory["agent"]["model_name"], "scripted");
    assert_eq!(trajectory["final_metrics"]["total_prompt_tokens"], result["usage"]["input_tokens"]);
    let dispatched = &agent_steps(&trajectory)[0]["observation"]["results"][0];
    let second = &trajectory["subagent_trajectories"][1];
    assert_eq!(dispatched["subagent_trajectory_ref"][1]["trajectory_id"], second["trajectory_id"]);
    let step = agent_steps(second)[0];
    assert_eq!(step["tool_calls"][0]["function_name"], "shell");
    assert_has(step["observation"]["results"][0]["content"].as_str().unwrap(), "the second text");
}

#[test]
fn harbor_accepts_the_trajectory_of_a_killed_run_with_a_subtask_that_never_started() {
    let project = Project::new(&[]);
    let plan = json!([
        {"id": "a", "role": "coder", "brief": "First"},
        {"id": "b", "role": "coder", "brief": "Second", "after": ["a"]},
    ]);
    let model = Model::script([("planner", vec![dispatch(plan)]), ("a", vec![Response::Stall])]);
    let run = project.launch(&model, "run", &["Do the task"]);
    wait_until("a asks", || !model.requests_of("a").is_empty());
    run.kill();
    let never_started = &valid_trajectory(&project)["subagent_trajectories"][1];
    assert_eq!(
        [&never_started["extra"]["status"], &never_started["steps"][0]["message"]],
        ["pending", "Second"]
    );
}

#[test]
fn a_call_that_is_in_no_reply_gets_a_step() {
    let script =
        "export default {description: 'Looks', run() { return call('read', {path: 'a.txt'}).text; }};";
    let project = Project::new(&[(".crewhand/tools/look.js", script), ("a.txt", "the first text")]);
    project.run_coder(&Model::coder([call("look", json!({})), done()]), &["--trust"]).exits(0);
    let trajectory = valid_trajectory(&project);
    for (step, tool) in agent_steps(&trajectory).into_iter().zip(["look", "read"]) {
        assert_eq!(step["tool_calls"][0]["function_name"], tool);
        assert_has(step["observation"]["results"][0]["content"].as_str().unwrap(), "the first text");
    }
}

#[test]
fn a_secret_that_a_model_wrote_is_masked() {
    let project = Project::new(&[]).with_env("DEPLOY_TOKEN", "4fA9qZ7xLm2Rv8Kp");
    project.run_coder(&Model::coder([shell("echo 4fA9qZ7xLm2Rv8Kp"), done()]), &[]).exits(0);
    assert_has(&project.crewhand(&["show", "--atif"]).stdout, "echo {{secret:DEPLOY_TOKEN}}");
}

/// Has the real Harbor run a task that passes if `test` does, and gives the trial's folder and result.
fn trial(project: &Project, model: &Model, seconds: u32, test: &str) -> (PathBuf, Value) {
    let root = project.scratch.join("container");
    project.write("task/task.toml", format!("[agent]\ntimeout_sec = {seconds}\n"));
    project.write("task/instruction.md", "--Write 'hello' to $(hello.txt)");
    project.write("task/environment/Dockerfile", "FROM scratch\n");
    let reward = root.join("logs/verifier/reward.txt");
    project.write(
        "task/tests/test.sh",
        format!("#!/bin/sh\n({test} && echo 1 || echo 0) >{}\n", reward.display()),
    );
    let modules =
        std::env::join_paths([source("integrations/harbor"), source("tests/product/export")]).unwrap();
    let mut command = harbor(project, "harbor");
    command.env("PYTHONPATH", modules).env("TRIAL_ROOT", &root);
    command.env("OPENAI_API_KEY", "sk-test-0123456789").env("OPENAI_BASE_URL", &model.url);
    command.args(["run", "--path", "task", "--env", "local_environment:Local", "--job-name", "job"]);
    command.args(["--agent", "crewhand_harbor:Crewhand", "--model", "openai/scripted", "--ak", "role=coder"]);
    project.start(command.args(["--ak", &format!("executable={EXECUTABLE}")])).wait().exits(0);
    let entries = std::fs::read_dir(project.dir.join("jobs/job")).unwrap();
    let folder = entries.map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap();
    let result = serde_json::from_slice(&std::fs::read(folder.join("result.json")).unwrap()).unwrap();
    (folder, result)
}

#[test]
fn harbor_runs_a_task_on_crewhand_and_scores_it() {
    let project = Project::plain(&[]);
    let services = "echo 'touch started' >../installed-agent/state/services.sh";
    let model = Model::coder([write("hello.txt", "hello"), shell(services), done()]);
    let (_, result) = trial(&project, &model, 100, "grep -q hello hello.txt && test -f started");
    assert_eq!(result["exception_info"], Value::Null);
    assert_eq!(result["verifier_result"]["rewards"]["reward"], 1.0);
    assert_eq!(result["agent_info"]["version"], env!("CARGO_PKG_VERSION"));
    assert!(result["agent_result"]["n_input_tokens"].as_u64() > Some(0), "{result}");
    let request = model.last_of("coder");
    assert_has(&request.text(), "--Write 'hello' to $(hello.txt)");
    assert_eq!(request.body["model"], "scripted");
    assert_eq!(request.headers["authorization"], "Bearer sk-test-0123456789");
}

#[test]
fn at_harbors_time_limit_crewhand_stops_and_leaves_its_trajectory() {
    let project = Project::plain(&[]);
    let (folder, result) = trial(&project, &Model::coder([Response::Stall]), 1, "true");
    assert_eq!(result["exception_info"]["exception_type"], "AgentTimeoutError");
    let trajectory = std::fs::read_to_string(folder.join("agent/trajectory.json")).unwrap();
    assert_eq!(lines_of_json(&trajectory)[0]["extra"]["status"], "interrupted");
}
