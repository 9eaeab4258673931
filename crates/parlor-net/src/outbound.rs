//! HTTP requests to addresses that the operator configured.

use std::error::Error;

use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use url::Url;

/// Expects a success. An error names no URL, since a webhook's URL is a secret.
pub async fn post(url: &Url, headers: HeaderMap, body: String) -> Result<(), String> {
    let mut client = reqwest::Client::builder().redirect(Policy::none());
    if url.scheme() == "http" {
        client = client.tls_certs_only([]).no_proxy();
    }
    let request = client.build().map_err(describe)?.post(url.clone()).headers(headers).body(body);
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
