//! The variables that an agent's sandboxed commands do not get, and what to say when one may have been missed.

use super::Sandbox;
use crate::protocol::Scope;
use crate::sys::Env;

/// What a program says when it lacks a credential, in lower case. A single word would also match a test's source.
const NO_CREDENTIAL: &[&str] = &[
    "401 unauthorized",
    "403 forbidden",
    "access denied for",
    "auth login",
    "authentication failed",
    "authentication required",
    "bad credentials",
    "code e401",
    "code eneedauth",
    "could not read username",
    "http 401",
    "http error 401",
    "invalid api key",
    "missing api key",
    "no password supplied",
    "not logged in",
    "returned error: 401",
    "returned error: 403",
    "unable to locate credentials",
];

/// The same when it lacks its URL or proxy, and has tried the default address.
const NO_CONNECTION: &[&str] = &[
    "connection refused",
    "could not connect",
    "could not resolve host",
    "econnrefused",
    "failed to connect",
];

/// The most names in one hint.
const HINT_LIMIT: usize = 10;

/// The names of the variables that look like secrets and that `permissions.pass_env` does not name. What the
/// user typed, such as a `--check`, keeps them all.
fn withheld(scope: &Scope) -> Vec<&str> {
    if scope.typed || !Sandbox::confines(scope) {
        return Vec::new();
    }
    let secret = scope.env.secret_names().iter().map(String::as_str);
    secret.filter(|name| !scope.run.permissions.passes(name)).collect()
}

/// `env` less what is withheld from the scope's commands.
pub(super) fn without_secrets(scope: &Scope, env: Env) -> Env {
    withheld(scope).into_iter().fold(env, |env, name| {
        // Git refuses to start if it is promised more settings than it finds.
        let is_gits = name.starts_with("GIT_CONFIG_KEY_") || name.starts_with("GIT_CONFIG_VALUE_");
        if is_gits { env.without("GIT_CONFIG_COUNT") } else { env }.without(name)
    })
}

/// A line for the model, if a command that has run may have missed a withheld variable. If a failure names
/// the variable, the user is warned too, since only they can pass it.
pub fn withheld_hint(scope: &Scope, line: &str, output: &str, failed: bool) -> Option<String> {
    let withheld = withheld(scope);
    let named = named(&withheld, line, output, failed);
    let list = |names: &[&str]| names[..names.len().min(HINT_LIMIT)].join(", ");
    let names = if failed && named.is_empty() { list(&suspects(&withheld, output)) } else { list(&named) };
    if failed && !named.is_empty() {
        scope.warn(format!(
            "A command may have failed for lack of {names}. Agents' commands get no variable that looks like a \
             secret. To pass it, add `permissions: {{pass_env: [{names}]}}` to your settings."
        ));
    }
    (!names.is_empty()).then(|| scope.run.prompts.fill("withheld-variables", &[("names", &names)]))
}

/// Those that the line uses, or that a failed line or its output names.
fn named<'a>(withheld: &[&'a str], line: &str, output: &str, failed: bool) -> Vec<&'a str> {
    let has_word = |text: &str, name: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
    };
    let is_named = |name: &&str| match failed {
        true => has_word(line, name) || has_word(output, name),
        false => line.contains(&format!("${name}")) || line.contains(&format!("${{{name}")),
    };
    withheld.iter().copied().filter(is_named).collect()
}

/// Those whose lack would explain a failure that names none.
fn suspects<'a>(withheld: &[&'a str], output: &str) -> Vec<&'a str> {
    let output = output.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.contains(phrase));
    let lacks_credential = says(NO_CREDENTIAL);
    let cannot_connect = says(NO_CONNECTION);
    let is_address =
        |name: &str| ["_URL", "_URI", "_PROXY"].iter().any(|end| name.to_uppercase().ends_with(end));
    withheld.iter().copied().filter(|name| lacks_credential || (cannot_connect && is_address(name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITHHELD: &[&str] = &["DATABASE_URL", "GH_PAT"];

    #[test]
    fn a_variable_is_named_by_a_failure_or_by_its_use() {
        assert_eq!(named(WITHHELD, "pytest", "KeyError: 'GH_PAT'", true), ["GH_PAT"]);
        assert_eq!(named(WITHHELD, "echo $GH_PAT", "", false), ["GH_PAT"]);
        assert!(named(WITHHELD, "grep -r GH_PAT .", "a.py: GH_PAT", false).is_empty());
    }

    #[test]
    fn only_a_whole_phrase_casts_suspicion() {
        assert_eq!(suspects(WITHHELD, "HTTP 401"), WITHHELD);
        assert_eq!(suspects(WITHHELD, "could not connect to server"), ["DATABASE_URL"]);
        assert!(suspects(WITHHELD, "password = connect(); assert 401 == 200").is_empty());
    }
}
