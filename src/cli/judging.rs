//! The flags that say who decides among builds, for `--tune` and for specialised versions.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Failure;
use super::cards::{CardArgument, Chosen};
use crate::estimate::Toolkit;
use crate::options::tuning::Judge;

#[derive(Default, clap::Args)]
pub struct Judging {
    /// Take this judge or fail [default: for --tune with --launch the clock, or else the estimate]
    #[arg(long)]
    pub judge: Option<Judge>,
    #[command(flatten)]
    pub card: CardArgument,
    /// Assemble each build with this flag, as the PTX will be, such as --fmad=false; may be repeated
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    pub ptxas: Vec<String>,
}

impl Judging {
    pub fn toolkit(&self, chosen: &Chosen) -> Result<Toolkit, String> {
        Ok(Toolkit::find()?.with_ptxas_flags(&self.ptxas).for_card(chosen.named()))
    }

    /// None for the best that there is. A card that is named need not be the one in this machine.
    pub fn judge(&self, chosen: &Chosen) -> Result<Option<Judge>, Failure> {
        match (self.judge, chosen.named()) {
            (None | Some(Judge::Estimate), Some(_)) => Ok(Some(Judge::Estimate)),
            (Some(judge), Some(_)) => Err(Failure::Usage(format!(
                "--card is for the estimate, and not for --judge {judge}"
            ))),
            (judge, None) => Ok(judge),
        }
    }
}

pub fn progress_bar(work: &str) -> ProgressBar {
    let template = format!("{work}: {{msg}} {{wide_bar}} {{pos}}/{{len}}, {{elapsed}}");
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    let progress = ProgressBar::no_length().with_style(style);
    if !progress.is_hidden() {
        progress.enable_steady_tick(Duration::from_millis(200));
    }
    progress
}
