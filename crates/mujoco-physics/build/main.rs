//! Specialises the engine to each model.
//!
//! The parts of a step that have no branches are written here, once, for any model. They run on [`symbol`]s, and what
//! they did is written out as straight-line functions, the kernels. The crate itself has the parts that branch.

#[path = "../src/algebra.rs"]
mod algebra;
mod constraints;
#[expect(dead_code, reason = "here the fields are only printed")]
#[path = "../src/description.rs"]
mod description;
mod emit;
mod forces;
mod hessian;
mod kinematics;
mod mass;
mod model;
mod program;
mod spatial;
mod specialise;
mod symbol;

use std::path::Path;
use std::{env, fs, io};

use model::Model;
use specialise::{Specialised, specialise};

const HUMANOID: &[&str] =
    &["qfrc_actuator", "xipos", "cinert", "cvel", "cfrc_ext", "ten_length", "ten_velocity"];

/// Each model's file, the envs in one SIMD block, and what its tasks read besides the state proper.
/// A small model waits on its long chains of operations, so two registers side by side cost it little more than one.
const MODELS: [(&str, usize, &[&str]); 12] = [
    ("inverted_pendulum", 8, &[]),
    ("inverted_double_pendulum", 8, &["site_xpos", "qfrc_constraint"]),
    ("reacher", 8, &["xpos"]),
    ("swimmer", 4, &[]),
    ("hopper", 4, &[]),
    ("half_cheetah", 4, &[]),
    ("walker2d", 4, &[]),
    ("walker2d_v5", 4, &[]),
    ("ant", 4, &["xpos", "cfrc_ext"]),
    ("humanoid", 4, HUMANOID),
    ("humanoidstandup", 4, HUMANOID),
    ("pusher_v5", 4, &["xpos"]),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=models");
    let (mut all, mut modules) = (String::new(), Vec::<(&str, String)>::new());
    for (index, (name, lanes, observed)) in MODELS.into_iter().enumerate() {
        let model = Model::parse(&fs::read_to_string(format!("models/{name}.txt"))?);
        let Specialised { source, description } = specialise(&model, observed);
        // Models that differ only in their tables share their kernels.
        let module = modules.iter().find(|(_, known)| *known == source).map_or(name, |(module, _)| module);
        if module == name {
            all += &format!("mod {name} {{\nuse super::*;\n{source}}}\n");
            modules.push((name, source));
        }
        let slices = ["qpos0", "body_masses", "control_ranges", "hinges", "islands", "limits", "pairs"];
        let borrow =
            |text: String, field: &&str| text.replace(&format!(" {field}: ["), &format!(" {field}: &["));
        let description = slices.iter().fold(format!("{description:?}"), borrow);
        // Walker2d's contacts change so fast that sorting within a step gains more than it costs.
        let sorts_per_step = if name.starts_with("walker2d") { 4 } else { 1 };
        all += &format!(
            "/// The model of Gymnasium's `{name}.xml`.\n\
             pub static {}: Model = Model {{\nindex: {index}, lanes: {lanes},\n\
             sorts_per_step: {sorts_per_step}, scalar: {module}::engine,\n\
             #[cfg(target_arch = \"x86_64\")]\n\
             wide: |description, simd| {module}::engine(description, f64x{lanes}::splat(simd, 0.0)),\n\
             description: {description} }};\n",
            name.to_uppercase()
        );
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("models.rs"), all)
}
