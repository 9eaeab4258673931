//! `name@domain`.

use std::fmt;
use std::str::FromStr;

use parlor_hub::board::words::clip;
use serde::{Deserialize, Serialize};

/// The domain is in lower case. The name is as it was given, since it is not ours to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub name: String,
    pub domain: String,
}

/// In lower case, with no final dot.
pub fn domain(text: &str) -> Result<String, String> {
    let domain = text.trim().trim_end_matches('.').to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    if domain.len() <= 240 && domain.split('.').all(is_label) {
        return Ok(domain);
    }
    Err(format!("{:?} is not a domain, such as example.com", clip(text, 60)))
}

impl Address {
    pub(crate) fn new(name: &str, domain: &str) -> Self {
        Self { name: name.to_owned(), domain: domain.to_owned() }
    }

    /// As mail systems do, it takes no notice of letter case.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.folded() == other.folded()
    }

    pub(crate) fn folded(&self) -> String {
        self.to_string().to_ascii_lowercase()
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fits =
            |byte: u8| byte.is_ascii_alphanumeric() || b".!#$%&'*+-/=?^_`{|}~".contains(&byte);
        let parse = |(name, rest): (&str, &str)| {
            let is_name = (1..=64).contains(&name.len()) && name.bytes().all(fits);
            Some(Self::new(name, &domain(rest).ok().filter(|_| is_name)?))
        };
        text.trim().split_once('@').and_then(parse).ok_or_else(|| {
            format!("{:?} is not an address, such as editor@example.com", clip(text, 60))
        })
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.domain)
    }
}
