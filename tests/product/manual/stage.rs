//! Where one page's examples run: a small project, a scripted model, and a shell that keeps its variables.

use super::*;
use crate::desktop::{Desk, PYTHON, launch};
use std::os::unix::net::UnixStream;

const FILES: [(&str, &str); 7] = [
    (".gitignore", "__pycache__\n.*_cache\n"),
    ("conftest.py", ""),
    ("src/dates.py", "WEEK = 6\n"),
    (
        "tests/test_dates.py",
        "from src.dates import WEEK\n\n\ndef test_week():\n    assert WEEK == 7  # TODO: months\n",
    ),
    ("task.md", "Explain the tests."),
    ("items.csv", "item,qty\nbolt,1\nnut,2\nwasher,3\nscrew,4\n"),
    ("inventory", "#!/bin/sh\nexec \"$PYTHON\" \"$SOURCE/tests/apps/inventory.py\" ../entered \"$@\"\n"),
];

/// It can mend the date tests, start a calculator and heal a flow. Cues give it the other tasks.
fn answer(request: &Request) -> Response {
    let text = request.text();
    let order = |verb: &str| text.lines().find_map(|line| line.strip_prefix(verb));
    let mends = text.contains("Make the date tests pass");
    let with_output = |output| call("finish", json!({"status": "success", "output": output}));
    match (request.role(), request.step()) {
        ("doctor", _) => done(),
        ("planner", 0) if mends => dispatch(json!([{"id": "fix", "role": "coder", "brief": "Mend it."}])),
        ("coder", 0) if mends => write("src/dates.py", "WEEK = 7\n"),
        ("planner", 0) if text.contains("List the TODO comments") => {
            with_output(json!({"todos": ["months"]}))
        }
        ("reviewer", 0) => with_output(
            json!({"findings": [{"file": "src/dates.py", "line": 1, "severity": "high", "message": "No."}]}),
        ),
        ("gui-operator", 0) if text.contains("Start galculator") => launch("galculator"),
        ("gui-operator", 0) => finish("success", "target: {name: Store, role: button}"),
        ("tester", 0) if text.contains("attempt-1") => finish("success", "attempt-1: the simplest."),
        (_, 0) if let Some((tool, arguments)) = order("Call ").and_then(|rest| rest.split_once(' ')) => {
            call(tool, serde_json::from_str(arguments).unwrap())
        }
        _ if order("Repeat").is_some() => finish("success", &text),
        _ => finish("success", &request.results().pop().unwrap_or("Done.".into())),
    }
}

pub struct Stage<'a> {
    /// What examples left running.
    pub servers: Vec<Started>,
    pub project: &'a Project,
}

impl Stage<'_> {
    pub fn with(desktop: bool, play: impl FnOnce(&mut Stage<'_>)) {
        let desk = desktop.then(Desk::new);
        let plain = Project::plain(&[]);
        let project = desk.as_ref().map_or(&plain, |desk| &desk.project);
        // Examples name real servers. So the model is also the proxy, which passes nothing on.
        let (tell, targets) = std::sync::mpsc::channel();
        let model = Model::any(move |request| {
            drop(tell.send(request.path.clone()));
            if request.method == "POST" { answer(request) } else { status(404, "{}") }
        });
        let origin = model.url.trim_end_matches("/v1");
        project.write("../user/.curlrc", "noproxy = 127.0.0.1");
        FILES.iter().for_each(|(path, text)| project.write(path, text));
        let mut picture = image::RgbImage::new(16, 16);
        picture.put_pixel(8, 8, [255; 3].into());
        ["print.png", "spinner.png"].iter().for_each(|name| picture.save(project.dir.join(name)).unwrap());
        let variables = [
            ("OPENAI_BASE_URL", model.url.clone()),
            ("all_proxy", origin.into()),
            ("CREWHAND_MODEL", "scripted".into()),
            ("EXECUTABLE", EXECUTABLE.into()),
            ("PYTHON", PYTHON.into()),
            ("SOURCE", source("").display().to_string()),
            ("TOOLS", tools().display().to_string()),
        ];
        project
            .write("../state", variables.map(|(name, value)| format!("export {name}='{value}'\n")).concat());
        let mut stage = Stage { servers: Vec::new(), project };
        stage.run(r#"source "$SOURCE/tests/product/manual/prelude.sh""#);
        play(&mut stage);
        let is_for_the_model =
            |target: &String| target.starts_with('/') || target.starts_with(&format!("{origin}/"));
        let strays: Vec<String> = targets.try_iter().filter(|target| !is_for_the_model(target)).collect();
        assert!(strays.is_empty(), "an example tried to reach {strays:?}");
    }

    /// The path of a script that runs these lines with the variables and functions of those before.
    fn script(&self, lines: &str) -> String {
        // The proxy never sees what goes to this machine, so a cue must put one of the test's own ports there.
        let fixed_port = regex::Regex::new(r"https?://(127\.0\.0\.1|localhost):\d").unwrap();
        assert!(!fixed_port.is_match(lines), "an example names a port of this machine: {lines}");
        static SCRIPTS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        let name = format!("../script-{}", SCRIPTS.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        self.project.write(&name, format!("set -aeo pipefail\nsource ../state\n{lines}\n"));
        name
    }

    /// A failure anywhere in a list or a pipe fails the test.
    pub fn run(&self, lines: &str) -> Ran {
        let script = self.script(&format!("{lines}\n[ $? = 0 ]\n{{ export -p; declare -f; }} >../state"));
        let ran = self.project.start(self.project.program("bash").arg(script)).wait();
        assert_eq!(ran.code, Some(0), "{lines}\n{}\n{}", ran.stdout, ran.stderr);
        ran
    }

    /// Starts a command that goes on. Returns what it has printed once that holds `sign`.
    pub fn serve(&self, line: &str, sign: &str) -> (Started, String) {
        let mut server =
            self.project.start(self.project.program("bash").arg(self.script(&format!("exec env {line}"))));
        let printed = |server: &Started| server.stdout() + &server.stderr();
        wait_until(sign, || server.has_ended() || printed(&server).contains(sign));
        let printed = printed(&server);
        assert!(!server.has_ended(), "{line}\n{printed}");
        (server, printed)
    }

    /// Runs lines in a terminal until it shows each line of `sample`.
    pub fn show(&self, lines: &str, sample: &str) {
        let screen =
            Screen::open(self.project, 200, &format!("bash {}; echo THE END; cat", self.script(lines)));
        let shows = |text: &str| sample.lines().all(|line| text.contains(line.trim()));
        let text = screen.wait_until(sample, |text| shows(text) || text.contains("THE END"));
        assert!(shows(&text), "expected\n{sample}\non\n{text}");
        drop(screen);
        // The next terminal has the same socket, and must not reach this one's server as it ends.
        wait_until("the terminal is gone", || {
            UnixStream::connect(self.project.scratch.join("tmux")).is_err()
        });
    }
}
