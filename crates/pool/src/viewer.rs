//! Whoever is shown the envs after every reset and step, as a window is.

use envyard_core::{Dict, Result};

use crate::VecEnv;

pub(crate) type Viewer = Box<dyn FnMut(&mut VecEnv) -> Result<()> + Send>;

impl VecEnv {
    /// Has `viewer` called on the caller's thread after every reset and step. Only it gets the pictures:
    /// to anyone else [`VecEnv::render`] then gives `None`, as in Gymnasium's "human" mode.
    #[doc(hidden)]
    pub fn set_viewer(&mut self, viewer: impl FnMut(&mut VecEnv) -> Result<()> + Send + 'static) {
        self.viewer = Some(Box::new(viewer));
    }

    /// The metadata, for whoever adds to what the envs can do.
    #[doc(hidden)]
    pub fn metadata_mut(&mut self) -> &mut Dict {
        &mut self.spec.metadata
    }

    #[inline]
    pub(crate) fn show(&mut self) -> Result<()> {
        if self.viewer.is_some() { self.call_viewer() } else { Ok(()) }
    }

    #[cold]
    fn call_viewer(&mut self) -> Result<()> {
        let Some(mut viewer) = self.viewer.take() else { return Ok(()) };
        let shown = viewer(self);
        self.viewer = Some(viewer);
        // The caller loses this step's results with the error, so it must not step on as if it had them.
        self.settle(shown)
    }
}
