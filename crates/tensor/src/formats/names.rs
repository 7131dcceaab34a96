//! Enums that are written and read by name.

/// Defines an enum with `ALL`, `name`, `Display`, `FromStr` and serde, from one list of names.
macro_rules! named_enum {
    ($(#[$attribute:meta])* $Enum:ident, $noun:literal:
        $($(#[$variant_attribute:meta])* $Variant:ident = $name:literal,)*) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $Enum {
            $($(#[$variant_attribute])* #[serde(rename = $name)] $Variant,)*
        }

        impl $Enum {
            #[doc = concat!("Every ", $noun, ".")]
            pub const ALL: &[Self] = &[$(Self::$Variant),*];

            /// The name under which it is printed, parsed and serialized.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$Variant => $name,)*
                }
            }
        }

        impl std::fmt::Display for $Enum {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl std::str::FromStr for $Enum {
            type Err = gpu_core::Error;

            fn from_str(name: &str) -> Result<Self, gpu_core::Error> {
                Self::ALL.iter().copied().find(|known| known.name() == name).ok_or_else(|| {
                    let (noun, known) = ($noun, [$($name),*].join(", "));
                    gpu_core::Error::Invalid(format!("unknown {noun} {name:?}; use one of {known}"))
                })
            }
        }
    };
}

pub(crate) use named_enum;
