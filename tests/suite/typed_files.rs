//! Parquet, Feather, Stata and xlsx files are read with their types, and ids leave as they came.

use std::io::Write;
use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_schema::{DataType, Field};
use conformal_ite::io::{Dialect, read_table};
use conformal_ite::table::ColumnKind;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::files::fixture;
use crate::workspace::{Workspace, column};

pub const ROLES: &str = "--treatment t --outcome y --propensity 0.5 --learner linear";
const ROWS: usize = 60;

fn x(i: usize) -> f64 {
    (i * 37 % 41) as f64 / 4.0
}

fn y(i: usize) -> f64 {
    x(i) + (i * 11 % 7 + 9 * (i / 20 % 2)) as f64
}

/// A small trial as CSV, with one more column.
pub fn trial(name: &str, cell: impl Fn(usize) -> String) -> String {
    (0..ROWS).fold(format!("{name},x,t,y\n"), |text, i| text + &format!("{},{},{},{}\n", cell(i), x(i), i % 2, y(i)))
}

fn batch(extra: Vec<(&str, ArrayRef)>) -> RecordBatch {
    let floats = |value: fn(usize) -> f64| Arc::new(Float64Array::from_iter_values((0..ROWS).map(value))) as ArrayRef;
    let t = Arc::new(BooleanArray::from_iter((0..ROWS).map(|i| Some(i % 2 == 1))));
    RecordBatch::try_from_iter([("x", floats(x)), ("t", t), ("y", floats(y))].into_iter().chain(extra)).unwrap()
}

fn packed(batch: &RecordBatch, codec: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder().set_compression(codec).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    packed(batch, Compression::SNAPPY)
}

/// The output for a study with these contents.
#[track_caller]
pub fn analyzed(contents: impl AsRef<[u8]>, flags: &str) -> String {
    let workspace = Workspace::new();
    workspace.write("study", contents);
    workspace.run(&format!("analyze study {ROLES} {flags}"))
}

#[test]
fn a_declared_type_outweighs_what_values_look_like() {
    let site = |i: usize| ["1", "2", "10"][i / 20];
    let as_categories = analyzed(trial("site", |i| site(i).into()), "--categorical site");
    assert!(as_categories != analyzed(trial("site", |i| site(i).into()), ""));
    let codes = DictionaryArray::new(
        Int8Array::from_iter_values((0..ROWS).map(|i| i as i8 / 20)),
        Arc::new(Int64Array::from(vec![1, 2, 10])),
    );
    let words = |site: &dyn Fn(usize) -> &'static str| Arc::new(StringArray::from_iter_values((0..ROWS).map(site)));
    let declared: [ArrayRef; 4] = [
        Arc::new((0..ROWS).map(site).collect::<DictionaryArray<Int32Type>>()),
        Arc::new(codes),
        words(&site),
        words(&|i| ["EU", "NA", "SA"][i / 20]),
    ];
    for sites in declared {
        let study = batch(vec![("site", sites)]);
        let mut feather = arrow_ipc::writer::FileWriter::try_new(Vec::new(), &study.schema()).unwrap();
        feather.write(&study).unwrap();
        assert!(
            analyzed(parquet(&study), "") == as_categories
                && analyzed(feather.into_inner().unwrap(), "") == as_categories
        );
    }
}

#[test]
fn a_gap_code_matches_at_the_precision_of_its_column_in_every_codec() {
    let expected = analyzed(trial("z", |i| if i % 9 == 0 { String::new() } else { i.to_string() }), "");
    let coded = Float32Array::from_iter_values((0..ROWS).map(|i| if i % 9 == 0 { -99.9 } else { i as f32 }));
    let study = batch(vec![("z", Arc::new(coded))]);
    for codec in ["uncompressed", "snappy", "gzip(6)", "brotli(1)", "lz4_raw", "zstd(3)"] {
        assert!(analyzed(packed(&study, codec.parse().unwrap()), "--na=-99.9") == expected, "{codec}");
    }
}

#[test]
fn columns_of_any_type_can_be_unused_or_come_back_as_they_were() {
    let all = || 0..ROWS as i32;
    let part =
        (Arc::new(Field::new("zip", DataType::Int32, true)), Arc::new(Int32Array::from_iter_values(all())) as ArrayRef);
    let extra: Vec<(&str, ArrayRef)> = vec![
        (
            "big",
            Arc::new(
                Decimal128Array::from_iter_values(all().map(|i| 10i128.pow(30) + i128::from(i)))
                    .with_precision_and_scale(38, 0)
                    .unwrap(),
            ),
        ),
        ("wide", Arc::new(UInt64Array::from_iter_values(all().map(|i| u64::MAX - i as u64)))),
        ("whole", Arc::new(Float64Array::from_iter_values(all().map(f64::from)))),
        (
            "seen",
            Arc::new(
                TimestampNanosecondArray::from_iter_values(all().map(|i| 1 + i64::from(i)))
                    .with_timezone("Europe/Oslo"),
            ),
        ),
        ("padded", Arc::new(StringArray::from_iter_values(all().map(|i| format!(" 00{i}"))))),
        ("key", Arc::new(FixedSizeBinaryArray::try_from_iter(all().map(|i| [i as u8, 255])).unwrap())),
        ("kind", Arc::new(all().map(|_| "a").collect::<DictionaryArray<Int8Type>>())),
        ("address", Arc::new(StructArray::from(vec![part]))),
    ];
    let (study, workspace) = (batch(extra.clone()), Workspace::new());
    workspace.write("study", parquet(&study));
    let plain = analyzed(parquet(&batch(Vec::new())), "");
    assert!(plain == workspace.run(&format!("analyze study {ROLES} --covariates x")));
    workspace.fails(&format!("analyze study {ROLES}"), 1, &["'address'", "--exclude"]);

    let command = format!("analyze study {ROLES} --id big --keep wide:address");
    workspace.run(&format!("{command} --output out.parquet"));
    let back = read_table(workspace.path("out.parquet"), &[], &Dialect::default()).unwrap().to_arrow().unwrap();
    extra.iter().for_each(|(name, values)| assert_eq!(back.column_by_name(name), Some(values), "{name}"));
    let text = workspace.run(&command);
    assert_eq!(column(&text, "ite_lower"), column(&plain, "ite_lower"));
    assert_eq!(
        extra.iter().map(|(name, _)| column(&text, name).remove(1)).collect::<Vec<_>>(),
        [
            "1000000000000000000000000000001",
            "18446744073709551614",
            "1",
            "1970-01-01 00:00:00.000000002",
            " 001",
            "01ff",
            "a",
            "{zip: 1}"
        ]
    );
}

#[test]
fn a_folder_of_parquet_is_one_table() {
    let (workspace, study) = (Workspace::new(), batch(Vec::new()));
    for (k, name) in
        ["site=a%2Fb/part.2.parquet", "site=a%2Fb/part.10.parquet", "site=c/part.0.parquet"].iter().enumerate()
    {
        std::fs::create_dir_all(workspace.path("study").join(name).parent().unwrap()).unwrap();
        workspace.write(&format!("study/{name}"), parquet(&study.slice(20 * k, 20)));
    }
    workspace.write("study/_SUCCESS", "");
    let (command, flags) = (format!("analyze study {ROLES}"), "--keep site --covariates x,site");
    assert!(
        workspace.run(&format!("{command} {flags}")) == analyzed(trial("site", |i| ["a/b", "c"][i / 40].into()), flags)
    );
    workspace.fails(&format!("{command} --output study/out.parquet"), 2, &["overwrite an input"]);
    workspace.write("study/site=c/part.1.parquet", parquet(&study.project(&[0, 1]).unwrap()));
    workspace.fails(&command, 1, &["part.1.parquet", "same columns"]);
}

#[test]
fn stata_labels_times_and_long_strings_survive() {
    let workspace = Workspace::new();
    workspace.write("study", fixture("labelled.dta"));
    let table = read_table(workspace.path("study"), &[], &Dialect::default()).unwrap();
    assert_eq!(
        (table.columns().nth(1), table.numbers("seen").unwrap()[0]),
        (Some(("seen", ColumnKind::Dates)), 18_322.25)
    );

    let run = |flags: &str| {
        let roles = "--treatment arm --outcome score --id note --keep seen,dose --group site --learner linear";
        workspace.run(&format!("analyze study {roles} --summary s.json {flags}"))
    };
    let by_code = run("--treated 2 --control 1 --na 99 --encoding koi8-r");
    assert!(workspace.read("s.json").contains("\"MalmЖ\""));
    assert!(by_code == run("--treated Drug --control Placebo --na Refused"));
    assert!(
        ["\"Malmö\"", "\"Lund\"", "\"4\"", "\"Drug\""].iter().all(|label| workspace.read("s.json").contains(label))
    );
    assert_eq!(
        ["id_note", "seen", "dose"].map(|name| column(&by_code, name).remove(1)),
        ["subject 1", "2020-03-01 13:00:00", "0.1"]
    );
    assert_eq!([5, 7].map(|row| column(&by_code, "note").remove(row)), ["another arm", "no outcome"]);
}

/// A workbook whose sheets each have a state, cells as CSV, and merged ranges. A cell `@` is the shared string.
fn workbook(sheets: &[(&str, &str, &[&str])], shared: &str) -> Vec<u8> {
    let cell = |line: usize, (column, text): (char, &str)| match text {
        "" => String::new(),
        "@" => format!(r#"<c r="{column}{line}" t="s"><v>0</v></c>"#),
        _ if text.parse::<f64>().is_ok() => format!(r#"<c r="{column}{line}"><v>{text}</v></c>"#),
        _ => format!(r#"<c r="{column}{line}" t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut files, mut listed, mut links) = (Vec::new(), String::new(), String::new());
    for (k, (state, cells, merged)) in sheets.iter().enumerate() {
        let row = |(line, text): (usize, &str)| {
            format!(
                r#"<row r="{line}">{}</row>"#,
                ('A'..).zip(text.split(',')).map(|found| cell(line, found)).collect::<String>()
            )
        };
        let rows: String = (1..).zip(cells.lines()).map(row).collect();
        let merged: String = merged.iter().map(|range| format!(r#"<mergeCell ref="{range}"/>"#)).collect();
        files.push((
            format!("xl/worksheets/{k}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData><mergeCells>{merged}</mergeCells></worksheet>"),
        ));
        listed += &format!(r#"<sheet name="s{k}" state="{state}" r:id="r{k}"/>"#);
        links += &format!(r#"<Relationship Id="r{k}" Type="{kind}/worksheet" Target="worksheets/{k}.xml"/>"#);
    }
    files.extend([
        ("_rels/.rels".into(), format!(r#"<Relationships><Relationship Id="r" Type="{kind}/officeDocument" Target="xl/workbook.xml"/></Relationships>"#)),
        ("xl/workbook.xml".into(), format!(r#"<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/sharedStrings.xml".into(), format!("<sst><si><t>{shared}</t></si></sst>")),
    ]);
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(contents.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_sheet_is_read_as_it_looks() {
    let site = |i: usize| ["north", "south", "east"][i / 20];
    let (full, sparse) =
        (trial("site", |i| site(i).into()), trial("site", |i| if i % 20 == 0 { site(i) } else { "" }.into()));
    let book = workbook(&[("hidden", &sparse, &[]), ("visible", &sparse, &["A2:A21", "A22:A41", "A42:A61"])], "");
    assert!(analyzed(&book, "") == analyzed(&full, "") && analyzed(&book, "--sheet s0") == analyzed(&sparse, ""));

    // The sheet's own numbers do not depend on the decimal mark of its text.
    let mixed = trial("z", |i| if i == 3 { "@".into() } else { format!("{i}.125") });
    assert!(
        analyzed(workbook(&[("visible", &mixed, &[])], "2,5"), "--decimal comma")
            == analyzed(mixed.replace('@', "2.5"), "")
    );
}

#[test]
fn text_that_a_small_file_repeats_is_refused_only_where_it_is_used() {
    let (workspace, long) = (Workspace::new(), "a".repeat(90_000));
    workspace.write("study", workbook(&[("visible", &format!("t,y,z\n{}", "1,2,@\n".repeat(2000)), &[])], &long));
    workspace.fails(&format!("analyze study {ROLES}"), 1, &["128 MB"]);
    let repeated =
        DictionaryArray::new(Int8Array::from(vec![0; ROWS]), Arc::new(StringArray::from(vec![long.repeat(2)])));
    workspace.write("study", parquet(&batch(vec![("z", Arc::new(repeated))])));
    workspace.fails(&format!("analyze study {ROLES}"), 1, &["'z'", "100,000 bytes"]);
    workspace.run(&format!("analyze study {ROLES} --exclude z"));
}
