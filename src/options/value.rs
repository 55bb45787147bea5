//! The kinds of value that options take, and how each is read and written.

use std::path::PathBuf;

use crate::gpu::BlockShape;

pub(super) trait Value: Sized {
    fn values() -> String;
    fn parse(text: &str) -> Option<Self>;
    fn show(&self) -> String;

    /// Completes "it takes ...".
    fn expected() -> String {
        Self::values()
    }
}

impl Value for bool {
    fn values() -> String {
        "on|off".into()
    }

    fn parse(text: &str) -> Option<bool> {
        match text {
            "" | "on" | "true" | "1" => Some(true),
            "off" | "false" | "0" => Some(false),
            _ => None,
        }
    }

    fn show(&self) -> String {
        if *self { "on" } else { "off" }.into()
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn values() -> String {
                "N".into()
            }

            fn parse(text: &str) -> Option<$type> {
                text.parse().ok()
            }

            fn show(&self) -> String {
                self.to_string()
            }

            fn expected() -> String {
                format!("a number from 0 to {}", <$type>::MAX)
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64);

impl Value for String {
    fn values() -> String {
        "NAME".into()
    }

    fn parse(text: &str) -> Option<String> {
        (!text.is_empty()).then(|| text.into())
    }

    fn show(&self) -> String {
        self.clone()
    }
}

impl Value for BlockShape {
    fn values() -> String {
        "X[,Y[,Z]]".into()
    }

    fn parse(text: &str) -> Option<BlockShape> {
        text.parse().ok()
    }

    fn show(&self) -> String {
        self.0.map(|size| size.to_string()).join(",")
    }

    fn expected() -> String {
        BlockShape::SYNTAX.into()
    }
}

impl Value for PathBuf {
    fn values() -> String {
        "PATH".into()
    }

    fn parse(text: &str) -> Option<PathBuf> {
        String::parse(text).map(PathBuf::from)
    }

    fn show(&self) -> String {
        self.display().to_string()
    }
}

impl<T: Value> Value for Option<T> {
    fn values() -> String {
        T::values()
    }

    fn parse(text: &str) -> Option<Option<T>> {
        T::parse(text).map(Some).or((text == "none").then_some(None))
    }

    fn show(&self) -> String {
        self.as_ref().map_or("none".into(), T::show)
    }

    fn expected() -> String {
        T::expected()
    }
}

/// Declares an enum whose variants users pick by name.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$about])* $variant,)*
        }

        impl $name {
            pub fn name(self) -> &'static str {
                match self {
                    $($name::$variant => $text,)*
                }
            }
        }

        impl Value for $name {
            fn values() -> String {
                [$($text),*].join("|")
            }

            fn parse(text: &str) -> Option<$name> {
                match text {
                    $($text => Some($name::$variant),)*
                    _ => None,
                }
            }

            fn show(&self) -> String {
                self.name().into()
            }
        }
    };
}

pub(super) use choice;
