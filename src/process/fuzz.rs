//! The fuzz target for what a command prints.

use super::capture::plain;
use super::excerpt::Excerpt;
use super::pipelines::take_pipeline_failure;

pub fn command_output(bytes: &[u8]) {
    let mut text = plain(bytes);
    let mut excerpt = Excerpt::default();
    (1..).zip(text.lines()).for_each(|(number, line)| excerpt.add(number, line));
    excerpt.text(bytes.len() / 2);
    take_pipeline_failure(&mut text);
}
