//! Folders that are read-only or private.

use super::*;
use std::process::Command;

/// An undo that modes bind. Root may write anywhere, until it gives up that right.
fn unprivileged_undo(project: &Project) -> Command {
    let mut undo = project.program("setpriv");
    if rustix::process::geteuid().is_root() {
        undo.arg("--bounding-set=-dac_override");
    }
    undo.args([EXECUTABLE, "undo"]);
    undo
}

/// Kills the undo of `command` at each of its moments in turn, and at last at none.
#[track_caller]
fn assert_is_undone_after_any_kill(setup: &str, command: &str) {
    for moment in 1.. {
        let project = project(&[(".gitignore", "node_modules/\n")]);
        sh(&project, setup);
        let modes = "find . -name .git -prune -o -printf '%p %m %y\\n' | sort";
        let before = sh(&project, modes);
        ran(&project, &[command]);
        let mut first = unprivileged_undo(&project);
        let first = project.start(first.env("CREWHAND_FAULT", format!("undo=abort@{moment}"))).wait();
        let was_killed = first.code.is_none();
        let last = if was_killed { project.start(&mut unprivileged_undo(&project)).wait() } else { first };
        last.exits(0);
        assert_eq!(sh(&project, modes), before, "{moment}");
        sh(&project, "chmod -R u+w .");
        if !was_killed {
            assert!(moment > 1);
            break;
        }
    }
}

#[test]
fn a_read_only_folder_is_opened_for_the_undo_and_closed_again() {
    assert_is_undone_after_any_kill(
        "mkdir locked; echo a > locked/a; chmod 555 locked",
        "chmod u+w locked; touch locked/new; rm locked/a; chmod u-w locked",
    );
}

#[test]
fn a_folder_that_comes_back_has_its_own_mode() {
    assert_is_undone_after_any_kill("mkdir -m 555 locked; mkdir -m 750 private", "rmdir locked private");
}

#[test]
fn a_folder_that_the_run_made_read_only_is_writable_again() {
    assert_is_undone_after_any_kill("mkdir -m 755 folder", "touch folder/new; chmod 555 folder");
}

#[test]
fn a_read_only_folder_that_is_too_large_to_keep_is_moved_back() {
    assert_is_undone_after_any_kill(
        "mkdir node_modules old; truncate -s 11M node_modules/binary; chmod 555 node_modules",
        "chmod u+w node_modules; mv node_modules old; chmod u-w old/node_modules",
    );
}

#[test]
fn a_large_file_that_the_run_made_leaves_its_read_only_folder() {
    assert_is_undone_after_any_kill(
        "echo '*.log' > .gitignore",
        "mkdir made; truncate -s 11M made/a.log; chmod 555 made",
    );
}
