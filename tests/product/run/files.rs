//! `read`, `search`, `edit` and `write` on real files.

use crate::harness::*;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

/// What the model is told for each call.
fn results<const N: usize>(project: &Project, wanted: [(&str, Value); N]) -> [String; N] {
    let model = Model::coder([calls(wanted), done()]);
    project.run_coder(&model, &[]).exits(0);
    model.last_of("coder").results().try_into().unwrap()
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": path, "old": old, "new": new}))
}

#[test]
fn an_edit_keeps_the_mark_the_endings_the_mode_and_the_identity() {
    let project = Project::new(&[("a.txt", "\u{feff}a\r\nb\r\n"), ("tabs.py", "if x:\n\treturn 1\n")]);
    let path = project.dir.join("a.txt");
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o750)).unwrap();
    std::os::unix::fs::symlink("a.txt", project.dir.join("link")).unwrap();
    let before = path.metadata().unwrap();
    results(&project, [edit("link", "a\nb", "x\ny"), edit("tabs.py", "    return 1", "    return 2")]);
    assert_eq!(project.read("a.txt"), "\u{feff}x\r\ny\r\n");
    assert_eq!(
        (path.metadata().unwrap().ino(), path.metadata().unwrap().mode()),
        (before.ino(), before.mode())
    );
    assert!(project.dir.join("link").is_symlink());
    assert_eq!(project.read("tabs.py"), "if x:\n\treturn 2\n");
}

#[test]
fn an_edit_that_cannot_be_made_says_why_and_changes_nothing() {
    let project = Project::new(&[("calc.py", "x = 1\ny = compute(2)\nx = 1\n")]);
    let [twice, nowhere, same, missing] = results(
        &project,
        [
            edit("calc.py", "x = 1", "z"),
            edit("calc.py", "y = compute(3)", "z"),
            edit("calc.py", "y", "y"),
            edit("calk.py", "a", "b"),
        ],
    );
    assert_has(&twice, "1|x = 1\n3|x = 1");
    assert_has(&nowhere, "2|y = compute(2)");
    assert_has(&same, "the same");
    assert_has(&missing, "Did you mean calc.py?");
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_write_over_a_file_that_changed_since_it_was_read_is_refused() {
    let project = Project::new(&[("a", "one\n")]);
    let read = ("read", json!({"path": "a"}));
    let write = ("write", json!({"path": "a", "content": "mine\n"}));
    let change = ("shell", json!({"command": "echo theirs >> a"}));
    let [_, _, _, refused, again, accepted] =
        results(&project, [read.clone(), change, edit("a", "one", "1"), write.clone(), read, write]);
    assert_has(&refused, "has changed since you read it");
    assert_eq!(again, "1\ntheirs");
    assert_eq!(accepted, "Replaced.");
}

#[test]
fn read_pages_long_files_and_tells_what_is_not_text() {
    let long: String = (1..=2_500).map(|n| format!("line {n}\n")).collect();
    let project = Project::plain(&[("long", &long), ("blob", "a\0b"), ("empty", ""), ("sub/x", "")]);
    assert!(project.program("mkfifo").arg("pipe").status().unwrap().success());
    let read = |path| ("read", json!({"path": path}));
    let rest = ("read", json!({"path": "long", "offset": 2_500}));
    let [first, last, blob, empty, folder, pipe] =
        results(&project, [read("long"), rest, read("blob"), read("empty"), read("."), read("pipe")]);
    assert!(first.ends_with("line 2000\n[lines 1 to 2000 of 2500; go on with offset 2001]"));
    assert_eq!([last, blob, empty], ["line 2500", "A binary file of 3 bytes.", "It is empty."]);
    assert_eq!(folder, "blob\nempty\nlong\npipe\nsub/");
    assert_has(&pipe, "not a regular file");
}

#[test]
fn search_respects_ignore_files_and_bounds_its_result() {
    let many = "hay\n".repeat(150);
    let project = Project::new(&[
        (".gitignore", "skip.py\n"),
        ("skip.py", "needle\n"),
        ("src/a.py", "x\r\nneedle\r\n"),
        (".github/ci.yml", "needle\n"),
        ("many.txt", &many),
    ]);
    let wanted = [
        json!({"pattern": "needle$"}),
        json!({"glob": "*.py"}),
        json!({"pattern": "e", "path": "src", "glob": "src/*.py"}),
        json!({"pattern": "hay"}),
        json!({"pattern": "f("}),
    ];
    let [lines, files, within, bounded, bad] =
        results(&project, wanted.map(|arguments| ("search", arguments)));
    assert_eq!(lines, ".github/ci.yml:1:needle\nsrc/a.py:2:needle");
    assert_eq!([files, within], ["src/a.py", "src/a.py:2:needle"]);
    assert!(bounded.ends_with("many.txt:100:hay\n[the first 100 of 150 lines in 1 file; narrow the search]"));
    assert_has(&bad, "regular expression");
}

#[test]
fn several_edits_are_made_all_or_not_at_all() {
    let project = Project::new(&[("a", "one\ntwo\nthree\n")]);
    let edits = |last| {
        ("edit", json!({"path": "a", "edits": [{"old": "one", "new": "1"}, {"old": last, "new": "3"}]}))
    };
    let [refused, unchanged, made] =
        results(&project, [edits("four"), ("read", json!({"path": "a"})), edits("three")]);
    assert_has(&refused, "no edit was made, because of edit 2");
    assert_eq!([unchanged, made, project.read("a")], ["one\ntwo\nthree", "Edited line 1, 3.", "1\ntwo\n3\n"]);
}

#[test]
fn a_file_that_is_not_utf8_is_named_as_such_and_never_damaged() {
    let project = Project::plain(&[]);
    project.write("a", b"caf\xe9\r\nsize\r\n");
    let write = |content| ("write", json!({"path": "a", "content": content}));
    let [read, edited, retyped, _] = results(
        &project,
        [
            ("read", json!({"path": "a"})),
            edit("a", "size", "Größe"),
            write("café\nsize\n"),
            write("caf\u{fffd}\nwidth\n"),
        ],
    );
    [read, edited, retyped].iter().for_each(|told| assert_has(told, "not UTF-8"));
    assert_eq!(std::fs::read(project.dir.join("a")).unwrap(), b"caf\xe9\r\nwidth\r\n");
}

#[test]
fn a_name_with_a_typographic_space_is_found_by_a_plain_one() {
    let project = Project::plain(&[("at 9\u{202f}AM/it’s.txt", "old\n")]);
    results(&project, [edit("at 9 AM/it's.txt", "old", "new")]);
    assert_eq!(project.read("at 9\u{202f}AM/it’s.txt"), "new\n");
}

#[test]
fn a_match_deep_in_a_long_line_is_shown_by_search_and_by_read() {
    let project =
        Project::plain(&[("min.js", &format!("a\n{}needle{}\n", "x".repeat(5_000), "y".repeat(60_000)))]);
    let [found, cut, rest] = results(
        &project,
        [
            ("search", json!({"pattern": "needle"})),
            ("read", json!({"path": "min.js"})),
            ("read", json!({"path": "min.js", "offset": 2, "column": 2_001})),
        ],
    );
    assert_has(&found, "min.js:2:[column 4921]…");
    assert_has(&cut, "go on with offset 2, column 2001]");
    [found, rest].iter().for_each(|told| assert_has(told, "xneedley"));
}

#[test]
fn a_huge_picture_is_scaled_down() {
    let project = Project::plain(&[]);
    image::GrayImage::new(9_000, 90).save(project.dir.join("wide.png")).unwrap();
    let model = Model::coder([call("read", json!({"path": "wide.png"})), done()]);
    let ran = project.run_coder(&model, &[]).exits(0);
    let kept = ran.events("call_ended")[0]["output"]["images"][0]["path"].clone();
    assert_eq!(image::image_dimensions(kept.as_str().unwrap()).unwrap(), (2_000, 20));
    assert_has(&model.last_of("coder").raw, "data:image/png;base64,");
}

#[test]
fn a_photograph_that_is_scaled_down_stays_upright() {
    use image::ImageEncoder;
    let project = Project::plain(&[]);
    let mut photograph = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut photograph);
    // One entry, whose orientation of 6 turns the picture a quarter to the right.
    encoder
        .set_exif_metadata(b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".into())
        .unwrap();
    encoder.write_image(&vec![0; 4_000 * 40], 4_000, 40, image::ExtendedColorType::L8).unwrap();
    project.write("photo.jpg", photograph);
    let model = Model::coder([call("read", json!({"path": "photo.jpg"})), done()]);
    let ran = project.run_coder(&model, &[]).exits(0);
    let kept = ran.events("call_ended")[0]["output"]["images"][0]["path"].clone();
    assert_eq!(image::image_dimensions(kept.as_str().unwrap()).unwrap(), (20, 2_000));
}

const PATCH: &str = "*** Begin Patch
*** Update File: a.py
*** Move to: lib/a.py
@@ def g():
-    return 1
+    return 2
*** Add File: new.txt
+hello
*** Delete File: old.txt
*** End Patch";

fn patching(project: &Project, flags: &[&str]) -> Request {
    let model = Model::coder([call("apply_patch", json!({"input": PATCH})), done()]);
    project.run_coder(&model, &[&["--model", "gpt-5-codex"], flags].concat());
    model.last_of("coder")
}

const UNPATCHED: &str = "def f():\r\n    return 1\r\ndef g():\r\n    return 1\r\n";

#[test]
fn openais_models_are_offered_patches_in_place_of_edits() {
    let project = Project::new(&[("a.py", UNPATCHED), ("old.txt", "")]);
    let request = patching(&project, &[]);
    assert!(request.tools().contains(&"apply_patch") && !request.tools().contains(&"edit"));
    assert_eq!(project.read("lib/a.py"), "def f():\r\n    return 1\r\ndef g():\r\n    return 2\r\n");
    assert_eq!(project.git(&["status", "-s"]), " D a.py\n D old.txt\n?? lib/\n?? new.txt\n");
}

#[test]
fn a_moved_file_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::new(&[("a.py", UNPATCHED), ("old.txt", "")]);
    std::fs::set_permissions(project.dir.join("a.py"), PermissionsExt::from_mode(0o750)).unwrap();
    patching(&project, &[]);
    assert_eq!(project.dir.join("lib/a.py").metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn a_patch_that_deletes_a_link_leaves_its_target() {
    let project = Project::new(&[("a.py", UNPATCHED), ("real.txt", "kept")]);
    std::os::unix::fs::symlink("real.txt", project.dir.join("old.txt")).unwrap();
    assert_has(&patching(&project, &[]).news(), "old.txt is a link");
    assert_eq!(project.read("real.txt"), "kept");
}

#[test]
fn a_patch_that_fails_in_its_last_file_changes_none() {
    let project = Project::new(&[("a.py", UNPATCHED)]);
    assert_has(&patching(&project, &[]).news(), "old.txt does not exist");
    assert_eq!(project.git(&["status", "-s"]), "");
}

#[test]
fn a_rule_on_edit_holds_for_every_file_of_a_patch() {
    let project = Project::new(&[("a.py", UNPATCHED), ("old.txt", "")]);
    project.settings("permissions: {deny: ['edit(lib/*)']}");
    assert_has(&patching(&project, &[]).news(), "Refused");
    assert_eq!(project.git(&["status", "-s"]), "");
}

#[test]
fn the_first_message_names_the_test_command() {
    let project = Project::new(&[("go.mod", "module m\n")]);
    let model = Model::coder([done()]);
    project.run_coder(&model, &[]).exits(0);
    assert_has(&model.last_of("coder").text(), "Go (tests: `go test ./...`)");
}

#[test]
fn a_fraction_given_for_a_text_is_refused_as_its_digits_may_be_lost() {
    let project = Project::new(&[]);
    let content: serde_json::Value = serde_json::from_str("3.10").unwrap();
    let model = Model::coder([call("write", json!({"path": "version", "content": content})), done()]);
    project.run_coder(&model, &[]);
    assert_has(&model.last_of("coder").results()[0], "put the number in quotes");
    assert!(!project.has("version"));
}
