//! Making a folder hold what a listing says, by copying only what differs from the last time.

use super::listing::{Entry, Folder, Stamp};
use crate::sys::{Relocation, disk};
use crate::workspace::{At, Error, gone};
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use tokio_util::sync::CancellationToken;

/// A file up to this size is read in one piece. Of a larger one, this much tells whether it is text.
const HEAD: u64 = 64 << 10;

/// A larger file is copied as it is, whatever it names.
const TEXT_LIMIT: u64 = 10 << 20;

/// What was copied into a folder, and from what.
#[derive(Default)]
pub struct Copies {
    entries: HashMap<OsString, Copied>,
    /// The listing that the folder holds in full, and the folder's stamp, which changes with any name in it.
    whole: Option<(Arc<Folder>, Stamp)>,
}

enum Copied {
    File { source: Stamp, target: Stamp },
    Folder(Copies),
}

impl Copies {
    /// For a folder whose listing is `target`, and which is known to equal `source`.
    pub fn of_equal(source: &Folder, target: &Folder) -> Self {
        let pair = |(name, entry): (&OsString, &Entry)| {
            let copied = match (entry, target.entries.get(name)?) {
                (Entry::File(source), Entry::File(target)) => {
                    Copied::File { source: *source, target: *target }
                }
                (Entry::Folder(source), Entry::Folder(target)) => {
                    Copied::Folder(Self::of_equal(source, target))
                }
                _ => return None,
            };
            Some((name.clone(), copied))
        };
        Self { entries: source.entries.iter().filter_map(pair).collect(), whole: None }
    }

    /// Notes that the folder now holds `wanted`, unless that has an entry whose change no stamp would show.
    fn mark_whole(&mut self, wanted: &Arc<Folder>, folder: &Path) {
        let is_stamped = |(name, entry): (&OsString, &Entry)| match entry {
            Entry::Link(target) => target.is_relative(),
            _ => self.entries.contains_key(name),
        };
        let can_be_reused =
            wanted.watch.is_some() && !wanted.partial && wanted.entries.iter().all(is_stamped);
        self.whole =
            can_be_reused.then(|| backdate(folder).ok()).flatten().map(|stamp| (wanted.clone(), stamp));
    }

    /// Whether the folder and its own files are as [`Self::mark_whole`] found them. This lists nothing.
    fn is_whole(&self, wanted: &Arc<Folder>, folder: &Path, present: &Metadata) -> bool {
        let files = self.entries.iter().filter_map(|(name, copied)| match copied {
            Copied::File { target, .. } => Some((name, *target)),
            Copied::Folder(_) => None,
        });
        self.whole
            .as_ref()
            .is_some_and(|(held, stamp)| Arc::ptr_eq(held, wanted) && *stamp == Stamp::of(present))
            && Stamp::all_hold(folder, files)
    }
}

pub struct Mirror<'a> {
    pub relocation: &'a Relocation,
    /// No copy is given a later time than this.
    pub latest: Option<SystemTime>,
    pub cancel: &'a CancellationToken,
}

impl Mirror<'_> {
    /// Follows no link in `target`, where a command may have left any.
    pub fn sync(&self, wanted: &Folder, target: &Path, copies: &mut Copies) -> Result<(), Error> {
        let present = target.symlink_metadata().ok();
        self.folder(wanted, target, present, copies)
    }

    fn folder(
        &self,
        wanted: &Folder,
        target: &Path,
        present: Option<Metadata>,
        copies: &mut Copies,
    ) -> Result<(), Error> {
        let mut found: HashMap<OsString, fs::DirEntry> = HashMap::new();
        if present.as_ref().is_some_and(Metadata::is_dir) {
            found.extend(fs::read_dir(target).at(target)?.flatten().map(|entry| (entry.file_name(), entry)));
        } else {
            present.map_or(Ok(()), |_| remove(target)).and_then(|()| fs::create_dir(target)).at(target)?;
        }
        let work: Vec<_> = wanted
            .entries
            .iter()
            .map(|(name, entry)| (name, entry, found.remove(name), copies.entries.remove(name)))
            .collect();
        if !wanted.partial {
            found.values().try_for_each(|extra| remove(&extra.path()).at(&extra.path()))?;
        }
        let work = work.into_par_iter().map(|(name, entry, found, before)| {
            (name, entry, found.and_then(|found| found.metadata().ok()), before)
        });
        self.entries(work, &wanted.source, target, copies)
    }

    fn subfolders(&self, wanted: &Folder, target: &Path, copies: &mut Copies) -> Result<(), Error> {
        let folders = wanted.entries.iter().filter(|(_, entry)| matches!(entry, Entry::Folder(_)));
        let work: Vec<_> = folders.map(|(name, entry)| (name, entry, copies.entries.remove(name))).collect();
        let work = work
            .into_par_iter()
            .map(|(name, entry, before)| (name, entry, target.join(name).symlink_metadata().ok(), before));
        self.entries(work, &wanted.source, target, copies)
    }

    /// Each piece of `work` is a name, what is wanted there, what is there, and what was copied there before.
    fn entries<'e>(
        &self,
        work: impl ParallelIterator<Item = (&'e OsString, &'e Entry, Option<Metadata>, Option<Copied>)>,
        source: &Path,
        target: &Path,
        copies: &mut Copies,
    ) -> Result<(), Error> {
        let done = work.map(|(name, entry, present, before)| {
            let copied = self.entry(entry, source, target, name, present, before)?;
            Ok(copied.map(|copied| (name.clone(), copied)))
        });
        copies.entries.extend(done.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten());
        Ok(())
    }

    fn entry(
        &self,
        wanted: &Entry,
        source_folder: &Path,
        target_folder: &Path,
        name: &OsString,
        present: Option<Metadata>,
        before: Option<Copied>,
    ) -> Result<Option<Copied>, Error> {
        if let (Entry::File(stamp), Some(Copied::File { source, target })) = (wanted, &before)
            && stamp == source
            && present.as_ref().is_some_and(|present| Stamp::of(present) == *target)
        {
            return Ok(before);
        }
        let target = target_folder.join(name);
        if self.cancel.is_cancelled() {
            return Err(io::Error::from(io::ErrorKind::Interrupted)).at(&target);
        }
        let clear = || present.as_ref().map_or(Ok(()), |_| remove(&target));
        let link = |to: &Path| match present.as_ref().and_then(|_| target.read_link().ok()) {
            Some(now) if now == to => Ok(None),
            _ => clear().and_then(|()| disk::symlink(to, &target)).map(|()| None),
        };
        match wanted {
            Entry::Folder(folder) => {
                let mut copies =
                    if let Some(Copied::Folder(copies)) = before { copies } else { Copies::default() };
                if present.as_ref().is_some_and(|present| copies.is_whole(folder, &target, present)) {
                    self.subfolders(folder, &target, &mut copies)?;
                } else {
                    self.folder(folder, &target, present, &mut copies)?;
                    copies.mark_whole(folder, &target);
                }
                return Ok(Some(Copied::Folder(copies)));
            }
            Entry::File(stamp) => clear().and_then(|()| {
                let copy = self.copy(&source_folder.join(name), &target)?;
                Ok(copy.map(|target| Copied::File { source: *stamp, target }))
            }),
            Entry::Link(to) => link(self.relocation.path(to).as_deref().unwrap_or(to)),
            Entry::Shared(original) => link(original),
            Entry::Text(text) => clear().and_then(|()| fs::write(&target, &**text)).map(|()| None),
        }
        .at(&target)
    }

    fn relocated<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let header = text.strip_prefix(b"#!").and_then(|rest| rest.split(u8::is_ascii_whitespace).next());
        let interpreter = header.unwrap_or_default();
        let moved = self.relocation.bytes(interpreter);
        if !moved.contains(&b' ') {
            return self.relocation.bytes(text);
        }
        // The system ends the name of a script's interpreter at a space, and `env -S` does not.
        let rest = self.relocation.bytes(&text[2 + interpreter.len()..]);
        [&b"#!/usr/bin/env -S \""[..], &moved, b"\"", &rest].concat().into()
    }

    /// Never a hard link, through which a write would reach the original. `None` if the original has gone
    /// since it was listed, or may not be read.
    fn copy(&self, source: &Path, target: &Path) -> io::Result<Option<Stamp>> {
        let Ok(original) = disk::open_plain(source) else { return Ok(None) };
        let about = original.metadata()?;
        let mut time = about.modified()?;
        let mut content = Vec::with_capacity(about.len().min(HEAD) as usize + 1);
        (&original).take(HEAD).read_to_end(&mut content)?;
        let is_text = about.len() <= TEXT_LIMIT && memchr::memchr(0, &content).is_none();
        if is_text && about.len() > HEAD {
            (&original).read_to_end(&mut content)?;
        }
        let content = if is_text { self.relocated(&content) } else { Cow::Borrowed(&content[..]) };
        let is_rewritten = matches!(content, Cow::Owned(_));
        let copy = if is_rewritten || about.len() <= HEAD {
            let mut copy = disk::with_mode(disk::mode(&about)).write(true).create_new(true).open(target)?;
            copy.write_all(&content)?;
            copy
        } else {
            // This makes a reflink where the disk has them.
            fs::copy(source, target)?;
            File::options().read(true).write(cfg!(windows)).open(target)?
        };
        // Python takes its cached bytecode for a source of the same size and second.
        if is_rewritten && target.extension().is_some_and(|extension| extension == "py") {
            time = SystemTime::UNIX_EPOCH;
        }
        copy.set_modified(self.latest.map_or(time, |latest| time.min(latest)))?;
        Ok(Some(Stamp::of(&copy.metadata()?)))
    }
}

/// Makes sure that a change to the folder changes its time, however soon it comes, and returns its stamp.
fn backdate(folder: &Path) -> io::Result<Stamp> {
    let folder = File::open(folder)?;
    let latest = SystemTime::now() - disk::TIME_STEP;
    if folder.metadata()?.modified()? > latest {
        folder.set_modified(latest)?;
    }
    Ok(Stamp::of(&folder.metadata()?))
}

/// Deletes whatever is there, and follows no link. Some tools, Go among them, leave folders that may not be written to.
pub fn remove(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata().is_ok_and(|about| about.is_dir()) {
        return gone(fs::remove_file(path));
    }
    gone(fs::remove_dir_all(path)).or_else(|_| {
        for found in ignore::WalkBuilder::new(path).standard_filters(false).build().flatten() {
            if found.file_type().is_some_and(|kind| kind.is_dir()) {
                disk::set_mode(found.path(), 0o700)?;
            }
        }
        fs::remove_dir_all(path)
    })
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::super::listing::Scan;
    use super::super::watch::Watcher;
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    fn contents(top: &Path) -> BTreeMap<String, String> {
        let describe = |found: ignore::DirEntry| {
            let path = found.path();
            let content = match path.read_link() {
                Ok(target) => format!("link to {}", target.display()),
                Err(_) => fs::read_to_string(path).unwrap_or("folder".into()),
            };
            (path.strip_prefix(top).unwrap().display().to_string(), content)
        };
        ignore::WalkBuilder::new(top).standard_filters(false).build().flatten().map(describe).collect()
    }

    fn change(top: &Path, path: &str, how: u8, bystander: &Path) {
        let path = top.join(path);
        if path.ancestors().skip(1).any(Path::is_symlink)
            || fs::create_dir_all(path.parent().unwrap()).is_err()
        {
            return;
        }
        if how != 0 || !path.is_file() || path.is_symlink() {
            remove(&path).unwrap();
        }
        match how {
            0 | 1 => fs::write(&path, fastrand::u64(..).to_string()).unwrap(),
            2 => disk::symlink(bystander, &path).unwrap(),
            3 => fs::create_dir(&path).unwrap(),
            4 => drop(fs::rename(top.join("a"), &path)),
            _ => {}
        }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        /// Each step changes a path on one side, and perhaps syncs.
        #[test]
        fn after_any_changes_a_sync_makes_both_sides_equal(
            steps in prop::collection::vec((any::<bool>(), "[ab](/[ab]){0,2}", 0u8..6, any::<bool>()), 1..25),
        ) {
            let scratch = tempfile::tempdir().unwrap();
            let [source, target, bystander] = ["source", "target", "bystander"].map(|name| scratch.path().join(name));
            [&source, &target, &bystander].iter().for_each(|folder| fs::create_dir(folder).unwrap());
            fs::write(bystander.join("a"), "kept").unwrap();
            let untouched = contents(&bystander);
            let watcher = Watcher::default();
            let cancel = CancellationToken::new();
            let mirror = Mirror { relocation: &Relocation::default(), latest: None, cancel: &cancel };
            let mut earlier = None;
            let mut copies = Copies::default();
            for (in_source, path, how, syncs) in steps {
                change(if in_source { &source } else { &target }, &path, how, &bystander);
                if syncs {
                    let (entry, bytes) = Scan::new(&source).watching(&watcher, earlier.as_ref()).run(&source).unwrap();
                    prop_assert_eq!(bytes, Scan::new(&source).run(&source).unwrap().1);
                    let Entry::Folder(listing) = earlier.insert(entry) else { unreachable!() };
                    mirror.sync(listing, &target, &mut copies).unwrap();
                    prop_assert_eq!(contents(&target), contents(&source));
                }
            }
            prop_assert_eq!(contents(&bystander), untouched);
        }
    }
}
