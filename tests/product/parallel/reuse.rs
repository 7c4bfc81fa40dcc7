//! Worktrees that are used again: what the next subtask finds there, and what that costs.

use super::*;

/// A planner that dispatches two coders for each command, one pair after another. `between` is called before each
/// pair with its number.
fn in_rounds(commands: &[&str], between: impl Fn(usize) + Send + Sync + 'static) -> Model {
    let commands: Vec<String> = commands.iter().map(|command| command.to_string()).collect();
    Model::new(move |request| match request.who() {
        "planner" if request.step() < commands.len() => {
            between(request.step());
            dispatch(json!([coder(&format!("a{}", request.step())), coder(&format!("b{}", request.step()))]))
        }
        "planner" => done(),
        id if request.step() == 0 => {
            shell(&format!("id={id}; {}", commands[id[1..].parse::<usize>().unwrap()]))
        }
        _ => done(),
    })
}

fn with_packages() -> Project {
    let files = ["kept", "spoilt", "updated"].map(|name| format!("node_modules/{name}/lib/index.js"));
    let mut files: Vec<(&str, &str)> = files.iter().map(|file| (file.as_str(), "1\n")).collect();
    files.push((".gitignore", "node_modules/\n"));
    Project::new(&files)
}

/// The lines that a run's processes leave in a trace of these system calls.
fn traced(project: &Project, model: &Model, calls: &str) -> String {
    let mut strace = project.program("strace");
    strace.args(["-f", "--seccomp-bpf", "-y", "-s", "200", "-e", calls, "-o", "../trace"]);
    strace.args([EXECUTABLE, "run", "Do it", "--permissions", "full"]);
    strace.env("OPENAI_BASE_URL", &model.url).env("CREWHAND_MODEL", "scripted");
    project.start(&mut strace).wait().exits(0);
    project.read("../trace")
}

#[test]
fn a_later_subtask_has_the_users_packages_as_they_are_by_then() {
    follows_the_users_packages(with_packages());
}

#[test]
fn it_has_them_also_where_folders_cannot_be_watched() {
    follows_the_users_packages(with_packages().with_env("CREWHAND_FAULT", "folder-watcher=hang@1"));
}

fn follows_the_users_packages(project: Project) {
    let updated = project.dir.join("node_modules/updated/lib/index.js");
    let spoil = "cd node_modules; echo 9 | dd of=spoilt/lib/index.js; touch kept/lib/extra";
    let model = in_rounds(
        &["true", spoil, "grep -r . node_modules | sort; ls node_modules/kept/lib"],
        move |round| {
            if round == 2 {
                std::fs::write(&updated, "2\n").unwrap();
            }
        },
    );
    project.run(&model, &[]).exits(0);
    for id in ["a2", "b2"] {
        let seen = model.last_of(id).results()[0].replace("node_modules/", "").replace("/lib/index.js", "");
        assert_has(&seen, "kept:1\nspoilt:1\nupdated:2\nindex.js");
    }
}

#[test]
fn a_package_that_the_user_left_alone_is_not_listed_again() {
    let reads = |rounds: usize| {
        let project = with_packages();
        let trace = traced(&project, &in_rounds(&vec!["touch $id"; rounds], |_| ()), "trace=getdents64");
        trace.matches(&format!("{}/node_modules/kept/lib>", project.dir.display())).count()
    };
    let once = reads(1);
    assert!(once > 0);
    assert_eq!(reads(3), once);
}

#[test]
fn a_later_subtask_in_a_plain_repository_starts_no_git() {
    let model = in_rounds(
        &["echo 1 > $id; /bin/true first", "echo 2 > $id; /bin/true later", "/bin/true last"],
        |_| (),
    );
    let trace = traced(&with_packages(), &model, "trace=execve");
    let between = trace.split_once(r#""later""#).unwrap().1.split_once(r#""last""#).unwrap().0;
    assert!(!between.contains("/git\""), "{between}");
}

#[test]
fn a_later_subtask_finds_nothing_of_what_the_last_did_with_git() {
    let project = Project::new(&[("lines", LINES)]);
    let spoil =
        "git branch mine; git config own.key 1; touch .git/hooks/pre-commit; echo lines > .git/info/exclude
        chmod 0 .git/refs/tags; rm -r .git/objects/info; ln -s /tmp .git/objects/info";
    let look = "find .git -type f -o -type l | sort | xargs cksum | grep -v index; git status --short; git log --oneline";
    let model = in_rounds(&[look, spoil, look], |_| ());
    project.run(&model, &[]).exits(0);
    assert_eq!(model.last_of("a2").results()[0], model.last_of("a0").results()[0]);
}
