//! One agent's connection to the hub, made again whenever it is lost.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream};
use parlor_wire::frames::{HubFrame, Reply, TurnRef, Welcome, WorkerFrame};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, sleep_until, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::dial::{self, Socket};
use super::roster::Roster;
use super::turn::{Outgoing, Turn};
use super::{Agent, Phase, handler, say};
use crate::endpoint::Endpoint;
use crate::locator::Locator;
use crate::{Client, Error};

const HANDSHAKE: Duration = Duration::from_secs(15);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How often a long outage is mentioned.
const REMINDER: Duration = Duration::from_secs(30);

pub(super) struct Link {
    agent: Agent,
    locator: Locator,
    handlers: Handle,
    phase: watch::Receiver<Phase>,
    roster: Roster,
    outbox: mpsc::UnboundedSender<Outgoing>,
    reports: mpsc::UnboundedReceiver<Outgoing>,
}

/// What lasts as long as one connection.
struct Session {
    client: Client,
    max_frame_bytes: u64,
    frames: mpsc::UnboundedSender<Message>,
    /// Not a count, since the hub may answer several heartbeats with one.
    awaits_heartbeat: bool,
    /// Reports that the hub could not store just now, each with the time to offer it again.
    deferred: VecDeque<(Instant, TurnRef, u64)>,
}

impl Session {
    /// A broken connection is noticed where its frames are written.
    fn send(&self, frame: Message) {
        let _ = self.frames.send(frame);
    }

    fn heartbeat(&mut self) {
        self.awaits_heartbeat = true;
        self.send(dial::message(&WorkerFrame::Heartbeat));
    }
}

impl Link {
    pub fn new(
        agent: Agent,
        locator: Locator,
        handlers: Handle,
        phase: watch::Receiver<Phase>,
    ) -> Self {
        let (outbox, reports) = mpsc::unbounded_channel();
        Self { agent, locator, handlers, phase, roster: Roster::default(), outbox, reports }
    }

    pub async fn run(mut self) -> Result<(), Error> {
        let name = self.agent.name.clone();
        let (mut pause, mut complained) = (Duration::ZERO, None::<Instant>);
        let mut first_pause = Duration::ZERO;
        loop {
            let (mut phase, is_idle) = (self.phase.clone(), self.roster.is_empty());
            let connection = tokio::select! {
                connection = self.connect(pause) => connection,
                _ = phase.wait_for(|phase| *phase != Phase::Serving), if is_idle => return Ok(()),
            };
            pause = longer(pause);
            let error = match connection {
                Ok((hub, socket, welcome)) => {
                    say(format_args!("{name} is connected to {}.", hub.url()));
                    let began = Instant::now();
                    let Err(error) = self.converse(&hub, socket, &welcome).await else {
                        return Ok(());
                    };
                    if let Error::Protocol(_) = error {
                        return Err(error);
                    }
                    // The hub keeps a turn for only a moment after a connection closes, so there
                    // is no pause unless connections keep dying young.
                    if began.elapsed() >= LONGEST_PAUSE {
                        first_pause = Duration::ZERO;
                    }
                    (pause, first_pause) = (first_pause, longer(first_pause));
                    complained = None;
                    error
                }
                Err(error) if is_final(&error) => return Err(error),
                Err(error) => error,
            };
            if complained.is_none_or(|when| when.elapsed() >= REMINDER) {
                say(format_args!("{name}: {error} Retrying."));
                complained = Some(Instant::now());
            }
        }
    }

    async fn connect(&self, pause: Duration) -> Result<(Endpoint, Socket, Welcome), Error> {
        sleep(pause).await;
        let hub = self.locator.locate()?;
        let dialling = timeout(HANDSHAKE, dial::dial(&hub, &self.agent, self.roster.turns()));
        let (socket, welcome) =
            dialling.await.map_err(|_| hub.unreachable("it did not answer"))??;
        Ok((hub, socket, welcome))
    }

    /// Succeeds when the worker has stopped with nothing left to say.
    async fn converse(
        &mut self,
        hub: &Endpoint,
        socket: Socket,
        welcome: &Welcome,
    ) -> Result<(), Error> {
        let Socket { mut sink, mut source } = socket;
        let (frames, mut queue) = mpsc::unbounded_channel();
        let mut session = Session {
            client: Client::for_handlers(self.locator.clone(), hub.clone()),
            max_frame_bytes: welcome.max_frame_bytes,
            frames,
            awaits_heartbeat: false,
            deferred: VecDeque::new(),
        };
        self.roster.reclaim(welcome).into_iter().for_each(|frame| session.send(frame));
        self.phase.mark_changed();

        // Writing goes on beside reading, so that neither end can wait for the other for ever.
        let mut queue = stream::poll_fn(|context| queue.poll_recv(context)).map(Ok);
        let mut writing = sink.send_all(&mut queue);
        let mut can_write = true;
        let period = Duration::from_millis(welcome.heartbeat_ms.max(1));
        let lease = Duration::from_millis(welcome.lease_ms);
        let mut heartbeats = interval_at(Instant::now() + period, period);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut heard = Instant::now();
        let mut is_draining = false;
        while !is_draining || !self.roster.is_empty() || session.awaits_heartbeat {
            let next_offer = session.deferred.front().map(|(when, ..)| *when);
            tokio::select! {
                biased;
                _ = heartbeats.tick() => {
                    session.heartbeat();
                    self.roster.warn_of_blocking(period);
                }
                Ok(()) = self.phase.changed() => is_draining = self.wind_down(&mut session),
                // Reading goes on after a failed write, since the hub may have said why it closed.
                _ = &mut writing, if can_write => can_write = false,
                frame = dial::receive(hub, &mut source) => {
                    heard = Instant::now();
                    self.take(frame?, &mut session)?;
                }
                Some(report) = self.reports.recv() => {
                    let frame = self.roster.file(report, session.max_frame_bytes);
                    frame.into_iter().for_each(|frame| session.send(frame));
                }
                () = sleep_until(next_offer.unwrap_or(heard)), if next_offer.is_some() => {
                    let due = session.deferred.pop_front();
                    let frame = due.and_then(|(_, id, seq)| self.roster.unanswered(&id, seq));
                    frame.into_iter().for_each(|frame| session.send(frame));
                }
                () = sleep_until(heard + lease) => {
                    return Err(hub.unreachable("it stopped answering heartbeats"));
                }
            }
        }
        drop(writing);
        let _ = sink.close().await;
        Ok(())
    }

    /// Says whether the worker is stopping.
    fn wind_down(&mut self, session: &mut Session) -> bool {
        let phase = *self.phase.borrow();
        if phase != Phase::Serving {
            session.send(dial::message(&WorkerFrame::Drain));
            // Waiting for its answer gives a turn that was on its way the time to arrive.
            session.heartbeat();
        }
        if phase == Phase::Leaving {
            self.roster.abandon_all();
        }
        phase != Phase::Serving
    }

    fn take(&mut self, frame: HubFrame, session: &mut Session) -> Result<(), Error> {
        match frame {
            HubFrame::Heartbeat => session.awaits_heartbeat = false,
            HubFrame::Turn(frame) => {
                let id = TurnRef { task: frame.task.clone(), turn: frame.turn };
                let turn = Turn::new(id, self.outbox.clone(), session.max_frame_bytes);
                let running = if *self.phase.borrow() == Phase::Serving {
                    let (handler, client) = (self.agent.handler.clone(), session.client.clone());
                    let running = handler::run(handler, *frame, turn.clone(), client);
                    Some(self.handlers.spawn(running).abort_handle())
                } else {
                    turn.abandon();
                    None
                };
                self.roster.add(turn, running);
            }
            HubFrame::Reply { task, turn, seq, reply: Reply::Refused { error } }
                if error.code == "unavailable" =>
            {
                let when = Instant::now() + LONGEST_PAUSE;
                session.deferred.push_back((when, TurnRef { task, turn }, seq));
            }
            HubFrame::Reply { task, turn, seq, reply } => {
                self.roster.answer(&TurnRef { task, turn }, seq, reply);
            }
            HubFrame::Stop { task, turn, reason } => {
                self.roster.stop(&TurnRef { task, turn }, &reason);
            }
            HubFrame::Error { error } => {
                // After `limit`, the next welcome tells exactly which frames are too large.
                if error.code == "invalid" {
                    self.roster.refuse_oldest(error.clone());
                }
                return Err(Error::refused(error));
            }
            HubFrame::Welcome(_) | HubFrame::Unknown => {}
        }
        Ok(())
    }
}

fn longer(pause: Duration) -> Duration {
    (pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// Dialling again would meet the same refusal.
fn is_final(error: &Error) -> bool {
    let codes = ["unauthorized", "forbidden", "unknown_agent", "unsupported_version", "invalid"];
    matches!(error, Error::Invalid(_)) || error.code().is_some_and(|code| codes.contains(&code))
}
