//! Asks the processor for memory before it is read, for code that would otherwise spend its time waiting for it.
#![allow(unsafe_code)]

/// Starts to bring these items into the cache.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn prefetch<T>(items: &[T]) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    const CACHE_LINE: usize = 64;
    let start = items.as_ptr().cast::<i8>();
    let skew = start.addr() % CACHE_LINE;
    for offset in (0..skew + size_of_val(items)).step_by(CACHE_LINE) {
        // SAFETY: every x86-64 has the instruction, and it reads nothing and never faults, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset).wrapping_sub(skew)) }
    }
}

/// Does nothing on this processor.
#[cfg(not(target_arch = "x86_64"))]
pub fn prefetch<T>(_: &[T]) {}
