#![doc = include_str!("../README.md")]

mod builder;
mod call;
mod card;
mod driver;
mod error;
mod failure;
mod libraries;
mod machine;
mod ptx;
mod simulator;

pub use builder::{Library, SimulatorBuilder};
pub use card::Card;
pub use failure::Failure;
pub use machine::Live;
pub use simulator::Simulator;
