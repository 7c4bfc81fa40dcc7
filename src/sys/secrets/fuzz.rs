//! The fuzz target for finding secrets and masking them.

use super::{Secrets, formats, shapes};

/// The text as a settings file and as a variable. Then its first line as a secret, in a stream of the rest.
pub fn secrets(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (first, rest) = text.split_once('\n').unwrap_or_default();
    for by_looks in [false, true] {
        assert!(
            formats::secrets_in(&text, by_looks).iter().all(|(_, value)| value.len() >= shapes::SHORTEST)
        );
    }
    assert!(shapes::in_variable(first, rest).iter().all(|part| rest.contains(part)));

    let secrets = Secrets::default();
    secrets.add("KEY", first);
    let mut held = Vec::new();
    let mut masked = Vec::new();
    for piece in rest.as_bytes().chunks(3) {
        held.extend(piece);
        masked.extend(secrets.mask_stream(&mut held, false));
    }
    masked.extend(secrets.mask_stream(&mut held, true));
    assert_eq!(masked, secrets.mask(rest).as_bytes());
}
