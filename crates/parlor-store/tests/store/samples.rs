//! Records to store, and short ways to commit them.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use parlor_board::*;
use parlor_store::{ByteStream, Commit, Result, Store, TaskQuery, Write};

/// Text that a database might mangle.
pub const ODD: &str = "é 世界 \0 %00 %25 \\u0000 '\" a/b {x,y}";

struct Nothing;

impl Records for Nothing {
    fn get(&self, _: &Key) -> Lookup<'_> {
        Lookup::Absent
    }
}

pub fn id(number: u128) -> TaskId {
    TaskId::from_bits(number)
}

fn by(name: &str) -> By {
    By { actor: Actor::Person(name.to_owned()), via: None }
}

/// Ready for the agent `editor`, since the time `number`, with no timer.
pub fn task(number: u128) -> Task {
    let rules = Rules { agents: [("editor".into(), Policy::default())].into(), ..Rules::default() };
    let intent = Intent::Submit(Submit { agent: "editor".to_owned(), ..Submit::default() });
    let request = Converse {
        by: by("owner"),
        intent,
        message: Message::text(ODD),
        key: None,
        extras: Default::default(),
        terms: Default::default(),
    };
    let (now, random) = (Timestamp(number as i64), &mut || number);
    let context = Context { records: &Nothing, rules: &rules, now, random };
    let writes = decide(context, &Command::Converse(request)).ok().unwrap().writes;
    let task = writes.into_iter().find_map(|(_, record)| Task::from_record(record?)).unwrap();
    Task { id: id(number), thread: ThreadId::from_bits(number), due_at: None, ..task }
}

pub fn task_of(caller: &str, priority: i32, number: u128) -> Task {
    Task { caller: by(caller), priority, ..task(number) }
}

pub fn waiting(mut task: Task) -> Task {
    (task.phase, task.queue.ready_since) = (Phase::Waiting, None);
    task
}

pub fn question(number: u128, task: u128, root: u128) -> Question {
    Question {
        id: QuestionId::from_bits(number),
        task: id(task),
        root: id(root),
        agent: "editor".to_owned(),
        key: "style".to_owned(),
        prompt: Prompt { text: ODD.to_owned(), form: Form::Free, auth: false },
        addressee: Addressee::Operators,
        asked_at: Timestamp(1),
        deadline: None,
        closure: None,
    }
}

pub fn event(task: u128, seq: u64, text: &str) -> Event {
    let (at, what) = (Timestamp(1), What::Submitted(Message::text(text)));
    Event { task: id(task), seq, at, by: by("owner"), state: State::Queued, turn: 0, what }
}

pub type Entry = (Key, Option<Record>);

pub fn task_entry(task: Task) -> Entry {
    (Key::Task(task.id), Some(task.into_record()))
}

pub fn question_entry(question: Question) -> Entry {
    (Key::Question(question.id), Some(question.into_record()))
}

pub fn bookmark(name: &str, place: u64) -> Entry {
    (Key::Bookmark(name.to_owned()), Some(Bookmark(place).into_record()))
}

pub fn version() -> u64 {
    rand::random::<u64>() >> 1
}

/// Writes over whatever is there, and gives the new version.
pub async fn try_save(store: &mut Store, entries: &[Entry], events: &[Event]) -> Result<u64> {
    let keys: Vec<Key> = entries.iter().map(|entry| entry.0.clone()).collect();
    let found = store.writer.load(&keys).await?;
    let writes = entries.iter().zip(&found).map(|((key, after), before)| Write {
        key,
        before: before.as_ref(),
        after: after.as_ref(),
    });
    let commit = Commit { version: version(), reads: Vec::new(), writes: writes.collect(), events };
    store.writer.commit(&commit).await.map(|()| commit.version)
}

pub async fn save(store: &mut Store, entries: &[Entry], events: &[Event]) -> u64 {
    try_save(store, entries, events).await.unwrap()
}

pub async fn save_tasks(store: &mut Store, tasks: impl IntoIterator<Item = Task>) {
    save(store, &tasks.into_iter().map(task_entry).collect::<Vec<_>>(), &[]).await;
}

pub fn all() -> TaskQuery {
    TaskQuery { limit: 100, ..TaskQuery::default() }
}

pub async fn listed(store: &Store, query: TaskQuery) -> Vec<u128> {
    store.reader.tasks(query).await.unwrap().iter().map(|(_, task)| task.id.bits()).collect()
}

pub fn upload(bytes: &[u8]) -> ByteStream<'_> {
    stream::iter(bytes.chunks(70_001)).map(|chunk| Ok(Bytes::copy_from_slice(chunk))).boxed()
}

/// The sender fails after these bytes.
pub fn broken(bytes: &[u8]) -> ByteStream<'_> {
    upload(bytes).chain(stream::iter([Err(std::io::ErrorKind::BrokenPipe.into())])).boxed()
}

pub async fn download(store: &Store, id: &str) -> Option<Vec<u8>> {
    let (size, chunks) = store.blobs.get(id).await.unwrap()?;
    let bytes = chunks.try_collect::<Vec<_>>().await.unwrap().concat();
    assert_eq!(size, bytes.len() as u64);
    Some(bytes)
}
