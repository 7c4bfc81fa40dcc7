//! A scratch project with its own homes, and the executable running in it.

use super::{Model, Value, wait_until};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_crewhand");

const WINDOWS_NEEDS: [&str; 8] =
    ["COMSPEC", "CREWHAND_SHELL", "DOTNET_", "PATHEXT", "PROGRAM", "SYSTEM", "WINDIR", "WINE"];

pub struct Project {
    /// The user's tree.
    pub dir: PathBuf,
    /// `CREWHAND_HOME`.
    pub home: PathBuf,
    /// Holds both of those, `user/` (`HOME`) and `tmp/` (`TMPDIR`). Tests may keep their own files here.
    pub scratch: PathBuf,
    /// Added to the environment of every command.
    pub env: Vec<(String, String)>,
    started: AtomicU32,
    _removed_on_drop: tempfile::TempDir,
}

impl Project {
    /// A folder with these files, and no git.
    pub fn plain(files: &[(&str, &str)]) -> Self {
        let temporary = tempfile::Builder::new().prefix("ch").tempdir().unwrap();
        let scratch = dunce::canonicalize(temporary.path()).unwrap();
        for folder in ["project", "home", "user", "tmp"] {
            fs::create_dir(scratch.join(folder)).unwrap();
        }
        let dir = scratch.join("project");
        let home = scratch.join("home");
        let project =
            Self { dir, home, scratch, env: Vec::new(), started: 0.into(), _removed_on_drop: temporary };
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    /// A git repository with these files in its one commit.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self::plain(files);
        project.git(&["init", "-q", "-b", "main"]);
        project.git(&["add", "-A"]);
        project.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
        project
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.dir.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn has(&self, path: &str) -> bool {
        self.dir.join(path).symlink_metadata().is_ok()
    }

    /// Writes the user's `config.yaml`.
    pub fn settings(&self, yaml: &str) {
        fs::write(self.home.join("config.yaml"), yaml).unwrap();
    }

    /// Runs git as the user, and returns what it printed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
        // It would go on in the background, and change the repository under the test.
        let no_maintenance = ["-c", "maintenance.auto=false"];
        let output = self.program("git").args(identity).args(no_maintenance).args(args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// A program in the project's folder, with nothing of the real user's environment but `PATH`.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.dir).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("LANG", "C.UTF-8");
        if cfg!(windows) {
            // Few programs start without these. Wine needs its own settings, and a shell that works there.
            let is_needed =
                |name: &str| WINDOWS_NEEDS.iter().any(|start| name.to_uppercase().starts_with(start));
            command.envs(std::env::vars().filter(|(name, _)| is_needed(name)));
            command.env("TEMP", self.scratch.join("tmp")).env("TMP", self.scratch.join("tmp"));
        }
        command.env("HOME", self.scratch.join("user")).env("TMPDIR", self.scratch.join("tmp"));
        command
            .env("CREWHAND_HOME", &self.home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TEST_MARK", &self.scratch);
        // Port 0 is nobody's, so no model server of this machine is ever found.
        command.env("OLLAMA_HOST", "127.0.0.1:0").env("LLAMA_ARG_PORT", "0");
        command.env("LM_STUDIO_API_BASE", "127.0.0.1:0");
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(EXECUTABLE);
        command.args(args);
        command
    }

    /// A command that talks to `model`.
    pub fn command_with(&self, model: &Model, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.env("OPENAI_BASE_URL", &model.url).env("CREWHAND_MODEL", "scripted");
        command
    }

    pub fn start(&self, command: &mut Command) -> Started {
        let streams = self.scratch.join(format!("streams-{}", self.started.fetch_add(1, Ordering::Relaxed)));
        let file = |extension| File::create(streams.with_extension(extension)).unwrap();
        Started { child: command.stdout(file("out")).stderr(file("err")).spawn().unwrap(), streams }
    }

    /// Runs crewhand with exactly these arguments, and no model but that of the settings.
    pub fn crewhand(&self, args: &[&str]) -> Ran {
        self.start(&mut self.command(args)).wait()
    }

    /// Starts `crewhand SUBCOMMAND --json ARGS`, in `full` mode unless `args` give another.
    pub fn launch(&self, model: &Model, subcommand: &str, args: &[&str]) -> Started {
        let mode: &[&str] = if args.contains(&"--permissions") { &[] } else { &["--permissions", "full"] };
        self.start(self.command_with(model, &[subcommand, "--json"]).args(mode).args(args))
    }

    /// Runs the whole crew on a task. See [`Self::launch`].
    pub fn run(&self, model: &Model, args: &[&str]) -> Ran {
        self.launch(model, "run", &[&["Do the task"], args].concat()).wait()
    }

    pub fn run_coder(&self, model: &Model, args: &[&str]) -> Ran {
        self.run(model, &[&["--agent", "coder"], args].concat())
    }

    pub fn resume(&self, model: &Model, args: &[&str]) -> Ran {
        self.launch(model, "resume", args).wait()
    }

    /// The folder of each run, oldest first.
    pub fn runs(&self) -> Vec<PathBuf> {
        let mut runs: Vec<_> =
            fs::read_dir(self.home.join("runs")).into_iter().flatten().map(|e| e.unwrap().path()).collect();
        runs.sort();
        runs
    }

    /// The command line of each live process that descends from a command of this project.
    #[cfg(target_os = "linux")]
    pub fn processes(&self) -> Vec<String> {
        self.processes_by_id().into_iter().map(|(_, line)| line).collect()
    }

    #[cfg(target_os = "linux")]
    pub fn processes_by_id(&self) -> Vec<(rustix::process::Pid, String)> {
        let mark = format!("TEST_MARK={}\0", self.scratch.display());
        let text = |path: PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let folders = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let marked = folders.filter(|folder| text(folder.join("environ")).contains(&mark));
        let id = |folder: &Path| rustix::process::Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?);
        let line = |folder: &Path| text(folder.join("cmdline")).replace('\0', " ").trim().into();
        marked.filter_map(|folder| Some((id(&folder)?, line(&folder)))).collect()
    }
}

impl Drop for Project {
    /// Shows how each run ended, since the folder is gone by the time that anyone reads of a failure.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for run in self.runs().iter().rev().take(2) {
            let journal = fs::read_to_string(run.join("journal.jsonl")).unwrap_or_default();
            let lines: Vec<&str> = journal.lines().collect();
            eprintln!("the end of a run's journal:");
            for line in &lines[lines.len().saturating_sub(30)..] {
                eprintln!("{line:.300}");
            }
        }
    }
}

/// A running command, which is killed on drop.
pub struct Started {
    pub child: Child,
    streams: PathBuf,
}

impl Started {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.with_extension("out")).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.streams.with_extension("err")).unwrap_or_default()).into()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Ran {
        wait_until("the command ends", || self.has_ended());
        Ran { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// kill -9.
    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.wait()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("standard error of the command that was running:\n{}", self.stderr());
        }
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let last = self.stdout.lines().last().unwrap_or_default();
        assert_eq!(self.code, Some(code), "\n{}\n{last}", self.stderr);
        self
    }

    /// The events of this type, from `--json`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["type"] == kind).collect()
    }

    /// The last line of `--json`.
    #[track_caller]
    pub fn result(&self) -> Value {
        let result: Value = serde_json::from_str(self.stdout.lines().last().expect(&self.stderr)).unwrap();
        assert_eq!(result["type"], "result");
        result
    }

    /// The result's warnings, one to a line.
    pub fn warnings(&self) -> String {
        self.result()["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|text| format!("{}\n", text.as_str().unwrap()))
            .collect()
    }
}
