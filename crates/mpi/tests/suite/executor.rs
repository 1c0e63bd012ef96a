//! Which card a rank gets.

use crate::launch::{launch, start_mpi};
use crate::shards::{World, cause_on, rank};
use gramlin_mpi::faer::Mat;
use gramlin_mpi::{Design, DeviceChoice, Error, ExecutorBuilder, Result, executor_for_rank};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{gpu_always_wins, on_simulator};

fn machine(cards: usize) -> ExecutorBuilder {
    let simulator = Simulator::builder().cards((0..cards).map(|_| Card::h100())).build();
    on_simulator(&simulator).policy(gpu_always_wins())
}

/// The card that a design lands on.
fn card(world: &World, options: ExecutorBuilder) -> Result<Option<usize>> {
    let design = Design::from_owned(&executor_for_rank(world, options)?, Mat::ones(8, 2))?;
    let placement = design.placement().to_string();
    Ok((0..8).find(|ordinal| placement.starts_with(&format!("GPU {ordinal} "))))
}

#[track_caller]
fn with_setting(setting: &str, body: impl FnOnce(&World)) {
    launch(4, &[("GRAMLIN_DEVICE", setting)], || body(&start_mpi().world()));
}

#[test]
fn ranks_take_the_cards_in_turn_and_the_cpu_when_there_are_none() {
    with_setting("", |world| {
        for cards in [0, 1, 3, 8] {
            assert_eq!(card(world, machine(cards)), Ok(rank(world).checked_rem(cards)));
        }
        assert_eq!(card(world, machine(3).device(DeviceChoice::Gpu(2))), Ok(Some(2)));
        assert_eq!(card(world, machine(3).device(DeviceChoice::Cpu)), Ok(None));

        let simulator = Simulator::new(Card::h100());
        executor_for_rank(world, on_simulator(&simulator)).unwrap();
        assert_eq!(simulator.opened(), [""; 0], "CUDA starts only for work that repays it");
    });
}

#[test]
fn the_variable_demands_the_ranks_own_card() {
    with_setting("GPU", |world| {
        assert_eq!(card(world, machine(3)), Ok(Some(rank(world) % 3)));
        let one_has_none = card(world, machine(if rank(world) == 2 { 0 } else { 4 }));
        assert!(matches!(cause_on(world, 2, one_has_none), Error::GpuUnavailable { .. }));
        assert!(matches!(card(world, machine(0)), Err(Error::GpuUnavailable { .. })));
    });
}

#[test]
fn the_variable_names_a_card_or_the_cpu() {
    with_setting("gpu:0", |world| assert_eq!(card(world, machine(3)), Ok(Some(0))));
    with_setting("cpu", |world| assert_eq!(card(world, machine(3)), Ok(None)));
}
