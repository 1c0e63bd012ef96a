//! The tests of `gramlin-regression`, one module a topic.

mod blocks;
mod every_fit;
mod exact;
mod glm;
mod least_squares;
mod models;
mod ridge;
mod shards;
mod toy_design;
