//! Stands in for the NATS transport when the `nats` feature is off.

use parlor_wire::Blob;

use crate::Error;
use crate::client::Chunks;
use crate::worker::Socket;

#[derive(Clone, PartialEq)]
pub(crate) enum Bus {}

impl Bus {
    pub fn new(_url: &str, _token: &str) -> Result<Self, Error> {
        let words = "A NATS URL needs the `nats` feature of parlor-sdk. Turn it on in Cargo.toml.";
        Err(Error::Invalid(words.into()))
    }

    pub fn url(&self) -> &str {
        match *self {}
    }

    pub async fn socket(&self) -> Result<Socket, Error> {
        match *self {}
    }

    pub async fn upload(&self, _chunks: Chunks<'_>) -> Result<Blob, Error> {
        match *self {}
    }

    pub async fn download(&self, _id: &str) -> Result<Chunks<'static>, Error> {
        match *self {}
    }
}
