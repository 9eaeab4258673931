//! One link, which carries messages one way.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use fe2o3_amqp_types::definitions::{Handle, ReceiverSettleMode, Role, SenderSettleMode};
use fe2o3_amqp_types::messaging::{Source, Target};
use fe2o3_amqp_types::performatives::{Attach, Transfer};
use parlor_hub::Visit;

use super::{Delivery, Fault, Receipt};

/// Messages that a sender may have unsettled on one link.
const CREDIT: u32 = 16;
/// Room for the sections before the body, which say where a refusal must go.
const HEAD_BYTES: usize = 16 << 10;

pub struct Link {
    /// Handles are used again, and this is not.
    pub id: u64,
    pub name: String,
    pub handle: u32,
    /// The peer's handle, once it has attached.
    pub remote: Option<u32>,
    /// Ours.
    pub role: Role,
    pub address: Option<String>,
    pub delivery_count: u32,
    pub credit: u32,
    partial: Option<Delivery>,
    pub queue: VecDeque<Bytes>,
    /// Part of the first message in the queue has gone.
    pub is_midway: bool,
    pub is_draining: bool,
    pub sends_settled: bool,
    pub peer_limit: Option<u64>,
}

impl Link {
    pub fn new(name: String, handle: u32, role: Role) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: IDS.fetch_add(1, Ordering::Relaxed),
            name,
            handle,
            remote: None,
            credit: if role == Role::Receiver { CREDIT } else { 0 },
            role,
            address: None,
            delivery_count: 0,
            partial: None,
            queue: VecDeque::new(),
            is_midway: false,
            is_draining: false,
            sends_settled: false,
            peer_limit: None,
        }
    }

    /// Asks for the peer's node at `self.address` or, with none, for a new one.
    pub fn request(&self) -> Attach {
        let source = Source { dynamic: self.role == Role::Receiver, ..Source::default() };
        let target = Target { address: self.address.clone(), ..Target::default() };
        self.attach(source, target, SenderSettleMode::Mixed)
    }

    /// Agrees to the peer's addresses, and to nothing durable or filtered.
    pub fn answer(&mut self, theirs: &Attach) -> Attach {
        let source = theirs.source.as_deref();
        let target = theirs.target.clone().and_then(|target| Target::try_from(*target).ok());
        let (address, dynamic) =
            source.map_or((None, false), |it| (it.address.clone(), it.dynamic));
        let mut source = Source { address, dynamic, ..Source::default() };
        let target = Target { address: target.and_then(|it| it.address), ..Target::default() };
        if self.role == Role::Sender {
            if dynamic {
                source.address = Some(format!("replies/{}", Visit::new_thread_name()));
            }
            self.address = source.address.clone().or(target.address.clone());
            self.sends_settled = theirs.snd_settle_mode != SenderSettleMode::Unsettled;
        } else {
            self.address = target.address.clone().filter(|address| !address.is_empty());
        }
        self.attach(source, target, theirs.snd_settle_mode.clone())
    }

    fn attach(&self, source: Source, target: Target, snd_settle_mode: SenderSettleMode) -> Attach {
        Attach {
            name: self.name.clone(),
            handle: Handle(self.handle),
            role: self.role.clone(),
            snd_settle_mode,
            rcv_settle_mode: ReceiverSettleMode::First,
            source: Some(Box::new(source)),
            target: Some(Box::new(target.into())),
            unsettled: None,
            incomplete_unsettled: false,
            initial_delivery_count: (self.role == Role::Sender).then_some(0),
            max_message_size: None,
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        }
    }

    pub fn sends_to(&self, address: &str) -> bool {
        self.role == Role::Sender && self.address.as_deref() == Some(address)
    }

    pub fn held(&self) -> usize {
        self.partial.as_ref().map_or(0, |delivery| delivery.bytes.len())
    }

    /// Gives the delivery with its last frame. What is past `limit` is read and thrown away, so
    /// that the link can go on.
    pub fn receive(
        &mut self,
        transfer: &Transfer,
        payload: &[u8],
        limit: usize,
    ) -> Result<Option<Delivery>, Fault> {
        let mut delivery = match (self.partial.take(), transfer.delivery_id) {
            (Some(delivery), _) => delivery,
            (None, Some(delivery)) if self.role == Role::Receiver && self.credit > 0 => {
                self.credit -= 1;
                self.delivery_count = self.delivery_count.wrapping_add(1);
                let receipt = Receipt { link: self.id, delivery, is_settled: false };
                Delivery {
                    receipt,
                    address: self.address.clone(),
                    bytes: Vec::new(),
                    is_cut: false,
                }
            }
            _ => return Err(Fault::misuse("a transfer has no credit, or no `delivery-id`")),
        };
        if transfer.aborted {
            self.credit += 1;
            return Ok(None);
        }
        delivery.receipt.is_settled |= transfer.settled == Some(true);
        if !delivery.is_cut {
            delivery.bytes.extend_from_slice(payload);
            delivery.is_cut = delivery.bytes.len() > limit + HEAD_BYTES;
        }
        if delivery.is_cut {
            delivery.bytes.truncate(HEAD_BYTES);
            delivery.bytes.shrink_to_fit();
        }
        if transfer.more {
            self.partial = Some(delivery);
            return Ok(None);
        }
        Ok(Some(delivery))
    }
}
