//! A machine as a state diagram in SVG. The states stand in a column, so it fits a phone. The plain
//! way on is an arrow down, and every other way runs beside the column, in a track for its target.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::{
    engine::{
        machine::Machine,
        store::{Count, Pause, Status},
        text::shortened,
    },
    web::{
        filter_params::FilterParams,
        parts::{number, span},
    },
};

const WIDTH: usize = 372;
const NODE_WIDTH: usize = 264;
const NODE_HEIGHT: usize = 44;
const LINE_HEIGHT: usize = 15;
const LINE_CHARS: usize = 42;
const GAP: usize = 17;
const TRACK_GAP: usize = 9;

struct Node<'a> {
    name: &'a str,
    is_final: bool,
    /// The counts, wrapped to fit.
    lines: Vec<Vec<&'a Count>>,
    /// Each other node that it leads to by the side, with the outcomes that go there.
    exits: Vec<(usize, String)>,
    /// The outcomes that lead to the node below, if any do. The plain way on has no name.
    down: Option<String>,
    top: usize,
    height: usize,
}

/// Without a `machine`, as for one that only another host has the file of, it draws no arrows.
pub(super) fn draw(
    name: &str,
    machine: Option<&Machine>,
    counts: &[Count],
    pauses: &[Pause],
) -> Markup {
    let nodes = laid_out(name, machine, counts);
    let mut targets: Vec<usize> =
        nodes.iter().flat_map(|node| node.exits.iter().map(|(to, _)| *to)).collect();
    targets.sort_unstable();
    targets.dedup();
    let first_track = NODE_WIDTH + 84;
    let width = WIDTH.max(first_track + targets.len() * TRACK_GAP);
    let height = nodes.last().map_or(0, |node| node.top + node.height) + 2;
    let left = if targets.is_empty() { (WIDTH - NODE_WIDTH) / 2 } else { 1 };
    html! {
        svg.diagram viewBox={ "-" (left) " 0 " (width + 2) " " (height) } role="group"
        aria-label={ "The states of " (name) } {
            @for node in &nodes {
                @if let Some(label) = &node.down { (arrow_down(node.top + node.height, label)) }
                @for (place, (to, label)) in node.exits.iter().enumerate() {
                    @let track = first_track + TRACK_GAP * targets.binary_search(to).unwrap_or(0);
                    (arrow_beside(node.top + 24 + place * LINE_HEIGHT, track, nodes[*to].top + 9,
                        label))
                }
                (node.drawn(name, !node.is_final && pauses.iter().any(|pause| pause.covers(name,
                    node.name))))
            }
        }
    }
}

fn laid_out<'a>(name: &str, machine: Option<&'a Machine>, counts: &'a [Count]) -> Vec<Node<'a>> {
    let counts = || counts.iter().filter(|row| row.machine == name);
    let mut states: Vec<&str> = machine.into_iter().flat_map(Machine::states).collect();
    for row in counts() {
        if !states.contains(&row.state.as_str()) {
            states.push(row.state.as_str());
        }
    }
    let mut nodes: Vec<Node> = Vec::new();
    for (place, state) in states.iter().enumerate() {
        let step = machine.and_then(|machine| machine.steps.get(place));
        let mut ways = BTreeMap::<usize, Vec<&str>>::new();
        for (label, to) in step.map(|step| step.exits()).unwrap_or_default() {
            if let Some(to) = states.iter().position(|state| *state == to) {
                ways.entry(to).or_default().push(label.unwrap_or("next"));
            }
        }
        let down = ways
            .remove(&(place + 1))
            .map(|labels| if labels == ["next"] { String::new() } else { labels.join(", ") });
        let mut exits: Vec<_> =
            ways.into_iter().map(|(to, labels)| (to, labels.join(", "))).collect();
        // In this order they do not cross each other.
        exits.sort_by_key(|(to, _)| if *to <= place { (0, *to) } else { (1, states.len() - to) });
        let mut rows: Vec<&Count> = counts().filter(|row| row.state == *state).collect();
        rows.sort_by_key(|row| row.status);
        let lines = wrapped(rows);
        let height =
            NODE_HEIGHT + LINE_HEIGHT * (lines.len().max(exits.len().saturating_sub(1)).max(1) - 1);
        let top = nodes.last().map_or(1, |above| above.top + above.height + GAP);
        let is_final = machine.is_some_and(|machine| machine.is_final(state));
        nodes.push(Node { name: state, is_final, lines, exits, down, top, height });
    }
    nodes
}

fn said(row: &Count) -> String {
    format!("{} {}", number(row.count), row.status)
}

fn wrapped(rows: Vec<&Count>) -> Vec<Vec<&Count>> {
    let mut lines: Vec<Vec<&Count>> = Vec::new();
    for row in rows {
        match lines.last_mut() {
            Some(line)
                if line.iter().chain([&row]).map(|row| said(row).len() + 2).sum::<usize>()
                    <= LINE_CHARS =>
            {
                line.push(row)
            }
            _ => lines.push(vec![row]),
        }
    }
    lines
}

fn arrow_down(from: usize, label: &str) -> Markup {
    let middle = NODE_WIDTH / 2;
    html! {
        path.edge d=(format!("M{middle} {from}v{} m-4 -5l4 5l4 -5", GAP - 1)) {}
        text.label x=(middle + 10) y=(from + 12) { title { (label) } (shortened(label, 22)) }
    }
}

fn arrow_beside(from: usize, track: usize, to: usize, label: &str) -> Markup {
    let turn = if to > from { 5 } else { -5 };
    let corner = track - 5;
    let end = to as i64 - turn;
    let tip = NODE_WIDTH + 1;
    let path = format!(
        "M{NODE_WIDTH} {from}H{corner} q5 0 5 {turn} V{end} q0 {turn} -5 {turn} H{tip} m5 -4l-5 \
         4l5 4"
    );
    html! {
        path.edge d=(path) {}
        text.label x=(NODE_WIDTH + 8) y=(from - 3) { title { (label) } (shortened(label, 12)) }
    }
}

impl Node<'_> {
    fn drawn(&self, machine: &str, is_paused: bool) -> Markup {
        let rows = || self.lines.iter().flatten();
        let has = |status| rows().any(|row| row.status == status);
        let mood =
            [Status::Failed, Status::Running, Status::Waiting, Status::Ready, Status::Finished]
                .into_iter()
                .find(|status| has(*status));
        let oldest = rows().filter_map(|row| row.oldest_seconds).reduce(f64::max);
        let aside = [
            is_paused.then(|| "paused".into()),
            oldest.map(|seconds| format!("oldest {}", span(seconds.max(1.0)))),
        ];
        let aside = aside.into_iter().flatten().collect::<Vec<String>>().join(", ");
        html! {
            g class={ "node " (mood.map_or("empty", Status::as_str)) @if is_paused { " paused" } }
            transform={ "translate(0 " (self.top) ")" } {
                rect width=(NODE_WIDTH) height=(self.height) rx=(if self.is_final { 16 }
                    else { 6 }) {}
                a href=(FilterParams::at(machine, self.name, None).link("/items")) {
                    text.name x="12" y="18" {
                        title { (self.name) }
                        (shortened(self.name, 30usize.saturating_sub(aside.len() * 3 / 4)))
                    }
                }
                text.label x=(NODE_WIDTH - 12) y="18" text-anchor="end" { (aside) }
                @if self.lines.is_empty() { text.label x="12" y="35" { "no items" } }
                @for (place, line) in self.lines.iter().enumerate() {
                    text x="12" y=(35 + place * LINE_HEIGHT) {
                        @for (place, row) in line.iter().enumerate() {
                            a href=(FilterParams::at(machine, self.name,
                                Some(row.status)).link("/items")) {
                                tspan class=(row.status) dx=(if place == 0 { 0 } else { 9 }) {
                                    (said(row)) }
                            }
                        }
                    }
                }
            }
        }
    }
}
