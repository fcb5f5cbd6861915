//! Works that are their own members, by way of others or not.

use std::collections::{BTreeMap, HashMap, VecDeque};

/// Each work's, by its pid.
type Members = HashMap<String, Vec<String>>;

/// The shortest way from `pid` through its members back to itself.
pub(crate) fn through<'a>(pid: &'a str, members: &'a Members) -> Option<Vec<&'a str>> {
    let mut parents = HashMap::<&str, &str>::new();
    let mut queue = VecDeque::from([pid]);
    while let Some(parent) = queue.pop_front().filter(|_| !parents.contains_key(pid)) {
        for child in members.get(parent).into_iter().flatten() {
            parents.entry(child).or_insert_with(|| {
                queue.push_back(child);
                parent
            });
        }
    }
    let upward = std::iter::successors(parents.get(pid).copied(), |child| {
        parents.get(child).copied().filter(|_| *child != pid)
    });
    let mut way: Vec<&str> = std::iter::once(pid).chain(upward).collect();
    way.reverse();
    (way.len() > 1).then_some(way)
}

pub(crate) fn shown(way: &[&str]) -> String {
    format!("{:.1000}", way.join(" → "))
}

/// Each work that is on a cycle, with one that it is on.
pub(crate) fn all(members: &Members) -> BTreeMap<&str, String> {
    let mut found = BTreeMap::new();
    for pid in leading_to_one(members) {
        if !found.contains_key(pid)
            && let Some(way) = through(pid, members)
        {
            let shown = shown(&way);
            found.extend(way.into_iter().map(|pid| (pid, shown.clone())));
        }
    }
    found
}

/// What is left once the works with no members have been taken away, over and over. A search from
/// every work would take quadratic time.
fn leading_to_one(members: &Members) -> Vec<&str> {
    let mut parents = HashMap::<&str, Vec<&str>>::new();
    let mut members_left = BTreeMap::<&str, usize>::new();
    for (parent, children) in members {
        for child in children.iter().filter(|child| members.contains_key(*child)) {
            parents.entry(child).or_default().push(parent);
            *members_left.entry(parent).or_default() += 1;
        }
    }
    let mut bare = Vec::from_iter(parents.keys().filter(|pid| !members_left.contains_key(*pid)));
    while let Some(child) = bare.pop() {
        for parent in parents.get(child).into_iter().flatten() {
            let left = members_left.entry(parent).or_insert(1);
            *left -= 1;
            bare.extend((*left == 0).then_some(parent));
        }
    }
    members_left.into_iter().filter(|(_, left)| *left > 0).map(|(pid, _)| pid).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_named_only_for_the_works_on_it() {
        let edges = [
            ("top", "a b"),
            ("a", "shared c"),
            ("b", "shared"),
            ("c", "d"),
            ("d", "a"),
            ("own", "own"),
        ];
        let members = edges
            .map(|(parent, children)| {
                (parent.into(), children.split(' ').map(Into::into).collect())
            })
            .into();
        let ways = ["top", "b", "shared", "a", "own"]
            .map(|pid| shown(&through(pid, &members).unwrap_or_default()));
        assert_eq!(ways, ["", "", "", "a → c → d → a", "own → own"]);
        assert_eq!(Vec::from_iter(all(&members).into_keys()), ["a", "c", "d", "own"]);
    }
}
