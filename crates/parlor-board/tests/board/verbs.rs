//! Short ways to say what callers, operators and runners do.

use std::time::Duration;

use parlor_board::*;

use crate::driver::Board;

pub const AGENTS: [&str; 3] = ["editor", "critic", "painter"];

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn person(name: &str) -> By {
    By { actor: Actor::Person(name.to_owned()), via: Some("api".to_owned()) }
}

pub fn owner() -> By {
    person("owner")
}

pub fn stranger(name: &str) -> By {
    By { actor: Actor::Stranger(name.to_owned()), via: Some("a2a".to_owned()) }
}

/// Three agents that may all call each other.
pub fn board_with(change: impl Fn(&mut Policy)) -> Board {
    let mut policy = Policy { calls: AGENTS.map(str::to_owned).into(), ..Policy::default() };
    change(&mut policy);
    let agents = AGENTS.map(|name| (name.to_owned(), policy.clone())).into();
    Board::new(Rules { agents, ..Rules::default() }, 1)
}

pub fn board() -> Board {
    board_with(|_| {})
}

pub fn to(agent: &str) -> Submit {
    Submit { agent: agent.to_owned(), ..Submit::default() }
}

pub fn in_thread(name: &str) -> Submit {
    Submit { thread: Some(name.to_owned()), ..to("editor") }
}

pub fn converse(by: By, intent: Intent, text: &str) -> Converse {
    Converse {
        by,
        intent,
        message: Message::text(text),
        key: None,
        extras: Default::default(),
        terms: Default::default(),
    }
}

pub fn runner(local: bool) -> Runner {
    Runner { name: "worker-1".to_owned(), version: None, local }
}

pub fn question(key: &str, text: &str, form: Form) -> Ask {
    Ask {
        key: key.to_owned(),
        prompt: Prompt { text: text.to_owned(), form, auth: false },
        ..Ask::default()
    }
}

pub fn ask(key: &str) -> Report {
    Report::Ask(question(key, &format!("Which {key}?"), Form::Free))
}

pub fn call(key: &str, agent: &str) -> Call {
    let message = Message::text("part of the work");
    Call { key: key.to_owned(), agent: agent.to_owned(), message, ..Call::default() }
}

pub fn wait(keys: &[&str]) -> Report {
    Report::Wait(keys.iter().map(|key| (*key).to_owned()).collect())
}

pub fn hold(name: &str) -> Report {
    Report::Hold(name.to_owned())
}

pub fn release(name: &str) -> Report {
    Report::Release(name.to_owned())
}

pub fn step(key: &str, value: impl Into<serde_json::Value>) -> Report {
    Report::Step { key: key.to_owned(), value: value.into() }
}

pub fn sleep(key: &str, duration: Duration) -> Report {
    Report::Sleep { key: key.to_owned(), duration }
}

pub fn progress(text: &str) -> Report {
    Report::Progress(text.to_owned())
}

pub fn chunk(text: &str, append: bool, last: bool) -> Report {
    Report::Artifact(Chunk {
        name: "draft".to_owned(),
        parts: vec![Part::text(text)],
        append,
        last,
    })
}

pub fn completion(text: &str) -> Report {
    Report::End(Ending::Complete { result: vec![Part::text(text)], message: None })
}

pub fn crash(code: &str) -> Report {
    Report::End(Ending::Retry { fault: Fault::new(code, format!("{code} happened")), after: None })
}

#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: Result<T, Refusal>, kind: RefusalKind) -> String {
    let refusal = result.unwrap_err();
    assert_eq!(refusal.kind, kind, "{refusal}");
    refusal.to_string()
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{text:?} does not say {words:?}");
}

impl Board {
    pub fn accept(&mut self, request: Converse) -> Result<Accepted, Refusal> {
        self.send(Command::Converse(request)).map(accepted)
    }

    pub fn submit_as(&mut self, by: By, submit: Submit) -> Result<TaskId, Refusal> {
        Ok(self.accept(converse(by, Intent::Submit(submit), "the work"))?.task)
    }

    pub fn submit(&mut self, submit: Submit) -> TaskId {
        self.submit_as(owner(), submit).unwrap()
    }

    pub fn try_lease(&mut self, task: TaskId) -> Option<TurnId> {
        leased(self.send(Command::Lease { task, runner: runner(false) }).unwrap())
    }

    #[track_caller]
    pub fn lease(&mut self, task: TaskId) -> TurnId {
        self.try_lease(task).expect("the task should have got a turn")
    }

    /// Leases the task that has been ready longest, of those whose agent has an opening.
    pub fn dispatch(&mut self) -> Option<TurnId> {
        loop {
            let has_opening = |name| self.agent(name).openings(self.rules.policy(name)) > 0;
            let open: Vec<&str> = AGENTS.into_iter().filter(|name| has_opening(name)).collect();
            let hint = *self.hints.iter().find(|(_, id)| open.contains(&&*self.task(*id).agent))?;
            let turn = self.try_lease(hint.1);
            self.hints.remove(&hint);
            if turn.is_some() {
                return turn;
            }
        }
    }

    /// The first turn of a new task for the editor.
    pub fn begin_as(&mut self, by: By) -> TurnId {
        let task = self.submit_as(by, to("editor")).unwrap();
        self.lease(task)
    }

    pub fn begin(&mut self) -> TurnId {
        self.begin_as(owner())
    }

    pub fn report(&mut self, turn: TurnId, report: Report) -> Result<Outcome, Refusal> {
        self.send(Command::Report { turn, number: None, report })
    }

    #[track_caller]
    pub fn say(&mut self, turn: TurnId, report: Report) -> Outcome {
        self.report(turn, report).unwrap()
    }

    #[track_caller]
    pub fn complete(&mut self, turn: TurnId) {
        self.say(turn, completion("done"));
        assert_eq!(self.state(turn.task), State::Completed);
    }

    /// Meets a wait that is not over, and ends the turn.
    #[track_caller]
    pub fn block_on(&mut self, turn: TurnId, report: Report) {
        assert_eq!(self.say(turn, report), Outcome::Pending);
        self.say(turn, Report::End(Ending::Wait));
    }

    /// Asks, and ends the turn.
    #[track_caller]
    pub fn ask(&mut self, turn: TurnId, report: Report) -> QuestionId {
        self.block_on(turn, report);
        *self.task(turn.task).questions.own.last().unwrap()
    }

    /// Ends the turn and begins the next.
    pub fn next_turn(&mut self, turn: TurnId) -> TurnId {
        self.say(turn, Report::End(Ending::Wait));
        self.lease(turn.task)
    }

    pub fn start(&mut self, turn: TurnId, call: Call) -> TaskId {
        match self.say(turn, Report::Start(call)) {
            Outcome::Started(child) => child,
            other => panic!("{other:?}"),
        }
    }

    /// The first turn of a new child.
    pub fn child(&mut self, turn: TurnId, key: &str) -> TurnId {
        let child = self.start(turn, call(key, "critic"));
        self.lease(child)
    }

    pub fn answer_as(&mut self, by: By, task: TaskId, text: &str) -> Result<Accepted, Refusal> {
        self.accept(converse(by, Intent::Answer { task, question: None }, text))
    }

    pub fn answer(&mut self, task: TaskId, text: &str) {
        self.answer_as(owner(), task, text).unwrap();
    }

    pub fn cancel(&mut self, task: TaskId) {
        self.send(Command::Cancel { task, by: owner() }).unwrap();
    }

    pub fn pause(&mut self, task: TaskId, paused: bool) {
        self.send(Command::Pause { task, by: owner(), paused }).unwrap();
    }

    pub fn pause_agent(&mut self, agent: &str, paused: bool) {
        self.send(Command::PauseAgent { agent: agent.to_owned(), by: owner(), paused }).unwrap();
    }

    pub fn retry(&mut self, task: TaskId, from_step: Option<&str>) -> Result<TaskId, Refusal> {
        let own = self.records.iter().filter_map(|(key, record)| match (key, record) {
            (Key::Memo(of, _, key), Record::Memo(memo)) if *of == task => {
                Some((key.clone(), (**memo).clone()))
            }
            _ => None,
        });
        let memos = kept_on_retry(own.collect(), from_step)?;
        let message = self.transcript(task).history.remove(0).message;
        Ok(accepted(self.send(Command::Retry {
            task,
            by: owner(),
            message,
            memos,
            artifacts: Vec::new(),
        })?)
        .task)
    }

    /// Adds a notifier that wants everything.
    pub fn notify(&mut self) {
        let on = vec![NoticeKind::Question, NoticeKind::Failure, NoticeKind::Stall];
        self.rules.notifiers.insert("chat".to_owned(), NoticePolicy { on, group: secs(5) });
    }

    /// The messages that were sent since the last call, each reported as `error` says.
    pub fn deliver(&mut self, error: Option<&str>) -> Vec<Digest> {
        let mut sent = Vec::new();
        for effect in std::mem::take(&mut self.effects) {
            if let Effect::Deliver { notifier, digest } = effect {
                let error = error.map(str::to_owned);
                self.send(Command::Delivered { notifier, digest: digest.id, error }).unwrap();
                sent.push(digest);
            }
        }
        sent
    }

    pub fn state(&self, task: TaskId) -> State {
        self.task(task).state()
    }

    pub fn reason(&self, task: TaskId) -> Option<Reason> {
        self.task(task).own_reason()
    }

    pub fn is_ready(&self, task: TaskId) -> bool {
        self.state(task) == State::Queued && self.reason(task).is_none()
    }

    #[track_caller]
    pub fn failure(&self, task: TaskId) -> Fault {
        assert_eq!(self.state(task), State::Failed);
        self.task(task).end().unwrap().fault.clone().unwrap()
    }

    pub fn transcript(&self, task: TaskId) -> Transcript {
        Transcript::of(&self.events[&task])
    }

    pub fn count(&self, task: TaskId, wanted: impl Fn(&What) -> bool) -> usize {
        self.events[&task].iter().filter(|event| wanted(&event.what)).count()
    }

    /// The answer that a closed question got.
    pub fn answer_to(&self, question: QuestionId) -> &Answer {
        match &self.question(question).closure {
            Some(Closure::Answered(answer)) => answer,
            other => panic!("{other:?}"),
        }
    }
}

fn accepted(outcome: Outcome) -> Accepted {
    match outcome {
        Outcome::Accepted(accepted) => accepted,
        other => panic!("{other:?}"),
    }
}

pub fn leased(outcome: Outcome) -> Option<TurnId> {
    match outcome {
        Outcome::Leased(task) => Some(TurnId { task: task.id, number: task.attempts.turns }),
        _ => None,
    }
}
