//! Every option, declared once. The hosts' `-heddle-NAME` flags, `--set NAME=VALUE`, the help text
//! and `docs/options.md` all derive from the table at the end of this file.

use std::path::PathBuf;

use thiserror::Error;

#[derive(Debug, Error, PartialEq, Eq)]
pub enum OptionError {
    #[error("unknown option '{0}'; the options are {names}", names = names())]
    Unknown(String),
    #[error("'{value}' is not a value for '{name}'; it takes {expected}")]
    Value { name: String, value: String, expected: String },
}

fn names() -> String {
    Options::specs().iter().map(|spec| spec.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// The description of one option.
pub struct Spec {
    pub name: String,
    pub help: String,
    /// What it takes, such as `on|off` or `N`.
    pub values: String,
    pub default: String,
}

impl Spec {
    pub fn is_switch(&self) -> bool {
        self.values == bool::values()
    }
}

trait Value: Sized {
    fn values() -> String;
    fn parse(text: &str) -> Option<Self>;
    fn show(&self) -> String;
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

/// Values that are written as the standard library writes them.
macro_rules! plain_values {
    ($($type:ty => $placeholder:literal),*) => {$(
        impl Value for $type {
            fn values() -> String {
                $placeholder.into()
            }

            fn parse(text: &str) -> Option<$type> {
                text.parse().ok().filter(|_| !text.is_empty())
            }

            fn show(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

plain_values!(u16 => "N", u32 => "N", u64 => "N", String => "NAME");

impl Value for PathBuf {
    fn values() -> String {
        "FILE".into()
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
}

/// Declares an enum whose variants users pick by name.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$about])* $variant,)*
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
                match self {
                    $($name::$variant => $text.into(),)*
                }
            }
        }
    };
}

/// Declares [`Options`]. A field's name, with dashes, is the option's name; its doc is the help.
macro_rules! options {
    ($($(#[doc = $help:literal])+ $field:ident: $type:ty = $default:expr,)*) => {
        /// The settings of one compilation.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Options {
            $($(#[doc = $help])+ pub $field: $type,)*
        }

        impl Default for Options {
            fn default() -> Options {
                Options { $($field: $default,)* }
            }
        }

        impl Options {
            pub fn specs() -> Vec<Spec> {
                let defaults = Options::default();
                vec![$(Spec {
                    name: stringify!($field).replace('_', "-"),
                    help: concat!($($help),+).trim().into(),
                    values: <$type>::values(),
                    default: defaults.$field.show(),
                },)*]
            }

            /// Each option's name and value, as [`Options::set`] takes them.
            pub fn values(&self) -> Vec<(String, String)> {
                vec![$((stringify!($field).replace('_', "-"), self.$field.show()),)*]
            }

            pub fn set(&mut self, name: &str, value: &str) -> Result<(), OptionError> {
                $(if name == stringify!($field).replace('_', "-") {
                    self.$field = Value::parse(value).ok_or_else(|| OptionError::Value {
                        name: name.into(),
                        value: value.into(),
                        expected: <$type>::values().replace("NAME", "a name").replace('N', "a number"),
                    })?;
                    return Ok(());
                })*
                Err(OptionError::Unknown(name.into()))
            }
        }
    };
}

choice! {
    /// How the instructions of a region are ordered.
    Scheduler {
        ListIlp = "list-ilp",
        Random = "random",
    }
}

options! {
    /// Run the IR stage.
    ir: bool = true,
    /// Run the machine stage.
    machine: bool = true,

    /// Run ADCE in the IR stage.
    adce: bool = true,
    /// Let ADCE remove branches that decide nothing live.
    adce_remove_control_flow: bool = true,
    /// Let ADCE remove dead loops that are provably finite or marked `mustprogress`.
    adce_remove_loops: bool = true,
    /// Remove the stack slots that nothing live reads, and all that is stored in them.
    dead_slots: bool = true,
    /// Put fences around acquire and release `atomicrmw`, which LLVM 22 prints as relaxed.
    atomic_fences: bool = true,

    /// Run the machine stage before phi elimination, on SSA form.
    enable_misched: bool = true,
    /// Run the machine stage after coalescing.
    enable_post_misched: bool = true,
    /// The scheduling strategy. `random` always emits a random legal order.
    scheduler: Scheduler = Scheduler::ListIlp,
    /// The seed of `scheduler=random`.
    seed: u64 = 0,
    /// Keep the strategy's order even where the model prefers the original one.
    keep_if_worse: bool = false,
    /// Sink and recompute cheap values to lower the peak of register pressure.
    rematerialize: bool = true,
    /// Let that include floating-point values.
    remat_float: bool = false,
    /// Lower the peak by this many percent, or as near as can be, without weighing the cost.
    remat_percent: Option<u32> = None,
    /// Compute values earlier where that lowers the peak, undoing LLVM's machine sinking.
    hoist: bool = true,
    /// Reorder the regions that set the peak, where that gains warps.
    reorder_for_pressure: bool = true,
    /// Issue loads ahead of stores that only the IR knows to be disjoint, if registers are spare.
    batch_loads: bool = true,
    /// Stop ptxas from unrolling a loop where that would cost warps and hide no more latency.
    limit_unrolling: bool = true,

    /// Replay the choices that `heddle compile --tune --save-tuning` wrote to this file.
    tuning: Option<PathBuf> = None,

    /// Change no function but this one, named as in the IR.
    only_function: Option<String> = None,
    /// Stop the machine stage after this many steps in the module.
    max_edits: Option<u64> = None,
    /// Make a rejected plan or an internal error fail the compilation.
    strict: bool = false,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn booleans_take_all_four_spellings() {
        let mut options = Options::default();
        for (text, expected) in [("off", false), ("on", true), ("false", false), ("true", true)] {
            options.set("adce-remove-loops", text).unwrap();
            assert_eq!(options.adce_remove_loops, expected);
        }
    }

    #[test]
    fn errors_list_what_is_valid() {
        let error = |name, value| Options::default().set(name, value).unwrap_err().to_string();
        assert!(error("scheduler", "fast").contains("list-ilp|"));
        assert!(error("seed", "-1").ends_with("it takes a number"));
        assert!(error("keep_if_worse", "on").contains("keep-if-worse"));
    }
}
