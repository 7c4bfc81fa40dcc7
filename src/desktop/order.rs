//! Sorting. The library's sort is compiled anew for each closure, at 5 KB a time; this one for each type of key.

/// Stable.
pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    let keys = items.iter().map(key).zip(0..).collect();
    for (at, from) in swaps(keys).into_iter().enumerate() {
        items.swap(at, from);
    }
}

/// The highest first. Scores lie within a few of zero.
pub fn best_first<T>(scored: &mut [(f64, T)]) {
    sort_by_key(scored, |(score, _)| (score * -1e8) as i32);
}

/// For each place in turn, the one to swap it with.
fn swaps<K: Ord>(mut keys: Vec<(K, usize)>) -> Vec<usize> {
    keys.sort_unstable();
    let mut swaps: Vec<usize> = Vec::new();
    for (_, mut from) in keys {
        // What stood at a place that is settled has gone where that was filled from.
        while let Some(went) = swaps.get(from) {
            from = *went;
        }
        swaps.push(from);
    }
    swaps
}

#[cfg(test)]
mod tests {
    use crate::protocol::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn it_sorts_as_the_library_does(mut ours in prop::collection::vec((0..6, 0..100), 0..40)) {
            let mut theirs = ours.clone();
            theirs.sort_by_key(|pair| pair.0);
            super::sort_by_key(&mut ours, |pair| pair.0);
            prop_assert_eq!(ours, theirs);
        }
    }
}
