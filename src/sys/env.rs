//! A copy of the process environment, handed down so that no layer reads the real one.

use super::secrets::shapes::is_secret_variable;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// The endings in `PATHEXT` that can be started with no shell.
const STARTABLE: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];

/// Cheap to clone. It has no `Debug`, because it may hold keys.
#[derive(Clone, Default)]
pub struct Env(Arc<Variables>);

#[derive(Clone, Default)]
struct Variables {
    values: BTreeMap<OsString, OsString>,
    /// Every command needs them, and they take a while to tell.
    secret_names: OnceLock<Vec<String>>,
}

impl Env {
    /// The variable's value, if it is set and not empty. On Windows, `HOME` and `TMPDIR` fall back on
    /// the system's own names for them, and `PATHEXT`, which MCP clients often leave out, on its usual value.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.0.values.get(self.spelt(name.as_ref())).and_then(|value| value.to_str());
        value.filter(|value| !value.is_empty()).or_else(|| match name {
            "HOME" if cfg!(windows) => self.get("USERPROFILE"),
            "TMPDIR" if cfg!(windows) => self.get("TEMP"),
            "PATHEXT" if cfg!(windows) => Some(".COM;.EXE;.BAT;.CMD"),
            _ => None,
        })
    }

    pub fn with(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let name = name.into();
        let name = if cfg!(windows) { self.spelt(&name).into() } else { name };
        self.values_mut().insert(name, value.into());
        self
    }

    pub fn without(mut self, name: impl AsRef<OsStr>) -> Self {
        let name = self.spelt(name.as_ref()).to_owned();
        self.values_mut().remove(&name);
        self
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.values.iter()
    }

    /// The names of the variables that look like secrets.
    pub fn secret_names(&self) -> &[String] {
        self.0.secret_names.get_or_init(|| {
            let variables =
                self.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_string_lossy())));
            variables
                .filter(|(name, value)| is_secret_variable(name, value))
                .map(|(name, _)| name.into())
                .collect()
        })
    }

    fn values_mut(&mut self) -> &mut BTreeMap<OsString, OsString> {
        let variables = Arc::make_mut(&mut self.0);
        variables.secret_names.take();
        &mut variables.values
    }

    /// Where a program is on this environment's `PATH`.
    pub fn which(&self, program: &str) -> Option<PathBuf> {
        std::env::split_paths(self.0.values.get(self.spelt("PATH".as_ref()))?)
            .map(|folder| folder.join(program))
            .filter(|path| path.is_absolute())
            .find_map(|path| self.program_at(path))
    }

    /// The file that a shell would start for this path. On Windows `PATHEXT` makes `npx` mean `npx.cmd`,
    /// and comes first, since the `npx` beside it is a Unix script.
    pub fn program_at(&self, path: PathBuf) -> Option<PathBuf> {
        let endings = self.get("PATHEXT").into_iter().flat_map(|endings| endings.split(';'));
        let mut endings =
            endings.map(str::to_lowercase).filter(|ending| STARTABLE.contains(&ending.as_str()));
        let ended =
            |ending: String| Some(path.with_added_extension(&ending[1..])).filter(|path| path.is_file());
        endings.find_map(ended).or_else(|| path.is_file().then_some(path))
    }

    /// The name as this environment has it. Windows has `Path` for `PATH`.
    fn spelt<'a>(&'a self, name: &'a OsStr) -> &'a OsStr {
        let known =
            cfg!(windows).then(|| self.0.values.keys().find(|known| known.eq_ignore_ascii_case(name)));
        known.flatten().map_or(name, OsString::as_os_str)
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Env {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let values = pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self(Arc::new(Variables { values, secret_names: OnceLock::new() }))
    }
}
