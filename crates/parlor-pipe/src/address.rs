//! Where the bus is, and the subjects on it.

use std::fmt;

use async_nats::ConnectOptions;
use percent_encoding::percent_decode_str;
use url::Url;

/// What every subject of one board begins with.
#[derive(Clone, PartialEq)]
pub struct Prefix(String);

impl Prefix {
    pub fn new(prefix: &str) -> Result<Self, String> {
        if prefix.len() <= 100 && prefix.split('.').all(is_word) {
            return Ok(Self(prefix.to_owned()));
        }
        Err(format!(
            "{prefix:?} cannot begin a NATS subject. Use up to 100 letters, digits, `-` and `_`, \
             with dots between words."
        ))
    }

    pub fn subject(&self, rest: impl fmt::Display) -> String {
        format!("{}.{rest}", self.0)
    }

    pub fn connect(&self) -> String {
        self.subject("connect")
    }

    /// A subject that nobody can guess.
    pub fn unique(&self, under: &str) -> String {
        self.subject(format_args!("{under}.{:032x}", rand::random::<u128>()))
    }

    pub fn is_worker_inbox(&self, subject: &str) -> bool {
        let rest = subject.strip_prefix(&self.subject("worker."));
        rest.is_some_and(|rest| rest.len() <= 200 && rest.split('.').all(is_word))
    }
}

fn is_word(word: &str) -> bool {
    !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// A NATS server with its credentials, which are never shown.
#[derive(Clone, PartialEq)]
pub struct Address {
    server: Url,
    user: String,
    password: Option<String>,
    pub prefix: Prefix,
}

impl Address {
    /// The URL's path, if it has one, is the prefix.
    pub fn parse(url: &str, default_prefix: &str) -> Result<Self, String> {
        // A mistyped password can land in any part of a URL, so none of it is quoted.
        let malformed = || {
            "The NATS URL is malformed. Write it as nats://USER:PASSWORD@HOST:4222, or with \
             tls://, and percent-encode any punctuation in the password."
                .to_owned()
        };
        let mut server = Url::parse(url).map_err(|_| malformed())?;
        let has_more = server.query().is_some() || server.fragment().is_some();
        if !matches!(server.scheme(), "nats" | "tls") || has_more || server.path().contains('@') {
            return Err(malformed());
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (decode(server.username()), server.password().map(decode));
        let prefix = match server.path().trim_matches('/') {
            "" => Prefix::new(default_prefix)?,
            path => Prefix::new(path)?,
        };
        // These fail when there is no host.
        server.set_username("").and(server.set_password(None)).map_err(|()| malformed())?;
        server.set_path("");
        Ok(Self { server, user, password, prefix })
    }

    /// The URL, without its credentials.
    pub fn server(&self) -> &str {
        self.server.as_str()
    }

    /// A user with no password is a NATS token.
    pub fn options(&self) -> ConnectOptions {
        let (options, user) = (ConnectOptions::new().name("parlor"), self.user.clone());
        match &self.password {
            Some(password) => options.user_and_password(user, password.clone()),
            None if user.is_empty() => options,
            None => options.token(user),
        }
    }

    /// It names the NATS user, so that permissions can keep users from each other's turns.
    pub(crate) fn worker_inbox(&self) -> String {
        let is_named = self.password.is_some() && self.user.len() <= 100 && is_word(&self.user);
        self.prefix.unique(&format!("worker.{}", if is_named { &self.user } else { "_" }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_decoded_and_kept_apart() {
        let address = Address::parse("tls://ann:p%40ss@bus:1/team.a", "parlor").unwrap();
        assert_eq!((address.server(), address.password.as_deref()), ("tls://bus:1", Some("p@ss")));
        assert!(address.worker_inbox().starts_with("team.a.worker.ann."));
        assert!(address.prefix.is_worker_inbox(&address.worker_inbox()));
        let with_token = Address::parse("nats://secret@bus", "parlor").unwrap();
        assert!(with_token.worker_inbox().starts_with("parlor.worker._."));
    }

    #[test]
    fn a_malformed_url_is_not_quoted() {
        let passwords = ["a/secret", "1/secret", "1#secret", "1?secret"];
        let urls = passwords.map(|password| format!("nats://ann:{password}@bus"));
        for url in urls.iter().map(String::as_str).chain(["ann:secret@bus", "nats:", "nats://"]) {
            assert!(!Address::parse(url, "parlor").err().unwrap().contains("secret"), "{url}");
        }
    }

    #[test]
    fn a_prefix_has_no_wildcards_or_empty_words() {
        for prefix in ["", "a.", "a b", "a.*", ">"] {
            assert!(Prefix::new(prefix).is_err(), "{prefix}");
        }
    }
}
