//! Checks gramlin's results, then times them beside their peers.
