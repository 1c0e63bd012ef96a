//! Executors, seeded inputs and assertions for gramlin's tests.
