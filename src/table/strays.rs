//! Rows that are no data: units under the header, and totals at the foot.

use super::reader::Reader;
use super::{ColumnKind, Decimal, numbers};
use crate::base::words::{counted, shorten};
use crate::study::ColumnType;
use crate::{Error, Result};

const SUMS: [&str; 4] = ["total", "totals", "subtotal", "sum"];
const MEANS: [&str; 4] = ["mean", "average", "overall", "all"];
/// Stray rows are sought among this many at either end.
const MARGIN: usize = 10;
/// Among fewer other rows, one could look stray by chance.
const FEWEST_ROWS: usize = 10;
const JUDGED_COLUMNS: usize = 200;

/// Whether it is like `Total:`, `Grand total` or `Total (n=400)`.
fn says_sum(cell: &str) -> bool {
    let mut words = cell.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.clone().count() <= 3 && words.any(|word| SUMS.iter().any(|sum| sum.eq_ignore_ascii_case(word)))
}

fn says_summary(cell: &str) -> bool {
    says_sum(cell) || MEANS.iter().any(|mean| mean.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

impl Reader<'_> {
    fn judged_columns(&self) -> std::ops::Range<usize> {
        0..self.table.columns.len().min(JUDGED_COLUMNS)
    }

    fn is_unique(&self, column: usize, row: usize) -> bool {
        let cells = &self.table.columns[column];
        let own = cells.cell(row);
        (0..self.table.rows).all(|other| other == row || cells.cell(other) != own)
    }

    /// The first rows, if they have words and no number in the columns of numbers: the columns of each one's words.
    fn rows_of_words(&self) -> Vec<Vec<usize>> {
        let is_word = |cell: &str| {
            !numbers::is_number(cell) && numbers::truth(cell).is_none() && super::durations::parse(cell).is_none()
        };
        let words = |row: usize| {
            let mut filled = self.judged_columns().filter_map(|column| Some((column, self.cell(column, row)?)));
            let words = filled.try_fold(Vec::new(), |mut words, (column, cell)| {
                let kind = self.table.columns[column].kind();
                if kind != ColumnKind::Dates && self.looks(column) == ColumnType::Number {
                    (kind == ColumnKind::Text && is_word(&cell)).then(|| words.push(column))?;
                }
                Some(words)
            });
            words.filter(|words| !words.is_empty())
        };
        (0..self.table.rows.min(MARGIN)).map_while(words).collect()
    }

    fn describe_words(&self, rows: &[Vec<usize>]) -> String {
        let (column, table) = (rows[0][0], &self.table);
        let remedy = if table.origin.lines.is_empty() {
            format!("Remove the first {}", counted(rows.len(), "row"))
        } else {
            let skipped = rows.len() + self.dialect.skip_rows;
            format!("To skip {} under the header, pass `skip_rows={skipped}`", counted(rows.len(), "row"))
        };
        format!(
            "{} looks like units or a second header: it has words, such as '{}' in '{}', where the other rows have numbers. {remedy}",
            table.place(0),
            shorten(&table.columns[column].cell(0), 40),
            shorten(&table.names[column], 60)
        )
    }

    /// The column in which a row alone is called a total or a mean.
    fn summary_label(&self, row: usize) -> Option<usize> {
        let says_so = |column: usize| says_summary(&self.table.columns[column].cell(row));
        self.judged_columns().find(|&column| says_so(column) && self.is_unique(column, row))
    }

    /// Whether most numbers of a row are the sums or the means of those in the `others`. A row of means might be a
    /// subject whose missing values were filled in, so a row with no label must have a sum well beyond each of its
    /// terms.
    fn sums_up(&self, row: usize, others: std::ops::Range<usize>, mark: Decimal) -> bool {
        let label = self.summary_label(row).map(|column| &self.table.columns[column]);
        let number = |column: usize, row: usize| self.number_parser(column, mark)(row, &self.cell(column, row)?);
        let is_subtotal = |other: usize| label.is_some_and(|label| says_sum(&label.cell(other)));
        let terms = |column: usize| {
            let rows = others.clone().filter(|&other| !is_subtotal(other));
            rows.filter_map(move |other| number(column, other))
        };
        // Whether the figure is their sum, and whether their mean. One that was typed may be rounded.
        let fits = |&(column, figure): &(usize, f64)| {
            let terms: Vec<f64> = terms(column).collect();
            let (sum, size) =
                (terms.iter().sum::<f64>(), crate::base::stats::mean(terms.iter().map(|term| term.abs())));
            let is_near = |exact: f64| (exact - figure).abs() <= 0.01 * size.max(exact.abs());
            let is_telling = terms.iter().filter(|&&term| term != 0.0).count() >= FEWEST_ROWS;
            let varies = terms.iter().any(|&term| term != figure);
            [is_telling && is_near(sum), is_telling && varies && is_near(sum / terms.len() as f64)]
        };
        let figures: Vec<(usize, f64)> =
            self.judged_columns().filter_map(|column| Some((column, number(column, row)?))).collect();
        // In a sorted column, the next row settles this at once.
        let exceeds = |&(column, figure): &(usize, f64)| {
            let next = number(column, row.clamp(others.start, others.end - 1));
            next.into_iter().chain(terms(column)).all(|term| term.abs() < 0.9 * figure.abs())
        };
        (label.is_some() || figures.iter().any(|figure| exceeds(figure) && fits(figure)[0]))
            && 2 * figures.iter().filter(|figure| fits(figure).contains(&true)).count() > figures.len()
    }

    /// The first row at the foot, or else the one at the head, that sums up the others.
    fn row_of_totals(&self) -> Option<usize> {
        let rows = self.table.rows;
        let marks = match self.dialect.decimal {
            Decimal::Auto => vec![Decimal::Point, Decimal::Comma],
            given => vec![given],
        };
        let foot = (rows.saturating_sub(MARGIN).max(FEWEST_ROWS)..rows).map(|row| (row, 0..row));
        let mut candidates = foot.chain((rows > FEWEST_ROWS).then_some((0, 1..rows)));
        candidates
            .find(|(row, others)| marks.iter().any(|&mark| self.sums_up(*row, others.clone(), mark)))
            .map(|own| own.0)
    }

    /// Refuses a table that clearly has such rows, whatever they would be taken for.
    pub fn check_no_strays(&self) -> Result<()> {
        let words = self.rows_of_words();
        // Answers such as "never" recur, and units do not.
        let are_units = |columns: &Vec<usize>| columns.len() > 1 && columns.iter().all(|&own| self.is_unique(own, 0));
        if self.table.rows > FEWEST_ROWS && words.first().is_some_and(are_units) {
            return Err(Error::Data(self.describe_words(&words)));
        }
        self.row_of_totals().map_or(Ok(()), |row| {
            let place = self.table.place(row);
            Err(Error::Data(format!("{place} is a row of totals or means, since it sums up the others; remove it")))
        })
    }

    /// Adds to an error about the data the stray rows that may be behind it.
    pub fn explain(&self, mut error: Error) -> Error {
        let is_about_cell = matches!(error, Error::Value { .. });
        let (Error::Data(message) | Error::Value { problem: message, .. }) = &mut error else { return error };
        let (words, last) = (self.rows_of_words(), self.table.rows.checked_sub(1));
        if !words.is_empty() && is_about_cell {
            *message += &format!(". Besides, {}", self.describe_words(&words));
        } else if !words.is_empty() {
            *message = format!("{}. If it is data: {message}", self.describe_words(&words));
        } else if let Some(last) = last.filter(|&last| self.summary_label(last).is_some()) {
            *message += &format!(". The last row, {}, looks like a row of totals; remove it", self.table.place(last));
        }
        error
    }
}
