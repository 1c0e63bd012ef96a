//! Bundle adjustment: the cameras and points that best explain where each point was seen. Start
//! reading at `scene.rs`, then `adjust.rs`.

mod adjust;
pub mod bal;
mod camera;
mod generate;
mod options;
mod ply;
mod report;
mod scene;

pub use adjust::{Adjustment, Eliminated, Step, adjust};
pub use camera::Camera;
pub use generate::generate;
pub use options::Options;
pub use report::run;
pub use scene::{Observation, Parameters, Scene};
