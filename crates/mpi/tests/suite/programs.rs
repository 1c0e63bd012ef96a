//! The example and the benchmark, at a small size.

#[allow(dead_code, reason = "the test stands in for `main`")]
#[path = "../../examples/scaling.rs"]
mod scaling;
#[allow(dead_code, reason = "the test stands in for `main`")]
#[path = "../../examples/sharded.rs"]
mod sharded;

use crate::launch::on_ranks;
use crate::shards::{World, rank};
use clap::Parser;

#[test]
fn the_example_finds_the_true_coefficients_as_one_rank_does() {
    on_ranks(&[4], |world| {
        let report = |world: &World| {
            let (options, mut out) =
                (Parser::parse_from(["sharded", "--rows", "4000"]), Vec::new());
            sharded::run(world, &options, &mut out).unwrap();
            String::from_utf8(out).unwrap().lines().map(str::to_owned).collect::<Vec<_>>()
        };
        let (lines, rank) = (report(world), rank(world));
        assert!(lines[0].starts_with(&format!("rank {rank}: rows {}..", 1000 * rank)), "{lines:?}");
        assert_eq!(lines.len(), if rank == 0 { 12 } else { 1 });
        if rank == 0 {
            assert_eq!(lines[1..], report(&World::self_comm())[1..]);
            for line in &lines[3..] {
                let numbers: Vec<f64> =
                    line.split_whitespace().skip(1).flat_map(str::parse).collect();
                assert!((numbers[0] - numbers[1]).abs() < 4.0 * numbers[2], "{line}");
            }
        }
    });
}

#[test]
fn the_benchmark_checks_its_steps_and_sets_no_target_at_another_size() {
    on_ranks(&[1], |world| {
        let options = Parser::parse_from(["scaling", "--rows", "50", "--columns", "3", "--json"]);
        let mut out = Vec::new();
        scaling::run(world, &options, &mut out).unwrap();
        let row: serde_json::Value = serde_json::from_slice(&out).unwrap();
        assert!(row["case"] == "1 ranks 50x3" && row["target"].is_null(), "{row}");
        assert!(row["ratio"].is_f64(), "{row}");
    });
}
