//! Turns the tiles that overlapping tracks have left illegal into switches, slips and curves.

use crate::grid::{
    Cell, DOUBLE_SLIP, Grid, Heading, LEFT_SWITCH, Place, RIGHT_SWITCH, Tile, headings, is_legal, reverse,
    rotate, sides, track,
};
use crate::random::RandomState;

/// Switches whose north side is closed.
const SWITCH_FROM_WEST: Tile = rotate(RIGHT_SWITCH, 1);
const SWITCH_FROM_EAST: Tile = rotate(LEFT_SWITCH, 3);

/// Repairs the faulty ones among `cells`, each given with the way that a switch there should face, if any.
pub(super) fn repair(grid: &mut Grid, cells: impl Iterator<Item = (Cell, Option<Heading>)>) {
    // The reference uses this fixed seed, so that repairs leave the env's stream alone.
    let mut rng = RandomState::new(12);
    let faulty: Vec<_> = cells.filter(|&(cell, _)| !is_sound(grid, cell)).collect();
    for (cell, facing) in faulty {
        let incoming = incoming_sides(grid, cell);
        let (first, last) = (incoming.trailing_zeros() as Heading, (incoming | 1).ilog2() as Heading);
        let tile = match incoming.count_ones() {
            0 => continue,
            1 if grid.tile(cell) == 0 => continue,
            1 | 2 => track(first, last),
            3 => {
                let closed = incoming.trailing_ones() as Heading;
                let switch = match facing.map(|facing| (facing + 7 - closed) % 4) {
                    Some(0) => SWITCH_FROM_EAST,
                    Some(2) => SWITCH_FROM_WEST,
                    _ => rng.pick(&[SWITCH_FROM_WEST, SWITCH_FROM_EAST]),
                };
                rotate(switch, closed)
            }
            _ => rotate(DOUBLE_SLIP, rng.below(2) as u8),
        };
        grid.set(cell, tile);
    }
}

fn is_sound(grid: &Grid, cell: Cell) -> bool {
    let leads_on = |heading| grid.is_usable(Place { cell: cell.ahead(heading, 1), heading });
    match grid.tile(cell) {
        0 => incoming_sides(grid, cell) == 0,
        tile => is_legal(tile) && headings(sides(tile)).all(leads_on),
    }
}

/// The sides from which a neighbour's track leads into `cell`.
fn incoming_sides(grid: &Grid, cell: Cell) -> u8 {
    (0..4).map(|side| (sides(grid.tile(cell.ahead(side, 1))) >> reverse(side) & 1) << side).sum()
}
