//! Writes an episode as the folder that flatland-rl's `Trajectory.load_existing` reads.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use crate::error::{Error, Result, ensure};
use crate::rewards::{Rewards, score};
use crate::train::{Action, TrainState};
use crate::world::World;

/// Each log's name, and its columns after the episode and the step.
const LOGS: [(&str, &str); 4] = [
    ("ActionEvents.discrete_action", "agent_id\taction"),
    ("TrainMovementEvents.trains_positions", "agent_id\tposition"),
    ("TrainMovementEvents.trains_rewards_dones_infos", "agent_id\treward\tinfo\tdone"),
    ("TrainMovementEvents.trains_arrived", "success_rate\tnormalized_reward"),
];

/// An episode to be played again.
pub(crate) struct Trajectory<'a> {
    pub start: World,
    /// The number of each train's action, step after step.
    pub actions: &'a [u8],
    pub rewards: &'a dyn Rewards,
}

impl Trajectory<'_> {
    /// Shows `visit` the world, the actions and the rewards of each step. Gives the last world and the returns.
    pub fn play<E>(
        &self,
        mut visit: impl FnMut(&World, &[u8], &[f64]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(World, Vec<f64>), E> {
        let (mut world, trains) = (self.start.clone(), self.start.trains().len());
        let (mut earned, mut returns) = (vec![0.0; trains], vec![0.0; trains]);
        for actions in self.actions.chunks_exact(trains) {
            world.step(
                actions.iter().map(|&it| Action::ALL.get(usize::from(it)).copied().unwrap_or_default()),
            );
            self.rewards.assign(&world, &mut earned);
            returns.iter_mut().zip(&earned).for_each(|(sum, reward)| *sum += reward);
            visit(&world, actions, &earned)?;
        }
        Ok((world, returns))
    }

    /// Adds the episode to those in `folder`.
    pub fn save(&self, folder: &Path, id: &str) -> Result<()> {
        // The logs are read by pandas, to which these are not text.
        let is_value = id.parse::<f64>().is_ok()
            || ["na", "null", "none", "true", "false"].contains(&id.to_ascii_lowercase().as_str());
        // A spreadsheet would take a leading `-` for a formula.
        let is_plain =
            id.starts_with(|it| it != '-') && id.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it));
        ensure!(
            is_plain && !is_value,
            Parameters,
            "ep_id must be a name of letters, digits, `_`, `-` and `.` that is no number and has no `-` first, not {id:?}"
        );
        let traction = self.start.traction();
        ensure!(
            traction.acceleration_delta >= 1.into() && traction.braking_delta <= (-1).into(),
            Parameters,
            "flatland-rl replays every trajectory with acceleration_delta=1 and braking_delta=-1, and this \
             episode has others"
        );
        self.write(folder, id).map_err(|cause| {
            Error::File(format!("cannot save the trajectory in {}: {cause}", folder.display()))
        })
    }

    fn write(&self, folder: &Path, id: &str) -> io::Result<()> {
        let (states, logs) = (folder.join("serialised_state"), folder.join("event_logs"));
        [&states, &logs].into_iter().try_for_each(fs::create_dir_all)?;
        let [actions, positions, results, arrivals] =
            LOGS.map(|(name, columns)| open_log(&logs.join(format!("{name}.tsv")), columns));
        let [mut actions, mut positions, mut results, mut arrivals] =
            [actions?, positions?, results?, arrivals?];
        let mut start =
            File::create_new(states.join(format!("{id}.pkl"))).map_err(|cause| match cause.kind() {
                io::ErrorKind::AlreadyExists => io::Error::other(format!(
                    "it has an episode {id:?} already; give another ep_id or folder"
                )),
                _ => cause,
            })?;
        start.write_all(&self.start.scenario_file())?;

        let python = |flag| if flag { "True" } else { "False" };
        let (last, returns) = self.play(|world, chosen, earned| {
            let now = world.elapsed_steps();
            for (handle, train) in world.trains().iter().enumerate() {
                writeln!(actions, "{id}\t{}\t{handle}\t{}", now - 1, chosen[handle])?;
                let (place, state) = (world.place(handle), train.state());
                match state.is_on_map() {
                    true => writeln!(positions, "{id}\t{now}\t{handle}\t({}, {})", place.cell, place.heading),
                    false => writeln!(positions, "{id}\t{now}\t{handle}\t"),
                }?;
                let (numerator, denominator) = train.save(world.scene().network()).speed.into_raw();
                writeln!(
                    results,
                    "{id}\t{now}\t{handle}\t{:?}\t{{'action_required': {}, 'malfunction': {}, \
                     'speed': Fraction({numerator}, {denominator}), 'state': {}}}\t{}",
                    earned[handle],
                    python(train.action_required()),
                    train.malfunction(),
                    state as u8,
                    python(state == TrainState::Done || world.is_over()),
                )?;
            }
            io::Result::Ok(())
        })?;
        if last.is_over() {
            let arrived = last.trains().iter().filter(|train| train.state() == TrainState::Done).count();
            let (share, score) =
                (arrived as f64 / returns.len() as f64, score(&returns, last.scene().max_steps()));
            writeln!(arrivals, "{id}\t{}\t{share:?}\t{score:?}", last.elapsed_steps() - 1)?;
        }
        [actions, positions, results, arrivals].iter_mut().try_for_each(Write::flush)
    }
}

/// A log to add rows to.
fn open_log(path: &Path, columns: &str) -> io::Result<BufWriter<File>> {
    let header = format!("episode_id\tenv_time\t{columns}");
    let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
    match BufReader::new(&file).lines().next().transpose()? {
        None => writeln!(file, "{header}")?,
        Some(first) if first == header => {}
        Some(_) => return Err(io::Error::other(format!("{} has other columns", path.display()))),
    }
    Ok(BufWriter::new(file))
}
