//! From an entry of the settings to what is started or connected to. This fills in `${…}` and finds the program.

use super::env_file;
use super::logins::Login;
use crate::config::mcp::{OAuth, Server, Transport};
use crate::process::Command;
use crate::protocol::Problem;
use crate::sys::{Env, Secrets};
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub enum Launch {
    Program(Command),
    Remote(Box<Remote>),
}

pub struct Remote {
    pub url: Url,
    pub headers: HashMap<HeaderName, HeaderValue>,
    /// `None` leaves it to be found out.
    pub transport: Option<Transport>,
    pub login: Login,
    pub oauth: OAuth,
}

impl Remote {
    /// The entry gives a token itself, so no login is used.
    pub fn has_own_token(&self) -> bool {
        self.headers.contains_key(&AUTHORIZATION)
    }
}

pub fn is_per_workspace(entry: &Server) -> bool {
    let values = entry.env.values().chain(entry.headers.values());
    let mut texts =
        [&entry.command, &entry.cwd, &entry.url].into_iter().flatten().chain(&entry.args).chain(values);
    texts.any(|text| text.contains("${workspace}") || text.contains("${workspaceFolder}"))
}

pub struct Variables<'a> {
    pub env: &'a Env,
    pub workspace: &'a Path,
    /// Learns the keys and tokens that are filled in.
    pub secrets: &'a Secrets,
    pub logins: &'a Path,
}

impl Variables<'_> {
    /// Fills in `${NAME}` and `${NAME:-default}`. Other uses of `$` are left for a shell.
    pub fn fill(&self, text: &str) -> Result<String, Problem> {
        let text = with_dollars(text);
        let mut pieces = text.split("${");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let value = match piece.split_once('}') {
                Some((inside, rest)) => self.value(inside)?.map(|value| value + rest),
                None => None,
            };
            filled += &value.unwrap_or_else(|| format!("${{{piece}"));
        }
        Ok(filled)
    }

    fn value(&self, inside: &str) -> Result<Option<String>, Problem> {
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, or)| (name, Some(or)));
        let name = match name {
            "workspace" | "workspaceFolder" => return Ok(Some(self.workspace.to_string_lossy().into())),
            "userHome" => "HOME",
            _ if name.starts_with("input:") => {
                let what = format!("`${{{name}}}` is a question that only an editor asks.");
                return Err(Problem::new(
                    what,
                    "Put the value in an environment variable, and write ${ITS_NAME}.",
                ));
            }
            _ => name,
        };
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            return Ok(None);
        }
        let value = self.env.get(name).or(default).ok_or_else(|| {
            Problem::new(
                format!("the variable {name} is not set."),
                format!("Set it, or give a default in the entry: ${{{name}:-default}}."),
            )
        })?;
        self.register_secret(name, value);
        Ok(Some(value.into()))
    }

    /// Learns what would be a secret in any variable, and also a shorter value whose name plainly calls it one.
    fn register_secret(&self, name: &str, value: &str) {
        let is_secret_word = |word: &str| {
            ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PAT", "AUTHORIZATION"].contains(&word)
        };
        let value = value.trim().trim_start_matches("Bearer ");
        if value.len() >= 8 && name.to_uppercase().rsplit(['_', '-']).next().is_some_and(is_secret_word) {
            self.secrets.add(name, value);
        }
        self.secrets.add_from(&Env::default().with(name, value));
    }

    fn path(&self, text: &str) -> Result<PathBuf, Problem> {
        let text = text.strip_prefix("~/").map_or_else(|| text.into(), |rest| format!("${{HOME}}/{rest}"));
        self.fill(&text).map(PathBuf::from)
    }

    /// `inherited` is the environment of a run's children.
    pub fn launch(&self, entry: &Server, inherited: &Env) -> Result<Launch, Problem> {
        let Some(command) = entry.command.as_deref().filter(|command| !command.trim().is_empty()) else {
            return self.remote(entry).map(|remote| Launch::Remote(remote.into()));
        };
        let mut env = inherited.clone();
        if let Some(file) = &entry.env_file {
            for (name, value) in env_file::read(&self.workspace.join(self.path(file)?))? {
                self.register_secret(&name, &value);
                env = env.with(name, value);
            }
        }
        for (name, value) in &entry.env {
            let value = self.fill(value)?;
            self.register_secret(name, &value);
            env = env.with(name, value);
        }
        let cwd = match &entry.cwd {
            Some(cwd) => self.workspace.join(self.path(cwd)?),
            None => self.workspace.into(),
        };
        if !cwd.is_dir() {
            return Err(Problem::new(
                format!("{} is not a folder.", cwd.display()),
                "Correct the entry's `cwd`.",
            ));
        }
        let program = locate(&self.path(command)?, &cwd, &env)?;
        let args = entry.args.iter().map(|arg| self.fill(arg)).collect::<Result<Vec<_>, _>>()?;
        Ok(Launch::Program(Command { stdin: true, ..Command::new(program, &cwd, &env).args(args) }))
    }

    pub fn remote(&self, entry: &Server) -> Result<Remote, Problem> {
        let written = entry.url.as_deref().unwrap_or_default();
        let url =
            Url::parse(&self.fill(written)?).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            Problem::new(
                format!("`{written}` is not a web address."),
                "Start its `url` with http:// or https://.",
            )
        })?;
        let bearer =
            entry.token_env.iter().map(|name| (AUTHORIZATION.as_str(), format!("Bearer ${{{name}}}")));
        let mut headers = HashMap::new();
        for (name, value) in entry.headers.iter().map(|(name, value)| (&**name, value.clone())).chain(bearer)
        {
            let value = self.fill(&value)?;
            self.register_secret(name, &value);
            let (Ok(header), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value.trim()))
            else {
                let what = format!("the header `{name}` cannot be sent.");
                return Err(Problem::new(what, "Use a name without spaces and a value on one line."));
            };
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        let mut oauth = entry.oauth.clone();
        for text in [&mut oauth.client_id, &mut oauth.client_secret].into_iter().flatten() {
            *text = self.fill(text)?;
        }
        let login = Login::new(self.logins, &url, self.secrets);
        Ok(Remote { url, headers, transport: entry.transport, login, oauth })
    }
}

/// Turns opencode's `{env:NAME}` into `${env:NAME}`.
fn with_dollars(text: &str) -> String {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let mut pieces = text.split("{env:");
    let mut changed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if !changed.ends_with('$') && piece.split_once('}').is_some_and(|(name, _)| is_name(name)) {
            changed.push('$');
        }
        changed.extend(["{env:", piece]);
    }
    changed
}

/// Finds the program as a shell would.
fn locate(command: &Path, cwd: &Path, env: &Env) -> Result<PathBuf, Problem> {
    let is_path = command.components().count() > 1;
    let found =
        if is_path { env.program_at(cwd.join(command)) } else { env.which(&command.to_string_lossy()) };
    found.ok_or_else(|| {
        let shown = command.display().to_string();
        let place = if is_path { "was not found" } else { "is not on the PATH" };
        let fix = if shown.contains(' ') {
            "`command` is the program alone: put its arguments in `args`."
        } else {
            "Install it, or give its full path as `command`."
        };
        Problem::new(format!("`{shown}` {place}."), fix)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    fn fill(text: &str) -> Result<String, String> {
        let env = [("A", "1"), ("LOOP", "${A}")].into_iter().collect();
        let variables = Variables {
            env: &env,
            workspace: Path::new("/w"),
            secrets: &Secrets::default(),
            logins: Path::new(""),
        };
        variables.fill(text).map_err(|problem| problem.what)
    }

    #[test]
    fn variables_are_filled_once() {
        assert_eq!(fill("${A}${env:A} ${B:-x} ${B:-}${workspace} ${LOOP}").unwrap(), "11 x /w ${A}");
        assert_eq!(fill("$A ${1} ${A%x} ${").unwrap(), "$A ${1} ${A%x} ${");
        assert_eq!(fill("{env:A} {env:process.env}").unwrap(), "1 {env:process.env}");
        assert_eq!(fill("${B}").unwrap_err(), "the variable B is not set.");
    }

    #[test]
    fn a_servers_secrets_are_known_by_their_shape_too() {
        let secrets = Secrets::default();
        let here = Path::new("");
        let variables = Variables { env: &Env::default(), workspace: here, secrets: &secrets, logins: here };
        variables.register_secret("DATABASE_URI", "postgres://ada:k7Hq2mXw91Lp@db/shop");
        variables.register_secret("API_KEY_PROD", "4fA9qZ7xLm2Rv8Kp");
        assert_eq!(
            secrets.mask("k7Hq2mXw91Lp 4fA9qZ7xLm2Rv8Kp"),
            "{{secret:DATABASE_URI}} {{secret:API_KEY_PROD}}"
        );
    }

    #[test]
    fn npx_is_found_where_only_npx_cmd_exists() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("npx.cmd"), "").unwrap();
        let env = Env::default().with("PATH", folder.path());
        assert_eq!(locate(Path::new("npx"), folder.path(), &env).is_ok(), cfg!(windows));
        let found = locate(Path::new("npx"), folder.path(), &env.with("PATHEXT", ".EXE;.CMD"));
        assert_eq!(found.unwrap(), folder.path().join("npx.cmd"));
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn text_that_names_no_variable_is_unchanged(text in "[${}1:é -]{0,12}") {
            prop_assert_eq!(fill(&text).unwrap(), text);
        }
    }
}
