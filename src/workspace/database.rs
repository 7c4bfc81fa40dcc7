//! Reading and writing git's objects in this process, which costs a small part of starting git.

use super::{At, Error};
use crate::sys::disk;
use gix_index::hash::{Kind as HashKind, ObjectId, oid};
use gix_object::{Data, Exists, Find, FindHeader, Kind, Write};
use gix_odb::loose;
use gix_odb::store::init::Options;
use std::cell::OnceCell;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;
use tempfile::TempDir;

/// The objects of snapshots and of the user's history.
pub struct Database {
    pub hash: HashKind,
    folders: Vec<PathBuf>,
    size_limit: Option<usize>,
    /// The loose objects of the first folder. New ones go there, and most that are read are there.
    own: loose::Store,
    /// Of all the folders, opened when `own` lacks an object.
    stores: OnceCell<Vec<gix_odb::Handle>>,
    /// Holds a new object until it has reached the disk.
    drafts: OnceCell<TempDir>,
}

impl Database {
    /// Reading an object above the limit fails.
    pub fn new(folders: Vec<PathBuf>, hash: HashKind, size_limit: Option<usize>) -> Self {
        let options = loose::Options { alloc_limit_bytes: size_limit, ..Default::default() };
        let own = loose::Store::at_opts(&folders[0], hash, options);
        Self { hash, folders, size_limit, own, stores: OnceCell::new(), drafts: OnceCell::new() }
    }

    /// The size of an object. A partial clone lacks some.
    pub fn size_of(&self, id: &oid) -> Option<u64> {
        match self.own.try_header(id).ok()? {
            Some((size, _)) => Some(size),
            None => Some(self.store_with(id)?.try_header(id).ok()??.size),
        }
    }

    /// Stores an object so that a power cut leaves it whole or absent: git takes any file of its name for it.
    pub fn write(&self, kind: Kind, content: &[u8]) -> Result<ObjectId, Error> {
        let id = gix_object::compute_hash(self.hash, kind, content).map_err(unreadable)?;
        let file = self.own.object_path(&id);
        if let Ok(known) = File::open(&file) {
            // Pruning goes by an object's time, so that is renewed, as git does.
            drop(known.set_modified(SystemTime::now()));
            return Ok(id);
        }
        let drafts = loose::Store::at(self.drafts()?.path(), self.hash);
        drafts.write_buf_with_known_id(kind, content, id).map_err(std::io::Error::other).at(&file)?;
        let draft = drafts.object_path(&id);
        disk::sync_content(&draft).at(&draft)?;
        fs::create_dir_all(file.parent().unwrap_or(&file)).at(&file)?;
        fs::rename(&draft, &file).at(&file)?;
        Ok(id)
    }

    fn drafts(&self) -> Result<&TempDir, Error> {
        if let Some(drafts) = self.drafts.get() {
            return Ok(drafts);
        }
        let own = self.own.path();
        let drafts = tempfile::Builder::new().prefix("tmp_objdir-").tempdir_in(own).at(own)?;
        Ok(self.drafts.get_or_init(|| drafts))
    }

    fn store_with(&self, id: &oid) -> Option<&gix_odb::Handle> {
        let open = |folder: &PathBuf| {
            let current_dir = Some(folder.clone());
            let options = Options { current_dir, alloc_limit_bytes: self.size_limit, ..Options::default() };
            // A run may have deleted the user's repository.
            let mut store = gix_odb::at_opts(folder, self.hash, None, options).ok()?;
            // An object is missing from most of the stores, each of which would then look for new packs.
            store.refresh_never();
            Some(store)
        };
        let stores = self.stores.get_or_init(|| self.folders.iter().filter_map(open).collect());
        // The user's git may have packed it since the stores were opened.
        let has_now = |store: &&gix_odb::Handle| store.store().to_handle().exists(id);
        stores.iter().find(|store| store.exists(id)).or_else(|| stores.iter().find(has_now))
    }
}

impl Find for Database {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix_error::Result<Option<Data<'a>>> {
        // git knows the empty tree without storing it.
        if id.is_empty_tree() {
            buffer.clear();
            return Ok(Some(Data { kind: Kind::Tree, object_hash: self.hash, data: buffer }));
        }
        if self.own.contains(id) {
            return self.own.try_find(id, buffer);
        }
        self.store_with(id).map_or(Ok(None), |store| store.try_find(id, buffer))
    }
}

pub fn object_id(hex: &str) -> Result<ObjectId, Error> {
    ObjectId::from_hex(hex.as_bytes()).map_err(unreadable)
}

pub fn unreadable(error: impl Display) -> Error {
    Error::Objects(error.to_string())
}
