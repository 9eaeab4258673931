//! Each test here runs against both stores.

use parlor_board::*;
use parlor_store::{
    Commit, Error, IdKind, Period, QuestionQuery, Stalled, Store, TaskQuery, Versioned, Write,
};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::samples::*;

macro_rules! on_both_stores {
    ($($test:ident,)*) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&mut parlor_store::sqlite::open(folder.path()).unwrap()).await;
            }
        )*}
        mod postgres {$(
            #[tokio::test]
            async fn $test() {
                let server = crate::server::Server::shared();
                super::$test(&mut crate::server::open(&server.database(), "a").await).await;
            }
        )*}
    };
}

on_both_stores! {
    records_read_back_as_written,
    a_stale_write_fails_the_whole_commit,
    timers_come_in_order,
    ready_tasks_go_by_priority_and_then_by_lane_in_turn,
    tasks_are_filtered_and_paged,
    live_tasks_are_counted,
    ended_tasks_are_counted_once_and_old_counts_dropped,
    an_outline_leaves_out_what_is_many,
    questions_are_listed_oldest_first,
    ids_are_completed,
    notes_are_listed_under_their_prefix,
    events_are_read_by_task_and_by_commit,
    a_page_of_events_is_bounded_in_bytes,
    blobs_are_named_by_their_content,
    a_broken_upload_leaves_no_blob,
}

async fn ended_tasks_are_counted_once_and_old_counts_dropped(store: &mut Store) {
    let ended = |number: u128, at: i64| {
        let mut task = task(number);
        task.used.spend = Spend { tokens: 7, cost: u64::MAX };
        let end = End { state: State::Completed, message: None, fault: None };
        Task {
            phase: Phase::Ended(end),
            created_at: Timestamp(at - 50),
            since: Timestamp(at),
            ..task
        }
    };
    let counts = async |store: &Store, period| {
        let mut found = store.reader.endings(period, Timestamp(0)).await.unwrap();
        found.sort_by_key(|it| it.start);
        found.iter().map(|it| (it.start.0, it.tasks, it.millis, it.tokens)).collect::<Vec<_>>()
    };
    save_tasks(store, [task(1), task(2), ended(3, 60_100)]).await;
    save_tasks(store, [ended(1, 60_200)]).await;
    save_tasks(store, [Task { due_at: Some(Timestamp(1)), ..ended(1, 60_200) }]).await;
    assert_eq!(counts(store, Period::Minute).await, [(60_000, 2, 100, 14)]);

    let day = 86_400_000;
    save_tasks(store, [ended(4, day)]).await;
    assert_eq!(counts(store, Period::Minute).await, [(day, 1, 50, 7)]);
    assert_eq!(counts(store, Period::Hour).await, [(0, 2, 100, 14), (day, 1, 50, 7)]);
}

async fn an_outline_leaves_out_what_is_many(store: &mut Store) {
    let lookalike = Content::Data(json!({"what": {"log": ""}}));
    let chunk = Chunk { name: "a".to_owned(), parts: Vec::new(), append: false, last: false };
    let whats = [
        What::Submitted(Message::new(vec![Part::new(lookalike)])),
        What::Log(ODD.to_owned()),
        What::Progress(ODD.to_owned()),
        What::Usage(Spend::default()),
        What::Artifact(chunk),
        What::Suspended,
        What::Woke,
    ];
    let by = By::agent(r#""what":{"log""#);
    let events: Vec<Event> = (1..)
        .zip(whats)
        .map(|(seq, what)| Event { what, by: by.clone(), ..event(1, seq, "") })
        .collect();
    save(store, &[task_entry(task(1))], &events).await;
    assert_eq!(
        store.reader.outline(id(1), 2).await.unwrap(),
        [events[0].clone(), events[5].clone()]
    );
}

async fn records_read_back_as_written(store: &mut Store) {
    let memo = Memo { order: 1, body: MemoBody::Step(json!({"z": 0.1, "a": [ODD, u64::MAX]})) };
    let entries = [
        (Key::Memo(id(1), MemoKind::Step, ODD.to_owned()), Some(memo.clone().into_record())),
        task_entry(task_of(ODD, 0, 1)),
        (Key::Hold("absent".to_owned()), None),
        question_entry(question(1, 1, 1)),
        bookmark(ODD, 1),
        bookmark("", 2),
        task_entry(task(2)),
    ];
    let version = save(store, &entries, &[]).await;
    let (mut keys, mut records): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    keys.push(keys[0].clone());
    records.push(records[0].clone());
    let versioned = |record: &Option<Record>| Some(Versioned { version, record: record.clone()? });
    let expected: Vec<_> = records.iter().map(versioned).collect();
    assert_eq!(store.writer.load(&keys).await.unwrap(), expected);
    let found = store.reader.get(keys).await.unwrap();
    // As text, since the order of keys counts.
    assert_eq!(json!(found).to_string(), json!(records).to_string());
    assert_eq!(store.reader.memos(id(1)).await.unwrap(), [(ODD.to_owned(), memo)]);
    assert_eq!(store.reader.memos(id(2)).await.unwrap(), []);

    let (gone, changed) = ((bookmark(ODD, 0).0, None), bookmark("", 3));
    save(store, &[gone.clone(), changed.clone()], &[]).await;
    assert_eq!(store.reader.get(vec![gone.0, changed.0]).await.unwrap(), [None, changed.1]);
}

async fn notes_are_listed_under_their_prefix(store: &mut Store) {
    let odd = format!("hub/a/{ODD}");
    let note = Note { value: json!(ODD), task: None, expires_at: None };
    let keys = ["hub/a/2", &odd, "hub/a/1", "hub/a0", "hub/a-b/1", "hub/ab/1"];
    let entries = keys.map(|key| (Key::Note(key.to_owned()), Some(note.clone().into_record())));
    save(store, &entries, &[]).await;
    for (after, limit, expected) in
        [("", 9, vec!["hub/a/1", "hub/a/2", &odd]), ("hub/a/1", 1, vec!["hub/a/2"])]
    {
        let found = store.reader.notes("hub/a/".to_owned(), after.to_owned(), limit).await.unwrap();
        assert_eq!(found.iter().map(|(key, _)| key).collect::<Vec<_>>(), expected);
        assert_eq!(found[0].1, note);
    }
}

async fn a_stale_write_fails_the_whole_commit(store: &mut Store) {
    let ((key, record), (other, new)) = (bookmark("a", 1), task_entry(task(1)));
    let version = save(store, &[bookmark("a", 1)], &[]).await;
    let old = Versioned { version, record: record.clone().unwrap() };
    save(store, &[bookmark("a", 2)], &[]).await;
    for (before, after) in
        [(Some(&old), record.as_ref()), (Some(&old), None), (None, record.as_ref())]
    {
        let fine = Write { key: &other, before: None, after: new.as_ref() };
        let (writes, events) = (vec![fine, Write { key: &key, before, after }], &[event(1, 1, "")]);
        let outcome =
            store.writer.commit(&Commit { version: 1, reads: vec![], writes, events }).await;
        assert!(matches!(outcome, Err(Error::Conflict(_))), "{outcome:?}");
    }
    assert_eq!(store.reader.get(vec![key, other]).await.unwrap(), [bookmark("a", 2).1, None]);
    assert_eq!(store.reader.feed(0, 9).await.unwrap(), []);

    save(store, &[task_entry(task(1))], &[event(1, 1, "")]).await;
    let repeated = try_save(store, &[task_entry(task(2))], &[event(1, 1, "again")]).await;
    assert!(matches!(repeated, Err(Error::Conflict(_))), "{repeated:?}");
    assert_eq!(listed(store, all()).await, [1]);
}

async fn timers_come_in_order(store: &mut Store) {
    let at = |time| Some(Timestamp(time));
    let content = Fingerprint::of(&1);
    let receipt = Receipt { content, task: id(1), question: None, expires_at: Timestamp(20) };
    let entries = [
        task_entry(Task { due_at: at(30), ..task(1) }),
        (Key::Receipt(content), Some(receipt.into_record())),
        question_entry(Question { deadline: at(10), ..question(1, 1, 1) }),
        task_entry(task(2)),
    ];
    save(store, &entries, &[]).await;
    let timer = |time, entry: usize| (Timestamp(time), entries[entry].0.clone());
    assert_eq!(store.writer.timers(9).await.unwrap(), [timer(10, 2), timer(20, 1), timer(30, 0)]);
    save_tasks(store, [Task { due_at: at(5), ..task(1) }]).await;
    assert_eq!(store.writer.timers(2).await.unwrap(), [timer(5, 0), timer(10, 2)]);
}

async fn ready_tasks_go_by_priority_and_then_by_lane_in_turn(store: &mut Store) {
    let tasks = [("b", 0, 4), ("a", 0, 2), ("a", 0, 1), ("a", 0, 3), (ODD, 0, 5), ("b", 0, 6)];
    let others = [("b", i32::MAX, 7), ("a", i32::MIN, 8), ("a", i32::MAX, 9)];
    save_tasks(store, tasks.into_iter().chain(others).map(|it| task_of(it.0, it.1, it.2))).await;
    save_tasks(store, [waiting(task(10)), Task { agent: "critic".to_owned(), ..task(11) }]).await;
    let lane = |caller| task_of(caller, 0, 1).lane();
    for (last, expected) in [
        (String::new(), [9, 7, 1, 4, 5, 2, 6, 3, 8]),
        (lane("a"), [7, 9, 4, 5, 1, 6, 2, 3, 8]),
        (lane("b"), [9, 7, 5, 1, 4, 2, 6, 3, 8]),
        (lane(ODD), [9, 7, 1, 4, 5, 2, 6, 3, 8]),
    ] {
        for limit in 0..=10 {
            let picked = store.writer.ready("editor", &last, limit).await.unwrap();
            let numbers: Vec<_> = picked.iter().map(|(task, _)| task.bits()).collect();
            assert_eq!(numbers, expected[..limit.min(9)], "after {last:?}");
            assert!(picked.iter().all(|(task, its)| (*task == id(5)) == (*its == lane(ODD))));
        }
    }
    save_tasks(store, [waiting(task_of("a", i32::MAX, 9))]).await;
    assert_eq!(store.writer.ready("editor", "", 1).await.unwrap(), [(id(7), lane("b"))]);
    assert_eq!(store.writer.ready("nobody", "", 1).await.unwrap(), []);
}

async fn tasks_are_filtered_and_paged(store: &mut Store) {
    let under = |ancestors: &[u128], task: Task| {
        let ancestors = ancestors.iter().copied().map(id).collect();
        let (call, origin) = (String::new(), Actor::Hub);
        let lineage = Lineage { ancestors, call, origin, elder: None, answerer: None };
        Task { lineage: Some(lineage), ..task }
    };
    save_tasks(store, [task(3), under(&[3], task(1))]).await;
    let critic = Task { agent: "critic".to_owned(), ..task(4) };
    save_tasks(store, [waiting(under(&[3], task(1))), under(&[3, 1], critic), task(2)]).await;
    let stalled = |reasons: &[Reason], agents: &[&str]| {
        let ready_agents = agents.iter().map(|agent| (*agent).to_owned()).collect();
        TaskQuery { stalled: Some(Stalled { reasons: reasons.to_vec(), ready_agents }), ..all() }
    };
    let of = |agent: &str| TaskQuery { agent: Some(agent.to_owned()), ..all() };
    for (query, expected) in [
        (all(), &[2, 4, 1, 3][..]),
        (TaskQuery { oldest_first: true, limit: usize::MAX, ..all() }, &[3, 1, 4, 2]),
        (of("critic"), &[4]),
        (of(ODD), &[]),
        (TaskQuery { states: vec![State::Waiting, State::Failed], ..all() }, &[1]),
        (TaskQuery { states: vec![State::Queued], ..of("editor") }, &[2, 3]),
        (TaskQuery { created_since: Some(Timestamp(3)), ..all() }, &[4, 3]),
        (TaskQuery { thread: Some(ThreadId::from_bits(2)), ..all() }, &[2]),
        (TaskQuery { parent: Some(id(3)), ..all() }, &[1]),
        (TaskQuery { root: Some(id(3)), ..all() }, &[4, 1]),
        (TaskQuery { cursor: Some(u64::MAX), limit: 1, ..all() }, &[2]),
        (stalled(&[Reason::Timer], &[]), &[1]),
        (stalled(&[], &["critic"]), &[4]),
        (stalled(&[], &[]), &[]),
    ] {
        assert_eq!(listed(store, query.clone()).await, expected, "{query:?}");
    }
    let cursor = Some(store.reader.tasks(all()).await.unwrap()[1].0);
    assert_eq!(listed(store, TaskQuery { cursor, ..all() }).await, [1, 3]);
    assert_eq!(listed(store, TaskQuery { cursor, oldest_first: true, ..all() }).await, [2]);
}

async fn live_tasks_are_counted(store: &mut Store) {
    let phase = |phase| serde_json::from_value(phase).unwrap();
    let ended = phase(json!({"ended": {"state": "completed"}}));
    let turn = json!({
        "number": 1, "runner": {"name": "w"}, "lease_until": 9, "advanced_at": 9, "timeout_at": 9
    });
    let running = Task { phase: phase(json!({"running": turn})), ..waiting(task(6)) };
    save_tasks(store, [task(2), task(1), task(3), task(4), task(5), task(6)]).await;
    save_tasks(store, [waiting(task(4)), Task { phase: ended, ..waiting(task(5)) }, running]).await;
    let mut census = store.reader.census().await.unwrap();
    census.sort_by_key(|tally| tally.since);
    let brief = census.iter().map(|it| (it.state, it.reason, it.count, it.oldest, it.since.0));
    let expected = [
        (State::Queued, None, 3, id(1), 1),
        (State::Waiting, Some(Reason::Timer), 1, id(4), 4),
        (State::Running, None, 1, id(6), 6),
    ];
    assert_eq!(brief.collect::<Vec<_>>(), expected);
    assert_eq!(store.writer.running().await.unwrap(), [id(6)]);
}

async fn questions_are_listed_oldest_first(store: &mut Store) {
    save_tasks(store, [task(1), task(2), task(3)]).await;
    let inward = Question { addressee: Addressee::Task(id(1)), ..question(7, 2, 1) };
    let asked = [question(9, 1, 1), question(5, 3, 3), inward, question(6, 2, 1)];
    save(store, &asked.map(question_entry), &[]).await;
    let closed = Question { closure: Some(Closure::Expired), ..question(9, 1, 1) };
    save(store, &[closed, question(4, 3, 3)].map(question_entry), &[]).await;
    for (query, limit, expected) in [
        (QuestionQuery::Inbox, 9, &[5, 6, 4][..]),
        (QuestionQuery::Inbox, 1, &[5]),
        (QuestionQuery::Tree(id(1)), 9, &[9, 7, 6]),
        (QuestionQuery::Task { root: id(1), task: id(2) }, 9, &[7, 6]),
    ] {
        let found = store.reader.questions(query, limit).await.unwrap();
        assert_eq!(found.iter().map(|it| it.id.bits()).collect::<Vec<_>>(), expected, "{query:?}");
    }
}

async fn ids_are_completed(store: &mut Store) {
    save_tasks(store, [task(1), task(2), task(1 << 115)]).await;
    save(store, &[question_entry(question(3, 1, 1))], &[]).await;
    for (kind, prefix, limit, expected) in [
        (IdKind::Task, "0", 9, &[1, 2][..]),
        (IdKind::Task, "0", 1, &[1]),
        (IdKind::Task, &id(1 << 115).to_string(), 9, &[1 << 115]),
        (IdKind::Task, "%", 9, &[]),
        (IdKind::Task, ODD, 9, &[]),
        (IdKind::Question, "", 9, &[3]),
        (IdKind::Thread, "0", 9, &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|number| id(*number).to_string()).collect();
        assert_eq!(store.reader.complete(kind, prefix.to_owned(), limit).await.unwrap(), expected);
    }
}

async fn events_are_read_by_task_and_by_commit(store: &mut Store) {
    assert_eq!(store.reader.feed_end().await.unwrap(), 0);
    let hidden = Event { what: What::Log(ODD.to_owned()), ..event(2, 2, "") };
    let events = [event(2, 1, ODD), event(1, 1, "a"), hidden, event(2, 3, "b")];
    let tasks = [task(1), Task { agent: "critic".to_owned(), ..task(2) }];
    save(store, &tasks.map(task_entry), &events[..2]).await;
    save(store, &[bookmark("a", 1)], &events[2..]).await;
    let (reader, pick) = (&store.reader, |at: &[usize]| -> Vec<_> {
        at.iter().map(|at| events[*at].clone()).collect()
    });
    assert_eq!(reader.events(id(2), 0, 9).await.unwrap(), pick(&[0, 2, 3]));
    assert_eq!(reader.events(id(2), 1, 1).await.unwrap(), pick(&[2]));
    assert_eq!(reader.events(id(2), u64::MAX, 9).await.unwrap(), []);
    let seen = reader.conversations(vec![id(2), id(9), id(1)]).await.unwrap();
    assert_eq!(seen, [pick(&[0, 3]), vec![], pick(&[1])]);

    let feed = reader.feed(0, 9).await.unwrap();
    let agents: Vec<_> = feed.iter().map(|entry| entry.1.as_str()).collect();
    assert_eq!(agents, ["critic", "editor", "critic", "critic"]);
    assert!(feed.iter().map(|entry| &entry.2).eq(&events));
    assert_eq!(reader.feed(feed[0].0, 2).await.unwrap(), feed[1..3]);
    assert_eq!(reader.feed_end().await.unwrap(), feed[3].0);
}

async fn a_page_of_events_is_bounded_in_bytes(store: &mut Store) {
    let sizes = [5 << 20, 1, 5 << 20, 1];
    let events: Vec<_> =
        (1..).zip(sizes).map(|(seq, size)| event(1, seq, &"x".repeat(size))).collect();
    save(store, &[task_entry(task(1))], &events).await;
    for (after, length) in [(0, 1), (1, 2), (3, 1)] {
        assert_eq!(store.reader.events(id(1), after, 9).await.unwrap().len(), length);
        assert_eq!(store.reader.feed(after, 9).await.unwrap().len(), length);
    }
}

async fn blobs_are_named_by_their_content(store: &mut Store) {
    for size in [0, 1, 1 << 20, 1_300_000, 1] {
        let bytes: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
        let name = format!("{:x}", Sha256::digest(&bytes));
        assert_eq!(store.blobs.put(upload(&bytes)).await.unwrap(), (name.clone(), size));
        assert!(download(store, &name).await == Some(bytes));
    }
    for unknown in [&"0".repeat(64), "", "../board.db", ODD] {
        assert_eq!(download(store, unknown).await, None);
    }
}

async fn a_broken_upload_leaves_no_blob(store: &mut Store) {
    let bytes = vec![7; 1 << 20];
    assert!(matches!(store.blobs.put(broken(&bytes)).await, Err(Error::Upload(_))));
    assert_eq!(download(store, &format!("{:x}", Sha256::digest(&bytes))).await, None);
}
