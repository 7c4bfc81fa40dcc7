//! The deeds of a shell line: each command in it, however wrapped, and each file that it names.

use super::deed::{Access, Deed, Kind, Spelling, Spellings};
use super::ground::{Ground, expand};
use super::line::{Step, steps};
use super::programs::{Part, name_of, parts};
use super::readers::{is_harmless_variable, is_own_variable};
use super::word::{Form, Word, spell};
use crate::protocol::disk::{self, resolve};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Of wrappers and shells within one another.
const DEPTH_LIMIT: usize = 12;
/// Of the folders that one line enters.
const FOLDER_LIMIT: usize = 32;
/// Of the deeds of one line.
const DEED_LIMIT: usize = 20_000;
/// No longer word is a path.
const PATH_LIMIT: usize = 4096;

/// Writing to these changes nothing.
const SINKS: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"];

pub fn deeds(line: &str, ground: &Ground) -> Vec<Deed> {
    let folders = vec![Some(ground.scope.place.cwd.clone())];
    let mut judge =
        Judge { ground, line: line.trim().into(), folders, wrappers: Vec::new(), deeds: Vec::new() };
    // Rules also see the line as a whole.
    judge.add(Kind::Read, &judge.spelling(line.trim()), None);
    judge.script(line);
    if judge.deeds.len() >= DEED_LIMIT {
        judge.unclear("it does too many things");
    }
    judge.deeds
}

struct Judge<'a> {
    ground: &'a Ground,
    line: Arc<str>,
    /// Every folder that the line may be in by now, since a `cd` can fail or be skipped. `None` is an unknown one.
    folders: Vec<Option<PathBuf>>,
    wrappers: Vec<Arc<str>>,
    deeds: Vec<Deed>,
}

impl Judge<'_> {
    fn spellings(&self, text: &str) -> Spellings {
        let (line, wrapped_in) = (self.line.clone(), self.wrappers.clone());
        Spellings { plain: text.into(), source: text.into(), line, wrapped_in, ..Spellings::default() }
    }

    fn spelling(&self, text: &str) -> Spelling {
        self.spellings(text).into()
    }

    fn add(&mut self, kind: Kind, command: &Spelling, path: Option<(Access, PathBuf)>) {
        self.deeds.push(Deed { command: Some(command.clone()), path, ..Deed::new(kind) });
    }

    fn unclear(&mut self, why: &str) {
        self.add(Kind::Unclear(why.into()), &self.spelling(&self.line), None);
    }

    fn script(&mut self, line: &str) {
        for step in steps(line, &self.ground.variables(line)) {
            match step {
                Step::Run { words, source, input } => self.run(&words, Some(&source), input.as_ref()),
                Step::Set { name, .. } if is_own_variable(&name) || is_harmless_variable(&name) => {}
                Step::Set { source, .. } | Step::Compute(source) => {
                    self.add(Kind::Ordinary, &self.spelling(&source), None)
                }
                Step::ReadFrom(file) => {
                    let command = self.spelling(&format!("< {}", file.text));
                    // Bash itself opens a connection for these.
                    if file.text.starts_with("/dev/tcp") || file.text.starts_with("/dev/udp") {
                        self.add(Kind::Ordinary, &command, None);
                    }
                    self.reads(&file, &command);
                }
                Step::WriteTo(file) => self.writes(&file, &self.spelling(&format!("> {}", file.text))),
                Step::Unclear(why) => self.unclear(why),
            }
        }
    }

    fn run(&mut self, words: &[Word], source: Option<&str>, input: Option<&Word>) {
        let [program, args @ ..] = words else { return };
        if self.deeds.len() >= DEED_LIMIT {
            return;
        }
        if self.wrappers.len() >= DEPTH_LIMIT {
            return self.unclear("its commands are nested too deeply");
        }
        let parts = parts(program, args);
        let command = self.spell_out(words, source, &parts);
        self.add(Kind::Read, &command, None);
        if !["echo", "printf"].contains(&name_of(program).as_str()) {
            for arg in args {
                let value = arg.text.find('=').and_then(|at| arg.after(&arg.text[..=at]));
                value
                    .iter()
                    .chain(Some(arg).filter(|arg| !arg.is_option()))
                    .for_each(|file| self.reads(file, &command));
            }
        }

        let mut folders_after = None;
        self.wrappers.push(command.plain.as_str().into());
        for part in parts {
            match part {
                Part::Is(kind) => self.add(kind, &command, None),
                Part::Runs(words) => self.run(&words, None, input),
                Part::Script(line) => self.inner_script(Some(&line), &command),
                Part::ScriptOnInput => self.inner_script(input, &command),
                Part::Enters { folder, lasting: true } => self.may_enter(&folder),
                Part::Enters { folder, lasting: false } => {
                    let entered = self.entered(&folder);
                    folders_after.get_or_insert(std::mem::replace(&mut self.folders, entered));
                }
                Part::Writes(file) => self.writes(&file, &command),
                Part::Deletes(file) => self.deletes(&file, &command),
                Part::Git(change) => {
                    for folder in self.folders.clone() {
                        let deed = Deed::new(self.ground.changing(change, folder.as_deref()));
                        self.deeds.push(Deed { command: Some(command.clone()), git: Some(change), ..deed });
                    }
                }
                Part::Spelt(_) => {}
            }
        }
        self.wrappers.pop();
        if let Some(folders) = folders_after {
            self.folders = folders;
        }
    }

    fn spell_out(&self, words: &[Word], source: Option<&str>, parts: &[Part]) -> Spelling {
        let mut bare = words.to_vec();
        bare[0].text = name_of(&words[0]);
        let respelt =
            parts.iter().find_map(|part| if let Part::Spelt(words) = part { Some(words) } else { None });
        let loosest = respelt.unwrap_or(&bare);
        let mut spellings = self.spellings(&spell(words));
        spellings.loose = vec![spell(&bare), spell(loosest)];
        spellings.known_start =
            loosest.iter().position(|word| word.form == Form::Unknown).map(|at| spell(&loosest[..at]));
        if let Some(source) = source {
            spellings.source = source.into();
        }
        spellings.into()
    }

    fn inner_script(&mut self, line: Option<&Word>, command: &Spelling) {
        match line.filter(|line| line.is_literal()) {
            Some(line) => self.script(&line.text),
            None => self.add(
                Kind::Unclear("the shell line that it runs is only known once it runs".into()),
                command,
                None,
            ),
        }
    }

    fn entered(&self, folder: &Word) -> Vec<Option<PathBuf>> {
        let enter = |from: &Option<PathBuf>| match folder.text.as_str() {
            _ if !folder.is_literal() => None,
            "~" => self.ground.scope.env.get("HOME").map(|home| resolve(Path::new(home))),
            text if is_unmapped(text) => None,
            text if text.starts_with('/') => Some(resolve(Path::new(&*disk::native(text)))),
            text => Some(resolve(&from.as_ref()?.join(text))),
        };
        self.folders.iter().map(enter).collect()
    }

    fn may_enter(&mut self, folder: &Word) {
        for folder in self.entered(folder) {
            if !self.folders.contains(&folder) {
                self.folders.push(folder);
            }
        }
        if self.folders.len() > FOLDER_LIMIT {
            self.folders.truncate(FOLDER_LIMIT);
            self.unclear("it changes folder too often");
        }
    }

    /// What a word may stand for, links not yet resolved, and whether that is all.
    fn paths(&self, file: &Word) -> (Vec<PathBuf>, bool) {
        if file.form == Form::Unknown || file.text.len() > PATH_LIMIT || self.deeds.len() >= DEED_LIMIT {
            return (Vec::new(), false);
        }
        if is_unmapped(&file.text) {
            return (Vec::new(), false);
        }
        let anywhere = [Some(PathBuf::from("/"))];
        let folders = if file.text.starts_with('/') { &anywhere } else { &self.folders[..] };
        let found: Vec<Option<Vec<PathBuf>>> =
            folders.iter().map(|folder| expand(folder.as_ref()?, file)).collect();
        let is_all = found.iter().all(Option::is_some);
        (found.into_iter().flatten().flatten().collect(), is_all)
    }

    fn reads(&mut self, file: &Word, command: &Spelling) {
        // No sandbox stands behind this judgement on Windows, so a file that cannot be told is asked about.
        let (paths, is_all) = self.paths(file);
        if cfg!(windows) && !is_all && !SINKS.contains(&file.text.as_str()) {
            self.add(Kind::Ordinary, command, None);
        }
        for path in paths.iter().map(|path| resolve(path)) {
            self.add(self.ground.reading(&path), command, Some((Access::Read, path)));
        }
    }

    fn writes(&mut self, file: &Word, command: &Spelling) {
        if file.is_literal() && SINKS.contains(&file.text.as_str()) {
            return;
        }
        let (paths, is_all) = self.paths(file);
        // Wherever that turns out to be, the sandbox or a question stands in its way.
        if !is_all {
            self.add(Kind::Ordinary, command, None);
        }
        for path in paths.iter().map(|path| resolve(path)) {
            let kind = self.with_doubt(self.ground.writing(&path, true), file);
            self.add(kind, command, Some((Access::Write, path)));
        }
    }

    fn deletes(&mut self, file: &Word, command: &Spelling) {
        let (paths, is_all) = self.paths(file);
        if !is_all {
            self.add(Kind::Unclear("what it deletes is only known once it runs".into()), command, None);
        }
        let only = if let Form::Found(name) = &file.form { name.as_deref() } else { None };
        for path in paths {
            // A link is itself deleted, unless a slash follows it.
            let path = match (path.parent(), path.file_name()) {
                (Some(folder), Some(name)) if !file.text.ends_with(['/', '.']) => resolve(folder).join(name),
                _ => resolve(&path),
            };
            let kind = self.with_doubt(self.ground.deleting(&path, only), file);
            self.add(kind, command, Some((Access::Write, path)));
        }
    }

    /// Without this, the reason would name a file that the line's writer never meant.
    fn with_doubt(&self, kind: Kind, file: &Word) -> Kind {
        match kind {
            Kind::Risky(why) if self.folders.len() > 1 && !file.text.starts_with('/') => {
                Kind::Risky(format!(
                    "{why} (a `cd` may fail, so paths count from the old folder too; a line without `cd` has no such doubt)"
                ))
            }
            kind => kind,
        }
    }
}

/// A path such as `/tmp` in Git Bash, which alone knows where that lies.
fn is_unmapped(path: &str) -> bool {
    cfg!(windows) && disk::native(path).starts_with('/')
}
