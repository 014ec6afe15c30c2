//! Builds levels that are a grid of square rooms. A room is named by its column and its row, as a `Pos`.

use smallvec::SmallVec;

use super::{Attempt, Builder, Sampler, Stop};
use crate::cell::{Cell, Color, Kind, Kinds, Object};
use crate::geometry::{Area, Direction, Pos, area, at, column, row};

/// The reference's limit on the tries to place something in a room.
const PLACING_LIMIT: u32 = 1000;

/// The number and the size of the rooms. Neighbours share a wall, which counts in the size of both.
#[derive(Clone, Copy, Default)]
pub struct RoomGrid {
    pub room_size: i32,
    pub columns: i32,
    pub rows: i32,
}

impl RoomGrid {
    pub fn width(self) -> i32 {
        (self.room_size - 1) * self.columns + 1
    }

    pub fn height(self) -> i32 {
        (self.room_size - 1) * self.rows + 1
    }

    /// The names of all rooms.
    pub fn rooms(self) -> Area {
        area(0, 0, self.columns, self.rows)
    }

    /// The cells of a room, with its walls.
    #[inline]
    pub fn area_of(self, room: Pos) -> Area {
        let corner = room * (self.room_size - 1);
        area(corner.x, corner.y, self.room_size, self.room_size)
    }

    pub fn room_at(self, pos: Pos) -> Pos {
        at(pos.x / (self.room_size - 1), pos.y / (self.room_size - 1))
    }
}

/// An object or a door, and where it was put.
#[derive(Clone, Copy)]
pub struct Placed {
    pub cell: Cell,
    pub pos: Pos,
}

pub type Objects = SmallVec<[Placed; 24]>;

#[derive(Clone, Copy, Default)]
struct Room {
    /// For each side that has a neighbour, where a door would be.
    doorways: [Option<Pos>; 4],
    /// For each side, whether it has a door or no wall.
    is_linked: [bool; 4],
    is_locked: bool,
    /// Rooms that are connected have the same number here.
    component: u16,
}

#[derive(Default)]
pub(super) struct Rooms {
    pub layout: RoomGrid,
    /// In the order of their placing.
    pub objects: SmallVec<[Placed; 48]>,
    list: SmallVec<[Room; 9]>,
    components: usize,
    /// A bit for each cell value that has been placed.
    placed: u128,
}

impl Rooms {
    #[inline]
    fn get(&mut self, room: Pos) -> Attempt<&mut Room> {
        match self.layout.rooms().contains(room) {
            true => Ok(&mut self.list[(room.y * self.layout.columns + room.x) as usize]),
            false => Err(Stop::Impossible("the level needs a room that the grid does not have")),
        }
    }

    /// Notes a passage through a side, and gives the place of its door.
    fn link(&mut self, room: Pos, side: Direction) -> Attempt<Pos> {
        let ours = self.get(room)?;
        let was_linked = std::mem::replace(&mut ours.is_linked[side as usize], true);
        let doorway = ours.doorways[side as usize].filter(|_| !was_linked);
        let (doorway, kept) = (doorway.ok_or(Stop::Impossible("a door leads to no room"))?, ours.component);
        let theirs = self.get(room + side.offset())?;
        theirs.is_linked[side.turned(2) as usize] = true;
        let merged = theirs.component;
        self.components -= usize::from(merged != kept);
        for room in &mut self.list {
            room.component = if room.component == merged { kept } else { room.component };
        }
        Ok(doorway)
    }
}

impl Builder<'_> {
    /// Divides an empty grid into closed rooms.
    pub fn divide(&mut self, layout: RoomGrid) {
        let (rooms, grid, step) = (&mut self.rooms, &mut self.world.grid, layout.room_size - 1);
        (0..=layout.rows).for_each(|y| grid.fill(row(0, y * step, layout.width()), Cell::WALL));
        (0..=layout.columns).for_each(|x| grid.fill(column(x * step, 0, layout.height()), Cell::WALL));
        rooms.objects.clear();
        rooms.list.clear();
        for y in 0..layout.rows {
            for x in 0..layout.columns {
                let (index, walls) = (rooms.list.len(), layout.area_of(at(x, y)));
                let east = (x + 1 < layout.columns).then(|| self.rng.position(walls.wall(Direction::East)));
                let south = (y + 1 < layout.rows).then(|| self.rng.position(walls.wall(Direction::South)));
                let shared =
                    |back: i32, side: Direction| rooms.list[index - back as usize].doorways[side as usize];
                let west = if x > 0 { shared(1, Direction::East) } else { None };
                let north = if y > 0 { shared(layout.columns, Direction::South) } else { None };
                let doorways = [east, south, west, north];
                rooms.list.push(Room { doorways, component: index as u16, ..Room::default() });
            }
        }
        (rooms.layout, rooms.components, rooms.placed) = (layout, rooms.list.len(), 0);
        // Objects that are placed before the agent keep away from this stand-in.
        let middle = at(layout.columns / 2, layout.rows / 2) * step;
        self.put_agent(middle + at(1, 1) * (layout.room_size / 2), Direction::East);
    }

    /// Goes back to closed rooms after a `problem`, unless the tries have run out.
    pub fn start_again(&mut self, problem: &'static str) -> Attempt {
        self.rng.spend_on_attempt((self.area().width * self.area().height / 4).into(), problem)?;
        self.world.clear();
        self.divide(self.rooms.layout);
        Ok(())
    }

    pub fn layout(&self) -> RoomGrid {
        self.rooms.layout
    }

    #[inline]
    pub fn random_room(&mut self) -> Pos {
        self.rng.position(self.rooms.layout.rooms())
    }

    /// Puts an object on a random free cell of a room that is not beside the agent.
    pub fn place_in(&mut self, room: Pos, object: impl Into<Object>) -> Attempt<Placed> {
        self.rooms.get(room)?;
        let (object, agent, within) = (object.into(), self.world.agent, self.rooms.layout.area_of(room));
        let pos =
            self.rng.free_cell(self.world, within, Some(PLACING_LIMIT), |pos| pos.distance(agent) >= 2)?;
        self.rooms.placed |= 1 << object.cell.0;
        Ok(self.record(pos, object))
    }

    #[inline]
    fn record(&mut self, pos: Pos, object: Object) -> Placed {
        let placed = Placed { cell: object.cell, pos };
        self.world.grid.set(pos, object);
        self.rooms.objects.push(placed);
        placed
    }

    /// Places a key, a ball or a box, or any of them, in a random colour.
    pub fn add_object(&mut self, room: Pos, kind: Option<Kind>) -> Attempt<Placed> {
        let (kind, color) = (kind.unwrap_or_else(|| self.rng.one_of(Kind::PORTABLE)), self.rng.color());
        self.place_in(room, Cell::new(kind, color))
    }

    pub fn add_key(&mut self, room: Pos, door: Placed) -> Attempt<Placed> {
        self.place_in(room, door.cell.with_kind(Kind::Key))
    }

    /// Places random objects in one room, or each in any. Those that are `unique` look like no other.
    pub fn add_distractors(&mut self, room: Option<Pos>, count: i32, unique: bool) -> Attempt<Objects> {
        let first = self.rooms.objects.len();
        for _ in 0..count {
            let taken = if unique { self.rooms.placed } else { 0 };
            let object = self.rng.until("there are only 18 different objects", |rng| {
                let color = rng.color();
                Some(Cell::new(rng.one_of(Kind::PORTABLE), color)).filter(|object| taken >> object.0 & 1 == 0)
            })?;
            let room = room.unwrap_or_else(|| self.random_room());
            self.place_in(room, object)?;
        }
        Ok(SmallVec::from_slice(&self.rooms.objects[first..]))
    }

    pub fn recolor(&mut self, object: Placed, color: Color) {
        let cell = Cell::new(object.cell.kind(), color);
        self.world.grid.set(object.pos, cell);
        self.rooms.objects.iter_mut().filter(|each| each.pos == object.pos).for_each(|each| each.cell = cell);
    }

    /// A random side of a room that has a neighbour and no door yet.
    pub fn free_side(&mut self, room: Pos) -> Attempt<Direction> {
        let Room { doorways, is_linked, .. } = *self.rooms.get(room)?;
        let is_free = |&side: &Direction| doorways[side as usize].is_some() && !is_linked[side as usize];
        self.rng.until("a room has no wall left for a door", |rng| Some(rng.direction()).filter(is_free))
    }

    /// Adds a closed door. What is not given is drawn. The room counts as locked if its latest door is.
    pub fn add_door(
        &mut self,
        room: Pos,
        side: Direction,
        color: Option<Color>,
        is_locked: Option<bool>,
    ) -> Attempt<Placed> {
        let color = color.unwrap_or_else(|| self.rng.color());
        let is_locked = is_locked.unwrap_or_else(|| self.rng.boolean());
        let doorway = self.rooms.link(room, side)?;
        self.rooms.get(room)?.is_locked = is_locked;
        Ok(self
            .record(doorway, Cell::new(if is_locked { Kind::LockedDoor } else { Kind::Door }, color).into()))
    }

    /// The same on a random free side.
    pub fn add_any_door(
        &mut self,
        room: Pos,
        color: Option<Color>,
        is_locked: Option<bool>,
    ) -> Attempt<Placed> {
        let side = self.free_side(room)?;
        self.add_door(room, side, color, is_locked)
    }

    pub fn remove_wall(&mut self, room: Pos, side: Direction) -> Attempt {
        self.rooms.link(room, side)?;
        self.world.grid.fill(self.rooms.layout.area_of(room).wall(side), Cell::EMPTY);
        Ok(())
    }

    /// Adds doors at random, though none to a locked room, until all rooms are connected.
    pub fn connect_rooms(&mut self, colors: &[Color]) -> Attempt {
        const PROBLEM: &str = "the rooms cannot be connected";
        for _ in 0..=5000 {
            if self.rooms.components == 1 {
                return Ok(());
            }
            self.rng.spend(1, PROBLEM)?;
            let (room, side) = (self.random_room(), self.rng.direction());
            let ours = self.rooms.get(room)?;
            let is_free =
                ours.doorways[side as usize].is_some() & !ours.is_linked[side as usize] & !ours.is_locked;
            if is_free && !self.rooms.get(room + side.offset())?.is_locked {
                let color = self.rng.pick(colors)?;
                self.add_door(room, side, Some(color), Some(false))?;
            }
        }
        Err(Stop::Rejected(PROBLEM))
    }

    /// Every door twice, once from each of its rooms, which come column after column.
    pub fn doors_by_room(&mut self) -> Attempt<Objects> {
        let mut doors = SmallVec::new();
        for room in self.rooms.layout.rooms().positions() {
            let doorways = self.rooms.get(room)?.doorways.into_iter().flatten();
            let cells = doorways.map(|pos| Placed { cell: self.world.grid.get(pos), pos });
            doors.extend(cells.filter(|placed| placed.cell.is(Kinds::DOORS)));
        }
        Ok(doors)
    }

    /// Puts the agent in a room, facing a wall or an empty cell.
    pub fn place_agent_in(&mut self, room: Pos) -> Attempt {
        self.rooms.get(room)?;
        for _ in 0..=PLACING_LIMIT {
            self.try_to_place_agent(self.rooms.layout.area_of(room), Some(PLACING_LIMIT))?;
            if self.world.grid.get_near(self.world.front()).is(Kinds::of(&[Kind::Empty, Kind::Wall])) {
                return Ok(());
            }
        }
        Err(Stop::Rejected("the agent would face an object wherever it stood"))
    }

    /// The same in a random room, again and again while that is the `avoided` one.
    pub fn place_agent_outside(&mut self, avoided: Option<Pos>) -> Attempt {
        loop {
            let room = self.random_room();
            self.place_agent_in(room)?;
            if avoided != Some(self.rooms.layout.room_at(self.world.agent)) {
                return Ok(());
            }
        }
    }

    /// Places the key of a door in any room but the `locked` one.
    pub fn hide_key(&mut self, door: Placed, locked: Pos) -> Attempt<Placed> {
        let rooms = self.rooms.layout.rooms();
        let other = |rng: &mut Sampler| Some(rng.position(rooms)).filter(|&room| room != locked);
        let room = self.rng.until("there is no second room", other)?;
        self.add_key(room, door)
    }
}
