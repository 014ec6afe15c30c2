//! A map's stations, in the form of the reference's `agents_hints`.

use envyard_core::{Args, DType, Dict, Result, Value, bail, error};

use super::arguments::count;
use crate::{Cell, CityStations, Network, Scene};

pub(super) struct Stations {
    cities: Vec<CityStations>,
    /// They replace those of the file.
    level_free: Option<Vec<Cell>>,
}

impl Stations {
    /// Like the reference's generators, it reads the keys that it needs, so the dict may hold anything else.
    pub fn from_value(hints: &Value) -> Result<Self> {
        let mut args = Args::new(hints.as_dict()?);
        let missing = |key| error!(InvalidArgument, "the key `{key}` is missing");
        // Each is a cell and the number of its track, which is also its place in the list.
        let station = |station: &Value| cell(station.as_items()?.first().unwrap_or(station));
        let stations = args.read("train_stations", |cities| each(cities, |city| each(city, station)))?;
        let stations = stations.ok_or_else(|| missing("train_stations"))?;
        let orientations = args.read("city_orientations", |all| each(all, count))?;
        let orientations = orientations.ok_or_else(|| missing("city_orientations"))?;
        let positions = args.read("city_positions", |all| each(all, cell))?;
        let firsts =
            || stations.iter().map(|city| *city.first().unwrap_or(&Cell { row: 0, col: 0 })).collect();
        let positions: Vec<Cell> = positions.unwrap_or_else(firsts);
        if [orientations.len(), positions.len()] != [stations.len(); 2] {
            bail!(InvalidArgument, "train_stations, city_orientations and city_positions differ in length");
        }
        let cities = stations.into_iter().zip(orientations).zip(positions);
        let cities = cities.map(|((stations, orientation), position)| CityStations {
            position,
            orientation,
            stations,
        });
        Ok(Self {
            cities: cities.collect(),
            level_free: args.read("level_free_positions", |all| each(all, cell))?,
        })
    }

    pub fn on_rails_of(&self, scene: &Scene) -> crate::Result<Network> {
        let level_free = self.level_free.as_deref().unwrap_or(scene.network().level_free());
        Network::with_cities(scene.grid().clone(), self.cities.clone(), level_free.to_vec())
    }
}

/// `None` if the network has no cities.
pub(super) fn to_value(network: &Network) -> Value {
    let pair = |one: Value, other: i32| Value::Tuple(vec![one, other.into()]);
    let cell = |cell: Cell| pair(cell.row.into(), cell.col);
    let by_city = |entry: &dyn Fn(&CityStations) -> Value| Vec::from_iter(network.cities().iter().map(entry));
    let stations = |city: &CityStations| {
        Value::List(
            city.stations.iter().zip(0..).map(|(&station, track)| pair(cell(station), track)).collect(),
        )
    };
    let hints = Dict::new()
        .with("city_positions", by_city(&|city| cell(city.position)))
        .with("city_orientations", by_city(&|city| i32::from(city.orientation).into()))
        .with("train_stations", by_city(&stations));
    (!network.cities().is_empty()).then_some(hints).into()
}

fn each<T>(items: &Value, read: impl Fn(&Value) -> Result<T>) -> Result<Vec<T>> {
    items.as_items()?.iter().map(read).collect()
}

fn cell(given: &Value) -> Result<Cell> {
    match *given.to_array(DType::Int32)?.as_slice()? {
        [row, col] => Ok(Cell { row, col }),
        _ => bail!(InvalidArgument, "expected a cell as (row, column), got {given}"),
    }
}
