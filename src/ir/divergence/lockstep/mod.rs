//! Holds the analysis against random programs that are really run. ADCE's test runs them too.
//!
//! The interpreter shares nothing with the analysis but the IR's data types. `HEDDLE_PROGRAMS` sets
//! how many programs there are.

pub mod generate;
pub mod interpret;

use super::{Analysis, Assumptions};
use crate::gpu::{BlockShape, Level};
use crate::ir::{Type, Value};
use interpret::{Thread, wrap};

pub const SHAPES: [[u32; 3]; 6] =
    [[32, 1, 1], [64, 1, 1], [40, 1, 1], [16, 4, 1], [32, 2, 1], [5, 3, 3]];

pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("HEDDLE_PROGRAMS").map_or(5000, |count| count.parse().unwrap())
}

#[test]
fn no_level_or_stride_is_ever_contradicted() {
    let mut claims = [0_u64; 4];
    for seed in seeds() {
        let (program, shape) = (generate::program(seed), SHAPES[seed as usize % SHAPES.len()]);
        let is_declared = seed / 6 % 2 == 0;
        let assumptions = Assumptions {
            block_shape: is_declared.then_some(BlockShape(shape)),
            is_race_free: false,
        };
        let analysis = Analysis::alone(&program.function, assumptions);
        let strides: Vec<Option<i64>> =
            program.function.values.indices().map(|value| analysis.lane_stride(value)).collect();
        let mut observe = |value: Value, results: &[(Thread, i64)]| {
            let (level, stride) = (analysis.level(value), strides[value.index()]);
            for pair in results.windows(2) {
                let ((a, x), (b, y)) = (pair[0], pair[1]);
                let same_warp = a.block == b.block && a.index / 32 == b.index / 32;
                let must_agree = match level {
                    Level::Grid => true,
                    Level::Block => a.block == b.block,
                    Level::Warp => same_warp,
                    Level::Divergent => false,
                };
                assert!(!must_agree || x == y, "seed {seed}: {value:?} is not {level}");
                let in_scope =
                    same_warp && (is_declared || a.index / shape[0] == b.index / shape[0]);
                if let Some(stride) = stride.filter(|_| in_scope && level == Level::Divergent) {
                    let bits = if let Type::Integer(bits) = program.function[value].ty {
                        bits
                    } else {
                        64
                    };
                    let expected = x.wrapping_add(stride.wrapping_mul((b.index - a.index).into()));
                    assert_eq!(
                        wrap(expected, bits),
                        y,
                        "seed {seed}: {value:?} has no stride {stride}"
                    );
                }
            }
            claims[level as usize] += u64::from(stride.is_some());
        };
        interpret::run(&program, shape, seed, None, &mut observe);
    }
    assert!(claims.iter().all(|&count| count > seeds().end), "too few claims to test: {claims:?}");
}
