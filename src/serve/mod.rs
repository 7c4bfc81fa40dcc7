//! The serve.
