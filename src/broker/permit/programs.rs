//! What well-known programs do with their arguments. Any other program is ordinary.

use super::deed::Kind;
use super::word::{Form, Word, operands};
use super::{git, readers, wrappers};

/// Something that a command does. A command with no `Is` part only reads.
#[derive(Debug, PartialEq)]
pub enum Part {
    Is(Kind),
    Runs(Vec<Word>),
    /// It runs a shell line.
    Script(Word),
    /// It runs what it reads as a shell line.
    ScriptOnInput,
    /// It works in another folder, and with `lasting` so does what follows.
    Enters {
        folder: Word,
        lasting: bool,
    },
    Writes(Word),
    Deletes(Word),
    Git(git::Change),
    /// Another way to write the command, which `deny` and `ask` rules also see.
    Spelt(Vec<Word>),
}

pub const ORDINARY: Part = Part::Is(Kind::Ordinary);

pub fn risky(why: &str) -> Vec<Part> {
    vec![Part::Is(Kind::Risky(why.into()))]
}

pub fn unclear(why: &str) -> Vec<Part> {
    vec![Part::Is(Kind::Unclear(why.into()))]
}

const INSTALLS: &str = "it installs or removes software outside the workspace";
const PUBLISHES: &str = "it publishes";

/// The program's name without its folder. Some file systems ignore case.
pub fn name_of(program: &Word) -> String {
    let name = program.text.rsplit(std::path::is_separator).next().unwrap_or_default().to_lowercase();
    match name.rsplit_once('.') {
        Some((bare, "exe" | "cmd" | "bat")) if cfg!(windows) => bare.into(),
        _ => name,
    }
}

pub fn parts(program: &Word, args: &[Word]) -> Vec<Part> {
    if program.assigned().is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) {
        return wrappers::assignments(&[std::slice::from_ref(program), args].concat());
    }
    if !program.is_literal() {
        return unclear("a variable or substitution names a program in it");
    }
    let name = name_of(program);
    let mut parts = match name.as_str() {
        "git" => git::parts(args),
        "find" => find(args),
        "cd" | "pushd" => {
            let folder = operands(args, &[]).first().map_or(Word::literal("~"), |folder| (*folder).clone());
            let folder = if folder.text == "-" { Word::unknown("-") } else { folder };
            vec![Part::Enters { folder, lasting: true }]
        }
        "{" | "}" | "!" | "do" | "done" | "then" | "else" | "fi" | "if" | "while" | "until" | "for"
        | "case" | "coproc" | "function" | "alias" => unclear("it does not parse as plain commands"),
        _ if readers::only_reads(&name, args) => Vec::new(),
        _ => wrappers::parts(&name, args)
            .or_else(|| beyond_the_workspace(&name, args).map(risky))
            .unwrap_or_else(|| {
                let mut parts = file_changes(&name, args);
                parts.push(ORDINARY);
                parts
            }),
    };
    // `./ls` may be anything.
    if !["", "/bin/", "/usr/bin/"].iter().any(|folder| program.text == format!("{folder}{name}")) {
        parts.push(ORDINARY);
    }
    parts
}

fn file_changes(name: &str, args: &[Word]) -> Vec<Part> {
    let each =
        |words: &[&Word], part: fn(Word) -> Part| words.iter().map(|word| part((*word).clone())).collect();
    match name {
        "rm" | "unlink" | "shred" => each(&operands(args, &[]), Part::Deletes),
        "mkdir" | "rmdir" | "tee" | "chmod" | "chown" | "chgrp" | "mv" => {
            each(&operands(args, &["-m"]), Part::Writes)
        }
        "touch" | "truncate" => each(&operands(args, &["-r", "-d", "-t", "-s"]), Part::Writes),
        "cp" | "ln" | "install" | "rsync" => {
            let named = args
                .windows(2)
                .find(|pair| pair[0].text == "-t" && name != "rsync")
                .map(|pair| pair[1].clone());
            let named = named.or_else(|| args.iter().find_map(|arg| arg.after("--target-directory=")));
            let last = operands(args, &["-m", "--exclude"]).into_iter().skip(1).last().cloned();
            named.or(last).map(Part::Writes).into_iter().collect()
        }
        "sed" if args.iter().any(|arg| arg.gives("i", &["in-place"])) => {
            let script = usize::from(!args.iter().any(|arg| arg.text == "-e" || arg.text == "-f"));
            each(operands(args, &["-e", "-f"]).get(script..).unwrap_or_default(), Part::Writes)
        }
        "dd" => args.iter().filter_map(|arg| arg.after("of=")).map(Part::Writes).collect(),
        _ => Vec::new(),
    }
}

/// Why the command is risky wherever it runs, if it is.
fn beyond_the_workspace(name: &str, args: &[Word]) -> Option<&'static str> {
    let has = |words: &[&str]| args.iter().any(|arg| words.contains(&arg.text.as_str()));
    let plain = operands(args, &[]);
    let verb = |at: usize, verbs: &[&str]| {
        let mut words = plain.iter().filter(|word| !word.text.starts_with('+'));
        words.nth(at).is_some_and(|word| verbs.contains(&word.text.as_str()))
    };
    let looks = args
        .iter()
        .all(|arg| ["--version", "--help", "-V", "-l", "-L", "-q", "-qa", "-Q"].contains(&&*arg.text))
        || verb(0, &["list", "ls", "search", "show", "info", "policy", "status", "view", "which"]);
    let (applies, why) = match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "apt" | "apt-get" | "aptitude" | "dnf" | "yum" | "pacman" | "apk" | "zypper" | "brew" | "port"
        | "snap" | "flatpak" => (!looks, INSTALLS),
        "dpkg" | "rpm" => {
            (has(&["-i", "--install", "-r", "--remove", "-P", "--purge", "-U", "-e", "-ivh"]), INSTALLS)
        }
        "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "poetry" | "uv" | "gem" | "twine" | "docker"
        | "podman"
            if verb(0, &["publish", "unpublish", "yank", "push", "upload"]) =>
        {
            (true, PUBLISHES)
        }
        "npm" | "pnpm" | "yarn" | "bun" => {
            let is_global = has(&["-g", "--global", "--location=global"]) || verb(0, &["global"]);
            (is_global && !looks && !verb(0, &["root", "prefix", "run", "test", "exec"]), INSTALLS)
        }
        "pip" | "python" | "uv" => {
            let is_global =
                has(&["install", "uninstall"]) && has(&["--user", "--system", "--break-system-packages"]);
            (is_global || (verb(0, &["tool"]) && verb(1, &["install"])), INSTALLS)
        }
        "cargo" | "go" | "gem" | "pipx" => {
            (verb(0, &["install", "uninstall"]) && !has(&["--root", "--list", "--install-dir"]), INSTALLS)
        }
        "rustup" => (has(&["install", "uninstall", "update", "default", "add", "remove"]), INSTALLS),
        "gh" | "glab" => {
            (!looks && !verb(1, &["list", "view", "status", "diff", "checks", "clone"]), PUBLISHES)
        }
        "ssh" | "scp" | "sftp" => (!looks, "it acts on another machine"),
        "rsync" => (plain.iter().any(|word| word.text.contains(':')), "it acts on another machine"),
        "systemctl" | "launchctl" | "service" | "crontab" | "mount" | "umount" => {
            (!looks, "it changes the system")
        }
        "shutdown" | "reboot" | "poweroff" | "halt" => (true, "it changes the system"),
        _ => (false, ""),
    };
    applies.then_some(why)
}

fn find(args: &[Word]) -> Vec<Part> {
    let args = &args[args.iter().take_while(|arg| ["-H", "-L", "-P"].contains(&&*arg.text)).count()..];
    let (starts, mut rest) =
        args.split_at(args.iter().take_while(|arg| !arg.text.starts_with(['-', '(', '!'])).count());
    let has_choices = rest.iter().any(|arg| ["-o", "-or", ","].contains(&&*arg.text));
    let found = |name: &Option<String>| {
        let here = [Word::literal(".")];
        let each = |start: &Word| match start.form {
            Form::Literal => {
                Word { text: start.text.clone(), form: Form::Found(name.clone().filter(|_| !has_choices)) }
            }
            _ => start.clone(),
        };
        if starts.is_empty() { &here } else { starts }.iter().map(each).collect::<Vec<Word>>()
    };
    let (mut parts, mut name, mut negated) = (Vec::new(), None, false);
    if args.iter().any(|arg| arg.form == Form::Unknown) {
        parts.push(ORDINARY);
    }
    while let [test, after @ ..] = rest {
        rest = after;
        match test.text.as_str() {
            "!" | "-not" => negated = true,
            "-name" if !negated => {
                name = after.first().filter(|name| name.form != Form::Unknown).map(|name| name.text.clone())
            }
            "-delete" => parts.extend(found(&name).into_iter().map(Part::Deletes).chain([ORDINARY])),
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                parts.extend(after.first().cloned().map(Part::Writes).into_iter().chain([ORDINARY]));
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let ends = |at: &usize| {
                    after[*at].text == ";"
                        || (after[*at].text == "+" && *at > 0 && after[at - 1].text == "{}")
                };
                let (command, after) = after.split_at((0..after.len()).find(ends).unwrap_or(after.len()));
                let filled = command.iter().flat_map(|word| match word.text.as_str() {
                    "{}" => found(&name),
                    text if text.contains("{}") => vec![Word::unknown(text)],
                    _ => vec![word.clone()],
                });
                parts.push(Part::Runs(filled.take(4096).collect()));
                rest = after;
            }
            _ => {}
        }
    }
    parts
}
