//! Observations: the env's own, and what minigrid's observation wrappers would make of them.

mod frame;
mod image;
mod simd;
mod tiles;
mod view;

use envyard_core::{Args, Dict, Observation, Result, Space, Value, bail};

pub use image::{Image, write_columns};
pub use tiles::MAX_TILE_SIZE;

use crate::arguments::{LevelArgs, named};
use crate::state::{Frame, State};
use crate::world::World;

/// The characters of a mission, in the order of their flat codes.
const ALPHABET: &str = "abcdefghijklmnopqrstuvwxyz ,";
/// More than four clauses with the longest descriptions take.
const LONGEST_MISSION: usize = 512;
/// The bytes of one observation.
const MAX_BYTES: usize = 1 << 28;

/// What holds the image.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// With the direction and the mission.
    Dict,
    ImageAlone,
    /// The image in one axis, and then so many one-hot characters of the mission.
    Flat(usize),
}

/// A stack of wrappers, reduced to what it shows.
#[derive(Clone, Copy)]
pub struct Observer {
    image: Image,
    form: Form,
    /// The env's own view, which no wrapper changes.
    pub view_size: i32,
}

impl Default for Observer {
    fn default() -> Self {
        Self { image: Image::Partial(7), form: Form::Dict, view_size: 7 }
    }
}

type Wrap = fn(&mut Observer, &mut Args, &World) -> Result<()>;

const WRAPPERS: [(&str, Wrap); 8] = [
    ("ImgObsWrapper", |observer, _, _| observer.hold_in(Form::ImageAlone)),
    ("FlatObsWrapper", |observer, args, _| {
        observer.hold_in(Form::Flat(args.count("maxStrLen", 96, 0)? as usize))
    }),
    ("FullyObsWrapper", |observer, _, _| observer.show(Image::Full)),
    ("SymbolicObsWrapper", |observer, _, _| observer.show(Image::Symbolic)),
    ("ViewSizeWrapper", |observer, args, _| observer.show(Image::Partial(view_size(args)?))),
    ("OneHotPartialObsWrapper", |observer, _, _| match observer.image {
        Image::Partial(size) => observer.show(Image::OneHot(size)),
        _ => bail!(InvalidArgument, "it needs the codes of a partial view below it"),
    }),
    ("RGBImgObsWrapper", |observer, args, _| {
        observer.show(Image::Map { tile_size: tile_size(args, 8)?, view_size: observer.view_size })
    }),
    ("RGBImgPartialObsWrapper", |observer, args, world| {
        // The reference takes the size of its view from whatever image lies below it.
        let size = match observer.image {
            Image::Pixels(_, size) => size,
            below => within_view_limit(below.shape(world)[0] as i32)?,
        };
        observer.show(Image::Pixels(
            Frame { tile_size: tile_size(args, 8)?, highlight: true, agent_pov: true },
            size,
        ))
    }),
];

impl Observer {
    /// Reads `agent_view_size` and `observation_wrappers`.
    pub fn read(args: &mut Args, world: &World) -> Result<Self> {
        let view_size = view_size(args)?;
        let mut observer = Self { image: Image::Partial(view_size), form: Form::Dict, view_size };
        let wrap_all =
            |list: &Value| list.as_items()?.iter().try_for_each(|wrapper| observer.wrap(wrapper, world));
        args.read("observation_wrappers", wrap_all)?;
        if observer.flat_len(world) > MAX_BYTES {
            bail!(InvalidArgument, "one observation would be over the limit of {} MiB", MAX_BYTES >> 20);
        }
        Ok(observer)
    }

    /// A wrapper is its name, or a dict of its `name` and its arguments.
    fn wrap(&mut self, wrapper: &Value, world: &World) -> Result<()> {
        let given = wrapper.as_dict().cloned().unwrap_or_else(|_| Dict::new().with("name", wrapper.clone()));
        let mut args = Args::new(&given);
        let name = args.text("name", "")?;
        let wrap = named(name, &WRAPPERS)?;
        if self.form != Form::Dict {
            bail!(
                InvalidArgument,
                "{name} needs a dict, so it cannot come after ImgObsWrapper or FlatObsWrapper"
            );
        }
        wrap(self, &mut args, world).and_then(|()| args.finish()).map_err(|error| error.context(name))
    }

    fn show(&mut self, image: Image) -> Result<()> {
        self.image = image;
        Ok(())
    }

    fn hold_in(&mut self, form: Form) -> Result<()> {
        if let (Form::Flat(_), Image::Symbolic) = (form, self.image) {
            bail!(InvalidArgument, "its space is of uint8, which cannot hold a symbolic image");
        }
        self.form = form;
        Ok(())
    }

    /// Roughly what one observation takes to write.
    pub fn cost_in_nanos(&self, world: &World) -> u64 {
        let [rows, columns, _] = self.image.shape(world);
        let by_cell = match self.image {
            Image::Partial(7) => 0,
            Image::Pixels(..) | Image::Map { .. } => 200,
            _ => 2 * rows * columns,
        };
        (by_cell + self.flat_len(world) / 32) as u64
    }

    fn flat_len(&self, world: &World) -> usize {
        let characters = if let Form::Flat(characters) = self.form { characters } else { 0 };
        self.image.shape(world).iter().product::<usize>() + characters * ALPHABET.len()
    }

    pub fn space(&self, world: &World) -> Space {
        match self.form {
            Form::ImageAlone => self.image.space(world),
            Form::Flat(_) => Space::uniform(&[self.flat_len(world)], 0u8, 255),
            Form::Dict => Space::dict([
                ("direction", Space::discrete(4)),
                ("image", self.image.space(world)),
                (
                    "mission",
                    Space::Text { min_length: 0, max_length: LONGEST_MISSION, charset: ALPHABET.into() },
                ),
            ]),
        }
    }

    #[inline]
    pub fn write(&self, state: &State, out: &mut Observation) -> Result<()> {
        let State { world, mission, .. } = state;
        if self.form == Form::Dict {
            out.write_discrete(world.direction as i64)?;
        }
        match (&self.image, self.form) {
            (Image::Symbolic, _) => Image::write_symbolic(world, out.next_leaf()?),
            (image, Form::Flat(characters)) => {
                let leaf = out.next_leaf()?;
                let (pixels, text) = leaf.split_at_mut(leaf.len() - characters * ALPHABET.len());
                image.write(state, pixels);
                write_one_hot(mission, text)?;
            }
            (image, _) => image.write(state, out.next_leaf()?),
        }
        if self.form == Form::Dict { out.write_text(mission) } else { Ok(()) }
    }
}

fn write_one_hot(mission: &str, out: &mut [u8]) -> Result<()> {
    if mission.len() * ALPHABET.len() > out.len() {
        bail!(
            MalformedResult,
            "the mission has {} characters: raise `maxStrLen` of FlatObsWrapper",
            mission.len()
        );
    }
    out.fill(0);
    for (out, letter) in out.chunks_exact_mut(ALPHABET.len()).zip(mission.bytes()) {
        let code = if letter.is_ascii_lowercase() { letter - b'a' } else { 26 + u8::from(letter == b',') };
        out[usize::from(code)] = 1;
    }
    Ok(())
}

fn view_size(args: &mut Args) -> Result<i32> {
    within_view_limit(args.odd_side("agent_view_size", 7, 3)?)
}

pub fn within_view_limit(size: i32) -> Result<i32> {
    match size {
        ..=view::MAX_VIEW_SIZE => Ok(size),
        _ => bail!(Unsupported, "a view of {size} cells is over the native limit of {}", view::MAX_VIEW_SIZE),
    }
}

pub fn tile_size(args: &mut Args, default: usize) -> Result<usize> {
    match args.count("tile_size", default as i32, 1)? as usize {
        size @ ..=MAX_TILE_SIZE => Ok(size),
        _ => bail!(Unsupported, "`tile_size` is over the native limit of {MAX_TILE_SIZE}"),
    }
}
