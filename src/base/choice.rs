//! Enums whose variants have the same names in flags, JSON and model files.

/// Declares such an enum. The first variant is the default.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $crate::base::choice::Choice for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                <Self as $crate::base::choice::Choice>::ALL[0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::base::choice::Choice::name(*self))
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::base::choice::UnknownChoice;

            fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
                $crate::base::choice::parse(text)
            }
        }
    };
}
pub(crate) use choice;

pub(crate) trait Choice: Copy + Send + Sync + 'static {
    const ALL: &[Self];

    fn name(self) -> &'static str;

    fn names() -> Vec<&'static str> {
        Self::ALL.iter().map(|choice| choice.name()).collect()
    }
}

/// A name that is none of a setting's choices.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnknownChoice(String);

pub(crate) fn parse<C: Choice>(text: &str) -> Result<C, UnknownChoice> {
    let found = C::ALL.iter().copied().find(|choice| choice.name() == text);
    found.ok_or_else(|| UnknownChoice(format!("'{text}' is not one of {}", C::names().join(", "))))
}
