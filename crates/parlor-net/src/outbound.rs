//! HTTP requests to addresses that the operator configured.

use std::error::Error;
use std::time::Duration;

use reqwest::redirect::Policy;
use serde::Serialize;
use url::Url;

/// Posts JSON and expects a success. An error names no URL, since a webhook's URL is a secret.
pub async fn post_json(
    url: &Url,
    headers: &[(String, String)],
    body: &impl Serialize,
    timeout: Duration,
) -> Result<(), String> {
    // This fails only if a provider is already installed, which is as good.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut client = reqwest::Client::builder().timeout(timeout).redirect(Policy::none());
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let mut request = client.build().map_err(describe)?.post(url.clone()).json(body);
    for (name, value) in headers {
        request = request.header(name, value);
    }
    match request.send().await.map_err(describe)?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("the webhook answered {status}")),
    }
}

fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    causes.last().map_or_else(String::new, |root| format!("the request failed: {root}"))
}
