//! Holds a launch's arrays to the pointers in its kernel's C++ signature. PTX has no such types.

use crate::llvm;
use crate::options::launch::{Launch, Type, Value};

/// Narrower arrays often stand for other things: bytes for anything, and `u16` for `bf16`.
fn words(element: Type) -> Option<&'static str> {
    match element {
        Type::I32 | Type::U32 => Some("32-bit integers"),
        Type::I64 | Type::U64 => Some("64-bit integers"),
        Type::F32 => Some("32-bit floats"),
        Type::F64 => Some("64-bit floats"),
        _ => None,
    }
}

/// Of a parameter as LLVM demangles it, such as `float const*`.
fn pointee(parameter: &str) -> Option<Type> {
    let (name, _) = parameter.split_once('*').filter(|(_, rest)| !rest.contains('*'))?;
    let is_qualifier = |word: &&str| ["const", "volatile", "unsigned"].contains(word);
    match Vec::from_iter(name.split(' ').filter(|word| !is_qualifier(word)))[..] {
        ["int"] => Some(Type::I32),
        ["long"] | ["long", "long"] => Some(Type::I64),
        ["float"] => Some(Type::F32),
        ["double"] => Some(Type::F64),
        _ => None,
    }
}

/// The last first.
fn parameters(signature: &str) -> Vec<&str> {
    let Some(text) = signature.strip_suffix(')') else { return vec![] };
    let (mut found, mut end, mut depth) = (vec![], text.len(), 0);
    for (at, character) in text.char_indices().rev() {
        if depth == 0 && matches!(character, ',' | '(') {
            found.push(text[at + 1..end].trim());
            end = at;
        }
        match character {
            '(' if depth == 0 => break,
            ')' | '>' => depth += 1,
            '(' | '<' => depth -= 1,
            _ => {}
        }
    }
    found
}

/// Each starts with the name of the launch's field.
pub fn mismatches(launch: &Launch, element_of: impl Fn(&str) -> Option<Type>) -> Vec<String> {
    let signature = llvm::demangled(&launch.kernel);
    let parameters = parameters(&signature);
    if parameters.len() != launch.arguments.len() {
        return vec![];
    }
    let mut problems = vec![];
    for (index, (argument, parameter)) in
        launch.arguments.iter().zip(parameters.into_iter().rev()).enumerate()
    {
        if let Value::Address { array, .. } = argument
            && let Some(given) = element_of(array).and_then(words)
            && pointee(parameter).and_then(words).is_some_and(|wanted| wanted != given)
        {
            problems.push(format!(
                "arguments[{index}]: this array holds {given}, and the parameter is `{parameter}`"
            ));
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pointers_to_plain_numbers_have_a_pointee() {
        let signature = "void (anonymous namespace)::k<int, 2>(float const*, P<int*, 2>, \
            unsigned long long volatile*, void (*)(int, int), double**, long double*)";
        let found = Vec::from_iter(parameters(signature).into_iter().rev().map(pointee));
        assert_eq!(found, [Some(Type::F32), None, Some(Type::I64), None, None, None]);
    }
}
