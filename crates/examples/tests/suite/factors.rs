//! Columns of text, weights and offsets in `irls`.

use crate::{assert_fails, fit};
use anyhow::Result;
use gramlin_examples::Dataset;
use gramlin_examples::irls::{Errors, Family, Model, report};
use gramlin_examples::table::{self, Selection};
use gramlin_testkit::{assert_close_vector, executors};

fn read(text: &str, factors: &[&str], selection: Selection) -> Result<Dataset> {
    let factors: Vec<String> = factors.iter().map(|&name| name.into()).collect();
    table::read(
        text.replace('|', "\n").as_bytes(),
        Selection { factors: Some(&factors), ..selection },
        |_| Ok(()),
    )
}

#[test]
fn text_is_a_factor_whose_first_sorted_level_is_the_reference() {
    let data =
        read("y,carrier|8,UA|2,9E|1,AA|4,9E|10,UA|2,AA|99,NA", &[], Selection::default()).unwrap();
    assert_eq!(data.left_out, 1);
    for executor in executors() {
        let fit = fit(&executor, &data, Model::new(Family::Poisson, 0.0)).unwrap();
        assert_eq!(fit.terms, ["carrier[AA]", "carrier[UA]", "(intercept)"]);
        assert_close_vector(&fit.coefficients, &[0.5, 3.0, 3.0].map(f64::ln), 1e-13);
    }
}

#[test]
fn numbers_are_sorted_by_value_and_columns_keep_their_order() {
    let text = "y,a,month,b,size|1,1,10,2,big|2,2,9,3,3|3,3,10.00,1,big|4,5,-1,1,small|5,5,9,1,small|6,NA,77,1,tiny";
    let data = read(text, &["month"], Selection::default()).unwrap();
    let design = gramlin_linalg_gpu::Design::from_blocks(&executors()[0], data.blocks()).unwrap();
    let names: Vec<_> = (0..design.ncols()).flat_map(|j| design.column_name(j)).collect();
    assert_eq!(names, ["a", "month[9]", "month[10]", "b", "size[big]", "size[small]"]);
}

#[test]
fn a_stray_word_or_a_figure_is_an_error_that_names_the_cell() {
    let many: String = (0..300).map(|row| format!("|1,{row}")).collect();
    for (text, expected) in [
        ("y,x|1,oops|2,3|3,4", r#"line 2, column "x": "oops" is not a number"#),
        ("y,x|1,2|2,3|3,n.a.", "if the column holds categories, name it in --factors"),
        (&format!("y,x{many}|1,oops"), r#"line 302, column "x": "oops""#),
        ("y,x|1,-|2,-|3,-|4,-|5,1.5|6,2.5|7,4", r#"line 2, column "x": "-""#),
        ("y,x|1,$5|2,$5|3,$6|4,$6", r#"line 2, column "x": "$5""#),
        ("y,x|1,5%|2,5%|3,inf|4,6%", r#"line 2, column "x": "5%""#),
        ("y,name|1,ann|2,bob|4,cy", r#"column "name" has a level for nearly every row (3 for 3)"#),
        ("y,g,x|1,a,2|2,b,3|4,a,1|1,b,9|8,Total,15", "line 6 holds the totals"),
    ] {
        assert_fails(read(text, &[], Selection::default()), expected);
    }
    assert_fails(read("y,x|1,2", &["y"], Selection::default()), "not among the predictors");
}

#[test]
fn weights_and_an_offset_are_no_predictors() {
    let selection = Selection { weights: Some("w"), offset: Some("o"), ..Selection::default() };
    let text = format!("y,w,g,o|4,3,a,{0}|6,1,a,{0}|9,2,b,0|7,0,b,0|5,,b,0", 2_f64.ln());
    let fit = fit(
        &executors()[0],
        &read(&text, &[], selection).unwrap(),
        Model::new(Family::Poisson, 0.0),
    )
    .unwrap();
    assert_close_vector(&fit.coefficients, &[4.0, 2.25].map(f64::ln), 1e-13);
    assert_fails(
        read("y,w,o|1,1,0|2,-1,0", &[], selection),
        r#"line 3, column "w": the weight is -1"#,
    );
}

#[test]
fn the_json_has_null_for_a_term_with_no_estimate_and_clustered_errors_for_the_rest() {
    let selection = Selection { clusters: Some("site"), ..Selection::default() };
    let data = read("y,g,site|1,a,p|3,a,q|0,b,p|0,b,q", &[], selection).unwrap();
    let model = Model { errors: Errors::Clustered, ..Model::new(Family::QuasiPoisson, 0.0) };
    let mut out = Vec::new();
    report::write_json(
        &mut out,
        &data,
        &model,
        &fit(&executors()[0], &data, model.clone()).unwrap(),
    )
    .unwrap();
    let json: serde_json::Value = serde_json::from_slice(&out).unwrap();
    assert!(
        json["terms"][0]["coefficient"].is_null() && json["terms"][0]["standard_error"].is_null()
    );
    assert_eq!(json["separated_rows"], serde_json::json!([3, 4]));
    assert_close_vector(&[json["terms"][1]["standard_error"].as_f64().unwrap()], &[0.5], 1e-13);
}

#[test]
fn a_lasso_shrinks_a_slope_by_its_strength_and_has_no_errors() {
    let data = read("y,x|0,0|2,1|4,2|6,3", &[], Selection::default()).unwrap();
    let model = Model { lasso: 5.0, ..Model::new(Family::Gaussian, 0.0) };
    let found = fit(&executors()[0], &data, model.clone()).unwrap();
    assert_close_vector(&found.coefficients, &[1.5, 0.75], 1e-13);
    assert!(found.standard_errors[0].is_nan());
    assert_fails(
        fit(&executors()[0], &data, Model { errors: Errors::Robust, ..model }),
        "no standard errors",
    );
}
