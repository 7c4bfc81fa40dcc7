//! Tests of: desktop.
