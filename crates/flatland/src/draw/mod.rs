//! The render mode "rgb_array". Rails and stations are drawn once an episode, and trains on a copy of that.

mod frame;
mod legend;
mod map;
mod trains;

use envyard_canvas::{Canvas, Color, color};
use envyard_core::{Result, bail};

pub use self::frame::Drawing;
use self::frame::Frame;
use self::legend::Legend;
use self::map::Map;
use self::trains::TrainSprites;
use crate::{Dimensions, World, tree_cells};

const TREE: Color = [255, 226, 120];

/// Draws the frames of one env.
pub(crate) struct Renderer {
    drawing: Drawing,
    frame: Frame,
    /// Made for the first frame, since most envs of a batch are never shown.
    tools: Option<(TrainSprites, Legend)>,
    map: Option<Map>,
}

impl Renderer {
    pub fn new(drawing: Drawing, dimensions: Dimensions) -> Result<Self> {
        if let Some(handle) = drawing.tree.filter(|&handle| handle >= dimensions.trains) {
            bail!(InvalidArgument, "render_tree names train {handle}, and there are {}", dimensions.trains);
        }
        Ok(Self { frame: Frame::new(&drawing, dimensions)?, drawing, tools: None, map: None })
    }

    /// Refuses a map that the drawing does not fit.
    pub fn check(&self, dimensions: Dimensions) -> Result<()> {
        Frame::new(&self.drawing, dimensions).map(drop)
    }

    /// Forgets the map, before another episode.
    pub fn start(&mut self, dimensions: Dimensions) -> Result<()> {
        let frame = Frame::new(&self.drawing, dimensions)?;
        if frame != self.frame {
            (self.frame, self.tools) = (frame, None);
        }
        self.map = None;
        Ok(())
    }

    pub fn render(&mut self, world: &World) -> Result<Canvas> {
        let frame = self.frame;
        let (sprites, legend) =
            self.tools.get_or_insert_with(|| (TrainSprites::new(frame.side), Legend::new(frame.size())));
        let map = self.map.get_or_insert_with(|| {
            let [width, height] = frame.size();
            Map::new(Canvas::new(width, height + legend.height(), color::PAPER), frame, world.scene())
        });
        let mut canvas = map.canvas().clone();
        if let Some(handle) = self.drawing.tree.filter(|&handle| handle < world.trains().len()) {
            let cells = tree_cells(world, handle, self.drawing.tree_depth)?;
            cells.into_iter().for_each(|cell| map.highlight(&mut canvas, world.scene(), cell, TREE));
        }
        sprites.draw(&mut canvas, frame, world, map.train_colors());
        legend.draw(&mut canvas, world);
        Ok(canvas)
    }
}
