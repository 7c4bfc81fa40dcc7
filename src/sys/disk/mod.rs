//! What differs between systems in files and paths: modes, links, locks and the ways to spell a name.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::*;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The coarsest step in which a file system keeps times. FAT counts in twos of seconds.
pub const TIME_STEP: Duration = Duration::from_secs(2);

/// The most links followed for one path, as in the kernel.
const LINK_LIMIT: u32 = 40;

/// A path with `/` between its parts, as git, globs and models take it.
pub fn slashed(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    if cfg!(windows) { text.replace('\\', "/").into() } else { text }
}

/// A path as it was written, perhaps for Git Bash, in which `/c/work` is `C:/work`.
pub fn native(written: &str) -> Cow<'_, str> {
    cfg!(windows).then(|| with_drive(written)).flatten().map_or(written.into(), Cow::Owned)
}

fn with_drive(written: &str) -> Option<String> {
    let rest = written.strip_prefix('/')?;
    let (drive, rest) = rest.split_once('/').unwrap_or((rest, ""));
    matches!(drive.as_bytes(), [letter] if letter.is_ascii_alphabetic())
        .then(|| format!("{}:/{rest}", drive.to_uppercase()))
}

/// What is at `path` in the tree at `root`. As for git, nothing is beyond a symbolic link.
pub fn entry_at(root: &Path, path: &Path) -> Option<Metadata> {
    let about = root.join(path).symlink_metadata().ok()?;
    let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    folders.all(|folder| !root.join(folder).is_symlink()).then_some(about)
}

/// The file or link that stands where `path` needs a folder, in the tree at `root`.
pub fn file_above<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    path.ancestors().skip(1).find(|folder| entry_at(root, folder).is_some_and(|about| !about.is_dir()))
}

/// The bytes of a regular file, unless it is binary or has more than 4 MB.
pub fn small_text(file: &Path) -> Option<Vec<u8>> {
    file.symlink_metadata().ok().filter(|found| found.is_file() && found.len() <= 4 << 20)?;
    std::fs::read(file).ok().filter(|bytes| !bytes.contains(&0))
}

/// Whether files in this folder have the executable bit that they are given.
pub fn keeps_executable_bit(folder: &Path) -> bool {
    let Ok(file) = tempfile::NamedTempFile::new_in(folder) else { return false };
    [0o700, 0o600].into_iter().all(|wanted| {
        let about = set_mode(file.path(), wanted).and_then(|()| file.path().metadata());
        about.is_ok_and(|about| mode(&about) & 0o700 == wanted)
    })
}

/// When a folder's entries last changed, if that is so long ago that their next change will give it another time.
pub fn settled_time(folder: &Path) -> Option<SystemTime> {
    folder.metadata().ok()?.modified().ok().filter(|time| time.elapsed().is_ok_and(|age| age > TIME_STEP))
}

/// Makes these files reach the disk, and their names or their absence in their folders.
pub fn sync_files(paths: impl IntoIterator<Item = PathBuf>) -> io::Result<()> {
    let mut all = BTreeSet::new();
    for path in paths {
        all.extend(path.parent().map(PathBuf::from));
        all.insert(path);
    }
    // Past this many, one sync of the whole disk is quicker.
    #[cfg(target_os = "linux")]
    if let Some(first) = all.iter().find(|path| all.len() > 500 && path.is_dir()) {
        return Ok(rustix::fs::syncfs(std::fs::File::open(first)?)?);
    }
    all.iter().try_for_each(|path| sync_content(path))
}

/// Makes what a file or a folder holds reach the disk. One that cannot be opened or synced is no reason to stop.
pub fn sync_content(path: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
    let has_content = path.symlink_metadata().is_ok_and(|about| about.is_file() || about.is_dir());
    match has_content.then(|| sync(path)) {
        Some(Err(error))
            if !matches!(error.kind(), InvalidInput | NotFound | PermissionDenied | Unsupported) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// An absolute path with links and `..` resolved, though its end need not exist. A loop of links is left in it.
pub fn resolve(path: &Path) -> PathBuf {
    as_stored(follow(PathBuf::new(), path, &mut 0))
}

/// As [`resolve`], but `None` for a loop of links.
pub fn resolve_fully(path: &Path) -> Option<PathBuf> {
    let mut links = 0;
    let real = follow(PathBuf::new(), path, &mut links);
    (links <= LINK_LIMIT).then(|| as_stored(real))
}

fn follow(mut real: PathBuf, path: &Path, links: &mut u32) -> PathBuf {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        if let Some(target) = real.read_link().ok().filter(|_| *links <= LINK_LIMIT) {
            *links += 1;
            real.pop();
            real = follow(real, &target, links);
        }
    }
    real
}

/// An absolute path with no links in it, in the one spelling that the disk has for it. Windows and macOS
/// also answer to `.SSH` and the like, which a comparison of names would miss.
pub fn as_stored(path: PathBuf) -> PathBuf {
    if cfg!(target_os = "linux") {
        return path;
    }
    let known = path.ancestors().find_map(|start| Some((dunce::canonicalize(start).ok()?, start)));
    let Some((mut stored, start)) = known else { return path };
    for name in path.strip_prefix(start).into_iter().flatten() {
        match name.to_str() {
            Some(name) if cfg!(windows) => stored.push(as_windows_makes_it(name)),
            _ => stored.push(name),
        }
    }
    stored
}

/// Windows drops dots and spaces from the end of a new name, and takes what follows a colon for a stream.
fn as_windows_makes_it(name: &str) -> &str {
    name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' '])
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{File, TryLockError};
    use std::io::Write;

    #[test]
    fn a_drive_is_known_in_git_bashs_spelling() {
        assert_eq!(with_drive("/c/Users/a b").unwrap(), "C:/Users/a b");
        assert_eq!(with_drive("/d").unwrap(), "D:/");
        for other in ["c/a", "/tmp/a", "/", "//c/a", "/1/a", "/é"] {
            assert_eq!(with_drive(other), None, "{other}");
        }
    }

    #[test]
    fn a_windows_name_cannot_be_disguised_by_its_end() {
        for name in [".git", ".git.", ".git . ", ".git::$INDEX_ALLOCATION", ".git.:a"] {
            assert_eq!(as_windows_makes_it(name), ".git");
        }
    }

    #[test]
    fn a_name_in_another_case_is_the_stored_one_where_the_disk_takes_it_so() {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        std::fs::create_dir(root.join(".ssh")).unwrap();
        let expected = if root.join(".SSH").exists() { ".ssh/new" } else { ".SSH/new" };
        assert_eq!(as_stored(root.join(".SSH/new")), root.join(expected));
    }

    #[test]
    fn a_lock_keeps_out_other_lockers_but_no_reader() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let open = || File::options().read(true).append(true).create(true).open(&path).unwrap();
        let mut held = open();
        try_lock(&held).unwrap();
        held.write_all(b"text").unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"text");
        assert!(matches!(try_lock(&open()), Err(TryLockError::WouldBlock)));
        assert!(is_locked(&open()));
        unlock(&held);
        assert!(!is_locked(&open()));
    }
}
