//! Numbers with labels, and Prometheus's text format for them.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

pub(crate) struct Family {
    pub name: &'static str,
    pub kind: Kind,
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

pub(crate) enum Kind {
    Counter,
    Gauge,
    /// With the upper bounds of its buckets.
    Histogram(&'static [f64]),
}

#[derive(Clone, Default)]
pub(super) struct Registry(
    BTreeMap<&'static str, (&'static Family, BTreeMap<Vec<String>, Series>)>,
);

#[derive(Clone, Default)]
struct Series {
    sum: f64,
    count: u64,
    buckets: Vec<u64>,
}

impl Registry {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Adds to a counter or gauge, or makes one observation of a histogram.
    pub fn add(&mut self, family: &'static Family, labels: &[&str], value: f64) {
        let (_, all) = self.0.entry(family.name).or_insert_with(|| (family, BTreeMap::new()));
        let series = all.entry(labels.iter().map(ToString::to_string).collect()).or_default();
        (series.sum, series.count) = (series.sum + value, series.count + 1);
        if let Kind::Histogram(bounds) = family.kind {
            series.buckets.resize(bounds.len(), 0);
            let fitting = series.buckets.iter_mut().zip(bounds).filter(|(_, it)| value <= **it);
            fitting.for_each(|(bucket, _)| *bucket += 1);
        }
    }
}

impl Display for Registry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (name, (family, all)) in &self.0 {
            let kind = match family.kind {
                Kind::Counter => "counter",
                Kind::Gauge => "gauge",
                Kind::Histogram(_) => "histogram",
            };
            writeln!(f, "# HELP {name} {}\n# TYPE {name} {kind}", family.help)?;
            for (values, Series { sum, count, buckets }) in all {
                let labels = |bound: Option<&str>| {
                    let own = family.labels.iter().zip(values).map(|(key, it)| (*key, &**it));
                    braced(own.chain(bound.map(|bound| ("le", bound))))
                };
                let Kind::Histogram(bounds) = family.kind else {
                    writeln!(f, "{name}{} {sum}", labels(None))?;
                    continue;
                };
                for (bound, within) in bounds.iter().zip(buckets) {
                    writeln!(f, "{name}_bucket{} {within}", labels(Some(&bound.to_string())))?;
                }
                writeln!(f, "{name}_bucket{} {count}", labels(Some("+Inf")))?;
                writeln!(f, "{name}_sum{0} {sum}\n{name}_count{0} {count}", labels(None))?;
            }
        }
        Ok(())
    }
}

fn braced<'a>(labels: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs: Vec<_> =
        labels.map(|(key, value)| format!("{key}=\"{}\"", escaped(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
}
