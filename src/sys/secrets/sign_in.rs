//! Which files of another program's sign-in may hold its tokens.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

/// Of the files in which agents keep tokens and settings. Their databases and logs have others.
const EXTENSIONS: [&str; 7] = ["env", "json", "jsonc", "toml", "txt", "yaml", "yml"];

/// A file or subfolder with one of these in its name is for credentials.
const CREDENTIAL_WORDS: [&str; 7] = ["account", "auth", "cred", "key", "login", "secret", "token"];

/// How many names of one sign-in are looked at, nearest to its top first.
const SEARCH_LIMIT: usize = 10_000;

/// How many of the other settings are taken. Reading all of an agent's transcripts would delay each start.
const OTHERS_LIMIT: usize = 500;

#[derive(Default)]
pub struct SignInFiles {
    /// Any random string in these is a secret: the files at the top, and those that are named for credentials.
    pub credentials: Vec<PathBuf>,
    /// The other settings in subfolders. Agents keep their transcripts there too, which are full of harmless ids.
    pub others: Vec<PathBuf>,
}

/// `top` is a file or a folder, and need not exist. Subfolders with a `skipped` name are not entered.
pub fn files(top: &Path, skipped: &[&str]) -> SignInFiles {
    let mut found = SignInFiles::default();
    if !top.is_dir() {
        found.credentials.push(top.into());
    }
    let mut folders = VecDeque::from([top.to_owned()]);
    let mut left = SEARCH_LIMIT;
    while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(left) {
            left -= 1;
            let path = entry.path();
            let is_settings = path.extension().map(|ending| EXTENSIONS.iter().any(|known| ending == *known));
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend((!skipped.iter().any(|name| path.ends_with(name))).then_some(path));
            } else if is_settings != Some(false) && (folder == top || is_named_for_credentials(&path, top)) {
                found.credentials.push(path);
            } else if is_settings == Some(true) && found.others.len() < OTHERS_LIMIT {
                found.others.push(path);
            }
        }
    }
    found
}

fn is_named_for_credentials(file: &Path, top: &Path) -> bool {
    let inside = file.strip_prefix(top).unwrap_or(file).to_string_lossy().to_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| inside.contains(word))
}
