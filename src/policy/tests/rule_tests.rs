//! What `allow`, `ask` and `deny` rules cover.

use super::*;

#[test]
fn an_allow_rule_covers_its_own_command_and_no_other() {
    let fixture = Fixture::with_rules(
        Mode::Ask,
        &["shell(git *)", "shell(cargo test *)", "shell(sudo make *)", "shell(env *)"],
        &[],
        &[],
    );
    check(
        &fixture,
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
        &fixture,
        ASK,
        &["git log && touch x", "git log $(touch x)", "git log > x", "env touch x", "sudo make; make"],
    );
    check(
        &fixture,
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
        let fixture =
            Fixture::with_rules(mode, &["shell"], &[], &["Shell(git push *)", "read(.env)", "edit(src/*)"]);
        check(
            &fixture,
            REFUSE,
            &["git push", "/usr/bin/git  push -f", "git -C . -c a=b push", "g'it' \"push\"", "gi\\\nt push"],
        );
        check(
            &fixture,
            REFUSE,
            &["A=1 nice git push", "ls | xargs git push", "git >/dev/null push", "bash <<E\ngit push\nE"],
        );
        check(
            &fixture,
            REFUSE,
            &["cat .env", "wc < src/../.env", "cat .e*", "cd src; echo > a.py", "rm -r src"],
        );
        check(&fixture, ALLOW, &["echo git push", "cat src/a.py"]);
    }
    let fixture = Fixture::with_rules(Mode::Full, &[], &[], &["shell(npm publish *)"]);
    check(&fixture, ASK, &["$tool publish", "npm $verb", "cat script | sh"]);
    check(&fixture, REFUSE, &["echo npm publish | sh"]);
    check(&fixture, ALLOW, &["npm test $filter"]);
}

#[test]
fn ask_comes_before_allow_and_allow_does_not_lift_read_only() {
    check(&Fixture::with_rules(Mode::Full, &["shell"], &["shell(ls *)"], &[]), ASK, &["make && ls"]);
    check(&Fixture::with_rules(Mode::ReadOnly, &["shell"], &[], &[]), READ_ONLY, &["make"]);
}

#[test]
fn no_rule_lifts_the_sandbox() {
    let fixture = Fixture::with_rules(Mode::Auto, &["*", "shell", "shell(*)", "app(*)"], &[], &[]);
    let effect = Effect::Consent { why: "outside".into(), flag: "--permissions full".into() };
    assert!(matches!(fixture.judge(&[], "shell", Subject::None, effect), Verdict::Ask { rules: None, .. }));
}

#[test]
fn what_cannot_be_judged_is_asked_about_if_a_rule_might_cover_it() {
    let deny = |rule| Fixture::with_rules(Mode::Auto, &[], &[], &[rule]);
    let program = ["PY=python3; $PY a.py", "eval \"$line\"", "git shipit"];
    let deletion = ["d=$(mktemp -d); rm -rf \"$d\""];
    for (rule, on_program, on_deletion) in [
        ("shell(git push *)", ASK, ALLOW),
        ("shell(rm * /etc*)", ASK, ASK),
        ("read(.env)", ASK, ALLOW),
        ("edit(src/*)", ASK, ASK),
        ("db__query", ALLOW, ALLOW),
        ("gui_act(bank)", ALLOW, ALLOW),
    ] {
        check(&deny(rule), on_program, &program);
        check(&deny(rule), on_deletion, &deletion);
    }
    check(&Fixture::with_rules(Mode::Auto, &[], &["shell(npm *)"], &[]), ASK, &program);
}

#[test]
fn rules_name_mcp_tools_and_applications() {
    let fixture = Fixture::with_rules(
        Mode::Ask,
        &["git__*", "gui_act(calc*)", "app(mousepad)"],
        &[],
        &["git__push", "app(Bank)"],
    );
    let judge = |tool, subject, effect| fixture.judge(&[], tool, subject, effect).strictness();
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
    let fixture = Fixture::with_rules(Mode::Ask, &[], &[], &[]);
    let judge = |saved: &[String], line: &str| {
        fixture.judge(saved, "shell", Subject::Command(line.into()), Effect::Ordinary)
    };
    for (_, line) in rows() {
        if let Verdict::Ask { rules: Some(rules), .. } = fixture.line(&line) {
            assert_eq!(judge(&rules, &line).strictness(), ALLOW, "{line}: {rules:?}");
        }
    }
    let Verdict::Ask { rules: Some(rules), .. } = fixture.line("npm install left-pad") else {
        panic!("no rule is offered")
    };
    assert_eq!(
        ["npm install a", "npm install -g a"].map(|line| judge(&rules, line).strictness()),
        [ALLOW, ASK]
    );
}
