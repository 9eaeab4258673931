//! Threads, deduplication, and what a stranger may see.

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

fn plain_message(board: &mut Board, text: &str) -> Result<Accepted, Refusal> {
    let intent = Intent::Continue { agent: "editor".to_owned(), thread: "chat".to_owned() };
    board.accept(converse(stranger("ada"), intent, text))
}

fn keyed(by: By, agent: &str, text: &str, key: RequestKey) -> Converse {
    Converse { key: Some(key), ..converse(by, Intent::Submit(to(agent)), text) }
}

fn strict(text: &str) -> Converse {
    keyed(owner(), "editor", text, RequestKey::Strict("k".to_owned()))
}

#[test]
fn only_a_running_turn_occupies_a_thread_and_the_oldest_goes_first() {
    let mut board = board();
    let [first, second, third] = [(); 3].map(|()| board.submit(in_thread("chat")));
    assert_eq!(board.try_lease(second), None);
    let turn = board.lease(first);
    assert_eq!(board.reason(second), Some(Reason::ThreadBusy));
    board.ask(turn, ask("style"));

    let turn = board.lease(second);
    board.answer(first, "ink");
    assert_eq!(board.reason(first), Some(Reason::ThreadBusy));
    board.complete(turn);
    assert_eq!(board.try_lease(third), None);
    board.cancel(first);
    board.lease(third);
}

#[test]
fn a_thread_belongs_to_one_caller_and_one_agent() {
    let mut board = board();
    let mut thread_of = |by: &str, submit: Submit| {
        let task = board.submit_as(stranger(by), submit).unwrap();
        board.task(task).thread
    };
    let own = thread_of("ada", in_thread("chat"));
    assert_eq!(thread_of("ada", in_thread("chat")), own);
    assert_eq!(thread_of("ada", in_thread(&own.to_string())), own);
    assert_ne!(thread_of("ada", to("editor")), thread_of("ada", to("editor")));
    assert_ne!(thread_of("ada", Submit { agent: "critic".to_owned(), ..in_thread("chat") }), own);
    assert_ne!(thread_of("bob", in_thread("chat")), own);
    assert_ne!(thread_of("bob", in_thread(&own.to_string())), own);
    refused(board.submit_as(owner(), in_thread(&own.to_string())), RefusalKind::Conflict);
}

#[test]
fn a_plain_message_starts_answers_or_is_refused_by_how_many_questions_are_open() {
    let mut board = board();
    let tasks = ["one", "two"].map(|text| plain_message(&mut board, text).unwrap().task);
    let questions = tasks.map(|task| {
        let turn = board.lease(task);
        board.ask(turn, ask("style"))
    });
    let refusal = plain_message(&mut board, "ink").unwrap_err();
    assert_eq!((refusal.kind, refusal.questions), (RefusalKind::Ambiguous, questions.into()));

    board.cancel(tasks[0]);
    let answered = plain_message(&mut board, "ink").unwrap();
    assert_eq!((answered.task, answered.question), (tasks[1], Some(questions[1])));
    let started = plain_message(&mut board, "three").unwrap();
    assert!(started.question.is_none() && !tasks.contains(&started.task));
}

#[test]
fn a_repeated_request_returns_the_first_outcome_for_a_week_through_any_door() {
    let mut board = board();
    let first = board.accept(strict("work")).unwrap();
    board.pass(secs(7 * 86_400 - 1));
    let by = By { via: Some("nlip".to_owned()), ..owner() };
    let again = board.accept(Converse { by, ..strict("work") }).unwrap();
    assert_eq!(again, Accepted { repeated: true, ..first });
    board.pass(secs(1));
    assert_eq!(board.all::<Receipt>().count(), 0);
    assert_ne!(board.accept(strict("work")).unwrap().task, first.task);
}

#[test]
fn changed_content_is_a_conflict_on_the_api_and_a_new_request_at_doors() {
    let mut board = board();
    let first = board.accept(strict("work")).unwrap().task;
    assert_says(&refused(board.accept(strict("other")), RefusalKind::Conflict), &first.short());

    let mut send = |by, agent, text| {
        let request = keyed(stranger(by), agent, text, RequestKey::Loose("1".to_owned()));
        board.accept(request).unwrap().repeated
    };
    let requests = [
        ("ada", "editor", "x"),
        ("ada", "editor", "y"),
        ("ada", "critic", "x"),
        ("bob", "editor", "x"),
    ];
    assert_eq!(requests.map(|(by, agent, text)| send(by, agent, text)), [false; 4]);
    assert_eq!(requests.map(|(by, agent, text)| send(by, agent, text)), [true; 4]);
}

#[test]
fn deduplication_can_be_turned_off() {
    let mut board = board_with(|policy| policy.dedupe = secs(0));
    let tasks = [(); 2].map(|()| board.accept(strict("work")).unwrap().task);
    assert_ne!(tasks[0], tasks[1]);
}

#[test]
fn a_repeated_answer_does_not_answer_the_next_question() {
    let mut board = board();
    let turn = board.begin();
    board.ask(turn, ask("style"));
    let intent = Intent::Answer { task: turn.task, question: None };
    let request = Converse { intent, ..strict("ink") };
    let first = board.accept(request.clone()).unwrap();
    let turn = board.lease(turn.task);
    let next = board.ask(turn, ask("size"));
    let again = board.accept(request).unwrap();
    assert!(again.repeated && again.question == first.question);
    assert_eq!(board.question(next).closure, None);
}

#[test]
fn bad_requests_are_refused_and_store_nothing() {
    let mut board = board();
    let words = refused(board.submit_as(owner(), to("editer")), RefusalKind::UnknownAgent);
    assert_says(&words, "Did you mean `editor`?");
    for name in ["", "a\nb", &"x".repeat(limits::NAME_BYTES + 1)] {
        refused(board.submit_as(owner(), in_thread(name)), RefusalKind::Invalid);
    }
    let with_parts =
        |count| Converse { message: Message::new(vec![Part::text("x"); count]), ..strict("") };
    refused(board.accept(with_parts(limits::PARTS + 1)), RefusalKind::Limit);
    assert!(board.records.is_empty());
    board.accept(with_parts(limits::PARTS)).unwrap();
}

#[test]
fn another_callers_task_is_not_found() {
    let mut board = board();
    let turn = board.begin_as(stranger("ada"));
    let (task, question) = (turn.task, Some(board.ask(turn, ask("style"))));
    let own = board.submit_as(stranger("bob"), to("editor")).unwrap();
    let by = || stranger("bob");
    let commands = [
        Command::Cancel { task, by: by() },
        Command::Converse(converse(by(), Intent::Answer { task, question }, "ink")),
        Command::Converse(converse(by(), Intent::Answer { task: own, question }, "ink")),
        Command::Converse(converse(
            by(),
            Intent::Submit(Submit { after: vec![task], ..to("editor") }),
            "x",
        )),
    ];
    for command in commands {
        refused(board.send(command), RefusalKind::NotFound);
    }
    board.send(Command::Cancel { task, by: stranger("ada") }).unwrap();
}

#[test]
fn a_stranger_sees_the_conversation_and_nothing_of_the_work() {
    let mut board = board_with(|policy| policy.attempts = 1);
    let turn = board.begin_as(stranger("ada"));
    board.say(turn, progress("reading"));
    board.say(turn, step("secret step", "secret value"));
    board.say(turn, Report::Log("secret log".to_owned()));
    board.say(turn, hold("secret hold"));
    let child = board.child(turn, "secret call");
    board.say(child, progress("secret progress"));
    board.say(child, completion("secret result"));
    board.ask(turn, Report::Ask(question("pay", "secret approval", Form::Approval)));
    assert!(!board.transcript(turn.task).status.is_settled());
    board.answer(turn.task, "yes");

    let turn = board.lease(turn.task);
    board.ask(turn, ask("style"));
    assert!(matches!(board.transcript(turn.task).status, Status::Asking(Asking { open: 1, .. })));
    board.answer_as(stranger("ada"), turn.task, "ink").unwrap();
    assert_eq!(board.transcript(turn.task).status, Status::Working(None));
    let turn = board.lease(turn.task);
    board.say(turn, chunk("a sketch", false, true));
    board.say(turn, crash("secret fault"));

    let transcript = board.transcript(turn.task);
    let said = transcript.history.iter().map(|said| (said.role, text_of(&said.message.parts)));
    let expected =
        [(Role::Caller, "the work"), (Role::Agent, "Which style?"), (Role::Caller, "ink")];
    assert_eq!(Vec::from_iter(said), expected.map(|(role, text)| (role, text.to_owned())));
    assert_eq!(transcript.text(), "a sketch");
    assert_eq!(transcript.status, Status::Ended { state: State::Failed, message: None });
    let changes: Vec<Change> = board.events[&turn.task].iter().filter_map(Change::of).collect();
    assert!(changes.contains(&Change::Status(Status::Working(Some("reading".to_owned())))));
    let seen = format!("{transcript:?}{changes:?}");
    assert!(!seen.contains("secret") && !seen.contains("critic"), "{seen}");
}
