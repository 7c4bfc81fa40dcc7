//! The operations of a shell line: each command in it, however wrapped, and each file that it names.

use super::folders::{Folders, is_unmapped};
use super::line::{self, Step};
use super::loose;
use super::operation::{Access, Kind, Operation, Spelling, Spellings, Uncertainty};
use super::part::Part;
use super::paths::{PathClassifier, expand};
use super::programs::{installs_with_pip, name_of, parts};
use super::readers::{is_harmless_variable, is_own_variable};
use super::word::{Form, Word, spell};
use crate::sys::disk::resolve;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Of wrappers and shells within one another.
const DEPTH_LIMIT: usize = 12;
/// Of the operations of one line.
const OPERATION_LIMIT: usize = 20_000;
/// Of the words of a command whose variables are filled in.
const WORD_LIMIT: usize = 100;
/// No longer word is a path.
const PATH_LIMIT: usize = 4096;

/// Writing to these changes nothing.
const SINKS: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"];

/// Paths that start so are connections and terminals, and not files.
const STREAMS: &[&str] = &["/dev/tcp/", "/dev/udp/", "/dev/fd/", "/dev/tty"];

pub fn operations(line: &str, classifier: &PathClassifier) -> Vec<Operation> {
    let mut analyzer = CommandAnalyzer::new(line, classifier);
    // Rules also see the line as a whole.
    analyzer.add(Kind::Read, &analyzer.spelling(line.trim()));
    analyzer.script(line);
    analyzer.finish()
}

/// What is plainly risky in a line that cannot be parsed.
pub fn evident_risks(line: &str, classifier: &PathClassifier) -> Vec<Operation> {
    let mut analyzer = CommandAnalyzer::new(line, classifier);
    analyzer.guess(|analyzer| analyzer.read_loosely(line));
    analyzer.finish()
}

struct CommandAnalyzer<'a> {
    classifier: &'a PathClassifier,
    line: Arc<str>,
    variables: Vec<(&'static str, String)>,
    /// What the line last gave each of its own variables. That is a guess, as an assignment can be skipped.
    assigned: HashMap<String, Vec<Word>>,
    folders: Folders,
    wrappers: Vec<Arc<str>>,
    /// What the last command printed, which a shell after it may be reading.
    printed: Vec<Word>,
    operations: Vec<Operation>,
    /// How many operations were found, including those of guesses that were not kept.
    effort: usize,
}

/// What a word stands for, links not yet resolved.
#[derive(Default)]
struct Paths {
    /// Each with whether it is meant only if a `cd` fails.
    known: Vec<(PathBuf, bool)>,
    are_all: bool,
}

impl<'a> CommandAnalyzer<'a> {
    fn new(line: &str, classifier: &'a PathClassifier) -> Self {
        let scope = &classifier.scope;
        Self {
            classifier,
            line: line.trim().into(),
            variables: classifier.variables(line),
            assigned: HashMap::new(),
            folders: Folders::new(&scope.place.cwd, scope.env.get("HOME")),
            wrappers: Vec::new(),
            printed: Vec::new(),
            operations: Vec::new(),
            effort: 0,
        }
    }

    fn finish(mut self) -> Vec<Operation> {
        if self.effort >= OPERATION_LIMIT {
            self.unclear(Uncertainty::OverLimit("it does too many things"));
        }
        self.operations
    }

    fn spellings(&self, text: &str) -> Spellings {
        Spellings {
            plain: text.into(),
            source: text.into(),
            line: self.line.clone(),
            wrapped_in: self.wrappers.clone(),
            ..Spellings::default()
        }
    }

    fn spelling(&self, text: &str) -> Spelling {
        self.spellings(text).into()
    }

    fn push(&mut self, command: &Spelling, mut operation: Operation) {
        // Without this, the reason would name a file that the line's writer never meant.
        if let Kind::Risky(why) = &mut operation.kind
            && operation.is_unlikely
        {
            *why += " (a `cd` may fail, so paths count from the old folder too; a line without `cd` has no such doubt)";
        }
        self.effort += 1;
        self.operations.push(Operation { command: Some(command.clone()), ..operation });
    }

    fn add(&mut self, kind: Kind, command: &Spelling) {
        self.push(command, Operation::new(kind));
    }

    fn unclear(&mut self, doubt: Uncertainty) {
        self.add(Kind::Unclear(doubt), &self.spelling(&self.line));
    }

    /// Judges what may not be a command at all, and keeps only what would be risky if it were one.
    fn guess(&mut self, analyze: impl FnOnce(&mut Self)) {
        let folders = self.folders.clone();
        let certain = std::mem::take(&mut self.operations);
        analyze(self);
        let guessed = std::mem::replace(&mut self.operations, certain);
        let is_risky = |operation: &Operation| matches!(operation.kind, Kind::Risky(_));
        self.operations.extend(guessed.into_iter().filter(is_risky));
        self.folders = folders;
    }

    fn script(&mut self, text: &str) {
        let steps = line::steps(text, &self.variables);
        if steps.iter().any(|step| matches!(step, Step::Unclear(_))) {
            self.guess(|analyzer| analyzer.read_loosely(text));
        }
        self.take(steps);
    }

    fn read_loosely(&mut self, text: &str) {
        self.take(loose::steps(text, &self.variables));
    }

    fn take(&mut self, steps: Vec<Step>) {
        let mut outside = Vec::new();
        for step in steps {
            match step {
                Step::Run { words, source, input } => {
                    if let Some(filled) = self.filled_in(&words) {
                        self.guess(|analyzer| analyzer.run(&filled, None, input.as_ref()));
                    }
                    self.run(&words, Some(&source), input.as_ref());
                }
                Step::Set { name, source, values } => {
                    if !is_own_variable(&name) && !is_harmless_variable(&name) {
                        self.add(Kind::Ordinary, &self.spelling(&source));
                    }
                    self.assigned.insert(name, values);
                }
                Step::Compute(source) => self.add(Kind::Ordinary, &self.spelling(&source)),
                Step::ReadFrom(file) => {
                    let command = self.spelling(&format!("< {}", file.text));
                    // Bash itself opens a connection for these.
                    if file.text.starts_with("/dev/tcp") || file.text.starts_with("/dev/udp") {
                        self.add(Kind::Ordinary, &command);
                    }
                    self.reads(&file, &command);
                }
                Step::WriteTo(file) => {
                    self.writes(
                        &file,
                        &self.spelling(&format!("> {}", file.text)),
                        PathClassifier::overwriting,
                    );
                }
                Step::AppendTo(file) => {
                    self.writes(&file, &self.spelling(&format!("> {}", file.text)), PathClassifier::touching);
                }
                Step::Fork => outside.push(self.folders.expected.clone()),
                Step::Join => self.folders.move_to(outside.pop().flatten()),
                Step::Unclear(why) => self.unclear(Uncertainty::Command(why.into())),
                Step::TooIntricate => self.unclear(Uncertainty::OverLimit("it is too intricate")),
            }
        }
    }

    /// The words with the line's own variables replaced by their values, if they use any.
    fn filled_in(&self, words: &[Word]) -> Option<Vec<Word>> {
        let values = |word: &Word| self.assigned.get(word.variable()?);
        let fill = |word: &Word| match values(word).map(Vec::as_slice) {
            Some([value]) if value.is_literal() && !word.text.starts_with('"') => {
                value.text.split_whitespace().map(Word::literal).collect()
            }
            Some(values) => values.to_vec(),
            None => vec![word.clone()],
        };
        let uses_any = self.effort < OPERATION_LIMIT && words.iter().any(|word| values(word).is_some());
        uses_any.then(|| words.iter().flat_map(fill).take(WORD_LIMIT).collect())
    }

    fn run(&mut self, words: &[Word], source: Option<&str>, input: Option<&Word>) {
        let [program, args @ ..] = words else { return };
        if self.effort >= OPERATION_LIMIT {
            return;
        }
        if self.wrappers.len() >= DEPTH_LIMIT {
            return self.unclear(Uncertainty::OverLimit("its commands are nested too deeply"));
        }
        let parts = parts(program, args);
        let command = self.spell_out(words, source, &parts);
        self.add(Kind::Read, &command);
        let prints = ["echo", "printf"].contains(&name_of(program).as_str());
        for arg in args.iter().filter(|_| !prints) {
            let value = arg.text.find('=').and_then(|at| arg.after(&arg.text[..=at]));
            for file in value.iter().chain(Some(arg).filter(|arg| !arg.is_option())) {
                self.reads(file, &command);
            }
        }

        if installs_with_pip(program, args) {
            for (path, is_unlikely) in self.paths(program).known {
                let environment = path.ancestors().nth(2).map(resolve).unwrap_or_default();
                let kind = self.classifier.installing(&environment);
                self.push(&command, Operation { is_unlikely, ..Operation::new(kind) });
            }
        }

        let mut folders_after = None;
        self.wrappers.push(command.plain.as_str().into());
        for part in parts {
            if matches!(part, Part::WorksIn(_)) {
                folders_after.get_or_insert_with(|| self.folders.clone());
            }
            self.part(part, &command, input);
        }
        self.wrappers.pop();
        if let Some(folders) = folders_after {
            self.folders = folders;
        }
        self.printed = if prints { args.to_vec() } else { input.cloned().into_iter().collect() };
    }

    fn part(&mut self, part: Part, command: &Spelling, input: Option<&Word>) {
        match part {
            Part::Is(kind) => self.add(kind, command),
            Part::Runs(words) => self.run(&words, None, input),
            Part::MayRun(words) => self.guess(|analyzer| analyzer.run(&words, None, input)),
            Part::Script(line) => self.inner_script(Some(&line), command),
            Part::ScriptOnInput => self.inner_script(input, command),
            Part::WorksIn(folder) => self.folders = self.folders.within(&folder),
            Part::Enters(folder) => {
                self.folders.enter(&folder);
                if self.folders.are_too_many() {
                    self.unclear(Uncertainty::Command("it changes folder too often".into()));
                }
            }
            Part::Touches(file) => self.writes(&file, command, PathClassifier::touching),
            Part::Overwrites(file) => self.writes(&file, command, PathClassifier::overwriting),
            Part::Moves(file) => self.writes(&file, command, PathClassifier::moving),
            Part::Deletes(file) => self.deletes(&file, command),
            Part::Git(change) => {
                for (folder, is_unlikely) in self.folders.clone().all() {
                    let kind = self.classifier.changing(change, folder.as_deref());
                    self.push(command, Operation { git: Some(change), is_unlikely, ..Operation::new(kind) });
                }
            }
            Part::Spelt(_) => {}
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

    /// `line` is `None` if it comes through a pipe.
    fn inner_script(&mut self, line: Option<&Word>, command: &Spelling) {
        if let Some(line) = line.filter(|line| line.is_literal()) {
            let folder = self.folders.expected.clone();
            self.script(&line.text);
            return self.folders.move_to(folder);
        }
        let doubt = Uncertainty::Command("the shell line that it runs is only known once it runs".into());
        self.add(Kind::Unclear(doubt), command);
        let sources = line.map_or_else(|| std::mem::take(&mut self.printed), |line| vec![line.clone()]);
        let texts: Vec<&str> = sources.iter().map(Word::unquoted).collect();
        self.guess(|analyzer| analyzer.script(&texts.join(" ")));
    }

    fn paths(&self, file: &Word) -> Paths {
        let is_unknown = file.form == Form::Unknown || is_unmapped(&file.text);
        if is_unknown || file.text.len() > PATH_LIMIT || self.effort >= OPERATION_LIMIT {
            return Paths::default();
        }
        let top = Some(PathBuf::from("/"));
        let folders =
            if file.text.starts_with('/') { vec![(&top, false)] } else { self.folders.all().collect() };
        let mut paths = Paths { known: Vec::new(), are_all: true };
        for (folder, is_unlikely) in folders {
            match folder.as_ref().and_then(|folder| expand(folder, file)) {
                Some(found) => paths.known.extend(found.into_iter().map(|path| (path, is_unlikely))),
                None => paths.are_all = false,
            }
        }
        paths
    }

    fn reads(&mut self, file: &Word, command: &Spelling) {
        let paths = self.paths(file);
        // No sandbox stands behind this judgement on Windows, so a file that cannot be told is asked about.
        if cfg!(windows) && !paths.are_all && !SINKS.contains(&file.text.as_str()) {
            self.add(Kind::Ordinary, command);
        }
        for (path, is_unlikely) in paths.known {
            let path = resolve(&path);
            let kind = self.classifier.reading(&path);
            self.push(
                command,
                Operation { path: Some((Access::Read, path)), is_unlikely, ..Operation::new(kind) },
            );
        }
    }

    fn writes(&mut self, file: &Word, command: &Spelling, classify: fn(&PathClassifier, &Path) -> Kind) {
        if file.is_literal() && SINKS.contains(&file.text.as_str()) {
            return;
        }
        let is_stream = STREAMS.iter().any(|start| file.text.starts_with(start)) && !file.text.contains("..");
        let paths = if is_stream { Paths::default() } else { self.paths(file) };
        // Wherever that turns out to be, the sandbox or a question stands in its way.
        if !paths.are_all {
            self.add(Kind::Ordinary, command);
        }
        for (path, is_unlikely) in paths.known {
            let path = resolve(&path);
            // What `find` passes on is only some of the folder.
            let is_found = matches!(file.form, Form::Found(_));
            let kind =
                if is_found { self.classifier.touching(&path) } else { classify(self.classifier, &path) };
            self.push(
                command,
                Operation { path: Some((Access::Write, path)), is_unlikely, ..Operation::new(kind) },
            );
        }
    }

    fn deletes(&mut self, file: &Word, command: &Spelling) {
        let paths = self.paths(file);
        if !paths.are_all {
            self.add(Kind::Unclear(Uncertainty::Deletion), command);
        }
        let selection = if let Form::Found(selection) = &file.form { Some(selection) } else { None };
        for (path, is_unlikely) in paths.known {
            // A link is itself deleted, unless a slash follows it.
            let path = match (path.parent(), path.file_name()) {
                (Some(folder), Some(name)) if !file.text.ends_with(['/', '.']) => resolve(folder).join(name),
                _ => resolve(&path),
            };
            let kind = self.classifier.deleting(&path, selection);
            self.push(
                command,
                Operation { path: Some((Access::Write, path)), is_unlikely, ..Operation::new(kind) },
            );
        }
    }
}
