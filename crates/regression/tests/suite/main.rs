//! The tests of `gramlin-regression`, one module a topic.

mod glm;
mod least_squares;
mod ridge;
mod shards;
