//! The machine stage's driver.

use crate::machine::{AliasOracle, Edit, Editor, Function, Pressure};
use crate::session::Session;

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(format!("K_{name}")).ok().map_or(default, |v| v.parse().unwrap())
}

pub struct Outcome {
    pub edits: Vec<Edit>,
    pub remarks: Vec<(&'static str, String)>,
}

pub fn plan(function: &Function, aliases: &dyn AliasOracle, session: &Session) -> Outcome {
    let mut editor = Editor::new(function.clone());
    let before = Pressure::compute(function).peak;
    if function.is_ssa && session.options.rematerialize {
        crate::pressure::run(&mut editor, session);
    }
    if function.is_ssa || session.options.scheduler == crate::options::Scheduler::Random {
        crate::sched::run(&mut editor, aliases, session);
    }
    if function.is_ssa {
        log::info!(
            "PEAK {} {} {}",
            function.name,
            before,
            Pressure::compute(editor.function()).peak
        );
    }
    Outcome { edits: editor.into_plan(), remarks: vec![] }
}
