//! Pictures of classic control.

use std::f32::consts::{FRAC_PI_2, PI, TAU};
use std::sync::LazyLock;

use envyard_canvas::color::{BLUE, FAINT, GREEN, INK, MUTED, ORANGE, PAPER, RED, WHITE, mix};
use envyard_canvas::{Canvas, Point, Shape, toward};

use super::{CENTER, SIZE, blank, fill_placed, flag};
use crate::control::{
    Acrobot, CartPole, Pendulum, cart_pole as limits, mountain_car::Car, pendulum::MAX_TORQUE,
};

fn joint(canvas: &mut Canvas, at: Point, radius: f32) {
    canvas.fill(&Shape::circle(at, radius), INK);
    canvas.fill(&Shape::circle(at, radius * 0.4), WHITE);
}

/// An angle that may have wound round many times.
fn turned(angle: f64) -> f32 {
    (angle % f64::from(TAU)) as f32
}

/// Whatever has passed its limit is red.
pub fn cart_pole(env: &CartPole) -> Canvas {
    const GROUND: f32 = 316.0;
    fn across(metres: f64) -> f32 {
        CENTER[0] + 104.0 * metres as f32
    }
    static BACKDROP: LazyLock<Canvas> = LazyLock::new(|| {
        let mut canvas = blank(PAPER);
        canvas.block([0, GROUND as i32], SIZE, FAINT);
        canvas.block([0, GROUND as i32], [SIZE[0], 3], INK);
        for metres in -2..=2 {
            let x = across(metres.into());
            canvas.block([x as i32 - 1, GROUND as i32 + 3], [2, 9], MUTED);
            canvas.fill(&Shape::text(&metres.to_string(), [x, GROUND + 28.0], 13.0), MUTED);
        }
        for x in [-limits::MAX_POSITION, limits::MAX_POSITION].map(across) {
            canvas.fill(
                &Shape::polygon([[x, GROUND + 4.0], [x + 7.0, GROUND + 18.0], [x - 7.0, GROUND + 18.0]]),
                RED,
            );
        }
        canvas
    });
    let (mut canvas, [position, _, angle, _]) = (BACKDROP.clone(), env.state);
    let (x, pivot) = (across(position), [across(position), GROUND - 44.0]);
    let cart = if position.abs() > limits::MAX_POSITION { RED } else { BLUE };
    let pole = if angle.abs() > limits::MAX_ANGLE { RED } else { ORANGE };
    canvas.fill(&Shape::rectangle([x, GROUND - 30.0], [88.0, 38.0], 10.0), cart);
    [x - 25.0, x + 25.0].into_iter().for_each(|x| joint(&mut canvas, [x, GROUND - 11.0], 11.0));
    canvas.fill(&Shape::line([pivot, toward(pivot, turned(angle), 180.0)], 13.0), pole);
    joint(&mut canvas, pivot, 9.0);
    canvas
}

/// The arrow is the last torque.
pub fn pendulum(env: &Pendulum) -> Canvas {
    const LENGTH: f32 = 150.0;
    static BACKDROP: LazyLock<Canvas> = LazyLock::new(|| {
        let mut canvas = blank(PAPER);
        canvas.fill(&Shape::circle(CENTER, LENGTH).outline(3.0), FAINT);
        canvas.fill(&Shape::arc(CENTER, LENGTH, [-0.25, 0.25], 6.0), GREEN);
        canvas
    });
    let mut canvas = BACKDROP.clone();
    // The reference counts angles and torques counterclockwise.
    let (bob, sweep) = (toward(CENTER, -turned(env.angle), LENGTH), -env.torque / MAX_TORQUE * 2.4);
    canvas.fill(&Shape::line([CENTER, bob], 13.0), ORANGE);
    canvas.fill(&Shape::circle(bob, 23.0), ORANGE);
    if sweep.abs() > 0.05 {
        let head = Shape::polygon([[0.0, -14.0], [9.0, 2.0], [-9.0, 2.0]]);
        let (tip, heading) = (toward(CENTER, sweep / 2.0, 42.0), sweep / 2.0 + FRAC_PI_2.copysign(sweep));
        canvas.fill(&Shape::arc(CENTER, 42.0, [-sweep / 2.0, sweep / 2.0], 6.0), BLUE);
        canvas.fill(&head.placed(tip, heading, 1.0), BLUE);
    }
    joint(&mut canvas, CENTER, 12.0);
    canvas
}

/// The tip must pass the dashed line. The motor is the blue joint.
pub fn acrobot(env: &Acrobot) -> Canvas {
    const LINK: f32 = 88.0;
    static BACKDROP: LazyLock<Canvas> = LazyLock::new(|| {
        let (mut canvas, goal) = (blank(PAPER), CENTER[1] - LINK);
        canvas.block([0, 0], [SIZE[0], goal as usize], mix(PAPER, GREEN, 26));
        (6..SIZE[0] as i32).step_by(30).for_each(|x| canvas.block([x, goal as i32 - 1], [18, 3], GREEN));
        canvas.fill(&Shape::circle(CENTER, 2.0 * LINK).outline(3.0), FAINT);
        canvas
    });
    let (mut canvas, [upper, lower, ..]) = (BACKDROP.clone(), env.state);
    let elbow = toward(CENTER, PI - turned(upper), LINK);
    let tip = toward(elbow, PI - turned(upper + lower), LINK);
    canvas.fill(&Shape::line([CENTER, elbow], 17.0), mix(ORANGE, INK, 50));
    joint(&mut canvas, CENTER, 12.0);
    canvas.fill(&Shape::line([elbow, tip], 15.0), ORANGE);
    canvas.fill(&Shape::circle(elbow, 13.0), BLUE);
    canvas.fill(&Shape::circle(elbow, 5.0), WHITE);
    canvas
}

pub fn mountain_car<const CONTINUOUS: bool>(env: &Car<CONTINUOUS>) -> Canvas {
    /// Pixels to a unit of position, and to one of `sin(3 * position)`.
    const SCALE: [f32; 2] = [295.0, 125.0];
    fn hill(position: f32) -> Point {
        [CENTER[0] + SCALE[0] * (position + 0.3), 230.0 - SCALE[1] * (3.0 * position).sin()]
    }
    fn backdrop(goal: f64) -> Canvas {
        let (mut canvas, road) =
            (blank(PAPER), || (-135..=75).map(|hundredths| hill(hundredths as f32 / 100.0)));
        canvas.fill(&Shape::polygon(road().chain([[620.0, 400.0], [-20.0, 400.0]])), FAINT);
        canvas.fill(&Shape::line(road(), 3.0), INK);
        flag(&mut canvas, hill(goal as f32), 64.0);
        canvas
    }
    static BACKDROPS: [LazyLock<Canvas>; 2] =
        [LazyLock::new(|| backdrop(Car::<false>::GOAL)), LazyLock::new(|| backdrop(Car::<true>::GOAL))];
    let (mut canvas, position) = (BACKDROPS[usize::from(CONTINUOUS)].clone(), env.position as f32);
    let (at, tilt) = (hill(position), (-3.0 * SCALE[1] / SCALE[0] * (3.0 * position).cos()).atan());
    let body = [
        (Shape::polygon([[-22.0, -24.0], [-15.0, -40.0], [8.0, -40.0], [19.0, -24.0]]), BLUE),
        (Shape::polygon([[-16.0, -27.0], [-12.0, -36.0], [6.0, -36.0], [12.0, -27.0]]), WHITE),
        (Shape::rectangle([0.0, -18.0], [62.0, 18.0], 7.0), BLUE),
    ];
    fill_placed(&mut canvas, body, at, tilt, 1.0);
    let axles = toward(at, tilt, 10.0);
    [-17.0, 17.0]
        .into_iter()
        .for_each(|ahead| joint(&mut canvas, toward(axles, tilt + FRAC_PI_2, ahead), 8.5));
    canvas
}
