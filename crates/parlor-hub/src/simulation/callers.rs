//! A caller that starts a task, follows it and answers it, and repeats whatever it is unsure of.

use parlor_board::{Refusal, RefusalKind, TaskId, What};
use serde_json::{from_value, json};

use super::World;
use super::pretend::delay;
use super::workers::CLERK;
use crate::feeds::Follower;
use crate::{Operator, Principal};

async fn insist<T>(world: &World, request: impl AsyncFn(Operator) -> Result<T, Refusal>) -> T {
    loop {
        delay(50).await;
        let life = world.node.life().await;
        let Principal::Operator(operator) = life.owner else { unreachable!() };
        match life.death.run_until_cancelled(request(operator)).await {
            Some(Ok(reply)) if !world.node.faults.strike(4) => return reply,
            Some(Err(refusal)) => assert_eq!(refusal.kind, RefusalKind::Unavailable, "{refusal}"),
            _ => {}
        }
    }
}

pub(super) async fn hand_off(world: &World, number: usize) {
    let request = json!({"agent": CLERK, "text": number.to_string(), "key": number.to_string()});
    let submit =
        async |operator: Operator| operator.submit(from_value(request.clone()).unwrap()).await;
    let task = TaskId::parse(&insist(world, submit).await.0.id).unwrap();
    world.ledger.accepted(task, number);

    let mut seen = 0;
    loop {
        let life = world.node.life().await;
        let mut follower = Follower::new(&life.hub, task, seen);
        while let Some(Ok(event)) = life.death.run_until_cancelled(follower.next()).await {
            seen += 1;
            assert_eq!(event.seq, seen, "the stream skipped or repeated an event");
            world.ledger.streamed(&event);
            match &event.what {
                What::Asking(Some(asking)) => {
                    let key = number.to_string();
                    let answer =
                        json!({"to": asking.question, "text": format!("a{key}"), "key": key});
                    insist(world, async |it| it.answer(from_value(answer.clone()).unwrap()).await)
                        .await;
                }
                What::Ended(_) => return,
                _ => {}
            }
        }
        delay(50).await;
    }
}
