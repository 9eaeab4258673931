//! What must hold of every decision, and of the board between any two. Every test checks these.

use std::collections::BTreeMap;

use parlor_board::*;

use crate::driver::Board;

/// `board` is as it was before the ruling.
pub fn check_ruling(board: &Board, command: &Command, ruling: Result<&Decision, &Refusal>) {
    let refusal = ruling.err().map(|refusal| refusal.kind);
    assert_ne!(refusal, Some(RefusalKind::Internal), "{ruling:?}");
    if let Command::Report { turn, .. } | Command::Renew(turn) | Command::Disconnected(turn) =
        command
    {
        let is_current = board.task(turn.task).turn().is_some_and(|now| now.number == turn.number);
        assert_eq!(refusal == Some(RefusalKind::Stale), !is_current, "the fence failed: {turn:?}");
    }
    let Ok(decision) = ruling else { return };

    let mut latest = BTreeMap::new();
    for event in &decision.events {
        let before = board.events.get(&event.task).map_or(0, |events| events.len() as u64);
        let seq = latest.entry(event.task).or_insert(before);
        *seq += 1;
        assert_eq!(event.seq, *seq, "a gap in the events of {:?}", event.task);
        if board.get::<Task>(&Key::Task(event.task)).is_some_and(|task| !task.is_live()) {
            assert!(
                matches!(event.what, What::Retried(_) | What::Delivery { .. }),
                "{event:?} came after the end"
            );
        }
    }
    for (key, after) in &decision.writes {
        match (board.records.get(key), after) {
            (Some(Record::Task(old)), Some(Record::Task(new))) => check_change(old, new, decision),
            (Some(Record::Memo(old)), _) if matches!(old.body, MemoBody::Step(_)) => {
                panic!("the saved step {key:?} changed");
            }
            (Some(Record::Question(old)), _) => assert_eq!(old.closure, None, "it closed twice"),
            _ => {}
        }
    }
}

fn check_change(old: &Task, new: &Task, decision: &Decision) {
    assert!(old.is_live() || old.phase == new.phase, "{:?} left its end state", old.id);
    let number = |task: &Task| task.turn().map(|turn| turn.number);
    if number(old) == number(new) {
        return;
    }
    if let Some(number) = number(old) {
        let ended = TurnId { task: old.id, number };
        let frees =
            |effect: &&Effect| matches!(effect, Effect::TurnEnded { turn, .. } if *turn == ended);
        assert_eq!(decision.effects.iter().filter(frees).count(), 1, "{ended:?} kept its runner");
    }
    if let Some(number) = number(new) {
        assert_eq!(number, old.attempts.turns + 1, "a fence was used twice");
        assert!(old.phase == Phase::Queued && old.own_reason().is_none(), "{old:?} was not ready");
    }
}

pub fn check_board(board: &Board) {
    let tasks: Vec<&Task> = board.all().collect();
    for (key, record) in &board.records {
        match (key, record) {
            (_, Record::Task(task)) => {
                check_events(task, &board.events[&task.id]);
                check_timer(task);
                check_links(board, task);
                check_children(board, task, &tasks);
            }
            (Key::Thread(id), Record::Thread(thread)) => check_thread(board, *id, thread, &tasks),
            (Key::Hold(name), Record::Hold(hold)) => check_hold(board, name, hold),
            (_, Record::Question(question)) => check_question(board, question),
            _ => {}
        }
    }
    for (name, policy) in &board.rules.agents {
        let running = ids(&tasks, |task| task.agent == *name && task.turn().is_some());
        let mut agent = board.agent(name);
        if let Some(limit) = policy.concurrency {
            assert!(running.len() <= limit as usize, "{name} runs too many turns");
            agent.running.sort();
            assert_eq!(agent.running, running, "{name} leaked a slot");
        }
        if let Some(Parked { probe: Probe::Running(probe), .. }) = agent.parked {
            assert!(running.contains(&probe), "{name} waits for a probe that is over");
        }
    }
}

fn ids(tasks: &[&Task], wanted: impl Fn(&Task) -> bool) -> Vec<TaskId> {
    tasks.iter().filter(|task| wanted(task)).map(|task| task.id).collect()
}

fn check_events(task: &Task, events: &[Event]) {
    assert_eq!(task.seq, events.len() as u64);
    assert_eq!(events.last().unwrap().state, task.state(), "no event told of {task:?}");
    let ends = events.iter().filter(|event| matches!(event.what, What::Ended(_))).count();
    assert_eq!(ends, usize::from(!task.is_live()), "{:?} must end once", task.id);
}

fn check_timer(task: &Task) {
    let turn = task.turn();
    let times = [
        task.deadline.filter(|_| task.is_live()),
        task.queue.backoff_until,
        task.waits.until,
        turn.map(|turn| turn.lease_until),
        turn.map(|turn| turn.timeout_at),
    ];
    if let Some(first) = times.into_iter().flatten().min() {
        assert!(task.due_at.is_some_and(|due| due <= first), "{task:?} would oversleep");
    }
    if !task.is_live() && (task.children.live > 0 || !task.links.dependents.is_empty()) {
        assert!(task.due_at.is_some(), "{task:?} left work undone");
    }
}

/// Whatever a task says that it waits for is still to come.
fn check_links(board: &Board, task: &Task) {
    let id = task.id;
    if task.phase == Phase::Waiting {
        assert_ne!(task.waits, Waits::default(), "{id:?} waits for nothing");
    }
    if !task.is_live() {
        assert!(task.holds.is_empty() && task.questions.own.is_empty(), "{task:?} kept something");
    }
    let Questions { own, outward, for_caller, referred, .. } = &task.questions;
    let listed = [own, outward, for_caller, &task.waits.questions].into_iter().flatten();
    for question in listed.chain(referred.iter().map(|entry| &entry.question)) {
        assert_eq!(board.question(*question).closure, None, "{id:?} lists a closed question");
    }
    for name in &task.holds {
        let hold = board.hold(name).unwrap();
        assert!(hold.holders.iter().chain(&hold.waiters).any(|claim| claim.task == id));
    }
    for name in &task.waits.holds {
        let is_waiter = |hold: &Hold| hold.waiters.iter().any(|claim| claim.task == id);
        assert!(board.hold(name).is_some_and(is_waiter), "{id:?} is not in line for {name}");
    }
    for other in &task.waits.dependencies {
        assert!(board.task(*other).links.dependents.contains(&id), "{id:?} will not be told");
    }
    if task.attempts.turns > 0 {
        let is_done = |other: &TaskId| board.task(*other).state() == State::Completed;
        assert!(task.links.after.iter().all(is_done), "{id:?} ran too soon");
    }
    if let Some(KeptBack { ancestor, .. }) = task.queue.kept_back.filter(|_| task.is_live()) {
        let ancestor = board.task(ancestor);
        assert!(ancestor.queue.keeps_back.is_some(), "{id:?} will never be let go");
    }
    if task.queue.ready_since.is_some() {
        assert!(board.hints.iter().any(|(_, hint)| *hint == id), "nobody heard {id:?} is ready");
    }
}

fn check_children(board: &Board, task: &Task, tasks: &[&Task]) {
    let live = ids(tasks, |child| child.parent() == Some(task.id) && child.is_live());
    assert_eq!(task.children.live, live.len() as u64);
    let is_awaited = |child: &&TaskId| {
        let call = &board.task(**child).lineage.as_ref().unwrap().call;
        matches!(
            board.memo(task.id, MemoKind::Call, call),
            Some(MemoBody::Call { awaited_in: Some(turn), .. }) if *turn == task.attempts.turns
        )
    };
    if task.is_live() {
        let awaited = live.iter().filter(is_awaited).count() as u64;
        assert_eq!(task.waits.children, awaited, "{:?} miscounts its children", task.id);
    }
    if task.lineage.is_none() {
        let (budget, size) = (&board.rules.policy(&task.agent).budget, task.tree.descendants + 1);
        assert_eq!(size, ids(tasks, |other| other.root() == task.id).len() as u64);
        assert!(size <= budget.tasks && task.tree.turns <= budget.turns, "over budget: {task:?}");
    }
}

fn check_thread(board: &Board, id: ThreadId, thread: &Thread, tasks: &[&Task]) {
    let mut own: Vec<&Task> = tasks.iter().copied().filter(|task| task.thread == id).collect();
    own.sort_by_key(|task| task.place);
    assert_eq!(ids(&own, |task| task.turn().is_some()), Vec::from_iter(thread.running));
    let line = ids(&own, |task| {
        task.phase == Phase::Queued && matches!(task.own_reason(), None | Some(Reason::ThreadBusy))
    });
    assert_eq!(Vec::from_iter(thread.line.iter().map(|(_, task)| *task)), line);
    let ready = line.first().copied().filter(|_| thread.running.is_none());
    assert_eq!(thread.ready, ready);
    assert_eq!(ids(&own, |task| task.queue.ready_since.is_some()), Vec::from_iter(ready));
    let asking = ids(&own, |task| task.is_live() && !task.questions.for_caller.is_empty());
    assert_eq!(thread.asking.len(), asking.len());
    assert!(
        thread.asking.iter().all(|task| board.task(*task).thread == id && asking.contains(task))
    );
}

fn check_hold(board: &Board, name: &str, hold: &Hold) {
    let user = hold.user().unwrap_or_else(|| panic!("nobody has {name}, yet it has a record"));
    for pair in hold.holders.windows(2) {
        assert!(
            board.task(pair[1].task).ancestors().contains(&pair[0].task),
            "{name} has two users"
        );
    }
    for claim in hold.holders.iter().chain(&hold.waiters) {
        let holds = &board.task(claim.task).holds;
        assert!(holds.iter().any(|held| held == name), "{:?} leaked {name}", claim.task);
    }
    for waiter in &hold.waiters {
        assert!(!waiter.ancestors.contains(&user), "{:?} could borrow {name}", waiter.task);
    }
}

fn check_question(board: &Board, question: &Question) {
    let Question { id, task, root, addressee, .. } = question;
    if question.prompt.form == Form::Approval {
        let is_person =
            matches!(addressee, Addressee::Operators | Addressee::Caller(Actor::Person(_)));
        assert!(is_person, "an approval went to {addressee:?}");
    }
    match (&question.closure, addressee) {
        (Some(Closure::Answered(answer)), _) => {
            let is_addressee = match addressee {
                Addressee::Caller(caller) => answer.by.actor == *caller,
                Addressee::Task(task) => answer.by == By::agent(&board.task(*task).agent),
                Addressee::Operators => false,
            };
            assert!(is_addressee || answer.by.actor.is_operator(), "{question:?}");
        }
        (Some(_), _) => {}
        (None, Addressee::Task(answerer)) => {
            assert!(board.task(*answerer).questions.referred.iter().any(|to| to.question == *id));
        }
        (None, _) => assert!(board.task(*root).questions.outward.contains(id)),
    }
    assert_eq!(board.task(*task).questions.own.contains(id), question.closure.is_none());
}
