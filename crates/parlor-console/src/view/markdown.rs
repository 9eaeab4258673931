//! Markdown from agents and strangers. It can add no HTML, run nothing and load nothing.

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use url::Url;

use super::words;

/// The address, if it is one that a person may follow.
pub fn followable(address: &str) -> Option<Url> {
    Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
}

/// Below the page's own headings.
fn demoted(level: HeadingLevel) -> HeadingLevel {
    if level <= HeadingLevel::H2 { HeadingLevel::H3 } else { HeadingLevel::H4 }
}

pub fn render(text: &str) -> Markup {
    let text = words::visible(text);
    // For each link or picture that is open: whether it became an anchor.
    let mut anchors = Vec::new();
    let events = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let events = events.map(|event| match event {
        Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
        Event::Start(Tag::HtmlBlock) => Event::Html("<p class=\"plain\">".into()),
        Event::End(TagEnd::HtmlBlock) => Event::Html("</p>".into()),
        Event::SoftBreak => Event::HardBreak,
        Event::Start(Tag::Heading { level, .. }) => {
            Event::Html(format!("<{}>", demoted(level)).into())
        }
        Event::End(TagEnd::Heading(level)) => Event::Html(format!("</{}>", demoted(level)).into()),
        // Alignment would be an inline style, which the page's policy forbids.
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        Event::Start(
            ref tag @ (Tag::Link { ref dest_url, .. } | Tag::Image { ref dest_url, .. }),
        ) => {
            let url = followable(dest_url).filter(|_| !anchors.contains(&true));
            anchors.push(url.is_some());
            let mut start = url.map_or_else(String::new, |url| {
                let url = html! { (url.as_str()) }.into_string();
                format!(r#"<a href="{url}" title="{url}" target="_blank" rel="noreferrer">"#)
            });
            start += if matches!(tag, Tag::Image { .. }) { "[picture] " } else { "" };
            Event::InlineHtml(start.into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => {
            Event::InlineHtml(if anchors.pop() == Some(true) { "</a>" } else { "" }.into())
        }
        other => other,
    });
    let mut rendered = String::new();
    pulldown_cmark::html::push_html(&mut rendered, events);
    html! { div.markdown { (PreEscaped(rendered)) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_pictures_become_links() {
        let shown = render(
            "<script>a</script>\n\nx <img src=x> [b](javascript:c) [d](/inbox) \
             ![e](https://example.com/\"f.png)\n\n| g |\n|--:|\n| **h** |",
        )
        .into_string();
        for absent in ["<script", "<img", "javascript", "/inbox", "style="] {
            assert!(!shown.contains(absent), "{absent} in {shown}");
        }
        for present in ["&lt;script&gt;", r#"href="https://example.com/%22f.png""#, "<strong>h"] {
            assert!(shown.contains(present), "no {present} in {shown}");
        }
    }
}
