//! Sines and cosines with the bits of glibc's.

use envyard_math::Math;

use crate::lanes::Lanes;

/// Takes the sines and cosines of many lanes at once.
pub struct Trigonometry {
    /// Whether only the first lane matters.
    pub is_one_env: bool,
    angles: [f64; 64],
    sines: [f64; 64],
    cosines: [f64; 64],
}

impl Trigonometry {
    pub fn new() -> Self {
        Self { is_one_env: false, angles: [0.0; 64], sines: [0.0; 64], cosines: [0.0; 64] }
    }

    /// Each pair starts with an angle, and becomes its sine and its cosine.
    #[inline(always)]
    pub fn sin_cos<V: Lanes>(&mut self, pairs: &mut [[V; 2]]) {
        if self.is_one_env {
            self.of_first_lanes(pairs, 1);
        } else {
            self.of_first_lanes(pairs, V::COUNT);
        }
    }

    /// Works out the first lane or all of them. In the first case the others get copies.
    #[inline(always)]
    fn of_first_lanes<V: Lanes>(&mut self, pairs: &mut [[V; 2]], lanes: usize) {
        for pairs in pairs.chunks_mut(self.angles.len() / lanes) {
            let len = pairs.len() * lanes;
            let (angles, sines, cosines) =
                (&mut self.angles[..len], &mut self.sines[..len], &mut self.cosines[..len]);
            for (index, [angle, _]) in pairs.iter().enumerate() {
                angles[index * lanes..][..lanes].copy_from_slice(&angle.lanes()[..lanes]);
            }
            if V::COUNT > 1 && cfg!(all(target_os = "linux", target_env = "gnu")) {
                Math::<true>::sin_cos_into(angles, sines, cosines);
            } else {
                Math::<false>::sin_cos_into(angles, sines, cosines);
            }
            for (index, pair) in pairs.iter_mut().enumerate() {
                for (result, found) in pair.iter_mut().zip([&*sines, &*cosines]) {
                    *result = result.constant(found[index * lanes]);
                    result.lanes_mut()[..lanes].copy_from_slice(&found[index * lanes..][..lanes]);
                }
            }
        }
    }
}
