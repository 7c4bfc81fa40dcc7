//! Work that meets other work: the other coders' and the user's.

use super::*;

#[test]
fn a_conflict_goes_back_to_its_coder_until_the_markers_are_gone() {
    let project = Project::new(&[("lines", LINES)]);
    let look = format!("cat lines; cp {}/lines $HOME/users", project.dir.display());
    let settle = "sed -i -e '/^[<=>]/d' lines";
    let b = vec![shell("sed -i s/^5$/b/ lines; touch extra"), done(), shell(&look), done(), shell(settle)];
    let model = a_then_b(&project, "sed -i s/^5$/a/ lines", b);
    let ran = project.run(&model, &[]).exits(0);

    let requests = model.requests_of("b");
    assert_has(&requests[2].news(), "lines");
    assert_has(&requests[3].news(), "^{/your change}\nb\n=======\na\n>>>>>>> ");
    assert_has(&requests[4].news(), "lines");
    assert_eq!(project.read("../user/users"), LINES.replace('5', "a"));
    assert_eq!(project.read("lines"), LINES.replace('5', "b\na"));
    assert_eq!(ran.result()["changed_files"], json!(["extra", "lines", "zz-merged"]));
}

#[test]
fn a_conflict_that_is_never_settled_fails_the_subtask_and_keeps_its_work() {
    let project = Project::new(&[("lines", LINES)]);
    let model = a_then_b(&project, "echo a > lines", vec![shell("echo b > lines; touch extra")]);
    let ran = project.run(&model, &["--max-steps", "5"]);
    assert_lacks(&statuses(&ran), "b:success");
    assert_eq!((project.read("lines").as_str(), project.has("extra")), ("a\n", false));
    let saved = project.git(&["for-each-ref", "--format=%(refname)", "refs/crewhand/*/unmerged/b"]);
    assert_has(&project.git(&["show", saved.trim()]), "+b\n");
    assert_has(&format!("{}{}", ran.stderr, ran.warnings()), saved.trim());
}

#[test]
fn a_conflict_with_no_place_for_markers_needs_a_decision() {
    for (a, other) in [(r"printf 'a\0' > file", "a\0"), ("rm file", "")] {
        let project = Project::new(&[("file", "old\0")]);
        let decide = shell("mv file.other-version $HOME/other");
        let model = a_then_b(&project, a, vec![shell(r"printf 'b\0' > file"), done(), done(), decide]);
        let ran = project.run(&model, &[]).exits(0);
        for refused in &model.requests_of("b")[2..4] {
            assert_has(&refused.news(), "delete file.other-version");
        }
        assert_eq!([project.read("file"), project.read("../user/other")], ["b\0", other]);
        assert_eq!(ran.result()["changed_files"], json!(["file", "zz-merged"]));
    }
}

#[test]
fn markers_that_belong_to_the_project_are_no_conflict() {
    let project = Project::new(&[]);
    let model = pair(r"printf '<<<<<<< HEAD\n=======\n>>>>>>> main\n' > guide", "touch b");
    assert_eq!(statuses(&project.run(&model, &[]).exits(0)), "a:success b:success");
    assert_has(&project.read("guide"), "<<<<<<< HEAD");
}

#[test]
fn two_coders_who_run_python_do_not_conflict_over_its_bytecode() {
    let project = Project::new(&[("app.py", LINES)]);
    let [a, b] = [1, 9].map(|line| format!("sed -i {line}s/$/0/ app.py; python3 -c 'import app'"));
    let ran = project.run(&pair(&a, &b), &[]).exits(0);
    assert_eq!(statuses(&ran), "a:success b:success");
    assert_eq!(ran.result()["changed_files"], json!(["app.py"]));
}

#[test]
fn what_the_user_edits_and_commits_meanwhile_survives() {
    let project = Project::new(&[("lines", LINES)]);
    let user = format!(
        "(cd {}; sed -i s/^5$/user/ lines; git -c user.name=T -c user.email=t@example.invalid commit -qam Mine; touch mine)",
        project.dir.display()
    );
    let model = pair(&format!("sed -i s/^1$/a/ lines; {user}"), "true");
    project.run(&model, &[]).exits(0);
    assert_eq!(project.read("lines"), LINES.replacen('1', "a", 1).replace('5', "user"));
    assert_eq!(project.git(&["status", "--short"]), " M lines\n?? mine\n");
    project.crewhand(&["undo"]).exits(0);
    assert_eq!((project.read("lines"), project.has("mine")), (LINES.replace('5', "user"), true));
}

#[test]
fn a_file_that_the_user_saves_during_a_merge_is_not_the_runs() {
    // The filter runs just before the merge writes the file, and saves one as the user would.
    let project = Project::new(&[(".gitattributes", "new filter=user\n")]);
    project.git(&["config", "filter.user.smudge", "touch mine; cat"]);
    let ran = project.run(&pair("echo a > new", "true"), &[]).exits(0);
    assert_eq!(ran.result()["changed_files"], json!(["new"]));
    project.crewhand(&["undo"]).exits(0);
    assert!(project.has("mine") && !project.has("new"));
}

#[test]
fn an_ignored_file_of_the_users_is_never_overwritten() {
    let project = Project::new(&[(".gitignore", ".env\n"), (".env", "KEY=mine\n")]);
    let a = vec![shell(": > .gitignore; echo KEY=example > .env"), done(), finish("failure", "Stuck.")];
    let model = together(vec![("a", a), ("b", vec![])]);
    project.launch(&model, "run", &["Do the task"]).wait();
    assert_has(&model.last_of("a").news(), ".env");
    assert_eq!(project.read(".env"), "KEY=mine\n");
}

#[test]
fn an_ignored_folder_in_the_way_stops_the_merge_before_it_starts() {
    let project = Project::new(&[(".gitignore", "out/\n"), ("out/result", "hours of work")]);
    let model = pair("rm -r out; touch first out", "true");
    let ran = project.launch(&model, "run", &["Do the task"]).wait();
    assert_eq!(statuses(&ran), "a:failure b:success");
    assert_has(&model.last_of("planner").results()[0], "out/result is in the way");
    assert!(project.has("out/result") && !project.has("first"));
}

#[test]
fn trouble_at_a_merge_goes_back_to_the_coder_first() {
    let project = Project::new(&[(".gitignore", "out/\n"), ("out/result", "hours of work")]);
    let a = vec![shell("rm -r out; touch out"), done(), shell("mv out other")];
    let model = together(vec![("a", a), ("b", vec![])]);
    let ran = project.run(&model, &[]).exits(0);
    let told = &model.last_of("a").results()[1];
    assert_has(told, "out/result is in the way");
    assert_lacks(told, "aside");
    assert_eq!(ran.result()["changed_files"], json!(["other"]));
    assert_eq!(project.read("out/result"), "hours of work");
}

#[test]
fn clean_merges_that_break_the_check_together_go_back_with_its_output() {
    let project = Project::new(&[("check", "if [ -e a -a -e b ]; then echo a and b clash; exit 1; fi\n")]);
    let model = a_then_b(&project, "touch a", vec![write("b", ""), done(), shell("mv b c")]);
    let ran = project.run(&model, &["--check", "sh check"]).exits(0);
    assert_has(&model.requests_of("b")[2].news(), "a and b clash");
    assert!(ran.result()["verified"] == true && project.has("c") && !project.has("b"));
}
