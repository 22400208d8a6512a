//! Numbers as people and spreadsheets write them.

use super::Decimal;

/// The number that a cell means under a decimal mark, which must be `Point` or `Comma`.
#[inline]
pub(super) fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    let plain = (decimal == Decimal::Point).then(|| lexical_core::parse(cell.as_bytes()).ok());
    plain.flatten().or_else(|| dressed(cell, decimal))
}

/// With a currency, groups of digits, a percent sign or a decimal comma.
fn dressed(cell: &str, decimal: Decimal) -> Option<f64> {
    let (mark, grouping) = if decimal == Decimal::Comma { (',', '.') } else { ('.', ',') };
    let dressing = |c: char| c.is_whitespace() || "$€£¥₹".contains(c);
    let (cell, divisor) = cell.strip_suffix('%').map_or((cell, 1.0), |rest| (rest, 100.0));
    let cell = cell.trim_matches(dressing);
    let negated = cell.strip_prefix(['-', '−']).or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
    let digits = negated.unwrap_or(cell).trim_matches(dressing);
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));

    let groups: Vec<&str> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3 && is_digits(group));
    if groups.len() > 1 && !is_grouped || whole.starts_with(['-', '+']) && negated.is_some() {
        return None;
    }
    let number: f64 =
        format!("{}{}{fraction}", groups.concat(), if fraction.is_empty() { "" } else { "." }).parse().ok()?;
    Some(if negated.is_some() { -number } else { number } / divisor)
}

/// Whether a cell is a number under either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].iter().any(|&mark| parse(cell, mark).is_some())
}

/// What a cell shows of the decimal mark.
pub(super) enum Evidence {
    None,
    For(Decimal),
    /// It is a different number under each mark, like `1,234`.
    Ambiguous,
}

pub(super) fn evidence(cell: &str) -> Evidence {
    if !cell.bytes().any(|byte| byte == b'.' || byte == b',') {
        return Evidence::None;
    }
    match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
        (Some(point), Some(comma)) if point != comma => Evidence::Ambiguous,
        (Some(_), None) => Evidence::For(Decimal::Point),
        (None, Some(_)) => Evidence::For(Decimal::Comma),
        _ => Evidence::None,
    }
}

/// Yes and no as 1 and 0.
pub(super) fn truth(cell: &str) -> Option<f64> {
    let is_any = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    is_any(["true", "yes"]).then_some(1.0).or(is_any(["false", "no"]).then_some(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dressed_numbers_are_read_and_near_misses_are_not() {
        let point = [
            ("1,234.5", 1234.5),
            ("-$1,200", -1200.0),
            ("(3.5)", -3.5),
            ("12.5%", 0.125),
            ("−2", -2.0),
            ("1 000", 1000.0),
            ("1e-3", 0.001),
        ];
        point.into_iter().for_each(|(cell, number)| assert_eq!(parse(cell, Decimal::Point), Some(number), "{cell}"));
        let comma = [("1.234,5", 1234.5), ("0,416", 0.416), ("3,5 €", 3.5), ("-1,5E-02", -0.015), ("7", 7.0)];
        comma.into_iter().for_each(|(cell, number)| assert_eq!(parse(cell, Decimal::Comma), Some(number), "{cell}"));
        for cell in ["1,23", "0,416", "1.2.3", "12 years", "--1", "$", "1,2345", "<5", ".", "-", "1e", "e5", "1_0"] {
            assert_eq!(parse(cell, Decimal::Point), None, "{cell}");
        }
    }
}
