//! Throughput, latency, failures and spend over time.

use maud::{Markup, html};

use super::bits;
use super::words::{self, compact, duration, percent};
use crate::fields::Fields;
use crate::stats::{SPANS, Span, Stats, Sum};

/// The tallest bar leaves room for the label of the scale.
const HEADROOM: f64 = 0.84;

pub fn span_switch(path: &str, chosen: Span) -> Markup {
    html! {
        nav.switch aria-label="Span of time" {
            @for span in SPANS {
                (bits::tab(&Fields::default().with("span", span.name).at(path), span == chosen, span.name, None))
            }
        }
    }
}

struct Plot {
    name: &'static str,
    headline: String,
    aside: String,
    tone: &'static str,
    /// For each bar: its solid value, the value of the pale bar behind it, and both in words.
    bars: Vec<(u64, u64, String)>,
    spell: fn(u64) -> String,
    /// One slow task would otherwise flatten all the rest.
    is_logarithmic: bool,
}

pub fn all(stats: &Stats, agent: Option<&str>) -> Markup {
    let (bars, total) = (stats.bars(agent), stats.total(agent));
    let each = |value: fn(&Sum) -> (u64, u64, String)| bars.iter().map(value).collect();
    let time = |millis: u64| duration(millis as i64);
    let latency = total.latency();
    let plots = [
        Plot {
            name: "Completed",
            headline: words::number(total.completed),
            aside: format!("of {} ended", words::number(total.ended)),
            tone: "good",
            bars: each(|it| {
                (
                    it.completed,
                    it.ended,
                    format!("{} completed of {} ended", it.completed, it.ended),
                )
            }),
            spell: compact,
            is_logarithmic: false,
        },
        Plot {
            name: "Time to complete",
            headline: latency.map_or("–".to_owned(), |(median, _)| time(median)),
            aside: latency
                .map(|(_, slow)| format!("median · p95 {}", time(slow)))
                .unwrap_or_default(),
            tone: "run",
            bars: each(|it| {
                let (median, slow) = it.latency().unwrap_or_default();
                (
                    median,
                    slow,
                    format!("median {}, p95 {}", duration(median as i64), duration(slow as i64)),
                )
            }),
            spell: time,
            is_logarithmic: true,
        },
        Plot {
            name: "Failed",
            headline: words::number(total.failed),
            aside: format!(
                "{:.1}% of those that ended",
                100.0 * total.failed as f64 / total.ended.max(1) as f64
            ),
            tone: "bad",
            bars: each(|it| (it.failed, 0, format!("{} failed", it.failed))),
            spell: compact,
            is_logarithmic: false,
        },
        Plot {
            name: "Tokens",
            headline: compact(total.tokens),
            aside: format!("at a cost of {}", words::cost(total.cost as f64 / 1e6)),
            tone: "work",
            bars: each(|it| {
                (
                    it.tokens,
                    0,
                    format!(
                        "{} tokens, cost {}",
                        words::number(it.tokens),
                        words::cost(it.cost as f64 / 1e6)
                    ),
                )
            }),
            spell: compact,
            is_logarithmic: false,
        },
    ];
    html! { div.plots { @for plot in &plots { (draw(plot, stats.span)) } } }
}

fn draw(plot: &Plot, span: Span) -> Markup {
    let top = plot.bars.iter().map(|(solid, pale, _)| *solid.max(pale)).max().unwrap_or(0);
    let slot = 1.0 / plot.bars.len() as f64;
    let rule = percent(1.0 - HEADROOM);
    let least = plot.bars.iter().map(|bar| bar.0).filter(|value| *value > 0).min().unwrap_or(1);
    let log = |value: u64| (3.0 * value as f64 / least as f64).ln().max(0.0);
    let share = |value: u64| match plot.is_logarithmic {
        true => log(value) / log(top.max(least)),
        false => value as f64 / top.max(1) as f64,
    };
    html! {
        figure class={"plot " (plot.tone)} {
            figcaption {
                span.muted { (plot.name) }
                p { strong { (plot.headline) } " " span.muted { (plot.aside) } }
            }
            svg role="img" aria-label={(plot.name) " over the last " (span.label)} {
                @if top > 0 {
                    line.rule x2="100%" y1=(rule) y2=(rule) {}
                    text x="100%" y=(rule) dy="-4" { ((plot.spell)(top)) @if plot.is_logarithmic { ", log scale" } }
                } @else {
                    text.none x="50%" y="60%" { "None in the last " (span.label) }
                }
                @for (at, (solid, pale, told)) in plot.bars.iter().enumerate() {
                    @let ago = (plot.bars.len() - 1 - at) as i64 * span.bar_millis();
                    svg.slot x=(percent(slot * at as f64)) width=(percent(slot)) {
                        title { @if ago == 0 { "Now" } @else { (duration(ago)) " ago" } ": " (told) }
                        rect.hover width="100%" height="100%" {}
                        (column("pale", share(*pale) * HEADROOM)) (column("fill", share(*solid) * HEADROOM))
                    }
                }
                line.floor x2="100%" y1="100%" y2="100%" {}
            }
            p.ends { span { (span.name) " ago" } span { "now" } }
        }
    }
}

fn column(class: &str, share: f64) -> Markup {
    let height = share.max(0.025);
    html! {
        @if share > 0.0 { rect class=(class) x="14%" width="72%" y=(percent(1.0 - height)) height=(percent(height)) rx="1" {} }
    }
}

/// An agent's throughput, the size of a word.
pub fn spark(bars: &[Sum]) -> Markup {
    let (top, slot) = (bars.iter().map(|it| it.ended).max().unwrap_or(0), 1.0 / bars.len() as f64);
    html! {
        svg.spark aria-hidden="true" {
            line.floor x2="100%" y1="100%" y2="100%" {}
            @for (at, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.ended > 0) {
                svg x=(percent(slot * at as f64)) width=(percent(slot)) {
                    (column("fill good", bar.ended as f64 / top as f64)) (column("fill bad", bar.failed as f64 / top as f64))
                }
            }
        }
    }
}
