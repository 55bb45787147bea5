//! Reads inline assembly far enough to say what it does.
//!
//! Asm is relaxed only if all of it is understood: every statement is known arithmetic, reads only
//! operands, numbers, fixed special registers and its own scoped registers, and writes only its
//! results and those registers.

use super::effects::{by_mnemonic, read_special};
use super::{Class, Effect, Operation};
use crate::divergence::{Level, special_register};

struct Statement<'a> {
    is_guarded: bool,
    mnemonic: &'a str,
    operands: &'a str,
}

/// The statements of a piece of asm, and the registers that it declares.
#[derive(Default)]
struct Assembly<'a> {
    statements: Vec<Statement<'a>>,
    locals: Vec<&'a str>,
}

/// The operation of asm whose first `results` operands are outputs.
pub fn classify(text: &str, results: usize, is_ordered: bool) -> Operation {
    let text = strip_comments(text);
    let Some(assembly) = text.as_deref().and_then(parse) else { return Operation::UNKNOWN };
    let mut whole = Operation::new(Effect::Pure, Class::Copy);
    let mut is_understood = !is_ordered && !assembly.statements.is_empty();
    for statement in &assembly.statements {
        let part = statement.operation();
        if part.effect == Effect::Boundary {
            return part;
        }
        is_understood &= matches!(part.effect, Effect::Pure | Effect::Pinned)
            && statement.is_self_contained(results, &assembly.locals);
        // A guarded write may not happen, so the old carry may come through.
        whole.reads_carry |=
            (part.reads_carry || part.writes_carry && statement.is_guarded) && !whole.writes_carry;
        whole.writes_carry |= part.writes_carry;
        whole.may_fuse |= part.may_fuse;
        if part.effect == Effect::Pinned || statement.is_guarded {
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

/// The least that the results of asm vary between threads, whatever its operands do.
pub fn variation(text: &str, results: usize) -> Level {
    let text = strip_comments(text);
    let Some(Assembly { statements, locals }) = text.as_deref().and_then(parse) else {
        return Level::Divergent;
    };
    let mut written: Vec<&str> = vec![];
    let mut level = Level::Grid;
    for statement in &statements {
        let (operation, parts) =
            (statement.operation(), statement.mnemonic.split('.').collect::<Vec<_>>());
        let is_plain_load = parts[0] == "ld"
            && parts.iter().any(|&part| part == "global" || part.starts_with("shared"))
            && !parts.iter().any(|part| ["volatile", "relaxed", "acquire", "mmio"].contains(part));
        let is_arithmetic =
            matches!(operation.effect, Effect::Pure | Effect::Pinned) && !operation.reads_carry;
        // What a guarded statement does not write must have a value from before.
        let targets = statement.sides().into_iter().flat_map(|(written, _)| words(written));
        let is_total =
            !statement.is_guarded || targets.clone().all(|target| written.contains(&target));
        if !((is_plain_load || is_arithmetic)
            && is_total
            && statement.is_self_contained(results, &locals))
        {
            return Level::Divergent;
        }
        written.extend(targets);
        let specials =
            words(statement.operands).filter_map(|word| special_register(word.strip_prefix('%')?));
        level = specials.chain(is_plain_load.then_some(Level::Warp)).fold(level, Level::max);
    }
    if (0..results).all(|index| written.contains(&format!("${index}").as_str())) {
        level
    } else {
        Level::Divergent
    }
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

/// Fails on a comment that does not end here, and so hides some of the code that follows.
fn strip_comments(mut text: &str) -> Option<String> {
    let mut code = String::new();
    while let Some(slash) = text.find('/') {
        let (before, rest) = text.split_at(slash);
        code += before;
        let end = match rest.as_bytes().get(1) {
            Some(b'/') => "\n",
            Some(b'*') => "*/",
            _ => {
                code.push('/');
                text = &rest[1..];
                continue;
            }
        };
        code.push(' ');
        text = rest[2..].split_once(end).map(|(_, after)| after).or((end == "\n").then_some(""))?;
    }
    Some(code + text)
}

/// Fails on labels, on directives other than a scoped `.reg`, on unbalanced scopes, and on a
/// statement that does not end here.
fn parse(text: &str) -> Option<Assembly<'_>> {
    let mut assembly = Assembly::default();
    let mut depth = 0_usize;
    let is_between = |c: char| c.is_whitespace() || "{}".contains(c);
    if !text.rsplit(';').next()?.chars().all(is_between) {
        return None;
    }
    for piece in text.split(';') {
        let statement = piece.trim_start_matches(is_between);
        for brace in piece[..piece.len() - statement.len()].chars() {
            depth =
                depth.checked_add_signed(isize::from(brace == '{') - isize::from(brace == '}'))?;
        }
        let (mut mnemonic, mut operands) = split_word(statement);
        let is_guarded = mnemonic.starts_with('@');
        if is_guarded {
            (mnemonic, operands) = split_word(operands);
        }
        if mnemonic.starts_with(".reg") && depth > 0 {
            assembly.locals.extend(words(operands).filter(|word| !word.starts_with('.')));
        } else if mnemonic.starts_with('.') || mnemonic.replace("::", "").contains(':') {
            return None;
        } else if !mnemonic.is_empty() {
            assembly.statements.push(Statement { is_guarded, mnemonic, operands });
            // A guard that is not an operand must be one of the asm's own registers.
            let guard = words(statement).next().filter(|_| is_guarded);
            if guard.is_some_and(|name| !name.starts_with('$') && !assembly.locals.contains(&name))
            {
                return None;
            }
        }
    }
    (depth == 0).then_some(assembly)
}

fn split_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// The names, operands and numbers in a piece of text.
fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_alphanumeric() && !"$%_.".contains(c)).filter(|w| !w.is_empty())
}

impl Statement<'_> {
    fn operation(&self) -> Operation {
        let special = words(self.operands).find_map(|word| word.strip_prefix('%'));
        match special {
            _ if !self.mnemonic.starts_with("mov.") => by_mnemonic(self.mnemonic, ""),
            Some(register) => read_special(register),
            None => Operation::new(Effect::Pure, Class::Copy),
        }
    }

    /// The operand that is written, and those that are read.
    fn sides(&self) -> Option<(&str, &str)> {
        let operands = self.operands.trim_start();
        operands.split_once(if operands.starts_with('{') { '}' } else { ',' })
    }

    fn is_self_contained(&self, results: usize, locals: &[&str]) -> bool {
        let Some((written, read)) = self.sides() else { return false };
        let operand = |word: &str| word.strip_prefix('$')?.parse::<usize>().ok();
        words(written).all(|word| {
            word == "_" || locals.contains(&word) || operand(word).is_some_and(|n| n < results)
        }) && words(read).all(|word| {
            locals.contains(&word)
                || operand(word).is_some()
                || word.starts_with(|c: char| c.is_ascii_digit())
                || word.strip_prefix('%').is_some_and(|r| read_special(r).effect == Effect::Pure)
        })
    }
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
