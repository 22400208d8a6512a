//! Small turns of phrase that all sections share.

pub(super) fn or_dash(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}

pub(super) fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// A sentence's opening, from those of its phrases that apply.
pub(super) fn opening<const N: usize>(phrases: [Option<String>; N]) -> String {
    capitalized(&Vec::from_iter(phrases.into_iter().flatten()).join(", "))
}

/// A number that the user gave, without the zeros of a fixed precision.
pub(super) fn given(value: f64) -> String {
    let text = crate::base::words::number(value);
    if text.contains('.') && !text.contains('e') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

pub(super) fn p_value(p: f64) -> String {
    match p {
        ..0.001 => "p < 0.001".into(),
        ..0.1 => format!("p = {p:.3}"),
        0.995.. => "p > 0.99".into(),
        _ => format!("p = {p:.2}"),
    }
}
