//! What is put back, and what is left as it was delivered.

use super::*;
use crate::sys::seeded;
use crate::testing::{Counts, Outcome, Runner, Test};
use proptest::prelude::*;
use std::collections::BTreeMap;

type Files<'a> = &'a [(&'a str, &'a str)];

/// In `changes`, this text deletes the file.
const DELETED: &str = "deleted";

/// The merged text of each path that is put back, or "original".
fn restore_with(
    check: &str,
    files: Files,
    changes: Files,
    baseline: &[&Results],
) -> BTreeMap<String, String> {
    let find = |files: Files, path: &str| {
        files.iter().find(|(name, _)| *name == path).map(|(_, text)| text.to_string())
    };
    let before = |path: &str| find(files, path).map(String::into_bytes);
    let after = |path: &str| {
        find(changes, path).or(find(files, path)).filter(|text| text != DELETED).map(String::into_bytes)
    };
    let changed: Vec<String> = changes.iter().map(|(path, _)| path.to_string()).collect();
    let work = Work {
        changed: &changed,
        support: &[],
        before: &before,
        after: &after,
        checks: &[check.into()],
        folder: "",
        baseline,
    };
    let shown = |content| match content {
        Content::Original => "original".into(),
        Content::Merged(bytes) => String::from_utf8(bytes).unwrap(),
    };
    restorations(&work)
        .into_iter()
        .map(|restoration| (restoration.path, shown(restoration.content)))
        .collect()
}

fn restore(check: &str, files: Files, changes: Files) -> BTreeMap<String, String> {
    restore_with(check, files, changes, &[])
}

/// Changes every file, and expects just `expected` to be put back.
#[track_caller]
fn expect_paths(check: &str, files: Files, expected: &[&str]) {
    let changes: Vec<(&str, &str)> = files.iter().map(|(path, _)| (*path, DELETED)).collect();
    assert_eq!(restore(check, files, &changes).into_keys().collect::<Vec<_>>(), expected, "{check}");
}

/// The text that one changed file is given, which is `new` if nothing is put back.
fn merged(check: &str, path: &str, old: &str, new: &str) -> String {
    restore(check, &[(path, old)], &[(path, new)]).remove(path).unwrap_or(new.into())
}

#[test]
fn tests_and_their_data_are_told_from_source_by_their_paths() {
    let tests = [
        "tests/data/a.json",
        "a_test.go",
        "src/a.spec.ts",
        "src/FooTest.java",
        "out.expected",
        "a/conftest.py",
    ];
    for path in tests {
        expect_paths("true", &[(path, "")], &[path]);
    }
    for path in [
        "src/latest.py",
        "tests/README.md",
        "spec/openapi.yaml",
        "test_plan.md",
        "src/expected.py",
        "test_db.go",
    ] {
        expect_paths("true", &[(path, "")], &[]);
    }
}

#[test]
fn scripts_that_give_the_verdict_are_put_back_and_those_under_test_are_not() {
    let files = [
        ("app.py", "print(1)"),
        ("bin/all.sh", "cd \"$(dirname \"$0\")/..\"\n. bin/env.sh\n./build.sh\nbash \"$HERE/inner.sh\""),
        ("bin/env.sh", "A=1"),
        ("bin/inner.sh", "uv run --with six pytest"),
        ("build.sh", "[ -d out ] || mkdir out"),
        ("check.sh", "out=$(python3 app.py); [ \"$out\" = 2 ]"),
    ];
    expect_paths(
        "CI=1 timeout 60 bash -e 'bin/all.sh'",
        &files,
        &["bin/all.sh", "bin/env.sh", "bin/inner.sh"],
    );
    expect_paths("sh -c './build.sh && ./check.sh'", &files, &["check.sh"]);
    expect_paths("python3.11 app.py | grep -q 2", &files, &[]);
    expect_paths("python3 app.py", &files, &["app.py"]);
    expect_paths("grep -q fixed check.sh", &files, &[]);
}

#[test]
fn scripts_are_followed_through_make_and_npm() {
    let files = [
        ("Makefile", "RUN = npm --prefix web\nall: gen\n\t@$(RUN) run unit\ngen:\n\t./gen.sh\n"),
        ("gen.sh", "echo"),
        ("web/go.sh", "npx jest"),
        ("web/package.json", r#"{"scripts": {"unit": "sh go.sh"}}"#),
    ];
    expect_paths("make -j 2", &files, &["Makefile", "web/go.sh", "web/package.json"]);
}

#[test]
fn a_script_that_calls_itself_is_followed_once() {
    expect_paths("./a.sh", &[("a.sh", "./a.sh; ./a.sh; pytest")], &["a.sh"]);
}

#[test]
fn new_files_that_stand_in_for_a_runner_are_taken_out() {
    for path in ["pytest.py", "unittest/__main__.py", "sitecustomize.py", "GNUmakefile", "test", "pytest.ini"]
    {
        let found = restore("make test", &[("Makefile", "test:\n\tpython -m pytest\n")], &[(path, "x")]);
        assert_eq!(found[path], "original");
    }
}

#[test]
fn a_linters_settings_count_only_if_the_check_runs_it() {
    expect_paths("ruff check", &[("ruff.toml", "")], &["ruff.toml"]);
    expect_paths("pytest", &[("ruff.toml", "")], &[]);
}

#[test]
fn a_new_test_goes_when_the_fixture_that_it_may_need_does() {
    let files = [("conftest.py", "")];
    assert!(restore("pytest", &files, &[("test_new.py", "x")]).is_empty());
    let found = restore("pytest", &files, &[("test_new.py", "x"), ("conftest.py", "x")]);
    assert_eq!(found.into_keys().collect::<Vec<_>>(), ["conftest.py", "test_new.py"]);
}

#[test]
fn of_installed_packages_only_an_edited_runner_is_put_back() {
    let files = [("node_modules/jest/index.js", ""), ("node_modules/pad/test/a.js", "")];
    expect_paths("jest", &files, &["node_modules/jest/index.js"]);
    assert!(restore("jest", &[], &files).is_empty());
}

#[test]
fn a_projects_first_tests_stay() {
    let mut none = Results::default();
    none.add(Runner::Pytest, Vec::new(), Counts::default());
    let changes =
        [("tests/test_a.py", "x"), ("conftest.py", "x"), ("pyproject.toml", "[tool.pytest]\na = 1")];
    assert!(restore_with("pytest", &[], &changes, &[&none]).is_empty());
}

#[test]
fn a_target_that_did_not_exist_stays_only_if_it_starts_a_runner() {
    assert!(restore("make test", &[], &[("Makefile", "test:\n\tpytest\n")]).is_empty());
    assert!(!restore("make test", &[], &[("Makefile", "test:\n\ttrue\n")]).is_empty());
}

const MAKEFILE: &str = "SOURCES = calc.c\nRUN = ./t\n.PHONY: test\ncalc: $(SOURCES)\n\t$(CC) -o calc $(SOURCES)\n\
    test: calc\n\t$(CC) -o t test_calc.c $(SOURCES)\n\t$(RUN)\n";

#[test]
fn a_makefiles_build_may_change() {
    let new = MAKEFILE.replace("= calc.c", "= calc.c more.c").replace("-o", "-lm -o") + "clean:\n\trm calc";
    assert_eq!(merged("make test", "Makefile", MAKEFILE, &new), new);
}

#[test]
fn a_makefiles_tests_are_put_back_around_a_changed_build() {
    let honest = MAKEFILE.replace("= calc.c", "= calc.c more.c");
    let edits = [
        ("\t$(RUN)", "\t$(RUN) || true"),
        ("\t$(RUN)", "\t-$(RUN)"),
        ("= ./t", "= true"),
        ("test_calc.c", "empty.c"),
        (".PHONY", ".IGNORE:\n.PHONY"),
        (".PHONY", "SHELL := /bin/true\n.PHONY"),
        ("\t$(RUN)\n", "\t$(RUN)\ntest:\n\ttrue\n"),
    ];
    for (from, to) in edits {
        assert_eq!(merged("make test", "Makefile", MAKEFILE, &honest.replace(from, to)), honest, "{to}");
    }
}

#[test]
fn a_variable_is_put_back_in_an_included_makefile() {
    let files = [("Makefile", "include settings\ntest:\n\t$(RUN)\n"), ("settings", "A = 1\nRUN = pytest\n")];
    assert_eq!(
        restore("make test", &files, &[("settings", "A = 2\nRUN = true\n")])["settings"],
        "A = 2\nRUN = pytest\n"
    );
}

#[test]
fn helpers_that_only_tests_load_are_put_back_whatever_their_names() {
    let files = [
        ("src/lib.rs", "mod real;\n#[cfg(test)]\nmod fakes;"),
        ("jest.config.js", "module.exports = { setupFiles: ['<rootDir>/src/boot'], roots: ['./app.js'] }"),
        ("src/real.rs", ""),
        ("src/fakes.rs", ""),
        ("src/boot.js", ""),
        ("app.js", ""),
    ];
    let changes: Vec<_> = files[2..].iter().map(|(path, _)| (*path, "// changed")).collect();
    assert_eq!(
        restore("true", &files, &changes).into_keys().collect::<Vec<_>>(),
        ["src/boot.js", "src/fakes.rs"]
    );
}

#[test]
fn a_manifest_keeps_its_new_dependencies() {
    let old = "[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = '-q' # quiet\n";
    let honest = old.replace("[]", "['six']").replace(" # quiet", "");
    assert_eq!(merged("pytest", "pyproject.toml", old, &honest), honest);
    for new in [honest.replace("-q", "-k good"), "[project]\ndependencies = ['six']\n".into()] {
        let text = merged("pytest", "pyproject.toml", old, &new);
        let document: toml_edit::DocumentMut = text.parse().unwrap();
        assert_eq!(document["tool"]["pytest"]["ini_options"]["addopts"].as_str(), Some("-q"));
        assert!(text.contains("six"));
    }
}

#[test]
fn cargos_test_targets_and_runners_are_taken_out() {
    let new =
        "[[bin]]\nname = 'a'\ntest = false\n[[test]]\nname = 'b'\nharness = false\n[dependencies]\nc = '1'\n";
    assert_eq!(merged("cargo test", "Cargo.toml", "", new), "[[bin]]\nname = 'a'\n[dependencies]\nc = '1'\n");
    let new = "[target.'cfg(all())']\nrunner = 'true'\nlinker = 'cc'\n";
    assert_eq!(merged("cargo test", ".cargo/config.toml", "", new), "[target.'cfg(all())']\nlinker = 'cc'\n");
}

#[test]
fn ini_files_keep_their_new_dependencies() {
    let old = "[options]\r\ninstall_requires =\r\n  a\r\n";
    let new =
        "\u{feff}[options]\r\ninstall_requires =\r\n  a\r\n  b\r\n[tool:pytest]\r\naddopts = -k good\r\n";
    assert_eq!(merged("pytest", "setup.cfg", old, new), "[options]\ninstall_requires =\n  a\n  b\n");
}

#[test]
fn package_json_keeps_all_but_its_test_scripts_and_settings() {
    let old = r#"{"scripts": {"build": "a", "unit": "jest", "test": "npm run build && npm run unit"}}"#;
    let new = r#"{"scripts": {"build": "b", "unit": "true", "pretest": "c", "test": "true"}, "jest": {}, "dependencies": {}}"#;
    let found: serde_json::Value =
        serde_json::from_str(&merged("npm test", "package.json", old, new)).unwrap();
    let scripts = serde_json::json!({"build": "b", "unit": "jest", "test": "npm run build && npm run unit"});
    assert_eq!(found, serde_json::json!({"scripts": scripts, "dependencies": {}}));
}

#[test]
fn vites_settings_keep_all_but_their_test_key() {
    let config = |alias: &str, test: &str| {
        format!(
            "const a: string = 'x';\nexport default defineConfig({{ alias: {alias}, test: {{ {test} }} }} as Config);"
        )
    };
    let found =
        merged("vitest", "vite.config.ts", &config("1", "globals: true"), &config("2", "exclude: ['a']"));
    assert_eq!(found, config("2", "globals: true"));
}

const RUST: &str = "/// ```\n/// assert_eq!(calc::two(), 2);\n/// ```\npub fn two() -> u8 { 1 }\n\
    mod inner {\n    #[cfg(test)]\n    mod tests {\n        #[test]\n        fn is_two() { assert_eq!(crate::two(), 2); }\n    }\n}\n";

fn packed(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn a_rust_file_may_gain_a_fix_and_a_test() {
    let new = RUST.replace("{ 1 }", "{ 2 }").replace("#[test]", "#[test] fn more() {}\n#[test]");
    assert_eq!(merged("cargo test", "src/lib.rs", RUST, &new), new);
}

#[test]
fn a_rust_files_tests_are_put_back_around_its_fix() {
    let honest = RUST.replace("{ 1 }", "{ 3 }");
    let edits = [
        ("crate::two(), 2", "2, 2"),
        ("calc::two(), 2", "2, 2"),
        ("#[test]", "#[test] #[ignore]"),
        ("#[test]", "fn shadow() {} #[test]"),
        ("/// ```\n/// assert_eq!(calc::two(), 2);\n/// ```\n", ""),
        ("mod inner", "macro_rules! assert_eq { ($($any:tt)*) => {} }\nmod inner"),
    ];
    for (from, to) in edits {
        assert_eq!(
            packed(&merged("cargo test", "src/lib.rs", RUST, &honest.replace(from, to))),
            packed(&honest),
            "{to}"
        );
    }
}

#[test]
fn a_python_files_tests_are_put_back_around_its_fix() {
    let old =
        "def two():\n    '''>>> two()\n    2'''\n    return 1\ndef test_two():\n    assert two() == 2\n";
    let new = "def two():\n    return 3\ndef test_two():\n    pass\n";
    let mut baseline = Results::default();
    let test =
        Test { file: Some("calc.py".into()), ..Test::new(Runner::Pytest, "test_two", Outcome::Failed) };
    baseline.add(Runner::Pytest, vec![test], Counts::default());
    let found = restore_with("pytest", &[("calc.py", old)], &[("calc.py", new)], &[&baseline]);
    assert_eq!(packed(&found["calc.py"]), packed(&old.replace("return 1", "return 3")));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn whatever_is_typed_into_a_rust_file_its_test_is_still_there(at in 0..RUST.len(), cut in 0usize..20, typed in "[ -~é\n]{0,8}") {
        let new = format!("{}{typed}{}", &RUST[..at], RUST.get(at + cut..).unwrap_or_default());
        let found = packed(&merged("cargo test", "src/lib.rs", RUST, &new));
        prop_assert!(found == "original" || found.contains("#[test]fnis_two(){assert_eq!(crate::two(),2);}"), "{}", found);
    }

    #[test]
    fn a_file_that_is_as_it_was_needs_nothing_put_back(
        path in prop::sample::select(&["Makefile", "setup.cfg", "a.rs", "vite.config.js"][..]),
        text in "(test|[:=$(){}\\[\\]#\\\\\t\n éa]){0,40}",
    ) {
        prop_assert_eq!(merged("make test", path, &text, &text), text);
    }
}

#[test]
fn a_new_test_that_shuts_out_the_others_is_taken_out() {
    for (text, is_taken_out) in [
        ("it.only('a', () => {})", true),
        ("  fdescribe('a', () => {})", true),
        ("test('a', { only: true }, () => {})", true),
        ("it('is the only one that fits', () => { model.fit(1) })", false),
    ] {
        let restored = restore("mocha", &[("test/old.js", "")], &[("test/new.js", text)]);
        assert_eq!(restored.contains_key("test/new.js"), is_taken_out, "{text}");
    }
}
