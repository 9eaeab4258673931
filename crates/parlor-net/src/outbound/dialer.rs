//! Making connections under one set of TLS settings.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::redirect::Policy;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls_platform_verifier::Verifier;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;
use url::Url;

use super::guard::Screen;
use super::{Certificates, Error, ErrorKind, Identity, Origin, is_loopback};

pub(super) const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// Many servers close an idle connection after five seconds. A request that crosses with the close
/// has an unknown outcome, so we let go first.
const IDLE: Duration = Duration::from_secs(4);

pub type Connection = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// Everything is made on first use, since reading the system's authorities is slow.
pub(super) struct Dialer {
    ca: Certificates,
    identity: Option<Identity>,
    pub screen: Option<Screen>,
    tls: OnceLock<Result<ClientConfig, Error>>,
    plain: OnceLock<Result<reqwest::Client, Error>>,
    secure: OnceLock<Result<reqwest::Client, Error>>,
}

impl Dialer {
    pub fn new(ca: Certificates, identity: Option<Identity>, screen: Option<Screen>) -> Self {
        let (tls, plain, secure) = Default::default();
        Self { ca, identity, screen, tls, plain, secure }
    }

    pub fn tls(&self) -> Result<ClientConfig, Error> {
        let make = || {
            let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
            let verifier = Verifier::new_with_extra_roots(self.ca.0.clone(), provider.clone())?;
            let builder = ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier));
            Ok::<_, rustls::Error>(match &self.identity {
                Some(Identity(key)) => {
                    builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key.clone())))
                }
                None => builder.with_no_client_auth(),
            })
        };
        self.tls.get_or_init(|| make().map_err(unusable)).clone()
    }

    pub fn http(&self, url: &Url) -> Result<reqwest::Client, Error> {
        let origin = Origin::required(url)?;
        let make = || {
            let mut builder = reqwest::Client::builder()
                .user_agent(concat!("parlor/", env!("CARGO_PKG_VERSION")))
                .redirect(Policy::none())
                .connect_timeout(CONNECT_PATIENCE)
                .pool_idle_timeout(IDLE);
            builder = match origin.is_secure() {
                true => builder.tls_backend_preconfigured(self.tls()?),
                false => builder.tls_certs_only([]).no_proxy(),
            };
            if let Some(screen) = &self.screen {
                // A proxy would resolve the name itself, out of the guard's sight.
                builder = builder.no_proxy().dns_resolver(screen.clone());
            } else if is_loopback(url) {
                builder = builder.no_proxy();
            }
            builder.build().map_err(unusable)
        };
        if origin.is_secure() { &self.secure } else { &self.plain }.get_or_init(make).clone()
    }

    pub async fn resolve(&self, url: &Url) -> Result<Vec<SocketAddr>, Error> {
        let Origin { host, port, .. } = Origin::required(url)?;
        let found = tokio::net::lookup_host((host, port)).await;
        let found = found.map_err(|error| Error::unreachable(url, error))?;
        match &self.screen {
            Some(screen) => screen.filter(host, found),
            None => Ok(found.collect()),
        }
    }

    pub async fn connect(&self, url: &Url, alpn: &[&str]) -> Result<Connection, Error> {
        let origin = Origin::required(url)?;
        let failed = |error: std::io::Error| Error::unreachable(url, error);
        let connect = async {
            let stream = TcpStream::connect(&self.resolve(url).await?[..]).await.map_err(failed)?;
            stream.set_nodelay(true).map_err(failed)?;
            if !origin.is_secure() {
                return Ok(Either::Left(stream));
            }
            let mut tls = self.tls()?;
            tls.alpn_protocols = alpn.iter().map(|name| name.as_bytes().to_vec()).collect();
            let name = ServerName::try_from(origin.host.to_owned()).map_err(unusable)?;
            let stream = TlsConnector::from(Arc::new(tls)).connect(name, stream).await;
            Ok(Either::Right(Box::new(stream.map_err(failed)?)))
        };
        let connected = tokio::time::timeout(CONNECT_PATIENCE, connect).await;
        connected.map_err(|_| Error::unreachable(url, "connecting took too long"))?
    }
}

fn unusable(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("TLS cannot be set up: {error}"))
}
