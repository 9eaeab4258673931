//! Checking the JWTs of an OAuth 2 or OpenID Connect provider.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::StatusCode;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Header, Validation};
use parlor_board::words::clip;
use parlor_net::outbound::{Certificates, Credentials, Guard, Remote, Url};
use serde_json::Value;

use super::Denied;
use crate::lock;

/// How long keys are used before they are fetched again, and for how long if that fails.
const FRESH: Duration = Duration::from_secs(300);
const STALE: Duration = Duration::from_secs(86_400);
/// Tokens that no key fits cause at most one fetch in this time.
const RESPITE: Duration = Duration::from_secs(3);
const FETCH_PATIENCE: Duration = Duration::from_secs(10);
const DOCUMENT_BYTES: usize = 1 << 20;
const LEEWAY_SECONDS: u64 = 30;

#[derive(Clone, PartialEq)]
pub struct Issuer {
    /// As its tokens spell it.
    pub name: String,
    pub audience: String,
    /// A token needs all of them.
    pub scopes: Vec<String>,
    /// Found by discovery by default.
    pub jwks_url: Option<Url>,
    pub ca: Certificates,
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

struct SigningKey {
    id: Option<String>,
    /// The one algorithm that it is for, if the issuer says.
    algorithm: Option<Algorithm>,
    key: DecodingKey,
}

impl Issuer {
    pub fn discovery_url(&self) -> String {
        format!("{}/.well-known/openid-configuration", self.name.trim_end_matches('/'))
    }

    /// Keys that came in the clear could be anyone's.
    pub fn secure_url(text: &str) -> Result<Url, String> {
        let is_local = |url: &Url| {
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            host == "localhost" || host.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback())
        };
        let is_secure =
            |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_local(url));
        let url = Url::parse(text).ok().filter(is_secure);
        url.ok_or_else(|| format!("`{}` must be a URL that begins with https://", clip(text, 100)))
    }

    /// Fetches its keys, and keeps none.
    pub async fn reach(&self) -> Result<(), String> {
        self.signing_keys().await.map(drop)
    }

    async fn signing_keys(&self) -> Result<Vec<SigningKey>, String> {
        let url = match &self.jwks_url {
            Some(url) => url.clone(),
            None => self.discover().await?,
        };
        let set = self.fetch(url).await?;
        let keys = set["keys"].as_array().into_iter().flatten().filter_map(signing_key);
        let keys: Vec<SigningKey> = keys.take(100).collect();
        if keys.is_empty() { Err("it lists no key for signing".to_owned()) } else { Ok(keys) }
    }

    async fn discover(&self) -> Result<Url, String> {
        let document = match self.fetch(Self::secure_url(&self.discovery_url())?).await {
            Ok(document) => document,
            // A plain OAuth server has only the address of RFC 8414.
            Err(first) => {
                let mut url = Self::secure_url(&self.name)?;
                let path = url.path().trim_end_matches('/').to_owned();
                url.set_path(&format!("/.well-known/oauth-authorization-server{path}"));
                self.fetch(url).await.map_err(|_| first)?
            }
        };
        if document["issuer"] != *self.name {
            return Err(format!("it calls itself {}", clip(&document["issuer"].to_string(), 100)));
        }
        Self::secure_url(document["jwks_uri"].as_str().ok_or("it gives no `jwks_uri`")?)
    }

    async fn fetch(&self, url: Url) -> Result<Value, String> {
        let credentials = Credentials { ca: self.ca.clone(), ..Credentials::default() };
        let request = Remote::new(url.clone(), credentials, Guard::default()).get(url.clone());
        let fetch = async {
            let response = request.no_redirects().send().await.map_err(|it| it.to_string())?;
            if !response.status().is_success() {
                return Err(format!("{} answered {}", url.path(), response.status()));
            }
            response.json(DOCUMENT_BYTES).await.map_err(|error| error.to_string())
        };
        let late = |_| format!("{} took too long", url.path());
        tokio::time::timeout(FETCH_PATIENCE, fetch).await.map_err(late)?
    }
}

/// A set may also hold keys for encryption, and kinds that are not known here.
fn signing_key(described: &Value) -> Option<SigningKey> {
    let is_for_signing = described.get("use").is_none_or(|purpose| purpose == "sig");
    let jwk: Jwk = serde_json::from_value(described.clone()).ok().filter(|_| is_for_signing)?;
    let algorithm = described["alg"].as_str().map(str::parse).transpose().ok()?;
    let key = DecodingKey::from_jwk(&jwk).ok().filter(|_| described["kty"] != "oct")?;
    Some(SigningKey { id: jwk.common.key_id, algorithm, key })
}

/// Unchecked: it only says whose keys to try.
pub(super) fn claimed_issuer(token: &str) -> Option<String> {
    let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
    claims["iss"].as_str().map(str::to_owned)
}

#[derive(Default)]
pub(super) struct SigningKeys {
    fetched: Mutex<Option<(Instant, Arc<[SigningKey]>)>>,
    /// When the last fetch ended. It is held during one.
    tried_at: tokio::sync::Mutex<Option<Instant>>,
}

impl SigningKeys {
    /// Gives the token's subject.
    pub async fn verify(&self, issuer: &Issuer, token: &str) -> Result<String, Denied> {
        let header = jsonwebtoken::decode_header(token).ok();
        let header = header.filter(|header| header.alg.family() != AlgorithmFamily::Hmac);
        let header = header
            .ok_or_else(|| Denied::unknown("The token's algorithm must be RSA, ECDSA or EdDSA."))?;
        // One request pays for the fetch, while the others go on with the keys at hand.
        if self.younger_than(FRESH).is_none()
            && let Ok(mut tried_at) = self.tried_at.try_lock()
        {
            self.fetch(issuer, &mut tried_at).await;
        }
        let attempt = || Some(check(issuer, &self.younger_than(STALE)?, &header, token));
        if let Some(Some(verdict)) = attempt() {
            return verdict;
        }
        self.fetch(issuer, &mut *self.tried_at.lock().await).await;
        match attempt() {
            Some(Some(verdict)) => verdict,
            Some(None) => Err(Denied::unknown("The token is not signed by its issuer's key.")),
            None => Err(Denied {
                status: StatusCode::SERVICE_UNAVAILABLE,
                message: "The token's issuer cannot be reached; try again shortly.".to_owned(),
            }),
        }
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<[SigningKey]>> {
        lock(&self.fetched).clone().filter(|(at, _)| at.elapsed() < age).map(|(_, keys)| keys)
    }

    async fn fetch(&self, issuer: &Issuer, tried_at: &mut Option<Instant>) {
        if tried_at.is_some_and(|time| time.elapsed() < RESPITE) {
            return;
        }
        // Also set first, since a caller that hangs up cuts the fetch short.
        *tried_at = Some(Instant::now());
        match issuer.signing_keys().await {
            Ok(keys) => *lock(&self.fetched) = Some((Instant::now(), keys.into())),
            Err(why) => tracing::warn!("Cannot fetch the keys of {}: {why}.", issuer.name),
        }
        *tried_at = Some(Instant::now());
    }
}

/// None if none of the keys signed it.
fn check(
    issuer: &Issuer,
    keys: &[SigningKey],
    header: &Header,
    token: &str,
) -> Option<Result<String, Denied>> {
    let mut rules = Validation::new(header.alg);
    (rules.leeway, rules.validate_nbf) = (LEEWAY_SECONDS, true);
    rules.set_issuer(&[&issuer.name]);
    rules.set_audience(&[&issuer.audience]);
    rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    let fits = |key: &&SigningKey| {
        (header.kid.is_none() || key.id == header.kid)
            && key.algorithm.is_none_or(|only| only == header.alg)
    };
    keys.iter().filter(fits).find_map(|SigningKey { key, .. }| {
        let fault = match jsonwebtoken::decode::<Value>(token, key, &rules) {
            Ok(data) => return Some(subject(issuer, &data.claims)),
            Err(error) => match error.into_kind() {
                ErrorKind::ExpiredSignature => "has expired".to_owned(),
                ErrorKind::ImmatureSignature => "is not valid yet".to_owned(),
                ErrorKind::InvalidAudience => format!("is not for `{}`", issuer.audience),
                ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
                    format!("has no valid `{claim}`")
                }
                _ => return None,
            },
        };
        Some(Err(Denied::unknown(format!("The token {fault}."))))
    })
}

fn subject(issuer: &Issuer, claims: &Value) -> Result<String, Denied> {
    if claims["cnf"].is_object() {
        return Err(Denied::unknown("The token is bound to a key, which this hub cannot check."));
    }
    // Providers differ in the claim's name, and in whether it is a list.
    let lists = ["scope", "scp"].map(|name| match &claims[name] {
        Value::Array(items) => &items[..],
        one => std::slice::from_ref(one),
    });
    let granted: Vec<&str> = lists
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .flat_map(|it| it.split(' '))
        .collect();
    match issuer.scopes.iter().find(|scope| !granted.contains(&scope.as_str())) {
        Some(scope) => Err(Denied::forbidden(format!("The token lacks the scope `{scope}`."))),
        None => Ok(claims["sub"].as_str().unwrap_or_default().to_owned()),
    }
}
