//! What a checkpoint knows of one path, and a change to that.

use super::Class;
use crate::sys::disk;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::Metadata;
use std::path::PathBuf;
use std::time::SystemTime;

/// A piece of a file in the store. Equal bytes have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChunkId(pub(super) i64);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    File {
        mode: u32,
        chunks: Vec<ChunkId>,
    },
    Link {
        target: Vec<u8>,
    },
    Folder {
        mode: u32,
    },
    /// One of git's refs, be it loose or packed.
    Ref {
        value: String,
    },
    /// Too large to keep, or unreadable. `identity` tells whether it is still the same one, wherever it is moved.
    Unkept {
        folder: bool,
        identity: String,
    },
}

/// Whose change it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Run,
    /// It was made between the run's calls.
    User,
    /// It was made between calls while something that the run started was running, so it only counts as the user's.
    Either,
    Undo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// From the top of the tree. Only the files of a git folder that lies elsewhere have absolute paths.
    #[serde(skip)]
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    pub class: Class,
    pub author: Author,
    /// An agent made the file on purpose, so it enters the diff even if git ignores it.
    pub deliberate: bool,
}

impl Author {
    pub fn is_user(self) -> bool {
        matches!(self, Self::User | Self::Either)
    }
}

impl Entry {
    pub(super) fn unkept(about: &Metadata) -> Self {
        let identity = if about.is_dir() {
            // A new folder often gets the inode of one that was just removed.
            let born = about.created().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
            format!("{} {}", disk::identity(about), born.unwrap_or_default().as_nanos())
        } else {
            content_stamp(about)
        };
        Self::Unkept { folder: about.is_dir(), identity }
    }

    pub(super) fn folder(about: &Metadata) -> Self {
        Self::Folder { mode: permissions(about) }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. } | Self::Unkept { folder: true, .. })
    }

    pub fn is_unkept(&self) -> bool {
        matches!(self, Self::Unkept { .. })
    }
}

impl Change {
    pub fn new(path: PathBuf, before: Option<Entry>, after: Option<Entry>, class: Class) -> Self {
        Self { path, before, after, class, author: Author::Run, deliberate: false }
    }

    /// Returns whether it had any of the entries that `replacements` has another for.
    pub(super) fn replace_entries(&mut self, replacements: &HashMap<Entry, Entry>) -> bool {
        let mut any = false;
        for entry in [&mut self.before, &mut self.after].into_iter().flatten() {
            if let Some(replacement) = replacements.get(entry) {
                entry.clone_from(replacement);
                any = true;
            }
        }
        any
    }
}

pub(super) fn permissions(about: &Metadata) -> u32 {
    disk::mode(about) & 0o7777
}

/// Differs once a file has been written, unless its time was then set back.
pub(super) fn content_stamp(about: &Metadata) -> String {
    let (seconds, nanos) = disk::written_at(about);
    format!("{} {} {seconds}.{nanos}", disk::identity(about), about.len())
}
