//! Several hubs on one board.

use super::{Ruling, Tx};
use crate::{Bookmark, Key, Nodes, Presence, Rules, Serving, Turn};

/// A node says that it is there three times a lease, and counts as there for half of one. So when
/// a lease runs out, the board can tell whether the node died or only the worker.
pub(super) fn present(tx: &mut Tx<'_>, runners: Option<&[Serving]>) -> Ruling {
    let (now, rules) = (tx.now, tx.rules);
    let Some(name) = &rules.node else { return Ok(()) };
    let Nodes(nodes) = tx.edit_or_default(&Key::Nodes)?;
    nodes.retain(|other, presence| !is_this(rules, other) && presence.until > now);
    let presence =
        |runners: &[Serving]| Presence { until: now + rules.lease / 2, runners: runners.to_vec() };
    nodes.extend(runners.map(|runners| (name.clone(), presence(runners))));
    Ok(())
}

fn is_this(rules: &Rules, node: &str) -> bool {
    [&rules.node, &rules.former_node].into_iter().flatten().any(|name| name == node)
}

/// Whether the turn is in the care of another node, and if so whether that one is alive.
pub(super) fn elsewhere(tx: &Tx<'_>, turn: &Turn) -> Ruling<Option<bool>> {
    let Some(node) = turn.node.as_ref().filter(|node| !is_this(tx.rules, node)) else {
        return Ok(None);
    };
    let nodes = tx.read::<Nodes>(&Key::Nodes)?;
    Ok(Some(nodes.is_some_and(|nodes| nodes.alive(tx.now).any(|(name, _)| name == node))))
}

/// A bookmark only moves forwards, whichever node moves it.
pub(super) fn bookmark(tx: &mut Tx<'_>, name: &str, place: u64) -> Ruling {
    let Bookmark(known) = tx.edit_or_default(&Key::Bookmark(name.to_owned()))?;
    *known = place.max(*known);
    Ok(())
}
