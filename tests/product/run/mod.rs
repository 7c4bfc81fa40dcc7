//! Tests of: run.
