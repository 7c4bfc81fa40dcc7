//! Repositories as people have them. Each gets a parallel run and its undo.

use super::*;

fn project() -> Project {
    Project::new(&[("lines", LINES), ("src/one", "1\n"), ("docs/two", "2\n")])
}

/// Runs two commands in worktrees and then `expect` in the user's tree. Undo must then restore every
/// file, and the user's side of git must never change.
#[track_caller]
fn round_trip(project: &Project, a: &str, b: &str, expect: &str) -> Ran {
    let state = git_state(project);
    let before = files(&project.dir);
    let model = pair(&format!("set -e; {a}; echo went well"), &format!("set -e; {b}; echo went well"));
    let ran = project.run(&model, &[]).exits(0);
    assert_eq!(statuses(&ran), "a:success b:success", "{}", model.last_of("planner").news());
    for coder in ["a", "b"] {
        assert_has(&model.last_of(coder).results()[0], "went well");
    }
    sh(project, expect);
    assert_eq!(git_state(project), state);
    project.crewhand(&["undo"]).exits(0);
    assert_eq!(files(&project.dir), before);
    assert_eq!(git_state(project), state);
    ran
}

#[track_caller]
fn both_ends_of_one_file(project: &Project) -> Ran {
    let expect = "grep -qx first lines; grep -qx last lines";
    round_trip(project, "sed -i s/^1$/first/ lines", "sed -i s/^10$/last/ lines", expect)
}

#[test]
fn staged_unstaged_and_untracked_changes_are_seen_and_kept() {
    let project = project();
    let dirty = "echo stashed > lines; git stash -q; echo staged > src/one; git add src/one
        echo unstaged >> src/one; echo untracked > new; echo soon > planned; git add -N planned; rm docs/two";
    sh(&project, dirty);
    let a = "test -z \"$(git status --porcelain)\"; git log | grep -q Start; test ! -e docs/two
        cat src/one new planned > seen";
    let expect = r#"test "$(echo $(cat seen new))" = "staged unstaged untracked soon untracked more""#;
    let ran = round_trip(&project, a, "echo more >> new", expect);
    assert_eq!(ran.result()["changed_files"], json!(["new", "seen"]));
}

#[test]
fn no_commit_yet() {
    let project = Project::plain(&[("lines", LINES)]);
    project.git(&["init", "-q"]);
    both_ends_of_one_file(&project);
}

#[test]
fn an_empty_repository() {
    let project = Project::plain(&[]);
    project.git(&["init", "-q"]);
    round_trip(&project, "touch a", "touch b", "ls a b");
}

#[test]
fn objects_named_by_sha256() {
    let project =
        Project::plain(&[("lines", LINES), (".gitignore", "local\n"), ("local", "mine\n"), ("old", "")]);
    sh(&project, "git init -q --object-format=sha256; git add -A; git commit -qm Start; echo 1 > untracked");
    let a = "git diff --quiet HEAD; git log | grep -q Start; cat local untracked > seen; sed -i s/^1$/first/ lines";
    let b = "mkdir new; git mv old new/name; sed -i s/^10$/last/ lines";
    let expect =
        "grep -qx first lines; grep -qx last lines; grep -qx mine seen; ls new/name; git fsck --strict";
    let ran = round_trip(&project, a, b, expect);
    assert_eq!(ran.result()["changed_files"], json!(["lines", "new/name", "old", "seen"]));
}

#[test]
fn a_detached_head() {
    let project = project();
    project.git(&["checkout", "-q", "--detach"]);
    both_ends_of_one_file(&project);
}

#[test]
fn in_the_middle_of_a_merge() {
    let project = project();
    let conflict = "git checkout -qb side; echo side > src/one; git commit -qam Side; git checkout -q main
        echo main > src/one; git commit -qam Main; ! git merge side";
    sh(&project, conflict);
    round_trip(&project, "grep -q '<<<' src/one; echo both > src/one", "touch b", "grep -qx both src/one");
}

#[test]
fn a_shallow_clone() {
    let mut project = project();
    sh(&project, "git commit -q --allow-empty -m More; git clone -q --depth 1 file://$PWD ../clone");
    project.dir = project.scratch.join("clone");
    both_ends_of_one_file(&project);
}

#[test]
fn a_sparse_partial_clone_whose_origin_is_gone() {
    let mut project = project();
    let clone = "git config uploadpack.allowFilter true
        git clone -q --sparse --filter=blob:none file://$PWD ../clone
        git -C ../clone sparse-checkout set --sparse-index src; rm -rf .git";
    sh(&project, clone);
    project.dir = project.scratch.join("clone");
    let a = "test ! -e docs; echo a >> src/one";
    let b = "mkdir outside; echo b > outside/new";
    let ran = round_trip(&project, a, b, "grep -q a src/one; grep -q b outside/new; test ! -e docs");
    assert_eq!(ran.result()["changed_files"], json!(["outside/new", "src/one"]));
}

#[test]
fn started_in_a_subfolder() {
    let mut project = project();
    project.dir = project.dir.join("src");
    let ran =
        round_trip(&project, "echo a >> one", "echo b >> ../lines", "grep -q a one; grep -q b ../lines");
    assert_eq!(ran.result()["changed_files"], json!(["lines", "src/one"]));
}

#[test]
fn started_in_a_linked_worktree() {
    let mut project = project();
    let main = project.dir.clone();
    project.git(&["worktree", "add", "-q", "../linked"]);
    project.dir = project.scratch.join("linked");
    let before = files(&main);
    both_ends_of_one_file(&project);
    assert_eq!(files(&main), before);
}

#[test]
fn submodules_and_nested_repositories_are_files_like_any_other() {
    let project = project();
    let nest = "git init -q ../library; (cd ../library; echo old > code; echo '*.o' > .gitignore; git add -A; git commit -qm Start)
        for name in library unused; do git -c protocol.file.allow=always submodule -q add $PWD/../library $name; done
        git commit -qm Submodules; git submodule -q deinit unused
        echo dirty >> library/code; git init -q fresh; echo note > fresh/file";
    sh(&project, nest);
    let a = "grep -q dirty library/code; echo a >> library/code; touch library/new library/built.o";
    let expect =
        "grep -qx a library/code; grep -qx b fresh/file; test -e library/new -a ! -e library/built.o";
    let ran = round_trip(&project, a, "echo b >> fresh/file", expect);
    assert_eq!(ran.result()["changed_files"], json!(["fresh/file", "library/code", "library/new"]));
}

#[test]
fn lfs_files_have_their_content_on_both_sides() {
    let project = project();
    sh(
        &project,
        "git lfs install --local; git lfs track '*.bin'; echo big > old.bin; git add -A; git commit -qm LFS",
    );
    let expect = r#"test "$(echo $(cat old.bin new.bin))" = "big bigger fresh""#;
    round_trip(&project, "grep -qx big old.bin; echo bigger >> old.bin", "echo fresh > new.bin", expect);
    assert_has(&project.git(&["cat-file", "-p", "HEAD:old.bin"]), "oid sha256:");
}

#[test]
fn no_hook_runs_and_neither_signing_nor_an_identity_is_needed() {
    let project = project();
    let strict = r#"for hook in pre-commit post-commit post-checkout post-merge post-index-change reference-transaction; do
          printf '#!/bin/sh\ntouch %s/hooked; exit 1\n' "$HOME" > .git/hooks/$hook; chmod +x .git/hooks/$hook
        done
        git config commit.gpgSign true; git config gpg.program false; git config user.useConfigOnly true"#;
    sh(&project, strict);
    both_ends_of_one_file(&project);
    assert!(!project.scratch.join("user/hooked").exists());
}

#[test]
fn binary_files_renames_modes_and_links() {
    let project = project();
    sh(
        &project,
        r"printf 'a\0b' > blob; ln -s lines link; git add -A; git commit -qm More; chmod 600 src/one",
    );
    let a = r"mv lines moved; printf 'c\0d' > blob; chmod +x docs/two; ln -sfn moved link";
    let b = "sed -i s/^5$/five/ lines; echo secret >> src/one; ln -s nowhere dangling";
    let expect = r#"grep -q five moved; test ! -e lines -a -x docs/two -a -L dangling; printf 'c\0d' | cmp - blob
        test "$(readlink link) $(stat -c %a src/one)" = "moved 600""#;
    round_trip(&project, a, b, expect);
}

#[test]
fn files_and_folders_trade_places() {
    let project = project();
    let a = "rm lines; mkdir lines; touch lines/inner";
    let b = "rm -r docs src; touch docs; ln -s lines src";
    round_trip(&project, a, b, "test -f lines/inner -a -f docs -a -L src");
}

#[test]
fn spaces_cjk_and_stranger_names() {
    let mut project = Project::new(&[("my notes/说明 书.txt", "旧\n")]);
    sh(&project, "mv $PWD '../项目 one'");
    project.dir = project.scratch.join("项目 one");
    let names = r#"-- -dash ':(x)*' 'quo"te' $'new\nline' $'latin\xe9'"#;
    let expect = format!("grep -q 新 'my notes/说明 书.txt'; ls {names}");
    let ran = round_trip(&project, "echo 新 >> my*/*", &format!("touch {names}"), &expect);
    assert_has(&ran.result()["changed_files"].to_string(), "\"my notes/说明 书.txt\"");
}

#[test]
fn line_endings_stay_as_each_file_has_them() {
    for settings in ["true", "git config core.autocrlf true", "echo '* text=auto' > .gitattributes"] {
        let project = Project::plain(&[("lines", &LINES.replace('\n', "\r\n")), ("unix", "1\n")]);
        sh(&project, &format!("git init -q; {settings}; git add -A; git commit -qm Start"));
        let expect = r#"grep -qx $'first\r' lines; grep -qx $'last\r' lines; printf 'one\n' | cmp - unix"#;
        round_trip(
            &project,
            "sed -i 1s/1/first/ lines; sed -i s/1/one/ unix",
            "sed -i s/10/last/ lines",
            expect,
        );
    }
}

#[test]
fn files_that_git_was_told_to_overlook() {
    let project = project();
    let hide = "git update-index --assume-unchanged src/one; git update-index --skip-worktree docs/two
        echo local | tee src/one docs/two";
    sh(&project, hide);
    let a = "grep -q local src/one; echo a >> src/one";
    let b = "grep -q local docs/two; echo b >> docs/two";
    round_trip(&project, a, b, "grep -qx a src/one; grep -qx b docs/two");
}

#[test]
fn crewhands_own_folder_inside_the_tree_is_no_change() {
    let mut project = project();
    project.home = project.dir.join("state");
    let ran = project.run(&pair("touch a", "ls > b"), &[]).exits(0);
    assert_eq!(ran.result()["changed_files"], json!(["a", "b"]));
    assert_lacks(&project.read("b"), "state");
}

#[test]
fn a_folder_that_its_repository_ignores_counts_as_having_no_git() {
    let mut project = Project::new(&[(".gitignore", "scratch/\n"), ("scratch/file", "")]);
    project.dir = project.dir.join("scratch");
    let ran = project.run_coder(&Model::coder([shell("touch new"), done()]), &[]).exits(0);
    assert_eq!(ran.result()["changed_files"], json!(["new"]));
}

#[test]
fn without_git_writers_take_turns_and_changes_are_still_known() {
    let project = Project::plain(&[("edited", "1"), ("deleted", ""), ("touched", "")]);
    let turn = |id: &str, work: &str| {
        let [start, end] = ["start", "end"].map(|edge| shell(&format!("echo {id} {edge} >> ../log; {work}")));
        vec![start, end, done()]
    };
    let model = Model::script([
        ("planner", vec![dispatch(json!([coder("a"), coder("b")])), done()]),
        ("a", turn("a", "printf 2 > edited; touch touched")),
        ("b", turn("b", "rm -f deleted; mkdir -p sub; touch sub/added")),
    ]);
    let ran = project.run(&model, &[]).exits(0);
    assert_eq!(project.read("../log"), "a start\na end\nb start\nb end\n");
    assert_eq!(ran.result()["changed_files"], json!(["deleted", "edited", "sub/added"]));
    assert_has(&project.crewhand(&["show", "--diff"]).exits(2).stderr, "git");
}
