//! What is too large for a checkpoint, and was only moved.

use super::*;

/// Makes an ignored file, `$1`, that is too large to keep.
const LARGE: &str = "large() { echo $1 > $1; truncate -s 11M $1; }";
/// Makes a folder, `$1`, with too many files to keep.
const MANY: &str = "many() { mkdir -p $1; (cd $1; touch $(seq 1100)); }";

fn project_with(setup: &str) -> Project {
    let project = project(&[(".gitignore", "build/\n*.log\nnode_modules/\n"), ("src/a", "a\n")]);
    sh(&project, &format!("{LARGE}; {MANY}; {setup}"));
    project
}

/// A script hides what it names, so nothing is kept for being named.
fn run_script(project: &Project, script: &str) {
    project.write("../move.sh", format!("{LARGE}; {MANY}; {script}"));
    assert_lacks(&ran(project, &["bash -e ../move.sh"]).warnings(), "too large");
}

/// Each path with its kind, its size and the start of its content.
fn outline(project: &Project) -> String {
    sh(
        project,
        "find . -name .git -prune -o -type f -printf '%p %s\\n' -o -print | sort; cat *.log 2>/dev/null | tr -d '\\0'",
    )
}

#[test]
fn it_goes_back_wherever_it_went_and_whatever_took_its_place() {
    for (setup, script) in [
        ("mkdir build; large build/model", "mv build build.old"),
        ("many node_modules", "mv node_modules modules.bak"),
        ("many node_modules", "mv node_modules modules.bak; mkdir node_modules; touch node_modules/new"),
        ("many node_modules; mkdir old; touch old/file old/1", "rm -r old; mv node_modules old"),
        ("many node_modules", "mv node_modules modules.bak; mkdir node_modules; echo new > node_modules/1"),
        ("large a.log", "mv a.log b.log; echo new > a.log"),
        ("large a.log; large b.log", "mv b.log c.log; mv a.log b.log; large a.log"),
        ("many src/node_modules", "mv src lib; ln -s lib src"),
        ("true", "large made.log"),
    ] {
        let project = project_with(setup);
        let before = outline(&project);
        run_script(&project, script);
        let after = outline(&project);
        assert_lacks(&undo(&project, &[]), "too large");
        assert_eq!(outline(&project), before, "{script}");
        undo(&project, &["--redo"]);
        assert_eq!(outline(&project), after, "{script}");
    }
}

#[test]
fn it_stays_where_it_is_if_its_place_cannot_be_cleared() {
    let project = project_with("many node_modules; touch node_modules/mine");
    run_script(&project, "mv node_modules modules.bak; many node_modules; touch made");
    assert_has(&undo(&project, &[]), "not taken back:\n  modules.bak\n  node_modules");
    assert!(project.has("modules.bak/mine") && !project.has("made"));
}

#[test]
fn it_stays_where_it_is_if_the_user_has_taken_its_place() {
    let project = project_with("large a.log");
    run_script(&project, "mv a.log b.log; touch made");
    project.write("a.log", "mine\n");
    undo(&project, &[]);
    assert!(project.has("b.log") && !project.has("made"));
    assert_eq!(project.read("a.log"), "mine\n");
}

#[test]
fn a_move_is_finished_after_a_kill_of_the_undo_or_the_redo() {
    for moment in 1..=4 {
        let project = project_with("large a.log");
        let before = outline(&project);
        run_script(&project, "mv a.log b.log; echo new > a.log; touch made");
        let after = outline(&project);
        for (args, expected) in [(&["undo"][..], &before), (&["undo", "--redo"], &after)] {
            let killed = project.command(args).env("CREWHAND_FAULT", format!("undo=abort@{moment}")).output();
            if !killed.unwrap().status.success() {
                project.crewhand(args).exits(0);
            }
            assert_eq!(outline(&project), *expected, "{args:?} {moment}");
        }
    }
}

#[test]
fn it_stays_where_it_is_if_it_went_into_a_folder_of_its_own_name() {
    let project = project_with("large a.log");
    run_script(&project, "mv a.log b.log; mkdir a.log; mv b.log a.log/old.log; touch made");
    undo(&project, &[]);
    assert!(project.has("a.log/old.log") && !project.has("made"));
}

#[test]
fn it_goes_back_a_call_at_a_time_through_places_where_it_is_kept() {
    for calls in [
        &["mv a.log data", "mv data other"][..],
        &["mv a.log data", "mv data b.log"],
        &["mv a.log b.log", "mv b.log data", "mv data other"],
    ] {
        let project = project_with("large a.log");
        let before = outline(&project);
        ran(&project, calls);
        for call in (2..=calls.len()).rev() {
            undo(&project, &["--to", &call.to_string()]);
        }
        assert_lacks(&undo(&project, &[]), "too large");
        assert_eq!(outline(&project), before, "{calls:?}");
    }
}

#[test]
fn it_comes_back_if_it_was_deleted_from_a_place_where_it_is_kept() {
    let project = project_with("large a.log");
    let before = outline(&project);
    ran(&project, &["mv a.log data", "rm data"]);
    undo(&project, &[]);
    assert_eq!(outline(&project), before);
}
