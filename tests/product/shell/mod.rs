//! Tests of: shell.
