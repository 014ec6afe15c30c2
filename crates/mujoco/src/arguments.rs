//! Reads the constructors' arguments. Their Python types count, since NumPy takes a result's dtype from them.

use envyard_core::{Args, DType, Result, Value, bail};

use crate::numpy::Bounds;
use crate::terms::{Bonus, ControlCost, Noise, Running, Survival};
use crate::version::Version;

/// Without a render mode these change nothing in the reference either.
const FOR_PICTURES: [&str; 6] = ["width", "height", "camera_id", "camera_name", "max_geom", "visual_options"];

pub struct Options<'a, 'b> {
    args: &'a mut Args<'b>,
    pub version: Version,
}

impl<'a, 'b> Options<'a, 'b> {
    /// Reads what all tasks have.
    pub fn new(args: &'a mut Args<'b>, version: Version) -> Result<Self> {
        args.render_mode(&[])?;
        if args.value("xml_file").is_some() {
            bail!(Unsupported, "`xml_file` is not native, since the models are compiled in");
        }
        for name in
            FOR_PICTURES.into_iter().chain((version == Version::V5).then_some("default_camera_config"))
        {
            args.value(name);
        }
        Ok(Self { args, version })
    }

    pub fn read<T>(
        &mut self,
        name: &'static str,
        default: T,
        read: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T> {
        Ok(self.args.read_not_none(name, read)?.unwrap_or(default))
    }

    /// Reads arguments that only v5 has. In v4 they are unknown, and `read` gives their defaults.
    pub fn in_v5<T>(&mut self, read: impl FnOnce(&mut Options) -> Result<T>) -> Result<T> {
        match self.version {
            Version::V4 => {
                read(&mut Options { args: &mut Args::new(&Default::default()), version: self.version })
            }
            Version::V5 => read(self),
        }
    }

    pub fn frame_skip(&mut self, default: u32) -> Result<u32> {
        let read = |value: &Value| match u32::try_from(value.as_int()?) {
            Ok(frames @ 1..) => Ok(frames),
            _ => {
                bail!(InvalidArgument, "expected a number of time steps from 1 to {}, got {value}", u32::MAX)
            }
        };
        self.in_v5(|options| options.read("frame_skip", default, read))
    }

    pub fn number(&mut self, name: &'static str, default: f64) -> Result<f64> {
        self.args.double(name, default)
    }

    /// The reference tests some flags with `is True` and counts with others, so only Python's two will do.
    pub fn flag(&mut self, name: &'static str, default: bool) -> Result<bool> {
        self.read(name, default, |value| match value {
            Value::Bool(flag) => Ok(*flag),
            _ => bail!(Unsupported, "{value} is not native; give True or False"),
        })
    }

    pub fn bounds(&mut self, name: &'static str, low: f64, high: f64) -> Result<Bounds> {
        self.read(name, Bounds(low, high), |value| {
            let pair = value.to_array(DType::Float64).ok().filter(|pair| pair.shape() == [2]);
            match pair.as_ref().map(|pair| pair.as_slice::<f64>()) {
                Some(Ok(&[low, high])) if !low.is_nan() && !high.is_nan() => Ok(Bounds(low, high)),
                _ => bail!(Unsupported, "{value} is not native; give two numbers"),
            }
        })
    }

    /// How many of the first positions the observation leaves out: `count`, or none.
    pub fn hidden_positions(&mut self, count: usize) -> Result<usize> {
        Ok(count * usize::from(self.flag("exclude_current_positions_from_observation", true)?))
    }

    pub fn noise(&mut self, default: f64) -> Result<Noise> {
        let scale = self.number("reset_noise_scale", default)?;
        if scale < 0.0 || !(2.0 * scale).is_finite() {
            bail!(
                InvalidArgument,
                "argument `reset_noise_scale` must be finite and not negative, not {scale}"
            );
        }
        Ok(Noise(scale))
    }

    pub fn control_cost(&mut self, name: &'static str, weight: f64) -> Result<ControlCost> {
        self.read(name, ControlCost { weight, is_double: false }, |value| {
            Ok(ControlCost { weight: value.as_float()?, is_double: is_numpy_scalar(value)? })
        })
    }

    pub fn running(&mut self, control_weight: f64) -> Result<Running> {
        let forward_weight = self.number("forward_reward_weight", 1.0)?;
        Ok(Running { forward_weight, control: self.control_cost("ctrl_cost_weight", control_weight)? })
    }

    pub fn bonus(&mut self, default: f64) -> Result<Bonus> {
        self.read("healthy_reward", Bonus::Float(default), |value| {
            is_numpy_scalar(value)?;
            value.as_int().map(Bonus::Integer).or_else(|_| value.as_float().map(Bonus::Float))
        })
    }

    pub fn survival(&mut self, default: f64) -> Result<Survival> {
        let (bonus, terminates) = (self.bonus(default)?, self.flag("terminate_when_unhealthy", true)?);
        Ok(Survival { bonus, terminates, version: self.version })
    }
}

/// Only those of 64 bits are native, since narrower ones would each give results of another dtype.
fn is_numpy_scalar(value: &Value) -> Result<bool> {
    match value {
        Value::Scalar(number) | Value::Array(number) => match number.dtype() {
            DType::Float64 | DType::Int64 => Ok(true),
            narrow => bail!(Unsupported, "a {narrow} is not native; give a Python number"),
        },
        _ => Ok(false),
    }
}
