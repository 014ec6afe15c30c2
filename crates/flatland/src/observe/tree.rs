//! The reference's tree observation: each train's outline, with the other trains entered into it.

use envyard_core::prefetch;

use super::outline::{
    Branch, CONFLICT, Features, MALFUNCTION, OTHER_DIRECTION, OTHER_TRAIN, Outline, REMAINING,
    SAME_DIRECTION, SPEED, Span, Tracer, WAITING, node_count,
};
use super::prediction::Prediction;
use super::traffic::Traffic;
use super::{Observer, Part};
use crate::error::{Result, ensure};
use crate::generate::Dimensions;
use crate::grid::Cell;
use crate::network::Network;
use crate::world::World;

const MAX_TREE_DEPTH: u32 = 8;
const MAX_PREDICTOR_DEPTH: usize = 1000;
/// Cells times predicted steps: 2 GiB if every cell has rails.
const MAX_PREDICTION: usize = 1 << 28;

/// The features in each group of the split and normalised forms: node data, distance, agent data.
const GROUPS: [std::ops::Range<usize>; 3] = [0..REMAINING, REMAINING..SAME_DIRECTION, SAME_DIRECTION..12];

/// How a tree is laid out. Nodes are in pre-order, with the children left, forward, right and back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TreeFormat {
    /// `[nodes, 12]`. A missing node is a row of `-inf`.
    Nodes,
    /// Three flat arrays, with 6, 1 and 5 values for each node.
    Split,
    /// Those three in one array, scaled and clipped to `[-1, 1]`.
    Normalized,
}

/// The settings of a [`TreeObserver`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TreeOptions {
    /// The levels of branches below the root.
    pub tree_depth: u32,
    /// The steps that the predictor looks ahead.
    pub predictor_depth: usize,
    /// Fills in the feature for predicted conflicts. flatland-rl 4.3.0 never finds one, so this is off by default.
    pub predict_conflicts: bool,
    /// The distance that the normalised form maps to 1.
    pub observation_radius: u32,
}

impl Default for TreeOptions {
    fn default() -> Self {
        Self { tree_depth: 2, predictor_depth: 30, predict_conflicts: false, observation_radius: 2 }
    }
}

/// Shows each train the branches ahead of it.
#[derive(Debug, Clone)]
pub struct TreeObserver {
    format: TreeFormat,
    options: TreeOptions,
    /// A tree of missing nodes. Copying it is quicker than filling with a value that is not a repeated byte.
    blank: Vec<f32>,
    tracer: Tracer,
    outlines: Vec<Outline>,
    traffic: Traffic,
    prediction: Option<Prediction>,
}

impl TreeObserver {
    /// Refuses depths above 8 for the tree and 1,000 for the predictor.
    pub fn new(format: TreeFormat, options: TreeOptions) -> Result<Self> {
        check_depth(options.tree_depth)?;
        ensure!(
            options.predictor_depth <= MAX_PREDICTOR_DEPTH,
            Parameters,
            "predictor_depth must be at most {MAX_PREDICTOR_DEPTH}"
        );
        ensure!(options.observation_radius >= 1, Parameters, "observation_radius must be at least 1");
        let missing = if format == TreeFormat::Normalized { -1.0 } else { f32::NEG_INFINITY };
        let blank = vec![missing; 12 * node_count(options.tree_depth)];
        let (tracer, traffic) = Default::default();
        Ok(Self { format, options, blank, tracer, outlines: Vec::new(), traffic, prediction: None })
    }

    fn refresh_outline(&mut self, world: &World, handle: usize) {
        let (outline, place) = (&mut self.outlines[handle], world.trains()[handle].place);
        if outline.root != place {
            self.tracer.trace(world.scene(), handle, place, self.options.tree_depth, outline);
            if self.format == TreeFormat::Normalized {
                rescale_remaining(&mut outline.branches);
            }
        }
    }

    /// Gives `put` the position and the features of each node that exists.
    #[inline(always)]
    fn for_each_node(&self, world: &World, handle: usize, mut put: impl FnMut(usize, &Features)) {
        let (outline, train) = (&self.outlines[handle], &world.trains()[handle]);
        let mut root = outline.branches[0].features;
        (root[MALFUNCTION], root[SPEED]) = (train.malfunction as f32, train.speed() as f32);
        put(0, &root);
        for branch in &outline.branches[1..] {
            let mut features = branch.features;
            let spans = &outline.spans[branch.spans.clone()];
            for span in spans {
                self.count_trains(world.scene().network(), span, &mut features);
            }
            if let Some(prediction) = &self.prediction {
                features[CONFLICT] = first_conflict(prediction, world, handle, spans);
            }
            put(branch.index, &features);
        }
    }

    #[inline(always)]
    fn count_trains(&self, network: &Network, span: &Span, features: &mut Features) {
        self.traffic.for_each_occupied(span.first, span.last, |place| {
            let node = network.node(place);
            let other = self.traffic.in_cell(node.cell);
            features[OTHER_TRAIN] =
                least(features[OTHER_TRAIN], (span.distance + (place - span.first)) as f32);
            features[MALFUNCTION] = -least(-features[MALFUNCTION], -(other.malfunction as f32));
            features[WAITING] += other.waiting as f32;
            if other.heading == node.place.heading {
                features[SAME_DIRECTION] += 1.0;
                features[SPEED] = least(features[SPEED], other.speed);
            } else {
                features[OTHER_DIRECTION] += 1.0;
            }
        });
    }
}

fn check_depth(depth: u32) -> Result<()> {
    ensure!(depth <= MAX_TREE_DEPTH, Parameters, "tree_depth must be at most {MAX_TREE_DEPTH}");
    Ok(())
}

/// The cells that the branches of a train's tree cross, in order and each once; none once it has arrived.
pub fn tree_cells(world: &World, handle: usize, depth: u32) -> Result<Vec<Cell>> {
    check_depth(depth)?;
    let (scene, train, mut outline) = (world.scene(), &world.trains()[handle], Outline::new(depth));
    if train.state != crate::TrainState::Done {
        Tracer::new(scene).trace(scene, handle, train.place, depth, &mut outline);
    }
    let places = outline.spans.iter().flat_map(|span| span.first..=span.last);
    let mut cells: Vec<Cell> = places.map(|place| scene.network().node(place).place.cell).collect();
    cells.sort_unstable();
    cells.dedup();
    Ok(cells)
}

/// One instruction, unlike `f32::min`, which has to care for NaN.
#[inline(always)]
fn least(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

fn first_conflict(prediction: &Prediction, world: &World, handle: usize, spans: &[Span]) -> f32 {
    let steps_per_cell = 1.0 / world.trains()[handle].max_speed();
    for (place, distance) in spans.iter().flat_map(|span| (span.first..=span.last).zip(span.distance..)) {
        let time = (f64::from(distance) * steps_per_cell) as usize;
        if time >= prediction.times() {
            break;
        }
        if prediction.has_conflict(world, handle, world.scene().network().node(place), time) {
            return distance as f32;
        }
    }
    f32::INFINITY
}

/// Maps the remaining distances from their least value to one more than their greatest below 1,000.
fn rescale_remaining(branches: &mut [Branch]) {
    let distances = || branches.iter().map(|branch| branch.features[REMAINING]);
    let high = distances().filter(|&distance| distance < 1000.0).fold(1.0, f32::max) + 1.0;
    let low = Some(distances().fold(high, least)).filter(|&low| low < high).unwrap_or(0.0);
    for branch in branches {
        // These are whole numbers, so dividing in f32 rounds as the reference's f64 does once it is narrowed.
        branch.features[REMAINING] = (branch.features[REMAINING] - low) / (high - low);
    }
}

impl Observer for TreeObserver {
    fn parts(&self, _: Dimensions) -> Vec<Part> {
        let nodes = node_count(self.options.tree_depth);
        let unbounded = |shape| Part { shape, low: f32::NEG_INFINITY, high: f32::INFINITY };
        match self.format {
            TreeFormat::Nodes => vec![unbounded(vec![nodes, 12])],
            TreeFormat::Split => GROUPS.map(|group| unbounded(vec![nodes * group.len()])).into(),
            TreeFormat::Normalized => vec![Part { shape: vec![nodes * 12], low: -1.0, high: 1.0 }],
        }
    }

    fn check(&self, Dimensions { height, width, .. }: Dimensions) -> Result<()> {
        let most = MAX_PREDICTION / (height * width).max(1);
        ensure!(
            !self.options.predict_conflicts || self.options.predictor_depth < most,
            Parameters,
            "with predict_conflicts on a map of this size, predictor_depth must be below {most}"
        );
        Ok(())
    }

    fn start(&mut self, world: &World) {
        let TreeOptions { tree_depth, predictor_depth, predict_conflicts, .. } = self.options;
        self.tracer = Tracer::new(world.scene());
        self.outlines.resize_with(world.trains().len(), || Outline::new(tree_depth));
        self.outlines.iter_mut().for_each(|outline| outline.root = crate::network::NONE);
        self.traffic = Traffic::new(world.scene().network());
        self.prediction =
            (predict_conflicts && predictor_depth > 0).then(|| Prediction::new(world, predictor_depth));
    }

    fn prepare(&mut self, world: &World) {
        prefetch(&self.outlines);
        self.traffic.update(world);
        if let Some(prediction) = &mut self.prediction {
            prediction.update(world);
        }
    }

    fn write(&mut self, world: &World, handle: usize, part: usize, values: &mut [f32]) {
        // In a batch, the other worlds have pushed this one's outlines out of the cache since its last step.
        if let Some(coming) = self.outlines.get(handle + 2) {
            prefetch(&coming.branches);
            prefetch(&coming.spans);
        }
        self.refresh_outline(world, handle);
        values.copy_from_slice(&self.blank[..values.len()]);
        match self.format {
            TreeFormat::Nodes => {
                let rows = values.as_chunks_mut().0;
                self.for_each_node(world, handle, |index, features| rows[index] = *features);
            }
            TreeFormat::Split => {
                let group = &GROUPS[part];
                self.for_each_node(world, handle, |index, features| {
                    values[index * group.len()..][..group.len()].copy_from_slice(&features[group.clone()]);
                });
            }
            TreeFormat::Normalized => {
                let nodes = values.len() / 12;
                let (node_data, rest) = values.split_at_mut(nodes * REMAINING);
                let (distances, agent_data) = rest.split_at_mut(nodes);
                let (node_data, agent_data) =
                    (node_data.as_chunks_mut::<6>().0, agent_data.as_chunks_mut::<5>().0);
                let radius = self.options.observation_radius as f32;
                self.for_each_node(
                    world,
                    handle,
                    #[inline(always)]
                    |index, features| {
                        node_data[index] = std::array::from_fn(|i| least(features[i] / radius, 1.0));
                        distances[index] = least(features[REMAINING], 1.0);
                        agent_data[index] = std::array::from_fn(|i| least(features[SAME_DIRECTION + i], 1.0));
                    },
                );
            }
        }
    }
}
