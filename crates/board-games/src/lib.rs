//! Connect Four and tic-tac-toe, as PettingZoo 1.28.0 plays them.

mod game;
mod rules;

use std::time::Duration;

use envyard_core::{Blueprint, Family, FamilyRequest, Pictures, Reference, Registration, Result};

use game::Game;
use rules::{ConnectFour, Rules, TicTacToe};

/// The family of `classic/connect_four-v3` and `classic/tictactoe-v3`.
pub struct BoardGames;

fn id_of(name: &str) -> String {
    format!("classic/{name}-v3")
}

impl Family for BoardGames {
    fn registrations(&self) -> Vec<Registration> {
        let registration = |name| Registration {
            id: id_of(name),
            entry_point: format!("pettingzoo.classic.{name}.{name}:env"),
            ..Registration::default()
        };
        [ConnectFour::NAME, TicTacToe::NAME].map(registration).into()
    }

    fn reference(&self) -> Option<Reference> {
        Some(Reference {
            package: "pettingzoo",
            requirement: "pettingzoo[classic]",
            pictures: Pictures::None,
        })
    }

    fn native(&self, id: &str, request: &FamilyRequest) -> Result<Blueprint> {
        let blueprint = match id == id_of(ConnectFour::NAME) {
            true => Blueprint::games_from_arguments(request.arguments, Game::<ConnectFour>::new),
            false => Blueprint::games_from_arguments(request.arguments, Game::<TicTacToe>::new),
        };
        Ok(blueprint.step_cost(Duration::from_nanos(40)))
    }
}
