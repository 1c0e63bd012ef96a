//! The tests of `gramlin-arrow-schur`, one module a topic.

mod bad_input;
mod checks;
mod damping;
mod descent;
mod description;
mod device_loop;
mod device_shapes;
mod direct;
mod extremes;
mod kept_factor;
mod ladder;
mod matrix_free;
mod replacement;
mod residency;
mod residuals;
mod stopping;
mod units;
mod worked_example;
