//! A window that shows frames at their rate.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use envyard_core::{Array, Error, Result, error};
use minifb::{InputCallback, Key, ScaleMode, WindowOptions};

use crate::picture::Picture;

const IS_X11: bool = cfg!(all(unix, not(target_os = "macos")));
/// A window opens no larger than this, and a small picture is magnified by a whole factor up to the second.
const LARGEST: [usize; 2] = [1600, 1000];
const MAGNIFIED: usize = 720;
/// While waiting for the next frame, the window answers the user this often.
const ATTENTION: Duration = Duration::from_millis(30);

/// Fails if there is plainly no display to open a window on.
pub fn expect_display() -> Result<()> {
    if IS_X11 && std::env::var_os("DISPLAY").is_none_or(|name| name.is_empty()) {
        return Err(no_window("there is no display, since DISPLAY is not set"));
    }
    Ok(())
}

fn no_window(cause: impl std::fmt::Display) -> Error {
    error!(System, "cannot open a window: {cause}. Without one, use render_mode=\"rgb_array\" or --record")
}

/// A window, which opens with its first picture. The user can resize it, and close it, also by Escape.
pub struct Window {
    title: String,
    period: Duration,
    state: State,
}

enum State {
    Unopened,
    Open(Box<Screen>),
    Closed,
}

struct Screen {
    window: minifb::Window,
    thread: ThreadId,
    escape: Escape,
    /// `0RGB`.
    pixels: Vec<u32>,
    /// When the frame on show has had its time.
    due: Instant,
}

/// Whether Escape has been pressed. Asking for the key's state would miss a tap between two frames.
#[derive(Clone, Default)]
struct Escape(Arc<AtomicBool>);

impl InputCallback for Escape {
    fn add_char(&mut self, _: u32) {}

    fn set_key_state(&mut self, key: Key, is_down: bool) {
        self.0.fetch_or(key == Key::Escape && is_down, Ordering::Relaxed);
    }
}

#[allow(unsafe_code)]
// SAFETY: on X11, minifb calls `XInitThreads` and gives each window a connection of its own, and our callback
// is `Send`. Elsewhere, `show` and `drop` touch the window only on the thread that opened it.
unsafe impl Send for Screen {}

impl Window {
    /// Fails if there is plainly no display.
    pub fn new(title: &str, frames_per_second: f64) -> Result<Self> {
        let period = Duration::from_secs_f64(crate::frame_seconds(frames_per_second)?);
        expect_display().map(|()| Self { title: title.replace('\0', ""), period, state: State::Unopened })
    }

    /// Whether the user has closed the window.
    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    /// Waits until the last picture has had its time, and shows this one. A closed window does neither.
    pub fn show(&mut self, picture: &Array) -> Result<()> {
        let picture = Picture::of(picture)?;
        if let State::Unopened = self.state {
            self.state = State::Open(Box::new(Screen::open(&self.title, &picture)?));
        }
        let State::Open(screen) = &mut self.state else { return Ok(()) };
        if !screen.is_ours() {
            return Err(error!(InvalidState, "on this system a window belongs to the thread that opened it"));
        }
        if !screen.show(picture, self.period)? {
            self.state = State::Closed;
        }
        Ok(())
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if matches!(&self.state, State::Open(screen) if !screen.is_ours()) {
            std::mem::forget(std::mem::replace(&mut self.state, State::Closed));
        }
    }
}

impl Screen {
    fn open(title: &str, &Picture { width, height, .. }: &Picture) -> Result<Self> {
        let smaller = width.div_ceil(LARGEST[0]).max(height.div_ceil(LARGEST[1]));
        let larger = (MAGNIFIED / width.max(height)).max(1);
        let [width, height] = [width, height].map(|side| side.div_ceil(smaller) * larger);
        let options = WindowOptions {
            resize: true,
            scale_mode: ScaleMode::AspectRatioStretch,
            ..WindowOptions::default()
        };
        let mut window = minifb::Window::new(title, width, height, options).map_err(|cause| {
            let display = std::env::var("DISPLAY").map(|name| format!(" on display {name:?}"));
            no_window(format_args!("{cause}{}", display.unwrap_or_default()))
        })?;
        // We keep the time ourselves.
        window.set_target_fps(0);
        let escape = Escape::default();
        window.set_input_callback(Box::new(escape.clone()));
        Ok(Self {
            window,
            escape,
            thread: std::thread::current().id(),
            pixels: Vec::new(),
            due: Instant::now(),
        })
    }

    fn is_ours(&self) -> bool {
        IS_X11 || self.thread == std::thread::current().id()
    }

    fn is_wanted(&self) -> bool {
        self.window.is_open() && !self.escape.0.load(Ordering::Relaxed)
    }

    /// Returns whether the user still wants the window.
    fn show(&mut self, picture: Picture, period: Duration) -> Result<bool> {
        // minifb would shrink by dropping pixels, and thin lines with them.
        let (width, height) = self.window.get_size();
        let Picture { width, height, pixels } = picture.fitted([width.max(1), height.max(1)]);
        self.pixels.clear();
        self.pixels
            .extend(pixels.iter().map(|&[red, green, blue]| u32::from_be_bytes([0, red, green, blue])));
        while let Some(left) = self.due.checked_duration_since(Instant::now()) {
            self.window.update();
            if !self.is_wanted() {
                return Ok(false);
            }
            std::thread::sleep(left.min(ATTENTION));
        }
        // A caller that was late gets no burst of frames to catch up.
        self.due = Instant::now() + period.checked_sub(self.due.elapsed()).unwrap_or(period);
        let drawn = self.window.update_with_buffer(&self.pixels, width, height);
        drawn.map_err(|cause| error!(System, "cannot draw in the window: {cause}"))?;
        Ok(self.is_wanted())
    }
}
