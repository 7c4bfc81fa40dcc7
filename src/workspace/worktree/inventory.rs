//! What the user's tree needs in order to run and no snapshot holds: its ignored files, and its environments
//! and build folders outside the repository. One survey serves all the worktrees that start together.

use super::kind::Kind;
use super::listing::{Entry, Folder, Item, Scan};
use super::toolchains::{Outside, Toolchains};
use super::watch::Watcher;
use crate::sys::git::{git_dir, is_linked_worktree};
use crate::sys::{Env, blocking, disk};
use crate::workspace::Error;
use crate::workspace::git::{Repository, fields, path};
use crate::workspace::in_process::{BYTECODE, Index, WorkTree};
use crate::workspace::modes::Privacy;
use crate::workspace::snapshot::FILE_LIMIT;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// Lists, in the manner of `.gitignore`, ignored files that are copied whatever their size.
pub const INCLUDE: &str = ".worktreeinclude";

/// The most that is copied for one worktree, on a disk with no reflinks.
pub const COPY_LIMIT: u64 = 5 << 30;

/// A larger file is data, and is shared, unless it lies in a dependency or build folder.
const DATA_LIMIT: u64 = 100 << 20;

/// Up to this size, the user's own files come before dependencies and builds.
const SMALL: u64 = 10 << 20;

pub struct Inventory {
    pub began: Instant,
    /// The tree holds the home folder, as a repository of dotfiles does. What git ignores there is no
    /// part of a project, so it is neither copied nor hidden.
    pub holds_home: bool,
    /// What goes into the worktree itself.
    pub tree: Arc<Folder>,
    /// What that is made of.
    pub inside: Vec<Item>,
    pub outside: Vec<(Outside, Item)>,
    pub toolchains: Toolchains,
    /// Of the files that a snapshot holds, though it does not hold this.
    pub privacy: Privacy,
    /// The user's branches and tags, as the lines of a `packed-refs` file.
    pub refs: Arc<[u8]>,
    /// Folders of crewhand's own, which are left out.
    pub excluded: Vec<PathBuf>,
}

/// What git says of the tree. Paths count from its top.
#[derive(Default)]
struct Listed {
    /// Tracked and untracked.
    files: Vec<PathBuf>,
    /// Ignored, or too large for a snapshot. None lies inside another.
    left_out: Vec<PathBuf>,
    included: Vec<PathBuf>,
    /// Untracked, and perhaps empty, which no snapshot would show.
    folders: Vec<PathBuf>,
}

impl Listed {
    fn add_untracked(&mut self, file: PathBuf, size: u64) {
        if size > FILE_LIMIT { &mut self.left_out } else { &mut self.files }.push(file);
    }
}

impl Inventory {
    /// The dependency and build folders that have not changed since an `earlier` one are not read again.
    pub async fn take(
        repository: &Repository,
        excluded: Vec<PathBuf>,
        watcher: Arc<Watcher>,
        earlier: Option<Arc<Self>>,
    ) -> Result<Self, Error> {
        let began = Instant::now();
        let (mut listed, refs) = tokio::try_join!(list(repository), repository.refs())?;
        let root = repository.place.root.clone();
        let env = repository.git.env().clone();
        let limit = if has_reflinks(repository)? { u64::MAX } else { COPY_LIMIT };
        Ok(blocking(move || {
            let holds_home = holds_home(&root, &env);
            listed.left_out.retain(|path| {
                let is_own = excluded.iter().any(|folder| root.join(path).starts_with(folder));
                !is_own && !path.iter().any(|name| name == BYTECODE)
            });
            let copied = if holds_home { &[] } else { &listed.left_out[..] };
            let toolchains = Toolchains::find(&root, &listed.files, &env);
            let earlier = earlier.iter().flat_map(|earlier| earlier.items());
            let earlier = earlier.map(|item| (item.source.as_path(), &item.entry)).collect();
            let survey = Survey { excluded: &excluded, limit, watcher: &watcher, earlier };
            let (inside, outside) = survey.run(&root, copied, toolchains.outside(copied));
            let tree = Arc::new(assemble(&root, &inside, &listed));
            let privacy = Privacy::of(&root, &listed.files);
            Self { began, holds_home, tree, inside, outside, toolchains, privacy, refs, excluded }
        })
        .await)
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.inside.iter().chain(self.outside.iter().map(|(_, item)| item))
    }

    /// The originals that worktrees link to.
    pub fn shared(&self) -> Vec<PathBuf> {
        let outside = self.outside.iter().map(|(_, item)| item);
        let outside = outside.filter(|item| matches!(item.entry, Entry::Shared(_)));
        self.tree.shared().into_iter().chain(outside.map(|item| item.source.clone())).collect()
    }
}

fn holds_home(root: &Path, env: &Env) -> bool {
    env.get("HOME").is_some_and(|home| disk::resolve(home.as_ref()).starts_with(root))
}

fn has_reflinks(repository: &Repository) -> Result<bool, Error> {
    let scratch = repository.scratch()?;
    Ok(reflink_copy::reflink(repository.git_dir.join("HEAD"), scratch.path().join("HEAD")).is_ok())
}

async fn list(repository: &Repository) -> Result<Listed, Error> {
    let mut listed = match list_in_process(repository).await {
        Some(listed) => listed,
        None => list_with_git(repository).await?,
    };
    listed.left_out.sort();
    listed.left_out.dedup_by(|path, folder| path.starts_with(folder));
    if repository.place.root.join(INCLUDE).is_file() {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE];
        listed.included =
            fields(&repository.at_top(&list).bytes().await?).map(|file| path(file).into()).collect();
    }
    Ok(listed)
}

async fn list_in_process(repository: &Repository) -> Option<Listed> {
    let index = File::open(repository.git_dir.join("index")).ok()?;
    let list = move |tree: &mut WorkTree| {
        let index = Index::read(&index, tree.hash())?;
        Some((index.list(tree)?, index.tracked()))
    };
    let (listing, files) = repository.with_work_tree(&repository.place.root, list).await?;
    let mut listed =
        Listed { files, left_out: listing.ignored, folders: listing.folders, ..Listed::default() };
    for (file, size) in listing.untracked {
        listed.add_untracked(file, size);
    }
    Some(listed)
}

async fn list_with_git(repository: &Repository) -> Result<Listed, Error> {
    let root = &repository.place.root;
    let mut listed = Listed::default();
    let has_submodules = root.join(".gitmodules").exists();
    let mut repositories = vec![PathBuf::new()];
    while let Some(folder) = repositories.pop() {
        let top = root.join(&folder);
        let ls_files = |args: &[&str]| {
            repository.git.at(&top, &["ls-files", "-z", "--others", "--exclude-standard"]).args(args).bytes()
        };
        let (files, ignored, untracked) = tokio::try_join!(
            ls_files(&["--cached", "-t"]),
            ls_files(&["--ignored", "--directory"]),
            ls_files(&["--directory"])
        )?;
        let folders = fields(&untracked).filter_map(|line| line.strip_suffix(b"/"));
        listed.folders.extend(folders.map(|name| folder.join(path(name))));
        listed
            .left_out
            .extend(fields(&ignored).map(|file| folder.join(path(file)).components().collect::<PathBuf>()));
        for line in fields(&files) {
            let file: PathBuf = folder.join(path(&line[2..])).components().collect();
            let is_untracked = line[0] == b'?';
            let about = (is_untracked || has_submodules).then(|| disk::entry_at(root, &file)).flatten();
            match about {
                Some(about) if about.is_dir() => {
                    let is_nested =
                        git_dir(&root.join(&file)).is_some() && !is_linked_worktree(&root.join(&file));
                    repositories.extend(is_nested.then_some(file));
                }
                Some(about) if is_untracked => listed.add_untracked(file, about.len()),
                _ => listed.files.push(file),
            }
        }
    }
    Ok(listed)
}

struct Survey<'a> {
    excluded: &'a [PathBuf],
    /// The most that is copied.
    limit: u64,
    watcher: &'a Watcher,
    /// By source.
    earlier: HashMap<&'a Path, &'a Entry>,
}

impl Survey<'_> {
    fn run(
        &self,
        root: &Path,
        inside: &[PathBuf],
        outside: Vec<Outside>,
    ) -> (Vec<Item>, Vec<(Outside, Item)>) {
        let mut inside: Vec<Item> = inside
            .par_iter()
            .filter_map(|path| self.item(root, root.join(path), Kind::of(root, path)))
            .collect();
        let mut outside: Vec<(Outside, Item)> = outside
            .into_iter()
            .map(|found| {
                let scanned =
                    found.is_needed.then(|| self.item(&found.source, found.source.clone(), found.kind));
                let item = scanned.flatten().unwrap_or_else(|| Item::empty(&found));
                (found, item)
            })
            .collect();
        keep_within(self.limit, inside.iter_mut().chain(outside.iter_mut().map(|(_, item)| item)).collect());
        (inside, outside)
    }

    fn item(&self, top: &Path, source: PathBuf, kind: Kind) -> Option<Item> {
        let file_limit = if kind == Kind::Other && self.limit != u64::MAX { DATA_LIMIT } else { u64::MAX };
        let mut scan = Scan::new(top).excluding(self.excluded).with_limits(file_limit, self.limit);
        // The user's own files are always looked at, as a watch misses what is written through a new hard link.
        if kind != Kind::Other {
            scan = scan.watching(self.watcher, self.earlier.get(source.as_path()).copied());
        }
        let (entry, bytes) = scan.run(&source)?;
        Some(Item { source, kind, entry, emptied: false, bytes })
    }
}

impl Item {
    fn empty(outside: &Outside) -> Self {
        let entry = Entry::Folder(Arc::default());
        Self { source: outside.source.clone(), kind: outside.kind, entry, emptied: false, bytes: 0 }
    }
}

/// Past the limit, a build folder starts empty and anything else is shared.
fn keep_within(mut limit: u64, mut items: Vec<&mut Item>) {
    items.sort_by_key(|item| ((item.bytes > SMALL).then_some(item.kind), item.bytes));
    for item in items {
        if let Some(left) = limit.checked_sub(item.bytes) {
            limit = left;
        } else if item.kind == Kind::Build && matches!(item.entry, Entry::Folder(_)) {
            item.entry = Entry::Folder(Folder { source: item.source.clone(), ..Folder::default() }.into());
            item.emptied = true;
        } else {
            item.entry = Entry::Shared(item.source.clone());
        }
    }
}

fn assemble(root: &Path, inside: &[Item], listed: &Listed) -> Folder {
    let mut tree = Folder::partial(root);
    let is_empty =
        |folder: &&PathBuf| root.join(folder).read_dir().is_ok_and(|mut found| found.next().is_none());
    for folder in listed.folders.iter().filter(is_empty) {
        tree.insert(folder, Entry::Folder(Folder::partial(&root.join(folder)).into()));
    }
    for item in inside {
        tree.insert(item.source.strip_prefix(root).unwrap_or(&item.source), item.entry.clone());
    }
    let left_out: BTreeSet<&Path> = listed.left_out.iter().map(PathBuf::as_path).collect();
    for file in &listed.included {
        let is_missing = matches!(tree.get(file), None | Some(Entry::Shared(_)));
        if is_missing
            && file.ancestors().any(|path| left_out.contains(path))
            && let Some((entry, _)) = Scan::new(root).run(&root.join(file))
        {
            tree.insert(file, entry);
        }
    }
    tree
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(name: &str, kind: Kind, megabytes: u64) -> Item {
        let entry = Entry::Folder(Arc::default());
        Item { source: name.into(), kind, entry, emptied: false, bytes: megabytes << 20 }
    }

    #[test]
    fn small_files_and_dependencies_are_copied_before_builds_and_data() {
        let mut items = [
            item("data", Kind::Other, 30),
            item("target", Kind::Build, 50),
            item("node_modules", Kind::Dependencies, 80),
            item("config", Kind::Other, 1),
        ];
        keep_within(100 << 20, items.iter_mut().collect());
        let treatment = |item: &Item| (item.emptied, matches!(item.entry, Entry::Shared(_)));
        assert_eq!(
            items.each_ref().map(treatment),
            [(false, true), (true, false), (false, false), (false, false)]
        );
    }
}
