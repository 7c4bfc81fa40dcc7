//! The reports, as real parsers read them.

use super::*;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const NASTY: &str = "]]></failure><script>x</script> & \"q\" \u{1b}[31m\0\u{ffff} | a\n::error::x\n# h\n![i](http://e.invalid/i) `c` **b** @all https://e.invalid";

fn python(script: &str, file: &Path) -> Value {
    let output =
        std::process::Command::new(tools().join("batch/bin/python")).args(["-c", script]).arg(file).output();
    let output = output.expect("run scripts/setup/batch.sh");
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// The name, kind and text of each case.
fn junit(file: &Path) -> Value {
    let script = "
import json, sys, junitparser
cases = [case for suite in junitparser.JUnitXml.fromfile(sys.argv[1]) for case in suite]
print(json.dumps({c.name: [[type(r).__name__, r.text] for r in c.result] for c in cases}))";
    python(script, file)
}

#[test]
fn no_text_breaks_a_report_or_steers_a_log() {
    let project = Project::new(&[]);
    let page = project.scratch.join("step.md");
    std::fs::write(&page, "earlier\n").unwrap();
    let project = project.with_env("GITHUB_STEP_SUMMARY", page.to_str().unwrap());
    let model = Model::new(|request| finish(&order(request), NASTY));
    let tasks =
        "- {id: a, task: 'Do: success'}\n- {id: b, task: 'Do: failure'}\n- {id: c, task: x, after: b}";
    let ran = batch(&project, &model, tasks, &[]).exits(1);
    assert!(!ran.stderr.contains('\u{1b}') && !ran.stderr.lines().any(|line| line.trim().starts_with("::")));

    let cases = junit(&out(&project).join("junit.xml"));
    assert_eq!(
        (&cases["a"], &cases["b"][0][0], &cases["c"][0][0]),
        (&json!([]), &json!("Failure"), &json!("Skipped"))
    );
    assert_has(cases["b"][0][1].as_str().unwrap(), "]]></failure><script>x</script> & \"q\"");

    let script = "
import json, sys, markdown_it
print(json.dumps(markdown_it.MarkdownIt('commonmark').enable('table').render(open(sys.argv[1]).read())))";
    let markdown = out(&project).join("summary.md");
    let html = python(script, &markdown).as_str().unwrap().to_owned();
    assert_eq!((html.matches("<tr>").count(), html.matches("<td").count()), (4, 15), "{html}");
    assert_has(&html, "| a ::error::x");
    for markup in ["<script", "<img", "<a ", "<strong", "<h1", "@all", "https://"] {
        assert_lacks(&html, markup);
    }
    let read = |path| std::fs::read_to_string(path).unwrap();
    assert_eq!(read(page), format!("earlier\n{}", read(markdown)));
}

#[test]
fn reports_are_written_while_the_batch_runs() {
    let project = Project::new(&[]);
    let _running =
        launch(&project, &obedient(), "- {id: a, task: 'Do: nothing'}\n- {id: b, task: 'Do: stall'}", &[]);
    let page = || std::fs::read_to_string(out(&project).join("summary.md")).unwrap_or_default();
    wait_until("the summary has the first", || page().contains("1 of 2 tasks succeeded (1 pending)"));
    assert_eq!(junit(&out(&project).join("junit.xml"))["a"], json!([]));
}

#[test]
fn one_run_writes_the_same_report() {
    let project = Project::new(&[("file", "")]);
    let model = Model::coder([done()]);
    assert_has(&project.run_coder(&model, &["--junit", "file/r.xml"]).exits(2).stderr, "--junit");
    assert!(model.requests().is_empty());
    project.run_coder(&model, &["--junit", "reports/r.xml", "--check", "echo $((6 * 7)); false"]).exits(1);
    let case = &junit(&project.dir.join("reports/r.xml"))["Do the task"][0];
    assert_eq!(case[0], "Failure");
    assert_has(case[1].as_str().unwrap(), "\n42");
}

#[test]
fn a_terminal_gets_a_bar_with_an_estimate() {
    let project = Project::new(&[(
        "t.yaml",
        &format!("defaults: {{agent: coder}}\ntasks:\n{}", numbered(3, "true {{item}}")),
    )]);
    let is_shown = Arc::new(AtomicBool::new(false));
    let gate = is_shown.clone();
    let model = Model::new(move |request| {
        wait_until("the bar is drawn", || order(request) == "true 1" || gate.load(Ordering::SeqCst));
        obey(request)
    });
    let line = format!(
        "stty cols 100 rows 24; {EXECUTABLE} batch t.yaml --out ../out --jobs 1 --model m --base-url {}",
        model.url
    );
    let started =
        project.start(project.program("script").env("TERM", "xterm").args(["-qec", &line, "/dev/null"]));
    wait_until("the bar has an estimate", || {
        ["1/3 in ", " left"].iter().all(|part| started.stdout().contains(part))
    });
    is_shown.store(true, Ordering::SeqCst);
    assert_lacks(&started.wait().exits(0).stdout, "started");
}
