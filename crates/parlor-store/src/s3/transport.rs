//! HTTP for `object_store`. Its own client would turn on HTTP/2 for every request that Parlor makes.

use std::time::Duration;

use async_trait::async_trait;
use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use reqwest::redirect::Policy;
use reqwest::{Body, Client, Request};

use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(super) struct Transport(Client);

impl Transport {
    pub fn new(is_plain_http: bool) -> Result<Self> {
        let mut client = Client::builder()
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(3))
            .read_timeout(Duration::from_secs(30));
        if is_plain_http {
            client = client.tls_certs_only([]).no_proxy();
        }
        let unusable = |error| Error::Setting(format!("No client for S3 can be made: {error}."));
        client.build().map(Self).map_err(unusable)
    }
}

/// The kind decides whether the request is tried again.
fn classify(error: reqwest::Error) -> HttpError {
    let kind = if error.is_connect() {
        HttpErrorKind::Connect
    } else if error.is_timeout() {
        HttpErrorKind::Timeout
    } else {
        HttpErrorKind::Interrupted
    };
    HttpError::new(kind, error.without_url())
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> std::result::Result<HttpResponse, HttpError> {
        let request = Request::try_from(request.map(Body::wrap)).map_err(classify)?;
        let response = http::Response::from(self.0.execute(request).await.map_err(classify)?);
        Ok(response.map(|body| HttpResponseBody::new(body.map_err(classify))))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
