//! Conversion between working types and the records that store them.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Fitted, Result};

/// Makes a custom model from the bytes that it gave.
pub(super) type Revive<'a> = &'a dyn Fn(&[u8]) -> Result<Box<dyn Fitted>>;

pub(super) trait Store: Sized {
    type Record: Serialize + DeserializeOwned;

    fn store(&self) -> Result<Self::Record>;
    fn open(record: Self::Record, revive: Revive) -> Result<Self>;
}

macro_rules! stored_as_is {
    ($($type:ty),+) => {$(
        impl Store for $type {
            type Record = Self;

            fn store(&self) -> Result<Self> {
                Ok(self.clone())
            }

            fn open(record: Self, _: Revive) -> Result<Self> {
                Ok(record)
            }
        }
    )+};
}

stored_as_is!(bool, u8, u16, u32, i32, u64, usize, f32, f64, String, [u64; 4]);
// These are stored by their names, which are part of the released interface.
stored_as_is!(crate::Calibration, crate::OutcomeType, crate::Population, crate::Score, crate::Side);
stored_as_is!(crate::Better, crate::IteMethod, crate::results::Guarantee, crate::results::WarningKind);

impl<T: Store> Store for Vec<T> {
    type Record = Vec<T::Record>;

    fn store(&self) -> Result<Self::Record> {
        self.iter().map(T::store).collect()
    }

    fn open(record: Self::Record, revive: Revive) -> Result<Self> {
        record.into_iter().map(|item| T::open(item, revive)).collect()
    }
}

impl<T: Store> Store for Option<T> {
    type Record = Option<T::Record>;

    fn store(&self) -> Result<Self::Record> {
        self.as_ref().map(T::store).transpose()
    }

    fn open(record: Self::Record, revive: Revive) -> Result<Self> {
        record.map(|item| T::open(item, revive)).transpose()
    }
}

impl<A: Store, B: Store> Store for (A, B) {
    type Record = (A::Record, B::Record);

    fn store(&self) -> Result<Self::Record> {
        Ok((self.0.store()?, self.1.store()?))
    }

    fn open((a, b): Self::Record, revive: Revive) -> Result<Self> {
        Ok((A::open(a, revive)?, B::open(b, revive)?))
    }
}

macro_rules! stored_as_contents {
    ($($pointer:ident),+) => {$(
        impl<T: Store> Store for $pointer<T> {
            type Record = T::Record;

            fn store(&self) -> Result<Self::Record> {
                T::store(self)
            }

            fn open(record: Self::Record, revive: Revive) -> Result<Self> {
                T::open(record, revive).map(Self::new)
            }
        }
    )+};
}

stored_as_contents!(Box, Arc);

/// Declares records, each with the working type that it stores.
///
/// `stored[working]` is a field whose working name differs. Fields after `..` are not stored, and open as their
/// defaults. The patterns are exhaustive, so a working type cannot change until its record says how.
macro_rules! schema {
    ($($kind:ident $name:ident = $working:path: $body:tt)+) => {$(
        $crate::store::convert::schema!(@$kind $name, $working, $body);
    )+};
    (@impl $name:ident, $working:path, $this:ident => $store:expr, $record:ident, $revive:ident => $open:expr) => {
        impl $crate::store::convert::Store for $working {
            type Record = $name;

            fn store(&self) -> $crate::Result<$name> {
                let $this = self;
                Ok($store)
            }

            // An enum with no fields has nothing to revive.
            #[allow(unused_variables)]
            fn open($record: $name, $revive: $crate::store::convert::Revive) -> $crate::Result<Self> {
                Ok($open)
            }
        }
    };
    (@struct $name:ident, $working:path, ($type:ty)) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(in crate::store) struct $name($type);

        $crate::store::convert::schema!(@impl $name, $working,
            this => $name(this.0.store()?),
            record, revive => Self($crate::store::convert::Store::open(record.0, revive)?));
    };
    (@struct $name:ident, $working:path,
        { $($(#[$attribute:meta])* $field:ident $([$renamed:ident])?: $type:ty),+ $(, ..$unstored:ident)* $(,)? }
    ) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(in crate::store) struct $name {
            $($(#[$attribute])* $field: $type,)+
        }

        $crate::store::convert::schema!(@impl $name, $working,
            this => {
                let Self { $($($renamed:)? $field,)+ $($unstored: _,)* } = this;
                $name { $($field: $field.store()?,)+ }
            },
            record, revive => {
                $(let $field = $crate::store::convert::Store::open(record.$field, revive)?;)+
                Self { $($($renamed:)? $field,)+ $($unstored: Default::default(),)* }
            });
    };
    (@enum $name:ident, $working:path, { $(
        $(#[$attribute:meta])* $variant:ident
        $(($($part:ident: $part_type:ty),+))? $({ $($(#[$of_field:meta])* $field:ident: $type:ty),+ })?
    ),+ $(,)? }) => {
        // A record lives only while a file is read or written, so its size does not matter.
        #[allow(clippy::large_enum_variant)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(in crate::store) enum $name {
            $($(#[$attribute])* $variant $(($($part_type),+))? $({ $($(#[$of_field])* $field: $type),+ })?,)+
        }

        $crate::store::convert::schema!(@impl $name, $working,
            this => match this {$(
                Self::$variant $(($($part),+))? $({ $($field),+ })? =>
                    $name::$variant $(($($part.store()?),+))? $({ $($field: $field.store()?),+ })?,
            )+},
            record, revive => match record {$(
                $name::$variant $(($($part),+))? $({ $($field),+ })? => Self::$variant
                    $(($($crate::store::convert::Store::open($part, revive)?),+))?
                    $({ $($field: $crate::store::convert::Store::open($field, revive)?),+ })?,
            )+});
    };
}
pub(super) use schema;
