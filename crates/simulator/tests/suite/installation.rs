//! Which libraries, versions and cards a machine has.

use crate::rig::{CUBLAS, CUSOLVER, Rig};
use gramlin_driver_sys::{DRIVER_FILE, SymbolSource};
use gramlin_simulator::{Card, Library, Simulator};

#[test]
fn a_library_can_be_missing_empty_or_incomplete() {
    let machine = Simulator::builder()
        .without(Library::Driver)
        .without_symbols(Library::Cusolver)
        .without_symbol("cublasDsyrkx")
        .build();
    assert!(machine.open(DRIVER_FILE).unwrap_err().contains("No such file"));
    assert!(machine.symbol(DRIVER_FILE, "cuInit").is_none());
    assert!(machine.open(CUSOLVER).is_ok());
    assert!(machine.symbol(CUSOLVER, "cusolverDnCreate").is_none());
    assert!(machine.symbol(CUBLAS, "cublasDsyrkx").is_none());
    assert!(machine.symbol(CUBLAS, "cuInit").is_none());
    assert!(machine.symbol(CUBLAS, "cublasDgemm_v2").is_some());
    assert_eq!(machine.opened(), [CUSOLVER, CUBLAS]);
}

#[test]
fn versions_name_the_files_and_are_reported() {
    let newer = Simulator::builder().cublas_version(13, 0, 0).cusolver_version(12, 0, 3).build();
    let files = [CUBLAS, CUSOLVER, "libcublas.so.13", "libcusolver.so.12"];
    assert_eq!(files.map(|file| newer.open(file).is_ok()), [false, false, true, true]);

    let rig = Rig::cold(Simulator::builder().driver_version(12, 8).build());
    assert_eq!(rig.get(|out| rig.cuDriverGetVersion(out)), 12_080);
    assert_eq!(rig.get(|out| rig.cublasGetVersion_v2(0, out)), 120_103);
    assert_eq!([0, 1, 2].map(|part| rig.get(|out| rig.cusolverGetProperty(part, out))), [11, 4, 5]);
}

#[test]
fn with_no_card_the_driver_does_not_start() {
    let rig = Rig::cold(Simulator::builder().cards([]).build());
    assert_eq!(rig.cuInit(0), 100);
    assert_eq!(rig.text(|out| rig.cuGetErrorName(100, out)), "CUDA_ERROR_NO_DEVICE");
    rig.rejects(rig.cuDeviceGetCount(&mut 0), 3, "cuInit");
}

#[test]
fn each_card_reports_its_own_limits() {
    let small = Card::v100().with_memory(1000).with_multiprocessors(3);
    let cards = [Card::h100(), Card::a100(), Card::rtx3090(), Card::t4(), small];
    let rig = Rig::on(Simulator::builder().cards(cards).build());
    assert_eq!(rig.get(|out| rig.cuDeviceGetCount(out)), 5);
    let of_each = |attribute| {
        [0, 1, 2, 3, 4]
            .map(|device| rig.get(|out| rig.cuDeviceGetAttribute(out, attribute, device)))
    };
    assert_eq!((of_each(75), of_each(76)), ([9, 8, 8, 7, 7], [0, 0, 6, 5, 0]));
    assert_eq!(of_each(16), [132, 108, 82, 40, 3]);
    assert_eq!(of_each(97), [232_448, 166_912, 101_376, 65_536, 98_304]);
    assert_eq!(of_each(81), [233_472, 167_936, 102_400, 65_536, 98_304]);
    assert_eq!(rig.get(|out| rig.cuDeviceTotalMem_v2(out, 4)), 1000);
    assert_eq!(rig.cuDeviceGet(&mut 0, 5), 101);

    let mut name = [b'?'; 12];
    rig.ok(rig.cuDeviceGetName(name.as_mut_ptr(), 10, 3));
    assert_eq!(&name, b"Simulated\0??");
}
