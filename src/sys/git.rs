//! What is read of git's own files with no git process: where a repository keeps them, its settings, and files of
//! ignore rules.

use super::{Env, disk};
use gix_config::file::{Metadata, includes, init};
use gix_config::{Source, path::interpolate};
use gix_ignore::glob::pattern::Case;
use gix_index::hash::Kind as HashKind;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Git, too, skips a larger file of rules.
const RULES_LIMIT: u64 = 100 << 20;

/// The folder that holds the index, if `top` is the top of a repository, worktree or submodule.
pub fn git_dir(top: &Path) -> Option<PathBuf> {
    let entry = top.join(".git");
    let folder = if entry.metadata().ok()?.is_dir() { entry } else { pointer(&entry, "gitdir: ")? };
    folder.join("HEAD").symlink_metadata().is_ok().then_some(folder)
}

/// The folder that all of a repository's worktrees share.
pub fn common_dir(git_dir: &Path) -> PathBuf {
    pointer(&git_dir.join("commondir"), "").unwrap_or_else(|| git_dir.into())
}

/// Whether `top` was made by `git worktree add`.
pub fn is_linked_worktree(top: &Path) -> bool {
    git_dir(top).is_some_and(|own| own.join("commondir").exists())
}

/// The path that one of git's small files names, which may count from that file's folder.
pub fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    // Reading a pipe would never end.
    let bytes = file.is_file().then(|| fs::read(file).ok())??;
    Some(file.parent()?.join(disk::from_git(bytes.strip_prefix(prefix.as_bytes())?.trim_ascii_end())))
}

/// A file of ignore rules or attributes. One that is missing has none. `None` if it cannot be used.
pub fn read_rules(file: &Path) -> Option<Vec<u8>> {
    rules_in(file, file.metadata())
}

/// The same for a `.gitignore`, where git follows no link.
pub fn read_gitignore(file: &Path) -> Option<Vec<u8>> {
    rules_in(file, file.symlink_metadata())
}

fn rules_in(file: &Path, about: io::Result<fs::Metadata>) -> Option<Vec<u8>> {
    match about {
        Ok(about) if about.is_file() && about.len() <= RULES_LIMIT => {
            let mut rules = fs::read(file).ok()?;
            // Git ends the last line, which so loses a carriage return like any other.
            rules.push(b'\n');
            Some(rules)
        }
        // As `/dev/null` is.
        Ok(about) if about.len() == 0 => Some(Vec::new()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Some(Vec::new())
        }
        _ => None,
    }
}

/// The settings that decide which files a repository sees.
pub struct Config {
    /// The user's file of ignore rules, then `info/exclude`. A later one wins.
    pub excludes: Vec<PathBuf>,
    pub case: Case,
    pub hash: HashKind,
}

impl Config {
    /// With no `git_dir`, only the user's own settings count. Settings that cannot be parsed count as unset.
    pub fn read(top: &Path, git_dir: Option<&Path>, env: &Env) -> Self {
        let common_dir = git_dir.map(common_dir);
        let paths = interpolate::Context { home_dir: env.get("HOME").map(Path::new), ..Default::default() };
        let config = parse(git_dir, common_dir.as_deref(), paths, env);
        let users = match config.path("core.excludesFile") {
            Some(path) => path.interpolate(paths).ok().map(|path| top.join(path)),
            None => users_file(env, "ignore"),
        };
        let own = common_dir.map(|folder| folder.join("info/exclude"));
        let ignores_case = matches!(config.boolean("core.ignoreCase"), Ok(Some(true)));
        let is_sha256 = config.string("extensions.objectFormat").is_some_and(|format| format == "sha256");
        Self {
            excludes: users.into_iter().chain(own).collect(),
            case: if ignores_case { Case::Fold } else { Case::Sensitive },
            hash: if is_sha256 { HashKind::Sha256 } else { HashKind::Sha1 },
        }
    }
}

/// A file in the user's folder of settings for git, which is usually `~/.config/git`.
pub fn users_file(env: &Env, name: &str) -> Option<PathBuf> {
    gix_path::env::xdg_config(name, &mut |name| env.get(name).map(Into::into))
}

fn parse(
    git_dir: Option<&Path>,
    common_dir: Option<&Path>,
    paths: interpolate::Context<'_>,
    env: &Env,
) -> gix_config::File {
    let file = |source: Source| {
        let location = source.storage_location(&mut |name| env.get(name).map(Into::into))?;
        let path = match source {
            Source::Local => common_dir?.join(location),
            Source::Worktree => git_dir?.join(location),
            _ => location,
        };
        path.is_file().then(|| Metadata::from(source).at(path))
    };
    let sources = [Source::System, Source::Git, Source::User, Source::Local, Source::Worktree];
    let conditions = includes::conditional::Context { git_dir, branch_name: None };
    let includes = includes::Options::follow(paths, conditions);
    let options = init::Options { includes, lossy: true, ignore_io_errors: true };
    let config = gix_config::File::from_paths_metadata(sources.into_iter().filter_map(file), options);
    config.ok().flatten().unwrap_or_default()
}
