//! One session: its links, and the counting that both ends must agree on.

use fe2o3_amqp_types::definitions::{Handle, Role};
use fe2o3_amqp_types::messaging::{Accepted, DeliveryState, Rejected};
use fe2o3_amqp_types::performatives::{
    Attach, Begin, Detach, Disposition, Flow, Performative, Transfer,
};

use super::link::Link;
use super::transport::{HEAD_BYTES, Layer, Transport, encode};
use super::{Event, Fault, Receipt, describe};

const LINKS: u32 = 16;
/// Links' credit is what holds a sender back, so the window is as wide as peers can count.
const WINDOW: u32 = i32::MAX as u32;

pub struct Session {
    pub channel: u16,
    /// The peer's channel, once it has begun.
    pub remote: Option<u16>,
    pub links: Vec<Link>,
    next_incoming: u32,
    next_outgoing: u32,
    next_delivery: u32,
    /// The frames that the peer will still take.
    peer_window: u32,
}

impl Session {
    pub fn begin(out: &mut Transport, channel: u16, answers: Option<u16>) -> Result<Self, Fault> {
        let begin = Begin {
            remote_channel: answers,
            next_outgoing_id: 0,
            incoming_window: WINDOW,
            outgoing_window: WINDOW,
            handle_max: Handle(LINKS - 1),
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        };
        out.say(channel, &begin)?;
        let (next_incoming, next_outgoing, next_delivery, peer_window) = (0, 0, 0, 0);
        let (remote, links) = (None, Vec::new());
        Ok(Self {
            channel,
            remote,
            links,
            next_incoming,
            next_outgoing,
            next_delivery,
            peer_window,
        })
    }

    pub fn begun(&mut self, channel: u16, theirs: &Begin) {
        self.remote = Some(channel);
        (self.next_incoming, self.peer_window) = (theirs.next_outgoing_id, theirs.incoming_window);
    }

    pub fn attach(
        &mut self,
        out: &mut Transport,
        role: Role,
        address: Option<&str>,
    ) -> Result<(), Fault> {
        let handle = self.links.len() as u32;
        let mut link = Link::new(format!("nlip-{handle}"), handle, role);
        link.address = address.map(str::to_owned);
        out.say(self.channel, &link.request())?;
        self.links.push(link);
        Ok(())
    }

    pub fn receive(
        &mut self,
        out: &mut Transport,
        performative: Performative,
        payload: &[u8],
        limit: usize,
    ) -> Result<Option<Event>, Fault> {
        match performative {
            Performative::Attach(attach) => self.attached(out, attach),
            Performative::Flow(flow) => self.flowed(out, &flow).map(|()| None),
            Performative::Transfer(transfer) => {
                self.next_incoming = self.next_incoming.wrapping_add(1);
                let index = self.index(&transfer.handle)?;
                let delivery = self.links[index].receive(&transfer, payload, limit)?;
                if transfer.aborted {
                    self.flow(out, Some(index))?;
                }
                Ok(delivery.map(Event::Delivery))
            }
            Performative::Disposition(theirs) if theirs.role == Role::Receiver => {
                let Some(state) = theirs.state.clone().filter(DeliveryState::is_terminal) else {
                    return Ok(None);
                };
                if !theirs.settled {
                    out.say(
                        self.channel,
                        &Disposition { role: Role::Sender, settled: true, ..theirs },
                    )?;
                }
                Ok(match state {
                    DeliveryState::Accepted(_) => None,
                    DeliveryState::Rejected(why) => Some(Event::Declined(describe(why.error))),
                    _ => Some(Event::Declined(None)),
                })
            }
            Performative::Disposition(_) => Ok(None),
            Performative::Detach(Detach { handle, closed, error }) => {
                let handle = Handle(self.links.remove(self.index(&handle)?).handle);
                out.say(self.channel, &Detach { handle, closed, error: None })?;
                Ok(Some(Event::Detached(describe(error))))
            }
            _ => Err(Fault::misuse("a connection or a session was opened twice")),
        }
    }

    fn index(&self, Handle(handle): &Handle) -> Result<usize, Fault> {
        let index = self.links.iter().position(|link| link.remote == Some(*handle));
        index.ok_or_else(|| Fault::misuse(format!("no link has the handle {handle}")))
    }

    fn attached(&mut self, out: &mut Transport, theirs: Attach) -> Result<Option<Event>, Fault> {
        let Handle(handle) = theirs.handle;
        let is_answered = |link: &Link| link.remote.is_none() && link.name == theirs.name;
        let index = match self.links.iter().position(is_answered) {
            Some(index) => {
                let made_up = theirs.source.as_ref().and_then(|source| source.address.clone());
                let link = &mut self.links[index];
                link.address = link.address.take().or(made_up);
                index
            }
            None if handle >= LINKS || self.links.iter().any(|link| link.handle == handle) => {
                let words =
                    format!("handle {handle} is in use, or past the limit of {LINKS} links");
                return Err(Fault::misuse(words));
            }
            None => {
                let role = if theirs.role == Role::Sender { Role::Receiver } else { Role::Sender };
                let mut link = Link::new(theirs.name.clone(), handle, role);
                out.say(self.channel, &link.answer(&theirs))?;
                self.links.push(link);
                self.links.len() - 1
            }
        };
        let link = &mut self.links[index];
        link.remote = Some(handle);
        link.peer_limit = theirs.max_message_size.filter(|most| *most > 0);
        if link.role == Role::Receiver {
            link.delivery_count = theirs.initial_delivery_count.unwrap_or(0);
            self.flow(out, Some(index))?;
        }
        Ok(Some(Event::Attached))
    }

    fn flowed(&mut self, out: &mut Transport, flow: &Flow) -> Result<(), Fault> {
        let unseen = self.next_outgoing.wrapping_sub(flow.next_incoming_id.unwrap_or(0));
        self.peer_window = flow.incoming_window.saturating_sub(unseen);
        let index = flow.handle.as_ref().map(|handle| self.index(handle)).transpose()?;
        if let Some(link) = index.map(|index| &mut self.links[index])
            && let (Role::Sender, Some(credit)) = (&link.role, flow.link_credit)
        {
            let unseen = link.delivery_count.wrapping_sub(flow.delivery_count.unwrap_or(0));
            (link.credit, link.is_draining) = (credit.saturating_sub(unseen), flow.drain);
        }
        if flow.echo { self.flow(out, index) } else { Ok(()) }
    }

    fn flow(&self, out: &mut Transport, index: Option<usize>) -> Result<(), Fault> {
        let link = index.map(|index| &self.links[index]);
        let flow = Flow {
            next_incoming_id: Some(self.next_incoming),
            incoming_window: WINDOW,
            next_outgoing_id: self.next_outgoing,
            outgoing_window: WINDOW,
            handle: link.map(|link| Handle(link.handle)),
            delivery_count: link.map(|link| link.delivery_count),
            link_credit: link.map(|link| link.credit),
            available: None,
            drain: link.is_some_and(|link| link.is_draining),
            echo: false,
            properties: None,
        };
        out.say(self.channel, &flow)
    }

    /// Does nothing unless the delivery came by one of this session's links.
    pub fn settle(
        &mut self,
        out: &mut Transport,
        receipt: &Receipt,
        fault: Option<&Fault>,
    ) -> Result<(), Fault> {
        let Some(index) = self.links.iter().position(|link| link.id == receipt.link) else {
            return Ok(());
        };
        if !receipt.is_settled {
            let state = Some(match fault {
                Some(fault) => DeliveryState::Rejected(Rejected { error: fault.error() }),
                None => DeliveryState::Accepted(Accepted {}),
            });
            let (role, first, last) = (Role::Receiver, receipt.delivery, None);
            let outcome = Disposition { role, first, last, settled: true, state, batchable: false };
            out.say(self.channel, &outcome)?;
        }
        self.links[index].credit += 1;
        self.flow(out, Some(index))
    }

    /// Sends one frame, if one is due. A message is finished before the next is begun.
    pub fn transmit(&mut self, out: &mut Transport, frame_bytes: usize) -> Result<bool, Fault> {
        let is_drained = |link: &Link| link.is_draining && link.credit > 0 && link.queue.is_empty();
        if let Some(index) = self.links.iter().position(is_drained) {
            let link = &mut self.links[index];
            link.delivery_count =
                link.delivery_count.wrapping_add(std::mem::take(&mut link.credit));
            return self.flow(out, Some(index)).map(|()| true);
        }
        let ready = self.links.iter_mut().filter(|link| !link.queue.is_empty());
        let ready = ready.filter(|link| link.is_midway || link.credit > 0);
        let Some(link) = ready.min_by_key(|link| !link.is_midway).filter(|_| self.peer_window > 0)
        else {
            return Ok(false);
        };
        if !link.is_midway {
            link.credit -= 1;
            link.delivery_count = link.delivery_count.wrapping_add(1);
            self.next_delivery = self.next_delivery.wrapping_add(1);
        }
        let delivery = self.next_delivery.wrapping_sub(1);
        let mut transfer = Transfer {
            handle: Handle(link.handle),
            delivery_id: Some(delivery),
            delivery_tag: Some(delivery.to_be_bytes().to_vec().into()),
            message_format: Some(0),
            settled: Some(link.sends_settled),
            more: true,
            rcv_settle_mode: None,
            state: None,
            resume: false,
            aborted: false,
            batchable: false,
        };
        let room = frame_bytes - HEAD_BYTES - encode(&transfer)?.len();
        let message = &mut link.queue[0];
        let payload = message.split_to(room.min(message.len()));
        transfer.more = !message.is_empty();
        link.is_midway = transfer.more;
        if !transfer.more {
            link.queue.pop_front();
        }
        out.put(Layer::Amqp, self.channel, &[&encode(&transfer)?, &payload]);
        self.next_outgoing = self.next_outgoing.wrapping_add(1);
        self.peer_window -= 1;
        Ok(true)
    }
}
