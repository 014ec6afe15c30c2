//! Asks the processor for memory before it is read, for code that would otherwise spend its time waiting for it.
#![allow(unsafe_code)]

const CACHE_LINE: usize = 64;

/// Starts to bring these items into the cache.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn prefetch<T>(items: &[T]) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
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

/// Copies `from` to `to`, and meanwhile starts to bring `coming` into the cache. All three have one length.
///
/// It asks for one line with each line that it copies. Asking for all at once stalls the copy behind the requests.
#[inline]
pub fn copy_and_prefetch(to: &mut [u8], from: &[u8], coming: &[u8]) {
    assert!(to.len() == from.len() && to.len() == coming.len(), "three slices of one length");
    let (lines, rest) = to.as_chunks_mut::<CACHE_LINE>();
    let (from_lines, from_rest) = from.as_chunks();
    let (coming_lines, coming_rest) = coming.as_chunks::<CACHE_LINE>();
    for ((line, from), coming) in lines.iter_mut().zip(from_lines).zip(coming_lines) {
        prefetch(&coming[..1]);
        *line = *from;
    }
    prefetch(coming_rest);
    rest.copy_from_slice(from_rest);
}
