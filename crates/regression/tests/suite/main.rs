//! The tests of `gramlin-regression`, one module a topic.

mod least_squares;
mod ridge;
mod shards;
mod glm;
