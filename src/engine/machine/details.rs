//! What the database's rules need to know of a machine.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{Machine, StepKind};

impl Machine {
    /// Each step's routes, choices and limits, under every name that the step has had.
    pub(crate) fn details(&self) -> Value {
        let ranks = self.ranks();
        let mut details = Map::new();
        for step in &self.steps {
            let names: Vec<&String> = step.renamed_from.iter().chain([&step.name]).collect();
            let choices = match &step.kind {
                StepKind::Approval(choices) => step.choices(choices),
                _ => Value::Null,
            };
            let mut described = json!({
                "next": step.next,
                "on": step.on,
                "late": step.on_deadline,
                "choices": choices,
                "names": names,
                "rank": ranks.get(step.name.as_str()),
                "concurrency": step.concurrency,
                "rate": step.rate.as_ref().map(ToString::to_string),
                "permit": step.permit,
            });
            // Only where they are set, so that other machines keep their version.
            for (key, list) in [("needs", &step.needs), ("show", &step.show), ("edit", &step.edit)]
            {
                if !list.is_empty() {
                    described[key] = json!(list);
                }
            }
            if let Some(state) = &step.on_child_failure {
                described["child_failure"] = json!(state);
            }
            details.extend(names.iter().map(|name| (name.to_string(), described.clone())));
        }
        for state in &self.alert_on {
            details.entry(state).or_insert(json!({}))["alert"] = json!(true);
        }
        if let Some(undo) = self.on_cancel.as_ref().and_then(|step| details.get_mut(step)) {
            undo["undo"] = json!(true);
        }
        let first = self.steps.first().and_then(|step| details.get_mut(&step.name));
        if let Some(first) = first.filter(|_| !self.title.is_empty()) {
            first["title"] = json!(self.title);
        }
        Value::Object(details)
    }

    /// The same for two files exactly when they have the same steps, and the database would be told
    /// the same of both.
    pub(crate) fn version(&self) -> String {
        let steps: Vec<&str> = self.step_names().collect();
        let own_file = (!self.is_built_in()).then(|| self.text().parse::<toml::Table>().ok());
        let written = own_file.flatten().and_then(|mut file| file.remove("step"));
        let mut told =
            json!([steps, self.finals, self.failed_holds_group, self.details(), written]);
        told.sort_all_objects();
        hex::encode(&Sha256::digest(told.to_string())[..8])
    }

    /// Numbers the states from 0 in the order in which items come to them, whatever their order in
    /// the file. A route leads to a higher rank, unless it closes a loop.
    pub(crate) fn ranks(&self) -> HashMap<&str, usize> {
        let mut left = Vec::new();
        if let Some(first) = self.steps.first() {
            self.walk(&first.name, &mut HashSet::new(), &mut left);
        }
        left.into_iter().rev().zip(0..).collect()
    }

    /// Lists each state after all that can be reached from it for the first time.
    fn walk<'a>(&'a self, state: &'a str, seen: &mut HashSet<&'a str>, left: &mut Vec<&'a str>) {
        if !seen.insert(state) {
            return;
        }
        // Any step may lead to the undo, so that is walked first and ranks last.
        if let Some(undo) = &self.on_cancel {
            self.walk(undo, seen, left);
        }
        if let Some(step) = self.steps.iter().find(|step| step.name == state) {
            for (_, to) in step.exits() {
                self.walk(to, seen, left);
            }
        }
        left.push(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_follow_the_routes_and_not_the_file() {
        let text = "name = 'm'
            step = [
                { name = 'start', action = 'noop', next = 'split' },
                { name = 'review', approval = ['ok', 'redo'], on = { redo = 'split' }, \
                next = 'done' },
                { name = 'split', action = 'noop', next = 'review' },
            ]";
        let machine = Machine::parse("m.toml", text).unwrap();
        let ranks = machine.ranks();
        assert_eq!(["start", "split", "review", "done"].map(|state| ranks[state]), [0, 1, 2, 3]);
    }
}
