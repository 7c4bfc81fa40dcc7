//! How errors are sorted.
