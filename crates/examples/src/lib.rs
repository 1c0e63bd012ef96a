//! Example programs for gramlin.
