//! Plays at random, and compares the buffer with a model that keeps a whole copy of every transition.

use envyard::tensors::{ReplayBatch, ReplayBuffer, ReplayOptions};
use envyard::{
    Action, Autoreset, Columns, Config, Context, Env, FilterConfig, Generator, Observation, Registry, Reset,
    Result, Space, Step, Transition, Value, VecEnv, bail,
};
use serde::{Deserialize, Serialize};

const MODES: [Autoreset; 3] = [Autoreset::NextStep, Autoreset::SameStep, Autoreset::Disabled];

/// Draws its observation from so few that they repeat, also across resets. It may fail in any call.
#[derive(Serialize, Deserialize)]
struct Dice {
    sides: i64,
    has_text: bool,
    failure_rate: f64,
    shown: i64,
}

impl Dice {
    fn roll(&mut self, context: &mut Context) -> Result<()> {
        // A seeded reset would fail in the same way on every try.
        if context.seed.is_none() && context.rng.random() < self.failure_rate {
            bail!(EnvFailure, "bad luck");
        }
        self.shown = context.rng.integers(0, self.sides);
        Ok(())
    }
}

impl Env for Dice {
    fn spaces(&self) -> (Space, Space) {
        let pair = Space::Tuple(vec![Space::discrete(self.sides), Space::uniform(&[2], -1e9, 1e9)]);
        let mut entries = vec![("screen", Space::uniform(&[8, 8], 0u8, 255)), ("pair", pair)];
        if self.has_text {
            entries
                .push(("words", Space::Text { min_length: 0, max_length: 9, charset: "0123456789".into() }));
        }
        (Space::dict(entries), Space::Tuple(vec![Space::discrete(3), Space::uniform(&[2], -1f32, 1.0)]))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        self.roll(context)
    }

    fn step(&mut self, _: Action, context: &mut Context) -> Result<Transition> {
        self.roll(context)?;
        context.info("played", true);
        Ok(Transition::new(context.rng.uniform(-1.0, 1.0), context.rng.random() < 0.1))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write(&[self.shown as u8; 64])?;
        out.write_discrete(self.shown)?;
        out.write(&[self.shown as f64, -0.0])?;
        if self.has_text { out.write_text(&self.shown.to_string()) } else { Ok(()) }
    }
}

pub fn make_dice(config: Config) -> VecEnv {
    let mut registry = Registry::default();
    registry.register("Dice-v0", |args| {
        let (sides, has_text) = (args.int("sides", 1000)?, args.bool("has_text", false)?);
        Ok(Dice { sides, has_text, failure_rate: args.float("failure_rate", 0.0)?, shown: 0 })
    });
    registry.make_vec(&config).unwrap()
}

struct Kept {
    episode: usize,
    observation: Value,
    action: Value,
    reward: f64,
    next_observation: Value,
    terminated: bool,
    truncated: bool,
}

/// What the player knows of one env.
#[derive(Clone, Default)]
struct Seat {
    episode: usize,
    observation: Value,
    action: Value,
    has_ended: bool,
}

struct Player {
    envs: VecEnv,
    buffer: ReplayBuffer,
    rng: Generator,
    kept: Vec<Kept>,
    seats: Vec<Seat>,
    episodes: usize,
}

impl Player {
    fn mask(&mut self, rate: f64) -> Vec<bool> {
        self.seats.iter().map(|_| self.rng.random() < rate).collect()
    }

    fn may_step(&self, env: usize) -> bool {
        !(self.seats[env].has_ended && self.envs.options().autoreset == Autoreset::Disabled)
    }

    fn new_episode(&mut self, env: usize) {
        self.episodes += 1;
        self.seats[env].episode = self.episodes;
    }

    /// Resets some envs at random, and those that must be.
    fn reset_some(&mut self) -> Result<Step> {
        let (mut mask, surely) = (self.mask(0.3), self.rng.up_to(self.seats.len() as u64 - 1) as usize);
        (0..mask.len()).for_each(|env| mask[env] |= env == surely || !self.may_step(env));
        let step = self.envs.reset(Reset::unseeded().mask(&mask[..]))?;
        for (env, &is_reset) in mask.iter().enumerate() {
            self.seats[env].observation = step.observations.value(env);
            if is_reset {
                self.seats[env].has_ended = false;
                self.new_episode(env);
            }
        }
        Ok(step)
    }

    fn awaits_reset(&self, env: usize) -> bool {
        self.seats[env].has_ended && self.envs.options().autoreset != Autoreset::SameStep
    }

    /// Random actions, and none for the envs whose ending `step` shows, which ignore theirs.
    fn choose(&mut self, step: &Step, env_ids: &[usize]) -> Result<Vec<Value>> {
        let choose = |(&env, &is_over): (&usize, &bool)| {
            let is_ignored = is_over && self.awaits_reset(env);
            let action =
                if is_ignored { Value::None } else { self.envs.action_space().sample(&mut self.rng)? };
            self.seats[env].action = action.clone();
            Ok(action)
        };
        env_ids.iter().zip(&step.over).map(choose).collect()
    }

    /// Keeps the results of an env that was told to move.
    fn keep(&mut self, step: &Step, row: usize, env: usize) {
        let (terminated, truncated) = (step.terminated[row], step.truncated[row]);
        let (observations, infos) = match &step.finals {
            Some(finals) if terminated || truncated => (&finals.observations, &finals.infos),
            _ => (&step.observations, &step.infos),
        };
        let Seat { episode, observation, action, .. } = self.seats[env].clone();
        let has_played = match &*self.envs.options().id {
            "Dice-v0" => infos.get(row, "played").is_some(),
            _ => !self.awaits_reset(env),
        };
        if has_played {
            let (reward, next_observation) = (step.rewards[row], observations.value(row));
            self.kept.push(Kept {
                episode,
                observation,
                action,
                reward,
                next_observation,
                terminated,
                truncated,
            });
        }
        self.seats[env].observation = step.observations.value(row);
        self.seats[env].has_ended = terminated || truncated;
        if terminated || truncated {
            self.new_episode(env);
        }
    }

    fn play_in_step(&mut self, mut step: Step, steps: usize) -> Result<()> {
        let all = Vec::from_iter(0..self.seats.len());
        for _ in 0..steps {
            let (actions, rate) = (self.choose(&step, &all)?, self.rng.choice(&[0.5, 1.0, 1.0]));
            let mut mask = self.mask(rate);
            all.iter().for_each(|&env| mask[env] &= self.may_step(env));
            let next = match mask.contains(&false) {
                true => self.envs.step_masked(&actions, &mask)?,
                false => self.envs.step(&actions)?,
            };
            self.buffer.push(&step, &actions, &next)?;
            all.iter().filter(|&&env| mask[env]).for_each(|&env| self.keep(&next, env, env));
            step = next;
        }
        Ok(())
    }

    fn play_first_ready(&mut self, mut step: Step, steps: usize) -> Result<()> {
        let mut env_ids = Vec::from_iter(0..self.seats.len());
        for turn in 0.. {
            if turn < steps {
                let actions = self.choose(&step, &env_ids)?;
                self.buffer.push_sent(&step, &actions, &env_ids)?;
                let (actions, env_ids): (Vec<_>, Vec<_>) =
                    actions.into_iter().zip(env_ids).filter(|&(_, env)| self.may_step(env)).unzip();
                self.envs.send(&actions, &env_ids)?;
            }
            if self.envs.in_flight() == 0 {
                break;
            }
            (step, env_ids) = self.envs.recv()?;
            self.buffer.push_received(&step, &env_ids)?;
            env_ids.iter().enumerate().for_each(|(row, &env)| self.keep(&step, row, env));
        }
        Ok(())
    }

    fn expected(&self, ids: &[u64]) -> Result<ReplayBatch> {
        let ReplayOptions { n_steps, gamma, .. } = *self.buffer.options();
        let steps_from = |&id: &u64| {
            let later = &self.kept[id as usize..];
            Vec::from_iter(later.iter().filter(|it| it.episode == later[0].episode).take(n_steps))
        };
        let runs = Vec::from_iter(ids.iter().map(steps_from));
        let (firsts, lasts) = (runs.iter().map(|run| run[0]), runs.iter().map(|run| run[run.len() - 1]));
        let (spec, discount) = (self.envs.spec(), |steps: usize| gamma.powi(steps as i32));
        let sum =
            |run: &Vec<&Kept>| run.iter().enumerate().map(|(at, it)| discount(at) * it.reward).sum::<f64>();
        let columns = |layout, values: Vec<Value>| Columns::from_values(layout, &values);
        Ok(ReplayBatch {
            ids: ids.to_vec(),
            observations: columns(
                &spec.observation,
                firsts.clone().map(|it| it.observation.clone()).collect(),
            )?,
            actions: columns(&spec.action, firsts.map(|it| it.action.clone()).collect())?,
            rewards: runs.iter().map(|run| sum(run) as f32).collect(),
            next_observations: columns(
                &spec.observation,
                lasts.clone().map(|it| it.next_observation.clone()).collect(),
            )?,
            discounts: (runs.iter().zip(lasts.clone()))
                .map(|(run, last)| if last.terminated { 0.0 } else { discount(run.len()) as f32 })
                .collect(),
            terminated: lasts.clone().map(|it| it.terminated).collect(),
            truncated: lasts.map(|it| it.truncated).collect(),
            weights: vec![1.0; ids.len()],
        })
    }
}

/// Plays rounds of up to `steps` steps with a masked reset before each. Returns the buffer, and all its transitions.
fn compare(
    mut envs: VecEnv,
    options: ReplayOptions,
    seed: u64,
    [rounds, steps]: [u64; 2],
) -> Result<(ReplayBuffer, Vec<Kept>)> {
    envs.reset(seed)?;
    let (folder, num_envs) = (tempfile::tempdir()?, envs.num_envs());
    let mut player = Player {
        buffer: ReplayBuffer::new(&envs, options)?,
        envs,
        rng: Generator::new(seed),
        kept: Vec::new(),
        seats: (0..num_envs).map(|episode| Seat { episode, ..Seat::default() }).collect(),
        episodes: num_envs,
    };
    for round in 0..rounds {
        let (step, steps) = (player.reset_some()?, 1 + player.rng.up_to(steps - 1) as usize);
        match player.envs.options().batch_size {
            Some(_) => player.play_first_ready(step, steps)?,
            None => player.play_in_step(step, steps)?,
        }
        if round == rounds / 2 {
            player.buffer.save(folder.path().join("buffer"))?;
            player.buffer = ReplayBuffer::load(&player.envs, folder.path().join("buffer"))?;
        }
        let held = player.kept.len().saturating_sub(options.capacity) as u64..player.kept.len() as u64;
        assert_eq!(player.buffer.ids(), held, "seed {seed}, round {round}");
        let ids = Vec::from_iter(held);
        assert_eq!(player.buffer.take(&ids)?, player.expected(&ids)?, "seed {seed}, round {round}");
        if !ids.is_empty() {
            let drawn = player.buffer.sample(5, &mut player.rng)?;
            assert_eq!(drawn, player.expected(&drawn.ids)?, "seed {seed}, round {round}");
        }
    }
    Ok((player.buffer, player.kept))
}

#[test]
fn any_way_of_playing_gives_the_transitions_of_the_model() -> Result<()> {
    for seed in 0..300 {
        let mut rng = Generator::new(seed);
        let mut config = Config::new("Dice-v0").num_envs(rng.choice(&[1, 3, 5])).max_episode_steps(7);
        config = config.autoreset_mode(MODES[seed as usize % 3]).set("sides", rng.choice(&[1, 3, 1000]));
        config = match rng.choice(&["", "text", "reset", "zero"]) {
            "" => config,
            "text" => config.set("has_text", true),
            padding => config
                .filter(FilterConfig::new("frame_stack").set("stack_size", 3).set("padding_type", padding)),
        };
        if rng.random() < 0.4 {
            config = config.set("failure_rate", 0.08).restarts(10_000);
        }
        if rng.random() < 0.3 && config.num_envs > 1 {
            config = config.batch_size(2);
        }
        let options = ReplayOptions {
            capacity: rng.choice(&[1, 2, 7, 40, 1000]),
            n_steps: rng.choice(&[1, 2, 3, 20]),
            // Its powers are exact.
            gamma: 0.5,
            alpha: rng.choice(&[0.0, 0.6]),
            ..ReplayOptions::default()
        };
        compare(make_dice(config), options, seed, [12, 9])?;
    }
    Ok(())
}

#[cfg(feature = "atari")]
#[test]
#[ignore = "needs the ROMs of the Python environments that scripts/test makes"]
fn atari_recipes_and_lost_lives_with_the_roms_of_python_envs() -> Result<()> {
    let venv = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.venvs/newest");
    for (seed, recipe) in (0..).zip(["train", "train", "train", "gymnasium", "ale", "eval"]) {
        let config = Config::new("BreakoutNoFrameskip-v4").python(&venv).preprocess(recipe).num_envs(3);
        let config = config.autoreset_mode(MODES[seed as usize % 3]).set("terminal_on_life_loss", true);
        let envs = if seed % 2 == 0 { config } else { config.batch_size(2) }.make_vec()?;
        let options = ReplayOptions { capacity: 150, n_steps: 3, gamma: 0.5, ..ReplayOptions::default() };
        let (buffer, kept) = compare(envs, options, seed, [3, 200])?;
        assert!(kept.len() > 150 && kept.iter().any(|it| it.terminated), "{recipe}: {}", kept.len());
        // Most of the screen stands still, so this is less than a frame for each transition.
        assert!(buffer.stored_bytes() < 100 * 84 * 84, "{recipe}: {}", buffer.stored_bytes());
    }
    Ok(())
}
