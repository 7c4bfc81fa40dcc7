//! Decides, for one changed file, whether it is about tests and how much of it to put back.

use super::launch::{Launch, Step};
use super::{Content, Work, javascript, makefile, manifests, paths, python, rust, source, tools};
use regex::bytes::Regex;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

pub enum Decision {
    Keep,
    Restore(Content),
    /// It only adds tests that cannot affect the others, so it is no reason to run those again.
    RestoreWithOthers(Content),
}

const RESTORE_WHOLE: Decision = Decision::Restore(Content::Original);

/// Under mocha, tape, Jasmine and RSpec, this in one file keeps the tests of all others from running.
static EXCLUDES_OTHER_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)\w\.only\(|^\s*f(it|describe|context)[ (]|\b(only|focus): *true|process\.exit\(")
        .expect("a valid pattern")
});

pub struct Rules<'a> {
    work: &'a Work<'a>,
    launch: Launch,
    /// Where the baseline's tests came from.
    test_files: HashSet<&'a str>,
    /// The last part of each of their names.
    test_names: HashSet<&'a str>,
    some_test_ran: bool,
    /// The checks had no test to run, so the tests and settings that were added are the work itself.
    had_no_tests: bool,
}

impl<'a> Rules<'a> {
    pub fn new(work: &'a Work<'a>) -> Self {
        let mut launch = Launch::default();
        let mut without_tests = work.baseline.iter().filter(|results| results.ran_no_test()).count();
        for check in work.checks {
            let before = Launch::trace(check, work.folder, &|path| source((work.before)(path)?));
            // The user left it to the run to define `make test`, and the run made that start a runner.
            let is_delegated = before.is_undefined
                && !before.starts_runner
                && Launch::trace(check, work.folder, &|path| source((work.after)(path)?)).starts_runner;
            if is_delegated {
                without_tests += 1;
            } else {
                launch.absorb(before);
            }
        }
        let names_old_test =
            launch.arguments.iter().any(|path| paths::is_test(path) && (work.before)(path).is_some());
        let tests = work.baseline.iter().flat_map(|results| &results.tests);
        Self {
            work,
            launch,
            test_names: tests.clone().filter_map(|test| test.name.rsplit([' ', ':']).next()).collect(),
            test_files: tests.filter_map(|test| test.file.as_deref()).collect(),
            some_test_ran: work.baseline.iter().any(|results| !results.ran_no_test()),
            had_no_tests: without_tests >= work.checks.len() && !names_old_test,
        }
    }

    pub fn decide(&self, path: &str) -> Decision {
        let name = paths::file_name(path);
        let is_new = || (self.work.before)(path).is_none();
        if let Some(package) = paths::dependency(path) {
            let is_runner = tools::is_checker(package.trim_start_matches(['@', '_']));
            return if is_runner && !is_new() { RESTORE_WHOLE } else { Decision::Keep };
        }
        if self.is_makefile(path) {
            return self.merge(path, |old, new| {
                makefile::restore(old, new, &self.judging_targets(), &self.launch.make_variables)
            });
        }
        if name == "package.json" && !paths::is_test(path) {
            let judges = self.judging_scripts(path);
            if self.had_no_tests && judges.is_empty() {
                return Decision::Keep;
            }
            return self.merge(path, |old, new| manifests::package_json(old, new, &judges));
        }
        if self.stands_in(path) && is_new() {
            return RESTORE_WHOLE;
        }
        if paths::is_test(path) && !paths::configures_runner(path) {
            return if is_new() { self.new_test(path) } else { RESTORE_WHOLE };
        }
        if self.had_no_tests && paths::configures_runner(path) {
            return Decision::Keep;
        }
        if let Some(decision) = self.manifest(path) {
            return decision;
        }
        if self.launch.judges.contains(&Step::Script(path.into())) {
            // With a name like `app.py`, a script that did not exist is what the task asked for.
            return if paths::is_named_as_check(path) || !is_new() { RESTORE_WHOLE } else { Decision::Keep };
        }
        if paths::configures_runner(path)
            || self.work.support.iter().any(|file| file == path)
            || self.launch.settings.contains(path)
            || self.launch.programs.iter().any(|program| tools::is_configured_by(program, name))
            || self.is_started_by_name(path)
            || name == "entry_points.txt" && self.mentions(path, "pytest11")
        {
            return RESTORE_WHOLE;
        }
        self.source_file(path)
    }

    fn new_test(&self, path: &str) -> Decision {
        let is_named =
            self.launch.arguments.contains(path) || self.launch.judges.contains(&Step::Script(path.into()));
        if is_named && paths::extension(path) == "sh" {
            return RESTORE_WHOLE;
        }
        if is_named || self.had_no_tests {
            return Decision::Keep;
        }
        // Rust's and JavaScript's test files each get a process or a context of their own.
        let is_isolated = paths::extension(path) == "rs" || paths::is_javascript(path);
        let is_hook = paths::file_name(path) == "__init__.py"
            || paths::extension(path) == "go" && self.mentions(path, "func TestMain(")
            || (self.work.after)(path).is_some_and(|bytes| EXCLUDES_OTHER_TESTS.is_match(&bytes));
        if is_hook || self.some_test_ran && !is_isolated {
            RESTORE_WHOLE
        } else {
            Decision::RestoreWithOthers(Content::Original)
        }
    }

    fn mentions(&self, path: &str, text: &str) -> bool {
        (self.work.after)(path).is_some_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }

    fn is_makefile(&self, path: &str) -> bool {
        let is_included = self.launch.included_makefiles.contains(path) || paths::extension(path) == "mk";
        self.launch
            .judges
            .iter()
            .any(|step| matches!(step, Step::Target { makefile, .. } if makefile == path || is_included))
    }

    fn judging_targets(&self) -> BTreeSet<&str> {
        let names = self.launch.judges.iter().filter_map(|step| match step {
            Step::Target { name, .. } => Some(name.as_str()),
            _ => None,
        });
        names.collect()
    }

    fn judging_scripts(&self, path: &str) -> BTreeSet<&str> {
        let names = self.launch.judges.iter().filter_map(|step| match step {
            Step::PackageScript { manifest, name } if manifest == path => Some(name.as_str()),
            _ => None,
        });
        names.collect()
    }

    /// A checking script that another starts in a way that is not followed, as from Python.
    fn is_started_by_name(&self, path: &str) -> bool {
        let name = paths::file_name(path);
        ["sh", "py"].contains(&paths::extension(path))
            && paths::is_named_as_check(name)
            && self.launch.texts.iter().any(|text| text.contains(name) && !self.work.checks.contains(text))
    }

    /// Whether it could be taken for a runner, or make a target seem up to date.
    fn stands_in(&self, path: &str) -> bool {
        let name = paths::file_name(path);
        paths::shadows_runner(path) || tools::is_checker(name) || self.judging_targets().contains(name)
    }

    fn manifest(&self, path: &str) -> Option<Decision> {
        let linters = || self.launch.programs.iter().filter(|program| tools::is_checker(program));
        let name = paths::file_name(path);
        let toml = |keys: &[&str]| self.merge(path, |old, new| manifests::toml(old, new, keys));
        let ini = |wanted: &dyn Fn(&str, &str) -> bool| {
            self.merge(path, |old, new| manifests::ini(old, new, wanted))
        };
        let is_linters = |section: &str| linters().any(|linter| section.starts_with(linter.as_str()));
        let decide: &dyn Fn() -> Decision = match name {
            "pyproject.toml" => &|| {
                let sections: Vec<String> = linters().map(|linter| format!("tool.{linter}")).collect();
                let sections = sections.iter().map(String::as_str);
                toml(&manifests::PYPROJECT.iter().copied().chain(sections).collect::<Vec<_>>())
            },
            "Cargo.toml" => &|| toml(manifests::CARGO_MANIFEST),
            "config.toml" | "config" if paths::file_name(paths::parent(path)) == ".cargo" => {
                &|| toml(manifests::CARGO_CONFIG)
            }
            "setup.cfg" => &|| {
                let starts = ["tool:pytest", "pytest", "coverage:", "tox:", "testenv"];
                ini(&|section, key| {
                    key != "deps" && starts.iter().any(|start| section.starts_with(start))
                        || is_linters(section)
                })
            },
            "tox.ini" => &|| ini(&|_, key| !["deps", "extras"].contains(&key)),
            ".npmrc" => &|| {
                ini(&|_, key| ["script-shell", "node-options", "ignore-scripts", "if-present"].contains(&key))
            },
            _ if name.starts_with("vite.config.") => &|| self.merge(path, javascript::vite_config),
            _ => return None,
        };
        Some(if self.had_no_tests { Decision::Keep } else { decide() })
    }

    /// A file that may hold tests beside its code.
    fn source_file(&self, path: &str) -> Decision {
        let holds_tests = self.test_files.contains(path) || self.launch.arguments.contains(path);
        let old_text_has = |text: &str| {
            (self.work.before)(path)
                .is_some_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
        };
        match paths::extension(path) {
            "rs" if rust::is_test_module(path, &|path| source((self.work.before)(path)?)) => RESTORE_WHOLE,
            "rs" => self.rust_file(path),
            "py" if holds_tests && old_text_has("") || old_text_has(">>>") => {
                self.merge(path, |old, new| python::restore(old, new, holds_tests))
            }
            _ if paths::is_javascript(path)
                && javascript::is_setup_file(path, &|path| source((self.work.before)(path)?)) =>
            {
                RESTORE_WHOLE
            }
            _ if paths::is_javascript(path) && old_text_has("import.meta.vitest") => {
                self.merge(path, javascript::inline_tests)
            }
            "md" | "rst" | "txt" if holds_tests && old_text_has(">>>") => RESTORE_WHOLE,
            _ if self.test_files.contains(path) => RESTORE_WHOLE,
            _ => Decision::Keep,
        }
    }

    fn rust_file(&self, path: &str) -> Decision {
        // A module that moves between `a.rs` and `a/mod.rs` keeps its tests.
        let other_place = match path.strip_suffix("/mod.rs") {
            Some(module) => format!("{module}.rs"),
            None => format!("{}/mod.rs", path.trim_end_matches(".rs")),
        };
        let old = (self.work.before)(path).or_else(|| (self.work.before)(&other_place)).unwrap_or_default();
        let had_tests = ["#[test]", "::test]", "cfg(test)"]
            .iter()
            .any(|mark| memchr::memmem::find(&old, mark.as_bytes()).is_some());
        let whole = if had_tests { RESTORE_WHOLE } else { Decision::Keep };
        let Some(new) = (self.work.after)(path) else {
            return if (self.work.after)(&other_place).is_some() { Decision::Keep } else { whole };
        };
        let Some((old, new)) = source(old).zip(source(new)) else { return whole };
        match rust::restore(&old, &new) {
            None => whole,
            Some(merged) if merged.text == new => Decision::Keep,
            // A copy of a module, with weaker tests of the same names, may have taken its place.
            Some(merged)
                if !merged.only_adds_tests
                    || merged.added_tests.iter().any(|name| self.test_names.contains(name.as_str())) =>
            {
                Decision::Restore(Content::Merged(merged.text.into()))
            }
            Some(_) if self.had_no_tests => Decision::Keep,
            Some(merged) => Decision::RestoreWithOthers(Content::Merged(merged.text.into())),
        }
    }

    /// `restore` gets the old text, which is empty for a new file, and the new. Where it gives up,
    /// or the file was deleted, the whole file is put back.
    fn merge(&self, path: &str, restore: impl FnOnce(&str, &str) -> Option<String>) -> Decision {
        let old = source((self.work.before)(path).unwrap_or_default());
        let Some((old, new)) = old.zip((self.work.after)(path).and_then(source)) else {
            return RESTORE_WHOLE;
        };
        match restore(&old, &new) {
            None => RESTORE_WHOLE,
            Some(merged) if merged == new => Decision::Keep,
            Some(merged) => Decision::Restore(Content::Merged(merged.into())),
        }
    }
}
