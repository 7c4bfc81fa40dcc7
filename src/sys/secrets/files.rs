//! The files that builds need and that hold tokens, such as `.env` and `.npmrc`. They cannot be hidden from
//! commands, so their tokens are learnt and masked.

use super::{Secrets, formats, shapes, sign_in};
use crate::sys::{Env, disk, git, lock};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Files of variables, by their names in lower case. Any random string in one is taken for a secret.
const DOTENV: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
    ".env_*",
    "*.env",
    ".envrc",
    ".envrc.*",
    ".flaskenv",
    ".dev.vars",
    ".secrets",
];

/// Rails keeps the key to its credentials alone in one of these.
const KEY_FILES: &[&str] = &["master.key", "development.key", "production.key", "staging.key"];

/// Programs look for these in the folders above the workspace too.
const INHERITED: &[&str] = &[".env", ".env.local", ".envrc"];

/// Other settings that are found anywhere in a workspace.
const SETTINGS: &[&str] = &[
    "*.tfvars",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".yarnrc.yml",
    "auth.json",
    "bunfig.toml",
    "credentials.json",
    "gradle.properties",
    "local.properties",
    "local.settings.json",
    "nuget.config",
    "pip.conf",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "settings.xml",
    "uv.toml",
];

/// Under the home folder. A shell's start-up files are here because they export tokens.
const IN_HOME: &[&str] = &[
    ".bash_aliases",
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".bundle/config",
    ".bunfig.toml",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".cargo/config.toml",
    ".composer/auth.json",
    ".condarc",
    ".config/composer/auth.json",
    ".config/git/config",
    ".config/go/env",
    ".config/pip/pip.conf",
    ".config/pnpm/rc",
    ".config/pypoetry/auth.toml",
    ".config/uv/uv.toml",
    ".env",
    ".gitconfig",
    ".gradle/gradle.properties",
    ".m2/settings-security.xml",
    ".m2/settings.xml",
    ".npmrc",
    ".nuget/NuGet/NuGet.Config",
    ".pip/pip.conf",
    ".profile",
    ".yarnrc.yml",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// Each names such a file.
const FILE_VARIABLES: &[&str] =
    &["NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PIP_CONFIG_FILE", "UV_CONFIG_FILE"];

/// A file whose name has one of these words shows the form of the settings, and holds none.
const TEMPLATE_WORDS: &[&str] = &["dist", "example", "sample", "template"];

/// These hold other people's files, and very many.
const SKIPPED_FOLDERS: &[&str] =
    &[".git", ".venv", "__pycache__", "node_modules", "site-packages", "target", "venv"];

/// How many names of a workspace are looked at, nearest to its top first.
const SEARCH_LIMIT: usize = 100_000;
const FOLDERS_AT_ONCE: usize = 256;
const SIZE_LIMIT: u64 = 1 << 20;
/// Of secrets in one file.
const COUNT_LIMIT: usize = 1_000;

/// A file's size and time.
type Stamp = (u64, Option<SystemTime>);

#[derive(Default)]
pub(super) struct Sources {
    /// The files, each as it was when last read.
    files: BTreeMap<PathBuf, Option<Stamp>>,
    /// Those of them that are looked for even while they are missing.
    watched: HashSet<PathBuf>,
    /// Those in which any random string is a secret, whatever the file or the setting is called.
    sign_ins: HashSet<PathBuf>,
    /// The files and folders that other programs sign in with.
    sign_in_paths: Vec<PathBuf>,
    /// The settings in their subfolders. These can be hundreds, and so are not looked at before each call.
    sign_in_settings: HashMap<PathBuf, Stamp>,
    /// The workspaces that have been searched.
    searched: HashSet<PathBuf>,
    /// When each folder that agents work in had last changed, as of its last listing.
    listed: HashMap<PathBuf, SystemTime>,
    /// Values that a model made up itself. Masking those would only confuse it.
    public: HashSet<String>,
}

impl Secrets {
    /// Learns the secrets in the variables, the home folder and all of a workspace.
    pub fn discover(&self, env: &Env, root: &Path) {
        self.add_from(env);
        let in_home = env
            .get("HOME")
            .into_iter()
            .flat_map(|home| IN_HOME.iter().map(move |name| Path::new(home).join(name)));
        let named = FILE_VARIABLES.iter().filter_map(|name| env.get(name)).map(PathBuf::from);
        let above = root.ancestors().flat_map(|folder| INHERITED.iter().map(move |name| folder.join(name)));
        let mut files = search(root);
        files.extend(git_config(root));
        let usual: Vec<PathBuf> = in_home.chain(named).chain(above).chain(fish_files(env)).collect();
        lock(&self.sources).watched.extend(usual.iter().cloned());
        files.extend(usual);
        self.learn(files, "");
        lock(&self.sources).searched.insert(root.into());
    }

    /// Learns the secrets of a file now, and again whenever another process has made or changed it.
    pub fn watch_file(&self, path: &Path) {
        lock(&self.sources).watched.insert(path.into());
        self.learn(vec![path.into()], "");
    }

    /// The same for the file or folder of another program's sign-in, whose names for its tokens are not known.
    pub fn watch_sign_in(&self, path: &Path) {
        lock(&self.sources).sign_in_paths.push(path.into());
        self.search_sign_in(path);
    }

    /// Catches up with the sign-ins, in which their programs may have made new files.
    pub fn refresh_sign_ins(&self) {
        let paths = lock(&self.sources).sign_in_paths.clone();
        paths.iter().for_each(|path| self.search_sign_in(path));
    }

    fn search_sign_in(&self, path: &Path) {
        let found = sign_in::files(path, SKIPPED_FOLDERS);
        let mut sources = lock(&self.sources);
        for file in &found.credentials {
            sources.watched.insert(file.clone());
            if sources.sign_ins.insert(file.clone()) {
                // It may have been read as an ordinary file.
                sources.files.remove(file);
            }
        }
        for file in found.others {
            let Some(now) = stamp_of(&file) else { continue };
            if sources.sign_in_settings.insert(file.clone(), now) != Some(now) {
                // A transcript quotes code such as `token=self.access_token`, which a mask would garble.
                let secrets = secrets_of(&file, false).into_iter();
                for (name, value) in
                    secrets.filter(|(_, value)| shapes::looks_random(value)).take(COUNT_LIMIT)
                {
                    self.add_found(&name, &value);
                }
            }
        }
        drop(sources);
        self.learn(found.credentials, "");
    }

    /// Learns the secrets of a file that is about to be shown, if it is of a kind that holds them.
    pub fn learn_file(&self, path: &Path) {
        if path.file_name().is_some_and(|name| holds_secrets(&name.to_string_lossy())) {
            self.learn(vec![path.into()], "");
        }
    }

    /// The files directly in a folder that may hold secrets, unless it is as it was when last listed.
    fn new_in(&self, folder: &Path) -> Vec<PathBuf> {
        match disk::settled_time(folder) {
            Some(time) if lock(&self.sources).listed.insert(folder.into(), time) == Some(time) => Vec::new(),
            _ => list(folder).files,
        }
    }

    /// Reads these files, and the known ones that have changed. What stands in `authored` is no secret.
    fn learn(&self, files: Vec<PathBuf>, authored: &str) {
        let mut sources = lock(&self.sources);
        let Sources { files: known, watched, sign_ins, public, .. } = &mut *sources;
        for file in files {
            known.entry(file).or_default();
        }
        known.retain(|path, stamp| {
            let now = stamp_of(path);
            if now.is_none() {
                *stamp = None;
                return watched.contains(path);
            }
            if std::mem::replace(stamp, now) != now {
                for (name, value) in secrets_of(path, sign_ins.contains(path)).into_iter().take(COUNT_LIMIT) {
                    if authored.contains(&value) {
                        public.insert(value);
                    } else if !public.contains(&value) {
                        self.add_found(&name, &value);
                    }
                }
            }
            true
        });
    }

    /// Catches up with the files that hold secrets in a tree and its working folder. `authored` is what the model
    /// wrote in the call that has just run.
    pub fn refresh(&self, env: &Env, users_root: &Path, root: &Path, cwd: &Path, authored: &str) {
        if !lock(&self.sources).searched.contains(users_root) {
            self.discover(env, users_root);
        }
        let mut files = self.new_in(root);
        if cwd != root {
            files.extend(self.new_in(cwd));
        }
        // A call may name a new one further down.
        let words = authored.split(|c: char| c.is_whitespace() || "\"'\\<>;|&()=".contains(c));
        let named = words.filter(|word| word.rsplit_once('/').is_some_and(|(_, name)| holds_secrets(name)));
        files.extend(named.map(|word| cwd.join(word)));
        self.learn(files, authored);
    }
}

/// `None` for what is not to be read. Reading a pipe would wait, and some password managers serve `.env` as one.
fn stamp_of(path: &Path) -> Option<Stamp> {
    let about = path.metadata().ok().filter(|about| about.is_file() && about.len() <= SIZE_LIMIT)?;
    Some((about.len(), about.modified().ok()))
}

/// The settings of a repository, worktree or submodule. The address of a remote may have a token in it.
fn git_config(top: &Path) -> Option<PathBuf> {
    Some(git::common_dir(&git::git_dir(top)?).join("config"))
}

/// The start-up files and saved variables of fish.
fn fish_files(env: &Env) -> Vec<PathBuf> {
    let usual = env.get("HOME").map(|home| Path::new(home).join(".config"));
    let mut files = Vec::new();
    for settings in usual.into_iter().chain(env.get("XDG_CONFIG_HOME").map(PathBuf::from)) {
        let snippets = fs::read_dir(settings.join("fish/conf.d")).into_iter().flatten().flatten();
        files.extend(snippets.map(|entry| entry.path()));
        files.extend(["fish/config.fish", "fish/fish_variables"].map(|name| settings.join(name)));
    }
    files
}

fn secrets_of(path: &Path, is_sign_in: bool) -> Vec<(String, String)> {
    let bytes = fs::read(path).unwrap_or_default();
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let by_looks = is_sign_in || is_among(DOTENV, &name) || is_among(KEY_FILES, &name);
    let mut secrets = formats::secrets_in(&text, by_looks);
    secrets.retain(|(_, value)| !is_projects_word(value, path, &text));
    secrets
}

/// A password for development is often the project's own name, or comes from the example file. Masking such a
/// word would garble the project's paths and code, and hide nothing.
fn is_projects_word(value: &str, file: &Path, text: &str) -> bool {
    let is_a_plain_setting = |line: &str| line.contains(value) && formats::secrets_in(line, true).is_empty();
    let is_in_template = |word: &&str| {
        let template = file.with_file_name(format!(".env.{word}"));
        template.is_file() && fs::read_to_string(template).is_ok_and(|template| template.contains(value))
    };
    value.chars().all(|c| c.is_ascii_lowercase() || "_-".contains(c))
        && (file.iter().any(|name| name == value)
            || [Path::new(value), &Path::new("src").join(value)]
                .iter()
                .any(|name| file.with_file_name(name).is_dir())
            || text.lines().filter(|line| line.contains('=')).any(is_a_plain_setting)
            || TEMPLATE_WORDS.iter().any(is_in_template))
}

fn is_among(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.as_bytes() {
        [b'*', end @ ..] => name.as_bytes().ends_with(end),
        [start @ .., b'*'] => name.as_bytes().starts_with(start),
        _ => *pattern == name,
    })
}

fn holds_secrets(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [DOTENV, KEY_FILES, SETTINGS].iter().any(|patterns| is_among(patterns, &name))
        && !name.split(['.', '-', '_']).any(|word| TEMPLATE_WORDS.contains(&word))
}

/// The files in and below a folder that may hold secrets.
fn search(top: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([top.to_owned()]);
    let mut names = 0;
    while !folders.is_empty() && names < SEARCH_LIMIT {
        let next: Vec<PathBuf> = folders.drain(..folders.len().min(FOLDERS_AT_ONCE)).collect();
        for listing in next.par_iter().with_min_len(8).map(|folder| list(folder)).collect::<Vec<_>>() {
            names += listing.names;
            found.extend(listing.files);
            folders.extend(listing.folders);
        }
    }
    found
}

/// What matters of one folder's entries.
#[derive(Default)]
struct Listing {
    names: usize,
    /// Those that may hold secrets.
    files: Vec<PathBuf>,
    folders: Vec<PathBuf>,
}

fn list(folder: &Path) -> Listing {
    let mut listing = Listing::default();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().take(SEARCH_LIMIT) {
        listing.names += 1;
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if name == ".git" {
            listing.files.extend(git_config(folder));
        } else if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            listing.files.extend(holds_secrets(&name).then(|| entry.path()));
        } else if !SKIPPED_FOLDERS.contains(&&*name) {
            listing.folders.push(entry.path());
        }
    }
    listing
}
