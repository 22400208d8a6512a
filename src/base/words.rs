//! Numbers and lists as people read them in messages and reports.

fn harmless(c: char) -> char {
    if c.is_control() { ' ' } else { c }
}

/// Replaces control characters, so that `text` cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(harmless).collect()
}

/// Cuts `text` to `most` printable characters.
pub(crate) fn shorten(text: &str, most: usize) -> String {
    let mut short: String = text.chars().take(most).map(harmless).collect();
    if text.chars().nth(most).is_some() {
        short.pop();
        short.push('…');
    }
    short
}

/// The first `most` items, and how many more there are.
pub(crate) fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| shorten(item.as_ref(), 60)).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), count(more)),
    }
}

/// A count with its thousands separated.
pub(crate) fn count(n: usize) -> String {
    match n {
        0..1000 => n.to_string(),
        _ => format!("{},{:03}", count(n / 1000), n % 1000),
    }
}

/// A count and its noun, which takes an s in the plural.
pub(crate) fn counted(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(n), if n == 1 { "" } else { "s" })
}

/// A number to three significant digits, or to the unit if it has more.
pub(crate) fn number(value: f64) -> String {
    let size = value.abs();
    if !value.is_finite() || value == 0.0 {
        format!("{}", value + 0.0)
    } else if !(1e-4..1e12).contains(&size) {
        format!("{value:.2e}")
    } else if size >= 100.0 {
        format!("{}{}", if value < 0.0 { "-" } else { "" }, count(size.round() as usize))
    } else {
        format!("{value:.*}", (2.0 - size.log10().floor()) as usize)
    }
}

/// A share as a percentage. A share that is not 0 or 1 is never rounded to either.
pub(crate) fn percent(share: f64) -> String {
    let margin = share.min(1.0 - share);
    let digits = if margin > 0.0 { (-margin.log10() - 2.0).ceil().max(1.0) as usize } else { 1 };
    let text = format!("{:.digits$}", 100.0 * share);
    format!("{}%", text.trim_end_matches('0').trim_end_matches('.'))
}

/// The words of a column's name, in lower case. A capital after a small letter starts one, as in `patientID`.
pub(crate) fn words_of(name: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for letter in name.chars() {
        if letter.is_alphabetic() {
            words.extend((!last.is_alphabetic() || last.is_lowercase() && letter.is_uppercase()).then(String::new));
            words.last_mut().expect("a word was begun").extend(letter.to_lowercase());
        }
        last = letter;
    }
    words
}

/// The name that `wanted` was most likely meant to be.
pub(crate) fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&wanted.to_lowercase(), &shorten(name, 100).to_lowercase());
    let scored = names.into_iter().map(|name| (likeness(name), name));
    scored.filter(|(likeness, _)| *likeness >= 0.4).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Days since 1970 as a year, a month and a day.
pub(crate) fn date(days: f64) -> String {
    chrono::NaiveDate::from_epoch_days(days.floor() as i32).map_or_else(|| number(days), |date| date.to_string())
}

/// Days since 1970 as a date and a time, to the second that has begun.
pub(crate) fn moment(days: f64) -> String {
    // A whole second may be stored a trifle short.
    let seconds = (days * 86_400.0 + 1e-4).floor() as i64;
    chrono::DateTime::from_timestamp(seconds, 0).map_or_else(|| number(days), |time| time.naive_utc().to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([1794.3, -0.012345, 3.0, -0.0, f64::INFINITY].map(number), ["1,794", "-0.0123", "3.00", "0", "inf"]);
        assert_eq!(
            [0.9, 0.975, 0.0, 1.0, 0.9999, 0.0002].map(percent),
            ["90%", "97.5%", "0%", "100%", "99.99%", "0.02%"]
        );
        assert_eq!(words_of("patientID_2ndVisit"), ["patient", "id", "nd", "visit"]);
        assert_eq!(count(10_002_003), "10,002,003");
    }
}
