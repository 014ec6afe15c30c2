//! What OpenCV's area method does once a side grows: it blends two neighbours, in fixed point.

/// The two source pixels of an output pixel along one axis, and their weights out of 2048.
#[derive(Clone, Copy)]
struct Blend {
    sources: [usize; 2],
    weights: [i32; 2],
}

fn blends(from: usize, to: usize, is_horizontal: bool) -> Vec<Blend> {
    let growth = to as f64 / from as f64;
    let blend = |output: usize| {
        let first = ((output as f64 * (1.0 / growth)) as usize).min(from - 1);
        let overhang = ((output + 1) as f64 - (first + 1) as f64 * growth) as f32;
        let share =
            if overhang <= 0.0 || is_horizontal && first + 1 == from { 0.0 } else { overhang.fract() };
        let weights = [1.0 - share, share].map(|share| (share * 2048.0).round_ties_even() as i32);
        Blend { sources: [first, (first + 1).min(from - 1)], weights }
    };
    (0..to).map(blend).collect()
}

/// For one-channel pictures of one size.
pub(super) struct Enlarge {
    width: usize,
    rows: Vec<Blend>,
    columns: Vec<Blend>,
    /// The source with its rows at their new width.
    widened: Vec<i16>,
}

impl Enlarge {
    pub fn new(from: [usize; 2], to: [usize; 2]) -> Self {
        let (rows, columns) = (blends(from[0], to[0], false), blends(from[1], to[1], true));
        Self { width: from[1], rows, columns, widened: vec![0; from[0] * to[1]] }
    }

    pub fn resize(&mut self, source: &[u8], output: &mut [u8]) {
        let width = self.columns.len();
        for (row, widened) in source.chunks_exact(self.width).zip(self.widened.chunks_exact_mut(width)) {
            for (out, Blend { sources: [a, b], weights }) in widened.iter_mut().zip(&self.columns) {
                *out = ((i32::from(row[*a]) * weights[0] + i32::from(row[*b]) * weights[1]) >> 4) as i16;
            }
        }
        for (output, Blend { sources, weights }) in output.chunks_exact_mut(width).zip(&self.rows) {
            let [upper, lower] = sources.map(|row| &self.widened[row * width..][..width]);
            let part = |x: i16, weight: i32| ((i32::from(x) * i32::from(weight as i16)) >> 16) as i16;
            for (out, (&a, &b)) in output.iter_mut().zip(upper.iter().zip(lower)) {
                *out = ((part(a, weights[0]) + part(b, weights[1]) + 2) >> 2) as u8;
            }
        }
    }
}
