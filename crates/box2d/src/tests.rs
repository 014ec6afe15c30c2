//! What the tests of the Python package cannot reach. Those compare the envs with Gymnasium's.

use envyard_core::snapshot::Writer;
use envyard_core::{Action, Args, Columns, Dict, ErrorKind, Generator, Spec};
use fearless_simd::Level;

use crate::engine::{World, step_worlds};
use crate::env::Task;
use crate::lander::Lander;
use crate::walker::Walker;

/// Some worlds after random steps and resets.
fn play<T: Task>(level: Option<Level>, num_envs: usize) -> Vec<World<T>> {
    let new_task = || T::new(&mut Args::new(&Dict::new()), true).unwrap();
    let (observation, action) = new_task().spaces();
    let layout = Spec::new(observation, action).unwrap().action;
    let (mut actions, mut rng) = (Columns::zeros(&layout, num_envs), Generator::new(0));
    let mut tasks: Vec<_> = (0..num_envs).map(|_| (new_task(), true)).collect();
    let mut worlds: Vec<_> = (0..num_envs).map(|_| World::default()).collect();
    for _ in 0..300 {
        actions.sample(&mut rng).unwrap();
        for (env, ((task, is_over), world)) in tasks.iter_mut().zip(&mut worlds).enumerate() {
            let action = Action::new(&layout, actions.rows(), env);
            if *is_over { task.start(world, &mut rng) } else { task.act(world, action, &mut rng) }.unwrap();
        }
        step_worlds(level, &mut worlds.iter_mut().collect::<Vec<_>>());
        for ((task, is_over), world) in tasks.iter_mut().zip(&worlds) {
            *is_over = task.judge(world).terminated;
        }
    }
    worlds
}

fn saved<T: Task>(level: Option<Level>, num_envs: usize) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.put(&play::<T>(level, num_envs)).unwrap();
    writer.bytes().to_vec()
}

#[test]
fn every_instruction_set_leaves_the_same_state() {
    let widest = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [Some(widest), widest.as_avx2().map(Level::Avx2)];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(widest)];
    for num_envs in [1, 5, 53] {
        let expected = [saved::<Lander>(None, num_envs), saved::<Walker>(None, num_envs)];
        for level in levels {
            let found = [saved::<Lander>(level, num_envs), saved::<Walker>(level, num_envs)];
            assert!(found == expected, "{num_envs} envs with {level:?}");
        }
    }
}

#[test]
fn a_saved_world_that_contradicts_itself_is_refused() {
    let sound = || play::<Walker>(None, 1).remove(0);
    assert!(sound().check_and_prepare().is_ok());
    let (mut without_terrain, mut without_shin) = (sound(), sound());
    without_terrain.terrain.clear();
    without_shin.bodies.pop();
    for mut world in [without_terrain, without_shin] {
        assert_eq!(world.check_and_prepare().unwrap_err().kind(), ErrorKind::Snapshot);
    }
}
