//! What scripts and wrappers use of ale-py's `AtariEnv`, and of the `ALEInterface` that is its `ale`.

use envyard_console::SCREEN_WIDTH;
use envyard_core::attributes::{RESEED, generator, method, missing, namespace, read_only};
use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Access, Array, DType, Result, Seed, Value, bail, error};

use super::{Env, NativeEnvs};
use crate::arguments::ObservationType;
use crate::seeding::Seeds;
use crate::{Action, EmulatorState};

/// A method of `ale`, with its positional arguments.
type Method = fn(&mut NativeEnvs, usize, &[Value]) -> Result<Value>;

impl NativeEnvs {
    pub(super) fn env_attribute(&mut self, index: usize, name: &str, access: Access) -> Result<Value> {
        if let Some(run) = name.strip_prefix("ale.").and_then(ale_method) {
            let (arguments, named) = method(name, access)?;
            if !named.is_empty() {
                bail!(InvalidArgument, "`{name}` takes its arguments by position");
            }
            self.envs[index].load_once();
            return run(self, index, arguments).map_err(|error| error.context(format_args!("`{name}`")));
        }
        let env = &mut self.envs[index];
        match name {
            "ale" => namespace(name, access),
            RESEED => {
                let Access::Set(Value::Bytes(seed)) = access else { return Err(missing(name)) };
                let seeds = Seeds::derive(&Seed::from_le_bytes(seed));
                env.skips.iter_mut().for_each(|skips| *skips = seeds.generator());
                env.emulator.reseed(seeds.emulator);
                Ok(Value::None)
            }
            "ram" => env.ram_attribute(access),
            // A recipe draws its no-ops from a generator of its own.
            "np_random" if !self.has_recipe => {
                env.load_once();
                generator(env.skips.as_mut().ok_or_else(|| missing(name))?, access)
            }
            "get_action_meanings" => {
                method(name, access).map(|_| Vec::from_iter(env.actions.iter().map(|it| it.meaning())).into())
            }
            "_action_set" => read_only(name, access, numbers(&env.actions)),
            // Wrappers refuse to skip frames over an env that does, and a recipe does.
            "_frameskip" if !self.has_recipe => read_only(name, access, env.config.frameskip.to_value()),
            "_game" => read_only(name, access, env.emulator.game().name),
            "_obs_type" => read_only(name, access, env.config.observation.name()),
            "continuous" | "sound_obs" => read_only(name, access, false),
            _ => Err(missing(name)),
        }
    }

    /// The screen as RGB, as gray or, for `None`, as palette indices.
    fn screen_array(&self, index: usize, kind: Option<ObservationType>) -> Value {
        let shape = [self.rows, SCREEN_WIDTH, 3];
        let mut array =
            Array::zeros(DType::UInt8, &shape[..if kind == Some(ObservationType::Rgb) { 3 } else { 2 }]);
        match kind {
            Some(kind) => self.write_observation(index, kind, array.bytes_mut()),
            None => array.bytes_mut().copy_from_slice(&self.envs[index].emulator.screen()),
        }
        array.into()
    }
}

impl Env {
    fn ram_attribute(&mut self, access: Access) -> Result<Value> {
        self.load_once();
        let Access::Set(given) = access else { return Ok(Array::from(*self.emulator.ram()).into()) };
        let ram = given.to_array(DType::UInt8)?;
        let wrong_size = |_| error!(InvalidArgument, "RAM has 128 bytes, not {}", ram.len());
        *self.emulator.ram_mut() = ram.bytes().try_into().map_err(wrong_size)?;
        Ok(Value::None)
    }

    fn set_ram(&mut self, arguments: &[Value]) -> Result<Value> {
        let [index, byte] = arguments else { bail!(WrongType, "expected an index and a byte") };
        match (usize::try_from(index.as_int()?), u8::try_from(byte.as_int()?)) {
            (Ok(index @ ..128), Ok(byte)) => self.emulator.ram_mut()[index] = byte,
            _ => bail!(InvalidArgument, "expected an index below 128 and a byte, got {index} and {byte}"),
        }
        Ok(Value::None)
    }

    fn act(&mut self, arguments: &[Value]) -> Result<Value> {
        let [action] = arguments else { bail!(WrongType, "expected an action") };
        match usize::try_from(action.as_int()?).ok().and_then(|number| Action::ALL.get(number)) {
            Some(&action) => Ok(self.emulator.act(action, true).into()),
            None => bail!(InvalidAction, "expected an action from 0 to 17, got {action}"),
        }
    }

    fn clone_state(&self, with_generator: bool) -> Result<Value> {
        let mut state = Writer::default();
        state.put(&(self.emulator.game().name, with_generator, self.emulator.save_as_ale(with_generator)))?;
        Ok(Value::Bytes(state.bytes().to_vec()))
    }

    fn restore_state(&mut self, arguments: &[Value]) -> Result<Value> {
        let [Value::Bytes(bytes)] = arguments else {
            bail!(
                WrongType,
                "expected a state that a native env has cloned; ale-py's own need backend=\"python\""
            )
        };
        let (game, with_generator, state): (String, bool, EmulatorState) = Reader::new(bytes).take()?;
        if game != self.emulator.game().name {
            bail!(Snapshot, "the state is of {game}, not of {}", self.emulator.game().name);
        }
        self.emulator.restore_as_ale(&state, with_generator).map_err(|cause| error!(Snapshot, "{cause}"))?;
        Ok(Value::None)
    }

    fn setting(&self, arguments: &[Value]) -> Result<Value> {
        let (settings, [key]) = (&self.config.settings, arguments) else {
            bail!(WrongType, "expected a key")
        };
        match key.as_str()? {
            "repeat_action_probability" => Ok(f64::from(settings.repeat_action_probability).into()),
            "max_num_frames_per_episode" => Ok((settings.max_frames.unwrap_or(0) as i64).into()),
            "frame_skip" => Ok(1.into()),
            key => bail!(Unsupported, "the setting {key:?} needs backend=\"python\""),
        }
    }
}

fn ale_method(name: &str) -> Option<Method> {
    Some(match name {
        "act" => |all, index, arguments| all.envs[index].act(arguments),
        "reset_game" => |all, index, _| {
            all.envs[index].emulator.reset();
            Ok(Value::None)
        },
        "lives" => |all, index, _| Ok(all.envs[index].emulator.lives().into()),
        "game_over" => |all, index, arguments| {
            let emulator = &all.envs[index].emulator;
            Ok((emulator.terminated() || flag(arguments, true)? && emulator.truncated()).into())
        },
        "game_truncated" => |all, index, _| Ok(all.envs[index].emulator.truncated().into()),
        "getFrameNumber" => |all, index, _| Ok(all.envs[index].status().frame_number.into()),
        "getEpisodeFrameNumber" => |all, index, _| Ok(all.envs[index].status().episode_frame_number.into()),
        "getScreen" => |all, index, _| Ok(all.screen_array(index, None)),
        "getScreenRGB" => |all, index, _| Ok(all.screen_array(index, Some(ObservationType::Rgb))),
        "getScreenGrayscale" => |all, index, _| Ok(all.screen_array(index, Some(ObservationType::Grayscale))),
        "getScreenDims" => {
            |all, _, _| Ok(Value::Tuple([all.rows, SCREEN_WIDTH].map(|it| Value::Int(it as i64)).into()))
        }
        "getRAM" => |all, index, _| all.envs[index].ram_attribute(Access::Get),
        "getRAMSize" => |_, _, _| Ok(128.into()),
        "setRAM" => |all, index, arguments| all.envs[index].set_ram(arguments),
        "cloneState" => |all, index, arguments| all.envs[index].clone_state(flag(arguments, false)?),
        "restoreState" => |all, index, arguments| all.envs[index].restore_state(arguments),
        "getMinimalActionSet" => |all, index, _| Ok(numbers(&all.envs[index].emulator.game().actions(false))),
        "getLegalActionSet" => |all, index, _| Ok(numbers(&all.envs[index].emulator.game().actions(true))),
        "getAvailableModes" => |all, index, _| Ok(list(all.envs[index].emulator.game().modes)),
        "getAvailableDifficulties" => |all, index, _| Ok(list(all.envs[index].emulator.game().difficulties)),
        "getInt" | "getFloat" => |all, index, arguments| all.envs[index].setting(arguments),
        _ => return None,
    })
}

fn flag(arguments: &[Value], default: bool) -> Result<bool> {
    arguments.first().map_or(Ok(default), Value::as_bool)
}

fn numbers(actions: &[Action]) -> Value {
    Vec::from_iter(actions.iter().map(|&action| action as i64)).into()
}

fn list(numbers: &[u8]) -> Value {
    Vec::from_iter(numbers.iter().map(|&number| i64::from(number))).into()
}
