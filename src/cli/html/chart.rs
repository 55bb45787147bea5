//! Register pressure along the code, before and after, over the occupancy steps.

use std::fmt::Write;

use maud::{Markup, html};

use super::count;
use crate::machine::Profile;

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 270.0;
/// The plot's edges.
const LEFT: f64 = 40.0;
const RIGHT: f64 = 915.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 246.0;
const LABEL_HEIGHT: f64 = 13.0;
/// Longer code is drawn by the highest point of each stretch.
const MAX_POINTS: usize = 440;

/// From a place in the code and a number of registers to the picture.
struct Scale {
    registers: u32,
}

impl Scale {
    fn x(&self, index: usize, profile: &Profile) -> f64 {
        (LEFT + (RIGHT - LEFT) * index as f64 / profile.registers.len() as f64).round()
    }

    fn y(&self, registers: u32) -> f64 {
        (BOTTOM - (BOTTOM - TOP) * f64::from(registers) / f64::from(self.registers)).round()
    }

    fn outline(&self, profile: &Profile) -> String {
        let stretch = profile.registers.len().div_ceil(MAX_POINTS);
        let mut path = format!("M{LEFT} {BOTTOM}");
        for (index, points) in profile.registers.chunks(stretch).enumerate() {
            let highest = points.iter().copied().max().unwrap_or(0);
            _ = write!(
                path,
                "V{}H{}",
                self.y(highest),
                self.x(index * stretch + points.len(), profile)
            );
        }
        path + &format!("V{BOTTOM}")
    }
}

pub fn render(before: &Profile, after: &Profile) -> Markup {
    let (occupancy, peak) = (after.occupancy, before.peak_registers().max(after.peak_registers()));
    let scale = Scale {
        registers: occupancy
            .ceiling(peak)
            .min(2 * peak)
            .max(occupancy.steps()[0].min(64))
            .max(peak)
            * 21
            / 20,
    };
    let mut last_label = BOTTOM;
    let steps = occupancy.steps().into_iter().filter(|&step| step <= scale.registers).map(|step| {
        let has_room = last_label - scale.y(step) >= LABEL_HEIGHT;
        last_label = if has_room { scale.y(step) } else { last_label };
        (step, scale.y(step), has_room)
    });
    let series = [("before", "Stock LLVM", before), ("after", "Heddle", after)];
    html! {
        svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label="Register pressure along the code" {
            @for (class, _, profile) in series { path class=(class) d=(scale.outline(profile)) {} }
            @for (step, y, has_room) in steps {
                g.step {
                    title { "up to " (step) " registers: " (occupancy.warps(step)) " warps" }
                    path d={ "M" (LEFT) " " (y) "H" (RIGHT) } {}
                    @if has_room {
                        text.end x=(LEFT - 6.0) y=(y + 4.0) { (step) }
                        text x=(RIGHT + 6.0) y=(y + 4.0) { (occupancy.warps(step)) " warps" }
                    }
                }
            }
            @for (class, _, profile) in series {
                circle class=(class) r="4" cx=(scale.x(profile.peak, profile)) cy=(scale.y(profile.peak_registers())) {}
            }
            path.axis d={ "M" (LEFT) " " (TOP) "V" (BOTTOM) "H" (RIGHT) } {}
            text.end x=(LEFT - 6.0) y=(BOTTOM + 4.0) { "0" }
            text x=(LEFT) y=(HEIGHT - 6.0) { "first instruction" }
            text.end x=(RIGHT) y=(HEIGHT - 6.0) { "last" }
        }
        p.legend {
            @for (class, name, profile) in series {
                span class={ "key " (class) } {} (name) ": peak " (profile.peak_registers())
                ", " (count(profile.registers.len(), "instruction", "instructions")) ". "
            }
            span.quiet { "Registers here are Heddle's forecast; ptxas may need more or fewer. Each dashed line is the top of an occupancy step." }
        }
    }
}
