//! The audit trail, and deleting.

use parlor_board::*;
use serde_json::json;

use crate::driver::Board;
use crate::verbs::*;

fn erase(board: &mut Board, task: TaskId, leftovers: &[Key]) -> Result<Outcome, Refusal> {
    let erasure = Erasure { tasks: vec![task], leftovers: leftovers.to_vec(), notes: Vec::new() };
    board.send(Command::Erase(erasure))
}

#[test]
fn deeds_in_one_instant_keep_their_order_and_a_refusal_is_none() {
    let mut board = board();
    let turn = board.begin();
    board.ask(turn, ask("style"));
    assert!(board.answer_as(stranger("other"), turn.task, "mine").is_err());
    board.answer(turn.task, "ink");
    board.cancel(turn.task);
    board.cancel(turn.task);
    let actions: Vec<_> = board.all::<Note>().map(|note| note.value["action"].clone()).collect();
    assert_eq!(actions, ["canceled", "answered", "started"]);
}

#[test]
fn a_thread_and_its_notes_go_with_its_last_task_and_a_live_task_stays() {
    let mut board = board();
    let [first, second] = [(); 2].map(|()| board.submit(in_thread("talk")));
    let name = format!("{}kind/a", Scope::Thread(board.task(first).thread).prefix());
    let note = [Key::Note(name.clone())];
    let change = NoteChange { key: name, value: Some(json!(1)), keep: None, expected: None };
    board.send(Command::Notes(vec![change])).unwrap();
    refused(erase(&mut board, first, &note), RefusalKind::Conflict);

    board.cancel(first);
    erase(&mut board, first, &note).unwrap();
    erase(&mut board, first, &note).unwrap();
    assert!(board.get::<Note>(&note[0]).is_some() && board.is_ready(second));
    board.cancel(second);
    erase(&mut board, second, &note).unwrap();
    assert!(board.get::<Note>(&note[0]).is_none());
    assert_eq!(board.all::<Thread>().count() + board.all::<Task>().count(), 0);
    assert_eq!(board.send(Command::Tick(Key::Task(second))), Ok(Outcome::Done));
}
