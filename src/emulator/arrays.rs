//! Global memory: the arrays of a launch file, and their way from and to NumPy's files.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, WriterBuilder};

use super::float::{self, Format, Rounding};
use crate::options::launch::{self, Contents, Fill, Number, Type, Value};
use crate::options::limits::ARRAY_BYTES;

/// An allocation, or one of the module's variables.
#[derive(Default)]
pub struct Array {
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_constant: bool,
    /// It starts as zeros, but a GPU would have anything there.
    pub is_unwritten: bool,
}

/// The contents of an array or a variable, to be compared with another run's.
#[derive(PartialEq)]
pub struct Memory {
    pub name: String,
    pub bytes: Vec<u8>,
    /// None for anything but numbers.
    pub element: Option<Type>,
}

impl Memory {
    /// What an array starts with, but for the addresses in a value.
    pub fn initial(name: &str, array: &launch::Array, seed: u64) -> Result<Memory, String> {
        let (bytes, layout) = make(name, array, seed)?;
        Ok(Memory { name: name.into(), bytes, element: layout.element })
    }
}

/// How an array's bytes are saved.
pub struct Layout {
    dtype: DType,
    shape: Vec<u64>,
    bytes: usize,
    pub element: Option<Type>,
}

pub fn zeros(bytes: u64) -> Result<Vec<u8>, String> {
    if bytes > ARRAY_BYTES {
        return Err(format!("it is larger than the emulator's limit of {} GiB", ARRAY_BYTES >> 30));
    }
    Ok(vec![0; bytes as usize])
}

/// What an array starts with. For a value, the bytes are only as long as they will be.
pub fn make(name: &str, array: &launch::Array, seed: u64) -> Result<(Vec<u8>, Layout), String> {
    match array.contents {
        Contents::File(ref path, element) => {
            let (bytes, layout) =
                read_npy(path).map_err(|error| format!("file: {}: {error}", path.display()))?;
            Ok((bytes, Layout { element: element.or(layout.element), ..layout }))
        }
        Contents::Value(ref value) => {
            let bytes = encode(value, &|_| 0);
            let layout = Layout { element: None, ..Layout::flat(Type::U8, bytes.len()) };
            Ok((bytes, layout))
        }
        Contents::Made { element, length, fill } => {
            let size = length.saturating_mul(element.bytes() as u64);
            let mut bytes = zeros(size).map_err(|problem| format!("length: {problem}"))?;
            if let Fill::Random(low, high) = fill {
                randomise(&mut bytes, element, (low, high), seed ^ hash(name));
            }
            Ok((bytes, Layout::flat(element, length as usize)))
        }
    }
}

fn read_npy(path: &Path) -> io::Result<(Vec<u8>, Layout)> {
    let invalid = |problem: &str| io::Error::other(problem);
    let mut file = File::open(path)?;
    let header = NpyHeader::from_reader(&mut file)
        .map_err(|error| invalid(&format!("this is not a file of numpy.save: {error}")))?;
    let (dtype, shape) = (header.dtype(), header.shape().to_vec());
    let element = dtype.num_bytes().filter(|_| !dtype.uses_pickled_array());
    let element = element.ok_or_else(|| invalid("it holds Python objects"))?;
    if matches!(&dtype, DType::Plain(plain) if plain.endianness() == Endianness::Big) {
        return Err(invalid("it is big-endian, and a GPU is not"));
    }
    if header.order() == npyz::Order::Fortran && shape.iter().filter(|&&size| size > 1).count() > 1
    {
        return Err(invalid("it is in Fortran's order; save numpy.ascontiguousarray of it"));
    }
    let size = shape.iter().fold(element as u64, |size, &length| size.saturating_mul(length));
    let mut bytes = zeros(size).map_err(|problem| invalid(&problem))?;
    file.read_exact(&mut bytes).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it is shorter than its header says"),
        _ => error,
    })?;
    let element = Type::ALL.into_iter().find(|&element| Layout::flat(element, 0).dtype == dtype);
    Ok((bytes, Layout { dtype, shape, bytes: size as usize, element }))
}

impl Layout {
    fn flat(element: Type, length: usize) -> Layout {
        let letter = match (element, element.integers()) {
            (Type::Bf16, _) => 'u',
            (_, Some(all)) if all.start < 0 => 'i',
            (_, Some(_)) => 'u',
            (_, None) => 'f',
        };
        let order = if element.bytes() == 1 { '|' } else { '<' };
        let name = format!("{order}{letter}{}", element.bytes());
        let dtype = DType::Plain(name.parse().expect("NumPy has the type"));
        let (shape, bytes) = (vec![length as u64], length * element.bytes());
        Layout { dtype, shape, bytes, element: Some(element) }
    }

    /// The contents of a `.npy` file.
    pub fn save<'a>(&self, array: &'a Array) -> io::Result<impl Read + use<'a>> {
        let options = npyz::WriteOptions::new_header_only().dtype(self.dtype.clone());
        let header = options.shape(&self.shape).writer(vec![]).write_header_only()?;
        Ok(io::Cursor::new(header).chain(&array.bytes[..self.bytes]))
    }
}

fn format_of(element: Type) -> Format {
    match element {
        Type::F16 => float::F16,
        Type::Bf16 => float::BF16,
        Type::F32 => float::F32,
        _ => float::F64,
    }
}

/// The elements of an array. Large integers are rounded.
pub fn numbers(bytes: &[u8], element: Type) -> impl Iterator<Item = f64> {
    bytes.chunks_exact(element.bytes()).map(move |bytes| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match element.integers() {
            Some(all) if i128::from(bits) < all.end => bits as f64,
            Some(all) => (i128::from(bits) - (all.end - all.start)) as f64,
            None => format_of(element).decode(bits),
        }
    })
}

/// A value's bytes, with C's padding.
pub fn encode(value: &Value, address_of: &dyn Fn(&str) -> u64) -> Vec<u8> {
    match value {
        Value::Number(element, number) => {
            let bits = match *number {
                Number::Integer(integer) => integer as u64,
                Number::Float(float) => format_of(*element).encode(float, Rounding::Nearest),
            };
            bits.to_le_bytes()[..element.bytes()].to_vec()
        }
        Value::Untyped(_) => unreachable!("an argument gets its parameter's type first"),
        Value::Address { array, offset } => {
            address_of(array).wrapping_add_signed(*offset).to_le_bytes().to_vec()
        }
        Value::Struct { members, align } => {
            let mut bytes = vec![];
            for member in members {
                bytes.resize(bytes.len().next_multiple_of(member.align()), 0);
                bytes.extend(encode(member, address_of));
            }
            bytes.resize(bytes.len().next_multiple_of(*align), 0);
            bytes
        }
    }
}

/// The hash and the generator are part of the launch file's format, so no library may change them.
struct SplitMix(u64);

impl SplitMix {
    /// Steele, Lea and Flood's generator.
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}

fn hash(name: &str) -> u64 {
    name.bytes().fold(0, |hash, byte| SplitMix(hash ^ u64::from(byte)).next())
}

fn randomise(bytes: &mut [u8], element: Type, range: (Number, Number), seed: u64) {
    let mut generator = SplitMix(seed);
    for place in bytes.chunks_exact_mut(element.bytes()) {
        let random = generator.next();
        let bits = match range {
            (Number::Integer(low), Number::Integer(high)) => {
                (low + ((u128::from(random) * (high - low) as u128) >> 64) as i128) as u64
            }
            (Number::Float(low), Number::Float(high)) => {
                let share = (random >> 11) as f64 / (1_u64 << 53) as f64;
                format_of(element).encode(low + share * (high - low), Rounding::Down)
            }
            _ => unreachable!("both bounds are of the array's type"),
        };
        place.copy_from_slice(&bits.to_le_bytes()[..place.len()]);
    }
}
