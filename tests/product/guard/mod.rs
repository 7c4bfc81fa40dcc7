//! Tests of: guard.
