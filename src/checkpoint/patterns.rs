//! The ignore rules of one folder, made quick to try on every file of a large tree.
//!
//! Most rules have a word that any path they match must contain. One search finds those words in a path, and only
//! their rules are tried.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;

/// A rule, after its place among all of them.
type Numbered = (usize, Pattern);

pub struct Patterns {
    /// Finds the word of each of `with_word`.
    words: AhoCorasick,
    with_word: Vec<Numbered>,
    without_word: Vec<Numbered>,
}

impl Patterns {
    /// From the texts of some files, of which a later one wins. `None` if they have no rule.
    pub fn parse(files: &[Vec<u8>]) -> Option<Self> {
        let rules = files.iter().flat_map(|text| gix_ignore::parse(text, false)).map(|(rule, ..)| rule);
        let (without_word, with_word): (Vec<Numbered>, Vec<Numbered>) =
            rules.enumerate().partition(|(_, rule)| word_of(rule).is_empty());
        if with_word.is_empty() && without_word.is_empty() {
            return None;
        }
        let words = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            // This kind is the quickest to build, and most folders with rules have few files.
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .prefilter(false)
            .build(with_word.iter().map(|(_, rule)| word_of(rule)))
            .expect("the rules are far below the searcher's limit of 2 GB");
        Some(Self { words, with_word, without_word })
    }

    /// What the last matching rule says, if any matches. `path` counts from the folder, as git spells it.
    pub fn ignores(&self, path: &[u8], is_folder: bool, case: Case) -> Option<bool> {
        let name_start = memchr::memrchr(b'/', path).map(|slash| slash + 1);
        let matches = |(_, rule): &&Numbered| {
            let mode = Mode::NO_MATCH_SLASH_LITERAL;
            rule.matches_repo_relative_path(path.into(), name_start, Some(is_folder), case, mode)
        };
        let found = self.words.find_overlapping_iter(path).map(|word| &self.with_word[word.pattern()]);
        let (_, last) = found.chain(&self.without_word).filter(matches).max_by_key(|(number, _)| *number)?;
        Some(!last.is_negative())
    }
}

/// The longest run of plain characters that lies outside all brackets.
fn word_of(rule: &Pattern) -> &[u8] {
    let text = &rule.text[..];
    let start = memchr::memchr(b'[', text).map_or(text, |bracket| &text[..bracket]);
    let end = memchr::memrchr(b']', text).map_or(&b""[..], |bracket| &text[bracket + 1..]);
    // The slash of `**/` need not be in the path.
    let words = [start, end].into_iter().flat_map(|part| part.split(|byte| br"*?\/".contains(byte)));
    words.max_by_key(|word| word.len()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(2048))]

        #[test]
        fn no_matching_rule_is_passed_over(
            rules in r"(!?(a|B|ab|/|\*|\*\*|\?|\[ab\]|\[!a\]|\[\]a\]|\[\[:alpha:\]\]|\[|\]|\\){1,4}\n){1,4}",
            path in r"(a|b|B|ab|\[|\]){1,2}(/(a|b|B|ab){1,2}){0,2}",
            is_folder: bool,
            case in prop::sample::select(vec![Case::Sensitive, Case::Fold]),
        ) {
            let mut all = gix_ignore::Search::default();
            all.add_patterns_buffer(rules.as_bytes(), "rules", None, Default::default()).unwrap();
            let last = all.pattern_matching_relative_path(path.as_bytes().into(), Some(is_folder), case);
            let patterns = Patterns::parse(&[rules.into_bytes()]);
            let verdict = patterns.and_then(|patterns| patterns.ignores(path.as_bytes(), is_folder, case));
            prop_assert_eq!(verdict, last.map(|rule| !rule.pattern.is_negative()));
        }
    }
}
