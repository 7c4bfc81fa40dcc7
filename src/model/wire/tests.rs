//! Streams in, replies out; histories in, requests out.
