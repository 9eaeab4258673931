//! Several nodes on one PostgreSQL board.

use futures_util::future::join_all;
use futures_util::{FutureExt, join};
use parlor_board::*;
use parlor_store::{Commit, Error, IdKind, Latest, QuestionQuery, Result, Store, TaskQuery, Write};
use tokio::time::timeout;

use crate::samples::*;
use crate::server::{PATIENCE, Server, open, try_open, until};

async fn check(store: &mut Store, reads: Vec<(&Key, Option<u64>)>) -> Result<()> {
    store.writer.commit(&Commit { version: version(), reads, writes: vec![], events: &[] }).await
}

#[tokio::test]
async fn nodes_that_start_together_make_one_board_and_share_its_settings() {
    let server = Server::shared();
    let url = server.database();
    let tokens = join_all(["a", "b", "c", "d", "e", "f"].map(async |node| {
        try_open(&url, node).await.unwrap().1.get_or_set("token", node).await.unwrap()
    }));
    let tokens = tokens.await;
    assert!(tokens.iter().all(|token| *token == tokens[0]), "{tokens:?}");
    assert_eq!(server.sql(&url, "SELECT count(*) FROM parlor.format"), "1");
}

#[tokio::test]
async fn a_conflict_names_every_stale_key_whether_read_or_written() {
    let server = Server::shared();
    let url = server.database();
    let (mut a, mut b) = (open(&url, "a").await, open(&url, "b").await);
    let [same, changed, made, written] =
        ["same", "changed", "made", "written"].map(|name| bookmark(name, 0).0);
    let old = Some(save(&mut a, &[bookmark("same", 1), bookmark("changed", 1)], &[]).await);
    let reads = vec![(&same, old), (&changed, old), (&made, None)];
    check(&mut a, reads.clone()).await.unwrap();
    save(&mut b, &[bookmark("changed", 2), bookmark("made", 2), bookmark("written", 2)], &[]).await;

    let Err(Error::Conflict(stale)) = check(&mut a, reads.clone()).await else { panic!() };
    assert_eq!(stale, [changed.clone(), made.clone()]);
    let record = bookmark("", 1).1;
    let writes = vec![Write { key: &written, before: None, after: record.as_ref() }];
    let commit = Commit { version: 1, reads, writes, events: &[] };
    let Err(Error::Conflict(stale)) = a.writer.commit(&commit).await else { panic!() };
    assert_eq!(stale, [changed, made, written]);
}

#[tokio::test]
async fn racing_writers_lose_no_update_and_a_follower_misses_no_event() {
    let server = Server::shared();
    let url = server.database();
    let mut follower = open(&url, "follower").await;
    save(&mut follower, &[task_entry(Task { seq: 0, ..task(1) })], &[]).await;
    let count = async |node| {
        let (mut store, key, mut won) = (open(&url, node).await, Key::Task(id(1)), 0);
        while won < 30 {
            let before = store.writer.load(std::slice::from_ref(&key)).await.unwrap().remove(0);
            let seq = Task::in_record(&before.as_ref().unwrap().record).unwrap().seq + 1;
            let (after, events) = (Task { seq, ..task(1) }.into_record(), &[event(1, seq, node)]);
            let writes = vec![Write { key: &key, before: before.as_ref(), after: Some(&after) }];
            match store
                .writer
                .commit(&Commit { version: version(), reads: vec![], writes, events })
                .await
            {
                Err(Error::Conflict(stale)) => assert_eq!(stale, std::slice::from_ref(&key)),
                outcome => won += outcome.map(|()| 1).unwrap(),
            }
        }
    };
    // These never conflict, so only the store keeps their commits in order.
    let add = async |first: u128| {
        let mut store = open(&url, "adder").await;
        for number in first..first + 30 {
            save(&mut store, &[task_entry(task(number))], &[event(number, 1, "")]).await;
        }
    };
    let mut seen: Vec<(u64, String, Event)> = Vec::new();
    let follow = until("every event", async || {
        let cursor = seen.last().map_or(0, |entry| entry.0);
        seen.extend(follower.reader.feed(cursor, 999).await.unwrap());
        seen.len() == 150
    });
    join!(join_all(["a", "b", "c"].map(count)), add(100), add(200), follow);
    assert!(seen.iter().filter(|it| it.2.task == id(1)).map(|it| it.2.seq).eq(1..=90));
}

#[tokio::test]
async fn peers_are_excluded_until_the_next_commit_whatever_its_outcome() {
    let server = Server::shared();
    let url = server.database();
    let (mut a, mut b) = (open(&url, "a").await, open(&url, "b").await);
    let (key, theirs) = (bookmark("absent", 0).0, [bookmark("theirs", 1)]);
    let is_free = || {
        server.sql(
            &url,
            "SELECT count(*) FROM (SELECT FROM parlor.head FOR UPDATE SKIP LOCKED) AS free",
        ) == "1"
    };
    save(&mut a, &[task_entry(task(1))], &[event(1, 1, "")]).await;
    for ending in ["a write", "nothing", "a conflict", "an error"] {
        a.writer.exclude_peers().await.unwrap();
        match ending {
            "a write" => _ = save(&mut a, &[bookmark("ours", 1)], &[]).await,
            "nothing" => check(&mut a, vec![]).await.unwrap(),
            "a conflict" => drop(check(&mut a, vec![(&key, Some(1))]).await.unwrap_err()),
            _ => drop(try_save(&mut a, &[], &[event(1, 1, "")]).await.unwrap_err()),
        }
        assert!(ending == "an error" || is_free(), "after {ending}");
        save(&mut b, &theirs, &[]).await;
    }
    assert_eq!(b.reader.get(vec![bookmark("ours", 1).0]).await.unwrap(), [bookmark("", 1).1]);

    // A node that freezes holds the others up only until the server ends its session.
    a.writer.exclude_peers().await.unwrap();
    check(&mut b, vec![(&key, None)]).await.unwrap();
    save(&mut b, &theirs, &[]).await;
    let open_ones = "SELECT count(*) FROM pg_stat_activity
                     WHERE datname = current_database() AND state = 'idle in transaction'";
    assert_eq!(server.sql(&url, open_ones), "0");
    until("the node to carry on", async || try_save(&mut a, &theirs, &[]).await.is_ok()).await;
}

#[tokio::test]
async fn news_tells_what_the_others_did() {
    let server = Server::shared();
    let url = server.database();
    let (mut a, mut b) = (open(&url, "a").await, open(&url, "b").await);
    let peers = a.peers.clone().unwrap();
    let empty = peers.news(None).await.unwrap();
    assert_eq!((empty.cursor, empty.next_due, empty.agents_with_ready_tasks), (0, None, vec![]));
    assert!(empty.now > Timestamp(1_700_000_000_000) && empty.now < Timestamp::LATEST);

    let critic = Task { agent: "critic".to_owned(), due_at: Some(Timestamp(7)), ..task(2) };
    let idle = waiting(Task { agent: "idle".to_owned(), ..task(4) });
    let last = Event { state: State::Running, turn: 3, ..event(1, 2, "") };
    let events = [event(1, 1, ""), event(2, 1, ""), last];
    save(&mut b, &[task(1), critic, idle].map(task_entry), &events).await;
    save(&mut a, &[task_entry(task(3))], &[event(3, 1, "")]).await;
    let news = peers.news(Some(0)).await.unwrap();
    let latest = |task, seq, state, turn| Latest { task: id(task), seq, state, turn };
    assert_eq!(news.tasks, [latest(2, 1, State::Queued, 0), latest(1, 2, State::Running, 3)]);
    assert_eq!(news.agents_with_ready_tasks, ["critic", "editor"]);
    assert_eq!((news.cursor, news.is_cut_short, news.next_due), (4, false, Some(Timestamp(7))));
    assert_eq!(peers.news(None).await.unwrap().tasks, []);

    save(&mut b, &[], &(2..10_003).map(|seq| event(2, seq, "")).collect::<Vec<_>>()).await;
    let first = peers.news(Some(4)).await.unwrap();
    let rest = peers.news(Some(first.cursor)).await.unwrap();
    assert_eq!((first.is_cut_short, rest.is_cut_short), (true, false));
    assert_eq!(rest.tasks, [latest(2, 10_002, State::Queued, 0)]);
}

#[tokio::test]
async fn a_commit_with_events_rings_the_other_nodes() {
    let server = Server::shared();
    let url = server.database();
    let (mut a, mut b) = (open(&url, "a").await, open(&url, "b").await);
    let (at_a, at_b) = (a.peers.clone().unwrap(), b.peers.clone().unwrap());
    // Each rings once as it starts to listen.
    timeout(PATIENCE, async { join!(at_a.rung(), at_b.rung()) }).await.unwrap();
    save(&mut a, &[task_entry(task(1))], &[event(1, 1, "")]).await;
    timeout(PATIENCE, at_b.rung()).await.unwrap();
    assert_eq!(at_a.rung().now_or_never(), None);
    save(&mut b, &[], &[event(1, 2, "")]).await;
    timeout(PATIENCE, at_a.rung()).await.unwrap();
}

#[tokio::test]
async fn the_writer_works_from_a_runtime_that_has_only_timers() {
    let server = Server::shared();
    let mut store = open(&server.database(), "a").await;
    let engine = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(save_tasks(&mut store, [task(1)]));
        store
    });
    assert_eq!(listed(&engine.await.unwrap(), all()).await, [1]);
}

#[tokio::test]
async fn plans_made_on_an_empty_board_never_scan_a_full_one() {
    const TASKS: u128 = 2_000;
    let server = Server::shared();
    let url = server.database();
    let mut store = open(&url, "a").await;
    let round = async |store: &mut Store, number: u128| {
        let entries = [task_entry(task(number)), question_entry(question(number, number, number))];
        save(store, &[entries[0].clone(), entries[1].clone(), bookmark("a", 1)], &[]).await;
        let entries = [task_entry(waiting(task(number))), (bookmark("a", 1).0, None)];
        save(store, &entries, &[event(number, 1, "")]).await;
        store.writer.ready("editor", "", 2).await.unwrap();
        store.writer.timers(2).await.unwrap();
        store.writer.running().await.unwrap();
        let (reader, end) = (&store.reader, store.reader.feed_end().await.unwrap());
        store.peers.as_ref().unwrap().news(Some(end - 1)).await.unwrap();
        reader.feed(0, 2).await.unwrap();
        reader.events(id(number), 0, 9).await.unwrap();
        reader.conversations(vec![id(number)]).await.unwrap();
        reader.memos(id(number)).await.unwrap();
        reader.complete(IdKind::Task, "0".to_owned(), 2).await.unwrap();
        reader.questions(QuestionQuery::Inbox, 2).await.unwrap();
        reader.questions(QuestionQuery::Tree(id(number)), 2).await.unwrap();
        let short = || TaskQuery { limit: 2, ..all() };
        listed(store, short()).await;
        listed(store, TaskQuery { states: vec![State::Waiting], ..short() }).await;
        listed(store, TaskQuery { thread: Some(ThreadId::from_bits(1)), ..short() }).await;
    };
    for number in 1..=8 {
        round(&mut store, number).await;
    }
    let numbers = || 100..100 + TASKS;
    let tasks = numbers().map(|it| task_entry(Task { due_at: Some(Timestamp(1)), ..task(it) }));
    let entries: Vec<_> =
        tasks.chain(numbers().map(|it| question_entry(question(it, it, it)))).collect();
    save(&mut store, &entries, &numbers().map(|it| event(it, 1, "")).collect::<Vec<_>>()).await;
    round(&mut store, 9).await;

    // A session reports what it read as it ends.
    drop(store);
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()";
    until("the sessions to end", async || server.sql(&url, sessions) == "1").await;
    let read = "SELECT name, rows FROM (
                    SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes
                    UNION ALL SELECT relname, seq_tup_read FROM pg_stat_user_tables
                ) AS counts (name, rows)";
    assert_ne!(server.sql(&url, &format!("{read} WHERE rows > 0")), "");
    assert_eq!(server.sql(&url, &format!("{read} WHERE rows >= {TASKS} / 2")), "");
}
