//! Follows one task: shows its progress, and puts its questions to whoever is at the keyboard.

use std::convert::Infallible;
use std::time::Duration;

use parlor_sdk::Client;
use parlor_sdk::client::Update;
use parlor_wire::{Event, Reason, Task};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::question;
use crate::exit::Failure;
use crate::ui::{Keyboard, Line, LiveLine, Stream, Tone, Typewriter, note};

const REDRAW: Duration = Duration::from_millis(100);
/// No event marks a wait for a worker or a slot, so the follower asks this often.
const LOOK_IN: Duration = Duration::from_secs(1);

pub const HUB_LOST: &str = "The hub is not answering. Waiting for it to come back.";
pub const HUB_BACK: &str = "The hub is back.";

pub struct Follower<'a> {
    client: &'a Client,
    task: String,
    agent: String,
    /// The last event that was shown.
    seen: u64,
    /// Every progress message stays on the screen, rather than only the latest.
    keeps_progress: bool,
    progress: Option<String>,
    stall: Option<Reason>,
    live: Option<LiveLine>,
    typewriter: Option<&'a mut Typewriter>,
}

impl<'a> Follower<'a> {
    pub fn new(client: &'a Client, task: &Task) -> Self {
        let live = LiveLine::new();
        Self {
            client,
            task: task.id.clone(),
            agent: task.agent.clone(),
            seen: if task.state.has_ended() { task.seq } else { 0 },
            keeps_progress: live.is_none(),
            progress: None,
            stall: None,
            live,
            typewriter: None,
        }
    }

    pub fn keeping_progress(self) -> Self {
        Self { keeps_progress: true, ..self }
    }

    /// Goes on after the event `seen`, and shows the task's text as it is written.
    pub fn typing(self, seen: u64, typewriter: Option<&'a mut Typewriter>) -> Self {
        Self { seen, typewriter, ..self }
    }

    /// The task once it has ended, or has a question that will not be answered here.
    pub async fn converse(&mut self, mut keyboard: Option<&mut Keyboard>) -> Result<Task, Failure> {
        loop {
            let task = self.settle().await;
            self.make_room();
            let task = task?;
            let open = question::for_people(&task).next().filter(|_| !task.state.has_ended());
            let (Some(open), Some(keyboard)) = (open, keyboard.as_deref_mut()) else {
                return Ok(task);
            };
            if !question::prompt(self.client, &task, open, keyboard).await? {
                return Ok(task);
            }
            (self.progress, self.stall) = (None, None);
        }
    }

    async fn settle(&mut self) -> Result<Task, Failure> {
        let mut updates = self.client.follow(&self.task).after(self.seen);
        let mut redraw = interval(REDRAW);
        redraw.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (sender, mut looks) = mpsc::channel(1);
        let looking = look_in(self.client, self.task.clone(), sender);
        tokio::pin!(looking);
        loop {
            tokio::select! {
                update = updates.next() => match update? {
                    Some(Update::Event(event)) => self.show(*event),
                    Some(Update::Done(task)) => return Ok(*task),
                    Some(Update::Disconnected(_)) => self.say(Tone::Alert.of(HUB_LOST)),
                    Some(Update::Reconnected) => self.say(Tone::Faint.of(HUB_BACK)),
                    Some(_) => {}
                    None => return Ok(self.client.get(&self.task).await?),
                },
                Some(task) = looks.recv() => self.show_stall(task),
                _ = redraw.tick(), if self.live.is_some() => self.draw(),
                never = &mut looking => match never {},
            }
        }
    }

    fn show(&mut self, event: Event) {
        self.seen = event.seq;
        match event.kind.as_str() {
            "progress" if self.keeps_progress => self.say(self.label().then(event.text)),
            "progress" => {
                (self.progress, self.stall) = (Some(event.text), None);
                self.typewriter.iter_mut().for_each(|typewriter| typewriter.end_line());
                self.draw();
            }
            "artifact" => {
                if let Some(typewriter) = &mut self.typewriter {
                    self.live.iter_mut().for_each(LiveLine::wipe);
                    let text = parlor_wire::text_of(&event.parts);
                    typewriter.write(&event.key.unwrap_or_default(), &text, event.append);
                }
            }
            "turn_started" => self.stall = None,
            "crashed" => self.say(self.label().add(Tone::Alert, event.text)),
            _ => {}
        }
    }

    fn show_stall(&mut self, task: Task) {
        let kind = |stall: &Option<Reason>| stall.as_ref().map(|reason| reason.kind.clone());
        let is_news = self.live.is_none() && kind(&task.reason) != kind(&self.stall);
        self.stall = task.reason;
        if let Some(reason) = self.stall.as_ref().filter(|_| is_news) {
            let id = Stream::Err.id(&self.task);
            let text = reason.text.trim_end_matches('.');
            self.say(format!("{} {text}. See `parlor why {id}`.", self.agent).into());
        }
    }

    fn label(&self) -> Line {
        Tone::Faint.of(format!("{}: ", self.agent))
    }

    fn draw(&mut self) {
        let text = match (&self.stall, &self.progress) {
            (Some(reason), _) => Tone::Alert.of(format!("{} {}", self.agent, reason.text)),
            (None, Some(progress)) => self.label().then(progress),
            (None, None) => format!("{} is working", self.agent).into(),
        };
        let is_typing = self.typewriter.as_ref().is_some_and(|it| it.is_mid_line());
        if let (Some(live), false) = (&mut self.live, is_typing) {
            live.draw(text);
        }
    }

    fn make_room(&mut self) {
        self.live.iter_mut().for_each(LiveLine::wipe);
        self.typewriter.iter_mut().for_each(|typewriter| typewriter.end_line());
    }

    fn say(&mut self, line: Line) {
        self.make_room();
        note(|page| page.say(line));
    }
}

async fn look_in(client: &Client, task: String, looks: mpsc::Sender<Task>) -> Infallible {
    loop {
        sleep(LOOK_IN).await;
        // The stream of events is what reports an outage.
        if let Ok(task) = client.get(&task).await {
            let _ = looks.try_send(task);
        }
    }
}

/// None if Ctrl-C came first.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        // The handler must be in place before the work shows anything.
        biased;
        Ok(()) = tokio::signal::ctrl_c() => {}
        done = work => return Some(done),
    }
    note(|page| page.blank());
    None
}
