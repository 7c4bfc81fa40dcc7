//! The fuzz targets, which `fuzz/` hands to libFuzzer. Each panics on an input that breaks a rule.

use crate::desktop::keys;
use crate::sys::text::{inert, wildcard};
use crate::sys::{Relocation, json, markdown};

pub type Target = fn(&[u8]);

/// `scripts/soak.d/fuzz` reads the names from these lines.
pub const TARGETS: &[(&str, Target)] = &[
    ("arguments", crate::broker::fuzz::arguments),
    ("command_output", crate::process::fuzz::command_output),
    ("edit", crate::tools::fuzz::edit),
    ("flow", crate::flows::fuzz::flow),
    ("flow_table", crate::flows::fuzz::table),
    ("gui_target", crate::desktop::fuzz::gui_target),
    ("hook_output", crate::broker::fuzz::hook_output),
    ("journal", crate::journal::fuzz::journal),
    ("patch", crate::tools::fuzz::patch),
    ("prose", crate::run::fuzz::prose),
    ("reply", crate::model::fuzz::reply),
    ("role", crate::config::fuzz::role),
    ("secrets", crate::sys::fuzz::secrets),
    ("server_settings", crate::mcp::fuzz::server_settings),
    ("settings", crate::config::fuzz::settings),
    ("shell_line", crate::policy::fuzz::shell_line),
    ("shown_text", crate::serve::fuzz::shown_text),
    ("tasks", crate::batch::fuzz::tasks),
    ("test_files", crate::testing::fuzz::test_files),
    ("test_results", crate::testing::fuzz::test_results),
    ("text", text),
    ("web_page", crate::tools::fuzz::web_page),
];

/// Text from a model or a tool: as keys to press, as JSON, and on its way to a terminal, a code block or a worktree.
fn text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (first, rest) = text.split_once('\n').unwrap_or_default();
    drop(keys::parse(&text));
    drop(json::check_integers(&text));
    assert!(!inert(&text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    assert!(wildcard(&format!("{first}*"), &format!("{first}{rest}")));
    assert_eq!(markdown::quoting(&format!("{}\n\n", markdown::fenced("", &text)), "after"), None);

    let mut relocation = Relocation::default();
    relocation.add("/home/a/tree".as_ref(), "/home/a/copy".as_ref());
    assert_eq!(relocation.bytes(bytes).len(), bytes.len());
}

#[cfg(test)]
#[path = "../fuzz/main.rs"]
mod program;

/// What that program imports, so that it is compiled without libFuzzer or a second build of the libraries.
#[cfg(test)]
use crate as crewhand;

#[cfg(test)]
mod libfuzzer_sys {
    macro_rules! fuzz_target {
        ($target:expr) => {
            const _: crate::fuzz::Target = $target;
        };
    }
    pub(super) use fuzz_target;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    /// The pieces that the fuzzers start from, by the paragraphs of their file.
    fn paragraphs() -> Vec<Vec<Vec<u8>>> {
        let word = |line: &str| {
            let word = serde_json::from_str::<String>(&line.replace("\\x", "\\u00")).unwrap();
            word.chars().map(|byte| u8::try_from(byte).unwrap()).collect()
        };
        let words =
            |paragraph: &str| paragraph.lines().filter(|line| line.starts_with('"')).map(word).collect();
        include_str!("../fuzz/words.dict").replace("\r\n", "\n").split("\n\n").map(words).collect()
    }

    /// Pieces of one format, with those of the first paragraph between them.
    fn input() -> impl Strategy<Value = Vec<u8>> {
        let paragraphs = paragraphs();
        let shared = paragraphs[0].clone();
        prop::sample::select(paragraphs).prop_flat_map(move |own| {
            let piece =
                prop_oneof![3 => prop::sample::select(own), 1 => prop::sample::select(shared.clone())];
            prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
        })
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn every_target_survives_random_pieces_of_its_format(bytes in input()) {
            for (_, target) in TARGETS {
                target(&bytes);
            }
        }
    }
}
