//! A mail's ids and time.

use parlor_hub::board::{Fingerprint, Timestamp};
use parlor_hub::time;
use serde::{Deserialize, Serialize};

/// What must stay the same each time that one mail is sent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub id: String,
    pub key: String,
    pub at: Timestamp,
}

impl Stamp {
    pub fn fresh() -> Self {
        Self::of(clock(), &rand::random::<[u64; 2]>())
    }

    /// As hard to guess as `seed` is. Other gateways insist on these two versions of UUID.
    pub fn of(at: Timestamp, seed: &impl Serialize) -> Self {
        let bits = |purpose: &str| Fingerprint::of(&(purpose, seed)).bits();
        let id = uuid(7, (at.0 as u128) << 80 | bits("id") >> 40);
        Self { id, key: uuid(4, bits("key") << 8), at }
    }
}

fn uuid(version: u128, bits: u128) -> String {
    let hex = format!("{:032x}", bits & !(0xf << 76 | 0x3 << 62) | version << 76 | 0x2 << 62);
    format!("{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

fn clock() -> Timestamp {
    Timestamp(jiff::Timestamp::now().as_millisecond())
}

pub(crate) fn now() -> String {
    time::format(clock())
}
