//! The tests of `gramlin-arrow-schur`, one module a topic.
