//! Makes the two films of the README: `cargo run --release --example readme_pictures docs`.

use std::path::Path;

use envyard::{Array, Config, Film, Generator, Result, Sheet};

fn main() -> Result<()> {
    let folder = std::env::args().nth(1).unwrap_or(".".into());
    flatland(Path::new(&folder))?;
    classic(Path::new(&folder))
}

/// Every train takes its shortest path. With this seed, none blocks another for good.
fn flatland(folder: &Path) -> Result<()> {
    let config = Config::new("Flatland-v0").set("x_dim", 45).set("y_dim", 22).set("n_agents", 10);
    let config =
        config.set("n_cities", 4).set("max_rail_pairs_in_city", 2).set("speed_ratios", envyard::Dict::new());
    let config = config
        .set("malfunction_interval", 150)
        .set("malfunction_duration_min", 8)
        .set("malfunction_duration_max", 14);
    let mut envs = config.set("render_cell_size", 20).render_mode("rgb_array").make_parallel_vec()?;
    let (mut film, mut step) = (Film::create(folder.join("flatland.gif"), 10.0)?, envs.reset(1165)?);
    while !step.over[0] {
        let distances = envs.get_attr(0, "action_distances")?;
        let nearest =
            |by_action: &[f32]| [2, 1, 3].into_iter().min_by(|&a, &b| by_action[a].total_cmp(&by_action[b]));
        let actions: Vec<i64> =
            distances.as_slice()?.chunks(5).filter_map(nearest).map(|it| it as i64).collect();
        step = envs.step(&actions)?;
        film.add(envs.render(0)?.as_array()?)?;
    }
    Ok(())
}

/// Six envs at half their size, under random actions, each at about its own frame rate.
fn classic(folder: &Path) -> Result<()> {
    let ids = ["CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCar-v0", "FrozenLake8x8-v1", "Taxi-v4"];
    let frames_per_step = [1, 1, 1, 1, 5, 5];
    let pools = ids.map(|id| Config::new(id).render_mode("rgb_array").make_vec());
    let mut pools = pools.into_iter().collect::<Result<Vec<_>>>()?;
    let (mut film, mut rng) = (Film::create(folder.join("classic.gif"), 20.0)?, Generator::new(1));
    let mut sheet = Sheet::new(ids.len(), &Array::full(&[200, 300, 3], 0u8))?;
    for frame in 0..50 {
        for (tile, envs) in pools.iter_mut().enumerate() {
            if frame == 0 {
                envs.reset(3)?;
            } else if frame % frames_per_step[tile] == 0 {
                envs.step(&envs.sample_actions(&mut rng)?)?;
            }
            sheet.put(tile, envs.render(0)?.as_array()?)?;
        }
        film.add(sheet.picture())?;
    }
    Ok(())
}
