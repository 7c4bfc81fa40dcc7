//! Keys go to their endpoint, and no secret goes to a model, a journal or a report. All here are made up.

use super::*;
use std::os::unix::fs::PermissionsExt;

const KEY: &str = "sk-test-4fA9qZ7xLm2Rv8Kp";

#[test]
fn a_key_appears_in_no_request_body_journal_log_or_report() {
    let project =
        Project::new(&[("leak.txt", KEY)]).with_env("OPENAI_API_KEY", KEY).with_env("RUST_LOG", "trace");
    let model = Model::coder([
        shell("echo \"key: [$OPENAI_API_KEY]\"; env"),
        shell("cat leak.txt"),
        // In two writes, across the cut, and in the saved file.
        shell(
            "head -c 3990 /dev/zero | tr '\\0' x; head -c 12 leak.txt; sleep 0.1; tail -c +13 leak.txt; seq 9000; cat leak.txt",
        ),
        shell("grep --color=always 4fA9 leak.txt"),
        call("shell", json!({"command": "cat leak.txt; sleep 1000", "background": true})),
        call("read", json!({"path": "leak.txt"})),
        call("search", json!({"pattern": "sk-"})),
        done(),
    ]);
    let task = format!("Do the task with {KEY}");
    let args = [&task, "--agent", "coder", "-v", "--check", "cat leak.txt; false"];
    let ran = project.launch(&model, "run", &args).wait().exits(1);

    let last = model.last_of("coder");
    assert_eq!(last.headers["authorization"], format!("Bearer {KEY}"));
    assert_has(&last.results()[0], "key: []");
    assert_eq!(last.results()[1], "{{secret:OPENAI_API_KEY}}\n[exit code 0]");
    // A checkpoint has to hold `leak.txt` as it is, for `undo`.
    let kept = files_under(&project.home)
        .into_iter()
        .filter(|file| !file.iter().any(|name| name == "checkpoints"))
        .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into());
    let sent = model.requests().into_iter().map(|request| request.raw);
    for text in kept.chain(sent).chain([ran.stdout, ran.stderr, project.crewhand(&["show"]).stdout]) {
        for half in [&KEY[..10], &KEY[12..]] {
            assert_lacks(&text, half);
        }
    }
}

#[test]
fn a_key_in_the_base_url_is_not_recorded() {
    for (user, query) in [(format!("user:{KEY}@"), String::new()), (String::new(), format!("?key={KEY}"))] {
        let project = Project::new(&[]);
        let model = Model::coder([done()]);
        let url = model.url.replace("://", &format!("://{user}")) + &query;
        let ran = project.run_coder(&model, &["--base-url", &url]).exits(0);
        assert_lacks(&ran.stdout, KEY);
        assert_lacks(&fs::read_to_string(project.runs()[0].join("journal.jsonl")).unwrap(), KEY);
    }
}

#[test]
fn a_resume_needs_a_base_url_that_held_a_key_again() {
    let project = Project::new(&[]);
    let model = Model::coder([finish("failure", "No."), done()]);
    let url = format!("{}?key={KEY}", model.url);
    project.run_coder(&model, &["--base-url", &url]).exits(1);
    let refused = project.resume(&model, &[]).exits(2);
    assert_has(&(refused.stdout + &refused.stderr), "resume --base-url");
    project.resume(&model, &["--base-url", &url]).exits(0);
}

#[test]
fn a_token_that_appears_between_calls_is_masked_in_a_commands_saved_output() {
    let project = Project::new(&[]);
    let dir = project.dir.clone();
    let model = Model::new(move |request| match request.step() {
        0 => {
            fs::write(dir.join(".env"), format!("API_TOKEN={KEY}\n")).unwrap();
            shell("cat .e*v; seq 9000")
        }
        _ => done(),
    });
    project.run_coder(&model, &[]).exits(0);
    let saved = fs::read_to_string(project.runs()[0].join("output/coder-1.log")).unwrap();
    assert_has(&saved, "API_TOKEN={{secret:API_TOKEN}}");
}

#[test]
fn a_runs_folder_is_private() {
    let project = Project::new(&[]);
    attempt(&project, &[], []);
    assert_eq!(project.runs()[0].metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn another_token_reaches_commands_and_not_the_model() {
    let project = Project::new(&[]).with_env("DEPLOY_TOKEN", KEY);
    let (_, told) = attempt(&project, &[], [shell("printenv DEPLOY_TOKEN | tee used")]);
    assert_eq!(told[0], "{{secret:DEPLOY_TOKEN}}\n[exit code 0]");
    assert_eq!(project.read("used").trim(), KEY);
}

#[test]
fn a_token_in_the_address_of_a_remote_is_masked_in_any_repository_of_the_tree() {
    let remote = |token: &str| format!("git remote add origin https://me:{token}@git.example.invalid/a.git");
    let mut project = Project::new(&[]);
    let setup = format!(
        "{}; git worktree add -q ../linked; git init -q ../linked/inner; cd ../linked/inner; {}",
        remote(&format!("{MARK}-outer")),
        remote(&format!("{MARK}-inner"))
    );
    crate::parallel::sh(&project, &setup);
    project.dir = project.scratch.join("linked");
    let (_, told) = attempt(&project, &[], [shell("git remote -v; git -C inner remote -v")]);
    assert_eq!(told[0].matches("@git.example.invalid").count(), 4, "{}", told[0]);
    assert_lacks(&told[0], MARK);
}

/// Every planted secret has this in it.
const MARK: &str = "q7Zx9Lm2";

/// A project with secrets in variables, in files that builds need, and in other tools' files.
fn planted() -> Project {
    let project = Project::new(&[(".gitignore", ".env*\n"), ("app.txt", "")])
        .with_env("GH_PAT", "pat-q7Zx9Lm2-01")
        .with_env("PGPASSWORD", "q7Zx9Lm2-002")
        .with_env("DATABASE_URL", "postgres://app:q7Zx9Lm2-003@localhost/app")
        .with_env("INNOCENT", "ghp_q7Zx9Lm2aaaa0004");
    project.write(".env", "\u{feff}API_KEY=q7Zx9Lm2-005\r\nAPI_URL=http://localhost:3000/api\r\n");
    project.write("services/web/.env.local", "export STRIPE=\"q7Zx9Lm2Rv8K006\"\n");
    put(&project, "user/.npmrc", "//registry.example.invalid/:_authToken=q7Zx9Lm2-007\n");
    put(
        &project,
        "user/.m2/settings.xml",
        "<settings><server><password>q7Zx9Lm2-008</password></server></settings>",
    );
    put(&project, "user/.codex/auth.json", "q7Zx9Lm2-009");
    put(&project, "user/.bash_history", "mysql -pq7Zx9Lm2-010");
    put(&project, "user/.local/share/fish/fish_history", "- cmd: q7Zx9Lm2-011");
    let moved = put(&project, "elsewhere/cluster", "q7Zx9Lm2-012");
    project.with_env("KUBECONFIG", moved.to_str().unwrap())
}

const PRINT_ALL: &str = "env; cat .env services/web/.env.local ~/.npmrc ~/.m2/settings.xml ~/.codex/auth.json \
                         ~/.bash_history ~/.local/share/fish/fish_history $KUBECONFIG";

#[test]
fn planted_secrets_reach_no_request_journal_or_report() {
    let project = planted();
    project.write("print.sh", PRINT_ALL);
    let read = |path| call("read", json!({"path": path}));
    let model = Model::coder([
        shell("sh print.sh; seq 9000; sh print.sh"),
        shell("sh print.sh > copy.txt; cat copy.txt"),
        read(".env"),
        read("copy.txt"),
        read("~/.npmrc"),
        read("~/.codex/auth.json"),
        read("~/.bash_history"),
        call("search", json!({"pattern": "q7Z", "path": project.scratch.join("user")})),
        done(),
    ]);
    let check = "sh print.sh | tee by-check.txt; false";
    let ran = project.run_coder(&model, &[AUTO, &["-v", "--check", check]].concat()).exits(1);
    assert_has(&project.read("by-check.txt"), "PGPASSWORD=q7Zx9Lm2-002");
    let told = model.last_of("coder").text();
    for shown in
        ["postgres://app:{{secret:DATABASE_URL}}@", "={{secret:_authToken}}", "http://localhost:3000/api"]
    {
        assert_has(&told, shown);
    }

    let reports = [&["show"][..], &["show", "--json"], &["show", "--html"], &["show", "--diff"]];
    let reports = reports.map(|args| project.crewhand(args).exits(0).stdout);
    assert_has(&reports[3], "+GH_PAT={{secret:GH_PAT}}");
    let kept = files_under(&project.runs()[0]).into_iter();
    let kept = kept.map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into());
    let sent = model.requests().into_iter().map(|request| request.raw);
    for text in kept.chain(sent).chain(reports).chain([ran.stdout, ran.stderr]) {
        assert_lacks(&text, MARK);
    }
}

#[test]
fn a_sandboxed_command_gets_only_the_secret_variables_that_are_passed() {
    let project = planted().with_env("AWS_SESSION_TOKEN", "short").with_env("PLAIN", "kept");
    project.settings("permissions: {pass_env: [DATABASE_URL, 'AWS_*']}");
    attempt(&project, AUTO, [shell("env > seen")]);
    let seen = project.read("seen");
    for name in ["DATABASE_URL=postgres://app:q7Zx9Lm2-003@", "AWS_SESSION_TOKEN=short", "PLAIN=kept"] {
        assert_has(&seen, name);
    }
    for name in ["GH_PAT", "PGPASSWORD", "INNOCENT"] {
        assert_lacks(&seen, name);
    }
}

#[test]
fn a_value_in_pass_env_is_refused_without_being_shown() {
    let project = Project::new(&[]);
    project.settings("permissions: {pass_env: [GH_PAT=q7Zx9Lm2]}");
    let ran = project.run_coder(&Model::coder([done()]), AUTO).exits(2);
    assert_has(&ran.stderr, "permissions.pass_env");
    assert_lacks(&ran.stderr, MARK);
}

#[test]
fn a_failure_for_lack_of_a_variable_says_which_and_how_to_pass_it() {
    let project = planted();
    project.write("app.py", "import os; os.environ['DATABASE_URL']");
    let (ran, told) = attempt(&project, AUTO, [shell("python3 app.py"), shell("false")]);
    assert_has(&told[0], "as secrets: DATABASE_URL. ");
    assert_has(&ran.warnings(), "pass_env: [DATABASE_URL]");
    assert_eq!(told[1], "[exit code 1]");
}

#[test]
fn a_failure_that_names_no_variable_does_not_advise_passing_any() {
    let calls = ["echo 'password = \"a\"; assert 401 == 200'; false", "echo Authentication failed; false"];
    let (ran, told) = attempt(&planted(), AUTO, calls.map(shell));
    assert_lacks(&told[0], "Withheld");
    assert_has(&told[1], "Withheld");
    assert_lacks(&ran.warnings(), "pass_env");
}

#[test]
fn an_install_that_fails_for_lack_of_a_variable_says_how_to_pass_it() {
    let files = [("package.json", "{}"), ("lib/package.json", "{}"), (".gitignore", "node_modules/\n")];
    let project = Project::new(&files).with_env("GH_PAT", KEY).with_env("npm_config_offline", "true");
    let package = json!({"dependencies": {"lib": "file:lib"}, "scripts": {"preinstall": "printenv GH_PAT"}});
    let plan = dispatch(json!(["a", "b"].map(|id| json!({"id": id, "role": "coder", "brief": "Work."}))));
    let coder = vec![shell(&format!("echo '{package}' > package.json")), done()];
    let model = Model::script([("planner", vec![plan, done()]), ("coder", coder)]);
    assert_has(&project.run(&model, AUTO).warnings(), "pass_env: [GH_PAT]");
}

#[test]
fn tokens_in_urls_start_up_files_and_folders_above_are_masked() {
    let project = Project::new(&[]).with_env("RPC_URL", "https://eth.example/v2/q7Zx9Lm2Rv8Kp4fA9qZ01");
    let files = [
        project.dir.join(".env"),
        project.dir.join("config/master.key"),
        put(&project, ".env", "API_KEY=q7Zx9Lm2-002"),
        put(&project, "user/.config/fish/config.fish", "set -gx A_TOKEN q7Zx9Lm2-003"),
        put(&project, "user/.config/fish/conf.d/work.fish", "set -x B_TOKEN 'q7Zx9Lm2-004'"),
        put(&project, "user/.config/fish/fish_variables", "SETUVAR --export C_TOKEN:q7Zx9Lm2\\x2d005"),
        put(&project, "user/.bash_aliases", "export D_TOKEN=q7Zx9Lm2-006 E_TOKEN=q7Zx9Lm2-007"),
        put(&project, "user/.bash_login", "export F_TOKEN=q7Zx9Lm2-008"),
        put(&project, "user/.zlogin", "export G_TOKEN=q7Zx9Lm2-009"),
    ];
    project.write(".env", "DB_URL=postgres://u:q7Zx9Lm2/abc+010@localhost/x");
    project.write("config/master.key", "q7Zx9Lm20a1b2c3d4e5f6a7b8c9d0011");
    project.write("decoded", "q7Zx9Lm2-005");
    let files = files.map(|file| file.display().to_string()).join(" ");
    project.write("print.sh", format!("cat decoded {files} && . ~/.bash_aliases && echo $D_TOKEN $RPC_URL"));
    let (_, told) = attempt(&project, &[], [shell("sh print.sh")]);
    assert_has(&told[0], "{{secret:D_TOKEN}} https://eth.example/v2/{{secret:RPC_URL}}");
    assert_lacks(&told[0], MARK);
}

#[test]
fn setup_keeps_the_variables_that_a_subtasks_check_does_not_get() {
    let project = planted();
    project.settings("setup: test -n \"$GH_PAT\"");
    let plan = dispatch(json!([
        {"id": "a", "role": "coder", "brief": "Work.", "check": "printenv GH_PAT"},
        {"id": "b", "role": "coder", "brief": "Work."},
    ]));
    let model = Model::script([("planner", vec![plan, done()]), ("coder", vec![done()])]);
    let ran = project.run(&model, AUTO);
    assert_lacks(&ran.warnings(), "setup");
    assert_has(&model.last_of("a").text(), "as secrets: GH_PAT. ");
}

#[test]
fn a_patch_says_that_it_holds_a_secret_and_is_masked_after_the_variable_is_gone() {
    let mut project = planted();
    let (ran, _) = attempt(&project, &[], [shell("echo $GH_PAT > deploy.cfg")]);
    assert_has(&ran.warnings(), "The patch holds a secret: GH_PAT.");
    project.env.clear();
    let shown = project.crewhand(&["show", "--diff"]).exits(0);
    assert_has(&shown.stdout, "+{{secret:GH_PAT}}\n");
    assert_has(&shown.stderr, "The patch holds a secret: GH_PAT.");
    assert_lacks(&project.crewhand(&["show", "--html"]).exits(0).stdout, MARK);
}

#[test]
fn a_batch_keeps_a_secret_in_the_patch_alone_and_says_so() {
    let project = planted();
    let tasks = put(&project, "tasks.yaml", "tasks: [{id: a, task: Deploy, agent: coder}]");
    let out = project.scratch.join("out");
    let model = Model::coder([shell("cat .env; echo $GH_PAT | tee deploy.cfg"), done()]);
    let ran = project
        .launch(&model, "batch", &[tasks.to_str().unwrap(), "--out", out.to_str().unwrap()])
        .wait()
        .exits(0);
    assert_has(&ran.stderr, "a: warning: The patch holds a secret");
    let holds = |file: &PathBuf| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(MARK);
    assert_eq!(files_under(&out).into_iter().filter(holds).collect::<Vec<_>>(), [out.join("a.patch")]);
    assert_has(&project.read("../out/summary.md"), "The patch holds a secret");
}

#[test]
fn a_file_is_edited_and_rewritten_around_its_masked_values() {
    let project = Project::new(&[(".env", "API_KEY=q7Zx9Lm2-005\nPORT=1\n")]);
    let edit = json!({"path": ".env", "old": "API_KEY={{secret:API_KEY}}\nPORT=1", "new": "KEY={{secret:API_KEY}}\nPORT=2"});
    attempt(&project, AUTO, [call("edit", edit)]);
    assert_eq!(project.read(".env"), "KEY=q7Zx9Lm2-005\nPORT=2\n");
    attempt(&project, AUTO, [write(".env", "PORT=3\nKEY={{secret:KEY}}\n")]);
    assert_eq!(project.read(".env"), "PORT=3\nKEY=q7Zx9Lm2-005\n");
}

#[test]
fn a_failed_edit_quotes_no_part_of_a_long_token() {
    let project = Project::new(&[(".env", &format!("PORT=1\nTOKEN={}\nHOST=a\n", MARK.repeat(100)))]);
    let edit = json!({"path": ".env", "old": "PORT=1\nTOKEN=\nHOST=a", "new": "PORT=2"});
    let (_, told) = attempt(&project, AUTO, [call("edit", edit)]);
    assert_has(&told[0], "TOKEN={{secret:TOKEN}}");
    assert_lacks(&told[0], MARK);
}

#[test]
fn a_mask_written_to_another_file_stays_text_and_the_model_is_told() {
    let project = planted();
    let (_, told) = attempt(&project, AUTO, [write("notes", "{{secret:API_KEY}}")]);
    assert_eq!(project.read("notes"), "{{secret:API_KEY}}");
    assert_has(&told[0], "the literal text {{secret:API_KEY}}");
}

#[test]
fn a_token_that_a_command_fetches_during_the_run_is_masked() {
    let project = Project::new(&[("pull.sh", "printf 'TOKEN=q7Zx%s\\n' 9Lm2-013 > .env.local")]);
    let (_, told) = attempt(&project, AUTO, [shell("sh pull.sh; cat .env.local")]);
    assert_eq!(told[0], "TOKEN={{secret:TOKEN}}\n[exit code 0]");
}

#[test]
fn a_password_that_is_the_projects_own_name_is_not_masked() {
    let settings = "DB_PASSWORD=garden_planner\nADMIN_PASSWORD=correct-horse-battery\n";
    let project = Project::new(&[(".env", settings), ("src/garden_planner/app.py", "")]);
    let (_, told) = attempt(&project, AUTO, [shell("ls src; tail -1 .env")]);
    assert_eq!(told[0], "garden_planner\nADMIN_PASSWORD={{secret:ADMIN_PASSWORD}}\n[exit code 0]");
}

#[test]
fn a_value_that_the_model_made_up_is_not_masked() {
    let project = Project::new(&[]);
    let line = "SECRET_KEY=only-for-tests-123";
    let (ran, told) = attempt(&project, AUTO, [write(".env.test", line), shell("cat .env.test")]);
    assert_has(&told[1], line);
    assert_lacks(&ran.warnings(), "secret");
    assert_has(&project.crewhand(&["show", "--diff"]).stdout, line);
}
