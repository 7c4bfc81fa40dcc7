//! Tests of: survival.
