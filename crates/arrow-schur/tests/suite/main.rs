//! The tests of `gramlin-arrow-schur`, one module a topic.

mod bad_input;
mod checks;
mod description;
mod device_loop;
mod device_shapes;
mod direct;
mod extremes;
mod ladder;
mod matrix_free;
mod replacement;
mod residency;
mod stopping;
mod worked_example;
