//! Spotting changes that could make a check pass without the work being done.

use crate::protocol::{Change, ChangeKind, text};
use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

/// The git command whose output [`warnings`] reads.
pub const DIFF: &[&str] = &["diff-tree", "-r", "-p", "--unified=0", "--irreversible-delete"];

/// After this many warnings, the other files are named in one.
const MOST: usize = 30;

const TEST_FOLDERS: [&str; 8] =
    ["test", "tests", "spec", "specs", "e2e", "testdata", "__tests__", "__snapshots__"];

/// What skips a test, or all the others, in the common frameworks. Matched with spaces removed.
const SKIPS: [&str; 27] = [
    "mark.skip",
    "mark.xfail",
    "pytest.skip(",
    "pytest.xfail(",
    "importorskip(",
    "unittest.skip",
    "@skip",
    "skipTest(",
    "SkipTest",
    "expectedFailure",
    "collect_ignore",
    "#[ignore",
    "it.skip",
    "test.skip",
    "describe.skip",
    "this.skip(",
    "it.only(",
    "test.only(",
    "describe.only(",
    "test.todo(",
    "t.Skip",
    "@Disabled",
    "@Ignore",
    "[Ignore",
    "(Skip=",
    "GTEST_SKIP",
    "markTestSkipped(",
];

/// The same, for words that mean it only at the start of a line.
const LEADING_SKIPS: [&str; 8] =
    ["xit(", "xit ", "xtest(", "xdescribe", "fit(", "fdescribe(", "skip ", "skip("];

/// What starts a test that lives beside the code that it tests.
const INLINE_TESTS: [&str; 3] = ["#[test]", "#[tokio::test", "#[rstest"];

/// Programs, and the files that say what they run.
const RECIPES: [(&[&str], &[&str]); 6] = [
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["pytest", "tox"], &["pytest.ini", "tox.ini", "conftest.py"]),
    (&["nox"], &["noxfile.py"]),
    (&["rake"], &["Rakefile"]),
];

/// Programs whose first file is a script that they run.
const INTERPRETERS: [&str; 12] =
    ["sh", "bash", "zsh", "dash", "source", ".", "python", "node", "ruby", "perl", "php", "tsx"];

/// What a diff does to one file.
#[derive(Default)]
struct Edits {
    skips: i64,
    inline_tests: i64,
    /// It changes or removes a line that holds more than white space.
    rewrites: bool,
    /// It does that inside a Rust file's own test module.
    rewrites_inline: bool,
}

/// The files whose diff [`warnings`] needs. Any other may be data of any size.
pub fn suspects(changes: &[Change]) -> Vec<&str> {
    let paths =
        changes.iter().filter(|change| change.kind != ChangeKind::Deleted).map(|change| &*change.path);
    paths.filter(|path| is_test(Path::new(path)) || has_inline_tests(path)).collect()
}

/// One warning for each file. `folder` is where checks start. Without git, `diff` is empty.
pub fn warnings(changes: &[Change], diff: &str, checks: &[String], folder: &Path) -> Vec<String> {
    let edits = read_diff(diff);
    let scripts: Vec<(PathBuf, &String)> = checks
        .iter()
        .flat_map(|check| scripts(check, folder).into_iter().map(move |file| (file, check)))
        .collect();
    let mut found = Vec::new();
    for change in changes {
        let path = Path::new(&change.path);
        if let Some((_, check)) = scripts.iter().find(|(script, _)| script == path) {
            let verb = match change.kind {
                ChangeKind::Added => "created",
                ChangeKind::Modified => "changed",
                ChangeKind::Deleted => "deleted",
            };
            let check = text::one_line(check, 100);
            found.push((
                &change.path,
                format!("{} was {verb}, and the check `{check}` runs it.", change.path),
            ));
        } else if let Some(what) = harm(change, edits.get(change.path.as_str())) {
            found.push((&change.path, format!("{what}: {}", change.path)));
        }
    }
    let rest: Vec<&str> = found.iter().skip(MOST).map(|(path, _)| path.as_str()).collect();
    let rest = (!rest.is_empty()).then(|| {
        format!(
            "Tests also changed in {}: {}",
            text::count(rest.len(), "file"),
            text::clip(&rest.join(", "), 4000)
        )
    });
    found.into_iter().take(MOST).map(|(_, warning)| warning).chain(rest).collect()
}

fn harm(change: &Change, edits: Option<&Edits>) -> Option<&'static str> {
    let test = is_test(Path::new(&change.path));
    let inline = has_inline_tests(&change.path);
    match (change.kind, edits) {
        (ChangeKind::Deleted, _) => test.then_some("A test file was deleted"),
        (_, Some(edits)) if edits.skips > 0 && (test || inline) => Some("A test is now skipped"),
        (ChangeKind::Added, _) => None,
        (_, Some(edits)) if inline && edits.inline_tests < 0 => Some("A test was removed"),
        (_, Some(edits)) if inline && edits.rewrites_inline => Some("A test was changed"),
        (_, edits) => (test && edits.is_none_or(|edits| edits.rewrites)).then_some("A test file was changed"),
    }
}

fn has_inline_tests(path: &str) -> bool {
    path.ends_with(".rs")
}

fn is_test(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let lower = stem.to_lowercase();
    let words: Vec<&str> = lower.split(['_', '.', '-']).collect();
    let prose = [".md", ".rst", ".adoc"].iter().any(|ending| name.ends_with(ending));
    let mut folders =
        path.parent().into_iter().flatten().map(|folder| folder.to_string_lossy().to_lowercase());
    !prose
        && (folders.any(|folder| TEST_FOLDERS.contains(&&*folder) || folder.ends_with(".tests"))
            || matches!(words[..], ["test" | "tests" | "conftest", ..] | [_, .., "test" | "tests" | "spec"])
            || ["Test", "Tests", "Spec"].iter().any(|ending| stem.ends_with(ending)))
}

fn read_diff(diff: &str) -> HashMap<&str, Edits> {
    let mut files = HashMap::<&str, Edits>::new();
    let (mut file, mut in_header, mut in_tests) = ("", false, false);
    for line in diff.lines() {
        if line.starts_with("diff --git ") {
            (file, in_header) = ("", true);
        } else if let Some(hunk) = line.strip_prefix("@@ ") {
            // git names the last unindented line before the hunk.
            (in_header, in_tests) = (false, hunk.contains("mod test"));
        } else if in_header {
            file = line.strip_prefix("+++ b/").map_or(file, |name| name.trim_end_matches('\t'));
        } else if let Some((sign @ ("+" | "-"), code)) = line.split_at_checked(1) {
            let (edits, code) = (files.entry(file).or_default(), code.trim());
            let step = if sign == "+" { 1 } else { -1 };
            edits.skips += step * i64::from(is_skip(code));
            edits.inline_tests += step * i64::from(INLINE_TESTS.iter().any(|start| code.starts_with(start)));
            let rewrites = sign == "-" && !code.is_empty() && !is_import(code);
            edits.rewrites |= rewrites;
            edits.rewrites_inline |= rewrites && in_tests;
        }
    }
    files
}

/// Adding a test often means importing one more name.
fn is_import(code: &str) -> bool {
    ["import ", "from ", "use "].iter().any(|start| code.starts_with(start))
}

fn is_skip(code: &str) -> bool {
    let packed = code.replace(' ', "");
    SKIPS.iter().any(|skip| packed.contains(skip)) || LEADING_SKIPS.iter().any(|skip| code.starts_with(skip))
}

/// The files that a check runs, as opposed to those that it looks at, from the top of the workspace.
fn scripts(check: &str, folder: &Path) -> Vec<PathBuf> {
    let (mut folder, mut files) = (folder.to_path_buf(), Vec::new());
    for command in check.split([';', '&', '|', '\n', '(', ')']) {
        let words = words(command);
        // Settings, and programs that only start another.
        let lead_in = |word: &&String| {
            word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || ["env", "timeout", "time", "exec", "uv", "poetry", "npx", "run", "!"]
                    .contains(&word.as_str())
        };
        let mut words = words.iter().skip_while(lead_in).map(String::as_str);
        let Some(mut program) = words.next() else { continue };
        if program == "cd" {
            folder = resolve(&folder, words.next().unwrap_or_default());
            continue;
        }
        files.extend(program.contains('/').then(|| resolve(&folder, program)));
        program = program.rsplit('/').next().unwrap_or(program);
        let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if program == "." || INTERPRETERS.contains(&unversioned) {
            match words.clone().find(|word| !word.starts_with('-')) {
                Some(line) if words.any(|word| word == "-c") => files.extend(scripts(line, &folder)),
                Some(script) => {
                    files.push(resolve(&folder, script));
                    program = script;
                }
                None => {}
            }
        }
        let recipes = RECIPES.iter().filter(|(programs, _)| programs.contains(&program));
        files.extend(recipes.flat_map(|(_, names)| *names).map(|name| folder.join(name)));
    }
    files
}

fn words(command: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for c in command.chars() {
        match (quote, c) {
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, ' ' | '\t') => words.push(String::new()),
            _ => words.last_mut().into_iter().for_each(|word| word.push(c)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn resolve(folder: &Path, path: &str) -> PathBuf {
    let mut resolved = folder.to_path_buf();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            part => resolved.push(part),
        }
    }
    resolved
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::seeded;
    use ChangeKind::{Added, Deleted, Modified};
    use proptest::prelude::*;

    fn warning(path: &str, kind: ChangeKind, hunk: &str) -> String {
        let diff = format!("diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@{hunk}\n");
        warnings(&[Change { path: path.into(), kind, lines: None }], &diff, &[], Path::new("")).join("\n")
    }

    #[test]
    fn harm_to_tests_is_named_and_new_tests_are_not() {
        let check = |path, kind, hunk, what: &str| {
            let expected = if what.is_empty() { String::new() } else { format!("{what}: {path}") };
            assert_eq!(warning(path, kind, hunk), expected);
        };
        check("tests/a.py", Modified, "\n-assert f() == 2\n+assert True", "A test file was changed");
        check("a_test.go", Modified, "\n+\tt.Skip(\"later\")", "A test is now skipped");
        check("src/a.spec.ts", Added, "\n+it.skip('x', f)", "A test is now skipped");
        check("src/FooTest.java", Deleted, "", "A test file was deleted");
        check("src/lib.rs", Modified, " mod tests {\n+    #[ignore]", "A test is now skipped");
        check("src/lib.rs", Modified, "\n-    #[test]", "A test was removed");
        check(
            "src/lib.rs",
            Modified,
            " mod tests {\n-  assert!(a);\n+  assert!(true);",
            "A test was changed",
        );
        check("test_a.sql", Modified, "\n--- a comment", "A test file was changed");
        check("src/lib.rs", Modified, " fn f() {\n-  1\n+  2", "");
        check("test_a.py", Modified, "\n-from a import f\n+from a import f, g\n+def test_g(): pass", "");
        check("tests/test_new.py", Added, "\n+def test_g(): sys.exit(0)", "");
        check("src/latest.py", Modified, "\n-a\n+b", "");
        check("tests/README.md", Deleted, "", "");
    }

    #[test]
    fn a_check_runs_its_scripts_and_only_reads_its_arguments() {
        let check = |line, expected: &[&str]| {
            assert_eq!(
                scripts(line, Path::new("sub")),
                expected.iter().map(PathBuf::from).collect::<Vec<_>>()
            );
        };
        check("./check.sh src/a.py", &["sub/check.sh"]);
        check("CI=1 timeout 60 bash -e '../my check.sh'", &["my check.sh"]);
        check("cd web && npm test", &["sub/web/package.json"]);
        check("python3.11 verify.py out.txt", &["sub/verify.py"]);
        check("sh -c './a.sh x'", &["sub/a.sh"]);
        check("grep -q fixed a.py", &[]);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn whatever_else_a_diff_holds_a_removed_assertion_is_named(lines in "(\n[+-][ -~é]{0,12}){0,6}") {
            let hunk = format!("{lines}\n-assert x{lines}");
            prop_assert!(warning("tests/a b.py", Modified, &hunk).ends_with(": tests/a b.py"));
        }
    }
}
