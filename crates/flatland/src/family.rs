//! Flatland as a family of envs.

use envyard_core::{Blueprint, Family, FamilyRequest, Reference, Registration, Result};

/// The family of `Flatland-v0`.
pub struct FlatlandFamily;

impl Family for FlatlandFamily {
    fn registrations(&self) -> Vec<Registration> {
        vec![Registration { id: "Flatland-v0".into(), ..Registration::default() }]
    }

    /// flatland-rl registers no id.
    fn reference(&self) -> Option<Reference> {
        None
    }

    fn native(&self, _: &str, request: &FamilyRequest) -> Result<Blueprint> {
        crate::blueprint(request.arguments)
    }
}
