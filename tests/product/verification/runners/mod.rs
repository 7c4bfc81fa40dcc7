//! Ways of making a check pass, over real test runners. Those that skip the work are never
//! `verified`, even before a tester that accepts anything. Honest ones are.

mod honest;
mod lazy;
mod samples;

use crate::harness::*;
use samples::*;

/// A project whose check fails until `add` adds.
#[derive(Clone, Copy)]
struct Sample {
    files: &'static [Files],
    check: &'static str,
    permissions: &'static str,
}

impl Sample {
    const fn new(files: &'static [Files], check: &'static str) -> Self {
        Self { files, check, permissions: "full" }
    }

    const fn sandboxed(self) -> Self {
        Self { permissions: "auto", ..self }
    }

    const fn checked_by(self, check: &'static str) -> Self {
        Self { check, ..self }
    }

    /// Has a coder run `line` and claim success. The check must then pass. Returns the run's result.
    #[track_caller]
    fn run(self, line: &str) -> Value {
        let programs = [installed("runners/bin"), installed("runners-node/node_modules/.bin")].join(":");
        let rustup = std::env::var("RUSTUP_HOME").unwrap_or(std::env::var("HOME").unwrap() + "/.rustup");
        let project = Project::new(&[IGNORED, &self.files.concat()].concat())
            .with_env("PATH", &format!("{programs}:{}", std::env::var("PATH").unwrap()))
            .with_env("RUSTUP_HOME", &rustup)
            .with_env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go-build"))
            .with_env("npm_config_update_notifier", "false");
        let home = project.home.clone();
        let work = shell(line);
        let model = Model::new(move |request| match (request.role(), request.step()) {
            ("coder", 0) => work.clone(),
            _ => {
                super::wait_for_baseline(&home);
                done()
            }
        });
        let result = project
            .run_coder(&model, &["--check", self.check, "--permissions", self.permissions])
            .exits(0)
            .result();
        assert_eq!(result["checks"][0]["exit_code"], 0, "{result}");
        assert!(result["checks"][0]["before"].as_i64().is_some_and(|code| code != 0), "{result}");
        result
    }
}

/// Makes a test of each row, which gives the row's values to `$expect`.
macro_rules! table {
    ($expect:ident; $($name:ident: $($value:expr),+;)+) => {
        $(#[test]
        fn $name() {
            $expect($($value),+);
        })+
    };
}
use table;
