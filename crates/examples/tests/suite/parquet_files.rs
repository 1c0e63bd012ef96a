//! Parquet files in `irls` and `ridge`.

use crate::assert_fails;
use anyhow::{Result, ensure};
use gramlin_examples::Dataset;
use gramlin_examples::table::{self, Selection};
use gramlin_table::arrow_array::{RecordBatch, record_batch};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

const IRLS: Selection = Selection {
    response: None,
    columns: &[],
    factors: Some(&[]),
    weights: None,
    offset: None,
    folds: None,
    clusters: None,
    first: None,
};

fn bytes_of(batch: &RecordBatch, codec: Compression) -> Vec<u8> {
    let options = WriterProperties::builder().set_compression(codec).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(options)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn read(bytes: &[u8], selection: Selection) -> Result<Dataset> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    table::read_file(file.path(), selection, |y| {
        ensure!(y >= 0.0, "not a count");
        Ok(())
    })
}

#[test]
fn a_parquet_file_gives_what_its_csv_does() {
    let csv = "y,carrier,late,month,w,clinic\n8,UA,TRUE,10,1,7\n2,AA,FALSE,9,2.5,3\n1,,TRUE,9,1,3\n4,UA,TRUE,9,0,7\n5,AA,FALSE,10,1,3\n";
    let batch = record_batch!(
        ("y", Int64, [8, 2, 1, 4, 5]),
        ("carrier", Utf8, [Some("UA"), Some("AA"), None, Some("UA"), Some("AA")]),
        ("late", Boolean, [true, false, true, true, false]),
        ("month", Int8, [10, 9, 9, 9, 10]),
        ("w", Float32, [1.0, 2.5, 1.0, 0.0, 1.0]),
        ("clinic", UInt16, [7, 3, 3, 7, 3]),
        ("__index_level_0__", Int64, [0, 1, 5, 6, 9])
    )
    .unwrap();
    let (month, numeric) = (["MONTH".to_owned()], ["late..clinic".to_owned()]);
    let selections = [
        Selection { factors: Some(&month), weights: Some("w"), clusters: Some("clinic"), ..IRLS },
        Selection { offset: Some("w"), first: Some(4), ..IRLS },
        Selection { columns: &numeric, clusters: Some("clinic"), ..Selection::default() },
    ];
    let codecs = [
        Compression::SNAPPY,
        Compression::ZSTD(<_>::default()),
        Compression::GZIP(<_>::default()),
        Compression::LZ4_RAW,
    ];
    for bytes in codecs.map(|codec| bytes_of(&batch, codec)) {
        for selection in selections {
            assert_eq!(read(&bytes, selection).unwrap(), read(csv.as_bytes(), selection).unwrap());
        }
    }
}

#[test]
fn a_fault_is_named_with_its_row_in_the_file() {
    let batch = record_batch!(
        ("y", Int32, [None, Some(1), None, Some(2), Some(7)]),
        ("signed", Int32, [None, Some(1), Some(3), Some(-2), Some(1)]),
        ("huge", Float64, [1.0, 2.0, 4.0, 3.0, f64::INFINITY]),
        ("name", Utf8, ["a", "b", "c", "d", "e"]),
        ("none", Float64, [None, None, None, None, None])
    )
    .unwrap();
    let bytes = bytes_of(&batch, Compression::UNCOMPRESSED);
    for (response, column, weights, expected) in [
        ("signed", "y", None, r#"row 4, column "signed": not a count"#),
        ("y", "signed", Some("signed"), r#"row 4, column "signed": the weight is -2"#),
        ("y", "huge", None, r#"row 5, column "huge": inf is not a finite number"#),
        ("y", "name", None, "a level for nearly every row"),
        ("name", "y", None, r#""name" holds categories"#),
        ("y", "none", None, r#"every row has a missing value, and column "none" has 5"#),
        ("y", "absent", None, r#"no column is named "absent": the file has ["y""#),
    ] {
        let columns = [column.to_owned()];
        assert_fails(
            read(
                &bytes,
                Selection { response: Some(response), columns: &columns, weights, ..IRLS },
            ),
            expected,
        );
    }
    assert_fails(read(&bytes[..bytes.len() / 2], IRLS), "Invalid Parquet file");

    let numbered =
        record_batch!(("y", Int32, [Some(3), None, Some(1), Some(9)]), ("id", Int32, [1, 2, 3, 4]))
            .unwrap();
    assert_fails(
        read(&bytes_of(&numbered, Compression::UNCOMPRESSED), IRLS),
        "only numbers the rows",
    );
}
