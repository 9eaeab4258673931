//! Aligned columns that fit the terminal.

use super::{Line, Tone};

const GAP: usize = 2;
/// A column that is cut shorter than this says nothing.
const NARROWEST: usize = 18;

/// A title, and what happens to the column when the terminal is too narrow.
#[derive(Clone, Copy)]
pub enum Column {
    Whole(&'static str),
    /// It is cut short and, if that is not enough, left out.
    Cut(&'static str),
}

pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<Line>>,
}

impl Table {
    pub fn new<const N: usize>(
        columns: [Column; N],
        rows: impl IntoIterator<Item = [Line; N]>,
    ) -> Self {
        let titles =
            columns.map(|(Column::Whole(title) | Column::Cut(title))| Tone::Faint.of(title));
        let rows = [titles].into_iter().chain(rows).map(|row| row.map(Line::flatten).into());
        Self { columns: columns.into(), rows: rows.collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// With no `width` nothing is cut, and an empty cell is `-`, so that programs can split a row.
    pub(super) fn lay_out(self, width: Option<usize>) -> Vec<Line> {
        let widths = self.widths(width);
        let join = |row: Vec<Line>| {
            let shown = row.into_iter().zip(&widths).filter(|(_, width)| **width > 0);
            let line = shown.fold(Line::default(), |line, (cell, room)| {
                let cell = if cell.is_empty() && width.is_none() { "-".into() } else { cell };
                line.then(cell.clip(*room).pad(room + GAP))
            });
            line.trim_end().clip(width.unwrap_or(usize::MAX))
        };
        self.rows.into_iter().map(join).collect()
    }

    /// Zero for a column that is left out.
    fn widths(&self, terminal: Option<usize>) -> Vec<usize> {
        let natural = |column: usize| {
            let is_unused = self.rows.iter().skip(1).all(|row| row[column].is_empty());
            let widest = self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
            if is_unused && terminal.is_some() { 0 } else { widest }
        };
        let mut widths: Vec<usize> = (0..self.columns.len()).map(natural).collect();
        let Some(terminal) = terminal else { return widths };

        let can_cut = |column: &usize| matches!(self.columns[*column], Column::Cut(_));
        let mut cut: Vec<usize> = (0..widths.len()).filter(can_cut).collect();
        loop {
            let total = |cap: usize| -> usize {
                let capped =
                    widths.iter().enumerate().filter(|(_, width)| **width > 0).map(
                        |(column, width)| if can_cut(&column) { cap.min(*width) } else { *width },
                    );
                capped.map(|width| width + GAP).sum()
            };
            let cap = (NARROWEST..=terminal).rev().find(|cap| total(*cap) <= terminal + GAP);
            if let Some(cap) = cap {
                cut.iter().for_each(|column| widths[*column] = cap.min(widths[*column]));
                return widths;
            }
            let Some(last) = cut.pop() else { return widths };
            widths[last] = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn laid_out(width: Option<usize>) -> Vec<String> {
        let columns =
            [Column::Whole("ID"), Column::Whole("NONE"), Column::Cut("A"), Column::Cut("B")];
        let rows = [["1", "", &"語".repeat(15), "b"], ["22", "", "a\na", &"b".repeat(30)]];
        let table = Table::new(columns, rows.map(|row| row.map(Line::from)));
        table.lay_out(width).iter().map(|line| line.render(false)).collect()
    }

    #[test]
    fn cuts_columns_and_then_leaves_them_out() {
        assert_eq!(laid_out(Some(46))[1], format!("1   {}…   b", "語".repeat(9)));
        assert_eq!(laid_out(Some(40)), ["ID  A", &format!("1   {}", "語".repeat(15)), "22  a a"]);
        for width in 1..80 {
            assert!(laid_out(Some(width)).iter().all(|row| Line::from(row).width() <= width));
        }
    }

    #[test]
    fn keeps_everything_for_a_pipe() {
        assert_eq!(laid_out(None)[1], format!("1   -     {}  b", "語".repeat(15)));
    }
}
