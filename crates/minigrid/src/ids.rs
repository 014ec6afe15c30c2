//! Every id, by the reference's class, with the arguments that it is registered with.

use envyard_core::{Dict, Registration, Value};

use crate::levels::NewLevel;
use crate::levels::babyai::{go_to, grammar, open, pick_up, put_next};
use crate::levels::{doors, mazes, navigation, objects};

macro_rules! ids {
    ($prefix:literal in $module:literal: $($class:ident => $level:path { $($id:literal $($name:ident = $value:expr),*;)+ })+) => {
        vec![$($((
            Registration {
                id: concat!($prefix, $id).into(),
                entry_point: concat!($module, ":", stringify!($class)).into(),
                arguments: Dict::new()$(.with(stringify!($name), $value))*,
                max_episode_steps: None,
            },
            $level as NewLevel,
        ),)+)+]
    };
}

fn pair(x: i32, y: i32) -> Value {
    Value::Tuple(vec![x.into(), y.into()])
}

pub fn minigrid() -> Vec<(Registration, NewLevel)> {
    ids! {
        "MiniGrid-" in "minigrid.envs":
        BlockedUnlockPickupEnv => doors::unlock_pickup::<true> { "BlockedUnlockPickup-v0"; }
        CrossingEnv => navigation::crossing {
            "LavaCrossingS9N1-v0" size=9, num_crossings=1;
            "LavaCrossingS9N2-v0" size=9, num_crossings=2;
            "LavaCrossingS9N3-v0" size=9, num_crossings=3;
            "LavaCrossingS11N5-v0" size=11, num_crossings=5;
            "SimpleCrossingS9N1-v0" size=9, num_crossings=1, obstacle_type="wall";
            "SimpleCrossingS9N2-v0" size=9, num_crossings=2, obstacle_type="wall";
            "SimpleCrossingS9N3-v0" size=9, num_crossings=3, obstacle_type="wall";
            "SimpleCrossingS11N5-v0" size=11, num_crossings=5, obstacle_type="wall";
        }
        DistShiftEnv => navigation::dist_shift {
            "DistShift1-v0" strip2_row=2;
            "DistShift2-v0" strip2_row=5;
        }
        DoorKeyEnv => doors::door_key {
            "DoorKey-5x5-v0" size=5;
            "DoorKey-6x6-v0" size=6;
            "DoorKey-8x8-v0" size=8;
            "DoorKey-16x16-v0" size=16;
        }
        DynamicObstaclesEnv => navigation::dynamic_obstacles {
            "Dynamic-Obstacles-5x5-v0" size=5, n_obstacles=2;
            "Dynamic-Obstacles-Random-5x5-v0" size=5, agent_start_pos=Value::None, n_obstacles=2;
            "Dynamic-Obstacles-6x6-v0" size=6, n_obstacles=3;
            "Dynamic-Obstacles-Random-6x6-v0" size=6, agent_start_pos=Value::None, n_obstacles=3;
            "Dynamic-Obstacles-8x8-v0";
            "Dynamic-Obstacles-16x16-v0" size=16, n_obstacles=8;
        }
        EmptyEnv => navigation::empty {
            "Empty-5x5-v0" size=5;
            "Empty-Random-5x5-v0" size=5, agent_start_pos=Value::None;
            "Empty-6x6-v0" size=6;
            "Empty-Random-6x6-v0" size=6, agent_start_pos=Value::None;
            "Empty-8x8-v0";
            "Empty-16x16-v0" size=16;
        }
        FetchEnv => objects::fetch {
            "Fetch-5x5-N2-v0" size=5, numObjs=2;
            "Fetch-6x6-N2-v0" size=6, numObjs=2;
            "Fetch-8x8-N3-v0";
        }
        FourRoomsEnv => navigation::four_rooms { "FourRooms-v0"; }
        GoToDoorEnv => objects::go_to_door {
            "GoToDoor-5x5-v0";
            "GoToDoor-6x6-v0" size=6;
            "GoToDoor-8x8-v0" size=8;
        }
        GoToObjectEnv => objects::go_to_object {
            "GoToObject-6x6-N2-v1";
            "GoToObject-8x8-N2-v1" size=8, numObjs=2;
        }
        KeyCorridorEnv => doors::key_corridor {
            "KeyCorridorS3R1-v0" room_size=3, num_rows=1;
            "KeyCorridorS3R2-v0" room_size=3, num_rows=2;
            "KeyCorridorS3R3-v0" room_size=3, num_rows=3;
            "KeyCorridorS4R3-v0" room_size=4, num_rows=3;
            "KeyCorridorS5R3-v0" room_size=5, num_rows=3;
            "KeyCorridorS6R3-v0" room_size=6, num_rows=3;
        }
        LavaGapEnv => navigation::lava_gap {
            "LavaGapS5-v0" size=5;
            "LavaGapS6-v0" size=6;
            "LavaGapS7-v0" size=7;
        }
        LockedRoomEnv => doors::locked_room { "LockedRoom-v0"; }
        MazeEnv => mazes::maze {
            "MazeS9-v0" size=9, obstacle_type="wall";
            "MazeLavaS9-v0" size=9, obstacle_type="lava";
            "MazeS11-v0" size=11, obstacle_type="wall";
            "MazeLavaS11-v0" size=11, obstacle_type="lava";
            "MazeS15-v0" size=15, obstacle_type="wall";
            "MazeLavaS15-v0" size=15, obstacle_type="lava";
        }
        MemoryEnv => objects::memory {
            "MemoryS17Random-v0" size=17, random_length=true;
            "MemoryS13Random-v0" size=13, random_length=true;
            "MemoryS13-v0" size=13;
            "MemoryS11-v0" size=11;
            "MemoryS9-v0" size=9;
            "MemoryS7-v0" size=7;
        }
        MultiRoomEnv => mazes::multi_room {
            "MultiRoom-N2-S4-v0" minNumRooms=2, maxNumRooms=2, maxRoomSize=4;
            "MultiRoom-N4-S5-v0" minNumRooms=6, maxNumRooms=6, maxRoomSize=5;
            "MultiRoom-N4-S5-v1" minNumRooms=4, maxNumRooms=4, maxRoomSize=5;
            "MultiRoom-N6-v0" minNumRooms=6, maxNumRooms=6;
        }
        ObstructedMaze_1Dlhb => doors::obstructed_door {
            "ObstructedMaze-1Dl-v0" key_in_box=false, blocked=false;
            "ObstructedMaze-1Dlh-v0" key_in_box=true, blocked=false;
            "ObstructedMaze-1Dlhb-v0";
        }
        ObstructedMaze_Full => doors::obstructed_maze::<false> {
            "ObstructedMaze-2Dl-v0" agent_room=pair(2, 1), key_in_box=false, blocked=false,
                num_quarters=1, num_rooms_visited=4;
            "ObstructedMaze-2Dlh-v0" agent_room=pair(2, 1), key_in_box=true, blocked=false,
                num_quarters=1, num_rooms_visited=4;
            "ObstructedMaze-2Dlhb-v0" agent_room=pair(2, 1), key_in_box=true, blocked=true,
                num_quarters=1, num_rooms_visited=4;
            "ObstructedMaze-1Q-v0" agent_room=pair(1, 1), key_in_box=true, blocked=true,
                num_quarters=1, num_rooms_visited=5;
            "ObstructedMaze-2Q-v0" agent_room=pair(2, 1), key_in_box=true, blocked=true,
                num_quarters=2, num_rooms_visited=11;
            "ObstructedMaze-Full-v0";
        }
        ObstructedMaze_Full_V1 => doors::obstructed_maze::<true> {
            "ObstructedMaze-2Dlhb-v1" agent_room=pair(2, 1), key_in_box=true, blocked=true,
                num_quarters=1, num_rooms_visited=4;
            "ObstructedMaze-1Q-v1" agent_room=pair(1, 1), key_in_box=true, blocked=true,
                num_quarters=1, num_rooms_visited=5;
            "ObstructedMaze-2Q-v1" agent_room=pair(2, 1), key_in_box=true, blocked=true,
                num_quarters=2, num_rooms_visited=11;
            "ObstructedMaze-2Q-v2" agent_room=pair(1, 1), key_in_box=true, blocked=true,
                num_quarters=2, num_rooms_visited=11;
            "ObstructedMaze-Full-v1";
        }
        PlaygroundEnv => navigation::playground { "Playground-v0"; }
        PutNearEnv => objects::put_near {
            "PutNear-6x6-N2-v1";
            "PutNear-8x8-N3-v1" size=8, numObjs=3;
        }
        RedBlueDoorEnv => doors::red_blue_doors {
            "RedBlueDoors-6x6-v0" size=6;
            "RedBlueDoors-8x8-v0";
        }
        UnlockEnv => doors::unlock { "Unlock-v0"; }
        UnlockPickupEnv => doors::unlock_pickup::<false> { "UnlockPickup-v0"; }
    }
}

pub fn babyai() -> Vec<(Registration, NewLevel)> {
    ids! {
        "BabyAI-" in "minigrid.envs.babyai":
        ActionObjDoor => go_to::or_act_on { "ActionObjDoor-v0"; }
        BlockedUnlockPickup => pick_up::behind_blocked_lock { "BlockedUnlockPickup-v0"; }
        BossLevel => grammar::boss { "BossLevel-v0"; }
        BossLevelNoUnlock => grammar::boss_without_lock { "BossLevelNoUnlock-v0"; }
        FindObjS5 => pick_up::in_any_room {
            "FindObjS5-v0";
            "FindObjS6-v0" room_size=6;
            "FindObjS7-v0" room_size=7;
        }
        GoTo => go_to::in_maze {
            "GoTo-v0";
            "GoToOpen-v0" doors_open=true;
            "GoToObjMaze-v0" num_dists=1, doors_open=false;
            "GoToObjMazeOpen-v0" num_dists=1, doors_open=true;
            "GoToObjMazeS4R2-v0" num_dists=1, room_size=4, num_rows=2, num_cols=2;
            "GoToObjMazeS4-v0" num_dists=1, room_size=4;
            "GoToObjMazeS5-v0" num_dists=1, room_size=5;
            "GoToObjMazeS6-v0" num_dists=1, room_size=6;
            "GoToObjMazeS7-v0" num_dists=1, room_size=7;
        }
        GoToDoor => go_to::door { "GoToDoor-v0"; }
        GoToImpUnlock => go_to::in_locked_room { "GoToImpUnlock-v1"; }
        GoToLocal => go_to::local {
            "GoToLocal-v0";
            "GoToLocalS5N2-v0" room_size=5, num_dists=2;
            "GoToLocalS6N2-v0" room_size=6, num_dists=2;
            "GoToLocalS6N3-v0" room_size=6, num_dists=3;
            "GoToLocalS6N4-v0" room_size=6, num_dists=4;
            "GoToLocalS7N4-v0" room_size=7, num_dists=4;
            "GoToLocalS7N5-v0" room_size=7, num_dists=5;
            "GoToLocalS8N2-v0" room_size=8, num_dists=2;
            "GoToLocalS8N3-v0" room_size=8, num_dists=3;
            "GoToLocalS8N4-v0" room_size=8, num_dists=4;
            "GoToLocalS8N5-v0" room_size=8, num_dists=5;
            "GoToLocalS8N6-v0" room_size=8, num_dists=6;
            "GoToLocalS8N7-v0" room_size=8, num_dists=7;
        }
        GoToObj => go_to::object {
            "GoToObj-v0";
            "GoToObjS4-v0" room_size=4;
            "GoToObjS6-v1" room_size=6;
        }
        GoToObjDoor => go_to::object_or_door { "GoToObjDoor-v0"; }
        GoToRedBall => go_to::red_ball::<false> { "GoToRedBall-v0"; }
        GoToRedBallGrey => go_to::red_ball::<true> { "GoToRedBallGrey-v0"; }
        GoToRedBallNoDists => go_to::red_ball_alone { "GoToRedBallNoDists-v0"; }
        GoToRedBlueBall => go_to::red_or_blue_ball { "GoToRedBlueBall-v0"; }
        GoToSeq => grammar::go_to_sequence {
            "GoToSeq-v0";
            "GoToSeqS5R2-v0" room_size=5, num_rows=2, num_cols=2, num_dists=4;
        }
        KeyCorridor => pick_up::off_corridor {
            "KeyCorridor-v0";
            "KeyCorridorS3R1-v0" room_size=3, num_rows=1;
            "KeyCorridorS3R2-v0" room_size=3, num_rows=2;
            "KeyCorridorS3R3-v0" room_size=3, num_rows=3;
            "KeyCorridorS4R3-v0" room_size=4, num_rows=3;
            "KeyCorridorS5R3-v0" room_size=5, num_rows=3;
            "KeyCorridorS6R3-v0" room_size=6, num_rows=3;
        }
        KeyInBox => open::with_key_in_box { "KeyInBox-v0"; }
        MiniBossLevel => grammar::mini_boss { "MiniBossLevel-v0"; }
        MoveTwoAcross => put_next::two_across {
            "MoveTwoAcrossS5N2-v0" room_size=5, objs_per_room=2;
            "MoveTwoAcrossS8N9-v0" room_size=8, objs_per_room=9;
        }
        OneRoomS8 => pick_up::only_ball {
            "OneRoomS8-v0";
            "OneRoomS12-v0" room_size=12;
            "OneRoomS16-v0" room_size=16;
            "OneRoomS20-v0" room_size=20;
        }
        Open => open::in_maze { "Open-v0"; }
        OpenDoor => open::one_of_four {
            "OpenDoor-v0";
            "OpenDoorDebug-v0" debug=true, select_by=Value::None;
            "OpenDoorColor-v0" select_by="color";
            "OpenDoorLoc-v0" select_by="loc";
        }
        OpenDoorsOrder => open::in_order {
            "OpenDoorsOrderN2-v0" num_doors=2;
            "OpenDoorsOrderN4-v0" num_doors=4;
            "OpenDoorsOrderN2Debug-v1" debug=true, num_doors=2;
            "OpenDoorsOrderN4Debug-v1" debug=true, num_doors=4;
        }
        OpenRedDoor => open::red_door { "OpenRedDoor-v0"; }
        OpenTwoDoors => open::two_doors {
            "OpenTwoDoors-v0";
            "OpenRedBlueDoors-v0" first_color="red", second_color="blue";
            "OpenRedBlueDoorsDebug-v0" first_color="red", second_color="blue", strict=true;
        }
        Pickup => pick_up::in_maze { "Pickup-v0"; }
        PickupAbove => pick_up::in_room_above { "PickupAbove-v0"; }
        PickupDist => pick_up::among_distractors {
            "PickupDist-v0";
            "PickupDistDebug-v0" debug=true;
        }
        PickupLoc => grammar::pick_up_by_location { "PickupLoc-v0"; }
        PutNext => put_next::across {
            "PutNextS4N1-v0" room_size=4, objs_per_room=1;
            "PutNextS5N2-v0" room_size=5, objs_per_room=2;
            "PutNextS5N1-v0" room_size=5, objs_per_room=1;
            "PutNextS6N3-v0" room_size=6, objs_per_room=3;
            "PutNextS7N4-v0" room_size=7, objs_per_room=4;
            "PutNextS5N2Carrying-v1" room_size=5, objs_per_room=2, start_carrying=true;
            "PutNextS6N3Carrying-v1" room_size=6, objs_per_room=3, start_carrying=true;
            "PutNextS7N4Carrying-v1" room_size=7, objs_per_room=4, start_carrying=true;
        }
        PutNextLocal => put_next::local {
            "PutNextLocal-v0";
            "PutNextLocalS5N3-v0" room_size=5, num_objs=3;
            "PutNextLocalS6N4-v0" room_size=6, num_objs=4;
        }
        Synth => grammar::synth::<false> {
            "Synth-v0";
            "SynthS5R2-v0" room_size=5, num_rows=2, num_cols=3, num_dists=18;
            "SynthS5R2-v1" room_size=5, num_rows=2, num_cols=2, num_dists=7;
        }
        SynthLoc => grammar::synth::<true> { "SynthLoc-v0"; }
        SynthSeq => grammar::synth_sequence { "SynthSeq-v0"; }
        UnblockPickup => pick_up::in_blocked_maze { "UnblockPickup-v0"; }
        Unlock => open::locked_in_maze { "Unlock-v1"; }
        UnlockLocal => open::locked_nearby {
            "UnlockLocal-v0";
            "UnlockLocalDist-v0" distractors=true;
        }
        UnlockPickup => pick_up::behind_lock {
            "UnlockPickup-v0" max_steps=72;
            "UnlockPickup-v1";
            "UnlockPickupDist-v0" distractors=true, max_steps=72;
            "UnlockPickupDist-v1" distractors=true;
        }
        UnlockToUnlock => pick_up::behind_two_locks { "UnlockToUnlock-v0"; }
    }
}
