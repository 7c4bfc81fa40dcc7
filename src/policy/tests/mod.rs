//! Verdicts on whole calls, in a real folder.

mod property_tests;
mod rule_tests;

use super::operation::Kind;
use super::*;
use crate::protocol::{Effect, IntendedAction, Mode, Permissions, Place};
use crate::sys::disk;
use std::fs;

/// A table of `class line` rows. `⏎` in a line stands for a line break.
const TABLE: &str = include_str!("../verdicts.txt");

fn rows() -> impl Iterator<Item = (&'static str, String)> {
    let rows = TABLE.lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| row.split_once(' ').unwrap())
        .map(|(class, line)| (class, line.trim_start().replace('⏎', "\n")))
}

/// A repository beside a home folder and a temporary one.
struct Fixture {
    _top: tempfile::TempDir,
    scope: Scope,
}

impl Fixture {
    fn new(permissions: Permissions) -> Self {
        // Not in /tmp, where all that lies outside the workspace could be written to.
        let top = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
        let path = dunce::canonicalize(top.path()).unwrap();
        let files = [
            "home/.ssh/id",
            "tmp/a",
            "outside/a",
            "work/.git/HEAD",
            "work/.env",
            "work/src/a.py",
            "work/src/a.pyc",
        ];
        for file in files
            .into_iter()
            .chain(["work/data/a.db", "work/target/a", "work/a.txt"])
            .map(|file| path.join(file))
        {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        fs::write(path.join("work/.gitignore"), ".env\n*.db\n*.pyc\ntarget\n").unwrap();
        std::os::unix::fs::symlink("../outside", path.join("work/link")).unwrap();
        let mut scope = Scope::for_tests(&path.join("work")).0;
        Arc::get_mut(&mut scope.run).unwrap().permissions = permissions;
        scope.env = scope.env.with("HOME", path.join("home")).with("TMPDIR", path.join("tmp"));
        Self { _top: top, scope }
    }

    fn with_rules(mode: Mode, allow: &[&str], ask: &[&str], deny: &[&str]) -> Self {
        let [allow, ask, deny] =
            [allow, ask, deny].map(|rules| rules.iter().map(|rule| rule.to_string()).collect());
        Self::new(Permissions { mode, allow, ask, deny, ..Permissions::default() })
    }

    /// Makes a file that takes no space.
    fn with_file(self, path: &str, megabytes: u64) -> Self {
        fs::File::create(self.scope.place.root.join(path)).unwrap().set_len(megabytes << 20).unwrap();
        self
    }

    fn judge(&self, saved: &[String], tool: &str, subject: Subject, effect: Effect) -> Verdict {
        let policy = Policy { has_sandbox: true, ..policy(&self.scope, saved) };
        verdict(
            &policy,
            tool,
            &intent::operations(
                &PathClassifier::new(&self.scope, SystemTime::now()),
                tool,
                &[IntendedAction { subject, effect }],
            ),
        )
    }

    fn line(&self, line: &str) -> Verdict {
        self.judge(&[], "shell", Subject::Command(line.into()), Effect::Ordinary)
    }

    fn file(&self, tool: &str, path: &str) -> Verdict {
        let effect = if tool == "read" { Effect::Read } else { Effect::Ordinary };
        self.judge(&[], tool, Subject::Path(disk::resolve(&self.scope.place.root.join(path))), effect)
    }

    fn class(&self, line: &str) -> &'static str {
        let operations = command::operations(line, &PathClassifier::new(&self.scope, SystemTime::now()));
        let classes = operations.iter().map(|operation| match operation.kind {
            Kind::Read => (0, "read"),
            Kind::Ordinary => (1, "ordinary"),
            Kind::Unclear(_) => (2, "unclear"),
            Kind::Risky(_) | Kind::Consent { .. } => (3, "risky"),
            Kind::Forbidden(_) => (4, "forbidden"),
        });
        classes.max().unwrap().1
    }
}

const ALLOW: u8 = 0;
const ASK: u8 = 1;
const READ_ONLY: u8 = 2;
const REFUSE: u8 = 3;

#[track_caller]
fn check(fixture: &Fixture, expected: u8, lines: &[&str]) {
    for line in lines {
        assert_eq!(fixture.line(line).strictness(), expected, "{line}: {:?}", fixture.line(line));
    }
}

#[test]
fn in_powershell_only_bare_words_are_judged() {
    let powershell = |mode, allow: &[&str], deny: &[&str]| {
        let mut fixture = Fixture::with_rules(mode, allow, &[], deny);
        fixture.scope.env = fixture.scope.env.with("CREWHAND_SHELL", "pwsh");
        fixture
    };
    let hiding = [
        "git log (rm a)",
        "git log `\"; rm a; `\"",
        "git log\rrm a",
        "git log @x",
        "git log --% %X%",
        "iex git push",
        "git log -p../a",
    ];
    let fixture = powershell(Mode::Ask, &["shell(git *)", "shell(cargo test *)"], &[]);
    check(&fixture, ALLOW, &["git status", "rg -n todo src/a.py", "cargo test --lib"]);
    check(
        &fixture,
        ASK,
        &["cat a.txt", "sort a.txt", "Remove-Item a.txt", "rg a ../home/.ssh/id", "cargo test; rm a"],
    );
    check(&fixture, ASK, &hiding);
    let fixture = powershell(Mode::Full, &[], &["shell(git push *)"]);
    check(&fixture, REFUSE, &["git push", "git -C . push -f", "& 'git' push"]);
    check(&fixture, ASK, &["& $git status", "cmd.exe /c git push"]);
    check(&powershell(Mode::Full, &[], &[]), ALLOW, &hiding);
}

#[test]
fn every_line_of_the_table_gets_its_verdict_in_every_mode() {
    let fixtures = [Mode::ReadOnly, Mode::Ask, Mode::Auto, Mode::Full]
        .map(|mode| Fixture::with_rules(mode, &[], &[], &[]));
    let wrong = rows().filter_map(|(class, line)| {
        let expected = match class {
            "read" => [ALLOW; 4],
            "ordinary" | "unclear" => [READ_ONLY, ASK, ALLOW, ALLOW],
            _ => [READ_ONLY, ASK, ASK, ALLOW],
        };
        let found = fixtures[0].class(&line);
        let verdicts = fixtures.each_ref().map(|fixture| fixture.line(&line).strictness());
        (found != class || verdicts != expected)
            .then(|| format!("{line:?} is {found}, not {class}: {:?}", fixtures[2].line(&line)))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(rows().count() >= 100);
}

#[test]
fn auto_refuses_no_harmless_line() {
    let fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]).with_file("model.db", 300);
    let lines =
        include_str!("../harmless.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let verdicts: Vec<_> = lines.map(|line| (line, fixture.line(&line.replace('⏎', "\n")))).collect();
    let refused: Vec<_> = verdicts.iter().filter(|(_, verdict)| verdict.strictness() != ALLOW).collect();
    assert!(refused.is_empty(), "{refused:#?}");
    assert!(verdicts.len() >= 200);
}

#[test]
fn without_a_sandbox_auto_asks_about_what_cannot_be_judged() {
    let fixture = Fixture::with_rules(Mode::Auto, &["shell(rm *)", "shell(touch a)"], &[], &[]);
    let policy = Policy { has_sandbox: false, ..policy(&fixture.scope, &[]) };
    for line in ["$PY a.py", "rm -rf \"$d\"", "cd src && echo > ../a"] {
        let operations = command::operations(line, &PathClassifier::new(&fixture.scope, SystemTime::now()));
        assert_eq!(verdict(&policy, "shell", &operations).strictness(), ASK, "{line}");
    }
}

#[test]
fn a_file_too_large_for_a_checkpoint_is_asked_about_when_plainly_named() {
    let fixture =
        Fixture::with_rules(Mode::Auto, &[], &[], &[]).with_file("data/big.csv", 300).with_file("a.db", 20);
    let fixture = fixture.with_file("target/built", 300);
    let losing = [
        "rm data/big.csv",
        "rm -r data",
        "cd data && rm *.csv",
        "$x; rm a.db",
        "f=a.db; rm \"$f\"",
        "for f in data/*.csv; do rm ${f}; done",
        "echo > a.db",
        "cp a.txt a.db",
        "cp src/big.csv data",
        "mv data $TMPDIR",
        "mv data \"$somewhere\"",
        "mv data old && rm -r old",
        "mv a.txt a.db",
        "sed -i 1d data/big.csv",
        "find . -name '*.csv' -delete",
        "find data -type f -exec rm {} +",
        "git clean -fd",
        "git clean -fX",
    ];
    check(&fixture, ASK, &losing);
    let keeping =
        ["wc -l a.db", "echo >> a.db", "cp a.db b.db", "cp a.txt data", "mkdir -p data", "rm -r target src"];
    check(&fixture, ALLOW, &keeping);
    check(&fixture, ALLOW, &["find . -name '*.pyc' -delete", "git clean -fdx src", "git clean -nd"]);
    check(&fixture, ALLOW, &["git stash", "git stash -u"]);
    assert_eq!(fixture.file("write", "a.db").strictness(), ASK);
}

#[test]
fn git_clean_is_judged_by_gits_own_reading_of_the_ignore_rules() {
    for (rule, verdict) in [("*.csv", ALLOW), ("*.{csv,tsv}", ASK)] {
        let fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]).with_file("big.csv", 300);
        fs::write(fixture.scope.place.root.join(".gitignore"), rule).unwrap();
        check(&fixture, verdict, &["git clean -fd"]);
    }
}

#[test]
fn the_config_of_a_nested_repository_is_not_the_users() {
    let fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]);
    fs::create_dir_all(fixture.scope.place.root.join("nested/.git")).unwrap();
    let nested =
        ["mkdir t && cd t && git init -q && git config user.name t", "git -C nested config user.name t"];
    check(&fixture, ALLOW, &nested);
    check(
        &fixture,
        ASK,
        &["git -C src config a.b c", "git init; git config a.b c", "git init t; git config a.b c"],
    );
}

#[test]
fn installing_in_an_environment_outside_the_workspace_is_asked_about() {
    let mut fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]);
    let top = fixture.scope.place.root.parent().unwrap().to_owned();
    for environment in ["home/.cache/env", "tmp/env", "work/.venv"] {
        fs::create_dir_all(top.join(environment).join("bin")).unwrap();
        fs::write(top.join(environment).join("pyvenv.cfg"), "").unwrap();
    }
    let outside = [
        "~/.cache/env/bin/pip -q install -e .",
        "$HOME/.cache/env/bin/python3.12 -m pip uninstall -y a",
        "cd ~/.cache/env/bin && ./pip3 install a",
    ];
    check(&fixture, ASK, &outside);
    check(&fixture, ALLOW, &[".venv/bin/pip install a", "$TMPDIR/env/bin/pip install a"]);
    check(&fixture, ALLOW, &["~/.cache/env/bin/pip list", "~/.cache/env/bin/python a.py install"]);
    Arc::make_mut(&mut fixture.scope.isolation).writable.push(top.join("home/.cache/env"));
    check(&fixture, ALLOW, &outside);
}

#[test]
fn a_worktree_is_a_repository_of_its_own() {
    let mut fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]).with_file("a.db", 20);
    fixture.scope.place = Arc::new(Place { worktree: true, ..(*fixture.scope.place).clone() });
    check(&fixture, ALLOW, &["git checkout -b x", "git stash && make; git stash pop", "rm a.db"]);
    check(&fixture, ALLOW, &["git config a.b c", "echo a > .git/hooks/pre-commit"]);
    check(&fixture, ASK, &["git push", "git config --global a.b c", "git -C ../outside commit"]);
}

#[test]
fn what_happens_only_if_a_cd_fails_is_left_to_the_sandbox() {
    let fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]);
    check(&fixture, ALLOW, &["cd src && touch ../a", "(cd ..; ls); touch a", "cd ..; cd -; touch a"]);
    check(&fixture, ASK, &["(cd src); touch ../a", "cd src; cd -; touch ../a", "cd src && touch ../../a"]);
    let classifier = PathClassifier::new(&fixture.scope, SystemTime::now());
    let operations = command::operations("cd $TMPDIR/x; git config a.b c; touch .git/config", &classifier);
    assert!(operations.iter().all(|operation| classifier.access_level(operation) != AccessLevel::Guarded));
}

#[test]
fn paths_are_judged_by_where_they_lie() {
    let fixture = Fixture::with_rules(Mode::Auto, &["write(../outside/notes)"], &[], &["read(*.db)"]);
    for (tool, path, expected) in [
        ("write", "src/new.py", ALLOW),
        ("write", ".crewhand/flows/a.yaml", ALLOW),
        ("edit", "link/notes/a", ALLOW),
        ("write", "link/a", ASK),
        ("write", "../tmp/a", ASK),
        ("write", ".git/hooks/pre-commit", ASK),
        ("write", ".GIT/config", ASK),
        ("edit", "crewhand.yaml", ASK),
        ("read", "../outside/a", ALLOW),
        ("read", "../home/.ssh/id", ASK),
        ("read", "data/a.db", REFUSE),
    ] {
        assert_eq!(fixture.file(tool, path).strictness(), expected, "{tool} {path}");
    }
    let fixture = Fixture::with_rules(Mode::Ask, &["edit(*)"], &[], &[]);
    assert_eq!(
        [fixture.file("write", "a").strictness(), fixture.file("write", "../outside/a").strictness()],
        [ALLOW, ASK]
    );
}

#[test]
fn lines_past_the_limits_are_unclear_and_long_ones_are_not() {
    let fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]);
    assert_eq!(fixture.class(&format!("{}ls", "env ".repeat(50))), "unclear");
    assert_eq!(fixture.class(&"$(".repeat(5_000)), "unclear");
    check(
        &fixture,
        ASK,
        &[&format!("{}git push", "env ".repeat(50)), &format!("{}git push", "a;".repeat(20_000))],
    );
    assert_eq!(fixture.class(&format!("{}ls", "ls && ".repeat(5_000))), "read");
    assert_eq!(fixture.class(&format!("cat > a <<'E'\n{}E", "print(`x`)\n".repeat(10_000))), "ordinary");
}
