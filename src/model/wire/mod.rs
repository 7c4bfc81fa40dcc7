//! The wire formats: how a request is written in each, and how its reply is read.

mod anthropic;
mod caching;
mod chat;
mod draft;
mod effort;
mod encoding;
mod finish;
mod format;
mod json;
mod message_cache;
mod ollama;
mod pictures;
mod prefix;
mod profile;
mod quirks;
mod refusals;
mod reply;
mod responses;
mod text_calls;

pub use draft::Draft;
pub use encoding::{Encoding, UnknownModel, request_size};
pub use format::Decoder;
pub use json::{Json, items};
pub use pictures::Pictures;
pub use profile::{Facts, Family, Platform, Profile, Tier};
pub use quirks::{Quirks, Workaround};
pub use refusals::{PictureRejection, picture_rejection};

#[cfg(test)]
mod tests;
