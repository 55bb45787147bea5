//! Reads inline assembly far enough to say what it does.
//!
//! Asm is relaxed only if all of it is understood: every statement is known arithmetic, reads only
//! operands, numbers, fixed special registers and its own scoped registers, and writes only its
//! results and those registers.

use super::mnemonics::{by_mnemonic, read_special};
use super::{Class, Effect, Operation};
use crate::gpu::{Level, Space, special_register};
use crate::ptx::{self, Instruction, Operand, Statement};

/// The statements of a piece of asm, and the registers that it declares.
#[derive(Default)]
struct Assembly<'a> {
    statements: Vec<Instruction<'a>>,
    locals: Vec<&'a str>,
}

/// The operation of asm whose first `results` operands are outputs.
pub fn classify(text: &str, results: usize, is_ordered: bool) -> Operation {
    let Some(assembly) = parse(text) else { return Operation::UNKNOWN };
    let mut whole = Operation::new(Effect::Pure, Class::Copy);
    let mut is_understood = !is_ordered && !assembly.statements.is_empty();
    for statement in &assembly.statements {
        let part = operation(statement);
        if part.effect == Effect::Boundary {
            return part;
        }
        is_understood &= matches!(part.effect, Effect::Pure | Effect::Pinned)
            && is_self_contained(statement, results, &assembly.locals);
        // A guarded write may not happen, so the old carry may come through.
        whole.reads_carry |= (part.reads_carry || part.writes_carry && statement.guard.is_some())
            && !whole.writes_carry;
        whole.writes_carry |= part.writes_carry;
        whole.may_fuse |= part.may_fuse;
        if part.effect == Effect::Pinned || statement.guard.is_some() {
            whole.effect = Effect::Pinned;
        }
        if weight(part.class) > weight(whole.class) {
            whole.class = part.class;
        }
    }
    if !is_understood {
        whole.effect = Effect::Barrier;
    }
    // Only the back end's own copies are sure to vanish, and sure to have a source.
    if whole.class == Class::Copy {
        whole.class = Class::Integer;
    }
    whole
}

/// The operation of asm that sets up its results and then makes one plain access, as Triton's does, or
/// that only makes a cache policy for one. Whatever it is marked, ptxas sees no more than that.
pub fn as_access(text: &str, results: usize) -> Option<Operation> {
    let Assembly { statements, locals } = parse(text)?;
    let (last, setup) = statements.split_last()?;
    let is_setup = |one: &Instruction| {
        matches!(one.opcode, "mov" | "createpolicy") && is_self_contained(one, results, &locals)
    };
    let space = last.modifiers.iter().find_map(|name| Space::from_name(name));
    let space = space.unwrap_or(Space::Generic);
    let (effect, class) = match last.opcode {
        "createpolicy" if is_setup(last) => (Effect::Pinned, Class::Integer),
        "ld" if is_self_contained(last, results, &locals) => {
            (Effect::Load(space), Class::Load(space))
        }
        // Its first operand is read, and not written.
        "st" if is_self_contained(last, usize::MAX, &locals) => {
            (Effect::Store(space), Class::Store)
        }
        _ => return None,
    };
    let is_plain =
        effect == Effect::Pinned || last.modifiers.iter().all(|name| is_plain_modifier(name));
    (is_plain && setup.iter().all(is_setup)).then_some(Operation::new(effect, class))
}

/// One load or store in asm. Its numbers are those of the call's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub is_write: bool,
    pub space: Space,
    pub address: usize,
    pub offset: i64,
    pub bytes: u64,
    pub guard: Option<usize>,
    /// False if it is volatile or atomic.
    pub is_plain: bool,
}

/// The loads and stores at its operands' addresses. A `cp.async` gives only its load.
pub fn accesses(text: &str, results: usize) -> Vec<Access> {
    let access = |statement: &Instruction| {
        let mut addresses = statement.operands.iter().filter_map(|operand| match *operand {
            Operand::Address(Some(name), offset) => Some((argument_named(name, results)?, offset)),
            _ => None,
        });
        let words = &statement.modifiers;
        let number = |prefix: &[char]| {
            words.iter().find_map(|w| w.strip_prefix(prefix)?.parse::<u64>().ok())
        };
        let (space, (address, offset), bytes) = match (statement.opcode, statement.operands.get(2))
        {
            ("ld" | "st", _) => {
                let space = words.iter().find_map(|name| Space::from_name(name));
                let bytes = number(&['b', 's', 'u', 'f'])? / 8 * number(&['v']).unwrap_or(1);
                (space.unwrap_or(Space::Generic), addresses.next()?, bytes)
            }
            ("cp", Some(&Operand::Integer(bytes @ 1..=16))) if !words.contains(&"bulk") => {
                (Space::Global, addresses.nth(1)?, bytes as u64)
            }
            _ => return None,
        };
        let guard = match statement.guard {
            Some(Operand::Name(name)) => Some(argument_named(name, results)?),
            Some(_) => return None,
            None => None,
        };
        let is_plain = statement.opcode == "cp" || words.iter().all(|name| is_plain_modifier(name));
        Some(Access {
            is_write: statement.opcode == "st",
            space,
            address,
            offset,
            bytes,
            guard,
            is_plain,
        })
    };
    parse(text).map_or(vec![], |assembly| assembly.statements.iter().filter_map(access).collect())
}

/// Which of the call's arguments an operand such as `$2` is.
pub fn argument_named(name: &str, results: usize) -> Option<usize> {
    operand_number(name)?.checked_sub(results)
}

/// A space that threads share, a cache hint, a vector's length or a type.
fn is_plain_modifier(modifier: &str) -> bool {
    const WORDS: [&str; 11] =
        ["global", "shared", "shared::cta", "weak", "nc", "ca", "cg", "cs", "lu", "wb", "wt"];
    let size = modifier.strip_prefix(['v', 'b', 's', 'u', 'f']);
    WORDS.contains(&modifier)
        || modifier.starts_with("L1::")
        || modifier.starts_with("L2::")
        || size.is_some_and(|digits| digits.parse::<u32>().is_ok())
}

/// The least that the results of asm vary between threads, whatever its operands do.
pub fn variation(text: &str, results: usize) -> Level {
    let Some(Assembly { statements, locals }) = parse(text) else {
        return Level::Divergent;
    };
    let mut written: Vec<&str> = vec![];
    let mut level = Level::Grid;
    for statement in &statements {
        let (operation, parts) = (operation(statement), &statement.modifiers);
        let is_plain_load = statement.opcode == "ld"
            && parts.iter().any(|&part| part == "global" || part.starts_with("shared"))
            && !parts.iter().any(|part| ["volatile", "relaxed", "acquire", "mmio"].contains(part));
        let is_arithmetic =
            matches!(operation.effect, Effect::Pure | Effect::Pinned) && !operation.reads_carry;
        // What a guarded statement does not write must have a value from before.
        let targets = statement.operands.first().map(Operand::names).unwrap_or_default();
        let is_total =
            statement.guard.is_none() || targets.iter().all(|target| written.contains(target));
        if !((is_plain_load || is_arithmetic)
            && is_total
            && is_self_contained(statement, results, &locals))
        {
            return Level::Divergent;
        }
        written.extend(targets);
        let specials = specials(statement).filter_map(special_register);
        // In a cluster, each block has its own rank and its own window of shared memory.
        let is_placed = matches!(statement.opcode, "getctarank" | "mapa" | "cvta");
        let own = [is_plain_load.then_some(Level::Warp), is_placed.then_some(Level::Block)];
        level = specials.chain(own.into_iter().flatten()).fold(level, Level::max);
    }
    if (0..results).all(|index| written.contains(&format!("${index}").as_str())) {
        level
    } else {
        Level::Divergent
    }
}

/// Whether it is one barrier that the whole block must reach. With a second operand, a barrier waits
/// for only that many threads.
pub fn is_block_barrier(text: &str) -> bool {
    only_statement(text)
        .is_some_and(|only| only.mnemonic() == "bar.sync" && only.operands.len() == 1)
}

/// The special register, less its `%`, that it does nothing but copy.
pub fn register_read_by(text: &str) -> Option<&str> {
    let only = only_statement(text).filter(|only| only.opcode == "mov")?;
    let is_word = matches!(only.modifiers[..], ["u32" | "s32" | "b32"]);
    if is_word && only.operands.first()?.names()[..] == ["$0"] {
        specials(&only).next()
    } else {
        None
    }
}

/// Whether it may come by an address other than from its operands and from memory.
pub fn may_make_address(text: &str) -> bool {
    let Some(Assembly { statements, locals }) = parse(text) else { return true };
    let is_symbol =
        |name: &str| name != "_" && !name.starts_with(['$', '%']) && !locals.contains(&name);
    statements.iter().any(|one| {
        operation(one).effect == Effect::Boundary
            || matches!(one.opcode, "cvta" | "mapa" | "alloca" | "stacksave")
            || one.operands.iter().flat_map(Operand::names).any(is_symbol)
    })
}

/// Whatever its constraints say: clang takes asm that is not volatile to touch no memory.
pub fn may_access_memory(text: &str) -> bool {
    text.contains('[') || parse(text).is_none()
}

/// Whether a function can hold it twice: it declares no name outside its own braces, and no memory.
pub fn may_be_repeated(text: &str) -> bool {
    let Ok(statements) = ptx::parse_fragment(text) else { return false };
    let mut depth = 0;
    statements.iter().all(|statement| {
        match statement {
            Statement::Open => depth += 1,
            Statement::Close => depth -= 1,
            Statement::Instruction(_) | Statement::Directive => {}
            Statement::Variable(variable)
                if variable.space.is_some_and(|it| it != Space::Param) =>
            {
                return false;
            }
            _ => return depth > 0,
        }
        true
    })
}

pub fn may_set_carry(text: &str) -> bool {
    match parse(text) {
        Some(assembly) => assembly.statements.iter().any(|one| one.modifiers.contains(&"cc")),
        None => text.contains(".cc"),
    }
}

/// The statement of asm that has just one, which always runs.
pub fn only_statement(text: &str) -> Option<Instruction<'_>> {
    let [only] = parse(text)?.statements.try_into().ok()?;
    only.guard.is_none().then_some(only)
}

/// Ranks classes by which best describes asm that holds several.
fn weight(class: Class) -> u8 {
    match class {
        Class::Copy => 0,
        Class::Identity(_) => 1,
        Class::Integer => 2,
        Class::Multiply | Class::Float | Class::Double => 3,
        Class::Convert | Class::Transcendental => 4,
        Class::Divide => 5,
        _ => 6,
    }
}

/// Fails on labels, on directives other than a scoped `.reg`, on unbalanced scopes, and on a
/// statement or a comment that does not end here.
fn parse(text: &str) -> Option<Assembly<'_>> {
    let (mut assembly, mut depth) = (Assembly::default(), 0_usize);
    for statement in ptx::parse_fragment(text).ok()? {
        match statement {
            Statement::Open => depth += 1,
            Statement::Close => depth -= 1,
            Statement::Variable(register) if register.space.is_none() && depth > 0 => {
                assembly.locals.push(register.name);
            }
            Statement::Instruction(instruction) => {
                // A guard that is not an operand must be one of the asm's own registers.
                let is_foreign =
                    |name| operand_number(name).is_none() && !assembly.locals.contains(&name);
                if instruction.guard.iter().flat_map(Operand::names).any(is_foreign) {
                    return None;
                }
                assembly.statements.push(instruction);
            }
            _ => return None,
        }
    }
    Some(assembly)
}

/// 1 for `$1`.
fn operand_number(name: &str) -> Option<usize> {
    name.strip_prefix('$')?.parse().ok()
}

/// The names in its operands that start with `%`, less that.
fn specials<'a>(statement: &Instruction<'a>) -> impl Iterator<Item = &'a str> {
    statement.operands.iter().flat_map(Operand::names).filter_map(|name| name.strip_prefix('%'))
}

fn operation(statement: &Instruction) -> Operation {
    match specials(statement).next() {
        _ if statement.opcode != "mov" => by_mnemonic(&statement.mnemonic(), ""),
        Some(register) => read_special(register),
        None => Operation::new(Effect::Pure, Class::Copy),
    }
}

fn is_self_contained(statement: &Instruction, results: usize, locals: &[&str]) -> bool {
    let [written, read @ ..] = &statement.operands[..] else { return false };
    let may_write = |name| {
        name == "_" || locals.contains(&name) || operand_number(name).is_some_and(|n| n < results)
    };
    let may_read = |name: &str| {
        locals.contains(&name)
            || operand_number(name).is_some()
            || name.strip_prefix('%').is_some_and(|r| read_special(r).effect == Effect::Pure)
    };
    !read.is_empty()
        && !statement.operands.contains(&Operand::Unread)
        && written.names().into_iter().all(may_write)
        && read.iter().flat_map(Operand::names).all(may_read)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effect(text: &str) -> Effect {
        classify(text, 1, false).effect
    }

    #[test]
    fn understood_arithmetic_is_pure_unless_marked() {
        let unpack = "{.reg .f16 lo,hi;\n mov.b32 {lo,hi},$1; // low half\n cvt.f32.f16 $0,lo;}\n";
        for text in ["mov.u32 $0, %laneid;", "shr.b32 $0, $1, /* bits */ 0x1f;", unpack] {
            assert_eq!(effect(text), Effect::Pure, "{text}");
            assert_eq!(classify(text, 1, true).effect, Effect::Barrier, "{text}");
        }
    }

    #[test]
    fn hidden_state_makes_a_barrier() {
        for text in [
            "",
            "mov.u32 $0, %clock;",
            "add.u32 $0, %warpid, 1;",
            "add.u32 $1, $1, 1; mov.u32 $0, $1;",
            "mov.u32 $0, declared_elsewhere;",
            "ld.global.u32 $0, [$1];",
            "shfl.sync.down.b32 $0, $1, 1, 31, -1;",
        ] {
            assert_eq!(effect(text), Effect::Barrier, "{text}");
        }
    }

    #[test]
    fn one_plain_access_is_a_load_or_a_store() {
        let effect = |text| as_access(text, 1).map(|operation| operation.effect);
        let hinted = "@$3 ld.global.L1::evict_last.L2::cache_hint.b32 { $0 }, [ $1 + 0 ], $2;";
        let masked = "mov.u32 $0, 0x0;\n\t@$2 ld.global.cg.b32 { $0 }, [ $1 + 0 ];";
        assert_eq!([hinted, masked].map(effect), [Some(Effect::Load(Space::Global)); 2]);
        assert_eq!(effect("@$2 st.shared.b32 [ $0 + 0 ], $1;"), Some(Effect::Store(Space::Shared)));
        assert_eq!(effect("st.v2.f32 [$0], {$1, $2};"), Some(Effect::Store(Space::Generic)));
        let policy = "mov.u64 $0, 0x0; createpolicy.fractional.L2::evict_last.b64 $0, 1.0;";
        assert_eq!(effect(policy), Some(Effect::Pinned));
        for text in [
            "ld.volatile.global.b32 $0, [$1];",
            "ld.global.relaxed.gpu.b32 $0, [$1];",
            "ld.acquire.sys.b32 $0, [$1];",
            "st.release.gpu.global.b32 [$0], $1;",
            "ld.global.cv.b32 $0, [$1];",
            "ld.mmio.relaxed.sys.global.b32 $0, [$1];",
            "st.async.weak.shared::cluster.b32 [$0], $1, [$2];",
            "ld.param.b32 $0, [$1];",
            "ld.global.b32 $1, [$1];",
            "ld.global.b32 $0, [table];",
            "mov.u32 $0, %clock; ld.global.b32 $0, [$1];",
            "st.global.b32 [$1], $2; ld.global.b32 $0, [$1];",
            "ld.global.b32 $0, [$1]; fence.sc.gpu;",
        ] {
            assert_eq!(effect(text), None, "{text}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_a_boundary() {
        for text in [
            "{ add.u32 $0, $1, 1;",
            "}",
            ".reg .pred p;",
            "WAIT: add.u32 $0, $1, 1;",
            "@$1 bra DONE;",
            "@elsewhere add.u32 $0, $1, 1;",
            "frobnicate $0;",
            "add.u32 $0, $1,",
            "add.u32 $0, $1, 1; /* until a later asm",
        ] {
            assert_eq!(effect(text), Effect::Boundary, "{text}");
        }
    }

    #[test]
    fn the_carry_is_read_only_where_it_comes_from_outside() {
        let carry = |text| {
            let operation = classify(text, 2, false);
            (operation.effect, operation.reads_carry, operation.writes_carry)
        };
        assert_eq!(carry("addc.u32 $0, $2, 0;"), (Effect::Pinned, true, false));
        let whole = "{ mad.lo.cc.u32 $0, $2, $3, $4; madc.hi.u32 $1, $2, $3, 0; }";
        assert_eq!(carry(whole), (Effect::Pinned, false, true));
    }
}
