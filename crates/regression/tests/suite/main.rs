//! The tests of `gramlin-regression`, one module a topic.
