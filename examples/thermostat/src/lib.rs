//! A wheel of native envs. After `pip install .`, Python has `envyard.make_vec("thermostat:Room-v0", 64)`.

mod house;
mod room;

use envyard::Blueprint;

envyard_python::module!(thermostat, |registry| {
    registry.register("Room-v0", room::Room::new);
    registry.register_blueprint("House-v0", |request| {
        Ok(Blueprint::worlds_from_arguments(request.arguments, house::House::new))
    });
});
