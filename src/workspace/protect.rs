//! The files that `--protect` covers, read from the disk so that no route to a change is missed.

use crate::protocol::{Place, Problem};
use crate::sys::generated::PYTHON_CACHES;
use crate::sys::{disk, git, text};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

/// The most entries that are looked at for one glob.
const WALK_LIMIT: usize = 2_000_000;

/// The digest of each covered file, by its path from the top of the workspace. It blocks.
///
/// A glob counts from the working folder. As in `.gitignore`, one with no slash before its end
/// matches at any depth, and one that matches a folder covers all that is in it.
pub fn protected(place: &Place, glob: &str) -> Result<BTreeMap<String, String>, Problem> {
    let problem = |cause: String, fix| Problem::new(format!("--protect {glob}: {cause}."), fix);
    let (start, matcher) = compile(place, glob).map_err(|cause| {
        problem(cause, "Give a path or glob in the project, such as tests/, '*.lock' or 'src/**/*.sql'.")
    })?;
    let mut files = BTreeMap::new();
    let mut walk = ignore::WalkBuilder::new(&start);
    walk.standard_filters(false).filter_entry(|entry| !is_foreign(entry));
    for (seen, entry) in walk.build().flatten().enumerate() {
        if seen == WALK_LIMIT {
            let cause = format!("there are over {WALK_LIMIT} files to look through");
            return Err(problem(cause, "Start the glob with a folder, as in ./tests or src/*.lock."));
        }
        let inside = entry.path().strip_prefix(&start).unwrap_or(entry.path());
        if matcher.as_ref().is_none_or(|matcher| matcher.is_match(inside)) {
            let path = entry.path().strip_prefix(&place.root).unwrap_or(entry.path());
            files.extend(fingerprint(entry.path()).map(|digest| (disk::slashed(path).into(), digest)));
        }
    }
    Ok(files)
}

/// A cache, or a linked worktree kept in the tree, as crewhand's are when its folder lies there.
fn is_foreign(entry: &ignore::DirEntry) -> bool {
    PYTHON_CACHES.iter().chain(&[".git"]).any(|name| entry.file_name() == *name)
        || (entry.file_type().is_some_and(|kind| kind.is_dir()) && git::is_linked_worktree(entry.path()))
}

/// Where to look, and what to match from there. With no matcher, all that is there is covered.
fn compile(place: &Place, glob: &str) -> Result<(PathBuf, Option<GlobSet>), String> {
    let glob = glob.trim();
    if glob.is_empty() {
        return Err("it is empty".into());
    }
    let anywhere = !glob.trim_end_matches('/').contains('/') && !matches!(glob, "." | "./" | ".." | "../");
    // A leading slash is the working folder, as in `.gitignore`, unless it starts the project's own path.
    let glob = if Path::new(glob).starts_with(&place.root) { glob } else { glob.trim_start_matches('/') };
    let mut start = place.cwd.clone();
    let mut rest = Vec::from_iter(anywhere.then(|| "**".to_string()));
    for part in Path::new(glob).components() {
        let name = part.as_os_str().to_string_lossy();
        // A name such as `[id]` that exists is meant as it stands.
        let literal = !name.contains(['*', '?', '[', '{', '\\']) || start.join(part).exists();
        match part {
            Component::CurDir => {}
            Component::ParentDir if rest.is_empty() => drop(start.pop()),
            _ if rest.is_empty() && literal => start.push(part),
            _ => rest.push(if literal { globset::escape(&name) } else { name.into_owned() }),
        }
    }
    if !start.starts_with(&place.root) {
        return Err("it is outside the project".into());
    }
    if rest.is_empty() {
        return Ok((start, None));
    }
    let mut set = GlobSetBuilder::new();
    for pattern in [rest.join("/"), rest.join("/") + "/**"] {
        set.add(
            GlobBuilder::new(&pattern).literal_separator(true).build().map_err(|e| e.kind().to_string())?,
        );
    }
    Ok((start, Some(set.build().map_err(|error| error.to_string())?)))
}

/// `None` for what is neither a file nor a link. A link's covers its target and what is there.
fn fingerprint(path: &Path) -> Option<String> {
    let target = fs::read_link(path).ok();
    let file = path.metadata().ok().filter(fs::Metadata::is_file);
    if target.is_none() && file.is_none() {
        return None;
    }
    let content = file.map(|file| {
        let mut hasher = Sha256::new();
        let read = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hasher));
        format!("{:o} {:?} {:x}", disk::mode(&file), read.ok(), hasher.finalize())
    });
    let target = target.unwrap_or_default();
    Some(text::digest(format!("{} {}", target.display(), content.unwrap_or_default()))[..32].into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [&str; 7] = [
        "a.py",
        "app/[id]/p.ts",
        "sub/a.py",
        "sub/tests/u.py",
        "tests/deep/t.py",
        "tests/__pycache__/t.pyc",
        "x.lock",
    ];

    fn project() -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for file in FILES.map(|file| folder.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "x").unwrap();
        }
        folder
    }

    #[test]
    fn globs_cover_what_people_mean() {
        let folder = project();
        let check = |cwd: &str, glob: &str, expected: &str| {
            let place = Place { cwd: folder.path().join(cwd), ..Place::folder(folder.path()) };
            let found: Vec<String> = protected(&place, glob).unwrap().into_keys().collect();
            assert_eq!(found.join(" "), expected, "{glob}");
        };
        check("", "tests", "sub/tests/u.py tests/deep/t.py");
        check("", "tests/", "sub/tests/u.py tests/deep/t.py");
        check("", "tests/**", "tests/deep/t.py");
        check("", "tests/*", "tests/deep/t.py");
        check("", "/tests", "tests/deep/t.py");
        check("", "*.lock", "x.lock");
        check("", "./a.py", "a.py");
        check("", "./*.py", "a.py");
        check("", "**/a.py", "a.py sub/a.py");
        check("", "app/[id]/p.ts", "app/[id]/p.ts");
        check("", &format!("{}/a.py", folder.path().display()), "a.py");
        check("", "missing/file", "");
        check("sub", "a.py", "sub/a.py");
        check("sub", "../*.lock", "x.lock");
    }

    #[test]
    fn a_bad_glob_is_named() {
        let folder = project();
        for glob in ["a[", "", "../elsewhere"] {
            let problem = protected(&Place::folder(folder.path()), glob).unwrap_err();
            assert!(problem.what.starts_with(&format!("--protect {glob}:")), "{problem}");
        }
    }

    #[test]
    #[cfg(unix)]
    fn content_mode_and_link_target_each_count() {
        let folder = project();
        let file = folder.path().join("x.lock");
        let digest = || protected(&Place::folder(folder.path()), "x.lock").unwrap()["x.lock"].clone();
        let mut seen = std::collections::BTreeSet::from([digest()]);
        fs::write(&file, "y").unwrap();
        assert!(seen.insert(digest()));
        fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        assert!(seen.insert(digest()));
        for target in ["a.py", "sub/a.py"] {
            fs::remove_file(&file).unwrap();
            std::os::unix::fs::symlink(target, &file).unwrap();
            assert!(seen.insert(digest()));
        }
    }
}
