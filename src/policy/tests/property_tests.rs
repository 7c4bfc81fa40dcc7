//! What holds for any line, however it is put together.

use super::*;
use crate::sys::seeded;
use proptest::prelude::*;

/// Pieces of syntax, which mostly join into nonsense and sometimes into a line that runs `touch`.
const PIECES: &[&str] = &[
    "touch m", "touch m", "touch m", "echo ", "echo a", "cat ", " ", " ", ";", "\n", "&&", "|", "$(", ")",
    "(", "`", "'", "\"", "\\", "#", "${x:-", "}", "{ ", "<<E\n", "<<'E'\n", "\nE\n", "<(", "$'", "env ",
    "sh -c ", "eval ", "x=", "$x", "\t", "\r",
];

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn adding_a_command_never_loosens_a_verdict(
        line in prop::sample::select(rows().map(|(_, line)| line).collect::<Vec<_>>()),
        added in prop::sample::select(rows().filter(|(class, _)| *class != "unclear").map(|(_, line)| line).collect::<Vec<_>>()),
        joint in prop::sample::select(&["; ", " && ", " || ", " | ", " & ", "\n"][..]),
        mode in prop::sample::select(&[Mode::ReadOnly, Mode::Ask, Mode::Auto, Mode::Full][..]),
    ) {
        let fixture = Fixture::with_rules(mode, &["shell(cargo *)", "shell(git *)"], &["shell(npm *)"], &["shell(git push *)"]);
        // Only a line break ends a comment or a here-document.
        let joint = if [&line, &added].iter().any(|line| line.contains(['\n', '#'])) { "\n" } else { joint };
        let alone = fixture.line(&line).strictness();
        for longer in [format!("{line}{joint}{added}"), format!("{added}{joint}{line}")] {
            prop_assert!(fixture.line(&longer).strictness() >= alone, "{longer}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn nothing_that_cannot_be_judged_hides_a_risky_command_beside_it(
        unclear in prop::sample::select(rows().filter(|row| row.0 == "unclear").map(|row| row.1).collect::<Vec<_>>()),
        risky in prop::sample::select(&["git push", "npm publish", "sudo make install", "echo a > ~/.profile"][..]),
    ) {
        let fixture = Fixture::with_rules(Mode::Auto, &[], &[], &[]);
        for line in [format!("{unclear}\n{risky}"), format!("{risky} && {unclear}")] {
            prop_assert_eq!(fixture.line(&line).strictness(), ASK, "{}", line);
        }
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn what_is_judged_to_only_read_writes_nothing_in_bash(pieces in prop::collection::vec(prop::sample::select(PIECES), 1..7)) {
        thread_local!(static FIXTURE: Fixture = Fixture::new(Permissions::default()));
        let line = format!("echo {}", pieces.concat());
        let made = FIXTURE.with(|fixture| {
            let root = &fixture.scope.place.root;
            if line.contains("touch") && fixture.class(&line) == "read" {
                std::process::Command::new("bash").args(["-c", &line]).current_dir(root).output().unwrap();
            }
            let names = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path());
            names.filter(|path| path.file_name().unwrap().as_encoded_bytes()[0] == b'm').map(fs::remove_file).count()
        });
        prop_assert_eq!(made, 0, "{:?}", line);
    }
}
