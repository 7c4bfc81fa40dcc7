//! Verdicts on whole calls, in a real folder.

use super::deed::Kind;
use super::*;
use crate::protocol::{Act, Effect, Mode, Permissions, Place, disk, seeded};
use proptest::prelude::*;
use std::fs;

/// A table of `class line` rows. `⏎` in a line stands for a line break.
const TABLE: &str = include_str!("verdicts.txt");

fn rows() -> impl Iterator<Item = (&'static str, String)> {
    let rows = TABLE.lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| row.split_once(' ').unwrap())
        .map(|(class, line)| (class, line.trim_start().replace('⏎', "\n")))
}

/// A repository beside a home folder and a temporary one.
struct Bench {
    _top: tempfile::TempDir,
    scope: Scope,
}

impl Bench {
    fn new(permissions: Permissions) -> Self {
        let top = tempfile::tempdir().unwrap();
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

    fn judge(&self, saved: &[String], tool: &str, subject: Subject, effect: Effect) -> Verdict {
        let policy = Policy { has_sandbox: true, ..policy(&self.scope, saved) };
        verdict(&policy, tool, &acts::deeds(&Ground::new(&self.scope), tool, &[Act { subject, effect }]))
    }

    fn line(&self, line: &str) -> Verdict {
        self.judge(&[], "shell", Subject::Command(line.into()), Effect::Ordinary)
    }

    fn file(&self, tool: &str, path: &str) -> Verdict {
        let effect = if tool == "read" { Effect::Read } else { Effect::Ordinary };
        self.judge(&[], tool, Subject::Path(disk::resolve(&self.scope.place.root.join(path))), effect)
    }

    fn class(&self, line: &str) -> &'static str {
        let deeds = command::deeds(line, &Ground::new(&self.scope));
        let classes = deeds.iter().map(|deed| match deed.kind {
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
fn check(bench: &Bench, expected: u8, lines: &[&str]) {
    for line in lines {
        assert_eq!(bench.line(line).strictness(), expected, "{line}: {:?}", bench.line(line));
    }
}

#[test]
fn in_powershell_only_bare_words_are_judged() {
    let powershell = |mode, allow: &[&str], deny: &[&str]| {
        let mut bench = Bench::with_rules(mode, allow, &[], deny);
        bench.scope.env = bench.scope.env.with("CREWHAND_SHELL", "pwsh");
        bench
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
    let bench = powershell(Mode::Ask, &["shell(git *)", "shell(cargo test *)"], &[]);
    check(&bench, ALLOW, &["git status", "rg -n todo src/a.py", "cargo test --lib"]);
    check(
        &bench,
        ASK,
        &["cat a.txt", "sort a.txt", "Remove-Item a.txt", "rg a ../home/.ssh/id", "cargo test; rm a"],
    );
    check(&bench, ASK, &hiding);
    let bench = powershell(Mode::Full, &[], &["shell(git push *)"]);
    check(&bench, REFUSE, &["git push", "git -C . push -f"]);
    check(&bench, ASK, &["& 'git' push", "cmd.exe /c git push"]);
    check(&powershell(Mode::Full, &[], &[]), ALLOW, &hiding);
}

#[test]
fn every_line_of_the_table_gets_its_verdict_in_every_mode() {
    let benches = [Mode::ReadOnly, Mode::Ask, Mode::Auto, Mode::Full]
        .map(|mode| Bench::with_rules(mode, &[], &[], &[]));
    let wrong = rows().filter_map(|(class, line)| {
        let expected = match class {
            "read" => [ALLOW; 4],
            "ordinary" => [READ_ONLY, ASK, ALLOW, ALLOW],
            _ => [READ_ONLY, ASK, ASK, ALLOW],
        };
        let (found, verdicts) =
            (benches[0].class(&line), benches.each_ref().map(|bench| bench.line(&line).strictness()));
        (found != class || verdicts != expected)
            .then(|| format!("{line:?} is {found}, not {class}: {:?}", benches[2].line(&line)))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(rows().count() >= 100);
}

#[test]
fn an_allow_rule_covers_its_own_command_and_no_other() {
    let bench = Bench::with_rules(
        Mode::Ask,
        &["shell(git *)", "shell(cargo test *)", "shell(sudo make *)", "shell(env *)"],
        &[],
        &[],
    );
    check(
        &bench,
        ALLOW,
        &[
            "git commit -m 'a; b'",
            "cargo test",
            "timeout 5 cargo test | tail",
            "sudo make install",
            "git push",
        ],
    );
    check(
        &bench,
        ASK,
        &["git log && touch x", "git log $(touch x)", "git log > x", "env touch x", "sudo make; make"],
    );
    check(
        &bench,
        ASK,
        &[
            "PATH=. git log",
            "./git log",
            "'git log'/../x",
            "cargo testx",
            "git $verb",
            "sh -c 'git log; touch x'",
        ],
    );
}

#[test]
fn a_deny_rule_holds_in_every_mode_however_the_command_is_written() {
    for mode in [Mode::ReadOnly, Mode::Ask, Mode::Auto, Mode::Full] {
        let bench =
            Bench::with_rules(mode, &["shell"], &[], &["Shell(git push *)", "read(.env)", "edit(src/*)"]);
        check(
            &bench,
            REFUSE,
            &["git push", "/usr/bin/git  push -f", "git -C . -c a=b push", "g'it' \"push\"", "gi\\\nt push"],
        );
        check(
            &bench,
            REFUSE,
            &["A=1 nice git push", "ls | xargs git push", "git >/dev/null push", "bash <<E\ngit push\nE"],
        );
        check(
            &bench,
            REFUSE,
            &["cat .env", "wc < src/../.env", "cat .e*", "cd src; echo > a.py", "rm -r src"],
        );
        check(&bench, ALLOW, &["echo git push", "cat src/a.py"]);
    }
    let bench = Bench::with_rules(Mode::Full, &[], &[], &["shell(npm publish *)"]);
    check(&bench, ASK, &["$tool publish", "npm $verb", "echo npm publish | sh"]);
    check(&bench, ALLOW, &["npm test $filter"]);
}

#[test]
fn ask_comes_before_allow_and_allow_does_not_lift_read_only() {
    check(&Bench::with_rules(Mode::Full, &["shell"], &["shell(ls *)"], &[]), ASK, &["make && ls"]);
    check(&Bench::with_rules(Mode::ReadOnly, &["shell"], &[], &[]), READ_ONLY, &["make"]);
}

#[test]
fn no_rule_lifts_the_sandbox() {
    let bench = Bench::with_rules(Mode::Auto, &["*", "shell", "shell(*)", "app(*)"], &[], &[]);
    let effect = Effect::Consent { why: "outside".into(), flag: "--permissions full".into() };
    assert!(matches!(bench.judge(&[], "shell", Subject::None, effect), Verdict::Ask { rules: None, .. }));
}

#[test]
fn a_worktree_has_its_own_index_but_shares_branches_and_the_stash() {
    let mut bench = Bench::with_rules(Mode::Auto, &[], &[], &[]);
    bench.scope.place = Arc::new(Place { worktree: true, ..(*bench.scope.place).clone() });
    check(&bench, ALLOW, &["git add -A && git commit -m x", "git reset --hard", "git stash list", "rm .env"]);
    check(&bench, ASK, &["git checkout -b x", "git branch -D x", "git push", "git -C ../outside commit"]);
    check(&bench, REFUSE, &["git stash", "make && git stash pop"]);
}

#[test]
fn paths_are_judged_by_where_they_lie() {
    let bench = Bench::with_rules(Mode::Auto, &["write(../outside/notes)"], &[], &["read(*.db)"]);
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
        assert_eq!(bench.file(tool, path).strictness(), expected, "{tool} {path}");
    }
    let bench = Bench::with_rules(Mode::Ask, &["edit(*)"], &[], &[]);
    assert_eq!(
        [bench.file("write", "a").strictness(), bench.file("write", "../outside/a").strictness()],
        [ALLOW, ASK]
    );
}

#[test]
fn rules_name_mcp_tools_and_applications() {
    let bench = Bench::with_rules(
        Mode::Ask,
        &["git__*", "gui_act(calc*)", "app(mousepad)"],
        &[],
        &["git__push", "app(Bank)"],
    );
    let judge = |tool, subject, effect| bench.judge(&[], tool, subject, effect).strictness();
    let app = |name: &str| Subject::App(name.into());
    let consent = || Effect::Consent { why: "it is not allowed".into(), flag: "--allow-app".into() };
    assert_eq!(
        ["git__log", "git__push", "db__query"].map(|tool| judge(tool, Subject::None, Effect::Ordinary)),
        [ALLOW, REFUSE, ASK]
    );
    assert_eq!(
        ["Calculator", "bank", "mousepad"].map(|name| judge("gui_act", app(name), Effect::Ordinary)),
        [ALLOW, REFUSE, ASK]
    );
    assert_eq!(["mousepad", "calculator"].map(|name| judge("gui_act", app(name), consent())), [ALLOW, ASK]);
}

#[test]
fn what_always_saves_allows_the_same_line_and_nothing_riskier() {
    let bench = Bench::with_rules(Mode::Ask, &[], &[], &[]);
    let judge = |saved: &[String], line: &str| {
        bench.judge(saved, "shell", Subject::Command(line.into()), Effect::Ordinary)
    };
    for (_, line) in rows() {
        if let Verdict::Ask { rules: Some(rules), .. } = bench.line(&line) {
            assert_eq!(judge(&rules, &line).strictness(), ALLOW, "{line}: {rules:?}");
        }
    }
    let Verdict::Ask { rules: Some(rules), .. } = bench.line("npm install left-pad") else {
        panic!("no rule is offered")
    };
    assert_eq!(
        ["npm install a", "npm install -g a"].map(|line| judge(&rules, line).strictness()),
        [ALLOW, ASK]
    );
}

#[test]
fn lines_past_the_limits_are_unclear_and_long_ones_are_not() {
    let bench = Bench::with_rules(Mode::Auto, &[], &[], &[]);
    assert_eq!(bench.class(&format!("{}ls", "env ".repeat(50))), "unclear");
    assert_eq!(bench.class(&"$(".repeat(5_000)), "unclear");
    assert_eq!(bench.class(&format!("{}ls", "ls && ".repeat(5_000))), "read");
    assert_eq!(bench.class(&format!("cat > a <<'E'\n{}E", "print(`x`)\n".repeat(10_000))), "ordinary");
}

/// Pieces of syntax, which mostly join into nonsense and sometimes into a line that runs `touch`.
const PIECES: &[&str] = &[
    "touch m", "touch m", "touch m", "echo ", "echo a", "cat ", " ", " ", ";", "\n", "&&", "|", "$(", ")",
    "(", "`", "'", "\"", "\\", "#", "${x:-", "}", "{ ", "<<E\n", "<<'E'\n", "\nE\n", "<(", "$'", "env ",
    "sh -c ", "eval ", "x=", "$x", "\t", "\r",
];

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn adding_a_command_never_loosens_a_verdict(
        line in prop::sample::select(rows().map(|(_, line)| line).collect::<Vec<_>>()),
        added in prop::sample::select(rows().filter(|(class, _)| *class != "unclear").map(|(_, line)| line).collect::<Vec<_>>()),
        joint in prop::sample::select(&["; ", " && ", " || ", " | ", " & ", "\n"][..]),
        mode in prop::sample::select(&[Mode::ReadOnly, Mode::Ask, Mode::Auto, Mode::Full][..]),
    ) {
        let bench = Bench::with_rules(mode, &["shell(cargo *)", "shell(git *)"], &["shell(npm *)"], &["shell(git push *)"]);
        // Only a line break ends a comment or a here-document.
        let joint = if [&line, &added].iter().any(|line| line.contains(['\n', '#'])) { "\n" } else { joint };
        let alone = bench.line(&line).strictness();
        for longer in [format!("{line}{joint}{added}"), format!("{added}{joint}{line}")] {
            prop_assert!(bench.line(&longer).strictness() >= alone, "{longer}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn what_is_judged_to_only_read_writes_nothing_in_bash(pieces in prop::collection::vec(prop::sample::select(PIECES), 1..7)) {
        thread_local!(static BENCH: Bench = Bench::new(Permissions::default()));
        let line = format!("echo {}", pieces.concat());
        let made = BENCH.with(|bench| {
            let root = &bench.scope.place.root;
            if line.contains("touch") && bench.class(&line) == "read" {
                std::process::Command::new("bash").args(["-c", &line]).current_dir(root).output().unwrap();
            }
            let names = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
            names.filter(|path| path.file_name().unwrap().as_encoded_bytes()[0] == b'm').map(fs::remove_file).count()
        });
        prop_assert_eq!(made, 0, "{:?}", line);
    }
}
