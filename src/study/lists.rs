//! Lists of labels or columns that are written with commas, where a name may have commas of its own.

use std::collections::HashSet;

use super::labels::label_key;

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text)
}

/// The items of a list that was cut at every comma. Pieces are one item again if they are in double quotes, or if
/// together they spell one of the `names`. Where `A`, `B` and `A,B` are all names, only quotes join them.
pub(crate) fn items<'n>(pieces: &[impl AsRef<str>], names: impl IntoIterator<Item = &'n String>) -> Vec<String> {
    // Keyed part by part, the list 1,0 is not taken for the number 1.
    let key = |text: &str| Vec::from_iter(text.split(',').map(|part| (part.starts_with(' '), label_key(part))));
    let names: HashSet<_> = names.into_iter().map(|name| key(name.trim())).collect();
    let is_name = |text: &str| names.contains(&key(text.trim()));
    let longest = names.iter().map(Vec::len).max().unwrap_or(1);
    let (pieces, mut items) = (Vec::from_iter(pieces.iter().map(AsRef::as_ref)), Vec::new());
    let mut rest = &pieces[..];
    while let [first, ..] = rest {
        let is_list = |run: &[&str]| run.iter().all(|piece| is_name(piece)) && !run[1].starts_with(' ');
        let spelled =
            (2..=longest.min(rest.len())).rev().find(|&n| is_name(&rest[..n].join(",")) && !is_list(&rest[..n]));
        let closing = || rest.iter().position(|piece| piece.trim_end().ends_with('"'));
        let quoted = (first.trim_start().starts_with('"') && !is_name(first)).then(closing).flatten();
        let (run, others) = rest.split_at(spelled.or(quoted.map(|last| last + 1)).unwrap_or(1));
        items.push(run.join(","));
        rest = others;
    }
    // In a list that has bare commas, a spaced one before what is no name is within a label that the data lack.
    let has_bare_commas = items.iter().skip(1).any(|item| !item.starts_with(' '));
    let continues = |item: &str| has_bare_commas && item.starts_with(' ') && !is_name(item) && !item.contains('"');
    let whole = items.chunk_by(|_, next| continues(next)).map(|run| run.join(","));
    whole.map(|item| if is_name(&item) { item.trim() } else { unquoted(&item) }.to_owned()).collect()
}

/// The labels and values of `A=0.2,B=fee`, if it has that form. Of the commas between two `=`, the one that ends a
/// pair follows a number, or else is the first with no space after it. Double quotes hide commas and `=`.
pub(crate) fn pairs(text: &str) -> Option<Vec<(&str, &str)>> {
    let mut is_quoted = false;
    let opens = |at: usize| text[..at].trim_end().chars().next_back().is_none_or(|before| ",=".contains(before));
    let marks = text.match_indices(['"', ',', '=']).filter(|&(at, mark)| {
        is_quoted ^= mark == "\"" && (is_quoted || opens(at));
        mark != "\"" && !is_quoted
    });
    let (signs, commas): (Vec<_>, Vec<_>) = marks.partition(|&(_, mark)| mark == "=");
    let (mut start, mut pairs) = (0, Vec::new());
    for (k, &(sign, _)) in signs.iter().enumerate() {
        let end = match signs.get(k + 1) {
            Some(&(next, _)) => {
                let mut between = commas.iter().map(|&(at, _)| at).filter(|at| (sign..next).contains(at));
                // With no comma before the next `=`, this one is part of a label.
                let Some(first) = between.clone().next() else { continue };
                let is_number = text[sign + 1..first].trim().parse::<f64>().is_ok();
                between.find(|&at| is_number || !text[at + 1..].starts_with(' ')).unwrap_or(first)
            }
            None => text.len(),
        };
        pairs.push((unquoted(&text[start..sign]), unquoted(&text[sign + 1..end])));
        start = end + 1;
    }
    (!pairs.is_empty()).then_some(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_joined_where_they_spell_a_name_or_are_quoted() {
        let names = ["No", "Yes", "Yes, often", "Yes, often, daily", "A", "B", "A,B", "A, B", "0", "1", "2,5"];
        let names = names.map(String::from);
        for (list, expected) in [
            ("No,Yes,yes, often,Yes, often, daily", &["No", "Yes", "yes, often", "Yes, often, daily"][..]),
            ("No, Yes, often", &["No", "Yes, often"]),
            ("No,No, never,Yes", &["No", "No, never", "Yes"]),
            ("No, Maybe, Yes", &["No", "Maybe", "Yes"]),
            ("A,B, Yes", &["A", "B", "Yes"]),
            ("A,B", &["A", "B"]),
            ("A, B", &["A, B"]),
            ("\"A,B\",A", &["A,B", "A"]),
            ("1,0,2,5", &["1", "0", "2,5"]),
            ("1,00", &["1", "00"]),
            ("\"open,No", &["\"open", "No"]),
        ] {
            assert_eq!(items(&Vec::from_iter(list.split(',')), &names), expected, "{list}");
        }
    }

    #[test]
    fn labels_and_columns_of_pairs_keep_their_commas() {
        for (text, expected) in [
            ("Placebo=0.3,Drug, 10 mg=0.7", [("Placebo", "0.3"), ("Drug, 10 mg", "0.7")]),
            ("a, b = 1, 2,5 mg = 2", [("a, b", "1"), ("2,5 mg", "2")]),
            ("a=fee, mail,b, c=fee, call", [("a", "fee, mail"), ("b, c", "fee, call")]),
            ("a=p, b=q", [("a", "p"), ("b", "q")]),
            ("n=1=0.5,n=2=0.5", [("n=1", "0.5"), ("n=2", "0.5")]),
            ("\"n=1, oral\"=\"p,q\",b=1", [("n=1, oral", "p,q"), ("b", "1")]),
            ("12\"=1,14\"=2", [("12\"", "1"), ("14\"", "2")]),
        ] {
            assert_eq!(pairs(text).unwrap(), expected, "{text}");
        }
        assert_eq!(pairs("fee, net"), None);
    }
}
