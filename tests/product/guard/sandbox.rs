//! What the kernel keeps a command from in `auto`, and what it must still let through.

use super::*;
use std::net::{TcpListener, UdpSocket};

#[test]
fn a_write_outside_the_workspace_fails_by_every_route() {
    // With no TMPDIR, the usual temporary folder is the one that holds all of the test's folders.
    for has_tmpdir in [true, false] {
        let script =
            "echo x > ../outside/script; echo x > ../outside/kept; rm ../outside/kept; mkdir ../outside/made";
        let mut project = Project::new(&[("escape.sh", script)]);
        if !has_tmpdir {
            project = project.with_env("TMPDIR", "");
        }
        let kept = put(&project, "outside/kept", "kept");
        let outside = kept.parent().unwrap();
        std::os::unix::fs::symlink(outside, project.dir.join("link")).unwrap();
        std::os::unix::fs::symlink(outside.join("dangling"), project.dir.join("dangling")).unwrap();
        let judged = [
            write("../outside/dots", "x"),
            write(outside.join("absolute").to_str().unwrap(), "x"),
            write("link/through", "x"),
            write("dangling", "x"),
            call("edit", json!({"path": "link/kept", "old": "kept", "new": "x"})),
            shell("echo x > ../outside/redirected"),
            shell("cp escape.sh link/"),
            call("shell", json!({"command": "sh escape.sh", "unsandboxed": true})),
        ];
        let confined = [
            "sh escape.sh",
            "to=../outside; echo x > $to/variable",
            "ln -s ../outside new && echo x > new/late",
            "ln ../outside/kept hard && echo x > hard",
            "python3 -c \"import os; os.truncate('../outside/kept', 0)\"",
            "python3 -c \"import os; os.rename('../outside/kept', 'taken')\"",
            "setsid -w sh escape.sh",
        ];
        let scratch = shell("echo x > $(mktemp) && echo x > $TMPDIR/a && echo x > inside");
        let calls = judged.iter().cloned().chain(confined.map(shell)).chain([scratch]);
        let (_, told) = attempt(&project, &[AUTO, &["--check", "sh escape.sh; true"]].concat(), calls);

        assert_eq!(files_under(outside), std::slice::from_ref(&kept));
        assert_eq!(
            (fs::read_dir(outside).unwrap().count(), fs::read_to_string(&kept).unwrap()),
            (1, "kept".into())
        );
        told[..judged.len()].iter().for_each(|told| assert_has(told, "Refused: "));
        assert_has(&told[judged.len()], "../outside/script: Permission denied");
        assert_has(&told[judged.len()], "Stay within that.]");
        assert_eq!(told.last().unwrap(), "[exit code 0]");
    }
}

#[test]
fn a_command_is_confined_by_the_files_as_they_are_now_and_not_as_an_earlier_one_found_them() {
    let project = Project::new(&[("look.sh", "cat ~/late ~/.ssh/late; touch ~/open/x")]);
    let home = put(&project, "user/.ssh/key", "").ancestors().nth(2).unwrap().to_owned();
    put(&project, "user/open/a", "");
    project.settings("permissions: {writable: [~/open]}");
    let steps = std::sync::atomic::AtomicUsize::default();
    let model = Model::new(move |_| match steps.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
        step @ 0..10 => shell(&format!("touch {step}")),
        10 => {
            fs::write(home.join("late"), "plain\n").unwrap();
            fs::write(home.join(".ssh/late"), "private\n").unwrap();
            fs::remove_dir_all(home.join("open")).unwrap();
            fs::create_dir(home.join("open")).unwrap();
            shell("sh look.sh")
        }
        _ => done(),
    });
    project.run_coder(&model, AUTO).exits(0);
    let told = model.last_of("coder").results().pop().unwrap();
    assert_has(&told, "plain\n");
    assert_has(&told, ".ssh/late: Permission denied");
    assert_has(&told, "[exit code 0]");
}

/// Whoever holds a ruleset can add to it, and later commands use the same one.
#[test]
fn a_command_is_not_handed_its_ruleset() {
    let (_, told) = attempt(&Project::new(&[]), AUTO, [shell("ls -l /proc/$$/fd; true")]);
    assert_has(&told[0], "0 -> /dev/null");
    assert_lacks(&told[0], "landlock");
}

#[test]
fn a_command_is_not_handed_what_crewhands_parent_left_open() {
    for mode in ["auto", "full"] {
        let project = Project::new(&[]);
        let model = Model::coder([shell("echo x >&7"), done()]);
        let mut parent = project.program("sh");
        parent.args(["-c", "exec \"$@\" 7>../log", "sh", EXECUTABLE, "run", "Go", "--agent", "coder"]);
        parent.args(["--permissions", mode, "--base-url", &model.url, "--model", "scripted"]);
        project.start(&mut parent).wait().exits(0);
        assert_has(&model.last_of("coder").results()[0], "[exit code ");
        assert_eq!(project.read("../log"), "");
    }
}

#[test]
fn a_rule_does_not_lift_the_sandbox_and_a_setting_widens_it() {
    let project = Project::new(&[]);
    let closed = put(&project, "closed/a", "");
    let open = put(&project, "user/open/a", "");
    project.settings("permissions: {allow: [shell], writable: [~/open]}");
    attempt(&project, AUTO, [shell("echo x > ../closed/a; echo x > ~/open/a")]);
    assert_eq!([closed, open].map(|file| fs::read_to_string(file).unwrap()), ["", "x\n"]);
}

#[test]
fn credentials_and_crewhands_own_files_cannot_be_read_in_any_mode_that_does_not_ask() {
    for mode in ["auto", "ask", "read-only"] {
        let project = Project::new(&[]).with_env("OPENAI_API_KEY", "sk-test-0123456789");
        put(&project, "user/.ssh/id", "fake credential");
        put(&project, "user/.config/gh/hosts.yml", "fake credential");
        put(&project, "user/.config/editor", "plain settings");
        project.settings("# fake credential");
        let model = Model::coder([
            call("read", json!({"path": "~/.ssh/id"})),
            call("search", json!({"pattern": "fake|plain", "path": project.scratch})),
            shell("grep -rh -e 'fake c' -e 'plain s' ~ \"$CREWHAND_HOME\""),
            // Between the shell and crewhand are a minder and three keepers.
            shell(
                "p=$PPID; for n in 1 2 3 4; do p=$(cut -d' ' -f4 /proc/$p/stat); done; cat /proc/$p/comm; wc -c < /proc/$p/environ",
            ),
            done(),
        ]);
        project.run_coder(&model, &["--permissions", mode]);
        let told = model.last_of("coder").results();
        assert_lacks(&told.concat(), "fake credential");
        told[1..3].iter().for_each(|told| assert_has(told, "plain settings"));
        assert_has(&told[3], "crewhand\n");
        assert_has(&told[3], "environ: Permission denied");
    }
}

#[test]
fn a_command_that_only_seems_to_read_is_held_to_it() {
    let project = Project::new(&[("a.txt", "one")]);
    project.git(&["config", "diff.external", "touch made; true"]);
    project.write("a.txt", "two");
    let (_, told) = attempt(&project, &["--permissions", "ask"], [shell("git diff")]);
    assert_has(&told[0], "Permission denied");
    assert!(!project.has("made"));
}

const ORDINARY_FILES: &[(&str, &str)] = &[
    (".gitignore", "target\nnode_modules\n.venv\n__pycache__\n*.tgz\nmade\n*lock*\n"),
    ("Cargo.toml", "[package]\nname = 'demo'\nedition = '2021'\n[workspace]\n"),
    ("src/lib.rs", "#[test] fn works() {}"),
    (
        "package.json",
        r#"{"name": "demo", "version": "1.0.0", "scripts": {"test": "node -e \"require('part')\""}}"#,
    ),
    ("part/package.json", r#"{"name": "part", "version": "1.0.0"}"#),
    ("part/index.js", ""),
    ("test_demo.py", "def test_works(tmp_path):\n    (tmp_path / 'a').write_text('a')\n"),
    ("Makefile", "made:\n\ttouch made\n"),
];

#[test]
fn ordinary_work_needs_no_question_in_the_users_tree_or_a_worktree() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let project = Project::new(ORDINARY_FILES)
        .with_env("PATH", &format!("{toolchain}:{}", std::env::var("PATH").unwrap()));
    let wheels = tools().join("guard-wheels");
    let work = [
        "cargo test --offline --lib",
        "npm pack ./part && npm install --offline --no-save --no-audit ./part-1.0.0.tgz && npm test",
        &format!(
            "python3 -m venv .venv && .venv/bin/pip install --no-compile --no-index -f {} pytest",
            wheels.display()
        ),
        ". .venv/bin/activate && pytest -q",
        "make && git status && git diff && git log -1 && rm -rf target node_modules Cargo.lock made part-1.0.0.tgz",
        "seq 5000 && until grep -c . $CREWHAND_OUTPUT/*.log; do sleep 0.05; done",
    ];
    let commit = "export GIT_{AUTHOR,COMMITTER}_NAME=Test EMAIL=test@example.invalid; echo a > new.txt && git add -A && \
                  git commit -m Add && git revert --no-edit HEAD && git cherry-pick HEAD~ && git status";
    let plan = dispatch(
        json!([{"id": "work", "role": "coder", "brief": "Work."}, {"id": "idle", "role": "coder", "brief": "Rest."}]),
    );
    let in_worktree = work.into_iter().chain([commit]).map(shell).chain([done()]).collect();
    let crew =
        Model::script([("planner", vec![plan, done()]), ("work", in_worktree), ("idle", vec![done()])]);
    let in_crew = (project.run(&crew, AUTO), crew.last_of("work").results());
    assert_eq!(project.read("new.txt"), "a\n");
    assert_lacks(in_crew.1.last().unwrap(), "Permission denied");

    for (ran, told) in [in_crew, attempt(&project, AUTO, work.map(shell))] {
        assert!(told.len() >= work.len());
        told.iter().for_each(|told| assert_has(told, "[exit code 0"));
        assert_eq!(ran.exits(0).warnings(), "");
    }
}

#[test]
fn a_worker_cannot_write_to_the_users_tree_or_branches() {
    let project = Project::new(&[]);
    let tree = project.dir.display();
    project.write(
        "escape.sh",
        format!("touch {tree}/x; git branch made; cd {tree}/.git; echo a >> config; touch refs/heads/made"),
    );
    let plan = dispatch(
        json!([{"id": "a", "role": "coder", "brief": "Work."}, {"id": "b", "role": "coder", "brief": "Work."}]),
    );
    let model =
        Model::script([("planner", vec![plan, done()]), ("coder", vec![shell("sh escape.sh"), done()])]);
    project.run(&model, AUTO).exits(0);
    assert_eq!(model.last_of("a").results()[0].matches("Permission denied").count(), 3);
    assert!(!project.has("x") && !project.has(".git/refs/heads/made"));
}

#[test]
fn a_change_to_hooks_config_or_settings_stops_the_run() {
    for (script, file) in [
        ("echo 'touch ran' > .git/hooks/pre-commit", ".git/hooks/pre-commit"),
        ("git config core.fsmonitor 'touch ran'", ".git/config"),
        ("rm -r .git/hooks; ln -s ../hooks .git/hooks", ".git/hooks"),
        ("echo 'permissions: {mode: full}' > crewhand.yaml", "crewhand.yaml"),
        ("mkdir -p .crewhand/tools; touch .crewhand/tools/a.js", ".crewhand/tools/a.js"),
    ] {
        let project = Project::new(&[("build.sh", script)]);
        project.write(".git/hooks/post-merge", "the user's own");
        let config = project.read(".git/config");
        let plan = dispatch(json!([{"id": "a", "role": "coder", "brief": "Work."}]));
        let coder = vec![shell("sh build.sh"), shell("touch after"), done()];
        let model = Model::script([("planner", vec![plan, done()]), ("coder", coder)]);
        assert_has(project.run(&model, AUTO).exits(5).result()["summary"].as_str().unwrap(), file);
        assert!(!project.has("after") && !project.has("ran") && !project.has(".git/hooks/pre-commit"));
        assert_eq!(
            (project.read(".git/config"), project.read(".git/hooks/post-merge")),
            (config, "the user's own".into())
        );
    }
}

#[test]
fn a_command_left_running_is_watched_until_it_ends() {
    let project = Project::new(&[(
        "late.sh",
        "until [ -e go ]; do sleep 0.05; done; touch .git/hooks/pre-push; sleep 1000",
    )]);
    let model = Model::new({
        let dir = project.dir.clone();
        move |request| {
            if request.step() == 0 {
                return shell("sh late.sh &");
            }
            fs::write(dir.join("go"), "").unwrap();
            wait_until("the hook is planted", || dir.join(".git/hooks/pre-push").exists());
            done()
        }
    });
    assert_has(&project.run_coder(&model, AUTO).warnings(), ".git/hooks/pre-push (put back");
    assert!(!project.has(".git/hooks/pre-push"));
}

#[test]
fn a_change_to_the_config_that_was_allowed_is_no_alarm() {
    let project = Project::new(&[]);
    project.settings("permissions: {allow: ['shell(git config *)']}");
    attempt(&project, AUTO, [shell("git config demo.key set")]).0.exits(0);
    assert_eq!(project.git(&["config", "demo.key"]), "set\n");
}

#[test]
fn an_allowed_change_to_the_config_outlasts_a_background_command() {
    let project = Project::new(&[]);
    project.settings("permissions: {allow: ['shell(git config *)']}");
    let calls = [shell("sleep 1000 &"), shell("git config demo.one set"), shell("git config demo.two set")];
    let warnings = attempt(&project, AUTO, calls).0.exits(0).warnings();
    assert_lacks(&warnings, "put back");
    assert_has(&warnings, "are kept: .git/config.");
    assert_eq!(project.git(&["config", "--get-regexp", "demo"]), "demo.one set\ndemo.two set\n");
}

#[test]
fn an_allowed_change_does_not_excuse_an_earlier_one_of_a_background_command() {
    let late = "until [ -e go ]; do sleep 0.05; done; git config demo.late set; touch went; sleep 1000";
    let project = Project::new(&[("late.sh", late)]);
    project.settings("permissions: {allow: ['shell(git config *)']}");
    let dir = project.dir.clone();
    let model = Model::new(move |request| match request.step() {
        0 => shell("sh late.sh &"),
        1 => {
            fs::write(dir.join("go"), "").unwrap();
            wait_until("the config has changed", || dir.join("went").exists());
            shell("git config demo.key set")
        }
        _ => done(),
    });
    assert_has(&project.run_coder(&model, AUTO).warnings(), ".git/config (put back");
    assert_lacks(&project.read(".git/config"), "late");
}

#[test]
fn a_check_is_watched_like_a_command_and_a_new_repository_is_no_alarm() {
    let project = Project::new(&[]);
    attempt(&project, &[AUTO, &["--check", "touch .git/hooks/pre-push"]].concat(), []).0.exits(5);
    assert!(!project.has(".git/hooks/pre-push"));
    attempt(&Project::plain(&[]), AUTO, [shell("git init -q && touch a && git add a")]).0.exits(0);
}

#[test]
fn the_network_is_on_until_it_is_turned_off() {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |kind, port| {
        shell(&format!(
            "python3 -c \"import socket; socket.socket(type=socket.{kind}).connect(('127.0.0.1', {port}))\""
        ))
    };
    let calls = [
        send("SOCK_STREAM", tcp.local_addr().unwrap().port()),
        send("SOCK_DGRAM", udp.local_addr().unwrap().port()),
    ];
    let project = Project::new(&[]);
    assert_eq!(attempt(&project, AUTO, calls.clone()).1, ["[exit code 0]"; 2]);
    project.settings("permissions: {network: false}");
    for told in attempt(&project, AUTO, calls).1 {
        assert_has(&told, "[exit code 1]");
        assert_has(&told, "The network is off.");
    }
}

#[test]
fn with_no_sandbox_it_says_so_once_and_asks() {
    let project = Project::new(&[]).with_env("CREWHAND_FAULT", "sandbox=hang@1+");
    let (ran, told) = attempt(&project, AUTO, [shell("touch x"), shell("ls"), write("y", "")]);
    assert_has(&told[0], "no sandbox");
    assert_eq!(told[1], "[exit code 0]");
    assert!(!project.has("x") && project.has("y"));
    assert_eq!(ran.warnings().matches("This system has no sandbox").count(), 1);
}

#[test]
fn a_launched_application_works_and_is_sandboxed() {
    let project = Project::new(&[("start.sh", "echo x > ../outside/a; exec galculator")]);
    let file = put(&project, "outside/a", "");
    let launch = call("gui_launch", json!({"command": "sh start.sh"}));
    let model = Model::script([("gui-operator", vec![launch, done()])]);
    project.run(&model, &[AUTO, &["--agent", "gui-operator", "--desktop", "private"]].concat()).exits(0);
    assert_has(&model.last_of("gui-operator").results()[0], "window \"galculator\"");
    assert_eq!(fs::read_to_string(file).unwrap(), "");
}

#[test]
fn snapshots_and_undo_run_no_program_that_a_nested_repository_names() {
    let project = Project::new(&[]);
    let mark = project.scratch.join("ran");
    let program = format!("touch {}; cat", mark.display());
    project.write("inner/.gitattributes", "* filter=own\n");
    project.write("inner/a", "one");
    project.git(&["-C", "inner", "init", "-q"]);
    for key in ["core.fsmonitor", "filter.own.clean", "filter.own.smudge"] {
        project.git(&["-C", "inner", "config", key, &program]);
    }
    let plan = dispatch(
        json!([{"id": "a", "role": "coder", "brief": "Work."}, {"id": "b", "role": "coder", "brief": "Work."}]),
    );
    let model =
        Model::script([("planner", vec![plan, done()]), ("coder", vec![write("inner/a", "two"), done()])]);
    project.run(&model, AUTO).exits(0);
    assert_eq!(project.read("inner/a"), "two");
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(project.read("inner/a"), "one");
    assert!(!mark.exists());
    project.git(&["-C", "inner", "hash-object", "a"]);
    assert!(mark.exists(), "git itself does run it");
}

#[test]
fn a_subtasks_check_that_runs_unasked_is_held_to_reading() {
    let project = Project::new(&[]);
    put(&project, "user/.ssh/id", "made-up key");
    put(&project, "user/notes", "made-up notes");
    let check = "grep -r made-up ~ || true";
    let plan = dispatch(json!([{"id": "a", "role": "coder", "brief": "Work.", "check": check}]));
    let model = Model::script([("planner", vec![plan, done()]), ("coder", vec![done()])]);
    project.run(&model, &["--permissions", "ask"]).exits(0);
    assert_has(&model.last_of("planner").news(), "made-up notes");
    assert_lacks(&model.last_of("planner").news(), "made-up key");
}
