use envyard::tensors::{Converted, ToOwn};
use envyard::{Array, ErrorKind, Value};

use crate::{assert_refused, two_mirrors};

#[derive(Clone, Debug, PartialEq)]
struct Height(f32);

impl TryFrom<Height> for Value {
    type Error = &'static str;

    fn try_from(Height(z): Height) -> Result<Self, Self::Error> {
        if z > 9.0 { Err("too high") } else { Ok(Array::from([0.0, 0.0, z]).into()) }
    }
}

impl TryFrom<Value> for Height {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_slice::<f32>() {
            Ok(&[_, _, z]) if z >= 0.0 => Ok(Self(z)),
            _ => Err("under the ground".into()),
        }
    }
}

#[test]
fn own_types_go_through_an_env_and_back() {
    let heights = [Height(2.0), Height(7.0)];
    let step = two_mirrors().step(&Converted(&heights)).unwrap();
    assert_eq!(step.observations.to_own::<Height>().unwrap(), heights);
}

#[test]
fn a_refusal_names_the_env_and_keeps_the_cause() {
    let (mut envs, failed) = (two_mirrors(), ErrorKind::FailedConversion);
    assert_refused(envs.step(&Converted(&[Height(0.0), Height(10.0)])), failed, "env 1: too high");
    assert_refused(envs.step(&Converted(&[Height(0.0)])), ErrorKind::InvalidAction, "expected 2 actions");
    let step = envs.step(&Converted(&[Height(0.0), Height(-1.0)])).unwrap();
    assert_refused(step.observations.to_own::<Height>(), failed, "env 1: under the ground");
}
