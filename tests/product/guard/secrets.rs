//! Keys go to their endpoint, and nowhere else.

use super::*;
use std::os::unix::fs::PermissionsExt;

const KEY: &str = "sk-test-4fA9qZ7xLm2Rv8Kp";

#[test]
fn a_key_appears_in_no_request_body_journal_log_or_report() {
    let project =
        Project::new(&[("leak.txt", KEY)]).with_env("OPENAI_API_KEY", KEY).with_env("RUST_LOG", "trace");
    let model = Model::coder([
        shell("echo \"key: [$OPENAI_API_KEY]\"; env"),
        shell("cat leak.txt"),
        // In two writes, across the cut, and in the saved file.
        shell(
            "head -c 3990 /dev/zero | tr '\\0' x; head -c 12 leak.txt; sleep 0.1; tail -c +13 leak.txt; seq 9000; cat leak.txt",
        ),
        shell("grep --color=always 4fA9 leak.txt"),
        call("shell", json!({"command": "cat leak.txt; sleep 1000", "background": true})),
        call("read", json!({"path": "leak.txt"})),
        call("search", json!({"pattern": "sk-"})),
        done(),
    ]);
    let task = format!("Do the task with {KEY}");
    let args = [&task, "--agent", "coder", "-v", "--check", "cat leak.txt; false"];
    let ran = project.launch(&model, "run", &args).wait().exits(1);

    let last = model.last_of("coder");
    assert_eq!(last.headers["authorization"], format!("Bearer {KEY}"));
    assert_has(&last.results()[0], "key: []");
    assert_eq!(last.results()[1], "{{secret:OPENAI_API_KEY}}\n[exit code 0]");
    let kept = files_under(&project.home)
        .into_iter()
        .map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into());
    let sent = model.requests().into_iter().map(|request| request.raw);
    for text in kept.chain(sent).chain([ran.stdout, ran.stderr, project.crewhand(&["show"]).stdout]) {
        for half in [&KEY[..10], &KEY[12..]] {
            assert_lacks(&text, half);
        }
    }
}

#[test]
fn a_runs_folder_is_private() {
    let project = Project::new(&[]);
    attempt(&project, &[], []);
    assert_eq!(project.runs()[0].metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn another_token_reaches_commands_and_not_the_model() {
    let project = Project::new(&[]).with_env("DEPLOY_TOKEN", KEY);
    let (_, told) = attempt(&project, &[], [shell("printenv DEPLOY_TOKEN | tee used")]);
    assert_eq!(told[0], "{{secret:DEPLOY_TOKEN}}\n[exit code 0]");
    assert_eq!(project.read("used").trim(), KEY);
}
