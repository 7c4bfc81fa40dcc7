//! Tests of: parallel.
