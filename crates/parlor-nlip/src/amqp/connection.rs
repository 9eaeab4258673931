//! One connection. Nothing happens on it except while [`Connection::next`] is awaited.

use std::time::Duration;

use bytes::Bytes;
use fe2o3_amqp_types::definitions::{AmqpError, Role};
use fe2o3_amqp_types::performatives::{
    Begin, ChannelMax, Close, End, MaxFrameSize, Open, Performative,
};
use fe2o3_amqp_types::primitives::Symbol;
use tokio::time::{Instant, sleep_until};

use super::link::Link;
use super::session::Session;
use super::transport::{FRAME_BYTES, Frame, Layer, Transport};
use super::{Event, Fault, Receipt, describe};

const SESSIONS: u16 = 8;
/// The peer is asked for a sign of life twice as often.
const SILENCE: Duration = Duration::from_secs(120);
/// Bytes of frames that are made ready ahead of the socket.
const AHEAD: usize = 256 << 10;
/// Bytes of messages that may wait for the peer to take them.
const BACKLOG: usize = 256 << 20;

pub struct Connection {
    transport: Transport,
    sessions: Vec<Session>,
    /// For one message.
    limit: usize,
    peer_frame_bytes: usize,
    heartbeat: Duration,
    next_beat: Instant,
    last_heard: Instant,
}

impl Connection {
    /// Follows the protocol headers. A client names the host that it called.
    pub async fn open(
        mut transport: Transport,
        hostname: Option<String>,
        limit: usize,
    ) -> Result<Self, Fault> {
        let open = Open {
            container_id: format!("parlor-{}", parlor_hub::Visit::new_thread_name()),
            hostname,
            max_frame_size: MaxFrameSize(FRAME_BYTES as u32),
            channel_max: ChannelMax(SESSIONS - 1),
            idle_time_out: Some(SILENCE.as_millis() as u32 / 2),
            outgoing_locales: None,
            incoming_locales: None,
            offered_capabilities: Some(vec![Symbol::from("ANONYMOUS-RELAY")].into()),
            desired_capabilities: None,
            properties: None,
        };
        transport.say(0, &open)?;
        let theirs: Open = match transport.expect(Layer::Amqp).await {
            Ok(theirs) => theirs,
            Err(fault) => {
                transport.say(0, &Close { error: fault.error() })?;
                transport.finish().await;
                return Err(fault);
            }
        };
        let wanted = theirs.idle_time_out.filter(|millis| *millis > 0);
        let wanted = wanted.map(|millis| Duration::from_millis(u64::from(millis / 2).max(50)));
        let (heartbeat, now) = (wanted.unwrap_or(SILENCE), Instant::now());
        Ok(Self {
            transport,
            sessions: Vec::new(),
            limit,
            peer_frame_bytes: (theirs.max_frame_size.0 as usize).clamp(512, FRAME_BYTES),
            heartbeat,
            next_beat: now + heartbeat,
            last_heard: now,
        })
    }

    /// For a client: a link for requests to `address`, and one for replies at an address that the
    /// peer makes up.
    pub fn attach(&mut self, address: &str) -> Result<(), Fault> {
        let mut session = Session::begin(&mut self.transport, 0, None)?;
        session.attach(&mut self.transport, Role::Sender, Some(address))?;
        session.attach(&mut self.transport, Role::Receiver, None)?;
        self.sessions.push(session);
        Ok(())
    }

    /// Known once the peer has answered [`Self::attach`].
    pub fn reply_address(&self) -> Option<&str> {
        let is_ready = self.links().all(|link| link.remote.is_some());
        self.links().find(|link| is_ready && link.role == Role::Receiver)?.address.as_deref()
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.sessions.iter().flat_map(|session| &session.links)
    }

    pub fn sends_to(&self, address: &str) -> bool {
        self.links().any(|link| link.sends_to(address))
    }

    /// The receiver's limit, if a message of this size is past it.
    pub fn refuses(&self, address: &str, size: usize) -> Option<u64> {
        let most = self.links().find(|link| link.sends_to(address))?.peer_limit;
        most.filter(|most| size as u64 > *most)
    }

    /// It leaves once the link has credit. If the link has gone, so has whoever wanted it.
    pub fn send(&mut self, address: &str, message: Vec<u8>) -> Result<(), Fault> {
        let queued = || self.links().flat_map(|link| &link.queue);
        if queued().map(|message| message.len().max(16 << 10)).sum::<usize>() > BACKLOG {
            let words = "too many replies are waiting for credit";
            return Err(Fault::new(AmqpError::ResourceLimitExceeded, words));
        }
        let mut links = self.sessions.iter_mut().flat_map(|session| &mut session.links);
        if let Some(link) = links.find(|link| link.sends_to(address)) {
            link.queue.push_back(Bytes::from(message));
        }
        Ok(())
    }

    /// Accepts a delivery or, with a fault, rejects it.
    pub fn settle(&mut self, receipt: Receipt, fault: Option<&Fault>) {
        for session in &mut self.sessions {
            // These frames hold nothing that could fail to encode.
            let _ = session.settle(&mut self.transport, &receipt, fault);
        }
    }

    /// It may be cancelled without loss. With `may_read` false it only sends.
    pub async fn next(&mut self, may_read: bool) -> Result<Event, Fault> {
        loop {
            // A peer that asks for answers and reads none must not make them pile up.
            let may_read = may_read && self.transport.unsent() < AHEAD * 4;
            if may_read && let Some(frame) = self.transport.take(Layer::Amqp)? {
                match self.receive(frame)? {
                    Some(event) => return Ok(event),
                    None => continue,
                }
            }
            self.transmit()?;
            tokio::select! {
                has_read = self.transport.pump(may_read) => if has_read? {
                    self.last_heard = Instant::now();
                },
                () = sleep_until(self.next_beat) => {
                    self.transport.put(Layer::Amqp, 0, &[]);
                    self.next_beat = Instant::now() + self.heartbeat;
                }
                () = sleep_until(self.last_heard + SILENCE) => {
                    let words = format!("nothing came for {} seconds", SILENCE.as_secs());
                    return Err(Fault::new(AmqpError::ResourceLimitExceeded, words));
                }
            }
        }
    }

    fn transmit(&mut self) -> Result<(), Fault> {
        for session in &mut self.sessions {
            while self.transport.unsent() < AHEAD
                && session.transmit(&mut self.transport, self.peer_frame_bytes)?
            {}
        }
        Ok(())
    }

    fn receive(&mut self, mut frame: Frame) -> Result<Option<Event>, Fault> {
        if frame.body.is_empty() {
            return Ok(None);
        }
        let channel = frame.channel;
        let index = self.sessions.iter().position(|session| session.remote == Some(channel));
        match (frame.decode()?, index) {
            (Performative::Close(Close { error }), _) => Err(Fault::ended(
                describe(error).unwrap_or_else(|| "the connection was closed".to_owned()),
            )),
            (Performative::Begin(begin), None) => self.begun(channel, &begin).map(|()| None),
            (Performative::End(End { error }), Some(index)) => {
                self.transport.say(self.sessions.remove(index).channel, &End { error: None })?;
                Ok(Some(Event::Detached(describe(error))))
            }
            (performative, Some(index)) => {
                // Messages that arrive side by side share twice the room of one.
                let held: usize = self.links().map(Link::held).sum();
                let limit = if held > self.limit * 2 { 0 } else { self.limit };
                self.sessions[index].receive(&mut self.transport, performative, &frame.body, limit)
            }
            (_, None) => Err(Fault::misuse(format!("channel {channel} has no session"))),
        }
    }

    fn begun(&mut self, channel: u16, begin: &Begin) -> Result<(), Fault> {
        let is_taken = self.sessions.iter().any(|session| session.channel == channel);
        if begin.remote_channel.is_none() && channel < SESSIONS && !is_taken {
            self.sessions.push(Session::begin(&mut self.transport, channel, Some(channel))?);
        }
        let ours = begin.remote_channel.unwrap_or(channel);
        let session = self.sessions.iter_mut().find(|it| it.channel == ours && it.remote.is_none());
        let refusal = || Fault::misuse(format!("channel {channel} cannot begin a session"));
        session.ok_or_else(refusal)?.begun(channel, begin);
        Ok(())
    }

    pub async fn close(mut self, fault: Option<&Fault>) {
        let _ = self.transmit();
        let _ = self.transport.say(0, &Close { error: fault.and_then(Fault::error) });
        self.transport.finish().await;
    }
}
