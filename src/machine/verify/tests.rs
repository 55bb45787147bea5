//! Feeds the checker one illegal plan for each rule, and the nearest legal ones.

use super::Violation::*;
use super::*;
use crate::machine::builder::parse;

fn inst(number: usize) -> Inst {
    Inst::new(number)
}

fn arrange(block: usize, order: &[usize]) -> Edit {
    Edit::Arrange { block: Block::new(block), order: order.iter().copied().map(inst).collect() }
}

fn rename(number: usize, from: usize, to: usize) -> Edit {
    Edit::Rename { inst: inst(number), edge: None, from: Reg::new(from), to: Reg::new(to) }
}

fn verdict(text: &str, plan: &[Edit]) -> Option<Violation> {
    check(&parse(text), plan, &|_, _| true).err()
}

/// Swaps the two instructions of `pair`, whose operand `p` is defined before them.
fn swap(pair: &str, may_alias: bool) -> Option<Violation> {
    let function = parse(&format!("p = tid; {pair}"));
    check(&function, &[arrange(0, &[0, 2, 1])], &|_, _| may_alias).err()
}

#[test]
fn accesses_that_may_alias_keep_their_order() {
    for pair in ["st.global p; a = ld.global p", "a = ld p; st.shared p", "st.global p; st p"] {
        assert_eq!(swap(pair, true), Some(Reordered(inst(1), inst(2))), "{pair}");
        assert_eq!(swap(pair, false), None, "{pair}");
    }
    assert_eq!(swap("a = ld.global p; b = ld.global p", true), None);
    assert_eq!(swap("st.shared p; b = ld.global p", true), None);
}

#[test]
fn nothing_ordered_crosses_an_event_whatever_aliasing_says() {
    for pair in [
        "bar.sync; a = ld.global p",
        "st.shared p; bar.sync",
        "a = ld.volatile.global p; b = ld.shared p",
        "a = atom.add p; st.shared p",
        "a = shfl.sync p; b = vote.sync p",
        "st.shared p; a = ldmatrix.sync p",
        "cp.async p; cp.async.wait_all",
        "a = wgmma.mma_async p; b = add.s32 p",
    ] {
        assert_eq!(swap(pair, false), Some(Reordered(inst(1), inst(2))), "{pair}");
    }
    assert_eq!(swap("bar.sync; a = add.s32 p", false), None);
    assert_eq!(swap("bar.sync; a = ld.param", false), None);
}

#[test]
fn not_even_arithmetic_crosses_a_boundary() {
    assert_eq!(swap("setmaxnreg.inc; a = add.s32 p", false), Some(CrossedBoundary(inst(2))));
}

#[test]
fn carry_chains_do_not_interleave() {
    let chains = "p = tid; a = add.cc.s32 p; b = addc.s32 p; c = sub.cc.s32 p; d = subc.s32 p";
    assert_eq!(verdict(chains, &[arrange(0, &[0, 1, 3, 2, 4])]), Some(WrongCarry(inst(2))));
    assert_eq!(verdict(chains, &[arrange(0, &[0, 3, 4, 1, 2])]), Some(WrongResult(Cfg::ENTRY)));
}

#[test]
fn a_use_stays_after_its_definition() {
    assert_eq!(swap("a = add.s32 p; b = add.s32 a", true), Some(Undefined(inst(2), Reg::new(1))));
}

#[test]
fn reused_registers_keep_anti_and_output_dependences() {
    assert_eq!(swap("a = add.s32 p; p = tid", true), Some(WrongValue(inst(1), Reg::new(0))));
    assert_eq!(swap("a = add.s32 p; a = tid", true), Some(WrongResult(Cfg::ENTRY)));
    assert_eq!(verdict("a = tid; a = tid", &[Edit::Clone(inst(0))]), Some(WrongForm));
}

#[test]
fn instructions_are_neither_lost_nor_repeated() {
    let text = "p = tid; st p";
    assert_eq!(verdict(text, &[arrange(0, &[0])]), Some(LostOrRepeated(inst(1))));
    assert_eq!(verdict(text, &[arrange(0, &[0, 1, 1])]), Some(LostOrRepeated(inst(1))));
    assert_eq!(verdict(text, &[Edit::Clone(inst(0))]), Some(LostOrRepeated(inst(2))));
    assert_eq!(verdict(text, &[Edit::Erase(inst(0))]), Some(LostOrRepeated(inst(0))));
    assert_eq!(verdict(text, &[arrange(0, &[0, 1, 9])]), Some(Unknown));
    assert_eq!(verdict(text, &[rename(1, 0, 9)]), Some(Unknown));
}

#[test]
fn only_pure_instructions_are_cloned_or_erased() {
    for impure in ["mul.f32", "add.cc.s32", "ld.global", "shfl.sync", "atom.add"] {
        for edit in [Edit::Clone(inst(1)), Edit::Erase(inst(1))] {
            let text = format!("p = tid; a = {impure} p");
            assert_eq!(verdict(&text, &[edit]), Some(NotPure(inst(1))), "{impure}");
        }
    }
}

/// Instructions 0 to 7; registers p, a, b, c are 0 to 3. A clone is instruction 8 with register 4.
const DIAMOND: &str = "0 -> 1 2; p = tid; a = add.s32 p; bra p
                       1 -> 2; b = div.s32 p; st a
                       2 ->; c = phi p@0 b@1; st a c; ret";

#[test]
fn a_value_may_be_recomputed_where_it_is_used() {
    let plan = [Edit::Clone(inst(1)), rename(4, 1, 4), arrange(1, &[3, 8, 4])];
    assert_eq!(verdict(DIAMOND, &plan), None);
}

#[test]
fn a_copy_serves_only_what_it_dominates() {
    let plan = [Edit::Clone(inst(1)), rename(6, 1, 4), arrange(1, &[3, 8, 4])];
    assert_eq!(verdict(DIAMOND, &plan), Some(Undefined(inst(6), Reg::new(4))));
    let (edge, from, to) = (Some(Cfg::ENTRY), Reg::new(0), Reg::new(4));
    let on_edge = Edit::Rename { inst: inst(5), edge, from, to };
    let plan = [Edit::Clone(inst(0)), on_edge, arrange(2, &[5, 8, 6, 7])];
    assert_eq!(verdict(DIAMOND, &plan), Some(Undefined(inst(5), Reg::new(4))));
}

#[test]
fn an_erased_value_has_no_readers() {
    let plan = [Edit::Erase(inst(1)), arrange(0, &[0, 2])];
    assert_eq!(verdict(DIAMOND, &plan), Some(Undefined(inst(4), Reg::new(1))));
}

#[test]
fn renaming_goes_only_to_a_copy() {
    assert_eq!(verdict(DIAMOND, &[rename(4, 1, 2)]), Some(WrongValue(inst(4), Reg::new(2))));
}

#[test]
fn nothing_moves_to_another_path() {
    let plan = [arrange(1, &[3]), arrange(0, &[0, 1, 4, 2])];
    assert_eq!(verdict(DIAMOND, &plan), Some(WrongBlock(inst(4))));
    let plan = [Edit::Clone(inst(3)), arrange(0, &[0, 1, 8, 2])];
    assert_eq!(verdict(DIAMOND, &plan), Some(WrongBlock(inst(8))));
}

#[test]
fn copies_stay_between_phis_and_terminators() {
    for order in [[8, 5, 6, 7], [5, 6, 7, 8]] {
        let plan = [Edit::Clone(inst(1)), arrange(2, &order)];
        assert_eq!(verdict(DIAMOND, &plan), Some(OutsideBody(inst(8))));
    }
}

/// Instructions 0 to 3; p and a are registers 0 and 1. The fresh register is 2, and the copy 4.
const REUSED: &str = "p = tid; a = ld.global p; p = add.s32 p; st.global p";

#[test]
fn a_write_may_pass_a_read_once_it_is_renamed_and_copied_back() {
    let redefine = Edit::Redefine { inst: inst(2), from: Reg::new(0) };
    let copy = Edit::Copy { from: Reg::new(2), to: Reg::new(0) };
    let plan =
        |order: &[usize]| [redefine.clone(), rename(3, 0, 2), copy.clone(), arrange(0, order)];
    assert_eq!(verdict(REUSED, &plan(&[0, 2, 1, 3, 4])), None);
    assert_eq!(verdict(REUSED, &plan(&[0, 2, 4, 1, 3])), Some(WrongValue(inst(1), Reg::new(0))));
    assert_eq!(verdict(REUSED, &plan(&[0, 1, 4, 2, 3])), Some(WrongValue(inst(2), Reg::new(0))));
    assert_eq!(verdict(REUSED, &plan(&[])[..2]), Some(WrongResult(Cfg::ENTRY)));
    assert_eq!(verdict(REUSED, &plan(&[])[..1]), Some(WrongValue(inst(3), Reg::new(0))));
    let collective = REUSED.replace("add.s32", "shfl.sync");
    assert_eq!(verdict(&collective, &[redefine]), Some(FixedRegisters(inst(2))));
}
