//! What we show to one stranger, and whom we trust to vouch for it.

use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::OAuth;

#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub headers: HeaderMap,
    pub oauth: Option<OAuth>,
    /// Trusted beside the system's authorities.
    pub ca: Certificates,
    pub identity: Option<Identity>,
}

impl Credentials {
    pub fn bearer(mut self, token: &str) -> Result<Self, String> {
        self.headers.insert(AUTHORIZATION, bearer(token)?);
        Ok(self)
    }
}

pub(super) fn bearer(token: &str) -> Result<HeaderValue, String> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| "the key has a character that HTTP does not allow".to_owned())?;
    value.set_sensitive(true);
    Ok(value)
}

#[derive(Clone, Default, PartialEq)]
pub struct Certificates(pub(super) Vec<CertificateDer<'static>>);

impl Certificates {
    pub fn from_pem(pem: &[u8]) -> Result<Self, String> {
        match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
            Ok(found) if !found.is_empty() => Ok(Self(found)),
            _ => Err("it holds no certificate in PEM form".to_owned()),
        }
    }
}

/// A client certificate with its key.
#[derive(Clone)]
pub struct Identity(pub(super) Arc<CertifiedKey>);

impl Identity {
    pub fn new(chain: Certificates, key_pem: &[u8]) -> Result<Self, String> {
        let key = PrivateKeyDer::from_pem_slice(key_pem)
            .map_err(|_| "it holds no unencrypted private key in PEM form")?;
        let key = CertifiedKey::from_der(chain.0, key, &aws_lc_rs::default_provider());
        key.map(|key| Self(Arc::new(key)))
            .map_err(|error| format!("it does not fit the certificate ({error})"))
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.cert == other.0.cert
    }
}
