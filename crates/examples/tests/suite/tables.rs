//! Reading CSV files and choosing columns.

use crate::{assert_fails, dataset};
use anyhow::Result;
use gramlin_examples::Dataset;
use gramlin_examples::irls::{Family, check_response_value};
use gramlin_examples::table::{self, Selection};

fn read(bytes: impl AsRef<[u8]>, response: &str, columns: &str) -> Result<Dataset> {
    let columns: Vec<String> = columns.split_terminator(',').map(String::from).collect();
    let selection =
        Selection { response: Some(response), columns: &columns, ..Selection::default() };
    table::read(bytes.as_ref(), selection, |y| check_response_value(&Family::Poisson, y))
}

#[test]
fn files_saved_in_different_ways_give_the_same_numbers() {
    let clean = dataset("y,x|1,2.5|3,-4");
    assert_eq!((&clean.y[..], &clean.rows[..]), (&[1.0, 3.0][..], &[2.5, 1.0, -4.0, 1.0][..]));
    for text in [
        "y;x\r\n1;2.5\r\n3;-4\r\n",
        "y\tx\r1\t2.5\r3\t-4\r",
        "\u{feff}\"y\",\"x\"\n\"1\",\"2.5\"\n\"3\",\"-4\"",
        "\n\n y , x \n1, 2.5\n\n  \n,\n+3 ,-4e0\n,\n",
        ",x,y,\n0,2.5,1,\n1,-4,3,\n",
        "y;x\n1;2,5\n3;-4\n",
        "y\tx\n1\t2,5\n3\t-4\n",
        "y,x\n1,\"2,5\"\n3,-4\n",
        "y,x\nTRUE,2.5\n3,-4\n",
        "Sales\ny,x\n1,2.5\n3,-4\n",
        "Sales, by region\n\ny,x\n1,2.5\n3,-4\n",
        "Sales,,\n,,\nRows,2,\ny,x,\n1,2.5,\n3,-4,\n",
        "# Exported: today, 9:30\nsep=;\ny;x\n1,0;2,5\n3,0;-4,0\n",
        "\"y\",\"x\"\n\"7\",1,2.5\n\"2\",3,-4\n",
        "y;x\n1;1;2,5\n2;3;-4\n",
        "Cars\ny\tx\nMazda RX4\t1\t2.5\nValiant\t3\t-4\n",
    ] {
        assert_eq!(read(text, "y", "").unwrap(), clean, "{text:?}");
    }
    for text in [
        "y;x;name, first, last\n1;2.5;a, b, c\n3;-4;c\n",
        "y,x,a;b\n1,2.5,c\n3,-4,\"two\nlines\"\n",
        "y,x,note,note\n1,2.5,,5\" nail\n3,-4,n/a,\n",
    ] {
        assert_eq!(read(text, "y", "x").unwrap(), clean, "{text:?}");
    }
}

#[test]
fn utf_16_with_its_mark_is_text() {
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = "\u{feff}y\tgröße\r\n1\t2.5\r\n".encode_utf16().flat_map(bytes);
        assert_eq!(read(text.collect::<Vec<_>>(), "y", "").unwrap(), dataset("y,größe|1,2.5"));
    }
}

#[test]
fn truth_values_are_one_and_zero() {
    assert_eq!(dataset("y,x|TRUE,False|false,True"), dataset("y,x|1,0|0,1"));
}

#[test]
fn the_header_is_found_without_the_name_of_the_response() {
    let clean = dataset("y,x,z|1,2,3|4,5,7");
    for title in ["Sales", "Sales,,", "sep=,", "Exported,today|Rows,2", "Outcome,Inputs,"] {
        assert_eq!(dataset(&format!("{title}|y,x,z|1,2,3|4,5,7")), clean, "{title}");
    }
    assert_eq!(dataset("Spectra|fat,850,852|1,2,3|4,5,7").terms, ["850", "852", "(intercept)"]);
}

#[test]
fn rows_that_lack_a_used_value_are_left_out_and_counted() {
    let clean = Dataset { left_out: 2, ..dataset("y,x|1,2|5,7") };
    for gap in ["", "NA", "n/a", "#N/A", "NaN", "NULL"] {
        let text = format!("y,x,z\n{gap},9,1\n1,2,{gap}\n-3,{gap},1\n5,7,1\n");
        assert_eq!(read(text, "y", "x").unwrap(), clean, "{gap}");
    }
    assert_fails(read("y,x,z\n1,,1\nNA,,2\n", "y", ""), "missing value, and column \"x\" has 2");
}

#[test]
fn a_column_that_numbers_the_rows_is_used_only_when_asked_for() {
    for name in ["Unnamed: 0", "Unnamed: 0.1", "...1", "X", "X.1", "index", "ID"] {
        let text = format!("{name},y,x\n1,4,0\n2,NA,1\n3,2,2\n4,7,3\n");
        let by_default = table::read(text.as_bytes(), Selection::default(), |_| Ok(()));
        assert_fails(by_default, &format!("column {name:?}"));
        assert_fails(read(&text, "y", ""), &format!("column {name:?}"));
        assert_eq!(read(&text, "y", name).unwrap().rows, [1.0, 1.0, 3.0, 1.0, 4.0, 1.0]);
        assert_eq!(read(&text, name, "").unwrap().y, [1.0, 3.0, 4.0]);
        assert_eq!(read(&text, "y", "x").unwrap().y, [4.0, 2.0, 7.0]);
    }
    assert_eq!(dataset("Y,X,year|4,1,2001|2,2,2002|7,4,2003").terms.len(), 3);
}

#[test]
fn data_under_no_name_is_refused() {
    for (text, columns, expected) in [
        ("y,,x\n1,5,2\n", "", "line 2 has \"5\" in column 2, which has no name"),
        ("y,x,\n1,2,\n3,4,5\n", "", "line 3 has \"5\" in column 3"),
        ("y,a,,b\n1,2,3,4\n", "a..b", "column 3"),
        (",y,x\n0.5,1,2\n", "", "column 1"),
        (",y,x\n4,1,2\n4,3,5\n", "", "line 3 has \"4\" in column 1"),
        ("y,x\na,1,2\na,3,5\n", "x", "line 3 has \"a\" in column 1"),
    ] {
        assert_fails(read(text, "y", columns), expected);
    }
    assert_eq!(read("y,,x\n1,5,2\n", "y", "x").unwrap(), dataset("y,x|1,2"));
}

#[test]
fn errors_name_the_line_that_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "|y,before,x,after||1,\"a|b\",2,c|||3,\"d|e\",oops,\"f||g\"|".replace('|', end);
        assert_fails(read(&text, "y", "x"), "line 9, column \"x\": \"oops\" is not a number");
        assert_fails(
            read(text.replace("3,", "-3,").replace("oops", "4"), "y", "x"),
            "line 8, column \"y\"",
        );
        let long = format!("y,x{end}{}1,?", format!("1,2{end}").repeat(300_000));
        assert_fails(read(long, "y", "x"), "line 300002, column \"x\": \"?\" is not");
    }
}

#[test]
fn bad_files_are_explained() {
    for (text, expected) in [
        (&b""[..], "the file is empty"),
        (b"y,x\n", "no rows"),
        (b"1,2\n3,4\n", "line 1 holds only numbers"),
        (b"y x\n1 2\n", "commas, semicolons or tabs"),
        (b"y,x\n1,oops\n3,4\n", "line 2, column \"x\": \"oops\" is not a number"),
        (b"y,x\nkg,cm\n3,4\n", "line 2, column \"y\": \"kg\" is not a number"),
        (b"y,x\n1,2\n3\n", "line 3 has 1 field(s), but the header on line 1 has 2"),
        (b"y,x\n4,2,5\n7,1,5\n", "line 2 has 3 field(s)"),
        (b"y,x\n1,2\n2,2,5\n", "line 3 has 3 field(s)"),
        (b"y,x\n1,inf\n", "line 2, column \"x\": \"inf\" is not a finite number"),
        (b"y,x\n1,1e999\n", "not a finite number"),
        (b"y,x\n1,\"1,234\"\n", "no thousands separator"),
        (b"y\tx\n1\t1,234\n", "\"1,234\" is ambiguous"),
        (b"y;x\n1;1.234,5\n", "no thousands separator"),
        (b"y;x\n1;2,5\n2;1.234\n", "\"1.234\" has another mark than line 2, column \"x\""),
        (b"y;x\n1;950\n2;1.234\n", "line 3, column \"x\": \"1.234\" is ambiguous"),
        (b"y,x,z\n1,2,3\n3,4,\"b\n5,6,c", "the quote that opens on line 3 is never closed"),
        (b"y,x,\n1,2,caf\xe9\n", "line 2 is not UTF-8"),
        (b"y\0,\0x\0\n\0", "UTF-8"),
        (b"y,x\n1,2\n-1.5,3\n", "line 3, column \"y\": invalid response: -1.5"),
    ] {
        assert_fails(read(text, "y", ""), expected);
    }
    assert_fails(
        check_response_value(&Family::Binomial, 2.0),
        "response: 2.0; it must be from 0 to 1",
    );
}

/// Twelve rows with the sums 52 and 33.5, and `summary` in front of row `at`.
fn with_summary(at: usize, summary: &str) -> String {
    let mut rows: Vec<_> = "3,1 0,2.5 7,4 2,1 9,6 4,2 1,0.5 5,3 8,7 2,1.5 6,2 5,3"
        .split(' ')
        .map(|row| format!("a,{row}"))
        .collect();
    rows.insert(at, summary.into());
    format!("who,y,x\n{}\n", rows.join("\n"))
}

#[test]
fn a_row_of_totals_or_means_is_refused_wherever_it_stands() {
    let assert_refused = |at: usize, summary: &str| {
        let expected = format!("line {} holds the totals or means", at + 2);
        assert_fails(read(with_summary(at, summary), "y", "x"), &expected);
    };
    for at in [0, 1, 6, 11, 12] {
        for summary in ["Grand Total,52,33.5", ",52,33.5", ",52,34", "Sum:,52,", "Mean,4.3,2.8"] {
            assert_refused(at, summary);
        }
    }
    for at in [0, 1, 11, 12] {
        assert_refused(at, ",4.33,2.79");
    }
    assert_refused(12, ",52,33.5\n,4.33,2.79");
    assert_refused(12, ",4.33,2.79\n,52,33.5");
    assert_refused(3, "North total,10,7.5");
    let with_a_gap = with_summary(12, "b,10,NA\n,62,33.5");
    assert_fails(read(with_a_gap, "y", "x"), "line 15 holds the totals");
}

#[test]
fn data_that_only_looks_like_a_summary_is_kept() {
    let line: String = (0..101)
        .map(|i| format!("a,{},{}\n", 0.7 + 0.31 * f64::from(i), 0.013 * f64::from(i)))
        .collect();
    for rows in [
        "a,1,1\nb,2,2\nc,3,3\n",
        "Shell,1,1\nBP,2,2\nTotal,4,3\n",
        "poor,1,0\ngood,3,2\naverage,2,1\naverage,4,1\n",
        "a,20.5,100\nb,30.1,200\nc,24.3,100\nd,26.3,200\ncentre,25.3,150\n",
        &"a,2,1.5\n".repeat(20),
        &line,
    ] {
        let data = read(format!("who,y,x\n{rows}"), "y", "x").unwrap();
        assert_eq!(data.y.len(), rows.lines().count());
    }
}

#[test]
fn any_plain_decimal_settles_what_a_mark_means() {
    assert_eq!(
        read("y\tx\n1\t1,234\n2\t0,125\n", "y", "").unwrap(),
        dataset("y;x|1;1,234|2;0,125")
    );
    assert_eq!(read("y;x\n1;1.234\n2;0.125\n", "y", "").unwrap().rows, [1.234, 1.0, 0.125, 1.0]);
}

#[test]
fn columns_are_chosen_by_name_and_by_range() {
    let text = "a,b,y,c,d.,e..f\n1,2,3,4,5,6\n";
    let row = |columns| read(text, "y", columns).unwrap().rows;
    assert_eq!(row(""), [1.0, 2.0, 4.0, 5.0, 6.0, 1.0]);
    assert_eq!(row("c, a..b"), [4.0, 1.0, 2.0, 1.0]);
    assert_eq!(row("A..B"), [1.0, 2.0, 1.0]);
    assert_eq!(read("y,x,X\n1,2,3\n", "y", "X").unwrap().rows, [3.0, 1.0]);
    assert_eq!(row("e..f,b..b"), [6.0, 2.0, 1.0]);
    assert_eq!(row("d...e..f"), [5.0, 6.0, 1.0]);
    for (columns, expected) in [
        ("z", "no column is named \"z\": the header on line 1 has [\"a\", \"b\""),
        ("a..z", "no column is named \"z\""),
        ("a..", "needs a name at each end"),
        ("b..a", "runs backwards"),
        ("a..b,a", "names \"a\" twice"),
        ("b..c", "\"y\" is the response"),
    ] {
        assert_fails(read(text, "y", columns), expected);
    }
    assert_fails(read("y,x,x\n1,2,3\n", "y", ""), "columns 2 and 3 are both named \"x\"");
}
