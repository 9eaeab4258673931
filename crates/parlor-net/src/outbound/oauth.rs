//! OAuth 2 client credentials (RFC 6749, section 4.4).

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::dialer::Dialer;
use super::{Error, ErrorKind, Response, credentials, name};

const PATIENCE: Duration = Duration::from_secs(30);
/// For a token that does not say how long it lasts.
const USUAL_LIFE: u64 = 3_600;

#[derive(Clone, PartialEq)]
pub struct OAuth {
    pub token_url: Url,
    pub client_id: String,
    /// None when the client certificate is the proof.
    pub client_secret: Option<String>,
    pub scope: Option<String>,
    pub audience: Option<String>,
}

#[derive(Clone)]
pub(super) struct Token {
    pub header: HeaderValue,
    pub renew_at: Instant,
}

impl OAuth {
    pub(super) async fn fetch(&self, dialer: &Dialer) -> Result<Token, Error> {
        let asked_at = Instant::now();
        let exchange = async {
            // Every server must take the secret in a header, but some take it only in the form.
            let mut reply = self.ask(dialer, self.client_secret.is_some()).await?;
            if self.client_secret.is_some() && matches!(reply.0.as_u16(), 400 | 401 | 403) {
                reply = self.ask(dialer, false).await?;
            }
            Ok(reply)
        };
        // Whatever became of this request, the one that needs the token was not sent.
        let (status, reply) = exchange.await.map_err(|error: Error| {
            let kind = if error.is_transient() { ErrorKind::Unreachable } else { error.kind };
            let kind = if kind == ErrorKind::TooLarge { ErrorKind::Credentials } else { kind };
            Error::new(kind, format!("no OAuth token could be had: {error}"))
        })?;
        let token = reply["access_token"].as_str().filter(|_| status.is_success());
        let Some(Ok(header)) = token.map(credentials::bearer) else {
            return Err(self.refusal(status, &reply));
        };
        let life = &reply["expires_in"];
        let life = life.as_f64().map(|life| life as u64).or_else(|| life.as_str()?.parse().ok());
        let life = Duration::from_secs(life.unwrap_or(USUAL_LIFE).min(86_400));
        Ok(Token { header, renew_at: asked_at + life - (life / 4).min(Duration::from_secs(60)) })
    }

    async fn ask(&self, dialer: &Dialer, in_header: bool) -> Result<(StatusCode, Value), Error> {
        let url = &self.token_url;
        let fields = [
            ("grant_type", Some("client_credentials")),
            ("scope", self.scope.as_deref()),
            ("audience", self.audience.as_deref()),
            ("client_id", Some(self.client_id.as_str()).filter(|_| !in_header)),
            ("client_secret", self.client_secret.as_deref().filter(|_| !in_header)),
        ];
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields.into_iter().filter_map(|(name, value)| Some((name, value?))))
            .finish();
        let mut request = (dialer.http(url)?.post(url.clone()))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json")
            .body(form);
        if in_header {
            let encode =
                |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            let secret = encode(self.client_secret.as_deref().unwrap_or_default());
            let login = BASE64_STANDARD.encode(format!("{}:{secret}", encode(&self.client_id)));
            request = request.header(AUTHORIZATION, format!("Basic {login}"));
        }
        let response = Response::to(request, url, PATIENCE, None).await?;
        let status = response.status();
        Ok((status, crate::json::parse(&response.bytes(256 << 10).await?).unwrap_or_default()))
    }

    fn refusal(&self, status: StatusCode, reply: &Value) -> Error {
        let is_code = |code: &&str| {
            code.len() <= 40 && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        };
        let code = reply["error"].as_str().filter(is_code).unwrap_or("no token");
        let said = format!("{} answered {status} ({code})", name(&self.token_url));
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            return Error::new(
                ErrorKind::Unreachable,
                format!("no OAuth token could be had: {said}"),
            );
        }
        Error::new(ErrorKind::Credentials, format!("the token endpoint {said}; check `oauth`"))
    }
}
