//! What each specialised version assumes, and what that has gained.

use maud::{Markup, html};

use crate::passes::launches::Version;

pub struct Specialised {
    pub kernel: String,
    pub versions: Vec<Version>,
    /// The launches' estimated time, over that without the versions.
    pub estimate: Option<f64>,
}

pub fn render(kernels: &[Specialised]) -> Markup {
    html! {
        h2 { "Specialised versions" }
        p.quiet {
            "A launch of which all a version's facts hold runs that version, and any other the general code. "
            "Arguments count from 0. Both ratios are to Heddle's build with no version, and no GPU measured them."
        }
        div.scroll { table.launches {
            thead { tr {
                th { "Kernel" } th { "Assumes" } th.number { "Instructions" } th.number { "Estimated time" }
            } }
            tbody { @for Specialised { kernel, versions, estimate } in kernels { @for version in versions {
                tr {
                    td.name { (kernel) }
                    td { @for fact in &version.guard.0 { code { (fact) } " " } }
                    td.number { (format!("{:.2}", version.work)) }
                    td.number { (estimate.map_or("-".into(), |share| format!("{share:.2}"))) }
                }
            } } }
        } }
    }
}
