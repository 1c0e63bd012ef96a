//! Plain versions of gramlin's operations, to test the fast ones against.
