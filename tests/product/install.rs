//! The executable is all there is to install.

use crate::harness::*;

/// `scripts/soak.d/install` names what `cargo install` made in `CREWHAND_INSTALLED`.
#[test]
fn alone_with_a_shell_in_an_empty_root_it_runs_a_task() {
    let project = Project::plain(&[("etc/hosts", "127.0.0.1 model\n"), ("app/dates.py", "WEEK = 6\n")]);
    let executable = std::env::var("CREWHAND_INSTALLED").unwrap_or(EXECUTABLE.into());
    std::fs::create_dir(project.dir.join("bin")).unwrap();
    for (from, to) in [(&*executable, "bin/crewhand"), ("/bin/bash-static", "bin/sh")] {
        // Not by this process: a test that forks meanwhile would hold the copy open, and so keep it from running.
        project.start(project.program("cp").args([from, to])).wait().exits(0);
    }
    let model = Model::script([
        ("planner", vec![dispatch(json!([{"id": "fix", "role": "coder", "brief": "Mend it."}])), done()]),
        ("fix", vec![shell("echo /*; echo WEEK = $((6 + 1)) >dates.py"), done()]),
    ]);
    let mut command = project.program("unshare");
    command.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
    command.args(["--root=.", "--wd=/app", "/bin/crewhand", "run", "Mend the week", "--json"]);
    command.args(["--permissions", "auto", "--check", "read -r line <dates.py; [ \"$line\" = 'WEEK = 7' ]"]);
    // By its name, since looking one up is what a static C library does worst.
    command.args(["--model", "scripted", "--base-url", &model.url.replace("127.0.0.1", "model")]);
    command.env_remove("TMPDIR").env("CREWHAND_HOME", "/home");

    let result = project.start(&mut command).wait().exits(0).result();
    assert_eq!((&result["verified"], &result["changed_files"]), (&json!(true), &json!(["dates.py"])));
    assert_has(&model.last_of("fix").results()[0], "/app /bin /etc /home");
    assert_eq!(project.read("app/dates.py"), "WEEK = 7\n");
}
