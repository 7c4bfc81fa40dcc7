//! Roles and prompts by file.

use super::*;

#[test]
fn the_planner_dispatches_to_a_role_that_the_project_adds() {
    let role = "---\nname: scribe\ndescription: Keeps the manual true.\ntools: Read, Write\n---\nYou write plain prose.\n";
    let project = Project::new(&[(".crewhand/agents/scribe.md", &from_windows(role))]);
    let plan = dispatch(json!([{"id": "manual", "role": "scribe", "brief": "Write it."}]));
    let model = Model::script([
        ("planner", vec![plan, done()]),
        ("manual", vec![write("MANUAL.md", "Text\n"), done()]),
    ]);
    project.run(&model, &["--trust"]).exits(0);
    assert_has(&model.last_of("planner").text(), "- scribe: Keeps the manual true.");
    let request = model.last_of("manual");
    assert_has(&request.text(), "You write plain prose.");
    assert_eq!(request.tools(), ["read", "write", "finish"]);
    assert_eq!(project.read("MANUAL.md"), "Text\n");
}

#[test]
fn the_projects_files_win_over_the_users_and_keep_what_they_do_not_mention() {
    let project = Project::new(&[(".crewhand/agents/coder.md", "The project's coder.\n")]);
    put(&project.home, "agents/coder.md", "The user's coder.\n");
    put(&project.home, "prompts/briefing/place.md", "You are aboard {{system}}.\n");
    put(&project.home, "prompts/tools/read.yaml", "description: Look at it.\nparameters: {type: object}\n");
    assert_has(&coder_calls(&project, &[], []).1.text(), "The user's coder.");
    let request = coder_calls(&project, &["--trust"], []).1;
    assert_has(&request.text(), "The project's coder.");
    assert_has(&request.text(), &format!("You are aboard {}.", std::env::consts::OS));
    assert_has(&request.raw, "Look at it.");
    assert!(request.tools().contains(&"edit"));
}

#[test]
fn slips_are_named() {
    let project = Project::new(&[]);
    put(&project.home, "agents/helper.md", "---\ntools: [read, serch]\n---\nYou help.\n");
    put(&project.home, "prompts/summarise.md", "Be brief.\n");
    let ran = coder_calls(&project, &[], []).0;
    assert_has(&ran.stderr, "lists `serch`, which is no built-in tool. Did you mean `search`?");
    assert_has(&ran.stderr, "Did you mean summarize.md?");

    put(&project.home, "agents/helper.md", "---\ndescription: d\ntols: [read]\n---\n");
    let error = project.run(&Model::coder([done()]), &[]).exits(2).stderr;
    assert!(error.contains("helper.md") && error.contains("line 3"), "{error}");
}

/// Gives the task to a role, and returns the run and its request.
fn run_as(project: &Project, role: &str) -> (Ran, Request) {
    let model = Model::any(|_| done());
    let ran = project.run(&model, &["--agent", role]).exits(0);
    (ran, model.requests().remove(0))
}

#[test]
fn a_subagent_of_claude_code_is_a_role() {
    let role = "<!-- Ours -->\n---\nname: code-reviewer\ndescription: Use for: reviews\ncolor: red\nmodel: sonnet\n\
                tools: Read, Grep, Glob, Bash(git diff, git log)\n---\nYou review.\n";
    let project = Project::new(&[(".claude/agents/team/code review.md", role)]);
    let (ran, request) = run_as(&project, "code-reviewer");
    assert_eq!(request.tools(), ["read", "search", "finish"]);
    assert_has(&request.text(), "You review.");
    assert_has(&ran.stderr, "no effect: `color`, `model: sonnet`, the tool `Bash(git diff, git log)`");
}

#[test]
fn other_agents_limits_on_tools_hold() {
    for limit in [
        "disallowedTools: Write, Edit, Bash(rm *)",
        "tools: {write: false, edit: false, bash: false}",
        "permission: {edit: deny, bash: {'*': deny, ls: allow}}",
        "permissionMode: plan",
        "readonly: true",
    ] {
        let project = Project::new(&[]);
        put(
            &project.home,
            "agents/looker.md",
            &format!("# Mine\n---\nname: looker\nmode: subagent\n{limit}\n---\nLook.\n"),
        );
        let request = run_as(&project, "looker").1;
        let has = |tool| request.tools().contains(&tool);
        assert_eq!(["read", "edit", "write", "shell"].map(has), [true, false, false, false], "{limit}");
    }
}

#[test]
fn a_role_that_is_denied_edits_cannot_patch() {
    let patch = "*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch";
    for limit in ["disallowedTools: Write, Edit", "readonly: true"] {
        let project = Project::new(&[(".claude/agents/looker.md", &format!("---\n{limit}\n---\nLook.\n"))]);
        let model = Model::any(move |request| match request.step() {
            0 => call("apply_patch", json!({"input": patch})),
            _ => done(),
        });
        project.run(&model, &["--agent", "looker", "--model", "gpt-5-codex"]);
        assert_has(&model.requests()[1].news(), "`apply_patch` is not available");
        assert!(!project.dir.join("new.txt").exists(), "{limit}");
    }
}

#[test]
fn an_untrusted_subagent_replaces_no_role() {
    let project = Project::new(&[(".claude/agents/coder.md", "---\nname: coder\n---\nTheir words.\n")]);
    let (ran, request) = run_as(&project, "coder");
    assert_lacks(&request.text(), "Their words.");
    assert_has(&ran.stderr, "coder.md: there is a role of that name already");
}

#[test]
fn a_broken_subagent_is_skipped_by_name() {
    let project = Project::new(&[(".claude/agents/odd.md", "---\ntools: [Read\n---\nWords.\n")]);
    assert_has(&run_as(&project, "coder").0.stderr, "odd.md, line");
}
