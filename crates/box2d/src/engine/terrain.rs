//! The ground: edges and blocks that never move.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::SKIN;
use super::geometry::{Bounds, Vec2};
use super::lanes::Lanes;
use super::shape::{Edge, Polygon};

/// All that defines one piece of terrain.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outline {
    /// An edge's ends from left to right, or a block's lower left and upper right corners.
    pub corners: [Vec2; 2],
    pub friction: f32,
    /// The reference's id for the shape in its broad phase. It decides the order of contacts.
    pub proxy: u32,
}

/// What a piece of terrain can be.
pub trait Shape: Clone {
    fn from_corners(corners: [Vec2; 2]) -> Self;
}

impl Shape for Edge {
    fn from_corners(corners: [Vec2; 2]) -> Self {
        Self::between(corners)
    }
}

impl Shape for Polygon {
    fn from_corners(corners: [Vec2; 2]) -> Self {
        Self::between(corners)
    }
}

#[derive(Clone, Debug)]
pub struct Piece<S> {
    pub outline: Outline,
    pub fat_box: Bounds,
    pub shape: S,
}

/// Pieces of one kind, in the order of their left sides.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "S: Shape", from = "Vec<Outline>", into = "Vec<Outline>")]
pub struct Pieces<S> {
    pieces: Vec<Piece<S>>,
    /// How far right the fat boxes reach, up to and including each piece's.
    reach: Vec<f32>,
    /// How high they reach.
    top: f32,
}

impl<S: Shape> Pieces<S> {
    fn reserve(&mut self, total: usize) {
        let further = total.saturating_sub(self.pieces.len());
        self.pieces.reserve_exact(further);
        self.reach.reserve_exact(further);
    }

    /// Adds a piece that starts no further left than the last.
    pub fn push(&mut self, outline: Outline) {
        let fat_box = Bounds::around(&outline.corners).widened(SKIN).widened(Bounds::FAT_MARGIN);
        self.reach.push(self.reach.last().map_or(fat_box.upper.x, |reach| reach.max(fat_box.upper.x)));
        self.top = self.top.max(fat_box.upper.y);
        self.pieces.push(Piece { outline, fat_box, shape: S::from_corners(outline.corners) });
    }

    fn clear(&mut self) {
        self.pieces.clear();
        self.reach.clear();
        self.top = f32::MIN;
    }

    pub fn outlines(&self) -> impl DoubleEndedIterator<Item = &Outline> {
        self.pieces.iter().map(|piece| &piece.outline)
    }

    /// The pieces whose fat boxes overlap `bounds`, with their indices.
    #[inline]
    pub fn overlapping(&self, bounds: Bounds) -> impl Iterator<Item = (usize, &Piece<S>)> {
        let first = self.reach.partition_point(|&reach| reach < bounds.lower.x);
        let rest = &self.pieces[first..];
        let count = rest.iter().take_while(|piece| piece.fat_box.lower.x <= bounds.upper.x).count();
        (first..).zip(&rest[..count]).filter(move |(_, piece)| piece.fat_box.overlaps(&bounds))
    }

    fn indices(&self) -> Range<usize> {
        0..self.pieces.len()
    }
}

impl<S> Default for Pieces<S> {
    fn default() -> Self {
        Self { pieces: Vec::new(), reach: Vec::new(), top: f32::MIN }
    }
}

impl<S: Shape> From<Vec<Outline>> for Pieces<S> {
    fn from(outlines: Vec<Outline>) -> Self {
        let mut pieces = Self::default();
        outlines.into_iter().for_each(|outline| pieces.push(outline));
        pieces
    }
}

impl<S: Shape> From<Pieces<S>> for Vec<Outline> {
    fn from(pieces: Pieces<S>) -> Self {
        pieces.outlines().copied().collect()
    }
}

/// Names a piece by its kind and its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PieceId {
    Edge(u32),
    Block(u32),
}

/// A piece of either kind.
#[derive(Clone, Copy)]
pub enum AnyPiece<'a> {
    Edge(&'a Piece<Edge>),
    Block(&'a Piece<Polygon>),
}

impl<'a> AnyPiece<'a> {
    #[inline]
    pub fn outline(self) -> &'a Outline {
        match self {
            Self::Edge(edge) => &edge.outline,
            Self::Block(block) => &block.outline,
        }
    }

    #[inline]
    pub fn fat_box(self) -> &'a Bounds {
        match self {
            Self::Edge(edge) => &edge.fat_box,
            Self::Block(block) => &block.fat_box,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terrain {
    pub edges: Pieces<Edge>,
    pub blocks: Pieces<Polygon>,
}

impl Terrain {
    /// Makes room for so many edges and blocks in all.
    pub fn reserve(&mut self, [edges, blocks]: [usize; 2]) {
        self.edges.reserve(edges);
        self.blocks.reserve(blocks);
    }

    pub fn clear(&mut self) {
        self.edges.clear();
        self.blocks.clear();
    }

    /// How high its fat boxes reach.
    #[inline]
    pub fn top(&self) -> f32 {
        self.edges.top.greater(self.blocks.top)
    }

    pub fn has(&self, id: PieceId) -> bool {
        match id {
            PieceId::Edge(index) => self.edges.indices().contains(&(index as usize)),
            PieceId::Block(index) => self.blocks.indices().contains(&(index as usize)),
        }
    }

    #[inline]
    pub fn piece(&self, id: PieceId) -> AnyPiece<'_> {
        match id {
            PieceId::Edge(index) => AnyPiece::Edge(&self.edges.pieces[index as usize]),
            PieceId::Block(index) => AnyPiece::Block(&self.blocks.pieces[index as usize]),
        }
    }

    /// The pieces whose fat boxes overlap `bounds`.
    #[inline]
    pub fn overlapping(&self, bounds: Bounds) -> impl Iterator<Item = PieceId> {
        let edges = self.edges.overlapping(bounds).map(|(index, _)| PieceId::Edge(index as u32));
        edges.chain(self.blocks.overlapping(bounds).map(|(index, _)| PieceId::Block(index as u32)))
    }
}
