//! The emulator against ale-py.

mod games;
mod home_made;
mod reference;
mod rules;
