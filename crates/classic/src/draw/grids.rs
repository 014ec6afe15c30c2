//! Pictures of the toy envs that play on a grid.

use std::f32::consts::{FRAC_PI_2, PI};
use std::sync::LazyLock;

use envyard_canvas::color::{BLUE, FAINT, GREEN, INK, MUTED, ORANGE, PAPER, RED, WHITE, YELLOW, mix};
use envyard_canvas::{Canvas, Color, Point, Shape, Stamp};

use super::{SIZE, blank, fill_placed, flag};
use crate::toy_text::{CliffWalking, FrozenLake, Taxi, cliff_walking as cliff, taxi as town};

/// Square cells in the middle of the picture.
#[derive(Clone, Copy)]
struct Board {
    /// Rows and columns.
    size: [u32; 2],
    /// A cell's side, in pixels.
    side: u32,
}

impl Board {
    /// The width and the height that a board may take.
    const ROOM: [u32; 2] = [576, 360];

    fn new(size @ [rows, columns]: [u32; 2]) -> Self {
        Self { size, side: (Self::ROOM[0] / columns).min(Self::ROOM[1] / rows).min(120) }
    }

    fn cells(self) -> impl Iterator<Item = [u32; 2]> {
        (0..self.size[0]).flat_map(move |row| (0..self.size[1]).map(move |column| [row, column]))
    }

    fn corner(self, cell: [u32; 2]) -> [i32; 2] {
        [1, 0].map(|axis| {
            ((SIZE[1 - axis] as u32 - self.size[axis] * self.side) / 2 + cell[axis] * self.side) as i32
        })
    }

    /// A point of a cell, in shares of its side.
    fn point(self, cell: [u32; 2], within: Point) -> Point {
        [0, 1].map(|axis| self.corner(cell)[axis] as f32 + within[axis] * self.side as f32)
    }

    /// Colours a cell, but for a thin joint around it.
    fn pave(self, canvas: &mut Canvas, cell: [u32; 2], color: Color) {
        canvas.block(self.corner(cell).map(|at| at + 1), [self.side as usize - 2; 2], color);
    }

    fn flag(self, canvas: &mut Canvas, cell: [u32; 2]) {
        flag(canvas, self.point(cell, [0.34, 0.82]), 0.64 * self.side as f32);
    }
}

fn person(canvas: &mut Canvas, center: Point, height: f32, color: Color) {
    let parts = [
        (Shape::line([[-13.0, 45.0], [-6.0, 10.0], [6.0, 10.0], [13.0, 45.0]], 12.0), INK),
        (Shape::line([[-27.0, 10.0], [-13.0, -14.0], [13.0, -14.0], [27.0, 10.0]], 10.0), color),
        (Shape::rectangle([0.0, 0.0], [30.0, 38.0], 6.0), color),
        (Shape::circle([0.0, -36.0], 14.0), INK),
    ];
    fill_placed(canvas, parts, center, 0.0, height / 100.0);
}

/// Of a large lake, the part around the walker.
pub fn frozen_lake(env: &FrozenLake) -> Canvas {
    const ICE: Color = [206, 229, 243];
    const WATER: Color = [30, 74, 128];
    const MOST_CELLS: [u32; 2] = [24, 38];
    let (mut canvas, size) = (blank(PAPER), env.lake.size);
    let board = Board::new([0, 1].map(|axis| size[axis].min(MOST_CELLS[axis])));
    let first = [0, 1]
        .map(|axis| env.cell[axis].saturating_sub(board.size[axis] / 2).min(size[axis] - board.size[axis]));
    let tile = |[row, column]: [u32; 2]| {
        env.lake.tiles[env.lake.index([first[0] + row, first[1] + column]) as usize]
    };
    let side = board.side as f32;
    let [rim, hole] = [0.41, 0.34].map(|radius| Stamp::new(&Shape::circle([side / 2.0; 2], radius * side)));
    for cell in board.cells() {
        let ground = match tile(cell) {
            b'S' => FAINT,
            b'G' => mix(PAPER, GREEN, 60),
            _ => ICE,
        };
        board.pave(&mut canvas, cell, ground);
        match tile(cell) {
            b'G' => board.flag(&mut canvas, cell),
            b'H' => [(&rim, WHITE), (&hole, WATER)]
                .into_iter()
                .for_each(|(stamp, color)| canvas.stamp(stamp, board.corner(cell), color)),
            _ => {}
        }
    }
    let walker = [env.cell[0] - first[0], env.cell[1] - first[1]];
    let center = board.point(walker, [0.5, 0.5]);
    if tile(walker) == b'H' {
        let swimmer = [
            (Shape::circle([0.0, 0.0], 25.0).outline(3.0), ICE),
            (Shape::line([[-16.0, -14.0], [-9.0, 7.0], [9.0, 7.0], [16.0, -14.0]], 7.0), ORANGE),
            (Shape::circle([0.0, -5.0], 8.0), WHITE),
        ];
        fill_placed(&mut canvas, swimmer, center, 0.0, side / 100.0);
    } else {
        person(&mut canvas, center, 0.76 * side, ORANGE);
    }
    canvas
}

pub fn cliff_walking(env: &CliffWalking) -> Canvas {
    static BACKDROP: LazyLock<Canvas> = LazyLock::new(|| {
        let (mut canvas, board) = (blank(PAPER), Board::new(cliff::SIZE));
        for cell in board.cells() {
            if cliff::is_cliff(cell) {
                canvas.block(board.corner(cell), [board.side as usize; 2], INK);
                let rocks = [[0.0, 1.0], [0.27, 0.42], [0.52, 0.86], [0.74, 0.58], [1.0, 1.0]];
                canvas.fill(&Shape::polygon(rocks.map(|corner| board.point(cell, corner))), RED);
            } else {
                board.pave(
                    &mut canvas,
                    cell,
                    if cell == cliff::GOAL { mix(PAPER, GREEN, 60) } else { FAINT },
                );
            }
        }
        board.flag(&mut canvas, cliff::GOAL);
        canvas
    });
    let (mut canvas, board) = (BACKDROP.clone(), Board::new(cliff::SIZE));
    person(&mut canvas, board.point(env.cell, [0.5, 0.5]), 0.8 * board.side as f32, ORANGE);
    canvas
}

/// The flag is at the destination, and the taxi's roof is orange while it carries the passenger.
pub fn taxi(env: &Taxi) -> Canvas {
    static BACKDROP: LazyLock<Canvas> = LazyLock::new(|| {
        let (mut canvas, board) = (blank(PAPER), Board::new(town::SIZE));
        board.cells().for_each(|cell| board.pave(&mut canvas, cell, FAINT));
        for ((cell, name), color) in
            town::STANDS.into_iter().zip(town::STAND_NAMES).zip([RED, GREEN, YELLOW, BLUE])
        {
            board.pave(&mut canvas, cell, mix(PAPER, color, 90));
            canvas.fill(&Shape::text(name, board.point(cell, [0.17, 0.2]), 13.0), mix(color, INK, 110));
        }
        for cell in board.cells().filter(|&cell| town::has_east_wall(cell)) {
            canvas.fill(&Shape::line([[1.0, 0.0], [1.0, 1.0]].map(|end| board.point(cell, end)), 6.0), INK);
        }
        let fence = [[0, 0], [0, 5], [5, 5], [5, 0], [0, 0]].map(|cell| board.point(cell, [0.0, 0.0]));
        canvas.fill(&Shape::line(fence, 6.0), INK);
        canvas
    });
    let (mut canvas, board) = (BACKDROP.clone(), Board::new(town::SIZE));
    let stand = town::STANDS.get(env.passenger);
    let car = [
        (Shape::rectangle([0.0, 0.0], [34.0, 58.0], 12.0), INK),
        (Shape::rectangle([0.0, 0.0], [30.0, 54.0], 10.0), YELLOW),
        (Shape::polygon([[-12.0, -15.0], [12.0, -15.0], [10.0, 19.0], [-10.0, 19.0]]), INK),
        (Shape::rectangle([0.0, 4.0], [19.0, 19.0], 3.0), if stand.is_none() { ORANGE } else { YELLOW }),
        (Shape::rectangle([0.0, 4.0], [11.0, 5.0], 1.0), if stand.is_none() { WHITE } else { MUTED }),
    ];
    let heading =
        env.last_action.and_then(|action| [PI, 0.0, FRAC_PI_2, -FRAC_PI_2].get(usize::from(action)).copied());
    fill_placed(&mut canvas, car, board.point(env.cell, [0.5, 0.5]), heading.unwrap_or(0.0), 1.0);
    // Both stand aside for the taxi.
    let aside = |cell| cell == env.cell;
    match town::STANDS[env.destination] {
        cell if aside(cell) => flag(&mut canvas, board.point(cell, [0.74, 0.42]), 24.0),
        cell => flag(&mut canvas, board.point(cell, [0.42, 0.82]), 44.0),
    }
    match stand {
        Some(&cell) if aside(cell) => person(&mut canvas, board.point(cell, [0.16, 0.72]), 30.0, ORANGE),
        Some(&cell) => person(&mut canvas, board.point(cell, [0.54, 0.52]), 50.0, ORANGE),
        None => {}
    }
    canvas
}
