//! Noticing a failure inside a pipeline, such as that of `pytest | tail`, without changing what the line does.
//!
//! `pipefail` would stop `yes | head -1 && next`. So bash is asked to look at each pipeline's exit codes, and to print
//! a failure among them as it exits. Pipelines inside a subshell, or in a line that sets a trap, are not seen.

use super::ShellProgram;
use crate::sys::Env;

const REPORT: &str = "[a command in a pipeline exited ";

/// A DEBUG trap runs before each command. Its last argument keeps `$_` as it was, and 141 is SIGPIPE.
const WATCH: &str = r#"__failed=; __look() { while (($# > 2)); do case $1 in 0|141) ;; *) __failed=$1;; esac; shift; done; }; "#;

/// Ends what is put before a line. Both share the first line, so that bash's line numbers stay right.
const WATCH_END: &str = ": watched; ";

/// Ends the watch once a sourced script has set an EXIT trap, in which a DEBUG trap would change what `exit` passes on.
/// It costs a fork for each command.
const YIELD_TO_EXIT_TRAP: &str = "[[ $(trap -p EXIT) = *__failed* ]] || trap - DEBUG; ";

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
    let words: Vec<&str> = line.split(|c: char| c.is_whitespace() || ";&|({".contains(c)).collect();
    // The line's own traps and ours would disturb each other.
    let sets_trap = words.contains(&"trap");
    if !(of_pipelines || of_commands) || sets_trap || !ShellProgram::of(env).is_bash() {
        return line.into();
    }
    let doubt = if readers(line).iter().any(|words| may_close_early(words)) { MAY_CLOSE } else { "" };
    let report = format!(
        r#"{{ [[ $? = 0 && $__failed && ( -p /dev/fd/1 || -t 1 ) ]] && printf "\n{REPORT}%s{doubt}]\n" "$__failed" || :; }} 2>/dev/null"#
    );
    let mut traps = format!("trap '{report}' EXIT");
    if of_commands {
        // `wait` gives the code of a server that the check has stopped.
        traps +=
            r#"; trap '{ __code=$?; [[ $BASH_COMMAND = wait* ]] || __failed=$__code; } 2>/dev/null' ERR"#;
    }
    if of_pipelines {
        let runs_script = ["source", ".", "eval"].iter().any(|word| words.contains(word));
        let then = if runs_script { YIELD_TO_EXIT_TRAP } else { "" };
        traps += &format!(r#"; trap '{{ __look "${{PIPESTATUS[@]}}" "$_"; {then}}} 2>/dev/null' DEBUG"#);
    }
    format!("{WATCH}{traps}; {WATCH_END}{line}")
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
