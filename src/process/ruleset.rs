//! A sandbox as a Landlock ruleset. That takes a rule for each entry of the home folder and of others, so
//! one ruleset serves command after command, until a file that it was made from changes.

use super::sandbox::{Grant, Sandbox};
use crate::protocol::lock;
use landlock::{ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath};
use landlock::{Ruleset, RulesetAttr, RulesetCreatedAttr};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, SystemTime};

/// How many rulesets are kept. Each worktree has its own, and each holds a descriptor.
const KEPT: usize = 8;

/// File times advance in steps of up to 10 ms. A folder changed more lately could change again unseen.
const SETTLED: Duration = Duration::from_millis(20);

/// Version 1 forbids moving a file between folders, which every build does.
const OLDEST: ABI = ABI::V2;
const NEWEST: ABI = ABI::V9;

pub fn is_available() -> bool {
    static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        strict.handle_access(AccessFs::from_all(OLDEST)).and_then(Ruleset::create).is_ok()
    });
    *AVAILABLE
}

pub struct Rules {
    pub descriptor: OwnedFd,
    sandbox: Sandbox,
    sources: Vec<Source>,
}

/// A path that was granted, or a folder whose entries were, as it was found just before.
struct Source {
    path: PathBuf,
    listed: bool,
    found: Found,
}

/// The device, the inode and, of a listed folder, when its entries last changed.
type Found = Option<(u64, u64, Option<SystemTime>)>;

impl Source {
    fn of(path: &Path, listed: bool) -> Self {
        Self { path: path.into(), listed, found: find(path, listed) }
    }

    fn holds(&self) -> bool {
        find(&self.path, self.listed) == self.found
    }

    fn had_settled(&self, by: SystemTime) -> bool {
        !matches!(self.found, Some((.., Some(changed))) if changed + SETTLED > by)
    }
}

fn find(path: &Path, listed: bool) -> Found {
    let about = path.symlink_metadata().ok()?;
    Some((about.dev(), about.ino(), about.modified().ok().filter(|_| listed)))
}

impl Rules {
    pub fn of(sandbox: &Sandbox) -> io::Result<Arc<Self>> {
        static RECENT: Mutex<VecDeque<Arc<Rules>>> = Mutex::new(VecDeque::new());
        let earlier = lock(&RECENT).iter().find(|rules| rules.sandbox == *sandbox).cloned();
        if let Some(rules) = earlier.filter(|rules| rules.sources.iter().all(Source::holds)) {
            return Ok(rules);
        }
        let began = SystemTime::now();
        let rules = Arc::new(Self::make(sandbox)?);
        if rules.sources.iter().all(|source| source.had_settled(began)) {
            let mut recent = lock(&RECENT);
            recent.push_front(rules.clone());
            recent.truncate(KEPT);
        }
        Ok(rules)
    }

    fn make(sandbox: &Sandbox) -> io::Result<Self> {
        let handled = AccessFs::from_all(NEWEST) & !AccessFs::IoctlDev;
        let write = handled & !(AccessFs::MakeBlock | AccessFs::MakeChar);
        let read = AccessFs::ReadFile | AccessFs::Execute;
        let hidden: Vec<&Path> = sandbox.hidden.iter().map(Path::new).collect();
        let mut sources = Vec::new();

        // Names can be listed everywhere, since many tools list each parent of their folder.
        let mut granted: Vec<(PathBuf, BitFlags<AccessFs>)> = vec![("/".into(), AccessFs::ReadDir.into())];
        granted.extend(around("/".into(), &hidden, &mut sources).into_iter().map(|path| (path, read)));
        for (path, grant) in &sandbox.grants {
            sources.push(Source::of(path.as_ref(), false));
            match grant {
                Grant::Read => granted.push((path.into(), read)),
                Grant::Connect => granted.push((path.into(), AccessFs::ResolveUnix.into())),
                Grant::Write => granted.push((path.into(), write)),
                Grant::WriteAround => granted
                    .extend(around(path.into(), &hidden, &mut sources).into_iter().map(|path| (path, write))),
            }
        }
        let empty = Ruleset::default().handle_access(handled).and_then(Ruleset::create);
        let mut rules = empty.map_err(io::Error::other)?;
        for (path, access) in granted {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            if let Ok(file) = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
            {
                rules = rules.add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
            }
        }
        let descriptor = Option::<OwnedFd>::from(rules).ok_or(io::ErrorKind::Unsupported)?;
        Ok(Self { descriptor, sandbox: sandbox.clone(), sources })
    }
}

/// The fewest paths that cover all of `path` but what is hidden. Landlock can only grant.
fn around(path: PathBuf, hidden: &[&Path], sources: &mut Vec<Source>) -> Vec<PathBuf> {
    let inside: Vec<&Path> = hidden.iter().copied().filter(|hidden| hidden.starts_with(&path)).collect();
    if inside.is_empty() {
        return vec![path];
    }
    if inside.contains(&path.as_path()) {
        return Vec::new();
    }
    sources.push(Source::of(&path, true));
    std::fs::read_dir(path)
        .into_iter()
        .flatten()
        .flatten()
        .flat_map(|entry| around(entry.path(), &inside, sources))
        .collect()
}
