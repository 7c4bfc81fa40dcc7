//! The user's settings for git, as far as they decide which files a snapshot holds and with which bytes.

use crate::sys::git::users_file;
use crate::sys::{Env, disk};
use gix_index::hash::Kind as HashKind;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Each of these has to be unset, or have one of the values beside it.
const PLAIN: &[(&str, &[&str])] = &[
    ("core.filemode", &["true"]),
    ("core.symlinks", &["true"]),
    ("core.ignorecase", &["false"]),
    ("core.precomposeunicode", &["false"]),
    ("core.protecthfs", &["false"]),
    ("core.sparsecheckout", &["false"]),
    ("core.autocrlf", &["false", "input"]),
    ("core.eol", &["lf", "native"]),
    ("extensions.objectformat", &["sha1", "sha256"]),
    ("extensions.compatobjectformat", &[]),
    ("attr.tree", &[]),
];

pub struct Settings {
    pub(super) hash: HashKind,
    /// The files of ignore rules outside the tree, of which a later one wins. A relative path counts from its top.
    pub(super) excludes: Vec<PathBuf>,
    /// The same for attributes.
    pub(super) attributes: Vec<PathBuf>,
    /// CRLF may be converted whatever the attributes say.
    pub(super) converts_crlf: bool,
}

impl Settings {
    /// The git command whose output the functions below read.
    pub const LIST: &[&str] = &["config", "-z", "--list", "--show-origin"];

    /// `None` unless they are plain.
    pub fn parse(listing: &[u8], env: &Env, system_folders: &[PathBuf], common_dir: &Path) -> Option<Self> {
        (cfg!(target_os = "linux") && env.get("GIT_ATTR_SOURCE").is_none()).then_some(())?;
        let mut values: HashMap<&[u8], &[u8]> = HashMap::new();
        for setting in listing.split(|byte| *byte == 0).skip(1).step_by(2) {
            let mut parts = setting.splitn(2, |byte| *byte == b'\n');
            values.insert(parts.next()?, parts.next().unwrap_or(b"true"));
        }
        let value = |key: &str| values.get(key.as_bytes()).copied();
        let is = |key: &str, wanted: &str| value(key) == Some(wanted.as_bytes());
        let is_plain = |(key, plain): &(&str, &[&str])| {
            value(key).is_none() || plain.iter().any(|wanted| is(key, wanted))
        };
        PLAIN.iter().all(is_plain).then_some(())?;
        let users = |key: &str, default: &str| match value(key) {
            None => Some(users_file(env, default)),
            Some([b'~', b'/', rest @ ..]) => {
                Some(Some(Path::new(env.get("HOME")?).join(disk::from_git(rest))))
            }
            Some([] | [b'~' | b'%' | b':', ..]) => None,
            Some(path) => Some(Some(disk::from_git(path).into())),
        };
        let mut excludes = Vec::from_iter(users("core.excludesfile", "ignore")?);
        excludes.push(common_dir.join("info/exclude"));
        let mut attributes = Vec::from_iter(system_folders.iter().map(|folder| folder.join("gitattributes")));
        attributes.extend(users("core.attributesfile", "attributes")?);
        attributes.push(common_dir.join("info/attributes"));
        let hash = if is("extensions.objectformat", "sha256") { HashKind::Sha256 } else { HashKind::Sha1 };
        Some(Self { hash, excludes, attributes, converts_crlf: is("core.autocrlf", "input") })
    }

    /// The files outside the repository that git looks in for settings, and those that the listing came from.
    pub fn sources(listing: &[u8], env: &Env, system_folders: &[PathBuf], root: &Path) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(system_folders.iter().map(|folder| folder.join("gitconfig")));
        files.extend(users_file(env, "config"));
        files.extend(env.get("HOME").map(|home| Path::new(home).join(".gitconfig")));
        files.extend(
            ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"]
                .iter()
                .filter_map(|name| env.get(name))
                .map(Into::into),
        );
        let origins = listing.split(|byte| *byte == 0).step_by(2);
        files.extend(
            origins.filter_map(|origin| Some(root.join(disk::from_git(origin.strip_prefix(b"file:")?)))),
        );
        files
    }
}
