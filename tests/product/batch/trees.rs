//! Worktrees, patches, `after` and `--apply`.

use super::*;

#[test]
fn each_task_gives_a_patch_and_the_checkout_is_untouched() {
    let project = Project::new(&[("a.txt", "a\n"), ("gone.txt", "x\n")]);
    let model = obedient();
    project.write("a.txt", "dirty\n");
    project.write("new.txt", "untracked\n");
    let state = || {
        ["status -s", "for-each-ref", "worktree list"]
            .map(|line| project.git(&line.split(' ').collect::<Vec<_>>()))
    };
    let before = state();
    let tasks = r#"
- {id: edit, task: "Do: cat new.txt >> a.txt", check: grep -q untracked a.txt}
- {id: binary, task: 'Do: printf "\0\1" > b.bin; rm gone.txt'}
- {id: idle, task: "Do: nothing"}
- {id: wrong, task: "Do: echo half > c.txt", check: "false"}"#;
    batch(&project, &model, tasks, &[]).exits(1);

    assert_eq!(statuses(&project), "binary=success edit=success idle=success wrong=failure");
    assert_eq!((state(), project.read("a.txt")), (before, "dirty\n".into()));
    let all = results(&project);
    assert_eq!((&all["edit"]["type"], &all["edit"]["verified"]), (&json!("result"), &json!(true)));
    assert_eq!(all["edit"]["changed_files"], json!(["a.txt"]));
    assert_eq!(
        (&all["idle"]["patch"], &all["wrong"]["patch"]),
        (&json!(null), &json!("unfinished/wrong.patch"))
    );
    assert!(
        out(&project)
            .join("journals/edit")
            .join(all["edit"]["run"].as_str().unwrap())
            .join("journal.jsonl")
            .exists()
    );
    assert!(!out(&project).join("wrong.patch").exists());
    ["edit", "binary", "unfinished/wrong"].iter().for_each(|id| apply(&project, id));
    assert_eq!(
        ["a.txt", "b.bin", "c.txt"].map(|file| project.read(file)),
        ["dirty\nuntracked\n", "\0\x01", "half\n"]
    );
    assert!(!project.has("gone.txt"));
    let idle = model.requests().into_iter().find(|request| order(request) == "nothing").unwrap();
    assert_has(&idle.text(), "new.txt");
}

#[test]
fn a_reused_worktree_keeps_what_setup_made_and_nothing_of_the_last_task() {
    let project = Project::new(&[(".gitignore", "deps\n*.log\n"), ("a.txt", "a\n")]);
    let count = project.scratch.join("setups");
    project.settings(&format!("setup: echo >> {}; mkdir deps; touch deps/lib ready", count.display()));
    let line = "test -f deps/lib -a -f ready -a ! -e x.log -a $(cat a.txt) = a && touch x.log ok{{item}} && echo b > a.txt && git add -A";
    let setups = count.clone();
    let model = Model::new(move |request| {
        wait_until("both jobs have a worktree", || std::fs::read(&setups).unwrap().len() >= 2);
        obey(request)
    });
    batch(&project, &model, &numbered(6, line), &["--jobs", "2"]).exits(0);
    assert_eq!(std::fs::read_to_string(count).unwrap(), "\n\n");
    for n in 1..=6 {
        assert_eq!(results(&project)[&format!("t-{n}")]["changed_files"], json!(["a.txt", format!("ok{n}")]));
    }
}

#[test]
fn a_failing_setup_is_the_reason_and_no_model_is_asked() {
    let project = Project::new(&[]);
    let model = obedient();
    project.settings("setup: echo no network; exit 3");
    batch(&project, &model, "- {id: a, task: 'Do: nothing'}", &[]).exits(1);
    assert_has(&summary(&project, "a"), "exited 3:\nno network");
    assert!(model.requests().is_empty());
}

#[test]
fn a_task_starts_from_those_that_it_comes_after() {
    let project = Project::new(&[("a.txt", "1\n2\n3\n4\n5\n")]);
    let tasks = "
- {id: last, task: 'Do: cp a.txt seen.txt; echo 6 >> a.txt', after: [left, right]}
- {id: left, task: 'Do: sed -i s/2/two/ a.txt', after: first}
- {id: right, task: 'Do: sed -i s/4/four/ a.txt', after: first}
- {id: first, task: 'Do: sed -i s/1/one/ a.txt'}
- {id: look, task: 'Do: cat seen.txt', after: last, permissions: read-only}
- {id: bad, task: 'Do: fail'}
- {id: never, task: 'Do: touch never', after: bad}";
    let model = obedient();
    batch(&project, &model, tasks, &["--apply"]).exits(1);
    assert_eq!(project.read("a.txt"), "one\ntwo\n3\nfour\n5\n6\n");
    assert_eq!(results(&project)["never"]["status"], "skipped");
    assert_eq!(results(&project)["left"]["changed_files"], json!(["a.txt"]));
    assert!(model.requests().iter().any(|request| request.results().concat().contains("one\ntwo\n3\nfour")));
}

#[test]
fn a_crew_works_inside_its_task() {
    let project = Project::new(&[("a.txt", "a\n")]);
    let parts = ["x", "y"].map(|id| json!({"id": id, "role": "coder", "brief": "Go"}));
    let model = Model::script([
        (
            "planner",
            vec![
                dispatch(json!(parts)),
                dispatch(json!([{"id": "z", "role": "coder", "brief": "Go"}])),
                done(),
            ],
        ),
        ("x", vec![write("x.txt", "x\n"), done()]),
        ("y", vec![write(project.dir.join("y.txt").to_str().unwrap(), "y\n"), done()]),
        ("z", vec![shell("cat x.txt y.txt > z.txt"), done()]),
    ]);
    batch(&project, &model, "- {id: a, task: Build it, agent: planner}", &["--permissions", "auto"]).exits(0);
    assert_eq!(project.git(&["status", "-s"]), "");
    apply(&project, "a");
    assert_eq!(["x.txt", "z.txt"].map(|file| project.read(file)), ["x\n", "x\ny\n"]);
}

#[test]
fn apply_leaves_out_a_conflict_and_checks_the_whole() {
    let project = Project::new(&[("a.txt", "a\n")]);
    let tasks = "
- {id: one, task: 'Do: echo 1 > a.txt'}
- {id: two, task: 'Do: echo 2 > a.txt; touch two'}
- {id: three, task: 'Do: touch three'}";
    let gives_up =
        |request: &Request| request.text().contains("no longer applies").then(|| finish("failure", "No."));
    let model = Model::new(move |request| gives_up(request).unwrap_or_else(|| obey(request)));
    let ran = batch(&project, &model, tasks, &["--apply"]).exits(1);
    assert_has(&ran.stderr, "were left out: two.");
    assert_eq!(project.git(&["status", "-s"]), " M a.txt\n?? three\n");
    project.git(&["apply", "-R", out(&project).join("combined.diff").to_str().unwrap()]);
    assert_eq!(project.git(&["status", "-s"]), "");

    let project = Project::new(&[]);
    let model = obedient();
    let tasks = numbered(2, "touch {{item}}") + "\ncheck: test -f 1 -a -f 2";
    batch(&project, &model, &tasks, &["--apply"]).exits(0);
    let ran = batch(&project, &model, &tasks, &["--apply", "--check", "echo clash; false"]).exits(1);
    assert_has(&ran.stderr, "exited 1 on the combined tree.\n  | clash");
    assert_eq!(begun(&model).len(), 2);
}

#[test]
fn a_task_starts_from_an_applied_one_whether_that_was_edited_or_taken_back() {
    let project = Project::new(&[("a.txt", "a\n")]);
    let model = obedient();
    let first = "- {id: a, task: 'Do: echo applied > a.txt'}\n";
    let sees = |id: &str, text: &str| {
        let tasks = format!("{first}- {{id: {id}, task: 'Do: nothing', after: a, check: grep {text} a.txt}}");
        batch(&project, &model, &tasks, &[]).exits(0);
        results(&project)["a"]["applied"].clone()
    };
    batch(&project, &model, first, &["--apply"]).exits(0);
    project.write("a.txt", "edited\n");
    assert_eq!(sees("b", "edited"), true);
    project.write("a.txt", "a\n");
    assert_eq!(sees("c", "applied"), false);
}

#[test]
fn a_missing_git_is_named_as_a_cause() {
    let project = Project::new(&[]);
    let no_programs = project.scratch.join("tmp").display().to_string();
    let ran = batch(&project.with_env("PATH", &no_programs), &obedient(), "- {id: a, task: x}", &[]).exits(2);
    assert_has(&ran.stderr, "git is not installed");
    assert_has(&ran.stderr, "Install git");
}

#[test]
fn tasks_set_their_own_options_and_folders() {
    let project = Project::new(&[("web/a.txt", "a\n"), ("tests/t.txt", "t\n")]);
    let other = Project::new(&[("o.txt", "o\n")]);
    let model = obedient();
    let tasks = format!(
        "- {{id: web, task: 'Do: cp a.txt b.txt', folder: web, model: big}}
- {{id: far, task: 'Do: cp o.txt p.txt', folder: {}}}
- {{id: guarded, task: 'Do: echo x > tests/t.txt', protect: tests/}}
- {{id: short, task: 'Do: true', max_steps: 1}}
- {{id: looks, task: 'Do: touch no', permissions: read-only}}",
        other.dir.display()
    );
    batch(&project, &model, &tasks, &["--model", "small"]).exits(1);
    assert_has(&statuses(&project), "far=success guarded=failure");
    assert_has(&statuses(&project), "short=limit web=success");
    assert_has(&results(&project)["looks"]["warnings"].to_string(), "Refused");
    assert_eq!(results(&project)["web"]["changed_files"], json!(["web/b.txt"]));
    for request in model.requests() {
        assert_eq!(request.body["model"], if order(&request) == "cp a.txt b.txt" { "big" } else { "small" });
    }
    other.git(&["apply", out(&project).join("far.patch").to_str().unwrap()]);
    assert_eq!((other.read("p.txt"), project.git(&["status", "-s"])), ("o\n".into(), "".into()));
}

#[test]
fn without_git_only_reading_is_allowed_whatever_the_file_asks() {
    let project = Project::plain(&[("a.txt", "text\n")]);
    let model = obedient();
    let tasks = "- {id: a, task: 'Do: cat a.txt', permissions: full}";
    assert_has(&batch(&project, &model, tasks, &[]).exits(2).stderr, "git init");
    batch(&project, &model, tasks, &["--permissions", "read-only"]).exits(0);
    assert_has(&model.last_of("coder").results()[0], "text");
    assert!(!project.home.join("trees").exists());
}

#[test]
fn a_patch_holds_the_ignored_file_that_its_task_wrote() {
    let project = Project::new(&[(".gitignore", "lib/\n")]);
    let model = Model::coder([write("app/lib/stats.py", "new\n"), done()]);
    batch(&project, &model, "- {id: a, task: Write it, check: test -e app/lib/stats.py}", &[]).exits(0);
    apply(&project, "a");
    assert_eq!(project.read("app/lib/stats.py"), "new\n");
}

#[test]
fn a_check_does_not_pass_by_ignored_files_that_the_patch_lacks() {
    let rules = "lib/\nnode_modules/\ndist/\n*.log\nlock\n";
    let ignored = [(".gitignore", rules), ("node_modules/a/index.js", "broken\n"), ("lock", "")];
    let tasks = "
- {id: built, task: 'Do: mkdir dist; touch work dist/a.js', check: test -e dist/a.js}
- {id: deleted, task: 'Do: touch work; rm lock', check: test ! -e lock}
- {id: logged, task: 'Do: touch work sample.log', check: test -e sample.log}
- {id: made, task: 'Do: mkdir lib; touch work lib/stats.py', check: test -e lib/stats.py}
- {id: patched, task: 'Do: touch work; sed -i s/broken/mended/ node_modules/a/*', check: grep -r mended node_modules}";
    let project = Project::new(&ignored);
    batch(&project, &obedient(), tasks, &[]).exits(1);
    assert_eq!(
        statuses(&project),
        "built=failure deleted=failure logged=failure made=failure patched=failure"
    );
}

#[test]
fn an_ignored_file_does_not_bring_back_a_folder_that_a_task_replaced() {
    for (make, check) in [("echo text > it", "test -f it"), ("ln -s other it", "test -L it")] {
        let project = Project::new(&[(".gitignore", ".env\n"), ("it/a", "a\n"), ("other/a", "a\n")]);
        project.write("it/.env", "mine\n");
        let tasks = format!(
            "
- {{id: first, task: 'Do: rm -r it; {make}', check: {check}}}
- {{id: second, task: 'Do: touch b', check: {check} && test ! -e other/.env, after: [first]}}"
        );
        batch(&project, &obedient(), &tasks, &[]).exits(0);
        let all = results(&project);
        assert_eq!(all["first"]["changed_files"], json!(["it", "it/a"]));
        assert_eq!(all["second"]["changed_files"], json!(["b"]));
    }
}
