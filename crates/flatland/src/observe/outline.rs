//! The part of a train's tree that other trains cannot change. It is traced only when the train moves.

use std::ops::Range;

use crate::grid::{headings, reverse};
use crate::network::{NONE, Network, Node, PlaceId};
use crate::scene::{Route, Scene};

/// The twelve features of a node.
pub(super) type Features = [f32; 12];

pub(super) const OWN_TARGET: usize = 0;
pub(super) const OTHER_TARGET: usize = 1;
pub(super) const OTHER_TRAIN: usize = 2;
pub(super) const CONFLICT: usize = 3;
pub(super) const UNUSABLE_SWITCH: usize = 4;
pub(super) const BRANCH_END: usize = 5;
pub(super) const REMAINING: usize = 6;
pub(super) const SAME_DIRECTION: usize = 7;
pub(super) const OTHER_DIRECTION: usize = 8;
pub(super) const MALFUNCTION: usize = 9;
pub(super) const SPEED: usize = 10;
pub(super) const WAITING: usize = 11;

const FAR: f32 = f32::INFINITY;
const EMPTY_BRANCH: Features = [FAR, FAR, FAR, FAR, FAR, FAR, FAR, 0.0, 0.0, 0.0, 1.0, 0.0];

/// The nodes in a full tree of this depth.
pub(super) fn node_count(depth: u32) -> usize {
    (4usize.pow(depth + 1) - 1) / 3
}

/// Consecutive places, and how far the first is from the train.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub first: PlaceId,
    pub last: PlaceId,
    pub distance: u32,
}

#[derive(Debug, Clone)]
pub(super) struct Branch {
    /// Its position in the pre-order of the full tree.
    pub index: usize,
    /// As they are with no other train about.
    pub features: Features,
    pub spans: Range<usize>,
}

#[derive(Debug, Clone)]
pub(super) struct Outline {
    /// The place for which it was traced.
    pub root: PlaceId,
    /// The root comes first, and has no spans.
    pub branches: Vec<Branch>,
    pub spans: Vec<Span>,
}

impl Outline {
    pub fn new(depth: u32) -> Self {
        // Legal tiles have at most two exits. Deeper trees grow to their size in the first steps.
        let branches = 2 << depth.min(4);
        Self { root: NONE, branches: Vec::with_capacity(branches), spans: Vec::with_capacity(8 * branches) }
    }
}

/// Traces outlines on one scene.
#[derive(Debug, Clone, Default)]
pub(super) struct Tracer {
    /// For each cell.
    is_target: Vec<bool>,
    /// For each run, the number of the branch that last crossed it, and where that branch came in.
    crossings: Vec<(u64, PlaceId)>,
    branches_traced: u64,
}

/// What stays the same throughout one outline.
struct Task<'a> {
    network: &'a Network,
    route: &'a Route,
    outline: &'a mut Outline,
}

impl Task<'_> {
    fn remaining(&self, place: PlaceId) -> f32 {
        match self.network.distance(&self.route.distances, place) {
            NONE => FAR,
            distance => distance as f32,
        }
    }
}

impl Tracer {
    pub fn new(scene: &Scene) -> Self {
        let network = scene.network();
        let mut is_target = vec![false; network.cell_places.len()];
        let targets = scene.journeys().iter().flat_map(|journey| &journey.targets);
        targets
            .filter_map(|&place| network.id(place))
            .for_each(|id| is_target[network.node(id).cell as usize] = true);
        Self { is_target, crossings: vec![(0, NONE); network.run_count()], branches_traced: 0 }
    }

    pub fn trace(&mut self, scene: &Scene, handle: usize, root: PlaceId, depth: u32, outline: &mut Outline) {
        outline.root = root;
        outline.branches.clear();
        outline.spans.clear();
        let mut task = Task { network: scene.network(), route: &scene.routes[handle], outline };
        let mut features = [0.0; 12];
        features[REMAINING] = task.remaining(root);
        task.outline.branches.push(Branch { index: 0, features, spans: 0..0 });
        let node = task.network.node(root);
        self.trace_children(&mut task, node, node.only_exit().unwrap_or(node.place.heading), 0, 0, depth);
    }

    /// `forward` is the exit that counts as straight on.
    fn trace_children(
        &mut self,
        task: &mut Task,
        node: &Node,
        forward: u8,
        index: usize,
        distance: u32,
        depth: u32,
    ) {
        let Some(depth) = depth.checked_sub(1) else { return };
        for exit in headings(node.exits) {
            let child = index + 1 + usize::from((exit + 5 - forward) % 4) * node_count(depth);
            self.trace_branch(task, node.next[usize::from(exit)], child, distance + 1, depth);
        }
    }

    /// Follows the track to a usable switch, a dead end, the train's own target or a place passed before.
    fn trace_branch(
        &mut self,
        task: &mut Task,
        mut first: PlaceId,
        index: usize,
        mut distance: u32,
        depth: u32,
    ) {
        self.branches_traced += 1;
        let first_span = task.outline.spans.len();
        let mut features = EMPTY_BRANCH;
        let (last, forward) = loop {
            let &Node { run, run_end, .. } = task.network.node(first);
            let crossing =
                std::mem::replace(&mut self.crossings[run as usize], (self.branches_traced, first));
            let has_looped = crossing.0 == self.branches_traced;
            let last = if has_looped { crossing.1.max(first) } else { run_end };
            match task.outline.spans[first_span..].last_mut() {
                Some(span) if span.last + 1 == first => span.last = last,
                _ => task.outline.spans.push(Span { first, last, distance }),
            }
            distance += last - first;
            if has_looped {
                break (last, None);
            }
            let (node, here) = (task.network.node(last), distance as f32);
            if node.cell == task.route.target_cell {
                (features[OWN_TARGET], features[BRANCH_END]) = (here, here);
                break (last, None);
            }
            if self.is_target[node.cell as usize] && features[OTHER_TARGET] == FAR {
                features[OTHER_TARGET] = here;
            }
            if node.is_unusable_switch() && features[UNUSABLE_SWITCH] == FAR {
                features[UNUSABLE_SWITCH] = here;
            }
            match node.only_exit() {
                Some(exit) if !node.is_dead_end() => {
                    (first, distance) = (node.next[usize::from(exit)], distance + 1)
                }
                _ if node.exits == 0 => break (last, None),
                exit => {
                    features[BRANCH_END] = here;
                    // The way back out of a dead end counts as forward.
                    break (
                        last,
                        Some(if exit.is_some() { reverse(node.place.heading) } else { node.place.heading }),
                    );
                }
            }
        };
        features[REMAINING] = if features[OWN_TARGET] == FAR { task.remaining(last) } else { 0.0 };
        task.outline.branches.push(Branch { index, features, spans: first_span..task.outline.spans.len() });
        if let Some(forward) = forward {
            self.trace_children(task, task.network.node(last), forward, index, distance, depth);
        }
    }
}
