//! Tests of: chat.
