//! Who calls whom, in columns from left to right.

use std::collections::BTreeMap;

use maud::{Markup, html};
use parlor_hub::board::words::clip;
use parlor_wire::Agent;

use super::bits::{self, Look};
use super::words;

const WIDTH: f64 = 164.0;
const HEIGHT: f64 = 40.0;
const PITCH: f64 = 270.0;
const GAP: f64 = 14.0;
/// The room that a line takes in a column that it only passes through.
const LANE: f64 = 2.0;
const MARGIN: f64 = 26.0;

/// How many tasks each source has handed each agent. A source is as in `Endings`.
pub type Traffic = BTreeMap<(String, String), u64>;

struct Node<'a> {
    /// None for a point on a line.
    source: Option<String>,
    agent: Option<&'a Agent>,
    column: usize,
    y: f64,
}

struct Edge {
    /// From the caller to the callee, by way of a point in each column between.
    path: Vec<usize>,
    tasks: u64,
}

impl Node<'_> {
    fn x(&self) -> f64 {
        self.column as f64 * PITCH + 1.0
    }

    fn height(&self) -> f64 {
        if self.source.is_some() { HEIGHT } else { LANE }
    }
}

fn reaches(links: &[(usize, usize)], from: usize, to: usize) -> bool {
    let (mut seen, mut at) = (vec![from], 0);
    while let Some(&node) = seen.get(at) {
        let next = links.iter().filter(|link| link.0 == node).map(|link| link.1);
        let new: Vec<usize> = next.filter(|it| !seen.contains(it)).collect();
        seen.extend(new);
        at += 1;
    }
    seen.contains(&to)
}

fn lay_out<'a>(agents: &'a [Agent], mut traffic: Traffic) -> (Vec<Node<'a>>, Vec<Edge>) {
    let mut nodes: Vec<Node<'a>> = Vec::new();
    for agent in agents {
        let source = format!("agent:{}", agent.name);
        for callee in &agent.calls {
            traffic.entry((source.clone(), callee.clone())).or_default();
        }
        nodes.push(Node { source: Some(source), agent: Some(agent), column: 1, y: 0.0 });
    }
    let find = |nodes: &[Node<'_>], name: &str| {
        nodes.iter().position(|it| it.source.as_deref() == Some(name))
    };
    let mut edges = Vec::new();
    for ((source, callee), tasks) in traffic {
        let Some(to) = find(&nodes, &format!("agent:{callee}")) else { continue };
        if !source.starts_with("agent:") && find(&nodes, &source).is_none() {
            nodes.push(Node { source: Some(source.clone()), agent: None, column: 0, y: 0.0 });
        }
        edges.extend(find(&nodes, &source).map(|from| Edge { path: vec![from, to], tasks }));
    }

    // The busiest calls point to the right, and those that would close a cycle point back.
    edges.sort_by_key(|edge| std::cmp::Reverse(edge.tasks));
    let mut forward = Vec::new();
    for edge in &edges {
        if !reaches(&forward, edge.path[1], edge.path[0]) {
            forward.push((edge.path[0], edge.path[1]));
        }
    }
    for _ in 0..nodes.len() {
        for &(from, to) in &forward {
            nodes[to].column = nodes[to].column.max(nodes[from].column + 1);
        }
    }
    let first = nodes.iter().map(|node| node.column).min().unwrap_or(0);
    nodes.iter_mut().for_each(|node| node.column -= first);
    for edge in &mut edges {
        for column in nodes[edge.path[0]].column + 1..nodes[edge.path[1]].column {
            edge.path.insert(edge.path.len() - 1, nodes.len());
            nodes.push(Node { source: None, agent: None, column, y: 0.0 });
        }
    }
    untangle(&mut nodes, &edges);
    (nodes, edges)
}

/// Sorts each column by where its nodes' neighbours are, to and fro, and centres it on zero.
fn untangle(nodes: &mut [Node<'_>], edges: &[Edge]) {
    let columns = nodes.iter().map(|node| node.column + 1).max().unwrap_or(0);
    let hops = || edges.iter().flat_map(|edge| edge.path.windows(2));
    for sweep in 0..5 {
        for step in 0..columns {
            let (column, own, other) =
                if sweep % 2 == 0 { (step, 1, 0) } else { (columns - 1 - step, 0, 1) };
            let mut pulls = vec![(0.0, 0.0); nodes.len()];
            for hop in hops().filter(|hop| nodes[hop[0]].column < nodes[hop[1]].column) {
                pulls[hop[own]] =
                    (pulls[hop[own]].0 + nodes[hop[other]].y, pulls[hop[own]].1 + 1.0);
            }
            let wish =
                |at: usize| if pulls[at].1 > 0.0 { pulls[at].0 / pulls[at].1 } else { nodes[at].y };
            let mut members: Vec<usize> =
                (0..nodes.len()).filter(|at| nodes[*at].column == column).collect();
            members.sort_by(|a, b| wish(*a).total_cmp(&wish(*b)));
            let mut y = -members.iter().map(|at| nodes[*at].height() + GAP).sum::<f64>() / 2.0;
            for at in members {
                nodes[at].y = y + (nodes[at].height() + GAP) / 2.0;
                y += nodes[at].height() + GAP;
            }
        }
    }
}

fn label(source: &str) -> (String, &'static str) {
    match source.split_once(':') {
        Some(("door", door)) => (door.to_owned(), "door"),
        Some((_, agent)) => (agent.to_owned(), ""),
        None if source == "people" => ("People".to_owned(), "console and API"),
        None => ("Schedules".to_owned(), "on a timer"),
    }
}

fn line(nodes: &[Node<'_>], path: &[usize]) -> String {
    let (from, to) = (&nodes[path[0]], &nodes[path[path.len() - 1]]);
    if from.column >= to.column {
        let (start, end) = (from.x() + WIDTH * 0.6, to.x() + WIDTH * 0.4);
        let (high, low) = (from.y - HEIGHT / 2.0, to.y - HEIGHT / 2.0);
        let crest = high.min(low) - if from.column == to.column { 16.0 } else { 30.0 };
        return format!("M{start} {high}C{start} {crest} {end} {crest} {end} {}", low - 1.0);
    }
    let mut line = format!("M{} {}", from.x() + WIDTH, from.y);
    for hop in path.windows(2) {
        let (a, b) = (&nodes[hop[0]], &nodes[hop[1]]);
        let middle = (a.x() + WIDTH + b.x()) / 2.0;
        line += &format!(
            "H{}C{middle} {} {middle} {} {} {}h6",
            a.x() + WIDTH,
            a.y,
            b.y,
            b.x() - 7.0,
            b.y
        );
    }
    line
}

pub fn draw(agents: &[Agent], traffic: Traffic) -> Markup {
    let (nodes, edges) = lay_out(agents, traffic);
    let width = nodes.iter().map(|node| node.x() + WIDTH + 1.0).fold(0.0, f64::max);
    let half =
        nodes.iter().map(|node| node.y.abs() + node.height() / 2.0).fold(0.0, f64::max) + MARGIN;
    let busiest = edges.iter().map(|edge| edge.tasks).max().unwrap_or(0).max(1) as f64;
    let name = |at: Option<&usize>| {
        at.and_then(|at| nodes[*at].source.as_deref()).map(|it| label(it).0).unwrap_or_default()
    };
    html! {
        div.graph tabindex="0" role="group" aria-label="Who calls whom" {
            svg.broad[width > 5.0 * PITCH] width=(width) height=(half * 2.0) viewBox={"0 " (-half) " " (width) " " (half * 2.0)} {
                marker #arrow viewBox="0 0 8 8" refX="7" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto" {
                    path d="M1 1l6 3-6 3z" {}
                }
                @for edge in &edges {
                    path.edge.unused[edge.tasks == 0] d=(line(&nodes, &edge.path)) marker-end="url(#arrow)"
                        stroke-width=(format!("{:.1}", 1.0 + 2.0 * (edge.tasks as f64 / busiest).sqrt())) {
                        title { (name(edge.path.first())) " to " (name(edge.path.last())) ": " (words::number(edge.tasks)) }
                    }
                }
                @for node in &nodes { @if let Some(source) = &node.source { (card(node, source)) } }
            }
        }
    }
}

fn card(node: &Node<'_>, source: &str) -> Markup {
    let (name, note) = label(source);
    html! {
        g.node.outside[node.agent.is_none()] transform={"translate(" (node.x()) " " (node.y - HEIGHT / 2.0) ")"} {
            @if let Some(agent) = node.agent {
                @let (look, live) = (Look::of_agent(agent), agent.queued + agent.running + agent.waiting);
                a href={"console/fleet/" (name)} {
                    rect.box width=(WIDTH) height=(HEIGHT) rx="8" {}
                    g class=(bits::hue(&name)) {
                        rect.tile x="9" y="10" width="20" height="20" rx="5" {}
                        text.letter x="19" y="24" { (bits::initial(&name)) }
                    }
                    text.name x="37" y="17" { (clip(&name, 16)) }
                    text class={"note " (look.tone)} x="37" y="31" { (look.label) @if live > 0 { " · " (words::compact(live)) " live" } }
                }
            } @else {
                rect.box width=(WIDTH) height=(HEIGHT) rx="20" {}
                text.name x="18" y="17" { (clip(&name, 16)) }
                text.note x="18" y="31" { (note) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callees_stand_right_of_their_callers_even_with_cycles() {
        let agent = |name: &str, calls: &[&str]| {
            let mut agent = Agent::default();
            (agent.name, agent.calls) =
                (name.to_owned(), calls.iter().map(|it| (*it).to_owned()).collect());
            agent
        };
        let agents = [agent("a", &["a", "b", "c"]), agent("b", &["c"]), agent("c", &["a", "gone"])];
        let (nodes, edges) = lay_out(&agents, [(("people".to_owned(), "a".to_owned()), 3)].into());
        let columns: Vec<usize> = nodes.iter().map(|node| node.column).collect();
        assert_eq!(columns, [1, 2, 3, 0, 2], "three agents, people, and a point beside b");
        assert_eq!(edges.len(), 6);
    }
}
