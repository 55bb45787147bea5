//! What a specialised version of a kernel assumes of its launch, and how the option `assume` spells that.
//!
//! `arg2=100,arg3=16n,block.x=256/arg2=50` is two guards, the first of three facts.

use std::fmt;
use std::str::FromStr;

use super::value::Value;

const AXES: [&str; 3] = ["x", "y", "z"];

/// A number that is the same for a whole launch. It is signed, in its own width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    Argument(usize),
    /// Some bytes of a structure that is passed by value.
    Field {
        argument: usize,
        offset: u32,
        bytes: u8,
    },
    /// Along an axis.
    Block(usize),
    Grid(usize),
    /// The bytes of dynamic shared memory.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Equals(i64),
    AtMost(i64),
    PowerOfTwo,
    /// Of a power of two. For a pointer that is its alignment.
    MultipleOf(u32),
    AtLeast(i64),
    /// Of a pointer: so many bytes from there on overlap none that the guard calls written.
    Read(u64),
    Written(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fact {
    pub quantity: Quantity,
    pub claim: Claim,
}

/// The facts of one version, which must all hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guard(pub Vec<Fact>);

/// Those of a kernel's versions, in the order in which they are tested.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Guards(pub Vec<Guard>);

/// The mean trips of each of a kernel's loops, in the order of their headers. One that never ran has 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoopTrips(pub Vec<u32>);

impl Claim {
    /// One about arrays takes other pointers to refute.
    pub fn holds_of(self, number: i64) -> bool {
        match self {
            Claim::Equals(value) => number == value,
            Claim::AtMost(greatest) => number <= greatest,
            Claim::PowerOfTwo => number > 0 && number.count_ones() == 1,
            Claim::MultipleOf(factor) => number % i64::from(factor) == 0,
            Claim::AtLeast(least) => number >= least,
            Claim::Read(_) | Claim::Written(_) => true,
        }
    }
}

impl Guard {
    pub fn claims_of(&self, quantity: Quantity) -> Vec<Claim> {
        self.0.iter().filter(|fact| fact.quantity == quantity).map(|fact| fact.claim).collect()
    }

    /// Each array that is read with each other that is written, as a pointer and its bytes.
    pub fn pairs_apart(&self) -> impl Iterator<Item = [(Quantity, u64); 2]> {
        let pairs = self.0.iter().flat_map(|a| self.0.iter().map(move |b| (a, b)));
        pairs.filter_map(|(a, b)| match (a.claim, b.claim) {
            (Claim::Read(read), Claim::Written(written)) if a.quantity != b.quantity => {
                Some([(a.quantity, read), (b.quantity, written)])
            }
            _ => None,
        })
    }

    /// Without the facts that a value implies, and those on arrays that nothing is compared with.
    pub fn tested(&self) -> Guard {
        let has_value =
            |quantity| self.claims_of(quantity).iter().any(|it| matches!(it, Claim::Equals(_)));
        let is_needed = |fact: &&Fact| match fact.claim {
            Claim::Equals(_) => true,
            Claim::Read(_) | Claim::Written(_) => self.pairs_apart().next().is_some(),
            _ => !has_value(fact.quantity),
        };
        Guard(self.0.iter().filter(is_needed).copied().collect())
    }
}

fn write_list(out: &mut fmt::Formatter, all: &[impl fmt::Display], between: &str) -> fmt::Result {
    out.write_str(&all.iter().map(ToString::to_string).collect::<Vec<_>>().join(between))
}

fn parse_list<T: FromStr>(text: &str, between: char) -> Result<Vec<T>, ()> {
    text.split(between).map(number).collect()
}

fn number<T: FromStr>(text: &str) -> Result<T, ()> {
    text.parse().map_err(drop)
}

impl fmt::Display for Quantity {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Quantity::Argument(index) => write!(out, "arg{index}"),
            Quantity::Field { argument, offset, bytes } => {
                write!(out, "arg{argument}+{offset}:{bytes}")
            }
            Quantity::Block(axis) => write!(out, "block.{}", AXES[axis]),
            Quantity::Grid(axis) => write!(out, "grid.{}", AXES[axis]),
            Quantity::Shared => out.write_str("shared"),
        }
    }
}

impl FromStr for Quantity {
    type Err = ();

    fn from_str(text: &str) -> Result<Quantity, ()> {
        let axis = |name| AXES.iter().position(|&axis| axis == name).ok_or(());
        match (text.split_once('.'), text.strip_prefix("arg")) {
            _ if text == "shared" => Ok(Quantity::Shared),
            (Some(("block", name)), _) => axis(name).map(Quantity::Block),
            (Some(("grid", name)), _) => axis(name).map(Quantity::Grid),
            (None, Some(rest)) => match rest.split_once('+') {
                None => number(rest).map(Quantity::Argument),
                Some((argument, field)) => {
                    let (offset, bytes) = field.split_once(':').ok_or(())?;
                    let (argument, offset) = (number(argument)?, number(offset)?);
                    let bytes = number(bytes).ok().filter(|it| [1, 2, 4, 8].contains(it));
                    Ok(Quantity::Field { argument, offset, bytes: bytes.ok_or(())? })
                }
            },
            _ => Err(()),
        }
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.quantity.fmt(out)?;
        match self.claim {
            Claim::Equals(value) => write!(out, "={value}"),
            Claim::AtMost(greatest) => write!(out, "<={greatest}"),
            Claim::PowerOfTwo => write!(out, "=2^n"),
            Claim::MultipleOf(factor) => write!(out, "={factor}n"),
            Claim::AtLeast(least) => write!(out, ">={least}"),
            Claim::Read(bytes) => write!(out, "=read:{bytes}"),
            Claim::Written(bytes) => write!(out, "=written:{bytes}"),
        }
    }
}

impl FromStr for Fact {
    type Err = ();

    fn from_str(text: &str) -> Result<Fact, ()> {
        let (left, right) = text.split_once('=').ok_or(())?;
        let (name, claim) = match (left.strip_suffix('<'), left.strip_suffix('>')) {
            (Some(name), _) => (name, Claim::AtMost(number(right)?)),
            (_, Some(name)) => (name, Claim::AtLeast(number(right)?)),
            _ if right == "2^n" => (left, Claim::PowerOfTwo),
            _ => match (right.split_once(':'), right.strip_suffix('n')) {
                (Some(("read", bytes)), _) => (left, Claim::Read(number(bytes)?)),
                (Some(("written", bytes)), _) => (left, Claim::Written(number(bytes)?)),
                (_, Some(factor)) => match number::<u32>(factor)? {
                    factor if factor.is_power_of_two() => (left, Claim::MultipleOf(factor)),
                    _ => return Err(()),
                },
                _ => (left, Claim::Equals(number(right)?)),
            },
        };
        Ok(Fact { quantity: name.parse()?, claim })
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_list(out, &self.0, ",")
    }
}

impl FromStr for Guard {
    type Err = ();

    fn from_str(text: &str) -> Result<Guard, ()> {
        parse_list(text, ',').map(Guard)
    }
}

impl fmt::Display for Guards {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_list(out, &self.0, "/")
    }
}

impl FromStr for Guards {
    type Err = ();

    fn from_str(text: &str) -> Result<Guards, ()> {
        parse_list(text, '/').map(Guards)
    }
}

impl Value for Guards {
    fn values() -> String {
        "FACT,...[/FACT,...]".into()
    }

    fn parse(text: &str) -> Option<Guards> {
        text.parse().ok()
    }

    fn show(&self) -> String {
        self.to_string()
    }

    fn expected() -> String {
        "facts such as arg2=100,arg3=16n,arg4=2^n,arg0+8:4>=1,block.x<=256".into()
    }
}

impl fmt::Display for LoopTrips {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write_list(out, &self.0, ",")
    }
}

impl Value for LoopTrips {
    fn values() -> String {
        "N,...".into()
    }

    fn parse(text: &str) -> Option<LoopTrips> {
        parse_list(text, ',').map(LoopTrips).ok()
    }

    fn show(&self) -> String {
        self.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_fact_is_read_as_it_is_written() {
        let text = "arg2=-100,arg3=16n,arg4=2^n,arg0+8:4>=1/block.x<=256,grid.z=1,shared=0/arg0=read:8,arg1=written:4";
        assert_eq!(Guards::parse(text).unwrap().show(), text);
        for wrong in ["", "arg2", "arg2=3n", "arg=1", "block.w=1", "arg0+8:3=1", "arg1=1,"] {
            assert_eq!(Guards::parse(wrong), None, "{wrong}");
        }
    }
}
