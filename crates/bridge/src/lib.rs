//! Python envs in child processes. Nothing here links libpython, and what differs by system is in `system`.
//!
//! A worker is the user's own interpreter, running the modules in `envyard_worker/`. Observations and
//! actions of fixed size lie in shared memory; everything else travels over one socket.

mod channel;
mod codec;
mod crash;
mod interpreter;
mod launch;
mod memory;
mod parallel;
mod polling;
mod process;
mod recipe;
mod record;
mod recorder;
mod spaces;
mod system;
mod trial;
mod worker;

pub use channel::{Handler, Host};
pub use crash::Crash;
pub use interpreter::{ContextServer, Interpreter, find_interpreter};
pub use launch::Launched;
pub use process::{BOOT, WORKER_MODULES};
pub use recipe::{Launch, Source};
pub use system::{OwnedSocket, adopt_socket, path_from_python};
