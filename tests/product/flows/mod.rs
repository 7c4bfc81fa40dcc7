//! Tests of: flows.
