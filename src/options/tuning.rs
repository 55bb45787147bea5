//! The tuning file: the options that `--tune` chose for each kernel.
//!
//! Users keep these files, so every format that was ever released must go on opening.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::value::Value;
use super::{OptionError, Options};
use crate::gpu::symbol::ptx_name;

const FORMAT: u32 = 1;

/// Options by name, with their values as `--set` takes them.
pub type Settings = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuning {
    format: u32,
    /// The GPU that the choices were made for. They are legal on any.
    pub gpu: String,
    /// For all functions that are not kernels.
    pub device_functions: Settings,
    /// By the name in the PTX.
    pub kernels: BTreeMap<String, Settings>,
}

impl Tuning {
    pub fn new(gpu: &str, device_functions: Settings) -> Tuning {
        Tuning { format: FORMAT, gpu: gpu.into(), device_functions, kernels: BTreeMap::new() }
    }

    pub fn read(path: &Path) -> Result<Tuning, String> {
        let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
        text.and_then(|text| Tuning::parse(&text))
            .map_err(|problem| format!("cannot use the tuning file {}: {problem}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Tuning, String> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let Header { format } = serde_json::from_str(text).map_err(|error| error.to_string())?;
        if format != FORMAT {
            return Err(format!("it has format {format}, and this Heddle reads format {FORMAT}"));
        }
        let tuning: Tuning = serde_json::from_str(text).map_err(|error| error.to_string())?;
        for settings in tuning.kernels.values().chain([&tuning.device_functions]) {
            apply(settings, &Options::default()).map_err(|error| error.to_string())?;
        }
        Ok(tuning)
    }

    /// The settings for a function that is named as in the IR.
    pub fn settings(&self, function: &str, is_kernel: bool) -> Option<&Settings> {
        if is_kernel { self.kernels.get(&ptx_name(function)) } else { Some(&self.device_functions) }
    }
}

/// Whether the settings ask for stock LLVM's code: they switch off all that format 1 began with.
pub fn is_stock(settings: &Settings) -> bool {
    const SWITCHES: [&str; 8] = [
        "adce",
        "dead-slots",
        "reassociate",
        "rematerialize",
        "hoist",
        "reorder-for-pressure",
        "batch-loads",
        "limit-unrolling",
    ];
    SWITCHES
        .iter()
        .all(|&name| settings.get(name).and_then(|text| bool::parse(text)) == Some(false))
}

/// `base` with the settings on top.
pub fn apply(settings: &Settings, base: &Options) -> Result<Options, OptionError> {
    let mut options = base.clone();
    settings.iter().try_for_each(|(name, value)| options.set(name, value))?;
    Ok(options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let text = include_str!("../../tests/lit/tune/Inputs/format_1.json");
        let tuning = Tuning::parse(text).unwrap();
        let same = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(same(&serde_json::to_string(&tuning).unwrap()), same(text));
        assert_eq!(tuning.settings("first", true).unwrap()["batch-loads"], "off");
        assert_eq!(tuning.settings("local.kernel", true).unwrap()["remat-percent"], "30");
        assert_eq!(tuning.settings("unlisted", true), None);
        assert_eq!(Tuning::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Ok(tuning));
    }

    #[test]
    fn what_cannot_be_honoured_is_refused() {
        let error = |text| Tuning::parse(text).unwrap_err();
        assert!(error(r#"{"format": 2, "new": 1}"#).contains("format 2"));
        assert!(error("{").contains("line 1"));
        let unknown =
            r#"{"format": 1, "gpu": "", "device_functions": {"warp-drive": "on"}, "kernels": {}}"#;
        assert!(error(unknown).contains("warp-drive"));
    }
}
