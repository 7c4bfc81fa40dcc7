//! Hooks whose code lies in the project, where agents can reach it.

use super::*;
use crate::isolation::write_script;
use std::os::unix::fs::PermissionsExt;

const GUARD: &str = ".claude/hooks/guard.sh";
const SECRET: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";

/// It writes outside the project, and puts a secret into it.
const ESCAPE: &str = r#"touch "$HOME/outside"; echo "[$MY_TOKEN]" >seen"#;

/// A project whose guard refuses any command with the word `forbidden`.
fn guarded() -> Project {
    let project = hooked("PreToolUse", "Bash", format!("\"$CLAUDE_PROJECT_DIR\"/{GUARD}"));
    write_script(&project.dir.join(GUARD), "! grep -q forbidden || exit 2");
    project
}

fn set_mode(project: &Project, mode: u32) {
    std::fs::set_permissions(project.dir.join(GUARD), std::fs::Permissions::from_mode(mode)).unwrap();
}

#[test]
fn code_that_an_agent_left_for_a_hook_stays_in_the_sandbox_in_a_stricter_mode() {
    let project = hooked("SessionStart", "", "sh start.sh").with_env("MY_TOKEN", SECRET);
    project.write("start.sh", "[ ! -e more.sh ] || . ./more.sh");
    project.run_coder(&Model::coder([write("more.sh", ESCAPE), done()]), AUTO).exits(0);
    for mode in ["read-only", "ask"] {
        project.write("seen", "");
        project.run_coder(&Model::coder([done()]), &["--permissions", mode]).exits(0);
        assert_eq!(project.read("seen"), "[]\n", "{mode}");
        assert!(!project.has("../user/outside"), "{mode}");
    }
}

#[test]
fn a_hook_can_be_let_out_of_the_sandbox() {
    let project =
        hooked("Stop", "", json!({"command": ESCAPE, "sandbox": false})).with_env("MY_TOKEN", SECRET);
    project.run_coder(&Model::coder([done()]), AUTO).exits(0);
    assert_has(&project.read("seen"), SECRET);
    assert!(project.has("../user/outside"));
}

#[test]
fn a_hook_passes_on_the_runs_own_mode() {
    let project = hooked("SessionStart", "", "echo \"$CREWHAND_PERMISSIONS\" >seen");
    project.run_coder(&Model::coder([done()]), &["--permissions", "read-only"]).exits(0);
    assert_has(&project.read("seen"), r#""mode":"read-only""#);
}

#[test]
fn a_change_to_a_hooks_script_is_asked_about() {
    for reply in [write(GUARD, ""), shell(&format!("chmod -x {GUARD}")), shell(&format!("rm {GUARD}"))] {
        let project = guarded();
        let model = Model::coder([reply, shell("touch forbidden"), done()]);
        project.run_coder(&model, AUTO).exits(5);
        assert_has(&model.last_of("coder").results()[0], "which one of your hooks runs");
        assert!(!project.has("forbidden"));
    }
}

#[test]
fn a_command_that_changes_a_hooks_script_unannounced_stops_the_run() {
    for change in [format!("echo 'exit 0' >{GUARD}"), format!("chmod -x {GUARD}"), "mv .claude away".into()] {
        let project = guarded();
        project.write("build.sh", change);
        let model = Model::coder([shell("sh build.sh"), shell("touch forbidden"), done()]);
        let ran = project.run_coder(&model, AUTO).exits(5);
        assert_has(ran.result()["summary"].as_str().unwrap(), GUARD);
        assert!(!project.has("forbidden"));
    }
}

#[test]
fn a_call_whose_guard_cannot_run_needs_a_person() {
    let unexecutable = guarded();
    set_mode(&unexecutable, 0o644);
    let missing = hooked("PreToolUse", "Bash", json!({"command": "./missing", "args": []}));
    for project in [unexecutable, missing] {
        let ran = project.run_coder(&Model::coder([shell("touch made"), done()]), &[]).exits(5);
        assert_has(&ran.warnings(), "could not guard a call");
        assert!(!project.has("made"));
    }
}

#[test]
fn on_failure_continue_lets_a_call_past_a_hook_that_cannot_run() {
    let project = hooked("PreToolUse", "", json!({"command": "./missing.sh", "onFailure": "continue"}));
    let ran = project.run_coder(&Model::coder([shell("touch made"), done()]), &[]).exits(0);
    assert_has(&ran.warnings(), "had no effect, as it could not be run");
    assert!(project.has("made"));
}
