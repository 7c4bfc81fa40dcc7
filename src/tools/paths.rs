//! From a path as a model wrote it to the file that it really names and its bytes, and back.

use crate::protocol::{OUTPUT_VARIABLE, Scope, ToolError};
use crate::sys::disk;
use crate::sys::text::{nearest, plain_form};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The largest file that `read`, `edit` and `write` take whole.
const FILE_LIMIT: u64 = 32 << 20;

/// The most names of a folder that are compared with one that is missing.
const ENTRY_LIMIT: usize = 5_000;

/// Absolute, with every link and `..` resolved, whether or not the file exists.
pub fn resolve(scope: &Scope, written: &str) -> Result<PathBuf, ToolError> {
    let written = disk::native(written);
    let written = Path::new(&*written);
    let path = match (
        written.strip_prefix(format!("${OUTPUT_VARIABLE}")),
        written.strip_prefix("~"),
        scope.env.get("HOME"),
    ) {
        (Ok(rest), ..) => scope.run.output_dir().join(rest),
        (_, Ok(rest), Some(home)) => Path::new(home).join(rest),
        _ => scope.place.cwd.join(written),
    };
    let looped = || ToolError::Failed(format!("{} leads through a loop of links.", written.display()));
    let path = disk::resolve_fully(&path).ok_or_else(looped)?;
    // A brief may name files by the user's tree, but an agent in a worktree must get its own copies.
    let own = path.starts_with(&scope.place.root) || path.starts_with(&scope.run.dir);
    let path = match path.strip_prefix(&scope.run.place.root) {
        Ok(inside) if !own => disk::resolve_fully(&scope.place.root.join(inside)).ok_or_else(looped)?,
        _ => path,
    };
    // The journal could not record it.
    if path.to_str().is_none() {
        let why = format!("{} leads to a name that is not UTF-8. Use a command.", written.display());
        return Err(ToolError::Failed(why));
    }
    Ok(path)
}

/// Whether the last name of the path is a link, which [`resolve`] would follow.
pub fn is_link(scope: &Scope, written: &str) -> bool {
    let written = Path::new(written);
    let Some((folder, name)) = written.parent().zip(written.file_name()) else { return false };
    resolve(scope, &folder.to_string_lossy()).is_ok_and(|folder| folder.join(name).is_symlink())
}

/// Like [`resolve`], for a file that should exist. Where a name is missing, the one in its folder that differs only
/// by typographic characters stands in: macOS puts U+202F in the names of screenshots, and a model types a space.
pub fn find(scope: &Scope, written: &str) -> Result<PathBuf, ToolError> {
    let path = resolve(scope, written)?;
    if path.exists() {
        return Ok(path);
    }
    let mut found = PathBuf::new();
    for name in path.components() {
        let next = found.join(name);
        match next.exists().then_some(next).or_else(|| only_lookalike(&found, name.as_os_str())) {
            Some(next) => found = next,
            None => return Ok(path),
        }
    }
    resolve(scope, &found.to_string_lossy())
}

fn only_lookalike(folder: &Path, name: &OsStr) -> Option<PathBuf> {
    let plain = |name: &OsStr| name.to_string_lossy().chars().map(plain_form).collect::<String>();
    let wanted = plain(name);
    let entries = folder.read_dir().ok()?.flatten().take(ENTRY_LIMIT);
    let mut alike = entries.filter(|entry| plain(&entry.file_name()) == wanted);
    alike.next().filter(|_| alike.next().is_none()).map(|entry| entry.path())
}

/// The path as a model is told it: from the working folder where it lies inside.
pub fn shown(scope: &Scope, path: &Path) -> String {
    match (path.strip_prefix(scope.run.output_dir()), path.strip_prefix(&scope.place.cwd)) {
        (Ok(name), _) => format!("${OUTPUT_VARIABLE}/{}", disk::slashed(name)),
        (_, Ok(inside)) if inside.as_os_str().is_empty() => ".".into(),
        (_, Ok(inside)) => disk::slashed(inside).into(),
        _ => path.display().to_string(),
    }
}

/// Reads a file whole, unless it is over the limit or is not a regular file.
pub fn whole_file(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other(if metadata.is_dir() {
            "it is a folder; add the file's name"
        } else {
            "it is not a regular file"
        }));
    }
    let mut bytes = Vec::new();
    if metadata.len() > FILE_LIMIT
        || File::open(path)?.take(FILE_LIMIT + 1).read_to_end(&mut bytes)? as u64 > FILE_LIMIT
    {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MB; use `search` or a command",
            FILE_LIMIT >> 20
        )));
    }
    Ok(bytes)
}

/// Says what went wrong with a file, and for a missing one what may have been meant.
pub fn failed(scope: &Scope, path: &Path, error: &io::Error) -> ToolError {
    let name = shown(scope, path);
    if error.kind() != io::ErrorKind::NotFound {
        return ToolError::Failed(format!("{name}: {error}."));
    }
    let entries = path.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let mut siblings: Vec<String> =
        entries.take(ENTRY_LIMIT).map(|entry| entry.file_name().display().to_string()).collect();
    siblings.sort();
    let near =
        nearest(&path.file_name().unwrap_or_default().to_string_lossy(), siblings.iter().map(String::as_str));
    let hint = near.map(|near| format!(" Did you mean {}?", shown(scope, &path.with_file_name(near))));
    ToolError::Failed(format!("{name} does not exist.{}", hint.unwrap_or_default()))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;
    use std::os::unix::fs::symlink;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_path_resolves_to_what_the_system_would_open(parts in prop::collection::vec("a|b|up|deep|\\.|\\.\\.", 0..6)) {
            let folder = tempfile::tempdir().unwrap();
            let root = dunce::canonicalize(folder.path()).unwrap();
            std::fs::create_dir_all(root.join("a/b")).unwrap();
            symlink("a/b", root.join("deep")).unwrap();
            symlink("../..", root.join("a/b/up")).unwrap();
            if let Ok(real) = dunce::canonicalize(root.join(parts.join("/"))) {
                prop_assert_eq!(resolve(&Scope::for_tests(&root).0, &parts.join("/")).unwrap(), real);
            }
        }
    }

    #[test]
    fn a_link_to_a_name_that_is_not_text_is_refused() {
        use std::os::unix::ffi::OsStrExt;
        let folder = tempfile::tempdir().unwrap();
        symlink(std::ffi::OsStr::from_bytes(b"caf\xe9"), folder.path().join("link")).unwrap();
        let refusal = resolve(&Scope::for_tests(folder.path()).0, "link").unwrap_err();
        assert!(refusal.to_string().contains("not UTF-8"));
    }

    #[test]
    fn a_dangling_link_resolves_to_its_target_and_a_loop_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(folder.path()).unwrap();
        symlink("elsewhere/new", root.join("link")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let scope = Scope::for_tests(&root).0;
        assert_eq!(resolve(&scope, "link").unwrap(), root.join("elsewhere/new"));
        assert!(resolve(&scope, "loop").is_err());
    }
}
