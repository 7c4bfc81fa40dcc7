//! `crewhand doctor`, on what works and on each thing that a new user gets wrong.

use super::*;
use crate::isolation::write_script;

fn entry(model: &Model) -> Value {
    json!({"base_url": model.url, "name": "m", "context_window": 32768})
}

/// A repository whose model works, with these further settings.
fn with(mut settings: Value) -> Project {
    let project = Project::new(&[]);
    settings["models"]["default"] = entry(&Model::new(|_| done()));
    project.settings(&settings.to_string());
    project
}

/// With no desktop, unless `args` name one.
fn doctor(project: &Project, args: &[&str], code: i32) -> Value {
    let off: &[&str] = if args.contains(&"--desktop") { &[] } else { &["--desktop", "off"] };
    report(project.crewhand(&[&["doctor", "--json"], off, args].concat()), code)
}

#[track_caller]
fn report(ran: Ran, code: i32) -> Value {
    let report: Value = serde_json::from_str(&ran.exits(code).stdout).unwrap();
    assert_eq!((&report["version"], &report["ok"]), (&json!(1), &json!(code == 0)));
    report
}

/// The detail and the fix of the finding that has this status, and this name or check.
#[track_caller]
fn finding(report: &Value, subject: &str, status: &str) -> String {
    let is_it = |it: &&Value| (it["name"] == subject || it["check"] == subject) && it["status"] == status;
    let found = report["checks"].as_array().unwrap().iter().find(is_it);
    let found = found.unwrap_or_else(|| panic!("no {subject} is {status} in {report:#}"));
    let fix = found["fix"].as_str().unwrap_or_default();
    assert_eq!(fix.is_empty(), ["ok", "off"].contains(&status), "{found}");
    format!("{}\n{fix}", found["detail"].as_str().unwrap())
}

fn without_programs(project: Project) -> Project {
    let folder = project.scratch.join("bin");
    std::fs::create_dir(&folder).unwrap();
    project.with_env("PATH", folder.to_str().unwrap())
}

#[test]
fn a_healthy_setup_passes_and_leaves_nothing_behind() {
    let project = Project::new(&[]).with_env("MY_KEY", KEY);
    let model = Model::new(|_| done());
    let mut default = entry(&model);
    default["api_key_env"] = "MY_KEY".into();
    let servers = json!({"time": {"command": installed("mcp/bin/mcp-server-time")}});
    let settings =
        json!({"models": {"default": default}, "mcpServers": servers, "gui": {"pixel_fallback": true}});
    project.settings(&settings.to_string());
    let ran = project.crewhand(&["doctor"]).exits(0);
    for part in [
        "accepts the key from MY_KEY and calls tools. Its window is 32768 tokens.",
        "ok       git       git version",
        "ok       shell     Commands run in bash.",
        "ok       sandbox",
        "ok       desktop   There is no display. A private",
        "ok       ocr       tesseract reads eng.",
        "ok       mcp       time: 2 tools",
        "Ready, with 0 warnings.",
    ] {
        assert_has(&ran.stdout, part);
    }
    assert_eq!(ran.stderr, "");
    let [request] = &model.requests()[..] else { panic!("not one request") };
    assert_eq!((request.role(), request.tools()), ("doctor", vec!["finish"]));
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert!(project.runs().is_empty());
    wait_until("its processes are gone", || project.processes().is_empty());
}

#[test]
fn each_setting_is_traced_to_its_source() {
    let project = with(json!({"permissions": {"mode": "auto", "deny": ["edit"], "allow": ["read"]}}));
    let project = project.with_env("CREWHAND_MODEL", "other");
    project.write("crewhand.yaml", "\u{feff}permissions:\r\n  deny: [write]\r\n  allow: [search]\r\n");
    project.write(".mcp.json", r#"{"mcpServers": {"idle": {"command": "none", "disabled": true}}}"#);
    let user = project.home.join("config.yaml");
    let own = project.dir.join("crewhand.yaml");

    let untrusted = doctor(&project, &[], 0);
    assert_has(&finding(&untrusted, "settings", "warning"), "crewhand trust");
    assert_eq!(untrusted["settings"]["permissions.allow"], json!([user]));

    let origins = &doctor(&project, &["--trust", "--permissions", "full"], 0)["settings"];
    assert_eq!(origins["permissions.deny"], json!([user, own]));
    assert_eq!(origins["permissions.allow"], json!([own]));
    assert_eq!(origins["permissions.mode"], json!(["--permissions"]));
    assert_eq!(origins["models.default.name"], json!(["CREWHAND_MODEL"]));
    assert_eq!(origins["models.default.base_url"], json!([user]));
    assert_eq!(origins["mcpServers.idle"], json!([project.dir.join(".mcp.json")]));
}

#[test]
fn bad_settings_are_a_finding() {
    let project = Project::new(&[]);
    project.settings("permissions:\n  mood: auto\n");
    assert_has(&finding(&doctor(&project, &[], 1), "settings", "failed"), "line 2");

    let project = with(json!({"roles": {"tester": {"model": "defualt"}}, "gui": {"stop_key": "a b"}}));
    std::fs::create_dir(project.home.join("tools")).unwrap();
    std::fs::write(project.home.join("tools/torn.js"), "export (").unwrap();
    let report = doctor(&project, &[], 1);
    assert_has(&finding(&report, "defualt", "failed"), "Did you mean `default`?");
    assert_has(&finding(&report, "settings", "failed"), "gui.stop_key");
    assert_has(&finding(&report, "scripts", "warning"), "torn.js");
}

#[test]
fn no_model_says_how_to_get_one() {
    let report = doctor(&Project::new(&[]), &[], 1);
    assert_has(&finding(&report, "model", "failed"), "Set one of OPENAI_API_KEY");
    assert_has(&finding(&report, "settings", "ok"), "crewhand init");
}

#[test]
fn each_model_is_asked_once_and_no_fallback_hides_its_fault() {
    let project = Project::new(&[]).with_env("MY_KEY", KEY);
    let refusing = Model::new(|_| status(401, &format!("Wrong key {KEY}\u{1b}[2J")));
    let good = Model::new(|_| done());
    let chatty = Model::new(|_| say("I would call finish."));
    let busy = Model::new(|_| status(503, "busy"));
    let silent = Model::new(|_| Response::Stall);
    let mut models = json!({
        "default": entry(&refusing), "good": entry(&good), "chatty": entry(&chatty), "busy": entry(&busy),
        "silent": entry(&silent), "small": entry(&good), "untold": {"base_url": good.url},
        "keyless": {"base_url": good.url, "api_key_env": "UNSET_KEY"},
    });
    models["default"]["api_key_env"] = "MY_KEY".into();
    models["default"]["fallback"] = "good".into();
    models["silent"]["timeouts"] = json!({"idle": "1s"});
    models["small"]["context_window"] = 8192.into();
    project.settings(&json!({"models": models}).to_string());

    let report = doctor(&project, &[], 1);
    for (entry, status, part) in [
        ("default", "failed", "Check the key in MY_KEY."),
        ("good", "ok", "calls tools"),
        ("chatty", "failed", "--jinja"),
        ("busy", "failed", "Try again"),
        ("silent", "failed", "models.silent.timeouts"),
        ("small", "warning", "8192 tokens"),
        ("untold", "warning", "set models.untold.context_window"),
        ("keyless", "failed", "UNSET_KEY, which is not set"),
    ] {
        assert_has(&finding(&report, entry, status), part);
    }
    assert_eq!([&refusing, &busy, &good].map(|model| model.requests().len()), [1, 1, 3]);
    let shown = project.crewhand(&["doctor", "--desktop", "off"]).exits(1).stdout;
    assert_has(&shown, "5 checks failed, with 2 warnings.");
    assert_lacks(&shown, "\u{1b}");
    assert_lacks(&format!("{shown}{report}"), KEY);
}

#[test]
fn a_broken_server_fails_unless_it_is_optional() {
    let absent = json!({"command": "no-such-server", "optional": true});
    let report = doctor(&with(json!({"mcpServers": {"spare": absent}})), &[], 0);
    assert_has(&finding(&report, "spare", "warning"), "no-such-server");

    let dying = json!({"command": "sh", "args": ["-c", "echo no token given >&2; exit 3"]});
    let report = doctor(&with(json!({"mcpServers": {"empty": {"args": []}, "dying": dying}})), &[], 1);
    assert_has(&finding(&report, "empty", "failed"), "neither `command` nor `url`");
    assert_has(&finding(&report, "dying", "failed"), "no token given");
    finding(&report, "default", "ok");
}

#[test]
fn what_a_bare_machine_lacks_fails_only_if_it_was_asked_for() {
    let project = without_programs(with(json!({})));
    let bare = report(project.crewhand(&["doctor", "--json"]), 0);
    assert_has(&finding(&bare, "git", "warning"), "apt-get install git");
    assert_has(&finding(&bare, "desktop", "warning"), "apt-get install xvfb dbus-daemon openbox");
    finding(&bare, "ocr", "off");
    finding(&doctor(&project, &["--desktop", "private"], 1), "desktop", "failed");
    assert_has(
        &finding(&doctor(&project, &["--desktop", "current"], 1), "desktop", "failed"),
        "--desktop private",
    );

    let project = without_programs(with(json!({"gui": {"pixel_fallback": true}})));
    let report = report(project.crewhand(&["doctor", "--json"]), 1);
    assert_has(&finding(&report, "ocr", "failed"), "apt-get install tesseract-ocr");
}

#[test]
fn a_system_with_no_sandbox_is_told_what_that_means() {
    let report = doctor(&with(json!({})).with_env("CREWHAND_FAULT", "sandbox=hang@1+"), &[], 0);
    assert_has(&finding(&report, "sandbox", "warning"), "asks before commands");
}

#[test]
fn git_must_be_new_enough_and_the_folder_a_repository() {
    let project = without_programs(with(json!({})));
    write_script(&project.scratch.join("bin/git"), "echo git version 2.9.5");
    assert_has(&finding(&doctor(&project, &[], 1), "git", "failed"), "2.39 or later");

    let project = with(json!({}));
    std::fs::remove_dir_all(project.dir.join(".git")).unwrap();
    assert_has(&finding(&doctor(&project, &[], 0), "git", "warning"), "git init");
}

#[test]
fn the_users_desktop_and_its_ocr_language_are_tried() {
    let project = with(json!({"gui": {"pixel_fallback": true, "ocr_language": "eng+chi_xyz"}}));
    let report = report(project.crewhand(&["gui", "desktop", "--", EXECUTABLE, "doctor", "--json"]), 1);
    assert_has(&finding(&report, "desktop", "ok"), "--allow-app");
    assert_has(&finding(&report, "ocr", "failed"), "tesseract-ocr-chi-xyz");
}

#[test]
fn an_interrupt_ends_the_wait_and_gives_no_verdict() {
    let project = Project::new(&[]);
    let model = Model::new(|_| Response::Stall);
    let started = project.start(&mut project.command_with(&model, &["doctor", "--desktop", "off"]));
    wait_until("the model is asked", || !model.requests().is_empty());
    started.signal(rustix::process::Signal::INT);
    assert_lacks(&started.wait().exits(130).stdout, "Ready");
}

#[test]
fn a_worktree_is_made_and_its_dependencies_are_named() {
    let project = with(json!({}));
    project.write(".gitignore", "node_modules/\n");
    project.write("node_modules/a/index.js", "");
    assert_has(&finding(&doctor(&project, &[], 0), "worktree", "ok"), "with its own node_modules.");
}

#[test]
fn what_would_not_work_in_a_worktree_is_named() {
    let project = with(json!({"setup": "echo no such package; exit 3"}));
    project.write("test.sh", format!("python {}/app.py\n", project.dir.display()));
    project.write(".gitignore", "huge\n");
    std::fs::File::create(project.dir.join("huge")).unwrap().set_len(200 << 20).unwrap();
    let found = finding(&doctor(&project, &[], 0), "worktree", "warning");
    for part in
        ["would reach the wrong copy: test.sh.", "cannot be changed in a worktree: huge.", "no such package"]
    {
        assert_has(&found, part);
    }
}
