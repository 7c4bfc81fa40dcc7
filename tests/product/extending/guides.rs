//! `AGENTS.md` and skills.

use super::*;
use std::os::unix::fs::{PermissionsExt, symlink};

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
    put(&project.home, "skills/greet/bin/hello", "#!/bin/sh\necho hello there\n");
    std::fs::set_permissions(project.home.join("skills/greet/bin/hello"), PermissionsExt::from_mode(0o755))
        .unwrap();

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
