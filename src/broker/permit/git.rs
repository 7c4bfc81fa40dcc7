//! What a git command does to the repository that it runs in.

use super::programs::{ORDINARY, Part, risky, unclear};
use super::word::{Form, Word, operands};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    /// Of the index or HEAD, which each worktree has for itself.
    Checkout,
    /// Of branches or tags, which all worktrees share.
    Shared,
    Config,
    /// Of the stash, which all worktrees share too.
    Stash,
}

const READS: &[&str] = &[
    "annotate",
    "blame",
    "cat-file",
    "check-attr",
    "check-ignore",
    "cherry",
    "count-objects",
    "describe",
    "diff",
    "diff-files",
    "diff-index",
    "diff-tree",
    "for-each-ref",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "name-rev",
    "range-diff",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "show-branch",
    "show-ref",
    "status",
    "version",
    "whatchanged",
];

const CHANGE_CHECKOUT: &[&str] = &[
    "add",
    "am",
    "bisect",
    "checkout",
    "cherry-pick",
    "commit",
    "merge",
    "mv",
    "pull",
    "read-tree",
    "rebase",
    "reset",
    "revert",
    "rm",
    "sparse-checkout",
    "stage",
    "switch",
    "update-index",
];

const CHANGE_SHARED: &[&str] = &[
    "branch",
    "fast-import",
    "filter-branch",
    "filter-repo",
    "gc",
    "maintenance",
    "notes",
    "pack-refs",
    "prune",
    "reflog",
    "repack",
    "replace",
    "symbolic-ref",
    "tag",
    "update-ref",
    "worktree",
];

const OTHERS: &[&str] = &[
    "apply",
    "archive",
    "bundle",
    "checkout-index",
    "clean",
    "clone",
    "commit-tree",
    "fetch",
    "format-patch",
    "fsck",
    "hash-object",
    "help",
    "init",
    "lfs",
    "ls-remote",
    "merge-file",
    "merge-tree",
    "mktree",
    "patch-id",
    "restore",
    "submodule",
    "var",
    "verify-commit",
    "verify-tag",
    "write-tree",
];

pub fn parts(mut args: &[Word]) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some(option) = args.first().filter(|word| word.is_option()) {
        args = &args[1..];
        match option.text.as_str() {
            "--no-pager" | "-P" | "--no-optional-locks" | "--version" => {}
            "-C" => parts.extend(
                args.split_off_first().map(|folder| Part::Enters { folder: folder.clone(), lasting: false }),
            ),
            "-c" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env" => {
                args.split_off_first();
                parts.push(ORDINARY);
            }
            _ => parts.push(ORDINARY),
        }
    }
    if let [verb, rest @ ..] = args {
        parts.push(Part::Spelt([&[Word::literal("git")], args].concat()));
        parts.extend(subcommand(&verb.text, rest));
    }
    parts
}

fn subcommand(verb: &str, args: &[Word]) -> Vec<Part> {
    let gives = |short, long: &[&str]| args.iter().any(|arg| arg.gives(short, long));
    let first = args.first().map_or("", |word| &word.text);
    let change = |change| vec![ORDINARY, Part::Git(change)];
    match verb {
        _ if READS.contains(&verb) || lists(verb, args) => {
            let is_known = args.iter().all(|arg| arg.form != Form::Unknown);
            let acts =
                gives(if verb == "grep" { "O" } else { "" }, &["output", "ext-diff", "open-files-in-pager"]);
            if is_known && !acts { Vec::new() } else { vec![ORDINARY] }
        }
        "push" | "send-pack" | "send-email" => risky("it pushes"),
        "lfs" | "subtree" if first == "push" => risky("it pushes"),
        "submodule" if args.iter().any(|arg| arg.text == "foreach") => {
            unclear("it runs a command in each submodule")
        }
        "config" | "remote" => change(Change::Config),
        "submodule" if ["add", "init", "deinit", "sync"].contains(&first) || gives("", &["init"]) => {
            change(Change::Config)
        }
        "clean" if gives("xX", &[]) && !gives("n", &["dry-run"]) => {
            risky("it deletes ignored files, which `undo` could not restore")
        }
        "stash" => change(Change::Stash),
        "checkout" if first == "--" => vec![ORDINARY],
        "checkout" if gives("bB", &["orphan"]) => change(Change::Shared),
        "switch" if !gives("d", &["detach"]) => change(Change::Shared),
        "restore" if gives("S", &["staged"]) => change(Change::Checkout),
        "apply" if gives("3N", &["index", "cached", "3way"]) => change(Change::Checkout),
        "fetch" if operands(args, &[]).iter().skip(1).any(|word| word.text.contains(':')) => {
            change(Change::Shared)
        }
        _ if CHANGE_CHECKOUT.contains(&verb) => change(Change::Checkout),
        _ if CHANGE_SHARED.contains(&verb) => change(Change::Shared),
        _ if OTHERS.contains(&verb) => vec![ORDINARY],
        _ => unclear(&format!("`git {verb}` may be an alias for anything")),
    }
}

/// Whether a command that can also change things only lists them.
fn lists(verb: &str, args: &[Word]) -> bool {
    let first = args.first().map_or("", |word| &word.text);
    let named =
        operands(args, &["--contains", "--merged", "--no-merged", "--points-at", "--sort", "--format"]);
    let gives = |short, long: &[&str]| args.iter().any(|arg| arg.gives(short, long));
    match verb {
        "branch" | "tag" => {
            let changes =
                ["delete", "move", "copy", "force", "set-upstream-to", "unset-upstream", "edit-description"];
            !gives("dDmMcCfu", &changes) && (named.is_empty() || gives("l", &["list"]))
        }
        "config" => {
            let reads = gives("l", &["list", "get-all", "get-regexp"]) || first == "get" || named.len() == 1;
            reads
                && first != "edit"
                && !gives(
                    "e",
                    &["unset-all", "edit", "add", "replace-all", "remove-section", "rename-section"],
                )
        }
        "remote" => named.is_empty() || first == "get-url",
        "stash" => first == "list" || first == "show",
        "worktree" => first == "list",
        "submodule" => args.is_empty() || first == "status",
        "reflog" => !args.iter().any(|arg| ["expire", "delete", "drop", "write"].contains(&&*arg.text)),
        "symbolic-ref" => named.len() == 1 && !gives("d", &["delete"]),
        _ => false,
    }
}
