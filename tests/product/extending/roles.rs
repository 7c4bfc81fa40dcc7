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
