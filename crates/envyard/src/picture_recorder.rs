//! Films and shows what `evaluate` plays.

use std::ops::ControlFlow;

use envyard_core::Result;
use envyard_pool::VecEnv;

use crate::{Camera, Evaluation, Recorder};

/// Takes a picture after every step, for a film, a window or both. Closing the window ends the run.
pub struct PictureRecorder {
    camera: Camera,
    #[cfg(feature = "film")]
    film: Option<crate::Film>,
    #[cfg(feature = "window")]
    title: String,
    #[cfg(feature = "window")]
    window: Option<crate::Window>,
}

impl PictureRecorder {
    /// A recorder with neither yet. The envs need `render_mode("rgb_array")`.
    pub fn new(envs: &VecEnv) -> Result<Self> {
        Ok(Self {
            camera: Camera::new(envs)?,
            #[cfg(feature = "film")]
            film: None,
            #[cfg(feature = "window")]
            title: envs.options().id.clone(),
            #[cfg(feature = "window")]
            window: None,
        })
    }

    /// Writes a GIF, at the envs' frame rate.
    #[cfg(feature = "film")]
    pub fn film(mut self, path: impl AsRef<std::path::Path>) -> Result<Self> {
        self.film = Some(crate::Film::create(path, self.camera.frames_per_second())?);
        Ok(self)
    }

    /// Shows the run in a window, and slows it to the envs' frame rate.
    #[cfg(feature = "window")]
    pub fn window(mut self) -> Result<Self> {
        self.window = Some(crate::Window::new(&self.title, self.camera.frames_per_second())?);
        Ok(self)
    }
}

impl Recorder for PictureRecorder {
    fn watch(&mut self, envs: &mut VecEnv, _: &Evaluation) -> Result<ControlFlow<()>> {
        let picture = self.camera.shoot(envs)?;
        // The window goes first: if it cannot open, an older film is still there.
        #[cfg(feature = "window")]
        self.window.iter_mut().try_for_each(|window| window.show(picture))?;
        #[cfg(feature = "film")]
        self.film.iter_mut().try_for_each(|film| film.add(picture))?;
        #[cfg(feature = "window")]
        if self.window.as_ref().is_some_and(crate::Window::is_closed) {
            return Ok(ControlFlow::Break(()));
        }
        Ok(ControlFlow::Continue(()))
    }
}
