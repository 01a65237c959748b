//! Counts by name, of a bounded size.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Past this many different names, new ones are counted together, so that a file doesn't grow for days.
const MAX_NAMES: usize = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Tally<K: Ord>(BTreeMap<Name<K>, u64>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Name<K> {
    #[serde(rename = "others")]
    Others,
    #[serde(untagged)]
    Own(K),
}

impl<K: Ord> Tally<K> {
    pub fn count(&mut self, name: K) {
        let name = Name::Own(name);
        let fits = self.0.len() < MAX_NAMES || self.0.contains_key(&name);
        *self.0.entry(if fits { name } else { Name::Others }).or_default() += 1;
    }

    /// Each name that has a count of its own.
    pub fn named(&self) -> impl Iterator<Item = (&K, u64)> {
        self.0.iter().filter_map(|(name, &count)| match name {
            Name::Own(name) => Some((name, count)),
            Name::Others => None,
        })
    }
}

impl<K: Ord> Default for Tally<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_are_counted_together_and_read_back() {
        let mut tally = Tally::default();
        (0..MAX_NAMES + 5).for_each(|number| tally.count(format!("name {number}")));
        let stored = serde_json::to_value(&tally).unwrap();
        assert_eq!((&stored["name 0"], &stored["others"]), (&1.into(), &5.into()));
        assert_eq!(serde_json::from_value::<Tally<String>>(stored).unwrap().named().count(), MAX_NAMES);
    }
}
