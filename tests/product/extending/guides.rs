//! `AGENTS.md` and skills.

use super::*;
use crate::isolation::write_script;
use std::os::unix::fs::symlink;

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\nlicense: MIT\n---\nThe body of {name}.\n")
}

#[test]
fn guides_come_from_the_root_down_and_a_long_one_crowds_out_no_other() {
    let long = format!("Root rule.\n{}", "More words. ".repeat(50_000));
    let project = Project::new(&[
        ("AGENTS.md", &long),
        ("web/AGENTS.md", &from_windows("Web rule.\nSecond line.\n")),
        ("other/AGENTS.md", "Other rule.\n"),
    ]);
    let text = coder_calls(&project, &["-C", "web"], []).1.text();
    assert!(
        text.find("Root rule.").unwrap() < text.find("# web/AGENTS.md\nWeb rule.\nSecond line.").unwrap()
    );
    assert_has(&text, &format!("[The rest is in {}/AGENTS.md]", project.dir.display()));
    assert_lacks(&text, "Other rule.");
}

#[test]
fn what_read_would_refuse_or_a_link_leads_out_to_stays_unsent() {
    let project = Project::new(&[("web/AGENTS.md", "Denied words."), (".agents/skills/a/note", "")]);
    put(&project.scratch, "private.md", &skill("private", "Private words."));
    for link in ["AGENTS.md", ".agents/skills/a/SKILL.md"] {
        symlink(project.scratch.join("private.md"), project.dir.join(link)).unwrap();
    }
    project.settings("permissions: {deny: ['read(web/AGENTS.md)']}");
    let text = coder_calls(&project, &["-C", "web"], []).1.text();
    assert_lacks(&text, "Private words.");
    assert_lacks(&text, "Denied words.");
}

#[test]
fn skills_are_listed_and_read_on_demand_in_the_sandbox() {
    let project = Project::new(&[
        (".agents/skills/release/SKILL.md", &from_windows(&skill("release", ">\n  Cut a\n  release."))),
        (".claude/skills/broken/SKILL.md", "No front matter.\n"),
        (".claude/skills/manual/SKILL.md", &skill("manual", "By hand.\ndisable-model-invocation: true")),
        (".crewhand/skills/deploy/SKILL.md", &skill("deploy", "Ship it.")),
    ]);
    put(&project.scratch, "user/.claude/skills/release/SKILL.md", &skill("release", "The user's way."));
    put(&project.scratch, "user/.agents/skills/notes/SKILL.md", &skill("notes", "Take notes."));
    put(&project.home, "skills/greet/SKILL.md", &skill("greet", "Say hello."));
    write_script(&project.home.join("skills/greet/bin/hello"), "echo hello there");

    let (ran, request) = coder_calls(&project, &[], []);
    let text = request.text();
    assert_has(&text, "- release (.agents/skills/release/SKILL.md): Cut a release.");
    for unsent in ["The body of", "The user's way.", "By hand.", "Ship it."] {
        assert_lacks(&text, unsent);
    }
    assert_has(&ran.stderr, "broken/SKILL.md has no `description`");

    let text = coder_calls(&project, &["--trust"], []).1.text();
    let names = ["deploy", "greet", "notes", "release"];
    let path = |name| text.split(&format!("- {name} (")).nth(1).unwrap().split("): ").next().unwrap();
    let reads = names.map(|name| call("read", json!({"path": path(name)})));
    let steps = reads.into_iter().chain([shell(&path("greet").replace("SKILL.md", "bin/hello"))]);
    let results = coder_calls(&project, &["--trust", "--permissions", "auto"], steps).1.results();
    for (name, result) in names.iter().zip(&results) {
        assert_has(result, &format!("The body of {name}."));
    }
    assert_has(&results[4], "hello there");
}

fn read(path: &str) -> Response {
    call("read", json!({"path": path}))
}

#[test]
fn claude_md_stands_in_for_agents_md_with_what_it_imports() {
    let project = Project::new(&[
        ("CLAUDE.md", "Root rule. See @docs/style.md, @../outside.md and `@docs/quoted.md`."),
        ("docs/style.md", "Style rule. @../CLAUDE.md"),
        ("docs/quoted.md", "Unsent."),
        ("web/AGENTS.md", "Web rule."),
        ("web/CLAUDE.md", "Unsent."),
    ]);
    put(&project.scratch, "outside.md", "Unsent.");
    let text = coder_calls(&project, &["-C", "web"], []).1.text();
    for rule in ["Root rule.", "Style rule.", "Web rule."] {
        assert_eq!(text.matches(rule).count(), 1, "{rule}");
    }
    assert_lacks(&text, "Unsent.");
}

#[test]
fn a_subfolders_guide_follows_the_first_call_that_touches_it() {
    for touch in [
        read("web/src/a.txt"),
        write("web/src/new.txt", "x"),
        call("search", json!({"pattern": "x", "path": "web/src"})),
        shell("cd web && cat src/*.txt"),
    ] {
        let project = Project::new(&[
            ("AGENTS.md", "Root rule."),
            ("web/AGENTS.md", "Web rule."),
            ("web/src/CLAUDE.md", "Source rule."),
            ("web/src/a.txt", "x"),
            ("other/AGENTS.md", "Other rule."),
        ]);
        let model = Model::coder([touch, read("web/src/a.txt"), done()]);
        project.run_coder(&model, &[]).exits(0);
        let rules = ["Root rule.", "Web rule.", "Source rule.", "Other rule."];
        let told = |request: &Request| rules.map(|rule| request.text().matches(rule).count());
        assert_eq!(
            Vec::from_iter(model.requests().iter().map(told)),
            [[1, 0, 0, 0], [1, 1, 1, 0], [1, 1, 1, 0]]
        );
    }
}

#[test]
fn a_subfolders_guide_is_there_once_after_a_resume() {
    for stopped_after in ["1", "2"] {
        let project = Project::new(&[("web/AGENTS.md", "Web rule."), ("web/a", "a"), ("web/b", "b")]);
        let model = Model::coder([read("web/a"), read("web/b"), read("web/a"), done()]);
        project.run_coder(&model, &["--max-steps", stopped_after]).exits(3);
        project.resume(&model, &["--max-steps", "20"]).exits(0);
        assert_eq!(model.last_of("coder").text().matches("Web rule.").count(), 1);
    }
}

#[test]
fn the_guide_of_an_ignored_folder_stays_unsent() {
    let project = Project::new(&[
        (".gitignore", "node_modules/"),
        ("node_modules/pad/AGENTS.md", "Their rule."),
        ("node_modules/pad/index.js", "x"),
    ]);
    assert_lacks(&coder_calls(&project, &[], [read("node_modules/pad/index.js")]).1.text(), "Their rule.");
}

#[test]
fn a_skill_whose_description_is_no_yaml_is_listed() {
    let project = Project::new(&[(".codex/skills/tag/SKILL.md", &skill("tag", "Use for: tags like #1"))]);
    assert_has(&coder_calls(&project, &[], []).1.text(), "SKILL.md): Use for: tags like #1");
}
