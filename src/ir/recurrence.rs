//! Finds integer recurrences that reassociation shortens.
//!
//! In `next = (carried + a) + b` each iteration waits for two additions; in `(a + b) + carried`,
//! for one. Wrapping integer arithmetic gives the same bits either way. Floating point is left alone.

use super::{Binary, Function, Op, Type, Value, ValueData};
use crate::graph::{Flow, Loop};

/// How far back an operand is traced before it is assumed to depend on the carried value.
const MAX_TRACED: usize = 64;

/// `links[0] = carried op terms[0]`, then `links[n] = links[n - 1] op terms[n]`, all in one block.
/// Only the last link has other users.
pub struct Chain {
    pub carried: Value,
    pub links: Vec<Value>,
    pub terms: Vec<Value>,
}

/// The chains of two to `limit` links. No two share a link.
pub fn slow_recurrences(function: &Function, flow: &Flow, limit: u32) -> Vec<Chain> {
    let mut use_counts = function.map(0);
    function
        .values
        .iter()
        .flat_map(|data| &data.operands)
        .for_each(|&operand| use_counts[operand] += 1);
    let mut chains: Vec<Chain> = vec![];
    let mut is_taken = function.map(false);
    for id in flow.loops.ids() {
        let [latch] = flow.loops[id].latches[..] else { continue };
        for carried in function.phis(flow.loops[id].header) {
            let Some((last, _)) = function.incoming(carried).find(|&(_, from)| from == latch)
            else {
                continue;
            };
            let is_link = |value: Value| {
                let (data, end) = (&function[value], &function[last]);
                associative(data).is_some()
                    && (associative(data), data.block) == (associative(end), end.block)
                    && (value == last || use_counts[value] == 1)
                    && !is_taken[value]
            };
            let is_term = |value| !may_depend_on(function, flow, id, value, carried);
            let (mut chain, mut at) = (Chain { carried, links: vec![], terms: vec![] }, last);
            while at != carried && chain.links.len() < limit as usize && is_link(at) {
                let [left, right] = function[at].operands[..] else { break };
                let Some((onward, term)) =
                    [(left, right), (right, left)].into_iter().find(|&(_, term)| is_term(term))
                else {
                    break;
                };
                chain.links.insert(0, at);
                chain.terms.insert(0, term);
                at = onward;
            }
            // Instruction selection would move a constant back to the end.
            if at == carried
                && chain.links.len() > 1
                && chain.terms.iter().all(|&term| function.integer(term).is_none())
            {
                chain.links.iter().for_each(|&link| is_taken[link] = true);
                chains.push(chain);
            }
        }
    }
    chains
}

fn associative(data: &ValueData) -> Option<Binary> {
    use Binary::{Add, And, Multiply, Or, Xor};
    match (&data.op, data.ty) {
        (&Op::Binary(kind @ (Add | Multiply | And | Or | Xor), _), Type::Integer(2..)) => {
            Some(kind)
        }
        _ => None,
    }
}

/// Whether a value may depend on `carried` within one iteration of a loop.
fn may_depend_on(function: &Function, flow: &Flow, id: Loop, value: Value, carried: Value) -> bool {
    let mut traced = vec![value];
    for index in 0..MAX_TRACED {
        let Some(&value) = traced.get(index) else { return false };
        let data = &function[value];
        let is_carried_in =
            matches!(data.op, Op::Phi(_)) && data.block == Some(flow.loops[id].header);
        if value == carried {
            break;
        } else if !is_carried_in && data.block.is_some_and(|block| flow.loops.contains(id, block)) {
            for operand in &data.operands {
                traced.extend((!traced.contains(operand)).then_some(operand));
            }
        }
    }
    true
}
