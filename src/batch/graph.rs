//! The order that `after` puts tasks in. A task is its position, and `after[n]` lists those it waits for.

use std::collections::{BTreeSet, HashSet};
use std::str::FromStr;

/// The tasks that can start, earliest in the file first.
pub struct Frontier {
    ready: BTreeSet<usize>,
    waiting_for: Vec<usize>,
    followers: Vec<Vec<usize>>,
}

impl Frontier {
    pub fn new(after: &[Vec<usize>]) -> Self {
        let mut followers = vec![Vec::new(); after.len()];
        for (task, earlier) in after.iter().enumerate() {
            earlier.iter().for_each(|earlier| followers[*earlier].push(task));
        }
        let ready = (0..after.len()).filter(|task| after[*task].is_empty()).collect();
        Self { ready, waiting_for: after.iter().map(Vec::len).collect(), followers }
    }

    pub fn take(&mut self) -> Option<usize> {
        self.ready.pop_first()
    }

    pub fn ended(&mut self, task: usize) {
        for follower in std::mem::take(&mut self.followers[task]) {
            self.waiting_for[follower] -= 1;
            if self.waiting_for[follower] == 0 {
                self.ready.insert(follower);
            }
        }
    }
}

/// Every task, each after those it waits for; or else a cycle.
pub fn sorted(after: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let mut frontier = Frontier::new(after);
    let order = std::iter::from_fn(|| frontier.take().inspect(|task| frontier.ended(*task))).collect();
    let is_stuck = |task: &usize| frontier.waiting_for[*task] > 0;
    let Some(mut task) = (0..after.len()).find(is_stuck) else { return Ok(order) };
    // Each stuck task waits for another, so following them comes round.
    let (mut path, mut seen) = (Vec::new(), HashSet::new());
    while seen.insert(task) {
        path.push(task);
        task = after[task].iter().copied().find(is_stuck).unwrap_or(task);
    }
    Err(path.into_iter().skip_while(|earlier| *earlier != task).collect())
}

/// All that a task comes after, directly or not, in ascending order.
pub fn ancestors(after: &[Vec<usize>], task: usize) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![task]);
    while let Some(task) = pending.pop() {
        pending.extend(after[task].iter().filter(|earlier| found.insert(**earlier)));
    }
    found
}

/// Part `number` of `of`, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    number: usize,
    of: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(k, n)| k.trim().parse().ok().zip(n.trim().parse().ok()));
        let shard = parts.filter(|(number, of)| (1..=*of).contains(number));
        shard.map(|(number, of)| Self { number, of }).ok_or("give K/N with K from 1 to N, like 2/4")
    }
}

impl Shard {
    /// Whether each task is in this shard. Tasks joined by `after` are dealt out together.
    pub fn holds(self, after: &[Vec<usize>]) -> Vec<bool> {
        let followers = Frontier::new(after).followers;
        let (mut groups, mut count) = (vec![None; after.len()], 0);
        for first in 0..after.len() {
            let mut pending = Vec::from_iter(groups[first].is_none().then_some(first));
            count += pending.len();
            while let Some(task) = pending.pop() {
                if groups[task].replace(count - 1).is_none() {
                    pending.extend(after[task].iter().chain(&followers[task]));
                }
            }
        }
        groups.into_iter().flatten().map(|group| group % self.of + 1 == self.number).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::seeded;
    use proptest::prelude::*;

    fn graphs() -> impl Strategy<Value = Vec<Vec<usize>>> {
        prop::collection::vec(prop::collection::vec(0usize..30, 0..3), 10)
            .prop_map(|all| all.into_iter().map(|to| to.into_iter().filter(|n| *n < 10).collect()).collect())
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn there_is_an_order_or_a_true_cycle(after in graphs()) {
            match sorted(&after) {
                Ok(order) => {
                    prop_assert_eq!(order.len(), after.len());
                    for (place, task) in order.iter().enumerate() {
                        prop_assert!(ancestors(&after, *task).iter().all(|earlier| order[..place].contains(earlier)));
                    }
                }
                Err(cycle) => {
                    prop_assert!(!cycle.is_empty());
                    for (task, next) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
                        prop_assert!(after[*task].contains(next));
                    }
                }
            }
        }

        #[test]
        fn a_task_is_in_one_shard_with_all_it_waits_for(after in graphs(), of in 1usize..5) {
            let shards: Vec<_> = (1..=of).map(|number| Shard { number, of }.holds(&after)).collect();
            for (task, earlier) in after.iter().enumerate() {
                let own: Vec<_> = shards.iter().filter(|shard| shard[task]).collect();
                prop_assert_eq!(own.len(), 1);
                prop_assert!(earlier.iter().all(|earlier| own[0][*earlier]));
            }
        }
    }
}
