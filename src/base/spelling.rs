//! How each front end writes the name of a setting.

/// Errors, claims and remedies name a setting in backticks, alone or with a value: `` `alpha` `` or
/// `` `calibration=cv-plus` ``. A front end rewrites those as its users would type them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spelling {
    /// `--train-fraction` and `--calibration cv-plus`.
    Flags,
    /// `train_fraction` and `calibration="cv-plus"`, with a value that is a number left bare.
    Keywords,
}

impl Spelling {
    /// The text with every setting spelled this way.
    pub fn apply(self, text: &str) -> String {
        let (mut spelled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('`') {
            spelled += before;
            match after.split_once('`').and_then(|(inside, after)| Some((self.setting(inside)?, after))) {
                Some((setting, after)) => (spelled, rest) = (spelled + &setting, after),
                None => (spelled, rest) = (spelled + "`", after),
            }
        }
        spelled + rest
    }

    fn setting(self, inside: &str) -> Option<String> {
        let (name, value) = inside.split_once('=').map_or((inside, None), |(name, value)| (name, Some(value)));
        let is_name = name.len() > 1 && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        is_name.then(|| match (self, value) {
            (Self::Flags, None) => format!("--{}", name.replace('_', "-")),
            (Self::Flags, Some(value)) => format!("--{} {value}", name.replace('_', "-")),
            (Self::Keywords, None) => format!("`{name}`"),
            (Self::Keywords, Some(value)) if value.parse::<f64>().is_ok() => format!("`{name}={value}`"),
            (Self::Keywords, Some(value)) => format!("`{name}=\"{value}\"`"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_spelled_and_other_backticks_stay() {
        let text = "the ` in 'a`B`': set `train_fraction`, `rho=0.5` or `calibration=cv-plus`";
        assert_eq!(
            Spelling::Flags.apply(text),
            "the ` in 'a`B`': set --train-fraction, --rho 0.5 or --calibration cv-plus"
        );
        assert!(Spelling::Keywords.apply(text).ends_with("`train_fraction`, `rho=0.5` or `calibration=\"cv-plus\"`"));
    }
}
