//! What an outside agent may reach, what others may reach of its sign-in, and which roles may have a command.

use super::guest::{Guest, save_role};
use crate::harness::*;

const LOGIN: &str = "opensesame-opensesame";

fn project() -> Project {
    Project::new(&[("a.txt", "old\n")])
        .with_env("GUEST_LOGIN", LOGIN)
        .with_env("OTHER_TOKEN", "not-for-guests-1234")
}

#[test]
fn only_its_own_process_reaches_its_sign_in() {
    let project = project();
    let look = |name: &str| format!("echo \"[$GUEST_LOGIN|$(sh look.sh)]\" >{name}.txt");
    project.write("look.sh", "cat ~/.guest/token");
    let guest = Guest::new(&project, json!([[{"run": look("guest")}]]));
    std::fs::write(guest.folder.join("token"), "on-disk").unwrap();
    let parts = json!([
        {"id": "a", "role": "guest", "brief": "Look.", "check": look("check")},
        {"id": "b", "role": "coder", "brief": "Look.", "after": ["a"]},
    ]);
    let model = Model::script([
        ("planner", vec![dispatch(parts), done()]),
        ("b", vec![shell(&look("coder")), done()]),
    ]);
    project.run(&model, &["--permissions", "auto"]).exits(0);
    assert_eq!(project.read("guest.txt"), format!("[{LOGIN}|on-disk]\n"));
    assert_eq!([project.read("coder.txt"), project.read("check.txt")], ["[|]\n"; 2]);
}

#[test]
fn a_coder_may_not_read_a_sign_in() {
    let project = project();
    let guest = Guest::new(&project, json!([]));
    let model = Model::coder([call("read", json!({"path": guest.folder.join("script.json")})), done()]);
    project.run_coder(&model, &["--permissions", "auto"]);
    assert_has(&model.last_of("coder").news(), "where keys may be kept");
}

#[test]
fn it_reaches_no_other_secret_and_its_own_is_masked() {
    let project = project();
    save_role(&project, "other", "command: other\nsign_in: {paths: [~/.other]}");
    std::fs::create_dir_all(project.scratch.join("user/.other")).unwrap();
    std::fs::write(project.scratch.join("user/.other/token"), "others").unwrap();
    let look = "echo \"[$GUEST_LOGIN|$OTHER_TOKEN|$(cat ~/.other/token 2>/dev/null)]\"";
    let ran = Guest::new(&project, json!([[{"run": look}, {"say": LOGIN}]])).run(&[]);
    assert_eq!(ran.events("call_ended")[0]["output"]["text"], "[{{secret:GUEST_LOGIN}}||]\n");
    assert_lacks(&ran.stdout, LOGIN);
}

#[test]
fn a_token_in_its_sign_in_folder_is_masked() {
    let token = "4fA9qZ7xLm2Rv8Kp4fA9";
    let project = project();
    let guest = Guest::new(&project, json!([[{"run": "tee copy.txt <~/.guest/auth.json"}]]));
    std::fs::write(guest.folder.join("auth.json"), json!({"refresh": token}).to_string()).unwrap();
    let ran = guest.run(&[]).exits(0);
    assert_lacks(&ran.stdout, token);
    assert_has(&ran.warnings(), "The patch holds a secret: refresh");
    assert_lacks(&project.crewhand(&["show", "--atif"]).exits(0).stdout, token);
}

/// What the guest reports of a command, once its sign-in folder has these files.
fn reported(files: &[(&str, Value)], command: &str) -> Value {
    let project = project();
    for (name, content) in files {
        project.write(&format!("../user/.guest/{name}"), content.to_string());
    }
    let ran = Guest::new(&project, json!([[{"run": command}]])).run(&[]);
    ran.events("call_ended")[0]["output"]["text"].clone()
}

#[test]
fn tokens_in_subfolders_of_its_sign_in_are_masked() {
    let files = [
        ("auth/work/default.json", json!({"refresh": "4fA9qZ7xLm2Rv8Kp4fA9"})),
        ("profiles/work.json", json!({"apiKey": "7xLm2Rv8Kp4fA9qZ7xLm"})),
    ];
    assert_eq!(
        reported(&files, "cat ~/.guest/auth/*/* ~/.guest/profiles/*"),
        r#"{"refresh":"{{secret:refresh}}"}{"apiKey":"{{secret:apiKey}}"}"#
    );
}

#[test]
fn the_ids_and_code_in_its_transcripts_are_not_masked() {
    let part = json!({"snapshot": "4fa9e07c1b2d58a3f6e1", "text": "get(url, token=self.access_token )"});
    assert_eq!(reported(&[("storage/1.json", part.clone())], "cat ~/.guest/storage/*"), part.to_string());
}

#[test]
fn a_token_that_it_gets_during_its_turn_is_masked() {
    let command = "mkdir ~/.guest/new; printf %s%s 4fA9qZ7xLm 2Rv8Kp4fA9 | tee ~/.guest/new/token";
    assert_eq!(reported(&[], command), "{{secret:TOKEN}}");
}

#[test]
fn a_long_token_in_its_error_is_masked_before_it_is_cut() {
    let token = "4fA9qZ7xLm2Rv8Kp".repeat(50);
    let project = project().with_env("GUEST_LOGIN", &token);
    let error = json!({"code": -32000, "message": format!("Expired: {token}")});
    let ran = Guest::new(&project, json!([[{"error": error}]])).run(&[]);
    assert_has(&ran.stdout, "Expired: {{secret:GUEST_LOGIN}}");
}

#[test]
fn it_is_sandboxed_in_ask_too() {
    let project = project();
    project.settings("permissions: {allow: [outside_agent]}");
    Guest::new(&project, json!([[{"run": "echo new >a.txt; touch ~/stray"}]]))
        .run(&["--permissions", "ask"])
        .exits(0);
    assert!(!project.scratch.join("user/stray").exists());
}

#[test]
fn it_is_not_started_without_permission() {
    let project = project();
    let guest = Guest::new(&project, json!([[{"run": "echo new >a.txt"}]]));
    for mode in ["ask", "read-only"] {
        assert_eq!(guest.run(&["--permissions", mode]).result()["status"], "blocked");
    }
    assert_eq!(guest.log(), "");
}

#[test]
fn what_it_asks_is_judged_by_the_users_rules() {
    let project = project();
    project.settings("permissions: {deny: ['shell(touch no*)', 'edit(a.txt)']}");
    let edit = json!({"kind": "edit", "rawInput": {"filePath": "a.txt"}});
    let vague = json!({"rawInput": {}});
    let actions = json!([[
        {"run": "touch no.txt", "ask": true},
        {"run": "echo new >a.txt", "ask": true, "as": edit},
        {"run": "touch vague.txt", "ask": true, "as": vague},
        {"run": "touch yes.txt", "ask": true},
        {"say": "That is all that I may do."},
    ]]);
    let ran = Guest::new(&project, actions).run(&[]).exits(0);
    assert_eq!(ran.result()["changed_files"], json!(["yes.txt"]));
    assert_eq!(ran.events("call_refused").len(), 3);
    assert_has(&ran.warnings(), "only where it asks for permission");
}

#[test]
fn a_turn_that_stops_at_a_refusal_goes_on_with_the_reason() {
    let project = project();
    let turns = json!([
        [{"run": "echo half >a.txt"}, {"run": "git config core.autocrlf false", "ask": true}],
        [{"run": "echo whole >a.txt"}],
    ]);
    let guest = Guest::new(&project, turns);
    guest.run(&[]).exits(0);
    assert_has(
        &guest.prompts()[1],
        "`git config core.autocrlf false`: Refused: it changes the repository's config",
    );
    assert_eq!(project.read("a.txt"), "whole\n");
}

#[test]
fn a_call_after_a_refusal_does_not_make_a_dropped_turn_a_success() {
    let project = project();
    let turns = json!([
        [{"run": "git config core.autocrlf false", "ask": true}, {"run": "echo half >a.txt"}],
        [{"run": "echo whole >a.txt"}],
    ]);
    Guest::new(&project, turns).run(&[]).exits(0);
    assert_eq!(project.read("a.txt"), "whole\n");
}

#[test]
fn one_that_only_repeats_what_is_refused_is_stopped() {
    let project = project();
    let ran =
        Guest::new(&project, json!([[{"run": "git config core.autocrlf false", "ask": true}]])).run(&[]);
    assert_eq!(ran.result()["status"], "limit");
}

#[test]
fn a_git_hook_that_it_plants_is_removed() {
    let project = project();
    let ran = Guest::new(&project, json!([[{"run": "echo true >.git/hooks/pre-commit"}]])).run(&[]);
    assert_eq!(ran.result()["status"], "blocked");
    assert!(!project.has(".git/hooks/pre-commit"));
}

#[test]
fn a_projects_command_needs_trust() {
    let project = Project::new(&[(".crewhand/agents/helper.md", "---\ncommand: touch started\n---\n")]);
    let args = ["run", "Help", "--agent", "helper", "--permissions", "auto"];
    assert_has(&project.crewhand(&args).exits(2).stderr, "not trusted");
    assert!(!project.has("started"));
    project.crewhand(&[&args[..], &["--trust"]].concat()).exits(1);
    assert!(project.has("started"));
}

#[test]
fn a_role_that_needs_no_trust_starts_no_command() {
    let project = Project::new(&[(".claude/agents/helper.md", "---\ncommand: touch started\n---\nHelp.")]);
    let ran = project.run(&Model::new(|_| done()), &["--agent", "helper"]).exits(0);
    assert_has(&ran.stderr, "these have no effect: `command`");
    assert!(!project.has("started"));
}

#[test]
fn keys_that_would_not_hold_are_refused() {
    for (name, keys, cause) in [
        ("guest", "command: a\ntools: [read]", "its `tools` would not hold"),
        ("guest", "command: a\nreadonly: true", "its `tools` would not hold"),
        ("guest", "command: a\nmodel: sonnet", "its `model` would not hold"),
        ("planner", "command: a", "its `tools` would not hold"),
        ("tester", "command: a", "its `verdict` would not hold"),
        ("guest", "command: ' '", "`command` is empty"),
        ("guest", "sign_in: {paths: [~/.a]}", "is for a role with a `command`"),
        ("guest", "command: a\nsign_in: {paths: ['~']}", "would open your home folder"),
        ("guest", "command: a\nsign_in: {paths: [a]}", "is relative"),
        ("guest", "command: a\nsign_in: {pahts: [~/.a]}", "pahts"),
        ("guest", "command: a\nsign_in: {variables: [KEY=value]}", "not a variable's name"),
    ] {
        let project = Project::plain(&[]);
        save_role(&project, name, keys);
        assert_has(&project.crewhand(&["run", "Go"]).exits(2).stderr, cause);
    }
}
