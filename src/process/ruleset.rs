//! A sandbox as a Landlock ruleset. That takes a rule for each entry of the home folder and of others, so
//! one ruleset serves command after command, until a file that it was made from changes.

use super::sandbox::{Grant, Sandbox};
use super::sandbox_paths::open_without_links;
use crate::sys::{disk, lock};
use landlock::{ABI, Access, AccessFs, BitFlags, PathBeneath};
use landlock::{Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope};
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

/// How many rulesets are kept. Each worktree has its own, and each holds a descriptor.
const KEPT: usize = 8;

/// File times advance in steps of up to 10 ms. A folder changed more lately could change again unseen.
const SETTLED: Duration = Duration::from_millis(20);
/// The same, where a file system keeps only seconds, or every other one.
const SETTLED_COARSELY: Duration = Duration::from_millis(2_020);

const NEWEST: ABI = ABI::V9;

/// A ruleset that only keeps signals inside. Before Landlock's version 6 it does nothing.
pub fn for_signals() -> io::Result<OwnedFd> {
    Draft::scoped(Scope::Signal, BitFlags::EMPTY)?.descriptor()
}

/// A ruleset that only keeps connections to local sockets inside, but for the sockets at or under these paths.
/// Abstract sockets need Landlock's version 6, and those with a path version 9.
pub fn for_sockets(open: &[PathBuf]) -> io::Result<OwnedFd> {
    let mut draft = Draft::scoped(Scope::AbstractUnixSocket, AccessFs::ResolveUnix.into())?;
    for path in open {
        draft.grant(path, AccessFs::ResolveUnix.into(), &[])?;
    }
    draft.descriptor()
}

pub struct Rules {
    pub descriptor: OwnedFd,
    sandbox: Sandbox,
    sources: Vec<Source>,
}

/// A path that was granted, or a folder whose entries were, as it was found then. A rule follows its file
/// wherever that is moved, so a ruleset is as a new one would be only while every source holds.
struct Source {
    path: PathBuf,
    listed: bool,
    found: Found,
}

/// The device, the inode and, of a listed folder, when it last changed. No program can set that time back.
type Found = Option<(u64, u64, Option<SystemTime>)>;

impl Source {
    fn of(path: &Path, file: Option<&File>, listed: bool) -> Self {
        Self { path: path.into(), listed, found: identify(file, listed) }
    }

    fn holds(&self) -> bool {
        identify(open(&self.path).as_ref(), self.listed) == self.found
    }

    fn had_settled(&self, by: SystemTime) -> bool {
        let Some((.., Some(changed))) = self.found else { return true };
        let is_coarse =
            changed.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() == 0);
        changed + if is_coarse { SETTLED_COARSELY } else { SETTLED } <= by
    }
}

/// Nothing is granted through a link.
fn open(path: &Path) -> Option<File> {
    open_without_links(path).ok()
}

fn identify(file: Option<&File>, listed: bool) -> Found {
    let about = file?.metadata().ok()?;
    Some((about.dev(), about.ino(), listed.then(|| disk::changed_at(&about))))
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
        let mut recent = lock(&RECENT);
        recent.retain(|stale| stale.sandbox != *sandbox);
        if rules.sources.iter().all(|source| source.had_settled(began)) {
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
        let unwritable: Vec<&Path> =
            hidden.iter().copied().chain(sandbox.read_only.iter().map(Path::new)).collect();
        let empty = Ruleset::default().handle_access(handled).and_then(Ruleset::create);
        let mut draft = Draft { rules: empty.map_err(io::Error::other)?, sources: Vec::new() };

        // Names can be listed everywhere, since many tools list each parent of their folder.
        draft.grant("/".as_ref(), AccessFs::ReadDir.into(), &[])?;
        draft.grant("/".as_ref(), read, &hidden)?;
        // Chromium's own sandbox writes its `uid_map`. Root could set the kernel's parameters there, and others cannot.
        if !rustix::process::geteuid().is_root() {
            draft.grant("/proc".as_ref(), AccessFs::WriteFile | AccessFs::Truncate, &[])?;
        }
        for (path, grant) in &sandbox.grants {
            match grant {
                Grant::Read => draft.grant(path.as_ref(), read, &[]),
                Grant::Connect => draft.grant(path.as_ref(), AccessFs::ResolveUnix.into(), &[]),
                Grant::Write => draft.grant(path.as_ref(), write, &[]),
                Grant::WriteAround => draft.grant(path.as_ref(), write, &unwritable),
            }?;
        }
        let sources = std::mem::take(&mut draft.sources);
        Ok(Self { descriptor: draft.descriptor()?, sandbox: sandbox.clone(), sources })
    }
}

struct Draft {
    rules: RulesetCreated,
    sources: Vec<Source>,
}

impl Draft {
    /// Every ruleset forbids moving a file between folders unless it grants that, so this one does.
    fn scoped(scope: Scope, handled: BitFlags<AccessFs>) -> io::Result<Self> {
        let empty = Ruleset::default()
            .handle_access(handled | AccessFs::Refer)
            .and_then(|rules| rules.scope(scope)?.create());
        let mut draft = Self { rules: empty.map_err(io::Error::other)?, sources: Vec::new() };
        draft.grant("/".as_ref(), AccessFs::Refer.into(), &[])?;
        Ok(draft)
    }

    fn descriptor(self) -> io::Result<OwnedFd> {
        Option::<OwnedFd>::from(self.rules).ok_or(io::ErrorKind::Unsupported.into())
    }

    /// The source is the very file that gets the rule, whatever takes its name meanwhile.
    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>, hidden: &[&Path]) -> io::Result<()> {
        let file = open(path);
        self.sources.push(Source::of(path, file.as_ref(), false));
        file.map_or(Ok(()), |file| self.cover(path, file, access, hidden))
    }

    /// Adds the fewest rules that cover all of `path` but what is hidden. Landlock can only grant.
    fn cover(
        &mut self,
        path: &Path,
        file: File,
        access: BitFlags<AccessFs>,
        hidden: &[&Path],
    ) -> io::Result<()> {
        let inside: Vec<&Path> = hidden.iter().copied().filter(|hidden| hidden.starts_with(path)).collect();
        if inside.is_empty() {
            (&mut self.rules).add_rule(PathBeneath::new(file, access)).map_err(io::Error::other)?;
        } else if !inside.contains(&path) {
            self.sources.push(Source::of(path, Some(&file), true));
            for entry in std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()) {
                open(&entry).map_or(Ok(()), |file| self.cover(&entry, file, access, &inside))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    fn source(path: &Path, listed: bool) -> Source {
        Source::of(path, open(path).as_ref(), listed)
    }

    fn scratch() -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = dunce::canonicalize(folder.path()).unwrap();
        (folder, path)
    }

    #[test]
    fn a_file_moved_into_hiding_is_noticed_though_its_folders_time_is_set_back() {
        let (_folder, home) = scratch();
        fs::create_dir(home.join(".ssh")).unwrap();
        fs::write(home.join("key"), "").unwrap();
        let source = source(&home, true);
        let written = home.metadata().unwrap().modified().unwrap();
        while !source.had_settled(SystemTime::now()) {
            std::thread::yield_now();
        }
        assert!(source.holds());
        fs::rename(home.join("key"), home.join(".ssh/key")).unwrap();
        File::open(&home).unwrap().set_modified(written).unwrap();
        assert!(!source.holds());
    }

    #[test]
    fn a_grant_does_not_follow_its_folder_behind_a_link() {
        let (_folder, top) = scratch();
        fs::create_dir_all(top.join("above/granted")).unwrap();
        let source = source(&top.join("above/granted"), false);
        fs::rename(top.join("above"), top.join("moved")).unwrap();
        std::os::unix::fs::symlink("moved", top.join("above")).unwrap();
        assert!(!source.holds());
    }

    #[test]
    fn a_time_in_whole_seconds_takes_longer_to_settle() {
        let settled_after = |changed: Duration, wait| {
            let changed = SystemTime::UNIX_EPOCH + changed;
            let source = Source { path: PathBuf::new(), listed: true, found: Some((0, 0, Some(changed))) };
            source.had_settled(changed + Duration::from_millis(wait))
        };
        let fine = Duration::from_millis(9_001);
        let whole = Duration::from_secs(9);
        assert!(!settled_after(fine, 5) && settled_after(fine, 50));
        assert!(!settled_after(whole, 1_500) && settled_after(whole, 2_500));
    }
}
