//! Where crewhand's files live, and reading and replacing the ones that users write.

use crate::protocol::yaml::parse_yaml;
use crate::protocol::{PROJECT_FLOWS, Problem};
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// The largest settings file, role, prompt, script or task.
pub const FILE_LIMIT: u64 = 1 << 20;
const SHORTEN: &str = "Shorten it. Long material belongs in a file that the agents can read.";

/// The most files under one `.crewhand/` or settings folder.
const FOLDER_LIMIT: usize = 1_000;

#[derive(Clone, Debug)]
pub struct Home {
    /// What the user writes: settings, roles, rules, trust.
    pub config: PathBuf,
    /// What crewhand writes: runs, worktrees, caches.
    pub data: PathBuf,
}

impl Home {
    pub fn settings_file(&self) -> PathBuf {
        self.config.join("config.yaml")
    }

    pub fn runs(&self) -> PathBuf {
        self.data.join("runs")
    }

    pub fn cache(&self) -> PathBuf {
        self.data.join("cache")
    }
}

#[derive(Clone)]
pub struct UserFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl UserFile {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        Self::read_up_to(path, FILE_LIMIT, SHORTEN)
    }

    /// `fix` says what to do with a file of over `limit` bytes.
    pub fn read_up_to(path: &Path, limit: u64, fix: &str) -> Result<Self, Problem> {
        let mut file = std::fs::File::open(path).map_err(|error| unreadable(path, &error))?;
        Self::bounded(path, &mut file, limit, fix)
    }

    /// `path` only names the source.
    pub fn read_from(path: &Path, mut source: impl Read) -> Result<Self, Problem> {
        Self::bounded(path, &mut source, FILE_LIMIT, SHORTEN)
    }

    fn bounded(path: &Path, source: &mut dyn Read, limit: u64, fix: &str) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        source.take(limit + 1).read_to_end(&mut bytes).map_err(|error| unreadable(path, &error))?;
        if bytes.len() as u64 > limit {
            return Err(Problem::new(
                format!("{} is over the limit of {} MB.", path.display(), limit >> 20),
                fix,
            ));
        }
        Ok(Self { path: path.into(), bytes })
    }

    /// Only a regular file counts, so that a pipe or a device under a well-known name stalls nothing.
    pub fn read_if_there(path: &Path) -> Result<Option<Self>, Problem> {
        path.is_file().then(|| Self::read(path)).transpose()
    }

    /// UTF-8, or what its byte order mark says, with `\n` for line ends.
    pub fn text(&self) -> Result<String, Problem> {
        match encoding_rs::UTF_8.decode(&self.bytes) {
            (text, _, false) => Ok(text.replace("\r\n", "\n")),
            _ => {
                Err(Problem::new(format!("{} is not UTF-8 text.", self.path.display()), "Save it as UTF-8."))
            }
        }
    }
}

pub fn read_text(path: &Path) -> Result<String, Problem> {
    UserFile::read(path)?.text()
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("Cannot read {}: {error}.", path.display()), "Check the path and its permissions.")
}

/// The bytes in a private file beside `path`, on the disk, for the caller to put in its place in one step.
pub fn stage(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Adds the files under `base/folder` to `files`, by their path from `base`. Flows are left out.
pub fn read_folder(base: &Path, folder: &str, files: &mut BTreeMap<String, UserFile>) -> Result<(), Problem> {
    let mut pending = vec![folder.to_owned()];
    for _ in 0..FOLDER_LIMIT {
        let Some(name) = pending.pop() else { return Ok(()) };
        let path = base.join(&name);
        if let Some(file) = UserFile::read_if_there(&path)? {
            files.insert(name, file);
        } else if path.is_dir() && name != PROJECT_FLOWS {
            let entries = std::fs::read_dir(&path).map_err(|error| unreadable(&path, &error))?;
            pending.extend(entries.flatten().map(|entry| format!("{name}/{}", entry.file_name().display())));
        }
    }
    let what = format!("{} holds over {FOLDER_LIMIT} files.", base.join(folder).display());
    Err(Problem::new(what, "Move what is not a role, a prompt, a tool or a skill elsewhere."))
}

/// Splits Markdown into its parsed front matter and its body.
pub fn front_matter<'a, T: DeserializeOwned + Default>(
    path: &Path,
    text: &'a str,
) -> Result<(T, &'a str), Problem> {
    let mut end = 0;
    let mut lines = text.split_inclusive('\n').map(|line| {
        end += line.len();
        (line.trim(), end - line.len(), end)
    });
    if lines.find(|(line, ..)| !line.is_empty()).is_none_or(|(line, ..)| line != "---") {
        return Ok((T::default(), text.trim()));
    }
    let (_, head, body) = lines.find(|(line, ..)| *line == "---").ok_or_else(|| {
        Problem::new(
            format!("{}: the front matter never ends.", path.display()),
            "Close it with a line of `---`.",
        )
    })?;
    Ok((parse_yaml(path, &text[..head])?, text[body..].trim()))
}
