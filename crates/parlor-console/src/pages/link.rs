//! One question, for whoever has its link. The link is the credential, so there is no cookie here
//! for another site to ride on.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use maud::html;
use parlor_hub::Hub;
use parlor_hub::board::Timestamp;

use crate::actions;
use crate::fields::Fields;
use crate::reply::{Done, Page, Problem};
use crate::site::Site;
use crate::view::question::{self, Setting};
use crate::view::shell;

pub async fn page(State(hub): State<Hub>, Path(token): Path<String>, headers: HeaderMap) -> Page {
    let asked = hub.answer_link(&token).await?.question().await?;
    let form = html! { form.reply method="post" action={"answer/" (token)} { (question::controls(&asked, false)) } };
    let title = match asked.state.as_str() {
        "open" if asked.approval => "Your approval is needed",
        "open" => "A question for you",
        "answered" => "This has been answered",
        _ => "This is no longer open",
    };
    let now = Timestamp(jiff::Timestamp::now().as_millisecond());
    let content = html! { h1 { (title) } (question::card(&asked, Setting { now, task: None, form: Some(form) })) };
    Ok(shell::alone(&Site::of(&hub, &headers), title, content))
}

pub async fn answer(
    State(hub): State<Hub>,
    Path(token): Path<String>,
    body: Body,
) -> Result<Done, Problem> {
    let link = hub.answer_link(&token).await?;
    // A link gives no right to name blobs.
    let fields = Fields::read(&hub, body).await?.with("file", "");
    link.answer(actions::answer_parts(&link.question().await?, &fields)?).await?;
    Ok(Done { go: Some(format!("answer/{token}")), ..Done::default() })
}
