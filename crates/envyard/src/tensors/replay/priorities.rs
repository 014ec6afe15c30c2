//! A tree of sums, from which a slot is drawn in proportion to its priority.

pub(super) struct Priorities {
    /// The sum and the least of the priorities below each node, or zeros where there are none. Node `n` has the
    /// children `2n` and `2n + 1`, and the second half holds the slots.
    nodes: Vec<[f64; 2]>,
    /// The largest that there has been, which a new transition gets.
    pub largest: f64,
}

impl Priorities {
    pub fn new(capacity: usize) -> Self {
        Self { nodes: vec![[0.0; 2]; 2 * capacity], largest: 1.0 }
    }

    fn first_slot(&self) -> usize {
        self.nodes.len() / 2
    }

    pub fn get(&self, slot: usize) -> f64 {
        self.nodes[self.first_slot() + slot][0]
    }

    pub fn least(&self) -> f64 {
        self.nodes[1][1]
    }

    /// Takes a positive priority. Sums are made anew from their parts, so rounding errors do not pile up.
    pub fn set(&mut self, slot: usize, priority: f64) {
        let mut node = self.first_slot() + slot;
        (self.nodes[node], self.largest) = ([priority; 2], self.largest.max(priority));
        while node > 1 {
            node /= 2;
            let ([left, a], [right, b]) = (self.nodes[2 * node], self.nodes[2 * node + 1]);
            self.nodes[node] = [left + right, if a == 0.0 || b == 0.0 { a + b } else { a.min(b) }];
        }
    }

    /// The slot at this fraction of the whole sum.
    pub fn find(&self, fraction: f64) -> usize {
        let (mut node, mut rest) = (1, fraction * self.nodes[1][0]);
        while node < self.first_slot() {
            let (left, right) = (self.nodes[2 * node][0], self.nodes[2 * node + 1][0]);
            // Rounding must not lead into a part that is empty.
            let goes_right = rest >= left && right > 0.0;
            (node, rest) = if goes_right { (2 * node + 1, rest - left) } else { (2 * node, rest) };
        }
        node - self.first_slot()
    }
}
