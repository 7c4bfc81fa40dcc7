//! Tests of: extending.
