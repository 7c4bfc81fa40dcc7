//! Random trees and rules, walked here and listed by the real git.

use super::Visible;
use crate::sys::{Env, seeded};
use proptest::prelude::*;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

const FOLDER: &str = "((a|b|a-b)/){0,2}";
const FILE: &str = r"((a|b|a-b)/){0,3}(x\.o|y|Y|\{x,y\}|\.hidden|é )";
const RULES: &str = r"\u{feff}?(!?(/|\*\*/)?((a|b|\*)/)?(a|b|a\*|\*|\*\*|\*\.o|y|\[xy\]|\{x,y\}|é\\ |\?)/? ?\r?\n){1,4}(y\r)?";

fn write(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

fn git(top: &Path, env: &Env, args: &[&str]) -> String {
    let output =
        Command::new("git").current_dir(top).env_clear().envs(env.iter()).args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn the_walk_finds_what_git_lists(
        files in prop::collection::btree_map(FILE, prop::bool::weighted(0.3), 1..20),
        gitignores in prop::collection::btree_map(FOLDER, RULES, 0..4),
        [above, global, exclude, dot_ignore] in prop::array::uniform4(prop::option::of(RULES)),
        format in "sha1|sha256",
        index in "--index-version=[24]|--split-index",
    ) {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path();
        let top = home.join("project");
        let env = Env::default()
            .with("PATH", std::env::var_os("PATH").unwrap())
            .with("HOME", home)
            .with("GIT_CONFIG_NOSYSTEM", "1");
        git(home, &env, &["init", "-q", "--object-format", &format, "project"]);
        files.keys().for_each(|file| write(&top.join(file), ""));
        let tracked = files.iter().filter(|(_, tracked)| **tracked).map(|(file, _)| file.as_str());
        git(&top, &env, &["update-index", "--add", &index].into_iter().chain(tracked).collect::<Vec<_>>());
        gitignores.iter().for_each(|(folder, rules)| write(&top.join(folder).join(".gitignore"), rules));
        let others = [
            (".gitignore", above),
            (".config/git/ignore", global),
            ("project/.git/info/exclude", exclude),
            ("project/.ignore", dot_ignore),
        ];
        others.into_iter().for_each(|(file, rules)| write(&home.join(file), &rules.unwrap_or_default()));

        let listed = git(&top, &env, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
        let listed: BTreeSet<_> = listed.split_terminator('\0').map(|file| top.join(file)).collect();
        let walked = Visible::new(&top, &env).walker(&top).build().flatten().map(ignore::DirEntry::into_path);
        prop_assert_eq!(walked.filter(|path| path.is_file()).collect::<BTreeSet<_>>(), listed);
    }
}
