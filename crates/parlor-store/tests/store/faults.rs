//! A PostgreSQL server that dies or freezes.

use futures_util::join;
use parlor_store::{Commit, Error, Store, Write};
use rustix::process::Signal;
use tokio::time::timeout;

use crate::samples::*;
use crate::server::{PATIENCE, Server, open, until};

async fn assert_unavailable(store: &mut Store) {
    let (reader, blobs, peers) = (store.reader.clone(), store.blobs.clone(), store.peers.clone());
    let (entries, peers) = ([task_entry(task(9))], peers.unwrap());
    let calls = async {
        join!(
            try_save(store, &entries, &[]),
            reader.census(),
            blobs.put(upload(b"x")),
            peers.news(None)
        )
    };
    let (write, read, blob, news) = timeout(PATIENCE, calls).await.unwrap();
    for error in [write.err(), read.err(), blob.err(), news.err()] {
        assert!(matches!(error, Some(Error::Unavailable(_))), "{error:?}");
    }
}

#[tokio::test]
async fn a_killed_server_keeps_what_it_acknowledged_and_the_store_comes_back() {
    // The server would not sync commits, or not for a long time, unless the store insisted.
    let careless =
        ["synchronous_commit=off", "wal_writer_delay=10000", "wal_writer_flush_after=1GB"];
    let mut server = Server::new();
    server.start(&careless);
    let url = server.url("postgres");
    let mut store = open(&url, "a").await;
    let peers = store.peers.clone().unwrap();
    timeout(PATIENCE, peers.rung()).await.unwrap();
    let blob = store.blobs.put(upload(b"kept")).await.unwrap().0;
    save(&mut store, &[task_entry(task(1))], &[event(1, 1, "")]).await;
    server.kill().await;
    assert_unavailable(&mut store).await;

    server.start(&careless);
    save_tasks(&mut store, [task(2)]).await;
    assert_eq!(listed(&store, all()).await, [2, 1]);
    assert_eq!(download(&store, &blob).await.unwrap(), b"kept");
    assert_eq!(peers.news(None).await.unwrap().cursor, 1);
    timeout(PATIENCE, peers.rung()).await.unwrap();
}

#[tokio::test]
async fn a_frozen_server_is_unavailable_and_a_commit_in_doubt_happens_at_most_once() {
    let mut server = Server::new();
    server.start(&[]);
    let mut store = open(&server.url("postgres"), "a").await;
    save_tasks(&mut store, [task(1)]).await;
    assert_eq!(listed(&store, all()).await, [1]);

    let ((key, record), events) = (task_entry(task(2)), [event(2, 1, "")]);
    let writes = vec![Write { key: &key, before: None, after: record.as_ref() }];
    let commit = Commit { version: 7, reads: vec![], writes, events: &events };
    server.signal(Signal::STOP);
    assert!(matches!(store.writer.commit(&commit).await, Err(Error::Unavailable(_))));
    assert_unavailable(&mut store).await;

    server.signal(Signal::CONT);
    until("the commit to be settled", async || {
        matches!(store.writer.commit(&commit).await, Ok(()) | Err(Error::Conflict(_)))
    })
    .await;
    assert_eq!(listed(&store, all()).await, [2, 1]);
    assert_eq!(store.reader.feed(0, 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_commit_that_was_given_up_on_is_settled_before_the_writer_reads_again() {
    let server = Server::shared();
    let url = server.database();
    let mut store = open(&url, "a").await;
    let slow = "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(8); RETURN NULL; END';
                CREATE TRIGGER slow AFTER INSERT ON parlor.records EXECUTE FUNCTION linger()";
    server.sql(&url, slow);
    let outcome = try_save(&mut store, &[task_entry(task(1))], &[]).await;
    assert!(matches!(outcome, Err(Error::Unavailable(_))), "{outcome:?}");
    until("the writer to come back", async || store.writer.running().await.is_ok()).await;
    assert_eq!(store.writer.ready("editor", "", 9).await.unwrap().len(), 1);
}
