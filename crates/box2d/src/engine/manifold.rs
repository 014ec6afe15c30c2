//! Where a body touches a piece of terrain: a face of one, and up to two points of the other.

use serde::{Deserialize, Serialize};

use super::SKIN;
use super::geometry::{Pose, Vec2, least};
use super::placement::Placement;
use super::shape::{Edge, MAX_VERTICES, Polygon, furthest};

/// Shapes that are no further apart than this touch.
const TOUCHING: f32 = 2.0 * SKIN;

/// The face and the vertex that give rise to a point, by which the next step knows it again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features {
    indices: [u8; 2],
    first_is_face: bool,
}

impl Features {
    fn face_and_vertex(face: usize, vertex: usize) -> Self {
        Self { indices: [face as u8, vertex as u8], first_is_face: true }
    }

    fn vertex_and_face(vertex: usize, face: usize) -> Self {
        Self::face_and_vertex(face, vertex).swapped()
    }

    fn swapped(self) -> Self {
        Self { indices: [self.indices[1], self.indices[0]], first_is_face: !self.first_is_face }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Point {
    pub position: Vec2,
    pub features: Features,
}

/// The reference face, in its owner's coordinates.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Face {
    pub is_on_body: bool,
    pub normal: Vec2,
    pub point: Vec2,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Manifold {
    pub face: Face,
    /// In the coordinates of the shape that does not own the face. A lone point is there twice.
    pub points: [Point; 2],
    pub has_two_points: bool,
}

impl Manifold {
    /// Of those `points` that touch, as `store` gives them.
    fn new(
        face: Face,
        points: [Point; 2],
        separation: impl Fn(Vec2) -> f32,
        store: impl Fn(Point) -> Point,
    ) -> Option<Self> {
        let mut kept = points.into_iter().filter(|point| separation(point.position) <= TOUCHING).map(store);
        let (first, second) = (kept.next()?, kept.next());
        Some(Self { face, points: [first, second.unwrap_or(first)], has_two_points: second.is_some() })
    }

    pub fn points(&self) -> &[Point] {
        &self.points[..1 + usize::from(self.has_two_points)]
    }
}

/// The part of a segment in which `normal · x <= offset`. That line passes the reference face's `vertex`.
fn clip([first, second]: [Point; 2], normal: Vec2, offset: f32, vertex: usize) -> Option<[Point; 2]> {
    let beyond = [first, second].map(|point| normal.dot(point.position) - offset);
    if beyond[0] <= 0.0 && beyond[1] <= 0.0 {
        return Some([first, second]);
    }
    (beyond[0] * beyond[1] < 0.0).then(|| {
        let position =
            first.position + (second.position - first.position) * (beyond[0] / (beyond[0] - beyond[1]));
        let features = Features::vertex_and_face(vertex, first.features.indices[1].into());
        [if beyond[0] <= 0.0 { first } else { second }, Point { position, features }]
    })
}

/// Whether the second shape's face is the reference. The bias keeps the choice from flickering.
fn prefers_second(first_separation: f32, second_separation: f32) -> bool {
    second_separation > 0.98 * first_separation + 0.001
}

/// A quick proof that a body's polygon does not touch an edge, which settles most contacts.
#[inline]
pub fn is_clear_of(placement: &Placement, edge: &Edge) -> bool {
    placement.height_above(-edge.normal, edge.ends[0]) > TOUCHING
}

/// A body's polygon against an edge.
pub fn with_edge(polygon: &Polygon, placement: &Placement, edge: &Edge) -> Option<Manifold> {
    let pose = placement.pose;
    let is_in_front = edge.normal.dot(pose.apply(polygon.centroid) - edge.ends[0]) >= 0.0;
    let (edge_normal, ends) = if is_in_front { (edge.normal, [0, 1]) } else { (-edge.normal, [1, 0]) };
    let edge_separation = placement.height_above(edge_normal, edge.ends[0]);
    if edge_separation > TOUCHING {
        return None;
    }
    let vertices: &[Vec2; MAX_VERTICES] = &std::array::from_fn(|index| placement.vertex(index));
    let mut normals = [Vec2::ZERO; MAX_VERTICES];
    let normals = &mut normals[..polygon.normals().len()];
    normals.iter_mut().zip(polygon.normals()).for_each(|(world, &own)| *world = pose.rotation.apply(own));
    let overlaps = normals.iter().zip(vertices).map(|(normal, &vertex)| {
        let [first, second] = edge.ends.map(|end| normal.dot(vertex - end));
        if first > second { first } else { second }
    });
    let (best_face, overlap) = least(overlaps);
    if -overlap > TOUCHING {
        return None;
    }

    let clip_to = |incident, normal: Vec2, [from, to]: [usize; 2], corners: &[Vec2]| {
        let side = normal.right();
        clip(clip(incident, side, side.dot(corners[from]), from)?, -side, -side.dot(corners[to]), to)
    };
    if prefers_second(edge_separation, -overlap) {
        let incident =
            edge.ends.map(|position| Point { position, features: Features::vertex_and_face(0, best_face) });
        let normal = normals[best_face];
        Manifold::new(
            Face {
                is_on_body: true,
                normal: polygon.normals()[best_face],
                point: polygon.vertices()[best_face],
            },
            clip_to(incident, normal, [best_face, polygon.next(best_face)], vertices)?,
            |position| normal.dot(position - vertices[best_face]),
            |point| Point { features: point.features.swapped(), ..point },
        )
    } else {
        let opposed = furthest(normals, -edge_normal);
        let incident = [opposed, polygon.next(opposed)].map(|vertex| Point {
            position: vertices[vertex],
            features: Features::face_and_vertex(0, vertex),
        });
        let face = Face { is_on_body: false, normal: edge_normal, point: edge.ends[ends[0]] };
        Manifold::new(
            face,
            clip_to(incident, edge_normal, ends, &edge.ends)?,
            |position| edge_normal.dot(position - face.point),
            |point| Point { position: pose.undo(point.position), ..point },
        )
    }
}

/// A polygon somewhere in the world.
#[derive(Clone, Copy)]
struct Posed<'a> {
    polygon: &'a Polygon,
    pose: Pose,
    is_body: bool,
}

impl Posed<'_> {
    fn vertex(&self, index: usize) -> Vec2 {
        self.pose.apply(self.polygon.vertices()[index])
    }

    fn normal(&self, face: usize) -> Vec2 {
        self.pose.rotation.apply(self.polygon.normals()[face])
    }

    /// How far the other polygon is outside one of our faces.
    fn separation(&self, face: usize, other: &Self) -> f32 {
        let normal = self.normal(face);
        let deepest = furthest(other.polygon.vertices(), -other.pose.rotation.undo(normal));
        (other.vertex(deepest) - self.vertex(face)).dot(normal)
    }

    /// The face that separates best, and by how much, unless the polygons are apart. The search climbs from the
    /// face that looks at the other polygon, so it can end on a lesser peak.
    fn best_face(&self, other: &Self) -> Option<(usize, f32)> {
        let polygon = self.polygon;
        let between = other.pose.apply(other.polygon.centroid) - self.pose.apply(polygon.centroid);
        let measure = |face| (face, self.separation(face, other));
        let mut best = measure(furthest(polygon.normals(), self.pose.rotation.undo(between)));
        if best.1 > TOUCHING {
            return None;
        }
        let (before, after) = (measure(polygon.previous(best.0)), measure(polygon.next(best.0)));
        let goes_back = before.1 > best.1 && before.1 > after.1;
        let mut candidate = if goes_back { before } else { after };
        while candidate.1 > best.1 {
            best = candidate;
            candidate = measure(if goes_back { polygon.previous(best.0) } else { polygon.next(best.0) });
        }
        (best.1 <= TOUCHING).then_some(best)
    }
}

/// A body's polygon against a block. The result depends on which of the two counts as the first shape.
pub fn with_block(polygon: &Polygon, pose: Pose, block: &Polygon, body_is_first: bool) -> Option<Manifold> {
    let body = Posed { polygon, pose, is_body: true };
    let block = Posed { polygon: block, pose: Pose::IDENTITY, is_body: false };
    let (first, second) = if body_is_first { (body, block) } else { (block, body) };
    let (of_first, of_second) = (first.best_face(&second)?, second.best_face(&first)?);
    let is_swapped = prefers_second(of_first.1, of_second.1);
    let (owner, other, from) =
        if is_swapped { (second, first, of_second.0) } else { (first, second, of_first.0) };

    let opposed = furthest(other.polygon.normals(), -other.pose.rotation.undo(owner.normal(from)));
    let incident = [opposed, other.polygon.next(opposed)].map(|vertex| Point {
        position: other.vertex(vertex),
        features: Features::face_and_vertex(from, vertex),
    });

    let to = owner.polygon.next(from);
    let [start, end] = [from, to].map(|vertex| owner.polygon.vertices()[vertex]);
    let own_tangent = (end - start).unit();
    let tangent = owner.pose.rotation.apply(own_tangent);
    let clipped = clip(incident, -tangent, -tangent.dot(owner.vertex(from)) + TOUCHING, from)?;
    Manifold::new(
        Face { is_on_body: owner.is_body, normal: own_tangent.right(), point: (start + end) * 0.5 },
        clip(clipped, tangent, tangent.dot(owner.vertex(to)) + TOUCHING, to)?,
        |position| tangent.right().dot(position) - tangent.right().dot(owner.vertex(from)),
        |Point { position, features }| Point {
            position: other.pose.undo(position),
            features: if is_swapped { features.swapped() } else { features },
        },
    )
}
