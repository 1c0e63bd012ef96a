//! Reading CSV files and choosing columns.

use crate::{assert_fails, dataset};
use anyhow::Result;
use gramlin_examples::Dataset;
use gramlin_examples::irls::Family;
use gramlin_examples::table::{self, Selection};

fn read(bytes: impl AsRef<[u8]>, response: &str, columns: &str) -> Result<Dataset> {
    let columns: Vec<String> = columns.split_terminator(',').map(String::from).collect();
    let selection = Selection { response: Some(response), columns: &columns };
    table::read(bytes.as_ref(), selection, |y| Family::Poisson.check_response(y))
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
fn errors_name_the_line_that_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "|y,before,x,after||1,\"a|b\",2,c|||3,\"d|e\",oops,\"f||g\"|".replace('|', end);
        assert_fails(read(&text, "y", "x"), "line 9, column \"x\": \"oops\" is not a number");
        assert_fails(read(text.replace("3,", "-3,"), "y", "x"), "line 8, column \"y\"");
        let long = format!("y,x{end}{}1,", format!("1,2{end}").repeat(300_000));
        assert_fails(read(long, "y", "x"), "line 300002, column \"x\": the cell is empty");
    }
}

#[test]
fn bad_files_are_explained() {
    for (text, expected) in [
        (&b""[..], "the file is empty"),
        (b"y,x\n", "no rows"),
        (b"1,2\n3,4\n", "line 1 holds only numbers"),
        (b"Sales\ny,x\n1,2\n", "no title or comment above it"),
        (b"Sales,,\ny,x,z\n1,2,3\n", "no title or comment above it"),
        (b"y,x\n1,2\n3\n", "line 3 has 1 field(s), but the header on line 1 has 2"),
        (b"y,x\n1,2,5\n", "line 2 has 3 field(s)"),
        (b"y,x\n1,NaN\n", "line 2, column \"x\": \"NaN\" is not a finite number"),
        (b"y,x\n1,1e999\n", "not a finite number"),
        (b"y,x\n1,\"1,234\"\n", "no thousands separator"),
        (b"y;x\n1;2,5\n", "with a decimal point"),
        (b"y;x\n1;950\n2;1.234\n", "line 3, column \"x\": \"1.234\" is ambiguous"),
        (b"y,x,\n1,2,a\n3,4,\"b\n5,6,c", "the quote that opens on line 3 is never closed"),
        (b"y,x,\n1,2,caf\xe9\n", "line 2 is not UTF-8"),
        (b"\xff\xfey\0,\0x\0\n\0", "line 1 is not UTF-8"),
        (b"y\0,\0x\0\n\0", "UTF-8"),
        (b"y,x\n1,2\n-1.5,3\n", "line 3, column \"y\": the response is -1.5"),
    ] {
        assert_fails(read(text, "y", ""), expected);
    }
    assert_fails(Family::Binomial.check_response(2.0), "the response is 2");
}

#[test]
fn a_row_of_totals_is_refused() {
    assert_fails(
        read("who,y,x\na,1,2\nb,2,5\nGrand Total,3,7\n", "y", "x"),
        "line 4 holds the totals",
    );
    assert_fails(read(format!("y,x\n{}20,10\n", "2,1\n".repeat(10)), "y", "x"), "line 12 holds");
    for data in ["who,y,x\na,1,1\nb,2,2\nc,3,3\n", "who,y,x\nShell,1,1\nBP,2,2\nTotal,4,3\n"] {
        assert_eq!(read(data, "y", "x").unwrap().y.len(), 3);
    }
}

#[test]
fn any_plain_decimal_settles_what_a_point_means() {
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
