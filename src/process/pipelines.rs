//! Noticing a failure inside a pipeline, such as that of `pytest | tail`, without changing what the line does.
//!
//! `pipefail` would stop `yes | head -1 && next`. So bash is asked to look at each pipeline's exit codes, and to print
//! a failure among them as it exits. Pipelines inside a subshell are not seen.

use super::ShellProgram;
use crate::sys::Env;

const REPORT: &str = "[a command in a pipeline exited ";

/// A DEBUG trap runs before each command. Its last argument keeps `$_` as it was, and 141 is SIGPIPE.
const WATCH: &str = r#"__failed=; __look() { while (($# > 2)); do case $1 in 0|141) ;; *) __failed=$1;; esac; shift; done; }; "#;

/// Ends what is put before a line. Both share the first line, so that bash's line numbers stay right.
const WATCH_END: &str = ": watched; ";

/// For a line that may set an EXIT trap, which would replace the report. Its trap runs first, unwatched and with the `$?`
/// that it would have had, which a bare `exit` in it passes on.
const CHAIN_EXIT_TRAP: &str = concat!(
    r#"__status() { return $__code; }; "#,
    r#"__keep() { __code=$?; [[ $__code = 0 ]] || __failed=; __status; }; "#,
    r#"shopt -oq posix || trap() { builtin trap "$@" || return; "#,
    r#"[[ $BASH_SUBSHELL = 0 && " ${*:2} " =~ \ (EXIT|exit|0)\  ]] || return 0; "#,
    r#"[[ $1 != -- ]] || shift; [[ $1 != -[lp]* ]] || return 0; "#,
    r#"builtin trap '{ __keep && :; builtin trap - DEBUG ERR; __status && :; } 2>/dev/null; "#,
    r#"'"${1#-}"$'\n{ :; } 2>/dev/null; '"$__report" EXIT; }; "#,
);

/// A line's own traps of these kinds would be disturbed by [`CHAIN_EXIT_TRAP`].
const SHARED_TRAPS: [&str; 3] = ["DEBUG", "ERR", "RETURN"];

/// What programs that ignore SIGPIPE say when `head` has had enough.
const CLOSED_PIPE: [&str; 3] = ["Broken pipe", "broken pipe", "EPIPE"];

/// Python's exit code when it cannot flush its output.
const UNFLUSHED: i32 = 120;

/// Follows the code in the report of a line that has a reader which may stop early.
const MAY_CLOSE: &str = "?";

pub struct PipelineFailure {
    pub code: i32,
    /// A reader such as `head` may have been the cause.
    pub is_doubtful: bool,
}

/// Programs that only show what they are given, so that their exit code says nothing of it.
const VIEWERS: [&str; 4] = ["cat", "head", "tail", "tee"];

/// The words of each command that reads from a pipe.
fn readers(line: &str) -> Vec<Vec<&str>> {
    let stages = line.split("||").flat_map(|pipeline| pipeline.split('|').skip(1));
    stages.map(|stage| stage.trim_start_matches('&').split_whitespace().collect()).collect()
}

fn may_close_early(words: &[&str]) -> bool {
    match words {
        ["head", ..] => true,
        ["grep" | "rg", rest @ ..] => {
            rest.iter().any(|word| word.starts_with('-') && word.contains(['q', 'm']))
        }
        _ => false,
    }
}

pub fn with_pipeline_report(line: &str, env: &Env) -> String {
    with_report(line, env, !readers(line).is_empty(), false)
}

/// For a check, which may well expect a command to fail, as `app --bad | grep -q usage` does. So a failure is
/// reported only where nothing can have judged it: before a viewer, or in a line of several that `set -e` would stop at.
pub fn with_hidden_failure_report(check: &str, env: &Env) -> String {
    let readers = readers(check);
    let is_viewer =
        |words: &Vec<&str>| words.first().is_some_and(|word| VIEWERS.contains(&word.trim_end_matches(';')));
    let has_any = |signs: &[&str]| signs.iter().any(|sign| check.contains(sign));
    let reads_codes = has_any(&["$?", "PIPESTATUS", "set +e"]);
    let only_views = !readers.is_empty() && readers.iter().all(is_viewer) && !has_any(&["||", "pipefail"]);
    with_report(check, env, only_views && !reads_codes, check.trim().contains('\n') && !reads_codes)
}

fn with_report(line: &str, env: &Env, of_pipelines: bool, of_commands: bool) -> String {
    let has_word = |word: &str| line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == word);
    let sources = has_word("source") || line.split([' ', '\n', ';']).any(|word| word == ".");
    let may_set_trap = has_word("trap") || sources;
    let shares_trap = has_word("trap") && SHARED_TRAPS.into_iter().any(has_word);
    let replaces_report = shares_trap && has_word("EXIT");
    if !(of_pipelines || of_commands) || replaces_report || !ShellProgram::of(env).is_bash() {
        return line.into();
    }
    let doubt = if readers(line).iter().any(|words| may_close_early(words)) { MAY_CLOSE } else { "" };
    let report = format!(
        r#"{{ [[ $? = 0 && $__failed && ( -p /dev/fd/1 || -t 1 ) ]] && printf "\n{REPORT}%s{doubt}]\n" "$__failed" || :; }} 2>/dev/null"#
    );
    let mut traps = format!(r#"__report='{report}'; trap "$__report" EXIT"#);
    if of_commands {
        // `wait` gives the code of a server that the check has stopped.
        traps +=
            r#"; trap '{ __code=$?; [[ $BASH_COMMAND = wait* ]] || __failed=$__code; } 2>/dev/null' ERR"#;
    }
    if of_pipelines {
        traps += r#"; trap '{ __look "${PIPESTATUS[@]}" "$_"; } 2>/dev/null' DEBUG"#;
    }
    let chain = if may_set_trap && !shares_trap { CHAIN_EXIT_TRAP } else { "" };
    format!("{WATCH}{traps}; {chain}{WATCH_END}{line}")
}

/// Bash quotes a line that it cannot parse, with what was put before it.
fn unwatch_quoted_line(output: &mut String) {
    if let Some(start) = output.find(WATCH)
        && let Some(length) = output[start..].find(WATCH_END)
    {
        output.replace_range(start..start + length + WATCH_END.len(), "");
    }
}

/// Takes the report off the end of a command's output.
pub fn take_pipeline_failure(output: &mut String) -> Option<PipelineFailure> {
    unwatch_quoted_line(output);
    let (before, code) = output.strip_suffix(']')?.rsplit_once(REPORT)?;
    let is_doubtful = code.ends_with(MAY_CLOSE);
    let code = code.trim_end_matches(MAY_CLOSE).parse().ok()?;
    output.truncate(before.trim_end_matches('\n').len());
    let was_closed =
        is_doubtful && (code == UNFLUSHED || CLOSED_PIPE.iter().any(|sign| output.contains(sign)));
    (!was_closed).then_some(PipelineFailure { code, is_doubtful })
}
