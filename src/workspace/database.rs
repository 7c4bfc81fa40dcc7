//! Reading and writing git's objects in this process, which costs a small part of starting git.

use super::{At, Error};
use crate::sys::disk;
use gix_index::hash::{Kind as HashKind, ObjectId, oid};
use gix_object::{Data, Exists, Find, FindHeader, Kind, Write};
use gix_odb::loose;
use gix_odb::store::init::Options;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

/// The objects of snapshots and of the user's history.
pub struct Database {
    pub hash: HashKind,
    /// In the order of their folders.
    stores: Vec<gix_odb::Handle>,
    /// Where new objects go.
    own: PathBuf,
}

impl Database {
    /// New objects go to the first of the folders.
    pub fn open(folders: &[PathBuf], hash: HashKind) -> Result<Self, Error> {
        let open = |folder: &PathBuf| {
            let options = Options { current_dir: Some(folder.clone()), ..Options::default() };
            gix_odb::at_opts(folder, hash, None, options).at(folder)
        };
        // A run may have deleted the user's repository.
        let stores = folders.iter().filter(|folder| folder.is_dir()).map(open).collect::<Result<_, _>>()?;
        Ok(Self { hash, stores, own: folders[0].clone() })
    }

    /// The size of an object. A partial clone lacks some.
    pub fn size_of(&self, id: &oid) -> Option<u64> {
        self.stores.iter().find_map(|store| Some(store.try_header(id).ok()??.size))
    }

    /// Stores an object so that a power cut leaves it whole or absent: git takes any file of its name for it.
    pub fn write(&self, kind: Kind, content: &[u8]) -> Result<ObjectId, Error> {
        let id = gix_object::compute_hash(self.hash, kind, content).map_err(unreadable)?;
        let file = loose::Store::at(&self.own, self.hash).object_path(&id);
        // Pruning goes by an object's time, so that is renewed, as git does.
        let renew = |known: File| drop(known.set_modified(SystemTime::now()));
        if File::open(&file).map(renew).is_ok() {
            return Ok(id);
        }
        let scratch = tempfile::Builder::new().prefix("tmp_objdir-").tempdir_in(&self.own).at(&self.own)?;
        let drafts = loose::Store::at(scratch.path(), self.hash);
        drafts.write_buf_with_known_id(kind, content, id).map_err(std::io::Error::other).at(&self.own)?;
        let draft = drafts.object_path(&id);
        disk::sync_content(&draft).at(&draft)?;
        fs::create_dir_all(file.parent().unwrap_or(&file)).at(&file)?;
        fs::rename(&draft, &file).at(&file)?;
        Ok(id)
    }
}

impl Find for Database {
    fn try_find<'a>(&self, id: &oid, buffer: &'a mut Vec<u8>) -> gix_error::Result<Option<Data<'a>>> {
        // git knows the empty tree without storing it.
        if id.is_empty_tree() {
            buffer.clear();
            return Ok(Some(Data { kind: Kind::Tree, object_hash: self.hash, data: buffer }));
        }
        match self.stores.iter().find(|store| store.exists(id)) {
            Some(store) => store.try_find(id, buffer),
            None => Ok(None),
        }
    }
}

pub fn object_id(hex: &str) -> Result<ObjectId, Error> {
    ObjectId::from_hex(hex.as_bytes()).map_err(unreadable)
}

pub fn unreadable(error: impl Display) -> Error {
    Error::Objects(error.to_string())
}
