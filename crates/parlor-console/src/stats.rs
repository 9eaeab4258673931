//! The counts of ended tasks, over a span of time.

use parlor_hub::board::{Refusal, State, Timestamp};
use parlor_hub::{Endings, Operator, Period};

use crate::fields::Fields;

#[derive(Clone, Copy, PartialEq)]
pub struct Span {
    pub name: &'static str,
    pub label: &'static str,
    period: Period,
    periods_in_a_bar: i64,
    bars: usize,
}

pub const SPANS: [Span; 3] = [
    Span { name: "1h", label: "hour", period: Period::Minute, periods_in_a_bar: 2, bars: 30 },
    Span { name: "24h", label: "24 hours", period: Period::Hour, periods_in_a_bar: 1, bars: 24 },
    Span { name: "7d", label: "7 days", period: Period::Hour, periods_in_a_bar: 6, bars: 28 },
];

impl Span {
    pub fn chosen(query: &Fields) -> Self {
        SPANS.into_iter().find(|span| query.get("span") == Some(span.name)).unwrap_or(SPANS[0])
    }

    pub fn bar_millis(self) -> i64 {
        self.period.millis() * self.periods_in_a_bar
    }
}

pub struct Stats {
    pub span: Span,
    since: Timestamp,
    pub endings: Vec<Endings>,
}

#[derive(Clone, Default)]
pub struct Sum {
    pub ended: u64,
    pub completed: u64,
    pub failed: u64,
    pub tokens: u64,
    pub cost: u64,
    /// Of completed tasks: a mean time, and how many took about that.
    times: Vec<(u64, u64)>,
}

impl Sum {
    fn add(&mut self, more: &Endings) {
        self.ended += more.tasks;
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.cost = self.cost.saturating_add(more.cost);
        match more.state {
            State::Completed => {
                self.completed += more.tasks;
                self.times.push((more.millis / more.tasks.max(1), more.tasks));
            }
            State::Failed => self.failed += more.tasks,
            _ => {}
        }
    }

    /// In milliseconds: the median time to complete, and the 95th percentile.
    pub fn latency(&self) -> Option<(u64, u64)> {
        let mut times = self.times.clone();
        times.sort_unstable();
        let percentile = |percent: u64| {
            let (rank, mut seen) = ((self.completed * percent).div_ceil(100), 0);
            times.iter().find_map(|(millis, tasks)| {
                seen += tasks;
                (seen >= rank).then_some(*millis)
            })
        };
        percentile(50).zip(percentile(95))
    }
}

impl Stats {
    pub async fn read(operator: &Operator, span: Span) -> Result<Self, Refusal> {
        let (now, period) = (operator.now().0, span.period.millis());
        let end = now - now.rem_euclid(period) + period;
        let since = Timestamp(end - span.bar_millis() * span.bars as i64);
        Ok(Self { span, since, endings: operator.endings(span.period, since).await? })
    }

    fn of<'a>(&'a self, agent: Option<&'a str>) -> impl Iterator<Item = &'a Endings> {
        self.endings.iter().filter(move |it| agent.is_none_or(|agent| it.agent == agent))
    }

    pub fn total(&self, agent: Option<&str>) -> Sum {
        let mut sum = Sum::default();
        self.of(agent).for_each(|endings| sum.add(endings));
        sum
    }

    /// Oldest first.
    pub fn bars(&self, agent: Option<&str>) -> Vec<Sum> {
        let mut bars = vec![Sum::default(); self.span.bars];
        for endings in self.of(agent) {
            let at = (endings.start.0 - self.since.0) / self.span.bar_millis();
            bars[(at as usize).min(self.span.bars - 1)].add(endings);
        }
        bars
    }
}
