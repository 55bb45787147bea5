//! Mends the initial values that the printer gets wrong.
//!
//! It leaves out the padding of vectors and of odd integers, gives a byte to each lane of under
//! 8 bits, and prints a lone `half` or `bfloat` as a `double`. Plain bytes it prints well.

use crate::passes::Data;

pub fn run(data: &mut dyn Data) -> bool {
    let mut changed = false;
    for (index, (name, variable)) in data.variables().into_iter().enumerate() {
        if variable.holds_cut_address {
            let remedy = "keep it in a pointer or in 64 bits";
            data.diagnose(&format!("heddle: '{name}' starts with an address in a narrow integer, which LLVM 22 prints over the next field; {remedy}"), false);
        } else if variable.has_padded_part || variable.is_narrow_float {
            log::debug!("spelling out the initial value of {name}");
            data.spell_out(index);
            changed = true;
        }
    }
    changed
}
