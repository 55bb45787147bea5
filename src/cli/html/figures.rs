//! Registers, warps and spills, before and after.

use std::cmp::Ordering;

use maud::{Markup, html};

use super::{Section, Version};

pub const HEADINGS: [&str; 3] = ["Registers", "Warps", "Spill bytes"];
/// For each, how a better figure compares with a worse.
const BETTER: [Ordering; 3] = [Ordering::Less, Ordering::Greater, Ordering::Less];
const REGISTER_BYTES: u32 = 4;

/// ptxas's figures, or else the model's. Only a kernel has warps and spills of its own.
fn figures(version: Version, is_kernel: bool) -> [Option<u32>; 3] {
    match (version.measured, version.profile) {
        (Some(kernel), _) => [kernel.registers, kernel.warps, kernel.spill_bytes].map(Some),
        (None, Some(profile)) => {
            let wanted = profile.peak_registers();
            let registers = wanted.min(profile.occupancy.register_cap());
            let own = |figure| is_kernel.then_some(figure);
            [
                Some(registers),
                own(profile.occupancy.warps(registers)),
                own((wanted - registers) * REGISTER_BYTES),
            ]
        }
        (None, None) => [None; 3],
    }
}

/// In the order of [`HEADINGS`].
pub fn changes(section: &Section) -> [Markup; 3] {
    let [before, after] =
        [section.before, section.after].map(|version| figures(version, section.is_kernel()));
    std::array::from_fn(|index| {
        let Some((before, after)) = before[index].zip(after[index]) else { return html! { "–" } };
        let verdict = match after.cmp(&before) {
            Ordering::Equal => "same",
            order if order == BETTER[index] => "better",
            _ => "worse",
        };
        html! {
            @if section.after.measured.is_none() { abbr title="an estimate by Heddle's model" { "≈" } " " }
            (before) " → " span class=(verdict) { (after) }
        }
    })
}
