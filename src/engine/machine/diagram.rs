use super::Machine;

impl Machine {
    /// The machine as a Mermaid state diagram.
    pub fn mermaid(&self) -> String {
        // Numbered ids, because a name may hold a `-` or be one of Mermaid's keywords.
        let id =
            |name: &str| format!("s{}", self.states().position(|state| state == name).unwrap_or(0));
        let mut lines: Vec<String> =
            self.states().map(|state| format!("state \"{state}\" as {}", id(state))).collect();
        lines.push("[*] --> s0".into());
        for step in &self.steps {
            for (label, to) in step.exits() {
                let label = label.map(|label| format!(": {}", escaped(label))).unwrap_or_default();
                lines.push(format!("{} --> {}{label}", id(&step.name), id(to)));
            }
        }
        lines.extend(self.on_cancel.iter().map(|undo| format!("[*] --> {}: cancel", id(undo))));
        lines.extend(self.finals.iter().map(|state| format!("{} --> [*]", id(state))));
        format!("stateDiagram-v2\n    {}\n", lines.join("\n    "))
    }
}

fn escaped(label: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " _-".contains(c);
    label
        .chars()
        .map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", c as u32) })
        .collect()
}
