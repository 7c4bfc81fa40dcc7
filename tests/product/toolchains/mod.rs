//! Real projects of each toolchain, with no settings and no user namespaces.
//!
//! Each project's code gives a value, which is 1 in the user's tree. Its test prints `value is N`, and
//! passes if that is `$EXPECT`. So what a check prints tells which tree it tested.

mod builds;
mod index;
mod installs;
mod node;
mod python;
mod visible;

use crate::harness::*;
use crate::parallel::ordering::Barrier;
use index::Index;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

const MODES: [&str; 2] = ["auto", "full"];

/// A project that its user has installed and built.
struct Sample {
    /// First, so that it ends before its folder is removed.
    index: Index,
    project: Project,
    /// The file that holds `VALUE = 1`.
    source: &'static str,
    /// The command that runs its test.
    test: &'static str,
    /// Its environment or build folder, if that lies outside the repository.
    outside: Option<PathBuf>,
}

impl Sample {
    fn new(files: &[(&str, &str)], source: &'static str, test: &'static str) -> Self {
        let mut project = Project::new(files);
        let index = Index::serve(&project);
        project.env.extend(index.variables());
        let cargo = Path::new(env!("CARGO")).parent().unwrap().display();
        let pnpm = installed("toolchains-node/node_modules/.bin");
        let uv_and_poetry = installed("toolchains/bin");
        let path = format!("{cargo}:{pnpm}:{}:{uv_and_poetry}", std::env::var("PATH").unwrap());
        Self { project: project.with_env("PATH", &path), source, test, outside: None, index }
    }

    fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.project.env.push((name.into(), value.as_ref().display().to_string()));
    }

    /// Runs a line as the user, in their tree. It must succeed.
    #[track_caller]
    fn sh(&self, line: &str) -> String {
        let ran = self.project.start(self.project.program("bash").args(["-ec", line])).wait();
        assert_eq!(ran.code, Some(0), "{line}\n{}\n{}", ran.stdout, ran.stderr);
        ran.stdout.trim().into()
    }

    /// Runs the lines that install it, then its test, and commits the lock files that they made.
    #[track_caller]
    fn installed_by(self, lines: &str) -> Self {
        self.sh(lines);
        self.sh(&self.check(1));
        self.project.git(&["add", "-A"]);
        self.project.git(&["commit", "-q", "--allow-empty", "-m", "Install"]);
        self
    }

    fn check(&self, expected: u32) -> String {
        format!("export EXPECT={expected}; {}", self.test)
    }

    fn change_to(&self, value: u32) -> String {
        format!("sed -i 's/VALUE = 1/VALUE = {value}/' {}", self.source)
    }

    fn start(&self, model: &Model, args: &[&str]) -> Started {
        let filters = without_user_namespaces();
        let apply = move || {
            filters.iter().try_for_each(|it| seccompiler::apply_filter(it).map_err(std::io::Error::other))
        };
        let mut command = self.project.command_with(model, args);
        // SAFETY: it makes system calls and nothing else.
        self.project.start(unsafe { command.arg("--json").pre_exec(apply) })
    }

    /// Starts a batch, which has a task for each of the file's `tasks`.
    fn start_batch(&self, model: &Model, mut file: Value, mode: &str, args: &[&str]) -> Started {
        file["defaults"] = json!({"agent": "coder"});
        let path = self.project.scratch.join("tasks.yaml");
        std::fs::write(&path, file.to_string()).unwrap();
        let out = self.project.scratch.join(mode);
        let own = ["batch", path.to_str().unwrap(), "--out", out.to_str().unwrap(), "--permissions", mode];
        self.start(model, &[&own, args].concat())
    }

    /// Every file of the user's tree and environment, with what would show a change to it.
    fn files(&self) -> BTreeMap<PathBuf, (u64, i64, i64)> {
        let mut walk = ignore::WalkBuilder::new(&self.project.dir);
        self.outside.iter().for_each(|folder| _ = walk.add(folder));
        let tree = self.project.dir.clone();
        // Any Python that may write there caches the bytecode of what it imports from its environment.
        let counts = move |entry: &ignore::DirEntry| {
            entry.file_name() != ".git"
                && (entry.file_name() != "__pycache__" || entry.path().starts_with(&tree))
        };
        let entries = walk.standard_filters(false).filter_entry(counts).build().map(Result::unwrap);
        let state = |entry: ignore::DirEntry| {
            let it = entry.metadata().unwrap();
            (!it.is_dir()).then(|| (entry.into_path(), (it.len(), it.mtime(), it.mtime_nsec())))
        };
        entries.filter_map(state).collect()
    }

    #[track_caller]
    fn assert_untouched_by(&self, work: impl FnOnce()) {
        let before = self.files();
        work();
        let after = self.files();
        let changed: Vec<_> =
            before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).collect();
        assert!(
            changed.is_empty(),
            "{} changed, such as {:?}",
            changed.len(),
            &changed[..changed.len().min(10)]
        );
    }

    /// In a batch, a fix passes, and a break fails. A third task then reuses one of their worktrees.
    #[track_caller]
    fn assert_tests_its_own_tree(&self, mode: &str) {
        let task =
            |id, line: &str, expected| json!({"id": id, "task": order(line), "check": self.check(expected)});
        let tasks = [
            task("fix", &self.change_to(22), 22),
            task("break", &self.change_to(333), 1),
            task("unrelated", "echo notes > NOTES", 1),
        ];
        let model = Model::new(obey);
        let batch = || {
            let ran = self.start_batch(&model, json!({"tasks": tasks}), mode, &["--jobs", "2"]).wait();
            let lines = std::fs::read_to_string(self.project.scratch.join(mode).join("results.jsonl"))
                .expect(&ran.stderr);
            let results: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            let result = |id: &str| results.iter().find(|result| result["id"] == id).unwrap();
            let told = format!("in {mode}:\n{}", told(&model));
            assert_eq!(result("fix")["verified"], true, "{}\n{told}", result("fix"));
            assert_eq!(result("fix")["changed_files"], json!([self.source]), "{told}");
            assert_eq!(result("break")["status"], "failure", "{told}");
            assert_has(&told, "value is 333");
            assert_eq!(result("unrelated")["status"], "success", "{told}");
        };
        self.assert_untouched_by(batch);
    }

    /// The same for the parallel coders of a run, where the fix lands and the break does not.
    #[track_caller]
    fn assert_parallel_coders_test_their_own_trees(&self) {
        let subtask = |id, value, expected| json!({"id": id, "role": "coder", "brief": order(&self.change_to(value)), "check": self.check(expected)});
        // If the fix landed before the other's first step, that would take it in and find nothing to change.
        let started = Barrier::new(2);
        let model = planning([subtask("fix", 22, 22), subtask("break", 333, 1)], move |request| {
            started.wait(request);
            obey(request)
        });
        let args = ["run", "Do the task", "--permissions", "auto", "--check", &self.check(22)];
        let result = self.start(&model, &args).wait().result();
        assert_has(&model.last_of("break").text(), "value is 333");
        assert_eq!(result["checks"][0]["exit_code"], 0, "{result}\n{}", told(&model));
        assert_eq!(result["changed_files"], json!([self.source]));
    }
}

/// Filters that refuse a new user namespace, as Ubuntu 24.04 and most containers do.
fn without_user_namespaces() -> [BpfProgram; 2] {
    let filter = |rules: BTreeMap<i64, Vec<SeccompRule>>, error: i32| {
        let machine = std::env::consts::ARCH.try_into().unwrap();
        let refusal = SeccompAction::Errno(error as u32);
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, machine).unwrap().try_into().unwrap()
    };
    let flag = libc::CLONE_NEWUSER as u64;
    let has_flag =
        SeccompCondition::new(0, SeccompCmpArgLen::Qword, SeccompCmpOp::MaskedEq(flag), flag).unwrap();
    let with_flag = vec![SeccompRule::new(vec![has_flag]).unwrap()];
    [
        filter([(libc::SYS_unshare, with_flag.clone()), (libc::SYS_clone, with_flag)].into(), libc::EPERM),
        // A filter cannot read this call's flags. Told that it is missing, callers use `clone`.
        filter([(libc::SYS_clone3, Vec::new())].into(), libc::ENOSYS),
    ]
}

/// A task's or a brief's words, for [`obey`].
fn order(line: &str) -> String {
    format!("Do: {line}")
}

fn order_in(request: &Request) -> String {
    let text = request.text();
    text.split("Do: ").nth(1).and_then(|rest| rest.lines().next()).expect(&text).into()
}

/// Runs the line that it was ordered to, and finishes. It gives up if that is sent back.
fn obey(request: &Request) -> Response {
    match request.step() {
        0 => shell(&order_in(request)),
        1 => done(),
        _ => finish("failure", "It was sent back."),
    }
}

/// A planner that dispatches these and waits for them all, and coders that answer with `coder`.
fn planning(subtasks: [Value; 2], coder: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Model {
    Model::new(move |request| match (request.role(), request.step()) {
        ("planner", 0) => dispatch(json!(subtasks)),
        ("planner", _) => done(),
        _ => coder(request),
    })
}

/// What each call of each agent returned.
fn told(model: &Model) -> String {
    let answered = model.requests().into_iter().filter(|request| request.step() > 0);
    answered.map(|request| request.news() + "\n").collect()
}

#[test]
fn these_tests_run_without_user_namespaces() {
    let model = Model::coder([shell("unshare --user true"), done()]);
    let args = ["run", "Do the task", "--agent", "coder", "--permissions", "full"];
    Sample::new(&[], "", "").start(&model, &args).wait().exits(0);
    assert_has(&told(&model), "Operation not permitted");
}
