//! Turns the signals that would end the command at once into a request to stop, or into an error.
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};
use std::time::Instant;

use libc::{SIG_DFL, SIG_IGN, SIGINT, SIGTERM, c_int, sighandler_t};

/// A signal within this many milliseconds of the first is the same one: `timeout` and others send each twice.
const DUPLICATE_MILLISECONDS: u64 = 100;

static INSTALLED_AT: OnceLock<Instant> = OnceLock::new();
/// The first signal, or 0, and its time in milliseconds after `INSTALLED_AT`.
static RECEIVED: AtomicI32 = AtomicI32::new(0);
static RECEIVED_AT: AtomicU64 = AtomicU64::new(u64::MAX);
static IS_PENDING: AtomicBool = AtomicBool::new(false);

extern "C" fn request_stop(signal: c_int) {
    let now = INSTALLED_AT.get().map_or(0, |start| start.elapsed().as_millis() as u64);
    if RECEIVED.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
        RECEIVED_AT.store(now, SeqCst);
        IS_PENDING.store(true, SeqCst);
    } else if now.saturating_sub(RECEIVED_AT.load(SeqCst)) > DUPLICATE_MILLISECONDS {
        end_by(signal);
    }
}

#[cfg(unix)]
extern "C" fn do_nothing(_: c_int) {}

/// Installs a handler, unless the command was started with this signal ignored, as under `nohup`.
fn catch(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: our handlers only use atomics, the clock, `signal` and `raise`, which are safe within a handler.
    unsafe {
        if libc::signal(signal, handler as sighandler_t) == SIG_IGN {
            libc::signal(signal, SIG_IGN);
        }
    }
}

fn end_by(signal: c_int) {
    // SAFETY: the default action runs no code of ours.
    unsafe {
        libc::signal(signal, SIG_DFL);
        libc::raise(signal);
    }
}

/// From now on, a write past `ulimit -f` fails as one to a full disk does.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    catch(libc::SIGXFSZ, do_nothing);
}

/// From now on, a first Ctrl-C, SIGTERM or SIGHUP only sets [`is_pending`]. A second ends the process.
pub fn catch_requests_to_stop() {
    INSTALLED_AT.get_or_init(Instant::now);
    catch(SIGINT, request_stop);
    catch(SIGTERM, request_stop);
    #[cfg(unix)]
    catch(libc::SIGHUP, request_stop);
}

/// Whether the work at hand is to stop.
pub fn is_pending() -> bool {
    IS_PENDING.load(SeqCst)
}

/// Says whether a signal was pending, and lets waits run their course again.
pub fn take_pending() -> bool {
    IS_PENDING.swap(false, SeqCst)
}

/// Ends the process by the signal that it has received, if any, so that a shell's loop around it stops too.
pub fn pass_on() {
    match RECEIVED.load(SeqCst) {
        0 => {}
        signal => end_by(signal),
    }
}
