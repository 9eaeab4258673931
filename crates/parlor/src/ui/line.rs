//! Coloured text that knows how wide it is.

use clap::builder::styling::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::harmless;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Bad,
    /// Somebody may have to act.
    Alert,
    /// Work in progress, and things to type.
    Active,
}

impl Tone {
    pub fn of(self, text: impl AsRef<str>) -> Line {
        Line::default().add(self, text)
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Alert => AnsiColor::Yellow.on_default(),
            Self::Active => AnsiColor::Cyan.on_default(),
        }
    }
}

/// Whatever is added is made harmless. It may hold line breaks.
#[derive(Clone, Debug, Default)]
pub struct Line(Vec<(char, Tone)>);

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

impl Line {
    pub fn add(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        let text = harmless(text.as_ref()).replace('\t', "    ");
        self.0.extend(text.chars().map(|letter| (letter, tone)));
        self
    }

    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In columns, of its widest line.
    pub fn width(&self) -> usize {
        self.render(false).lines().map(UnicodeWidthStr::width).max().unwrap_or(0)
    }

    pub fn flatten(mut self) -> Self {
        self.0.iter_mut().filter(|(letter, _)| *letter == '\n').for_each(|cell| cell.0 = ' ');
        self
    }

    pub fn pad(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.then(" ".repeat(missing))
    }

    pub fn trim_end(mut self) -> Self {
        while self.0.pop_if(|(letter, _)| letter.is_whitespace()).is_some() {}
        self
    }

    /// Cuts it to `width`, with a mark where it was cut.
    pub fn clip(mut self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        self.0.truncate(fitting(&self.0, width.saturating_sub(1)));
        let tone = self.0.last().map_or(Tone::Plain, |(_, tone)| *tone);
        self.add(tone, "…")
    }

    /// Splits it at its line breaks and, given a width, between words so as to fit.
    pub fn wrap(self, width: Option<usize>) -> Vec<Self> {
        let mut lines = Vec::new();
        for mut rest in self.trim_end().0.split(|(letter, _)| *letter == '\n') {
            loop {
                let end = width.map_or(rest.len(), |width| fitting(rest, width).max(1));
                if end >= rest.len() {
                    lines.push(Self(rest.to_vec()));
                    break;
                }
                let space = rest[..=end].iter().rposition(|(letter, _)| *letter == ' ');
                let (cut, next) = space.filter(|at| *at > 0).map_or((end, end), |at| (at, at + 1));
                lines.push(Self(rest[..cut].to_vec()));
                rest = &rest[next..];
            }
        }
        lines
    }

    pub(super) fn render(&self, in_colour: bool) -> String {
        let runs = self.0.chunk_by(|a, b| a.1 == b.1).map(|run| {
            let style = if in_colour { run[0].1.style() } else { Style::new() };
            format!("{style}{}{style:#}", run.iter().map(|(letter, _)| letter).collect::<String>())
        });
        runs.collect()
    }
}

/// How many of the first characters fit in `width` columns.
fn fitting(cells: &[(char, Tone)], width: usize) -> usize {
    let mut used = 0;
    let fits = |(letter, _): &&(char, Tone)| {
        // The emoji selector has no width of its own, but widens what it follows.
        used += if *letter == '\u{fe0f}' { 1 } else { letter.width().unwrap_or(0) };
        used <= width
    };
    cells.iter().take_while(fits).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, width: usize) -> Vec<String> {
        Line::from(text).wrap(Some(width)).iter().map(|line| line.render(false)).collect()
    }

    #[test]
    fn wide_characters_count_twice() {
        assert_eq!(Line::from("日本語の文").clip(6).render(false), "日本…");
        assert_eq!(Line::from("日本").pad(5).render(false), "日本 ");
        assert_eq!(wrapped("日本語", 5), ["日本", "語"]);
        assert_eq!(wrapped("日本", 1), ["日", "本"]);
    }

    #[test]
    fn wraps_between_words_and_keeps_line_breaks() {
        assert_eq!(wrapped("one two three\n\n  four\n", 7), ["one two", "three", "", "  four"]);
        assert_eq!(wrapped("abcdefgh i", 5), ["abcde", "fgh i"]);
    }
}
