//! The tests of `gramlin-arrow-schur`, one module a topic.

mod checks;
mod device_loop;
mod device_shapes;
mod direct;
mod matrix_free;
mod worked_example;
