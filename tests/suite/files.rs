//! A file as people save it gives the clean file's result, or a message that names the cause.

use std::io::Write;

use crate::workspace::{QUICK, SAMPLE, Workspace, column, repository, rewritten, with_cell, with_column};

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository("tests/fixtures").join(name)).unwrap()
}

fn variants() -> Vec<(&'static str, Vec<u8>)> {
    let separated = |separator| rewritten(separator, |_, _, text| text.to_owned());
    let arms = |no: &str, yes: &str| {
        rewritten(",", |line, column, text| match (line, column, text) {
            (2.., 0 | 3, "1") if line % 2 == 0 => yes.to_uppercase(),
            (2.., 0 | 3, "1") => yes.to_owned(),
            (2.., 0 | 3, _) => no.to_owned(),
            _ => text.to_owned(),
        })
    };
    let text = [
        ("semicolons", separated(";")),
        ("tabs", separated("\t")),
        ("spaces", separated(" ")),
        ("aligned", rewritten(" ", |_, _, text| format!("{text:>12}"))),
        ("decimal commas", rewritten(";", |_, _, text| text.replace('.', ","))),
        ("quoted decimal commas", rewritten(",", |_, _, text| format!("\"{}\"", text.replace('.', ",")))),
        (
            "currency",
            rewritten(
                ",",
                |line, column, text| if line > 1 && column > 6 { format!("${text}") } else { text.to_owned() },
            ),
        ),
        ("byte-order mark", format!("\u{feff}{SAMPLE}")),
        ("CRLF", SAMPLE.replace('\n', "\r\n")),
        ("CR", SAMPLE.replace('\n', "\r")),
        ("no last line end", SAMPLE.trim_end().to_owned()),
        ("padding", rewritten(",", |_, _, text| format!(" {text}\u{a0} "))),
        ("blank rows", format!("\n{}", SAMPLE.replace('\n', "\n,,,,,,,,,\n\n"))),
        ("trailing separators", SAMPLE.replace('\n', ",,\n")),
        ("title", format!("Effect of treat on re78,,,,,,,,,\nExported today\n\n{SAMPLE}")),
        (
            "columns reversed",
            SAMPLE.lines().map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n").collect(),
        ),
        ("capitals", SAMPLE.to_uppercase()),
        ("yes and no", arms("no", "Yes")),
        ("true and false", arms("FALSE", "True")),
        (
            "floats",
            rewritten(
                ",",
                |line, _, text| if line > 1 && !text.contains('.') { format!("{text}.0") } else { text.to_owned() },
            ),
        ),
        ("R's index", with_column("\"\"", |row| format!("\"{row}\""))),
        ("pandas' index", with_column("Unnamed: 0", |row| (row - 1).to_string())),
        ("write.table", with_column("", |row| format!("\"{row}\""))[1..].replace(',', " ")),
    ];
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(bytes).collect();
    let binary = [
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("gzip", gzipped(SAMPLE.as_bytes())),
        ("xlsx", fixture("sample.xlsx")),
    ];
    text.into_iter().map(|(name, text)| (name, text.into_bytes())).chain(binary).collect()
}

#[test]
fn every_way_of_saving_the_sample_gives_the_same_output() {
    let workspace = Workspace::new();
    workspace.run(&format!("fit nsw.csv {QUICK} --model model"));
    let commands = [
        format!("analyze FILE {QUICK}"),
        "predict model FILE".into(),
        "calibrate FILE FILE --outcome re78 --estimate re75".into(),
    ];
    let run = |file| commands.each_ref().map(|command| workspace.run(&command.replace("FILE", file)));
    let clean = run("nsw.csv");
    for (name, bytes) in variants() {
        workspace.write("variant", &bytes);
        assert!(run("variant") == clean, "{name}");
        assert!(
            workspace.pipe(&format!("analyze - {QUICK}"), bytes).stdout == clean[0].as_bytes(),
            "{name} on standard input"
        );
    }
}

#[test]
fn parquet_and_stata_files_give_what_their_csv_gives() {
    let workspace = Workspace::new();
    let [csv, parquet] = ["study.csv", "study.parquet"].map(|file| {
        workspace.run(&format!("generate --scenario categories --rows 300 --output {file}"));
        workspace.run(&format!("analyze {file} --treatment treatment --outcome outcome --learner linear"))
    });
    assert_eq!(csv, parquet);

    let [csv, parquet, feather, stata] = ["csv", "parquet", "feather", "dta"].map(|extension| {
        workspace.write("typed", fixture(&format!("typed.{extension}")));
        workspace.run(&format!("analyze typed {QUICK} --exclude re74,re75"))
    });
    assert!(csv == parquet && csv == feather && csv == stata);
}

#[test]
fn gaps_and_dates_mean_the_same_in_every_spelling() {
    let workspace = Workspace::new();
    let analyze = |file: String, flags: &str| {
        workspace.write("study.csv", file);
        workspace.run(&format!("analyze study.csv {QUICK} {flags}"))
    };
    let empty = analyze(with_cell(5, 9, ""), "");
    assert_eq!((&*column(&empty, "note")[3], &*column(&empty, "ite_lower")[3]), ("no outcome", ""));
    for (gap, flags) in [
        ("NA", ""),
        ("n/a", ""),
        ("NaN", ""),
        ("NULL", ""),
        (" . ", ""),
        ("-99.0", "--na -99"),
        ("Refused", "--na refused"),
    ] {
        assert!(analyze(with_cell(5, 9, gap), flags) == empty, "{gap}");
    }
    let dated = |last_day: usize, format: fn(usize, usize) -> String| {
        with_column("start", |row| format(1 + row % last_day, 1 + row % 11))
    };
    let iso = |day, month| format!("1976-{month:02}-{day:02}");
    let (european, american) = (|day, month| format!("{day}/{month}/1976"), |day, month| format!("{month}/{day}/1976"));
    let expected = analyze(dated(28, iso), "");
    assert!(expected == analyze(dated(28, european), "") && expected == analyze(dated(28, american), ""));
    assert!(analyze(dated(12, iso), "") == analyze(dated(12, american), "--date-order month-first"));
    workspace.fails(&format!("analyze study.csv {QUICK}"), 1, &["'start'", "line 12", "--date-order"]);
}

#[test]
fn an_ambiguous_or_broken_file_gets_a_message_that_names_the_place() {
    let workspace = Workspace::new();
    let whole = |cell: &'static str| {
        rewritten(";", move |line, column, text| {
            if (line, column) == (4, 7) { cell } else { text.split('.').next().unwrap() }.to_owned()
        })
    };
    let mut latin = with_column("town", |_| "Malm#".into()).into_bytes();
    latin.iter_mut().filter(|byte| **byte == b'#').for_each(|byte| *byte = 0xf6);
    let packed = gzipped(SAMPLE.as_bytes());
    let cases: Vec<(Vec<u8>, &[&str], Option<&str>)> = vec![
        (whole("1,234").into(), &["'re74'", "line 4", "'1,234'", "--decimal"], Some("--decimal comma")),
        (whole("1.234").into(), &["'re74'", "line 4", "--decimal"], Some("--decimal point")),
        (latin, &["line 2", "UTF-8", "--encoding"], Some("--encoding windows-1252")),
        (with_cell(7, 1, "forty").into(), &["'age'", "line 7", "'forty'"], Some("--na forty")),
        (with_cell(7, 1, "forty").replace('\n', "\r\n\r\n").into(), &["line 13"], Some("--categorical age")),
        (with_cell(300, 9, "Inf").into(), &["'re78'", "line 300", "infinite"], None),
        (with_cell(9, 0, "2").into(), &["'0' (260), '1' (184), '2' (1)", "--treated"], Some("--treated 1 --control 0")),
        (with_cell(1, 2, "age").into(), &["'age' twice", "column 3"], None),
        (with_cell(20, 2, "1,2").into(), &["line 20", "11 cells"], None),
        (format!("{SAMPLE}1,2,3\n").into(), &["line 447", "3 cells"], None),
        (with_cell(440, 9, "\"12").into(), &["quote"], None),
        (
            SAMPLE.lines().take(100).collect::<Vec<_>>().join("\n").into(),
            &["'treat'", "fewer than two arms", "'1' (99)"],
            None,
        ),
        (SAMPLE.lines().next().unwrap().into(), &["no rows"], None),
        (" \n".into(), &["empty"], None),
        ("<!DOCTYPE html>\n<html>".into(), &["line 1", "web page"], None),
        (packed[..packed.len() / 2].into(), &["cut short"], None),
        (fixture("two-sheets.xlsx"), &["--sheet", "'A', 'B'"], Some("--sheet b --exclude re74,re75")),
        ("$FL2@(#) SPSS".into(), &["SPSS", "haven::read_sav"], None),
    ];
    for (bytes, words, remedy) in cases {
        workspace.write("study.csv", bytes);
        workspace.fails(&format!("analyze study.csv {QUICK}"), 1, words);
        remedy.map(|remedy| workspace.run(&format!("analyze study.csv {QUICK} {remedy}")));
    }
}

#[test]
fn a_long_file_keeps_its_order_and_its_first_fault_is_the_one_named() {
    let workspace = Workspace::new();
    let study = |faults: &[(usize, &str)]| {
        let row = |line: usize| match faults.iter().find(|fault| fault.0 == line) {
            Some((_, text)) => format!("{text}\n"),
            None => format!("{line:0>200},{},{},{}\n", line % 2, line % 7, line % 13),
        };
        format!("name,treat,age,re78\n{}", (2..9002).map(row).collect::<String>())
    };
    let command = format!("analyze study.csv {} --id name", QUICK.replace("0.416", "0.5"));
    workspace.write("study.csv", study(&[]));
    workspace.run(&format!("{command} --output out.csv"));
    let names = column(&workspace.read("out.csv"), "name");
    assert!(names.into_iter().eq((2..9002).map(|line| format!("{line:0>200}"))));
    for line in [1200, 5000, 8990] {
        workspace.write("study.csv", study(&[(line, "a,1,2"), (line + 1, "\"a,1,2,3")]));
        workspace.fails(&command, 1, &[&format!("line {line}"), "3 cells"]);
    }
}

#[test]
fn files_past_a_limit_are_refused() {
    let workspace = Workspace::new();
    let many_categories = format!(
        "treat,re78,name\n{}",
        (0..20_001).map(|row| format!("{},{row},n{row}\n", row % 2)).collect::<String>()
    );
    let bomb =
        [gzipped(b"treat,re78\n"), gzipped(format!("1,{}\n", " ".repeat(1 << 20)).as_bytes()).repeat(200)].concat();
    let cases: [(Vec<u8>, &str); 5] = [
        (format!("treat,re78{}\n", ",x".repeat(20_000)).into(), "20,002 columns"),
        (with_cell(3, 1, &"9".repeat(100_001)).into(), "100,000 bytes"),
        (format!("treat,re78\n1,{}", "9".repeat(17 << 20)).into(), "16 MB"),
        (many_categories.into(), "20,001 categories"),
        (bomb, "128 MB"),
    ];
    for (bytes, cause) in cases {
        workspace.write("study.csv", bytes);
        let listed = if cause.ends_with("categories") { "--covariates name" } else { "" };
        workspace.fails(&format!("analyze study.csv {QUICK} {listed}"), 1, &[cause, "limit"]);
    }
}

#[test]
fn the_library_reads_a_study_and_new_rows_and_names_the_line_of_a_bad_cell() -> conformal_ite::Result<()> {
    use conformal_ite::{Error, Place, fit, io};

    let (workspace, roles, dialect) = (Workspace::new(), io::Roles::new("treat", "re78"), io::Dialect::default());
    let file = workspace.path("nsw.csv");
    let (model, summary) = fit(&io::read_study(&file, &roles, &dialect)?, &crate::studies::rigid(|_| ()))?;
    assert_eq!(model.predict(&io::read_new_rows(&file, &model, &dialect)?)?.rows.len(), summary.rows.read);

    workspace.write("nsw.csv", crate::workspace::with_cell(7, 1, "forty"));
    let error = io::read_study(&file, &roles, &dialect).unwrap_err();
    assert!(matches!(error, Error::Value { place: Place::Line(7), ref column, .. } if column == "age"));
    Ok(())
}
