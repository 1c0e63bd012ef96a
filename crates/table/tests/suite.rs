//! Record batches as blocks.

use arrow_array::types::{Float64Type, Int8Type};
use arrow_array::*;
use gramlin_regression::{Design, Executor, Model, Ridge};
use gramlin_table::{Result, Table};
use std::sync::Arc;

fn batch_of(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("x", Arc::new(array) as ArrayRef)]).unwrap()
}

fn read(array: impl Array + 'static) -> Result<Table> {
    Table::builder(["x"]).build([&batch_of(array)])
}

fn names_and_sums(table: &Table) -> (Vec<String>, Vec<f64>) {
    let design = Design::from_blocks(&Executor::cpu(), table.blocks()).unwrap();
    let names = (0..design.ncols()).flat_map(|j| design.column_name(j)).collect();
    (names, design.transpose_mul(&vec![1.0; table.nrows()]).unwrap())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, expected: &str) {
    let message = outcome.expect_err(expected).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

#[test]
fn numbers_do_not_depend_on_how_they_are_stored() {
    let cents = Decimal128Array::from(vec![200]).with_precision_and_scale(9, 2).unwrap();
    let tables = [
        read(Float32Array::from(vec![2.0])),
        read(UInt8Array::from(vec![2])),
        read(Int64Array::from(vec![7, 2, 9]).slice(1, 1)),
        read(cents),
        read(Date32Array::from(vec![2])),
        read(Date64Array::from(vec![172_800_000])),
        read(TimestampMillisecondArray::from(vec![2_000])),
        read(TimestampNanosecondArray::from(vec![2_000_000_000]).with_timezone("+02:00")),
        read(DurationMicrosecondArray::from(vec![2_000_000])),
    ];
    for table in tables {
        assert_eq!(table.unwrap().numbers("x").unwrap(), [2.0]);
    }
    assert_eq!(
        read(BooleanArray::from(vec![true, false])).unwrap().numbers("x").unwrap(),
        [1.0, 0.0]
    );
}

#[test]
fn floats_in_one_batch_are_not_copied() {
    let floats = Float64Array::from(vec![1.0, 2.0, 3.0]).slice(1, 2);
    let table = read(floats.clone()).unwrap();
    assert!(std::ptr::eq(table.numbers("x").unwrap(), &floats.values()[..]));
}

#[test]
fn a_list_is_a_dense_block() {
    let rows = [
        Some([Some(9.0), Some(9.0)]),
        Some([Some(1.0), Some(2.0)]),
        Some([Some(3.0), Some(5.0)]),
        None,
        Some([Some(1.0), None]),
    ];
    let lists = FixedSizeListArray::from_iter_primitive::<Float64Type, _, _>(rows, 2);
    let skipping =
        Table::builder(["x"]).skip_missing(true).build([&batch_of(lists.slice(1, 4))]).unwrap();
    assert_eq!(skipping.rows_left_out(), [2, 3]);
    for table in [read(lists.slice(1, 2)).unwrap(), skipping] {
        assert_eq!(names_and_sums(&table), (vec!["x[0]".into(), "x[1]".into()], vec![4.0, 7.0]));
        assert_fails(table.numbers("x"), "holds lists");
    }
}

#[test]
fn levels_are_sorted_whatever_each_batch_calls_them() {
    let unused = StringArray::from(vec!["unused", "b", "10"]);
    let batches = [
        batch_of(DictionaryArray::<Int8Type>::new(vec![1, 2].into(), Arc::new(unused))),
        batch_of(StringViewArray::from(vec!["9", "b"])),
        batch_of(LargeStringArray::from(vec!["a"])),
    ];
    let table = Table::builder(["x"]).build(&batches).unwrap();
    assert_eq!(table.codes("x").unwrap(), [3, 1, 0, 3, 2]);
    assert_eq!(
        names_and_sums(&table),
        (["x[10]", "x[a]", "x[b]"].map(String::from).into(), vec![1.0, 1.0, 2.0])
    );

    let given = Table::builder(["x"]).levels("x", ["b", "a", "9", "10"]).build(&batches).unwrap();
    assert_eq!(given.codes("x").unwrap(), [0, 3, 2, 0, 1]);
}

#[test]
fn numbers_as_labels_keep_every_digit() {
    let levels = |batch: RecordBatch| {
        let table =
            Table::builder(["x"]).factors(["x"]).skip_missing(true).build([&batch]).unwrap();
        table.levels("x").unwrap().join(" ")
    };
    assert_eq!(
        levels(batch_of(UInt64Array::from(vec![u64::MAX, u64::MAX - 1]))),
        "18446744073709551614 18446744073709551615"
    );
    assert_eq!(
        levels(batch_of(Float32Array::from(vec![10.0, 0.1, -0.0, 0.0, f32::NAN]))),
        "0 0.1 10"
    );
    assert_eq!(levels(batch_of(Float64Array::from(vec![f64::NAN, 2.0, -1.5]))), "-1.5 2");
    assert_eq!(levels(batch_of(Date32Array::from(vec![31, 0]))), "1970-01-01 1970-02-01");
}

#[test]
fn a_missing_value_is_named_or_its_row_is_left_out() {
    let batches = [
        record_batch!(("y", Float64, [Some(1.0), Some(2.0)]), ("g", Utf8, [Some("b"), Some("c")]))
            .unwrap(),
        record_batch!(
            ("y", Float64, [None, Some(f64::NAN), Some(5.0)]),
            ("g", Utf8, [Some("a"), Some("b"), None])
        )
        .unwrap(),
    ];
    assert_fails(Table::builder(["y"]).build(&batches), r#"row 2: column "y" has a null"#);
    assert_fails(Table::builder(["g"]).build(&batches), r#"row 4: column "g" has a null"#);
    let table = Table::builder(["g"]).also(["y"]).skip_missing(true).build(&batches).unwrap();
    assert_eq!(
        (table.rows_left_out(), table.numbers("y").unwrap()),
        (&[2, 3, 4][..], &[1.0, 2.0][..])
    );
    assert_eq!(table.levels("g").unwrap(), ["b", "c"]);

    let null_value =
        DictionaryArray::<Int8Type>::new(vec![0].into(), Arc::new(StringArray::new_null(1)));
    let no_values = DictionaryArray::<Int8Type>::new(
        Int8Array::new_null(1),
        Arc::new(StringArray::new_null(0)),
    );
    for outcome in [read(null_value), read(no_values), read(NullArray::new(1))] {
        assert_fails(outcome, "row 0");
    }
}

#[test]
fn new_rows_take_the_levels_of_the_model() {
    let exec = Executor::cpu();
    let old = read(StringArray::from(vec!["a", "b", "c"])).unwrap();
    let design = Design::from_blocks(&exec, old.blocks()).unwrap();
    let ridge = Ridge::new(&[1.0]).fit(&design, &[1.0, 2.0, 4.0]).unwrap().model(0, 0).unwrap();
    let (fitted, model) = (ridge.predict(&design).unwrap(), Model::from(ridge));

    let like_the_fit = |labels: Vec<&str>| {
        Table::builder(["x"]).levels_of(&model).build([&batch_of(StringArray::from(labels))])
    };
    let new = like_the_fit(vec!["c"]).unwrap();
    assert_eq!(
        model.predict(&Design::from_blocks(&exec, new.blocks()).unwrap()).unwrap(),
        [fitted[2]]
    );
    assert_fails(
        like_the_fit(vec!["c", "d"]),
        r#"row 1: "d" is not among the levels of column "x""#,
    );
}

#[test]
fn a_wrong_choice_of_columns_is_an_error_that_names_it() {
    let batch =
        record_batch!(("x", Int8, [1]), ("g", Utf8, ["a"]), ("two", Int8, [1]), ("two", Int8, [2]))
            .unwrap();
    for (builder, expected) in [
        (Table::builder(["X"]), r#"none is named "X"; batch 0 has ["x", "g""#),
        (Table::builder(["two"]), "has two that are named"),
        (Table::builder(["x", "x"]), r#""x" twice"#),
        (Table::builder(["g"]).factors(["x"]), r#""x" is not a predictor"#),
        (Table::builder(["g"]).levels("g", ["a", "a"]), r#""a" twice"#),
    ] {
        assert_fails(builder.build([&batch]), expected);
    }
    assert_fails(Table::builder(["x"]).build([]), "no record batch");
    assert_fails(read(BinaryArray::from(vec![&b"a"[..]])), r#""x" has the type Binary"#);

    let table = Table::builder([""; 0]).also(["x", "g"]).build([&batch]).unwrap();
    assert_eq!(names_and_sums(&table), (vec![], vec![]));
    assert_fails(table.numbers("g"), "holds categories");
    assert_fails(table.codes("x"), "name it in `factors`");
    assert_fails(table.block("two"), "name it in `also`");
}
