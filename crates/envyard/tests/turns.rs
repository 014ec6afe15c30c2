//! Turn-based games and action masks, from Rust.
#![cfg(all(feature = "board-games", feature = "classic"))]

use envyard::{Budget, Columns, Config, Policy, RandomPolicy, Result, Value, evaluate};

#[test]
fn one_game_is_played_move_by_move() -> Result<()> {
    let mut game = envyard::make_aec("classic/tictactoe-v3")?;
    let reports = game.reset(0)?;
    assert_eq!(reports.iter().map(|it| it.observation == Value::None).collect::<Vec<_>>(), [false, true]);
    for (cell, player) in [(0, "player_1"), (3, "player_2"), (1, "player_1"), (4, "player_2")] {
        assert_eq!(game.mover(), Some(player.into()));
        game.step(cell)?;
    }
    let reports = game.step(2)?;
    assert_eq!(
        reports.iter().map(|it| (it.reward, it.terminated)).collect::<Vec<_>>(),
        [(1.0, true), (-1.0, true)]
    );
    assert!(game.mover().is_none() && game.step(5).is_err());
    Ok(())
}

#[test]
fn many_games_take_one_action_each() -> Result<()> {
    let mut games = envyard::make_aec_vec("classic/tictactoe-v3", 2)?;
    games.reset(0)?;
    let step = games.step(&[0, 8])?;
    assert_eq!(step.agent, [1, 1]);
    let legal: Vec<bool> = (0..18).map(|at| at != 0 && at != 17).collect();
    assert_eq!(games.action_masks()?.as_slice::<bool>()?, legal);
    let seen = games.movers_observations(&step)?;
    assert!(seen.leaf::<i8>("action_mask")?.iter().map(|&flag| flag == 1).eq(legal));
    assert!(envyard::make_parallel_vec("classic/tictactoe-v3", 2).is_err());
    Ok(())
}

#[test]
fn a_random_policy_makes_only_legal_moves() -> Result<()> {
    // An illegal move ends a game with a truncation and a sum of -1, and costs a taxi 10.
    for id in ["classic/connect_four-v3", "Taxi-v4"] {
        let mut envs = Config::new(id).num_envs(8).episode_statistics(true).make_vec()?;
        let (mut policy, mut actions) = (RandomPolicy::new(Some(0)), Columns::zeros(&envs.spec().action, 8));
        let mut step = envs.reset(0)?;
        for _ in 0..150 {
            policy.act(&step, &mut actions)?;
            step = envs.step(&actions)?;
            assert!(!step.truncated.contains(&true) && !step.rewards.contains(&-10.0));
        }
        let played = evaluate(&mut envs, &mut policy, 0, Budget::Episodes(40), &mut ())?;
        let least = |length: u64| if id == "Taxi-v4" { -(length as f64) } else { 0.0 };
        assert!(played.episodes.iter().all(|it| it.episode_return >= least(it.length)));
    }
    Ok(())
}
