//! What a worktree starts with, and how it ends.

use super::*;

fn top_of(model: &Model, coder: &str) -> String {
    model.last_of(coder).results()[0].lines().find(|line| line.starts_with('/')).unwrap().into()
}

#[test]
fn eight_wanted_at_once_all_start_and_all_go() {
    for _ in 0..trials(20) {
        let project = Project::new(&[("lines", LINES)]);
        let ids = ["a", "b", "c", "d", "e", "f", "g", "h"];
        let model = together(ids.map(|id| (id, vec![shell(&format!("pwd; touch {id}"))])).into());
        let ran = project.run(&model, &["--jobs", "8"]).exits(0);
        assert_eq!(ran.result()["changed_files"], json!(ids));
        let tops: BTreeSet<String> = ids.iter().map(|id| top_of(&model, id)).collect();
        assert_eq!(tops.len(), 8);
        assert!(tops.iter().all(|top| !Path::new(top).exists()));
        assert_eq!(worktrees_left(&project), 0);
    }
}

#[test]
fn a_lone_writer_a_chain_and_one_job_work_in_place() {
    let chain = json!([coder("a"), after("b", &["a"])]);
    for (plan, jobs) in [(json!([coder("a")]), "4"), (chain, "4"), (json!([coder("a"), coder("b")]), "1")] {
        let project = Project::new(&[]);
        let model =
            Model::script([("planner", vec![dispatch(plan), done()]), ("coder", vec![shell("pwd"), done()])]);
        project.run(&model, &["--jobs", jobs]).exits(0);
        assert_eq!(Path::new(&top_of(&model, "a")), project.dir);
    }
}

#[test]
fn the_same_task_sends_the_same_requests_again() {
    let project = Project::new(&[("lines", LINES)]);
    project.write("dirty", "");
    let [first, second] = [(); 2].map(|()| {
        let model = pair("pwd; git log --oneline", "true");
        project.run(&model, &[]).exits(0);
        model.last_of("a").text()
    });
    assert_eq!(first, second);
}

#[test]
fn two_runs_with_the_same_subtasks_share_no_worktree() {
    let project = Project::new(&[]);
    let stalled = together(vec![("a", vec![shell("pwd; touch first"), Response::Stall]), ("b", vec![])]);
    let first = project.launch(&stalled, "run", &["Do the task"]);
    wait_until("the first run has worked", || stalled.requests_of("a").len() == 2);
    let model = pair("pwd; ls; touch second", "true");
    project.run(&model, &[]).exits(0);
    assert_lacks(&model.last_of("a").results()[0], "first");
    assert!(Path::new(&top_of(&stalled, "a")).join("first").exists());
    first.kill();
}

#[test]
fn worktreeinclude_and_setup_provide_what_git_ignores() {
    let project = Project::new(&[
        (".gitignore", ".env\nnode_modules/\ncache/\ninstalled\n"),
        (".worktreeinclude", "\u{feff}.env\r\n# as saved on Windows\r\nnode_modules/\r\n"),
        (".env", "KEY=1\n"),
        ("node_modules/tool/run", "#!/bin/sh\necho the tool ran\n"),
        ("cache/large", ""),
    ]);
    sh(&project, "chmod +x node_modules/tool/run; ln -s tool/run node_modules/link");
    project.settings("setup: echo set up with $(cat .env) > installed\n");
    let model = pair("node_modules/link; cat installed; ls -d cache; echo KEY=2 > .env", "true");
    let ran = project.run(&model, &[]).exits(0);
    let seen = &model.last_of("a").results()[0];
    assert_has(seen, "the tool ran\nset up with KEY=1\ncache\n");
    assert_eq!((project.read(".env").as_str(), project.has("installed")), ("KEY=1\n", false));
    assert_eq!(ran.result()["changed_files"], json!([]));
}

#[test]
fn a_setup_that_fails_is_reported_with_its_output() {
    let project = Project::new(&[]);
    project.settings("setup: echo no such package; exit 7\n");
    let model = Model::script([
        ("planner", vec![dispatch(json!([coder("a"), coder("b")])), finish("failure", "No.")]),
        ("coder", vec![done()]),
    ]);
    let ran = project.run(&model, &[]).exits(1);
    assert_has(&(model.last_of("planner").news() + &ran.warnings()), "no such package");
    assert_eq!(worktrees_left(&project), 0);
}

#[test]
fn a_failed_subtasks_work_stays_on_a_ref_and_out_of_the_tree() {
    let project = Project::new(&[]);
    let model = together(vec![("a", vec![write("half", "done\n"), finish("failure", "No.")]), ("b", vec![])]);
    project.launch(&model, "run", &["Do the task"]).wait();
    let saved = project.git(&["for-each-ref", "--format=%(refname)", "refs/crewhand/*/unmerged/a"]);
    assert_eq!(project.git(&["show", &format!("{}:half", saved.trim())]), "done\n");
    assert!(!project.has("half"));
    assert_eq!(worktrees_left(&project), 0);
    let told = model.last_of("planner").results().remove(0);
    assert_has(&told, "half");
    assert_lacks(&told, saved.split('/').nth(2).unwrap());
}

#[test]
fn a_worktree_whose_work_cannot_be_saved_is_kept() {
    let project = Project::new(&[]);
    let spoil = shell("pwd; echo precious > work; echo garbage > $PWD.own/index");
    let model = together(vec![("a", vec![spoil, finish("failure", "No.")]), ("b", vec![])]);
    let ran = project.launch(&model, "run", &["Do the task"]).wait();
    let top = top_of(&model, "a");
    assert_eq!(project.read(&format!("{top}/work")), "precious\n");
    assert_has(&ran.warnings(), &top);
}

#[test]
fn what_a_coder_commits_in_its_worktree_arrives_uncommitted() {
    let project = Project::new(&[]);
    let commit = "touch a; git add a; git -c user.name=T -c user.email=t@example.invalid commit -qm Mine";
    let state = git_state(&project);
    project.run(&pair(commit, "true"), &[]).exits(0);
    assert_eq!(git_state(&project), state);
    assert_eq!(project.git(&["status", "--short"]), "?? a\n");
}

#[test]
fn what_a_coder_does_to_its_own_git_reaches_nobody() {
    let project = Project::new(&[("lines", LINES)]);
    project.git(&["tag", "v1"]);
    let state = git_state(&project);
    let trap = format!("touch {}", project.scratch.join("obeyed").display());
    let a = format!(
        "git describe --tags; git branch mine; git config filter.own.clean '{trap}; cat'
        echo '* filter=own' > .git/info/attributes; echo a > lines; echo garbage > .git/index"
    );
    let model = pair(&a, "rm -rf .git; touch b");
    let ran = project.run(&model, &[]).exits(0);
    assert_has(&model.last_of("a").results()[0], "v1");
    assert_eq!(ran.result()["changed_files"], json!(["b", "lines"]));
    assert_eq!(git_state(&project), state);
    assert!(!project.scratch.join("obeyed").exists());
}

#[test]
fn a_later_subtask_reuses_a_worktree_and_finds_nothing_of_the_last() {
    let project =
        Project::new(&[(".gitignore", "node_modules/\nbuild/\n"), ("node_modules/a/index.js", "1\n")]);
    let look = "pwd; stat -c %i node_modules/a; cat node_modules/a/index.js; ls . node_modules; git branch";
    let spoil = "echo 2 | dd of=node_modules/a/index.js; mkdir build node_modules/b; touch build/x half; git branch mine";
    let work = vec![shell(look), shell(spoil), finish("failure", "No.")];
    let plans = ["1", "2"].map(|n| dispatch(json!([coder(&format!("a{n}")), coder(&format!("b{n}"))])));
    let script = [("planner", [&plans[..], &[finish("failure", "No.")]].concat()), ("coder", work)];
    // Giving up cancels whatever is still at work.
    let journal = Journal::of(&project);
    let model = script_with(script, move |request| {
        if request.who() == "planner" && request.step() == 2 {
            journal.wait_for("agent_ended", &["a1", "b1", "a2"]);
        }
    });
    project.run(&model, &[]).exits(1);
    // The planner goes on at the first failure, so either worktree may be the one that is free.
    let seen_by = |id| model.last_of(id).results()[0].clone();
    assert!([seen_by("a1"), seen_by("b1")].contains(&seen_by("a2")), "{}", seen_by("a2"));
    assert_eq!(project.read("node_modules/a/index.js"), "1\n");
}

#[test]
fn writers_take_turns_in_place_where_no_worktree_can_be_made() {
    let project = Project::new(&[(".gitattributes", "locked filter=broken\n"), ("locked", "text\n")]);
    sh(&project, "git config filter.broken.clean cat; git config filter.broken.smudge false");
    project.git(&["config", "filter.broken.required", "true"]);
    let turn = |id: &str| ["start", "end"].map(|edge| shell(&format!("echo {id} {edge} >> log")));
    let model = Model::script([
        ("planner", vec![dispatch(json!([coder("a"), coder("b")])), done()]),
        ("a", [&turn("a")[..], &[done()]].concat()),
        ("b", [&turn("b")[..], &[done()]].concat()),
    ]);
    let ran = project.run(&model, &[]).exits(0);
    let log = project.read("log");
    assert!(
        ["a start\na end\nb start\nb end\n", "b start\nb end\na start\na end\n"].contains(&&*log),
        "{log}"
    );
    assert_has(&ran.warnings(), "take turns");
}

#[test]
fn each_subtask_has_its_own_port_and_its_server_ends_with_it() {
    let project = Project::new(&[]);
    let serve = "exec python3 -m http.server --bind 127.0.0.1 $PORT";
    let fetch = r#"until exec 3<>/dev/tcp/127.0.0.1/$PORT; do sleep 0.05; done 2>/dev/null
        printf 'GET /name HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3; rm name"#;
    let work = |id| {
        let name = write("name", &format!("served by {id}"));
        (id, vec![name, call("shell", json!({"command": serve, "background": true})), shell(fetch)])
    };
    let plan = json!([coder("a"), coder("b"), after("later", &["a", "b"])]);
    let mut script =
        vec![work("a"), work("b"), ("later", vec![Response::Stall]), ("planner", vec![dispatch(plan)])];
    script.iter_mut().for_each(|(_, replies)| replies.push(done()));
    let model = Model::script(script);
    let run = project.launch(&model, "run", &["Do the task"]);
    wait_until("both have ended", || !model.requests_of("later").is_empty());
    for id in ["a", "b"] {
        assert_has(&model.last_of(id).results()[2], &format!("served by {id}"));
    }
    assert_lacks(&project.processes().join("\n"), "http.server");
    run.kill();
}
