//! Runners, callers, operators and bad luck, in a random order.

use std::collections::VecDeque;
use std::time::Duration;

use parlor_board::*;

use super::script::script;
use crate::driver::{Board, Dice};
use crate::verbs::*;

/// A runner's own view of a turn, which the board may long since have ended.
struct Run {
    turn: TurnId,
    rest: VecDeque<Report>,
    sent: u64,
}

pub struct World {
    pub board: Board,
    dice: Dice,
    runs: Vec<Run>,
    /// While it is set, this agent's turns all crash.
    outage: Option<&'static str>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let mut rules = board().rules;
        for policy in rules.agents.values_mut() {
            policy.concurrency = dice.pick(&[None, Some(1), Some(3)]).unwrap();
            policy.attempts = dice.pick(&[1, 3, 3, 5]).unwrap();
            (policy.timeout, policy.stall_after) = (secs(40), secs(10));
            policy.budget.tasks = dice.pick(&[4, 10, 10]).unwrap();
            policy.budget.turns = dice.pick(&[15, 500, 500]).unwrap();
            policy.budget.time = dice.percent(10).then_some(secs(120));
            policy.daily.tokens = dice.percent(10).then_some(50);
        }
        let mut board = Board::new(rules, dice.roll());
        board.notify();
        Self { board, dice, runs: Vec::new(), outage: None }
    }

    /// Nothing here ticks what is due unless the dice say so, so ticks come late too.
    pub fn storm(&mut self) {
        let trouble = self.dice.pick(&[0, 10, 30]).unwrap();
        (0..3).for_each(|_| self.submit());
        if self.dice.percent(20) {
            self.outage = Some("editor");
            (0..6).for_each(|_| self.submit_to("editor"));
        }
        for _ in 0..200 {
            match self.dice.below(100 + trouble) {
                0..2 => self.submit(),
                2..25 => self.lease(),
                25..88 => self.advance(),
                88..92 => self.answer(),
                92..100 => self.tick(),
                _ => self.trouble(),
            }
        }
    }

    fn any_task(&mut self) -> TaskId {
        self.dice.pick(&Vec::from_iter(self.board.all::<Task>().map(|task| task.id))).unwrap()
    }

    fn any_caller(&mut self) -> By {
        self.dice.pick(&[owner(), owner(), stranger("ada"), stranger("bob")]).unwrap()
    }

    fn submit(&mut self) {
        let agent = self.dice.pick(&AGENTS).unwrap();
        self.submit_to(agent);
    }

    fn submit_to(&mut self, agent: &str) {
        let depends = !self.board.events.is_empty() && self.dice.percent(20);
        let submit = Submit {
            thread: self.dice.percent(50).then(|| "chat".to_owned()),
            after: Vec::from_iter(depends.then(|| self.any_task())),
            deadline: self.dice.percent(5).then(|| self.board.now + secs(60)),
            ..to(agent)
        };
        let text = self.dice.roll().to_string();
        let key = Some(RequestKey::Strict(text.clone()));
        let request =
            Converse { key, ..converse(self.any_caller(), Intent::Submit(submit), &text) };
        let command = Command::Converse(request);
        if let Ok(Outcome::Accepted(first)) = self.board.decide(&command) {
            let again = Outcome::Accepted(Accepted { repeated: true, ..first });
            assert_eq!(self.board.decide(&command), Ok(again));
        }
    }

    fn lease(&mut self) {
        let ready = self.board.all::<Task>().filter(|task| task.queue.ready_since.is_some());
        let ready = Vec::from_iter(ready.map(|task| task.id));
        let task = self.dice.pick(&ready).unwrap_or_else(|| self.any_task());
        let command = Command::Lease { task, runner: runner(self.dice.percent(30)) };
        if let Some(turn) = leased(self.board.decide(&command).unwrap()) {
            self.begin(turn);
        }
    }

    fn begin(&mut self, turn: TurnId) {
        let task = self.board.task(turn.task);
        let mut rest = VecDeque::from(script(task));
        if self.outage == Some(&task.agent) {
            rest.push_front(crash("Outage"));
        }
        self.runs.push(Run { turn, rest, sent: 0 });
    }

    /// Sends one runner's next report.
    fn advance(&mut self) {
        if self.runs.is_empty() {
            return;
        }
        let mut run = self.runs.swap_remove(self.dice.below(self.runs.len()));
        let mut report = run.rest.pop_front().unwrap();
        if let Report::Step { value, .. } = &mut report {
            *value = self.dice.roll().into();
        }
        run.sent += 1;
        let command =
            Command::Report { turn: run.turn, number: Some(run.sent), report: report.clone() };
        let outcome = self.board.decide(&command);
        if self.dice.percent(10) {
            let events = |board: &Board| board.events.values().map(Vec::len).sum::<usize>();
            let before = events(&self.board);
            _ = self.board.decide(&command);
            assert_eq!(events(&self.board), before, "{command:?} counted twice");
        }
        match (outcome, &report) {
            (Err(Refusal { kind: RefusalKind::Stale, .. }), _) | (_, Report::End(_)) => return,
            (Ok(Outcome::Pending), _) => {
                // Some agents wait for several things at once, or swallow the end of the turn.
                if self.dice.percent(80) {
                    run.rest = [Report::End(Ending::Wait)].into();
                }
            }
            (Ok(Outcome::Referred(questions)), _) => {
                run.rest.push_front(report);
                for (_, question) in questions {
                    let parts = self.dice.percent(50).then(|| vec![Part::text("yes")]);
                    run.rest.push_front(Report::Reply { question: question.id, parts });
                }
            }
            (Ok(Outcome::Done), Report::Hold(name)) => {
                assert!(self.board.hold(name).is_some_and(|hold| hold.is_held_by(run.turn.task)));
            }
            (Ok(Outcome::Children(children)), _) => {
                assert!(children.iter().all(|child| !self.board.task(*child).is_live()));
            }
            (Err(_), Report::Start(call)) => {
                for later in &mut run.rest {
                    if let Report::Wait(keys) = later {
                        keys.retain(|key| *key != call.key);
                    }
                }
            }
            (Err(refusal), _) => assert_eq!(refusal.kind, RefusalKind::Cycle, "{refusal}"),
            (Ok(_), _) => {}
        }
        self.runs.push(run);
    }

    fn answer(&mut self) {
        let questions = self.board.all::<Question>().map(|asked| (asked.id, asked.root));
        let Some((id, task)) = self.dice.pick(&Vec::from_iter(questions)) else { return };
        let intent = Intent::Answer { task, question: self.dice.percent(50).then_some(id) };
        let text = self.dice.pick(&["yes", "1", "perhaps"]).unwrap();
        let request = converse(self.any_caller(), intent, text);
        _ = self.board.decide(&Command::Converse(request));
    }

    fn tick(&mut self) {
        self.board.now = self.board.now + Duration::from_millis(self.dice.below(1_000) as u64);
        if self.dice.percent(50) {
            return self.board.tick_due();
        }
        let key = self.dice.pick(&Vec::from_iter(self.board.records.keys())).unwrap().clone();
        self.board.decide(&Command::Tick(key)).unwrap();
    }

    fn trouble(&mut self) {
        let (task, by) = (self.any_task(), owner());
        let agent = self.dice.pick(&AGENTS).unwrap();
        let number = self.board.task(task).attempts.turns.saturating_sub(self.dice.below(2) as u32);
        let turn = TurnId { task, number };
        let report = |report| Command::Report { turn, number: None, report };
        let command = match self.dice.below(16) {
            0 => Command::Cancel { task, by },
            1..=3 => Command::Pause { task, by, paused: self.dice.percent(50) },
            4 => Command::PauseAgent { agent: agent.to_owned(), by, paused: self.dice.percent(30) },
            5 => Command::Probe { agent: agent.to_owned() },
            6 => Command::Renew(turn),
            7 => Command::Disconnected(turn),
            8 | 9 => report(crash("Boom")),
            10 => report(Report::End(Ending::Abandon)),
            11 => return drop(self.board.retry(task, None)),
            12 => return self.outage = self.dice.percent(70).then_some(agent),
            13 => return self.runs.retain(|run| run.turn.task != task),
            14 => return self.board.now = self.board.now + secs(8),
            _ => return self.restart(),
        };
        _ = self.board.decide(&command);
    }

    /// The hub forgets all that is not stored, and is away for a while.
    fn restart(&mut self) {
        let board = &mut self.board;
        board.now = board.now + secs(self.dice.below(100) as u64);
        board.effects.clear();
        let ready = board.all::<Task>().filter(|task| task.queue.ready_since.is_some());
        board.hints = ready.map(|task| (0, task.id)).collect();
        let running = board.all::<Task>().filter(|task| task.turn().is_some());
        for (task, failures) in
            Vec::from_iter(running.map(|task| (task.id, task.attempts.failures)))
        {
            board.decide(&Command::Recover { task, restarted: true }).unwrap();
            assert!(board.task(task).attempts.failures <= failures, "downtime spent a retry");
        }
    }

    /// Runs with no more trouble until nothing happens by itself. Dispatch goes by effects alone.
    pub fn calm(&mut self) {
        self.outage = None;
        // An agent whose only tasks are poison stays parked, and is probed for ever.
        let mut probes = 0;
        for _ in 0..20_000 {
            self.board.tick_due();
            if !self.runs.is_empty() {
                self.advance();
            } else if let Some(turn) = self.board.dispatch() {
                let agent = &self.board.task(turn.task).agent;
                probes += usize::from(self.board.agent(agent).parked.is_some());
                self.begin(turn);
            } else if probes > 20 {
                probes = 0;
                AGENTS.into_iter().for_each(|agent| self.board.pause_agent(agent, false));
            } else if self.board.deliver(None).is_empty() && !self.board.jump() {
                return;
            }
        }
        panic!("the board never came to rest");
    }

    /// Answers every question and lifts every pause. False if there were none.
    pub fn help(&mut self) -> bool {
        let (board, mut commands) = (&self.board, Vec::new());
        for asked in board.all::<Question>().filter(|asked| asked.closure.is_none()) {
            // One that is with a parent is the parent's to answer.
            if !matches!(asked.addressee, Addressee::Task(_)) {
                let intent = Intent::Answer { task: asked.root, question: Some(asked.id) };
                commands.push(Command::Converse(converse(owner(), intent, "yes")));
            }
        }
        for task in board.all::<Task>().filter(|task| task.queue.pause.is_some()) {
            commands.push(Command::Pause { task: task.id, by: owner(), paused: false });
        }
        for agent in AGENTS.into_iter().filter(|agent| board.agent(agent).pause.is_some()) {
            commands.push(Command::PauseAgent { agent: agent.into(), by: owner(), paused: false });
        }
        commands.iter().for_each(|command| _ = self.board.decide(command).unwrap());
        !commands.is_empty()
    }
}
