//! The picture of one cell. Its measures and colours are minigrid's, in a square of side one.

use std::f64::consts::PI;
use std::sync::OnceLock;

use crate::cell::{Cell, Color, Kind};
use crate::geometry::Direction;

pub const MAX_TILE_SIZE: usize = 256;
/// Samples along each side of a pixel.
const SAMPLES: usize = 3;

type Rgb = [u8; 3];
type Point = [f64; 2];
const BLACK: Rgb = [0; 3];

/// What a tile shows.
#[derive(Clone, Copy)]
pub struct Tile {
    pub cell: Cell,
    pub agent: Option<Direction>,
    pub is_highlighted: bool,
}

/// All tiles of one size. Each is drawn when it is first needed, once for the whole process.
pub struct Tiles {
    size: usize,
    pixels: Vec<OnceLock<Box<[u8]>>>,
}

impl Tiles {
    pub fn of_size(size: usize) -> &'static Self {
        static BY_SIZE: [OnceLock<Tiles>; MAX_TILE_SIZE + 1] = [const { OnceLock::new() }; _];
        BY_SIZE[size].get_or_init(|| Self { size, pixels: vec![OnceLock::new(); 10 * Cell::COUNT] })
    }

    /// Row after row.
    #[inline]
    pub fn pixels(&self, tile: Tile) -> &[u8] {
        let variant =
            2 * tile.agent.map_or(4, |direction| direction as usize) + usize::from(tile.is_highlighted);
        self.pixels[variant * Cell::COUNT + usize::from(tile.cell.0)].get_or_init(|| draw(tile, self.size))
    }
}

#[derive(Clone, Copy)]
enum Shape {
    /// From left to right, and from top to bottom.
    Rectangle([f64; 2], [f64; 2]),
    Disc(Point, f64),
    /// A line with round ends, 0.06 wide.
    Stroke(Point, Point),
    Agent(Direction),
}

/// Bottom first.
fn layers(tile: Tile) -> Vec<(Shape, Rgb)> {
    use Shape::{Disc, Rectangle, Stroke};
    let square = |from, to| Rectangle([from, to], [from, to]);
    let (whole, grey, color) = (square(0.0, 1.0), rgb(Color::Grey), rgb(tile.cell.color()));
    let mut layers =
        vec![(Rectangle([0.0, 0.031], [0.0, 1.0]), grey), (Rectangle([0.0, 1.0], [0.0, 0.031]), grey)];
    layers.extend(match tile.cell.kind() {
        Kind::Unseen | Kind::Empty => vec![],
        Kind::Wall | Kind::Goal => vec![(whole, color)],
        Kind::Ball => vec![(Disc([0.5, 0.5], 0.31), color)],
        Kind::Box => {
            let lid = Rectangle([0.16, 0.84], [0.47, 0.53]);
            vec![(square(0.12, 0.88), color), (square(0.18, 0.82), BLACK), (lid, color)]
        }
        Kind::Key => {
            let teeth = [[0.59, 0.66], [0.81, 0.88]].map(|rows| (Rectangle([0.38, 0.5], rows), color));
            let ring =
                [(0.19, color), (0.064, BLACK)].map(|(radius, fill)| (Disc([0.56, 0.28], radius), fill));
            [&[(Rectangle([0.5, 0.63], [0.31, 0.88]), color)][..], &teeth, &ring].concat()
        }
        Kind::OpenDoor => {
            vec![(Rectangle([0.88, 1.0], [0.0, 1.0]), color), (Rectangle([0.92, 0.96], [0.04, 0.96]), BLACK)]
        }
        Kind::Door => {
            let panel =
                [(square(0.04, 0.96), BLACK), (square(0.08, 0.92), color), (square(0.12, 0.88), BLACK)];
            [&[(whole, color)][..], &panel, &[(Disc([0.75, 0.5], 0.08), color)]].concat()
        }
        Kind::LockedDoor => {
            let dark = color.map(|channel| (0.45 * f64::from(channel)) as u8);
            vec![(whole, color), (square(0.06, 0.94), dark), (Rectangle([0.52, 0.75], [0.5, 0.56]), color)]
        }
        Kind::Lava => {
            let waves = [0.0, 1.0, 2.0].into_iter().flat_map(|wave| {
                let corner = move |index: usize| {
                    [[0.1, 0.3, 0.5, 0.7, 0.9][index], [0.3, 0.4][index % 2] + 0.2 * wave]
                };
                (0..4).map(move |index| (Stroke(corner(index), corner(index + 1)), BLACK))
            });
            [(whole, [255, 128, 0])].into_iter().chain(waves).collect()
        }
    });
    layers.extend(tile.agent.map(|direction| (Shape::Agent(direction), rgb(Color::Red))));
    layers
}

fn rgb(color: Color) -> Rgb {
    [[255, 0, 0], [0, 255, 0], [0, 0, 255], [112, 39, 195], [255, 255, 0], [100, 100, 100]][color as usize]
}

/// The offsets from `start` to a point and to `end`. As in the reference, the line's ends are rounded to f32.
fn relative_to_line(point: Point, start: Point, end: Point) -> (Point, Point) {
    let (start, end) = (start.map(|part| part as f32), end.map(|part| part as f32));
    (
        [0, 1].map(|axis| point[axis] - f64::from(start[axis])),
        [0, 1].map(|axis| f64::from(end[axis] - start[axis])),
    )
}

impl Shape {
    fn covers(self, x: f64, y: f64) -> bool {
        match self {
            Self::Rectangle([left, right], [top, bottom]) => {
                (left..=right).contains(&x) && (top..=bottom).contains(&y)
            }
            Self::Disc([cx, cy], radius) => (x - cx) * (x - cx) + (y - cy) * (y - cy) <= radius * radius,
            Self::Stroke(start, end) => {
                let ([px, py], [dx, dy]) = relative_to_line([x, y], start, end);
                let share = ((px * dx + py * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
                (px - share * dx).hypot(py - share * dy) <= 0.03
            }
            Self::Agent(direction) => {
                let (sin, cos) = (-0.5 * PI * f64::from(direction as u8)).sin_cos();
                let turned =
                    [0.5 + (x - 0.5) * cos - (y - 0.5) * sin, 0.5 + (y - 0.5) * cos + (x - 0.5) * sin];
                let corners = [[0.12, 0.19], [0.87, 0.5], [0.12, 0.81]];
                (0..3).all(|side| {
                    let ([px, py], [dx, dy]) =
                        relative_to_line(turned, corners[side], corners[(side + 1) % 3]);
                    dx * py - dy * px >= 0.0
                })
            }
        }
    }
}

/// Each pixel is the mean of its samples, along x and then along y, truncated.
fn draw(tile: Tile, size: usize) -> Box<[u8]> {
    let layers = layers(tile);
    let sample = |x: usize, y: usize| {
        let [x, y] = [x, y].map(|index| (index as f64 + 0.5) / (size * SAMPLES) as f64);
        let color =
            layers.iter().rev().find(|(shape, _)| shape.covers(x, y)).map_or(BLACK, |&(_, color)| color);
        let lighten =
            |value: f64| if tile.is_highlighted { (value + 0.3 * (255.0 - value)).trunc() } else { value };
        color.map(|channel| lighten(channel.into()))
    };
    let mean = |part: &dyn Fn(usize) -> [f64; 3]| {
        let parts: [_; SAMPLES] = std::array::from_fn(part);
        [0, 1, 2].map(|channel| parts.iter().map(|part| part[channel]).sum::<f64>() / SAMPLES as f64)
    };
    let pixel = |x, y| mean(&|dy| mean(&|dx| sample(x * SAMPLES + dx, y * SAMPLES + dy)));
    (0..size * size)
        .flat_map(|index| pixel(index % size, index / size))
        .map(|channel| channel as u8)
        .collect()
}
