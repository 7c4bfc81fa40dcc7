//! Modes and rules with nobody to ask, and the record that they leave.

use super::*;

#[test]
fn a_question_with_no_terminal_is_refused_at_once_and_names_the_way_out() {
    let project = Project::new(&[("a.txt", "one")]);
    let calls = [shell("cat a.txt | wc -c"), shell("cargo build --release"), write("b.txt", "")];
    let (ran, told) = attempt(&project, &["--permissions", "ask"], calls);
    assert_eq!(told[0], "3\n[exit code 0]");
    assert_has(&told[1], "`--permissions auto`, or `shell(cargo build *)` in `permissions.allow`");
    assert_has(&told[2], "`edit(*)`");
    assert!(!project.has("b.txt"));
    assert_has(&ran.exits(5).warnings(), "cargo build --release");
}

#[test]
fn an_allowed_command_carries_no_other_through() {
    let project = Project::new(&[]);
    project.settings("permissions: {allow: ['shell(git *)']}");
    let lines = ["git log && touch x", "git log $(touch x)", "git log > x", "git tag allowed"];
    attempt(&project, &["--permissions", "ask"], lines.map(shell));
    assert!(!project.has("x"));
    assert_eq!(project.git(&["tag"]), "allowed\n");
}

#[test]
fn read_only_refuses_what_a_rule_allows() {
    let project = Project::new(&[("a.txt", "one")]);
    project.settings("permissions: {allow: [shell, write]}");
    let calls = [shell("touch x"), write("x", ""), shell("git status --short; cat a.txt")];
    let (ran, told) = attempt(&project, &["--permissions", "read-only"], calls);
    ran.exits(5);
    assert!(!project.has("x"));
    assert_eq!(told[2], "one\n[exit code 0]");
}

#[test]
fn a_denied_file_is_denied_to_every_tool_even_in_full_mode() {
    let project = Project::new(&[("private/notes", "the combination"), ("public", "no combination")]);
    project.settings("permissions: {deny: ['read(private/*)', 'shell(touch *)']}");
    std::os::unix::fs::symlink("private/notes", project.dir.join("link")).unwrap();
    let calls = [
        call("read", json!({"path": "link"})),
        shell("cat private/n*"),
        shell("true && env touch x"),
        call("edit", json!({"path": "private/notes", "old": "the combinatoin", "new": ""})),
        call("search", json!({"pattern": "combination"})),
    ];
    let (_, told) = attempt(&project, &[], calls);
    told[..4].iter().for_each(|told| assert_has(told, "denies it"));
    assert_has(&told[4], "no combination");
    assert_lacks(&told[4], "the combination");
    assert!(!project.has("x"));
}

#[test]
fn auto_runs_lines_that_cannot_be_judged() {
    let project = Project::new(&[("a.py", "print(6 * 7)")]);
    let lines =
        ["PY=python3; $PY a.py", r#"d=$(mktemp -d); rm -rf "$d"; test ! -e "$d""#, "echo 'touch made' | sh"];
    let (ran, told) = attempt(&project, AUTO, lines.map(shell));
    assert_eq!(told, ["42\n[exit code 0]", "[exit code 0]", "[exit code 0]"]);
    assert!(project.has("made"));
    assert_lacks(&ran.exits(0).warnings(), "Refused");
}

#[test]
fn auto_asks_about_a_line_that_a_rule_might_cover() {
    let project = Project::new(&[]);
    project.settings("permissions: {deny: ['shell(touch *)']}");
    let (_, told) = attempt(&project, AUTO, [shell("T=touch; $T x")]);
    assert_has(&told[0], "`shell(touch *)` may cover it");
    assert!(!project.has("x"));
}

#[test]
fn a_push_is_asked_about_beside_what_cannot_be_judged() {
    let project = Project::new(&[]);
    project.git(&["init", "-q", "--bare", "remote"]);
    let lines = ["X=true; $X && git push remote HEAD", r#"to=remote; sh -c "git push $to HEAD""#];
    let (_, told) = attempt(&project, AUTO, lines.map(shell));
    told.iter().for_each(|told| assert_has(told, "it pushes"));
    assert_eq!(project.git(&["ls-remote", "remote"]), "");
}

#[test]
fn auto_changes_the_index_and_small_ignored_files_unasked() {
    let project = Project::new(&[(".gitignore", ".env\n"), ("a.txt", "")]);
    project.write(".env", "small");
    attempt(&project, AUTO, [shell("rm .env a.txt && git add -A && git branch topic")]);
    assert!(!project.has(".env"));
    assert_eq!(project.git(&["status", "--short"]), "D  a.txt\n");
}

#[test]
fn auto_checks_out_submodules_unasked() {
    let project = Project::new(&[("a.txt", "one")]);
    let library = Project::new(&[("code", "theirs")]);
    project.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        library.dir.to_str().unwrap(),
        "lib",
    ]);
    project.git(&["commit", "-qm", "Add the library"]);
    project.git(&["submodule", "deinit", "lib"]);
    attempt(&project, AUTO, [shell("git submodule update --init")]).0.exits(0);
    assert_eq!(project.read("lib/code"), "theirs");
}

#[test]
fn a_file_too_large_for_undo_is_asked_about_unless_the_run_made_it() {
    let project = Project::new(&[]);
    fs::File::create(project.dir.join("data.csv")).unwrap().set_len(300 << 20).unwrap();
    let (_, told) =
        attempt(&project, AUTO, ["rm data.csv", "truncate -s 300M own.csv", "rm own.csv"].map(shell));
    assert_has(&told[0], "data.csv has 300 MB");
    assert!(project.has("data.csv") && !project.has("own.csv"));
}

#[test]
fn a_role_cannot_call_a_tool_that_it_was_not_offered_and_a_planner_only_reads() {
    let project = Project::new(&[]);
    let model = Model::script([(
        "planner",
        vec![write("x", ""), shell("touch x"), shell("git log --format=%s"), done()],
    )]);
    let ran = project.run(&model, &[]).exits(0);
    let told = model.last_of("planner").results();
    assert_has(&told[0], "not available");
    assert_has(&told[1], "Dispatch a subtask");
    assert_eq!(told[2], "Start\n[exit code 0]");
    assert!(!project.has("x"));
    assert_eq!(ran.warnings(), "");
}

#[test]
fn one_setting_turns_the_shell_off_even_for_a_subtasks_check() {
    let project = Project::new(&[]);
    project.settings("permissions: {shell: false}");
    let plan = dispatch(json!([{"id": "a", "role": "coder", "brief": "Work.", "check": "touch x"}]));
    let model = Model::script([("planner", vec![plan, done()]), ("coder", vec![shell("touch x"), done()])]);
    project.run(&model, &[]);
    assert!(model.requests().iter().all(|request| !request.tools().contains(&"shell")));
    assert!(!project.has("x"));
}

#[test]
fn a_stash_in_a_worktree_is_not_the_users() {
    let project = Project::new(&[("a.txt", "one")]);
    let plan = dispatch(
        json!([{"id": "a", "role": "coder", "brief": "Work."}, {"id": "b", "role": "coder", "brief": "Work."}]),
    );
    let stash = shell("echo two > a.txt && git -c user.name=Test -c user.email=test@example.invalid stash");
    let model = Model::script([("planner", vec![plan, done()]), ("coder", vec![stash, done()])]);
    project.run(&model, AUTO);
    for worker in ["a", "b"] {
        assert_has(&model.last_of(worker).results()[0], "Saved working directory");
    }
    assert_eq!(project.git(&["stash", "list"]), "");
}

#[test]
fn work_left_in_a_worktrees_stash_goes_back_to_its_coder() {
    let project = Project::new(&[("a.txt", "one")]);
    let plan = dispatch(
        json!([{"id": "a", "role": "coder", "brief": "Work."}, {"id": "b", "role": "coder", "brief": "Work."}]),
    );
    let stash = shell("echo two > a.txt && git -c user.name=Test -c user.email=test@example.invalid stash");
    let forgetful = vec![stash, done(), shell("git stash pop"), done()];
    let model = Model::script([("planner", vec![plan, done()]), ("a", forgetful), ("b", vec![done()])]);
    let ran = project.run(&model, AUTO).exits(0);
    assert_has(&model.last_of("a").results()[1], "git stash pop");
    assert_eq!(project.read("a.txt"), "two\n");
    assert_lacks(&ran.warnings(), "stash");
}

#[test]
fn gui_commands_inside_a_run_have_its_permissions_whatever_their_flags() {
    let mut desk = crate::desktop::Desk::new();
    desk.open(&crate::desktop::app("awkward.py log"), "awkward", "Ready");
    let click = |flags: &[&str]| {
        let line =
            format!("'{EXECUTABLE}' gui click Count --app awkward --permissions full --allow-app awkward");
        let model = Model::coder([shell(&line), done()]);
        let mut command = desk.project.command_with(&model, &["run", "Do the task", "--agent", "coder"]);
        desk.project.start(command.args(flags)).wait();
        model.last_of("coder").results().remove(0)
    };
    desk.project.settings("permissions: {allow: [shell]}");
    assert_has(&click(&["--permissions", "ask", "--allow-app", "awkward"]), "the mode is `ask`");
    assert_has(&click(&["--permissions", "full"]), "not among the allowed applications");
    assert_has(&click(&["--permissions", "full", "--allow-app", "awkward"]), "[exit code 0]");
    wait_until("the application has had the click", || {
        desk.project.has("log") && desk.project.read("log").ends_with('\n')
    });
    assert_eq!(desk.project.read("log"), "Count\n");
}

#[test]
fn show_says_who_allowed_each_call_and_what_came_of_it() {
    let project = Project::new(&[]);
    project.settings("permissions: {allow: ['shell(git config *)'], deny: ['shell(git push *)']}");
    attempt(&project, AUTO, ["git config a.b c", "touch x; exit 7", "git push"].map(shell));
    let shown = project.crewhand(&["show"]).exits(0).stdout;
    for part in [
        "coder",
        "git config a.b c",
        "rule shell(git config *)",
        "mode auto",
        "exit code 7",
        "`shell(git push *)` denies",
    ] {
        assert_has(&shown, part);
    }
}

#[test]
fn a_bad_rule_stops_the_run_before_it_starts() {
    let project = Project::new(&[]);
    let model = Model::coder([done()]);
    for (settings, cause) in [
        ("permissions: {deny: ['shell(git push']}", "closing bracket"),
        ("permissions: {deny: ['Bash(rm *)']}", "called `shell`"),
        ("permissions: {deny: ['shel(rm *)']}", "would match nothing"),
        ("permissions: {ask: ['db__query(DROP *)']}", "would match nothing"),
        ("permissions: {mode: automatic}", "`read-only`, `ask`, `auto`, `full`"),
        ("permissions: {ask_timeout: soon}", "ask_timeout"),
    ] {
        project.settings(settings);
        assert_has(&project.run_coder(&model, &[]).exits(2).stderr, cause);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn escape_sequences_reach_no_terminal_or_log() {
    let project = Project::new(&[]);
    let steer = "\x1b]0;title\x07\x1b[2J\u{9b}2J";
    let model =
        Model::coder([shell(&format!("echo '{steer}'; exit 1")), write(steer, ""), finish("success", steer)]);
    let args = ["run", "Do the task", "--agent", "coder", "--permissions", "full", "-v"];
    let ran = project.start(&mut project.command_with(&model, &args)).wait().exits(0);
    let shown = project.crewhand(&["show"]).exits(0);
    for text in [ran.stdout, ran.stderr, shown.stdout] {
        assert_has(&text, "title");
        assert!(!text.contains(['\x1b', '\x07', '\u{9b}']), "{text:?}");
    }
}

#[test]
fn a_mode_in_capitals_and_a_rule_as_other_agents_write_it_both_hold() {
    let project = Project::new(&[]);
    let model = Model::coder([shell("touch x"), shell("mkdir y"), done()]);
    project.settings("permissions: {mode: AUTO, deny: ['shell(touch:*)']}\ngui: {desktop: OFF}");
    project.start(&mut project.command_with(&model, &["run", "Do the task", "--agent", "coder"])).wait();
    assert!(!project.has("x") && project.has("y"));
}

#[test]
fn a_refusal_says_when_it_rests_on_a_cd_that_may_fail() {
    let project = Project::new(&[("src/a", "")]);
    let (_, told) =
        attempt(&project, &["--permissions", "ask"], ["cd src && touch ../a", "touch ../a"].map(shell));
    assert_has(&told[0], "a `cd` may fail");
    assert_lacks(&told[1], "a `cd` may fail");
}

#[test]
fn a_run_whose_only_action_was_denied_is_blocked() {
    let project = Project::new(&[]);
    project.settings("permissions: {deny: [write]}");
    attempt(&project, &[], [write("x", "")]).0.exits(5);
}
