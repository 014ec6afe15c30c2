//! Decides which trains may enter the resources that they want.

use crate::network::NONE;

/// The motion check. Trains that stay block their resource; of several that want one resource only the
/// lowest handle may go; both trains of a swap stay; and whoever wants a staying train's resource stays too.
/// Close following and rings of three or more move.
#[derive(Debug, Clone, Default)]
pub(crate) struct MotionCheck {
    /// For each resource, the lowest handle that wants it. All [`NONE`] between steps.
    claims: Vec<u32>,
    requests: Vec<Request>,
    /// The trains that want a resource or hold one.
    involved: Vec<u32>,
}

#[derive(Debug, Clone, Copy)]
struct Request {
    held: u32,
    wanted: u32,
    is_granted: bool,
}

impl MotionCheck {
    pub fn new(resources: usize, trains: usize) -> Self {
        let idle = Request { held: NONE, wanted: NONE, is_granted: false };
        Self {
            claims: vec![NONE; resources],
            requests: vec![idle; trains],
            involved: Vec::with_capacity(trains),
        }
    }

    /// Call for every train, in the order of the handles. Either resource may be [`NONE`].
    #[inline]
    pub fn request(&mut self, handle: usize, held: u32, wanted: u32) {
        let free = self.claims.get_mut(wanted as usize).filter(|claim| **claim == NONE);
        let is_granted = free.map(|claim| *claim = handle as u32).is_some();
        self.requests[handle] = Request { held, wanted, is_granted };
        if held != NONE || is_granted {
            self.involved.push(handle as u32);
        }
    }

    pub fn resolve(&mut self) {
        for &handle in &self.involved {
            let Request { mut held, wanted, is_granted } = self.requests[handle as usize];
            let follower =
                |held: u32| self.claims.get(held as usize).map_or(usize::MAX, |&claim| claim as usize);
            if is_granted && self.requests.get(follower(held)).is_none_or(|other| other.held != wanted) {
                continue;
            }
            // In a swap this comes round to the train itself.
            while let Some(blocked) = self.requests.get_mut(follower(held)).filter(|other| other.is_granted) {
                blocked.is_granted = false;
                held = blocked.held;
            }
        }
        for handle in self.involved.drain(..) {
            if let Some(claim) = self.claims.get_mut(self.requests[handle as usize].wanted as usize) {
                *claim = NONE;
            }
        }
    }

    #[inline]
    pub fn is_granted(&self, handle: usize) -> bool {
        self.requests[handle].is_granted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn granted(requests: &[(u32, u32)]) -> Vec<bool> {
        let mut check = MotionCheck::new(8, requests.len());
        for (handle, &(held, wanted)) in requests.iter().enumerate() {
            check.request(handle, held, wanted);
        }
        check.resolve();
        assert!(check.claims.iter().all(|&claim| claim == NONE));
        (0..requests.len()).map(|handle| check.is_granted(handle)).collect()
    }

    #[test]
    fn chains_and_rings_move_but_swaps_and_queues_do_not() {
        assert_eq!(granted(&[(0, 1), (1, 2), (NONE, 0)]), [true; 3]);
        assert_eq!(granted(&[(0, 1), (1, 2), (2, 0)]), [true; 3]);
        assert_eq!(granted(&[(3, 0), (0, 1), (1, 0)]), [false; 3]);
        assert_eq!(granted(&[(0, 1), (1, 0)]), [false; 2]);
        assert_eq!(granted(&[(NONE, 0), (0, 1), (1, NONE)]), [false; 3]);
        assert_eq!(granted(&[(3, 1), (0, 2), (1, 2)]), [false, true, false]);
    }
}
