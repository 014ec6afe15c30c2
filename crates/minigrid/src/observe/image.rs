//! The forms that the `image` of an observation can take.

use envyard_core::{Array, DType, Result, Space};

use super::simd;
use super::view::View;
use crate::cell::{Cell, Color, Kind};
use crate::geometry::{Pos, at};
use crate::state::{Frame, State};
use crate::world::World;

/// The codes of the types, the colours and the states lie side by side.
const ONE_HOT_STARTS: [usize; 3] = [0, 11, 17];
const ONE_HOT_CHANNELS: usize = 20;

#[derive(Clone, Copy, Debug)]
pub enum Image {
    /// The codes of a view of this size.
    Partial(i32),
    OneHot(i32),
    /// The codes of the whole grid.
    Full,
    /// The coordinates and the type of each cell. It alone is of `i64`.
    Symbolic,
    /// A picture, with the size of the view that it shows or highlights.
    Pixels(Frame, i32),
    /// A picture of the whole grid, which is highlighted while the env's own pictures are.
    Map {
        tile_size: usize,
        view_size: i32,
    },
}

impl Image {
    pub fn shape(self, world: &World) -> [usize; 3] {
        let grid = world.grid.area();
        match self {
            Self::Partial(size) => [size as usize, size as usize, 3],
            Self::OneHot(size) => [size as usize, size as usize, ONE_HOT_CHANNELS],
            Self::Full | Self::Symbolic => [grid.width as usize, grid.height as usize, 3],
            Self::Pixels(frame, view_size) => frame.shape(world, view_size),
            Self::Map { tile_size, .. } => {
                [grid.height as usize * tile_size, grid.width as usize * tile_size, 3]
            }
        }
    }

    pub fn space(self, world: &World) -> Space {
        let (shape, grid) = (self.shape(world), world.grid.area());
        let Self::Symbolic = self else { return Space::uniform(&shape, 0u8, 255) };
        let everywhere =
            |bounds: [i32; 3]| Array::from(bounds.map(i64::from)).repeat(shape[1]).repeat(shape[0]);
        let high = [grid.width - 1, grid.height - 1, Kind::AGENT_CODE.into()];
        Space::Box { low: everywhere([0, 0, -1]), high: everywhere(high) }
    }

    /// Writes an image of bytes.
    #[inline]
    pub fn write(&self, state: &State, out: &mut [u8]) {
        if let (Self::Partial(7), Ok(image)) = (self, out.try_into())
            && envyard_core::simd_allowed()
        {
            return simd::encode(&state.world, state.see_through_walls, image);
        }
        self.write_plainly(state, out);
    }

    fn write_plainly(&self, state: &State, out: &mut [u8]) {
        let world = &state.world;
        let view = |size| View::new(world, size, state.see_through_walls);
        match *self {
            Self::Partial(size) => {
                let view = view(size);
                write_columns(out, size, |pos| view.get(pos).encode());
            }
            Self::OneHot(size) => {
                let view = view(size);
                write_columns(out, size, |pos| {
                    let mut channels = [0; ONE_HOT_CHANNELS];
                    for (code, start) in view.get(pos).encode().into_iter().zip(ONE_HOT_STARTS) {
                        channels[start + usize::from(code)] = 1;
                    }
                    channels
                });
            }
            Self::Full => {
                let agent = [Kind::AGENT_CODE, Color::Red as u8, world.direction as u8];
                let codes = |pos| if pos == world.agent { agent } else { world.grid.get_near(pos).encode() };
                write_columns(out, world.grid.area().height, codes);
            }
            Self::Symbolic => unreachable!("a symbolic image is not of bytes"),
            Self::Map { tile_size, view_size } => {
                Frame { tile_size, highlight: state.frame.highlight, agent_pov: false }.draw(
                    world,
                    &view(view_size),
                    out,
                );
            }
            Self::Pixels(frame, size) => frame.draw(world, &view(size), out),
        }
    }

    pub fn write_symbolic(world: &World, out: &mut [i64]) {
        write_columns(out, world.grid.area().height, |pos| {
            let object = match world.grid.get_near(pos) {
                _ if pos == world.agent => Kind::AGENT_CODE.into(),
                Cell::EMPTY => -1,
                cell => cell.encode()[0].into(),
            };
            [pos.x.into(), pos.y.into(), object]
        });
    }

    /// An image of bytes, in an array of its own.
    pub fn to_array(self, state: &State) -> Result<Array> {
        let mut array = Array::try_zeros(DType::UInt8, &self.shape(&state.world))?;
        self.write(state, array.bytes_mut());
        Ok(array)
    }
}

/// Writes the channels of each cell, with x before y.
#[inline]
pub fn write_columns<T, const N: usize>(out: &mut [T], height: i32, channels: impl Fn(Pos) -> [T; N]) {
    for (x, column) in (0..).zip(out.as_chunks_mut().0.chunks_exact_mut(height as usize)) {
        (0..).zip(column).for_each(|(y, out)| *out = channels(at(x, y)));
    }
}
