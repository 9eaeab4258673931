//! A time axis that folds the long waits, since a turn of a second beside a wait of a day would
//! otherwise not be seen.

/// Shorter waits are never folded.
const LEAST_FOLDED: i64 = 2_000;

pub struct Scale {
    start: i64,
    /// The stretches in which nothing ran, and how much of the axis each takes.
    pub folds: Vec<(i64, i64)>,
    fold_length: f64,
    length: f64,
}

impl Scale {
    /// `busy` are the stretches in which something ran.
    pub fn new(start: i64, end: i64, mut busy: Vec<(i64, i64)>) -> Self {
        busy.sort_unstable();
        let (mut gaps, mut reached, mut worked) = (Vec::new(), start, 0);
        for (from, to) in busy.into_iter().chain([(end, end)]) {
            if from > reached {
                gaps.push((reached, from));
            }
            worked += (to - from.max(reached)).max(0);
            reached = reached.max(to);
        }
        gaps.retain(|(from, to)| worked > 0 && to - from > LEAST_FOLDED.max(worked));
        let unfolded = end - start - gaps.iter().map(|(from, to)| to - from).sum::<i64>();
        let fold_length = unfolded as f64 / gaps.len().max(2) as f64;
        let length = (unfolded as f64 + fold_length * gaps.len() as f64).max(1.0);
        Self { start, folds: gaps, fold_length, length }
    }

    /// From 0 to 1.
    pub fn place(&self, time: i64) -> f64 {
        let saved = |(from, to): &(i64, i64)| {
            let whole = (to - from) as f64;
            (time.clamp(*from, *to) - from) as f64 / whole * (whole - self.fold_length)
        };
        let along = (time - self.start) as f64 - self.folds.iter().map(saved).sum::<f64>();
        (along / self.length).clamp(0.0, 1.0)
    }

    /// Round times since the start, far enough apart to be labelled.
    pub fn ticks(&self, end: i64) -> Vec<i64> {
        const SECOND: i64 = 1_000;
        let small = [1, 2, 5, 10, 20, 50, 100, 200, 500].into_iter();
        let large =
            [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200];
        let mut steps = small.chain(large.map(|seconds| seconds * SECOND));
        let least = self.length / 9.0;
        let days = (least / 86_400_000.0).ceil() as i64 * 86_400_000;
        let step = steps.find(|step| *step as f64 >= least).unwrap_or(days);
        let starts = [self.start].into_iter().chain(self.folds.iter().map(|fold| fold.1));
        let ends = self.folds.iter().map(|fold| fold.0).chain([end]);
        let mut ticks: Vec<i64> = Vec::new();
        for (from, to) in starts.zip(ends) {
            let first = from + (self.start - from).rem_euclid(step);
            // Late on, times are too large for a fine step to show in their labels.
            let is_fine = step * 60 < from - self.start;
            for time in if is_fine { from..=from } else { first..=to }.step_by(step as usize) {
                let is_clear = ticks
                    .last()
                    .is_none_or(|it| self.place(time) - self.place(self.start + it) >= 0.105);
                if is_clear && self.place(time) < 0.93 {
                    ticks.push(time - self.start);
                }
            }
        }
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_takes_a_third_of_the_axis() {
        let hour = 3_600_000;
        let scale = Scale::new(0, hour + 200, vec![(hour + 100, hour + 200), (0, 100), (20, 60)]);
        assert_eq!(scale.folds, [(100, hour + 100)]);
        let places = [0, 100, hour + 100, hour + 200].map(|time| (scale.place(time) * 3.0).round());
        assert_eq!(places, [0.0, 1.0, 2.0, 3.0]);
        assert_eq!(scale.ticks(hour + 200), [0, 50, 100, hour + 100]);
    }

    #[test]
    fn a_task_that_took_no_time_has_an_axis() {
        let scale = Scale::new(5, 5, vec![(5, 5)]);
        assert_eq!((scale.place(5), scale.ticks(5)), (0.0, vec![0]));
    }
}
