//! Takes pictures of a pool, for a film or a window.

use envyard_core::{Array, Result, Value, bail};
use envyard_pool::VecEnv;
use envyard_video::Sheet;

/// Takes pictures of the first 64 envs of a pool, tiled. They need `render_mode("rgb_array")`.
#[derive(Debug)]
pub struct Camera {
    frames_per_second: f64,
    sheet: Option<Sheet>,
}

impl Camera {
    /// Fails if the envs say that they have no such mode.
    pub fn new(envs: &VecEnv) -> Result<Self> {
        let metadata = &envs.spec().metadata;
        if let Some(modes @ (Value::List(listed) | Value::Tuple(listed))) = metadata.get("render_modes")
            && !listed.iter().any(|mode| mode == "rgb_array")
        {
            let id = &envs.options().id;
            bail!(
                InvalidArgument,
                "{id} draws no pictures: its render modes are {modes}, without \"rgb_array\""
            );
        }
        let rate = metadata.get("render_fps").and_then(|rate| rate.as_float().ok());
        Ok(Self { frames_per_second: rate.filter(|&rate| rate > 0.0).unwrap_or(30.0), sheet: None })
    }

    /// The envs' `render_fps`, or 30 if they name none.
    pub fn frames_per_second(&self) -> f64 {
        self.frames_per_second
    }

    /// The envs as they are now.
    pub fn shoot(&mut self, envs: &mut VecEnv) -> Result<&Array> {
        let tiles = envs.num_envs().min(Sheet::MAX_TILES);
        // Workers draw side by side. Native pictures come one at a time, and so stay in the cache.
        let mut drawn = envs.render_first(if envs.workers().is_some() { tiles } else { 0 })?.into_iter();
        let mut next = |env| picture(drawn.next().map_or_else(|| envs.render(env), Ok)?, env);
        let first = next(0)?;
        let sheet = match self.sheet.take() {
            Some(mut sheet) => sheet.put(0, &first).map(|()| sheet),
            None => Sheet::new(tiles, &first),
        };
        let sheet = self.sheet.insert(sheet.map_err(|error| error.at_env(0).during("render"))?);
        for env in 1..tiles {
            sheet.put(env, &*next(env)?).map_err(|error| error.at_env(env).during("render"))?;
        }
        Ok(sheet.picture())
    }
}

fn picture(rendered: Value, env: usize) -> Result<Box<Array>> {
    match rendered {
        Value::Array(picture) => Ok(picture),
        other => {
            let cause = "expected a picture, as render_mode=\"rgb_array\" gives";
            Err(envyard_core::error!(MalformedResult, "{cause}, got {other}").at_env(env).during("render"))
        }
    }
}
