//! The server's side of TLS.

mod identity;
mod subject;

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use identity::Identity;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use crate::Peer;

pub type Stream = tokio_rustls::server::TlsStream<TcpStream>;

/// A client's certificate, which the handshake has checked.
#[derive(Clone, Debug)]
pub struct Certificate {
    pub subject: String,
    pub expires_at: SystemTime,
    pub signed_by: ClientCa,
}

/// The authorities that may vouch for one kind of client.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientCa(Arc<[CertificateDer<'static>]>);

impl ClientCa {
    pub fn read(path: &Path) -> Result<Self, String> {
        let ca = Self(certificates(path, &read(path)?)?.into());
        verifier(std::slice::from_ref(&ca))?;
        Ok(ca)
    }
}

/// A cheap handle. It takes up a renewed certificate by itself.
#[derive(Clone)]
pub struct Acceptor {
    config: Arc<ServerConfig>,
    identity: Arc<Identity>,
    client_cas: Arc<[(ClientCa, Arc<dyn ClientCertVerifier>)]>,
}

impl Acceptor {
    /// With `client_cas`, a client is asked for a certificate, but need not have one.
    pub fn new(cert: &Path, key: &Path, client_cas: &[ClientCa]) -> Result<Self, String> {
        let identity = Arc::new(Identity::open(cert, key)?);
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        let config = match client_cas {
            [] => config.with_no_client_auth(),
            all => config.with_client_cert_verifier(verifier(all)?),
        };
        let alone = |ca: &ClientCa| Ok((ca.clone(), verifier(std::slice::from_ref(ca))?));
        Ok(Self {
            config: Arc::new(config.with_cert_resolver(identity.clone())),
            identity,
            client_cas: client_cas.iter().map(alone).collect::<Result<_, String>>()?,
        })
    }

    /// When the certificate that is being served runs out.
    pub fn expires_at(&self) -> Option<SystemTime> {
        Some(subject::read(self.identity.current().cert.first()?)?.1)
    }

    /// It waits for as long as the client takes.
    pub async fn accept(&self, socket: TcpStream, alpn: &[&str]) -> io::Result<(Stream, Peer)> {
        let address = socket.peer_addr().ok();
        let mut config = ServerConfig::clone(&self.config);
        config.alpn_protocols = alpn.iter().map(|name| name.as_bytes().to_vec()).collect();
        let stream = TlsAcceptor::from(Arc::new(config)).accept(socket).await?;
        let chain = stream.get_ref().1.peer_certificates();
        let certificate = chain.and_then(|chain| self.identify(chain)).map(Arc::new);
        Ok((stream, Peer { address, is_tls: true, certificate }))
    }

    /// The handshake does not say which authority it was that vouched.
    fn identify(&self, chain: &[CertificateDer<'_>]) -> Option<Certificate> {
        let (own, rest) = chain.split_first()?;
        let (ca, _) = self.client_cas.iter().find(|(_, verifier)| {
            verifier.verify_client_cert(own, rest, UnixTime::now()).is_ok()
        })?;
        let (subject, expires_at) = subject::read(own)?;
        Some(Certificate { subject, expires_at, signed_by: ca.clone() })
    }
}

impl PartialEq for Acceptor {
    fn eq(&self, other: &Self) -> bool {
        let cas = |it: &Self| it.client_cas.iter().map(|(ca, _)| ca.clone()).collect::<Vec<_>>();
        self.identity.paths == other.identity.paths && cas(self) == cas(other)
    }
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity.fmt(f)
    }
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn verifier(cas: &[ClientCa]) -> Result<Arc<dyn ClientCertVerifier>, String> {
    let mut roots = RootCertStore::empty();
    for root in cas.iter().flat_map(|ca| ca.0.iter()) {
        roots.add(root.clone()).map_err(|error| format!("This cannot be a CA: {error}"))?;
    }
    let builder = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider());
    builder.allow_unauthenticated().build().map_err(|error| error.to_string())
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(path).map_err(|error| format!("{} cannot be read: {error}", path.display()))
}

fn certificates(path: &Path, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))
}
