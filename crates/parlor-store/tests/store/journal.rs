//! SQLite's journal: whether a commit has reached the tables must make no difference to anyone.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use parlor_board::*;
use parlor_store::sqlite::{self, FILE, Snapshot};
use parlor_store::{Store, TaskQuery};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::samples::*;

const JOURNAL: &str = "board.journal";
const TASKS: u128 = 4;

/// Dropping it leaves the folder as a crash would.
fn open(folder: &Path) -> Store {
    sqlite::open_for_simulation(folder).unwrap()
}

async fn place(store: &Store) -> Option<u64> {
    let found = store.reader.get(vec![bookmark("a", 0).0]).await.unwrap().remove(0);
    Some(Bookmark::from_record(found?).unwrap().0)
}

#[derive(Default)]
struct Model {
    records: BTreeMap<Key, Option<Record>>,
    events: Vec<Event>,
}

impl Model {
    fn events_of(&self, number: u128) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.task == id(number))
    }

    async fn advance(&mut self, store: &mut Store, dice: &mut StdRng) {
        let number = dice.random_range(1..=TASKS);
        let seq = self.events_of(number).count() as u64 + 1;
        let mut event = event(number, seq, ODD);
        if dice.random() {
            event.what = What::Log("x".repeat(dice.random_range(0..60_000)));
        }
        let order = dice.random_range(0..4);
        let memo = Memo { order, body: MemoBody::Step(json!(seq)) };
        let (name, kept) = bookmark(ODD, seq);
        let entries = [
            task_entry(Task { seq, ..task(number) }),
            (Key::Memo(id(number), MemoKind::Step, format!("a/{order}")), Some(memo.into_record())),
            (name, kept.filter(|_| dice.random())),
        ];
        save(store, &entries, std::slice::from_ref(&event)).await;
        self.records.extend(entries);
        self.events.push(event);
    }

    /// Makes only the reads that leave the tables as they are.
    async fn check(&self, store: &Store, dice: &mut StdRng) {
        let found = store.reader.get(self.records.keys().cloned().collect()).await.unwrap();
        assert!(found.iter().eq(self.records.values()));

        let number = dice.random_range(1..=TASKS);
        let (after, limit) = (dice.random_range(0..8), dice.random_range(1..8));
        let page = store.reader.events(id(number), after, limit).await.unwrap();
        assert!(page.iter().eq(self.events_of(number).filter(|it| it.seq > after).take(limit)));
        let seen = store.reader.conversations(vec![id(number)]).await.unwrap().concat();
        assert!(seen.iter().eq(self.events_of(number).filter(|it| it.is_for_caller())));

        let memos = store.reader.memos(id(number)).await.unwrap().into_iter();
        let is_its = |key: &Key| matches!(key, Key::Memo(task, ..) if *task == id(number));
        let expected = self.records.iter().filter(|(key, _)| is_its(key));
        let expected = expected.map(|(_, record)| record.clone());
        assert!(memos.map(|(_, memo)| Some(memo.into_record())).eq(expected));
    }
}

#[tokio::test]
async fn every_read_sees_every_commit_through_queries_and_crashes() {
    for seed in 0..4 {
        println!("seed {seed}");
        let (folder, mut dice) = (tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let (mut store, mut model) = (open(folder.path()), Model::default());
        for _ in 0..50 {
            model.advance(&mut store, &mut dice).await;
            match dice.random_range(0..15) {
                0 => {
                    drop(store);
                    store = open(folder.path());
                }
                1 => drop(store.reader.tasks(all()).await.unwrap()),
                2 => store.reader.scrub().await.unwrap(),
                _ => {}
            }
            model.check(&store, &mut dice).await;
        }
        let feed = store.reader.feed(0, 999).await.unwrap();
        assert!(feed.iter().map(|(_, _, event)| event).eq(&model.events));
    }
}

#[tokio::test]
async fn a_full_journal_begins_again() {
    let folder = tempfile::tempdir().unwrap();
    let (mut store, text) = (open(folder.path()), "x".repeat(900_000));
    for number in 1..=7 {
        save(&mut store, &[task_entry(task(number))], &[event(number, 1, &text)]).await;
    }
    drop(store);
    assert!(fs::metadata(folder.path().join(JOURNAL)).unwrap().len() <= 2 << 20);
    let oldest_first = TaskQuery { oldest_first: true, ..all() };
    assert_eq!(listed(&open(folder.path()), oldest_first).await, [1, 2, 3, 4, 5, 6, 7]);
}

#[tokio::test]
async fn an_entry_that_a_power_cut_tore_is_dropped_whole() {
    let tears: [fn(&mut Vec<u8>, usize); 3] = [
        |bytes, end| bytes.truncate(end),
        |bytes, end| bytes[end - 9] ^= 1,
        |bytes, end| bytes[end - 20..].fill(0),
    ];
    for tear in tears {
        let folder = tempfile::tempdir().unwrap();
        let mut store = open(folder.path());
        save(&mut store, &[bookmark("a", 1)], &[]).await;
        save(&mut store, &[bookmark("a", 2), task_entry(task(1))], &[]).await;
        drop(store);
        let mut bytes = fs::read(folder.path().join(JOURNAL)).unwrap();
        let end = bytes.iter().rposition(|byte| *byte != 0).unwrap();
        tear(&mut bytes, end);
        fs::write(folder.path().join(JOURNAL), bytes).unwrap();

        let store = open(folder.path());
        assert_eq!((place(&store).await, listed(&store, all()).await), (Some(1), vec![]));
    }
}

#[tokio::test]
async fn an_old_journal_is_not_applied_again() {
    let folder = tempfile::tempdir().unwrap();
    save(&mut open(folder.path()), &[bookmark("a", 1)], &[]).await;
    let old = fs::read(folder.path().join(JOURNAL)).unwrap();
    save(&mut sqlite::open(folder.path()).unwrap(), &[bookmark("a", 2)], &[]).await;
    fs::write(folder.path().join(JOURNAL), old).unwrap();
    assert_eq!(place(&open(folder.path())).await, Some(2));
}

#[tokio::test]
async fn a_snapshot_of_a_board_in_use_has_what_is_only_in_the_journal() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut store = open(folder.path());
    save_tasks(&mut store, [task(1)]).await;
    store.writer.rest().await;
    save_tasks(&mut store, [task(2)]).await;
    drop(Snapshot::of_folder(folder.path(), copy.path()).unwrap());
    assert_eq!(listed(&open(copy.path()), all()).await, [2, 1]);
}

#[tokio::test]
async fn the_database_file_alone_is_whole_after_a_clean_stop() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut store = sqlite::open(folder.path()).unwrap();
    save_tasks(&mut store, [task(1)]).await;
    assert_eq!(listed(&store, all()).await, [1]);
    save_tasks(&mut store, [task(2)]).await;
    // A reader that is still open keeps SQLite from emptying its log by itself.
    drop(store.writer);
    fs::copy(folder.path().join(FILE), copy.path().join(FILE)).unwrap();
    assert_eq!(listed(&open(copy.path()), all()).await, [2, 1]);
}
