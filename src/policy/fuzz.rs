//! The fuzz target for a shell line.

use super::line::{Step, steps};
use super::loose;
use super::part::Part;
use super::programs::parts;
use super::word::Word;

/// How many commands within commands are followed.
const DEPTH: u32 = 4;

pub fn shell_line(bytes: &[u8]) {
    script(&String::from_utf8_lossy(bytes), DEPTH);
}

fn script(line: &str, depth: u32) {
    let variables = [("HOME", "/home/a".into())];
    for step in steps(line, &variables).into_iter().chain(loose::steps(line, &variables)) {
        if let Step::Run { words, .. } = step {
            command(&words, depth);
        }
    }
}

fn command(words: &[Word], depth: u32) {
    let ([program, args @ ..], 1..) = (words, depth) else { return };
    for part in parts(program, args) {
        match part {
            Part::Runs(words) => command(&words, depth - 1),
            Part::Script(line) => script(&line.text, depth - 1),
            _ => {}
        }
    }
}
