//! Pinning a stranger's card, and having a person approve a change to it.
//!
//! One task asks, under a hold. The others wait in line behind it, and then go by its answer.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use parlor_hub::Notes;
use parlor_hub::board::words::clip;
use parlor_hub::board::{Fingerprint, NoteChange, RefusalKind, Scope, stored_size};
use parlor_hub::local::{failed, retry};
use parlor_wire::frames::{Ask, Report};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::difference::{self, Lines};
use super::{Caller, Errand, code, fail};
use crate::client::Route;
use crate::client::card::Card;
use crate::{NAME, PublicKey, signing};

const LONGEST_CACHED: Duration = Duration::from_secs(300);
/// Two of them, old and new, have to fit in a question.
const LARGEST_PIN: u64 = 400 << 10;
const DESCRIPTION_CHARS: usize = 2_000;
const REFUSALS_KEPT: Duration = Duration::from_secs(30 * 86_400);

/// The card, for as long as its server says that it may be kept.
#[derive(Default)]
pub struct Cache(Mutex<Option<(Instant, Arc<Seen>)>>);

/// It is no part of the configuration.
impl PartialEq for Cache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Cache {
    fn slot(&self) -> std::sync::MutexGuard<'_, Option<(Instant, Arc<Seen>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forget(&self) {
        *self.slot() = None;
    }
}

/// A card that could be used.
pub struct Seen {
    card: Card,
    lines: Lines,
    route: Route,
}

#[derive(Serialize, Deserialize)]
struct Pin {
    /// Of the configured URL. At another, it is another stranger.
    source: Fingerprint,
    lines: Lines,
    /// The key that signed it, where the configuration names none.
    key: Option<PublicKey>,
    is_approved: bool,
}

impl Caller {
    /// The error has a code, and a clause.
    pub(super) async fn look(&self, afresh: bool) -> Result<Arc<Seen>, (&'static str, String)> {
        let cached = self.cache.slot().clone();
        if let Some((_, seen)) = cached.filter(|(until, _)| !afresh && Instant::now() < *until) {
            return Ok(seen);
        }
        let place = self.remote.name();
        let card = Card::find(&self.remote).await.map_err(|trouble| {
            (code(&trouble), format!("the card at {place} cannot be had: {trouble}"))
        })?;
        if !self.keys.is_empty() && signing::signer(&card.as_served, &self.keys).is_none() {
            return Err(("signature", format!("none of `keys` has signed the card at {place}")));
        }
        let unusable = |why: &str| ("card", format!("{place} cannot be called: {why}"));
        let route = card.route(&self.remote, self.binding).map_err(|why| unusable(&why))?;
        let lines = difference::lines(&card.fields);
        if stored_size(&lines) > LARGEST_PIN {
            return Err(unusable("its card has too many fields"));
        }
        let until = Instant::now() + card.max_age().min(LONGEST_CACHED);
        let seen = Arc::new(Seen { card, lines, route });
        *self.cache.slot() = Some((until, seen.clone()));
        Ok(seen)
    }

    fn accepts(&self, pin: Option<&Pin>, seen: &Seen) -> bool {
        let is_signed =
            |key| signing::signer(&seen.card.as_served, std::slice::from_ref(key)).is_some();
        pin.is_some_and(|pin| {
            pin.lines == seen.lines
                && (pin.is_approved || !self.review)
                && (!self.keys.is_empty() || pin.key.as_ref().is_none_or(is_signed))
        })
    }

    async fn pin(&self, seen: &Seen, is_approved: bool) -> Pin {
        let key = match self.keys[..] {
            [] => seen.card.published_signer(&self.remote).await.ok(),
            _ => None,
        };
        Pin { source: self.source(), lines: seen.lines.clone(), key, is_approved }
    }

    fn source(&self) -> Fingerprint {
        Fingerprint::of(&self.remote.url().as_str())
    }
}

impl Pin {
    fn shown(&self) -> Lines {
        let signer = self.key.iter().map(|key| ("signed by".to_owned(), key.thumbprint()));
        self.lines.clone().into_iter().chain(signer).collect()
    }
}

impl Errand<'_> {
    pub(super) async fn trusted_route(&self) -> Result<Route, Report> {
        let (caller, agent) = (self.caller, &self.turn.frame.agent);
        let look = async |afresh| caller.look(afresh).await.map_err(|(code, why)| retry(code, why));
        let was_in_line = self.saved::<bool>("card").is_some();
        let (mut seen, mut pin) = (look(false).await?, self.pinned().await?);
        if pin.is_none() && !caller.review {
            self.pin_first(caller.pin(&seen, false).await).await?;
            pin = self.pinned().await?;
        }
        if !caller.accepts(pin.as_ref(), &seen) {
            // The pin may be the newer of the two.
            seen = look(true).await?;
        }
        if was_in_line || !caller.accepts(pin.as_ref(), &seen) {
            let name = format!("card:{agent}");
            let refusals = self.refusals(&seen).await?;
            let step = self.key(&format!("card-{}", Fingerprint::of(&seen.lines).short()));
            let earlier = self.turn.step(&step, async { Ok(refusals) }).await?;
            self.save("card", true).await?;
            self.turn.request(Report::Hold { name: name.clone() }).await?;
            let pin = self.pinned().await?;
            if !caller.accepts(pin.as_ref(), &seen) {
                if refusals > earlier {
                    return Err(self.refused());
                }
                self.approve(pin, &seen, refusals).await?;
            }
            self.turn.request(Report::Release { name }).await?;
        }
        Ok(seen.route.clone())
    }

    fn pins(&self) -> Notes {
        self.turn.hub.notes(&Scope::Hub, "a2a-card")
    }

    async fn pinned(&self) -> Result<Option<Pin>, Report> {
        let pin = self.pins().get::<Pin>(&self.turn.frame.agent).await.map_err(failed)?;
        Ok(pin.filter(|pin| pin.source == self.caller.source()))
    }

    /// If another task gets there first, its pin stands.
    async fn pin_first(&self, pin: Pin) -> Result<(), Report> {
        let (hub, agent) = (&self.turn.hub, &self.turn.frame.agent);
        let known = self.pins().note(agent).await.map_err(failed)?.map(|note| note.value);
        if known.as_ref().is_some_and(|known| known["source"] == json!(pin.source)) {
            return Ok(());
        }
        let first = NoteChange { expected: Some(known), ..self.pins().change(agent, &pin, None) };
        let no_words =
            NoteChange { value: None, ..hub.descriptions(NAME).change(agent, &(), None) };
        match hub.change_notes(vec![first, no_words]).await {
            Err(refusal) if refusal.kind != RefusalKind::Conflict => Err(failed(refusal)),
            _ => Ok(()),
        }
    }

    fn refusals_of(&self, seen: &Seen) -> String {
        format!("{}/refused-{}", self.turn.frame.agent, Fingerprint::of(&seen.lines))
    }

    /// How often people have said no to this card. A "no" stops the tasks that were waiting for it,
    /// and a later task asks again.
    async fn refusals(&self, seen: &Seen) -> Result<u64, Report> {
        Ok(self.pins().get(&self.refusals_of(seen)).await.map_err(failed)?.unwrap_or(0))
    }

    async fn approve(&self, old: Option<Pin>, seen: &Seen, refusals: u64) -> Result<(), Report> {
        let (hub, agent) = (&self.turn.hub, &self.turn.frame.agent);
        let new = self.caller.pin(seen, true).await;
        let old = old.filter(|old| old.is_approved || !self.caller.review);
        let what = if old.is_some() { "has changed" } else { "has not been approved yet" };
        let changes =
            difference::between(&old.map(|old| old.shown()).unwrap_or_default(), &new.shown());
        let mut text =
            format!("The card of {agent}, at {}, {what}. Trust it?\n{changes}", self.place());
        let description = clip(seen.card.text("description"), DESCRIPTION_CHARS);
        let has_none = hub.fleet().roles.get(agent).is_some_and(|role| role.description.is_empty());
        if has_none {
            text += &format!("\nModels will be told that it is: {}", json!(description));
        }
        let key = self.key(&format!("trust-{}", Fingerprint::of(&text).short()));
        if self.turn.ask(Ask { key, text, approval: true, ..Ask::default() }).await?.text != "yes" {
            let (name, pins) = (self.refusals_of(seen), self.pins());
            pins.put(&name, &(refusals + 1), Some(REFUSALS_KEPT)).await.map_err(failed)?;
            return Err(self.refused());
        }
        let words = hub.descriptions(NAME).change(agent, &description, None);
        let words = NoteChange { value: words.value.filter(|_| has_none), ..words };
        hub.change_notes(vec![self.pins().change(agent, &new, None), words]).await.map_err(failed)
    }

    fn refused(&self) -> Report {
        fail("card_refused", format!("an operator did not trust the card at {}", self.place()))
    }
}
