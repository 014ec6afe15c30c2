//! What a render mode means for building a pool: whose pixels it gets, and the window of "human".

use envyard_core::{Arguments, Pictures, Result, Value, bail};
use envyard_pool::VecEnv;

use crate::{Config, Request};

fn asks_for(config: &Config, mode: &str) -> bool {
    let mut dicts = config.each_env_kwargs.iter().chain([&config.env_kwargs]);
    config.render_mode.as_deref() == Some(mode)
        || dicts.any(|dict| dict.get("render_mode").is_some_and(|given| given == mode))
}

/// Fails as unsupported where the reference is to draw: because we draw nothing, or because a Python program that
/// left the choice to us may rely on the reference's pixels.
pub(crate) fn expect_native_pictures(request: &Request, pictures: Pictures) -> Result<()> {
    let Arguments { shared, each, .. } = request.arguments;
    let mut modes = each.iter().chain([shared]).filter_map(|arguments| arguments.get("render_mode"));
    let is_choice_ours = request.config.backend == crate::Backend::Auto;
    let is_python = request.caller.in_process.is_some();
    let (is_human, is_array) = (asks_for(request.config, "human"), asks_for(request.config, "rgb_array"));
    let reason = match pictures {
        Pictures::None if modes.any(|mode| *mode != Value::None) => {
            "the native env draws nothing, so a render mode needs backend=\"python\""
        }
        Pictures::Own if is_python && is_choice_ours && (is_human || is_array) => {
            "the native pictures are not the reference's"
        }
        _ => return Ok(()),
    };
    // With no display, pygame would draw into nothing and not say so. Naming its driver asks for just that.
    #[cfg(feature = "window")]
    if is_human && ["SDL_VIDEODRIVER", "WAYLAND_DISPLAY"].iter().all(|name| std::env::var_os(name).is_none())
    {
        envyard_video::expect_display()?;
    }
    bail!(Unsupported, "{reason}")
}

/// Builds native envs. Any that draw an "rgb_array" have the mode "human" through it.
pub(crate) fn build_native(request: &Request, build: impl Fn(&Request) -> Result<VecEnv>) -> Result<VecEnv> {
    if !asks_for(request.config, "human") {
        return build(request).map(offer_window);
    }
    if request.arguments.each.iter().any(|own| own.get("render_mode").is_some()) {
        bail!(
            InvalidArgument,
            "render_mode=\"human\" is for all envs of a pool, so no env can have its own mode"
        );
    }
    if request.config.batch_size.is_some() {
        bail!(
            InvalidArgument,
            "render_mode=\"human\" shows all envs at once, so it cannot have a batch_size"
        );
    }
    let mut arguments = request.arguments.clone();
    arguments.shared.insert("render_mode", "rgb_array");
    open_window(offer_window(build(&Request { arguments: &arguments, ..*request })?))
}

/// Lists "human" only where there is a display: Gymnasium's checker tries every mode that is listed.
fn offer_window(mut envs: VecEnv) -> VecEnv {
    #[cfg(feature = "window")]
    let has_display = envyard_video::expect_display().is_ok();
    #[cfg(not(feature = "window"))]
    let has_display = false;
    if let Some(Value::List(modes)) = envs.spec().metadata.get("render_modes")
        && has_display
        && modes.iter().any(|mode| mode == "rgb_array")
        && !modes.iter().any(|mode| mode == "human")
    {
        let modes = Value::List([&["human".into()], &modes[..]].concat());
        envs.metadata_mut().insert("render_modes", modes);
    }
    envs
}

/// Once the user has closed the window, the envs play on unseen, at full speed.
#[cfg(feature = "window")]
fn open_window(mut envs: VecEnv) -> Result<VecEnv> {
    let mut camera = crate::Camera::new(&envs)?;
    let mut window = crate::Window::new(&envs.options().id, camera.frames_per_second())?;
    envs.set_viewer(move |envs| if window.is_closed() { Ok(()) } else { window.show(camera.shoot(envs)?) });
    Ok(envs)
}

#[cfg(not(feature = "window"))]
fn open_window(_: VecEnv) -> Result<VecEnv> {
    bail!(Unsupported, "render_mode=\"human\" needs the cargo feature `window`")
}
