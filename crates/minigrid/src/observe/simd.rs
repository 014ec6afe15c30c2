//! The usual view of seven by seven cells, as one SIMD vector with cell (x, y) in lane `8 * y + x`.

use fearless_simd::{Simd, dispatch, mask8x64, prelude::*, u8x64, u64x8};

use super::view::spread_light;
use crate::cell::{Cell, Kinds};
use crate::geometry::{Direction, Pos, at};
use crate::world::World;

const IMAGE_BYTES: usize = 7 * 7 * 3;
const AGENT_LANE: usize = 8 * 6 + 3;

/// A constant array, from an expression of the index.
macro_rules! table {
    ($len:expr, |$index:ident| $entry:expr) => {{
        let (mut table, mut $index) = ([0; $len], 0);
        while $index < table.len() {
            table[$index] = $entry;
            $index += 1;
        }
        table
    }};
}

/// By the agent's direction: the north-west corner of its view, from where it stands.
const CORNERS: [Pos; 4] = [at(0, -3), at(-3, 0), at(-6, -3), at(-3, -6)];

/// For each lane of the view, its lane in the rows of the grid from that corner on.
const fn rotation(ahead: Direction) -> [u8; 64] {
    let (corner, forward, right) = (CORNERS[ahead as usize], ahead.offset(), ahead.turned(1).offset());
    table!(64, |lane| {
        let (across, depth) = (lane as i32 % 8 - 3, 6 - lane as i32 / 8);
        let x = right.x * across + forward.x * depth - corner.x;
        let y = right.y * across + forward.y * depth - corner.y;
        ((8 * y + x) & 63) as u8
    })
}

static ROTATIONS: [[u8; 64]; 4] = [
    rotation(Direction::East),
    rotation(Direction::South),
    rotation(Direction::West),
    rotation(Direction::North),
];

/// By a row's clear cells and its entries, seven bits each: its visible cells, and above them the next entries.
static LIGHT: [u16; 1 << 14] = table!(1 << 14, |index| {
    let (visible, onward) = spread_light(index as u64 & 127, index as u64 >> 7);
    ((visible & 127) | (onward & 127) << 8) as u16
});

// By the low four bits of a cell, repeated in each block of 16 lanes.
static IS_OPAQUE: [u8; 64] = table!(64, |lane| Cell(lane as u8).is(Kinds::OPAQUE) as u8);
static TYPES: [u8; 64] = table!(64, |lane| Cell(lane as u8).kind().codes().0);
static STATES: [u8; 64] = table!(64, |lane| Cell(lane as u8).kind().codes().1);

/// For each byte of the image, the lane of its cell.
const SOURCES: [u8; IMAGE_BYTES] = table!(IMAGE_BYTES, |byte| (byte / 3 % 7 * 8 + byte / 21) as u8);
/// From the right offset on, this selects the bytes of one channel.
const EVERY_THIRD: [u8; IMAGE_BYTES + 3] =
    table!(IMAGE_BYTES + 3, |byte| if byte % 3 == 0 { 255 } else { 0 });

pub fn encode(world: &World, see_through_walls: bool, image: &mut [u8; IMAGE_BYTES]) {
    dispatch!(envyard_core::simd_level(), simd => encode_with(simd, world, see_through_walls, image));
}

#[inline(always)]
fn encode_with<S: Simd>(simd: S, world: &World, see_through_walls: bool, image: &mut [u8; IMAGE_BYTES]) {
    let ahead = world.direction as usize;
    let rows: u8x64<S> = u64x8::load_array(simd, world.grid.window(world.agent + CORNERS[ahead])).bitcast();
    let mut cells = rows.swizzle_dyn(u8x64::load_array_ref(simd, &ROTATIONS[ahead]));
    if !see_through_walls {
        let opaque = u8x64::load_array_ref(simd, &IS_OPAQUE).swizzle_dyn_within_blocks(cells & 15);
        let visible = mask8x64::from_bitmask(simd, visible_lanes(opaque.simd_eq(0).to_bitmask()));
        cells = visible.select(cells, u8x64::splat(simd, Cell::UNSEEN.0));
    }
    let carried = u8x64::splat(simd, world.carrying.cell.0);
    cells = mask8x64::from_bitmask(simd, 1 << AGENT_LANE).select(carried, cells);
    // The last vector overlaps the second, so that it ends with the image.
    for start in [0, 64, IMAGE_BYTES - 64] {
        let cells = cells.swizzle_dyn(u8x64::from_slice(simd, &SOURCES[start..][..64]));
        let types = u8x64::load_array_ref(simd, &TYPES).swizzle_dyn_within_blocks(cells & 15);
        let states = u8x64::load_array_ref(simd, &STATES).swizzle_dyn_within_blocks(cells & 15);
        let bytes = only(0, start, types) | only(1, start, cells >> 4) | only(2, start, states);
        bytes.store_slice(&mut image[start..][..64]);
    }
}

/// Keeps one channel among the bytes of the image from `start` on.
#[inline(always)]
fn only<S: Simd>(channel: usize, start: usize, bytes: u8x64<S>) -> u8x64<S> {
    bytes & u8x64::from_slice(bytes.simd, &EVERY_THIRD[start + 3 - channel..][..64])
}

#[inline(always)]
fn visible_lanes(clear: u64) -> u64 {
    let (mut visible, mut entries) = (0, 1 << 3);
    for y in (0..7).rev() {
        let light = LIGHT[((clear >> (8 * y) & 127) << 7 | entries & 127) as usize];
        visible |= u64::from(light & 255) << (8 * y);
        entries = u64::from(light >> 8);
    }
    visible
}

#[cfg(test)]
mod tests {
    use envyard_core::Generator;
    use fearless_simd::Level;

    use super::super::image::write_columns;
    use super::super::view::View;
    use super::*;
    use crate::cell::{Color, Kind};
    use crate::sampler::Sampler;

    #[test]
    fn every_instruction_set_gives_the_plain_view() {
        #[cfg_attr(not(target_arch = "x86_64"), allow(unused_mut))]
        let mut levels = vec![Level::baseline(), Level::new()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        let mut generator = Generator::new(0);
        let mut rng = Sampler::new(&mut generator);
        let any_cell =
            |rng: &mut Sampler| Cell::new(Kind::BY_BITS[1 + rng.index(10)], rng.one_of(Color::ALL));
        for round in 0..2000 {
            let (mut world, see_through) =
                (World::new(rng.between(1, 12), rng.between(1, 12)), round % 8 == 0);
            world.grid.area().positions().for_each(|pos| world.grid.set(pos, any_cell(&mut rng)));
            (world.agent, world.direction) = (rng.position(world.grid.area()), rng.direction());
            world.carrying = any_cell(&mut rng).into();
            let (view, mut expected) = (View::new(&world, 7, see_through), [0; IMAGE_BYTES]);
            write_columns(&mut expected, 7, |pos| view.get(pos).encode());
            for &level in &levels {
                let mut image = [255; IMAGE_BYTES];
                dispatch!(level, simd => encode_with(simd, &world, see_through, &mut image));
                assert_eq!(image, expected, "round {round} with {level:?}");
            }
        }
    }
}
