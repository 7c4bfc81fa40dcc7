//! Which lines of a git config may change while a sandboxed command runs, because they start no program.

/// What else `git init` writes to the config.
const NEW_CONFIG: &[&str] = &["filemode", "bare", "logallrefupdates", "ignorecase", "symlinks"];

/// What `git lfs` and `git sparse-checkout` write to a config, by section. None names a program of the command's choice.
const HARMLESS: &[(&str, &[&str])] = &[
    (
        "[core]",
        &[
            "repositoryformatversion = 0",
            "repositoryformatversion = 1",
            "sparseCheckout = false",
            "sparseCheckout = true",
            "sparseCheckoutCone = false",
            "sparseCheckoutCone = true",
        ],
    ),
    ("[extensions]", &["worktreeConfig = true"]),
    (
        "[filter \"lfs\"]",
        &[
            "clean = git-lfs clean -- %f",
            "process = git-lfs filter-process",
            "process = git-lfs filter-process --skip",
            "required = true",
            "smudge = git-lfs smudge -- %f",
            "smudge = git-lfs smudge --skip -- %f",
        ],
    ),
    ("[index]", &["sparse = false", "sparse = true"]),
    ("[lfs]", &["repositoryformatversion = 0"]),
];

/// Whether it holds no more than `git init` and routine work write.
pub fn is_as_new(config: &[u8]) -> bool {
    let is_usual = |line: &str| NEW_CONFIG.contains(&line.split('=').next().unwrap_or(line).trim());
    without_routine(config).iter().all(|(_, line)| is_usual(line))
}

/// A config less its `[branch "…"]` sections, which the user's editor and pushes write all day, and less what
/// `git submodule update --init` adds and what is `HARMLESS`. Each line comes after its section's header.
pub fn without_routine(config: &[u8]) -> Vec<(String, String)> {
    let text = String::from_utf8_lossy(config);
    let mut header = "";
    let mut kept = Vec::new();
    for line in text.lines() {
        if line.contains('[') {
            header = line;
        }
        if !is_routine(header, line) {
            kept.push((header.into(), line.into()));
        }
    }
    kept
}

fn is_routine(header: &str, line: &str) -> bool {
    let named = header.strip_prefix('[').and_then(|rest| rest.strip_suffix("\"]")?.split_once(" \""));
    match named.filter(|(_, name)| !name.contains(['"', '[', ']'])) {
        Some(("branch", _)) => true,
        Some(("submodule", _)) => {
            ["[", "\turl = ", "\tactive = "].iter().any(|start| line.starts_with(start))
                && !line.ends_with('\\')
        }
        _ => HARMLESS
            .iter()
            .any(|(section, lines)| *section == header && (line == header || lines.contains(&line.trim()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_routine_sections_may_change_in_a_config() {
        let config = "[core]\n\tbare = false\n";
        let same = |added: &str| {
            without_routine(config.as_bytes()) == without_routine(format!("{config}{added}").as_bytes())
        };
        assert!(same("[branch \"main\"]\n\tremote = origin\n"));
        assert!(same("[submodule \"lib\"]\n\tactive = true\n\turl = ../lib\n"));
        assert!(!same("[submodule \"lib\"]\n\tupdate = !x\n"));
        assert!(same("[filter \"lfs\"]\n\tclean = git-lfs clean -- %f\n"));
        assert!(!same("[filter \"lfs\"]\n\tclean = git-lfs clean -- %f; x\n"));
        assert!(!same("[lfs]\n\tstandalonetransferagent = x\n"));
        assert!(!same("\tfsmonitor = x\n"));
        assert!(!same("[branch \"main\"]\n[core]\n\tfsmonitor = x\n"));
        assert!(!same("[branch \"a\"] [core] fsmonitor = x ; \"]\n"));
    }
}
