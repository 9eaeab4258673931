//! The limits on one caller.

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

fn submit(board: &mut Board, allowance: &Allowance, submit: Submit) -> Result<TaskId, Refusal> {
    let terms = Terms { allowance: Some(allowance.clone()), trace: None };
    let request = Converse { terms, ..converse(stranger("acme"), Intent::Submit(submit), "work") };
    board.accept(request).map(|accepted| accepted.task)
}

#[test]
fn a_callers_day_counts_its_whole_tree_and_ends_at_midnight() {
    let daily = DailyCap { tokens: Some(100), ..DailyCap::default() };
    let (mut board, allowance) = (board(), Allowance { open_tasks: None, daily });
    let [first, second] = [(); 2].map(|()| submit(&mut board, &allowance, to("editor")).unwrap());
    let root = board.lease(first);
    let child = board.child(root, "a");
    let usage = |tokens| Report::Usage(Spend { tokens, cost: 0 });
    assert!(matches!(board.say(root, usage(100)), Outcome::Done));
    assert!(matches!(board.say(child, usage(1)), Outcome::Exceeded(_)));
    board.cancel(first);

    refused(submit(&mut board, &allowance, to("critic")), RefusalKind::Budget);
    assert_eq!(board.try_lease(second), None);
    board.begin();
    board.pass(secs(12 * 3_600));
    board.lease(second);
    submit(&mut board, &allowance, to("critic")).unwrap();
}

#[test]
fn however_a_task_ends_it_stops_being_counted() {
    let (mut board, allowance) = (board(), Allowance { open_tasks: Some(3), ..Default::default() });
    let [done, canceled] = [(); 2].map(|()| submit(&mut board, &allowance, to("editor")).unwrap());
    let dependent = || Submit { after: vec![canceled], ..to("editor") };
    submit(&mut board, &allowance, dependent()).unwrap();
    refused(submit(&mut board, &allowance, to("editor")), RefusalKind::Limit);
    board.submit(to("editor"));
    assert_eq!(board.agent("editor").queued, 3);

    let turn = board.lease(done);
    board.complete(turn);
    board.cancel(canceled);
    // It fails in the very decision that accepts it.
    submit(&mut board, &allowance, dependent()).unwrap();
    board.tick_due();
    assert_eq!((board.agent("editor").queued, board.all::<Account>().count()), (0, 0));
}
