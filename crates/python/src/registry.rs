//! The envs of this wheel.

use std::sync::OnceLock;

use envyard::Registry;

pub static REGISTRY: OnceLock<Registry> = OnceLock::new();

pub fn registry() -> &'static Registry {
    REGISTRY.get().expect("Python reaches us only through a module that is filled")
}
