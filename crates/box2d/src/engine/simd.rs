//! Chooses the lanes that a job runs in.

#[cfg(target_arch = "x86_64")]
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8};

use super::lanes::Lanes;
#[cfg(target_arch = "x86_64")]
use super::twin::Twin;

/// How many lanes a job usually gets.
pub const BLOCK: usize = 16;

/// Work on several items, one in each lane.
pub trait Job<Item> {
    /// Whether it has so little to do at a time that AVX-512 can fit a second block in its waits.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    const TAKES_TWO_BLOCKS: bool = false;

    /// There are no more items than `T` has lanes.
    fn run<T: Lanes>(&self, zero: T, items: &mut [Item]);
}

/// The SIMD to use, if any.
pub fn allowed_level() -> Option<Level> {
    envyard_core::simd_allowed().then(envyard_core::simd_level)
}

/// Runs a job on all items, a block at a time from the last.
///
/// Even a lone item gains from a wide instruction set, whose further registers keep its state out of memory.
pub fn run_in_blocks<Item, J: Job<Item>>(level: Option<Level>, job: &J, items: &mut [Item]) {
    match level {
        #[cfg(target_arch = "x86_64")]
        Some(Level::Avx512(simd)) => {
            let zero = f32x16::splat(simd, 0.0);
            for block in items.rchunks_mut(if J::TAKES_TWO_BLOCKS { 2 * BLOCK } else { BLOCK }) {
                if J::TAKES_TWO_BLOCKS && block.len() > BLOCK {
                    run_with(simd, Twin([zero; 2]), job, block);
                } else if block.len() > 1 {
                    run_with(simd, zero, job, block);
                } else {
                    run_with(simd, 0.0, job, block);
                }
            }
        }
        #[cfg(target_arch = "x86_64")]
        Some(Level::Avx2(simd)) => items.rchunks_mut(BLOCK).for_each(|block| match block.len() {
            1 => run_with(simd, 0.0, job, block),
            2..=8 => run_with(simd, f32x8::splat(simd, 0.0), job, block),
            _ => run_with(simd, f32x16::splat(simd, 0.0), job, block),
        }),
        #[cfg(target_arch = "aarch64")]
        Some(Level::Neon(simd)) if items.len() > 1 => {
            items.rchunks_mut(8).for_each(|block| run_with(simd, f32x8::splat(simd, 0.0), job, block));
        }
        _ => items.chunks_mut(1).for_each(|item| job.run(0.0, item)),
    }
}

#[inline]
fn run_with<Item>(simd: impl Simd, zero: impl Lanes, job: &impl Job<Item>, block: &mut [Item]) {
    simd.vectorize(
        #[inline(always)]
        || job.run(zero, block),
    );
}
