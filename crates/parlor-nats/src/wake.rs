//! Telling the other nodes that the board has changed. They also poll, so a ping may be lost.

use futures_util::StreamExt;

use crate::Node;

pub(crate) async fn run(Node { hub, nats, prefix, .. }: Node) -> Option<()> {
    // A board with no nodes has only this hub.
    let own = hub.node()?;
    let subject = prefix.subject("wake");
    let mut commits = hub.commits();
    let mut pings = nats.client.subscribe(subject.clone()).await.ok()?;
    loop {
        tokio::select! {
            ping = pings.next() => {
                if ping?.payload != own {
                    hub.hear_of_commit();
                }
            }
            // Commits that land while a ping is being sent share the next one.
            changed = commits.changed() => {
                changed.ok()?;
                if nats.is_up() {
                    let _ = nats.client.publish(subject.clone(), own.clone().into()).await;
                }
            }
        }
    }
}
