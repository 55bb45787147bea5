//! Logic, shifts, and operations on fields of bits.

use super::Decoded;
use super::instruction::{Decoder, compute};
use super::types::{B32, Integer, low_bits};

const NOT_FOUND: u64 = 0xffff_ffff;

impl Decoder<'_, '_, '_, '_> {
    pub fn bitwise(&mut self) -> Decoded {
        let kind = self.take_integer()?;
        let (bits, mask) = (kind.bits, low_bits(kind.bits));
        match self.instruction.opcode {
            "and" => self.map(kind, |[a, b]| a & b),
            "or" => self.map(kind, |[a, b]| a | b),
            "xor" => self.map(kind, |[a, b]| a ^ b),
            "not" => self.map(kind, |[a]| !a),
            "cnot" => self.map(kind, move |[a]| (a & mask == 0).into()),
            "lop3" => self.map(kind, |[a, b, c, table]| {
                let term =
                    |row: u64, value: u64, bit: u64| if row & bit != 0 { value } else { !value };
                let rows = (0..8).filter(|row| table >> row & 1 == 1);
                rows.fold(0, |sum, row| sum | term(row, a, 4) & term(row, b, 2) & term(row, c, 1))
            }),
            "shl" => self.map(kind, |[a, b]| a.checked_shl(b as u32).unwrap_or(0)),
            "shr" if kind.is_signed => {
                self.map(kind, move |[a, b]| (kind.extend(a) as i64 >> (b as u32).min(63)) as u64)
            }
            "shr" => self.map(kind, move |[a, b]| (a & mask).checked_shr(b as u32).unwrap_or(0)),
            "shf" => {
                let (is_left, amount) =
                    (self.one_of(&["l", "r"]).ok_or(None)? == "l", self.amount()?);
                self.map(kind, move |[a, b, c]| {
                    let both = b << 32 | a & mask;
                    if is_left { both << amount(c) >> 32 } else { both >> amount(c) }
                })
            }
            "popc" => self.map(kind, move |[a]| (a & mask).count_ones().into()),
            "clz" => self.map(kind, move |[a]| ((a & mask).leading_zeros() - (64 - bits)).into()),
            "brev" => self.map(kind, move |[a]| a.reverse_bits() >> (64 - bits)),
            "bfind" => {
                let is_shift = self.flag("shiftamt");
                self.map(kind, move |[a]| {
                    let value = if kind.read(a) < 0 { !a } else { a } & mask;
                    let top = value.checked_ilog2();
                    top.map_or(NOT_FOUND, |top| if is_shift { bits - 1 - top } else { top }.into())
                })
            }
            "fns" => self
                .map(kind, |[set, base, offset]| nth_set(set as u32, base as u32, offset as i32)),
            "bfe" => self.map(kind, move |[a, start, length]| {
                let (start, length) = (start as u8, u32::from(length as u8));
                let shifted = (kind.read(a) >> start.min(127)) as u64;
                if length == 0 {
                    0
                } else {
                    Integer { bits: length.min(64), ..kind }.extend(shifted)
                }
            }),
            "bfi" => self.map(kind, |[a, b, start, length]| {
                let place = |value: u64| value.checked_shl((start as u8).into()).unwrap_or(0);
                let field = place(low_bits((length as u8).into()));
                place(a) & field | b & !field
            }),
            "bmsk" => {
                let amount = self.amount()?;
                self.map(kind, move |[start, length]| low_bits(amount(length)) << amount(start))
            }
            "szext" => {
                let amount = self.amount()?;
                self.map(kind, move |[a, b]| match amount(b) {
                    0 => 0,
                    bits => Integer { bits, ..kind }.extend(a),
                })
            }
            _ => self.permutation(),
        }
    }

    /// How `.wrap` or `.clamp` reads a count of bits.
    fn amount(&mut self) -> Decoded<fn(u64) -> u32> {
        Ok(match self.one_of(&["wrap", "clamp"]).ok_or(None)? {
            "wrap" => |count| count as u32 % 32,
            _ => |count| (count as u32).min(32),
        })
    }

    fn permutation(&mut self) -> Decoded {
        // Each mode is four of the general form's selectors.
        let mode: Option<[u64; 4]> = self.take(|name| match name {
            "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
            "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
            "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
            "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
            "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
            "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
            _ => None,
        });
        let (result, sources) = self.signature([B32; 3])?;
        Ok(compute(result, sources, move |[a, b, c]| {
            let bytes = (b << 32 | a & 0xffff_ffff).to_le_bytes();
            let selectors = mode.map_or(c, |mode| mode[c as usize % 4]);
            let byte = |index: usize| {
                let selector = selectors as usize >> (4 * index);
                let byte = bytes[selector % 8];
                if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
            };
            u32::from_le_bytes(std::array::from_fn(byte)).into()
        }))
    }
}

/// The place of the `offset`th set bit from `base` on, upwards or downwards.
fn nth_set(set: u32, base: u32, offset: i32) -> u64 {
    let is_set = |place: &u32| set >> place & 1 == 1;
    let skipped = (offset.unsigned_abs() as usize).saturating_sub(1);
    let found = match offset {
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.map_or(NOT_FOUND, u64::from)
}
