//! Telling a secret from an ordinary setting, by its name and by the shape of its value.

/// A shorter value may be a stand-in such as "postgres", and masking it would garble ordinary text.
pub(super) const SHORTEST: usize = 12;

/// The same, for a variable's value that mixes letters and digits.
const SHORTEST_MIXED: usize = 8;

/// The same, for a segment of a URL's path.
const SHORTEST_SEGMENT: usize = 20;

/// A longer value is data, such as a certificate bundle, and is masked line by line or not at all.
const LONGEST: usize = 16 << 10;

/// A word of a name that ends in one of these names a secret, as `PGPASSWORD` does.
const SECRET_ENDINGS: &[&str] = &[
    "accesskey",
    "accountkey",
    "apikey",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "sshpass",
    "token",
];

/// These name a secret too, but also other things, as in `SORT_KEY`.
const AMBIGUOUS_WORDS: &[&str] = &[
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "creds",
    "jwt",
    "key",
    "keys",
    "pass",
    "pat",
    "pw",
    "pwd",
    "salt",
    "secrets",
];

/// Before `KEY`, these leave no doubt.
const KEY_KINDS: &[&str] = &["access", "api", "app", "encryption", "license", "master", "private", "signing"];

/// A name that ends in one of these is about a secret, as `TOKEN_URL` is, or is no secret though it looks random.
const SETTING_ENDINGS: &[&str] = &[
    "algorithm",
    "arn",
    "audience",
    "backend",
    "bucket",
    "cmd",
    "command",
    "commit",
    "digest",
    "dir",
    "domain",
    "email",
    "enabled",
    "endpoint",
    "expiry",
    "file",
    "header",
    "helper",
    "host",
    "id",
    "issuer",
    "length",
    "method",
    "mode",
    "name",
    "path",
    "port",
    "prefix",
    "provider",
    "region",
    "revision",
    "sha",
    "sock",
    "store",
    "tag",
    "timeout",
    "ttl",
    "type",
    "uri",
    "url",
    "user",
    "username",
    "version",
];

/// How the tokens of well-known services begin. `eyJ` begins a JSON Web Token.
const TOKEN_PREFIXES: &[&str] = &[
    "AGE-SECRET-KEY-",
    "AIza",
    "AKIA",
    "ASIA",
    "SG.",
    "dckr_pat_",
    "dop_v1_",
    "eyJ",
    "gho_",
    "ghp_",
    "ghr_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "gsk_",
    "hf_",
    "hvs.",
    "npm_",
    "pypi-",
    "rk_live_",
    "shpat_",
    "sk-",
    "sk_live_",
    "sk_test_",
    "whsec_",
    "xapp-",
    "xoxb-",
    "xoxp-",
    "ya29.",
];

const PLACEHOLDER_WORDS: &[&str] = &["change", "example", "placeholder", "replace", "xxxx", "your"];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Naming {
    /// It names a setting, such as `TOKEN_URL` or `CLIENT_ID`.
    Setting,
    Neutral,
    Ambiguous,
    Secret,
}

/// The words of `NPM_TOKEN`, `_authToken` or `http-basic.password`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        after_lower = letter.is_ascii_lowercase();
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn naming(name: &str) -> Naming {
    let words = words(name);
    let is_among = |list: &[&str], word: &String| list.contains(&word.as_str());
    let is_secret = |word: &String| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    let is_sure_key = |pair: &[String]| is_among(KEY_KINDS, &pair[0]) && pair[1] == "key";
    // Git passes the names of its settings in `GIT_CONFIG_KEY_0` and so on.
    if matches!(name, "PWD" | "OLDPWD")
        || name.starts_with("GIT_CONFIG_KEY_")
        || words.last().is_some_and(|last| is_among(SETTING_ENDINGS, last))
        || words.ends_with(&["public".into(), "key".into()])
    {
        Naming::Setting
    } else if words.iter().any(is_secret) || words.windows(2).any(is_sure_key) {
        Naming::Secret
    } else if words.iter().any(|word| is_among(AMBIGUOUS_WORDS, word)) {
        Naming::Ambiguous
    } else {
        Naming::Neutral
    }
}

/// Whether a variable looks like a secret, however short its value is.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let value = value.trim();
    let is_switch =
        value.len() <= 1 || ["true", "false", "yes", "no", "on", "off"].contains(&&*value.to_lowercase());
    (naming(name) >= Naming::Ambiguous && !is_switch && !is_location(value))
        || !embedded(name, value).is_empty()
}

/// The parts of a variable's value that are to be masked.
pub(super) fn in_variable<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_long = |part: &&str| part.len() >= if is_mixed(part) { SHORTEST_MIXED } else { SHORTEST };
    parts(name, value.trim(), false).into_iter().filter(is_long).collect()
}

/// The same for a setting in a file. With `by_looks`, a random string is a secret whatever its name.
pub(super) fn in_setting<'a>(name: &str, value: &'a str, by_looks: bool) -> Vec<&'a str> {
    parts(name, value.trim(), by_looks).into_iter().filter(|part| part.len() >= SHORTEST).collect()
}

fn parts<'a>(name: &str, value: &'a str, by_looks: bool) -> Vec<&'a str> {
    let is_word = !value.contains(char::is_whitespace);
    let is_whole = !is_location(value)
        && match naming(name) {
            Naming::Secret => true,
            Naming::Ambiguous => {
                is_mixed(value) || has_both_cases(value) || !words(name).contains(&"key".into())
            }
            Naming::Neutral => by_looks && is_word && looks_random(value),
            Naming::Setting => false,
        };
    let mut parts = embedded(name, value);
    parts.extend(is_whole.then_some(value));
    if is_whole || is_private_key(value) {
        // A patch, or a numbered listing, puts something before each line of a key.
        let lines = value.lines().flat_map(|line| line.split("\\n")).map(str::trim);
        parts.extend(lines.filter(|line| *line != value && !line.contains(' ') && looks_random(line)));
    }
    parts.retain(|part| part.len() <= LONGEST && !is_placeholder(part));
    parts
}

/// The secrets that show by their shape alone: passwords in URLs and connection strings, and known tokens.
fn embedded<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    if is_private_key(value) {
        return vec![value];
    }
    let mut found = Vec::new();
    let mut previous = "";
    for word in
        value.split(|c: char| c.is_whitespace() || "\"'<>".contains(c)).filter(|word| !word.is_empty())
    {
        let is_scheme = ["bearer", "basic"].iter().any(|scheme| previous.eq_ignore_ascii_case(scheme));
        if is_scheme && word.len() >= SHORTEST && (is_mixed(word) || has_both_cases(word)) {
            found.push(word);
        }
        previous = word;
        found.extend(word.split("://").skip(1).filter_map(url_password));
        found.extend(url_path_keys(word));
        if word.starts_with("https://")
            && (name.to_lowercase().contains("webhook") || word.contains("://hooks."))
        {
            found.extend(word.rsplit('/').next().filter(|last| looks_random(last)));
        }
        for field in word.split(['?', '&', ';', ',']) {
            let Some((key, given)) = field.split_once('=') else { continue };
            let key = key.rsplit(['/', '.']).next().unwrap_or(key);
            let is_secret = match naming(key) {
                Naming::Secret => given.len() > 1 && !["true", "false"].contains(&given),
                Naming::Ambiguous => looks_random(given),
                _ => key == "sig" && looks_random(given),
            };
            found.extend((is_secret && !is_location(given)).then_some(given));
        }
        let pieces = word.split(['=', ':', '@', ',', ';', '&']);
        found.extend(pieces.filter(|piece| is_known_token(piece)));
    }
    found
}

/// Takes what follows a URL's `://`. A token may stand in the place of the user's name.
fn url_password(rest: &str) -> Option<&str> {
    let authority = rest.split(['/', '?']).next()?;
    let Some((user, _)) = authority.rsplit_once('@') else { return password_with_slash(authority, rest) };
    match user.split_once(':') {
        Some((name, "" | "x-oauth-basic")) => looks_random(name).then_some(name),
        Some((_, password)) => Some(password),
        None => looks_random(user).then_some(user),
    }
}

/// People paste a password into a URL unescaped. Its start then stands where a port would.
fn password_with_slash<'a>(authority: &str, rest: &'a str) -> Option<&'a str> {
    let (name, port) = authority.split_once(':').filter(|_| !authority.starts_with('['))?;
    let (password, _) = rest[name.len() + 1..].split_once('@')?;
    let may_be_port = port.starts_with('$') || port.chars().all(|c| c.is_ascii_digit());
    let is_random = has_both_cases(password) && looks_random(&password.replace(['/', '+'], ""));
    (!may_be_port || is_random).then_some(password)
}

/// The random segments of a web address's path, where some services take their key. A hash or a UUID
/// among other segments names a commit or a build, and often a folder of the workspace too.
fn url_path_keys(word: &str) -> Vec<&str> {
    let is_web = |scheme: &str| ["http", "https", "ws", "wss"].iter().any(|web| scheme.ends_with(web));
    let Some((_, rest)) = word.split_once("://").filter(|(scheme, _)| is_web(scheme)) else {
        return Vec::new();
    };
    let address = rest.split(['?', '#', ',', ';']).next().unwrap_or(rest);
    let segments: Vec<&str> = address.split('/').skip(1).filter(|segment| !segment.is_empty()).collect();
    let is_key = |segment: &&str| {
        let is_random = looks_random(segment)
            || (has_both_cases(segment) && looks_random(&segment.replace(['-', '_'], "")));
        segment.len() >= SHORTEST_SEGMENT
            && segment.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && is_random
            && (segments.len() == 1 || !is_hash_or_uuid(segment))
    };
    segments.iter().copied().filter(is_key).collect()
}

fn is_hash_or_uuid(text: &str) -> bool {
    let lengths: Vec<usize> = text.split('-').map(str::len).collect();
    text.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
        && matches!(lengths[..], [40] | [64] | [8, 4, 4, 4, 12])
}

pub(super) fn is_private_key(value: &str) -> bool {
    value.contains("-----BEGIN ") && value.contains("PRIVATE KEY")
}

fn is_known_token(word: &str) -> bool {
    let is_token = |rest: &str| {
        rest.len() >= SHORTEST
            && rest.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
            && (looks_random(rest) || rest.split(['-', '_', '.']).any(|run| run.len() >= 16))
    };
    TOKEN_PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix)).any(is_token)
}

/// A path or a URL. A key in Base64 may also begin with a slash.
fn is_location(value: &str) -> bool {
    let is_base64 = value.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c))
        && has_both_cases(value)
        && looks_random(&value.replace('/', ""));
    let is_rooted = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || value.get(1..).is_some_and(|rest| rest.starts_with(":\\") || rest.starts_with(":/"));
    let is_file =
        [".crt", ".json", ".key", ".p12", ".pem", ".txt"].iter().any(|ending| value.ends_with(ending));
    let is_url = value
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+:".contains(c)));
    (is_rooted && !is_base64) || is_file || is_url
}

/// It refers to a value kept elsewhere, or asks for one.
fn is_placeholder(value: &str) -> bool {
    let lower = value.to_lowercase();
    let is_variable =
        value.strip_prefix('$').is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'));
    is_variable
        || ["${", "$(", "{{"].iter().any(|start| value.contains(start))
        || (value.starts_with('<') && value.ends_with('>'))
        || (!is_mixed(value) && PLACEHOLDER_WORDS.iter().any(|word| lower.contains(word)))
}

fn is_mixed(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic)
}

fn has_both_cases(value: &str) -> bool {
    value.contains(char::is_uppercase) && value.contains(char::is_lowercase)
}

/// It has a long run of letters and digits that changes between the two, or between cases, more than names do.
pub(super) fn looks_random(value: &str) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| run.len() >= SHORTEST).any(|run| {
        let changes = |is: fn(&u8) -> bool| {
            run.as_bytes().windows(2).filter(|pair| is(&pair[0]) != is(&pair[1])).count()
        };
        changes(u8::is_ascii_digit) >= 4 || changes(u8::is_ascii_uppercase) * 5 >= run.len() * 2
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    #[test]
    fn a_secret_variable_is_known_by_its_name_or_its_value() {
        for (name, value) in [
            ("GH_PAT", "abc"),
            ("PGPASSWORD", "postgres"),
            ("MYSQL_PWD", "root"),
            ("npm_config__authToken", "abc"),
            ("SECRET_KEY_BASE", "abc"),
            ("AWS_SECRET_ACCESS_KEY", "/Jalr7UtnFE1I/K7MDENG/bPxR4iCYzq8w0Lm2Xa"),
            ("DATABASE_URL", "postgres://app:pw@localhost/app"),
            ("REDIS_URL", "redis://:pw@cache:6379"),
            ("JDBC", "jdbc:postgresql://db/app?user=a&password=hunter"),
            ("CONNECTION", "Server=db;User Id=a;Password=hunter;"),
            ("MAVEN_OPTS", "-Xmx1g -Dhttp.proxyPassword=hunter"),
            ("REMOTE", "https://4fA9qZ7xLm2Rv8Kp@git.example/a.git"),
            ("ANYTHING", "ghp_4fA9qZ7xLm2Rv8Kp4fA9"),
            ("HEADERS", "Authorization: Bearer 4fA9qZ7xLm2Rv8Kp"),
            ("SLACK_WEBHOOK_URL", "https://chat.example/services/T0/4fA9qZ7xLm2Rv8Kp"),
            ("DEPLOY", "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----"),
        ] {
            assert!(is_secret_variable(name, value), "{name}");
        }
    }

    #[test]
    fn an_ordinary_variable_is_no_secret() {
        for (name, value) in [
            ("PWD", "/home/a/4fA9qZ7xLm2Rv8Kp"),
            ("PATH", "/nix/store/4fa9qz7xlm2rv8kp-git/bin:/usr/bin"),
            ("SSH_AUTH_SOCK", "/tmp/ssh-4fA9qZ7xLm2R/agent.1"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/app/account.json"),
            ("GIT_CONFIG_KEY_0", "safe.directory"),
            ("GIT_AUTHOR_NAME", "Pat Key"),
            ("GITHUB_SHA", "f58de22a1b2c3d4e5f60718293a4b5c6d7e8f901"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"),
            ("MAX_TOKENS", "4096"),
            ("TOKEN_URL", "https://login.example/token"),
            ("DATABASE_URL", "postgres://app@localhost:5432/app"),
            ("REMOTE", "ssh://git@git.example:22/a.git"),
            ("REGISTRY", "http://localhost:4873/@scope/name"),
            ("PROFILE", "http://localhost:3000/users/pat@mail.example"),
            ("PACKAGE", "http://[::1]:4873/@scope/name"),
            ("CHANGE", "https://git.example/a/commit/f58de22a1b2c3d4e5f60718293a4b5c6d7e8f901"),
            ("JOB", "https://ci.example/jobs/0a1b2c3d-4e5f-6a7b-8c9d-0a1b2c3d4e5f"),
            ("NOTES", "https://docs.example/release-2024-01-15-build-3"),
            ("STORAGE", "sqlite:///work/4fA9qZ7xLm2Rv8Kp4fA9qZ7x/app.db"),
            ("LS_COLORS", "di=01;34:*.key=00;90:"),
            ("npm_lifecycle_script", "echo $npm_package_version"),
        ] {
            assert!(!is_secret_variable(name, value), "{name}");
        }
    }

    #[test]
    fn only_the_password_of_a_url_is_masked() {
        let url = "postgres://app:correct-horse@localhost/app";
        assert_eq!(in_setting("DATABASE_URL", url, true), ["correct-horse"]);
    }

    #[test]
    fn a_password_with_a_slash_and_a_key_in_a_path_are_masked() {
        for (url, secret) in [
            ("postgres://u:@@@localhost/x", "MadeUp4/abc+def99"),
            ("postgres://u:@@@localhost/x", "12/MadeUp4a8Fk29dLq"),
            ("redis://:@@@localhost", "/MadeUp4a8Fk29dLq"),
            ("https://eth.example/v2/@@", "MadeUp6a8Fk29dLq0ZxP3"),
            ("wss://eth.example/v3/@@?a=b", "0a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f"),
            ("https://eth.example/@@/", "0a1b2c3d4e5f6a7b8c9d0a1b2c3d4e5f6a7b8c9d"),
        ] {
            assert_eq!(in_variable("SERVICE_URL", &url.replacen("@@", secret, 1)), [secret]);
        }
    }

    #[test]
    fn ordinary_settings_are_not_masked() {
        for (name, value) in [
            ("API_URL", "http://localhost:3000/api/v1"),
            ("DATABASE_URL", "postgres://postgres:postgres@localhost/app"),
            ("PRIVATE_KEY", "certs/development.pem"),
            ("MODEL", "claude-sonnet-4-5-20250929"),
            ("SETTINGS_CLASS", "ProductionSettingsWithCache"),
            ("SORT_KEY", "customer_identifier"),
            ("CLIENT_ID", "4fA9qZ7xLm2Rv8Kp"),
            ("API_KEY", "your-api-key-here"),
            ("NPM_TOKEN", "${TOKEN_FROM_THE_VAULT}"),
            ("API_TOKEN", "elevenchars"),
        ] {
            assert_eq!(in_setting(name, value, true), [""; 0], "{name}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_token_of_twelve_characters_is_masked_under_a_secret_name(token in "[A-Za-z][0-9][A-Za-z0-9_+-]{10,60}") {
            prop_assert!(in_setting("SERVICE_TOKEN", &token, false).contains(&token.as_str()));
        }

        #[test]
        fn a_variable_that_is_masked_is_also_withheld(name in "(A|KEY|TOKEN|URL|_){1,4}", value in "(://|[a9Zé:@=/ ?]|token){0,30}") {
            prop_assert!(in_variable(&name, &value).is_empty() || is_secret_variable(&name, &value));
        }
    }
}
