//! Panels as people have them, through the command line.

use serde_json::Value;

use crate::workspace::{Workspace, column};

const COLUMNS: &str = "--unit unit --time time --outcome outcome";

/// A row of the generated panel.
#[derive(Clone)]
struct Row {
    unit: String,
    time: String,
    treatment: String,
    outcome: String,
}

impl Row {
    fn period(&self) -> usize {
        self.time.parse::<usize>().unwrap() - 1
    }
}

/// 32 units by 24 periods, of which 8 start in the periods 19 and 21.
struct Sample(Workspace, Vec<Row>);

impl Sample {
    fn new() -> Self {
        let workspace = Workspace::new();
        let table = workspace.run("generate --scenario panel --rows 32");
        let row = |line: &str| {
            let [unit, time, treatment, outcome] = std::array::from_fn(|k| line.split(',').nth(k).unwrap().to_owned());
            Row { unit, time, treatment, outcome }
        };
        Self(workspace, table.lines().skip(1).map(row).collect())
    }

    fn first_treated(&self) -> String {
        self.1.iter().find(|row| row.treatment == "1" && row.time == "19").unwrap().unit.clone()
    }

    /// Writes the changed rows to `p.csv`.
    fn write(&self, change: impl FnOnce(&mut Vec<Row>)) -> &Workspace {
        let mut rows = self.1.clone();
        change(&mut rows);
        let lines = rows.iter().map(|row| format!("{},{},{},{}\n", row.unit, row.time, row.treatment, row.outcome));
        self.0.write("p.csv", "unit,time,treatment,outcome\n".to_owned() + &lines.collect::<String>());
        &self.0
    }

    fn run(&self, flags: &str, change: impl FnOnce(&mut Vec<Row>)) -> (String, Value) {
        let table = self.write(change).run(&format!("panel p.csv {COLUMNS} --summary s.json --report r.html {flags}"));
        (table, serde_json::from_str(&self.0.read("s.json")).unwrap())
    }

    fn analyze(&self, change: impl FnOnce(&mut Vec<Row>)) -> (String, Value) {
        self.run("--treatment treatment", change)
    }
}

fn kinds(summary: &Value) -> Vec<&str> {
    let all = summary["warnings"].as_array().unwrap().iter().map(|warning| warning["kind"].as_str().unwrap());
    all.filter(|&kind| kind != "different-trends").collect()
}

#[test]
fn the_order_of_rows_and_the_spelling_of_periods_change_nothing() {
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let sample = Sample::new();
    let (clean, summary) = sample.analyze(|_| ());
    assert!(kinds(&summary).is_empty() && column(&clean, "unit").len() == 8 * 24);
    let spellings: [fn(usize) -> String; 5] = [
        |k| format!("{}-{:02}", 2023 + k / 12, k % 12 + 1),
        |k| format!("Q{} {}", k % 4 + 1, 2018 + k / 4),
        |k| format!("{}-{}", MONTHS[k % 12], 23 + k / 12),
        |k| format!("15/{}/{}", k % 12 + 1, 2023 + k / 12),
        |k| format!("week {k}"),
    ];
    for spell in spellings {
        let (table, _) = sample.analyze(|rows| {
            rows.iter_mut().for_each(|row| row.time = spell(row.period()));
            rows.sort_by(|a, b| a.outcome.cmp(&b.outcome));
        });
        assert_eq!((column(&table, "ite_lower"), &column(&table, "time")[1]), (column(&clean, "ite_lower"), &spell(1)));
    }
}

#[test]
fn named_units_and_a_start_stand_for_a_column() {
    let sample = Sample::new();
    let unit = sample.first_treated();
    let only = |rows: &mut Vec<Row>| {
        rows.iter_mut().filter(|row| row.unit != unit).for_each(|row| row.treatment = "no".into())
    };
    let by_column = sample.analyze(only);
    assert_eq!(sample.run(&format!("--treated-units {unit} --start 19"), |_| ()), by_column);
}

/// So many days after a date.
fn day(first: &str, days: usize) -> String {
    (first.parse::<chrono::NaiveDate>().unwrap() + chrono::Days::new(days as u64)).to_string()
}

type Spell = fn(usize) -> String;

fn respell(rows: &mut [Row], spell: impl Fn(usize) -> String) {
    rows.iter_mut().for_each(|row| row.time = spell(row.period()));
}

#[test]
fn rows_may_be_newest_first_or_in_the_alphabets_order() {
    let sample = Sample::new();
    let clean = column(&sample.analyze(|_| ()).0, "ite_lower");
    let spellings: [Spell; 5] = [
        |k| format!("{:02}.{}", (k + 2) % 12 + 1, 2023 + (k + 2) / 12),
        |k| format!("Day {}", 7 * k as i32 - 70),
        |k| format!("t{:+}", k as i32 - 18),
        |k| format!("FY{} Q{}", 19 + k / 4, k % 4 + 1),
        |k| format!("{}/{}", day("2023-10-09", 7 * k), day("2023-10-15", 7 * k)),
    ];
    let sorts: [fn(&mut [Row]); 2] = [|rows| rows.reverse(), |rows| rows.sort_by(|a, b| a.time.cmp(&b.time))];
    for (spell, sort) in spellings.into_iter().flat_map(|spell| sorts.map(|sort| (spell, sort))) {
        let (table, summary) = sample.analyze(|rows| {
            respell(rows, spell);
            sort(rows);
        });
        assert!(column(&table, "ite_lower") == clean && kinds(&summary).is_empty(), "{}", spell(0));
    }
}

#[test]
fn an_order_in_doubt_stops_and_is_named() {
    let sample = Sample::new();
    let (clean, line) = (sample.analyze(|_| ()).0, format!("panel p.csv {COLUMNS} --treatment treatment"));
    let spellings: [Spell; 5] = [
        |k| format!("week {}", (k + 40) % 52 + 1),
        |k| format!("{:02}{}", k % 12 + 1, 2023 + k / 12),
        |k| format!("{}{}", 2023 + k / 12, k % 12 + 1),
        |k| format!("Q{}{}", k % 4 + 1, 15 + k / 4),
        |k| format!("{} {}", ["spring", "summer", "autumn", "winter"][k % 4], 2015 + k / 4),
    ];
    for spell in spellings {
        let order = format!("taken to run {}, {}", spell(0), spell(1));
        sample.write(|rows| respell(rows, spell)).fails(&line, 3, &[&order, "--accept period-order"]);
        let (table, summary) = sample.run("--treatment treatment --accept period-order", |rows| respell(rows, spell));
        assert!(column(&table, "ite_lower") == column(&clean, "ite_lower") && kinds(&summary) == ["period-order"]);
    }
    // A spreadsheet has swapped the day and the month wherever it could.
    let swapped = |k: usize| if k < 12 { format!("2024-{:02}-03", k + 1) } else { format!("2024-03-{}", k + 1) };
    sample.write(|rows| respell(rows, swapped)).fails(&line, 3, &["the rows of every unit run 2024-01-03"]);
}

#[test]
fn the_period_that_holds_a_start_is_never_the_past() {
    let sample = Sample::new();
    let cases: [(Spell, &str, usize, bool); 9] = [
        (|k| day("2024-01-01", 7 * k), "2024-05-08", 18, false),
        (|k| day("2024-01-07", 7 * k), "2024-05-15", 19, true),
        (|k| day("2023-12-31", 7 * k) + " 23:00:00", "2024-05-06", 19, true),
        (|k| day("2024-02-01", k) + "T00:00:00+09:00", "2024-02-18T15:00:00Z", 18, false),
        (|k| day("2024-01-01", k + k / 5 * 2), "2024-01-27", 20, false),
        (|k| format!("2024-W{:02}", k + 1), "2024-05-08", 18, false),
        (|k| format!("{}Q{}", 2019 + k / 4, k % 4 + 1), "2023-08", 18, false),
        (|k| (2000 + k).to_string(), "2018-07-01", 18, false),
        (|k| (k + 1).to_string(), "18.5", 18, true),
    ];
    for (spell, start, first, sets_aside) in cases {
        let flags = format!("--treated-units 1,2 --start {start} --accept different-trends");
        let summary = sample.run(&flags, |rows| respell(rows, spell)).1;
        assert_eq!(summary["units"][0]["start"], spell(first), "{start}");
        assert_eq!(summary["rows"]["used"], if sets_aside { 766 } else { 768 }, "{start}");
    }
}

#[test]
fn a_column_of_starts_stands_for_the_treatment() {
    let sample = Sample::new();
    let clean = column(&sample.analyze(|_| ()).0, "ite_lower");
    let start = |unit: &str| sample.1.iter().find(|row| row.unit == unit && row.treatment == "1").map(Row::period);
    let starts = |spell: Spell, of_start: Spell, never: &'static str| {
        move |rows: &mut Vec<Row>| {
            rows.iter_mut().for_each(|row| row.treatment = start(&row.unit).map_or(never.into(), of_start));
            respell(rows, spell);
        }
    };
    let (year, month): (Spell, Spell) =
        (|k| (2000 + k).to_string(), |k| format!("{}-{:02}", 2023 + k / 12, k % 12 + 1));
    let date: Spell = |k| format!("20/{}/{}", k % 12 + 1, 2023 + k / 12);
    let count: Spell = |k| k.to_string();
    for (spell, of_start, never) in
        [(year, year, "0"), (year, year, "Inf"), (count, count, "0"), (month, date, ""), (month, month, "2031-01")]
    {
        for flag in ["--start", "--treatment"] {
            let (table, _) = sample.run(&format!("{flag} treatment"), starts(spell, of_start, never));
            assert_eq!(column(&table, "ite_lower"), clean, "{flag} with '{never}'");
        }
    }
    let refuses = |flag: &str, change: &dyn Fn(&mut Vec<Row>), words: &[&str]| {
        sample.write(change).fails(&format!("panel p.csv {COLUMNS} {flag} treatment"), 1, words);
    };
    for (cell, problem) in [("2005", "second start"), ("soon", "no start")] {
        let change = |rows: &mut Vec<Row>| {
            starts(year, year, "0")(rows);
            rows[3].treatment = cell.into();
        };
        refuses("--start", &change, &[problem, "line 5"]);
    }
    let centred: Spell = |k| (k as i32 - 18).to_string();
    refuses("--start", &starts(centred, centred, "0"), &["could be a period, or mean never"]);
    refuses("--treatment", &starts(count, |k| (k / 2 - 8).to_string(), "0"), &["by 0 and 1"]);
}

#[test]
fn a_code_stops_even_where_other_units_have_such_values() {
    let sample = Sample::new();
    for code in ["-999", "999", "-1"] {
        let coded = sample.write(|rows| {
            let size = |row: &Row| if row.unit == "1" { 100.0 } else { 100.0 * row.unit.parse::<f64>().unwrap() };
            rows.iter_mut()
                .for_each(|row| row.outcome = (size(row) + row.outcome.parse::<f64>().unwrap() % 7.0).to_string());
            rows[20].outcome = code.into();
        });
        let line = format!("panel p.csv {COLUMNS} --treatment treatment --accept different-trends");
        assert_eq!(coded.stops(&line), ["missing-code"], "{code}");
        assert!(coded.stops(&format!("{line} --na={code}")).is_empty());
    }
}

#[test]
fn absent_rows_that_are_zeros_stop_and_other_gaps_do_not() {
    let sample = Sample::new();
    let flags = "--treated-units 1,2,3,4 --start 19 --accept different-trends";
    let line = format!("panel p.csv {COLUMNS} {flags}");
    // The ones among some of a number's digits are about a Poisson count.
    let sales = |row: &Row| row.outcome.bytes().rev().take(10).filter(|digit| b"13".contains(digit)).count();
    let counted = |rows: &mut Vec<Row>| rows.iter_mut().for_each(|row| row.outcome = sales(row).to_string());
    let exported = |rows: &mut Vec<Row>| {
        counted(rows);
        rows.retain(|row| row.outcome != "0");
    };
    let whole = sample.run(flags, counted).0;
    assert_eq!(sample.write(exported).stops(&line), ["absent-zeros"]);
    assert!(sample.0.stops(&format!("{line} --absent gap")).is_empty());
    sample.0.fails(&format!("panel p.csv {COLUMNS} --treatment treatment --absent zero"), 2, &["--start"]);
    let (filled, summary) = sample.run(&format!("{flags} --absent zero"), exported);
    let rows = sample.1.iter().filter(|row| sales(row) > 0).count();
    assert!(filled == whole && summary["rows"]["read"] == rows && summary["rows"]["used"] == rows);
    assert!(sample.write(|rows| rows.retain(|row| sales(row) > 0)).stops(&line).is_empty());
    let late = |rows: &mut Vec<Row>| {
        rows.iter_mut().for_each(|row| row.outcome = (sales(row).max(1)).to_string());
        rows.retain(|row| row.period() > 5 || row.unit.len() == 1);
    };
    assert!(sample.write(late).stops(&line).is_empty());
}

#[test]
fn the_owner_of_a_wide_file_is_told_how_to_reshape_it() {
    let workspace = Workspace::new();
    workspace.write("periods.csv", "unit,treated,Jan 2024,Feb 2024,Mar 2024\na,1,5,6,7\nb,0,4,5,6\n");
    workspace.write("units.csv", "time,Leeds,York\n1,5,6\n2,4,5\n");
    let line = |file: &str| format!("panel {file} {COLUMNS} --treatment treated");
    workspace.fails(&line("periods.csv"), 1, &["each period (Jan 2024,", "melt(id_vars='unit'", "pivot_longer"]);
    workspace.fails(&line("units.csv"), 1, &["each unit (Leeds, York)", "melt(id_vars='time'"]);
}

#[test]
fn a_gap_has_no_effect_and_every_row_is_accounted_for() {
    let sample = Sample::new();
    let unit = sample.first_treated();
    let (table, summary) = sample.analyze(|rows| {
        rows.iter_mut().filter(|row| row.unit == unit && row.time == "22").for_each(|row| row.outcome.clear());
        rows.retain(|row| row.time != "3" || row.unit.len() > 1);
        rows.extend(["", "1x"].map(|unit| Row { unit: unit.into(), ..rows[0].clone() }));
    });
    let row = (0..).zip(column(&table, "note")).find(|(k, note)| note == "no outcome" && k % 24 == 21).unwrap().0;
    assert!(column(&table, "ite_estimate")[row].is_empty() && !column(&table, "y0_lower")[row].is_empty());
    let own = &summary["units"][row / 24];
    assert!(own["periods"] == 5 && own["controls"] == 28, "{own}");
    assert!(summary["input_notes"][0].as_str().unwrap().ends_with("misspelled: 1x"));
    assert!(summary["rows"]["read"] == 761 && summary["rows"]["used"] == 758, "{}", summary["rows"]);
}

#[test]
fn what_is_odd_is_warned_of() {
    let sample = Sample::new();
    let unit = sample.first_treated();
    let change = |change: &dyn Fn(&mut Row)| {
        sample.analyze(|rows| rows.iter_mut().filter(|row| row.unit == unit).for_each(change)).1
    };
    assert_eq!(kinds(&change(&|row| row.treatment = "1".into())), ["short-past"]);
    assert_eq!(
        kinds(&change(&|row| row.outcome = (50.0 * row.outcome.parse::<f64>().unwrap()).to_string())),
        ["unlike-controls"]
    );
    assert!(kinds(&sample.run("--treatment treatment --alpha 0.01", |_| ()).1).contains(&"unbounded"));
    let all_begin =
        |rows: &mut Vec<Row>| rows.iter_mut().filter(|row| row.time == "24").for_each(|row| row.treatment = "1".into());
    assert_eq!(kinds(&sample.analyze(all_begin).1), ["too-few-rows"]);
}

#[test]
fn what_cannot_be_analyzed_is_refused_by_its_cause() {
    let sample = Sample::new();
    let refuses = |change: &dyn Fn(&mut Vec<Row>), words: &[&str]| {
        sample.write(change).fails(&format!("panel p.csv {COLUMNS} --treatment treatment"), 1, words);
    };
    let treat = |is: fn(&Row) -> bool| {
        move |rows: &mut Vec<Row>| rows.iter_mut().for_each(|row| row.treatment = is(row).to_string())
    };
    refuses(&|rows| rows.push(rows[30].clone()), &["unit '2'", "two rows", "period '7'"]);
    refuses(&treat(|row| row.unit == "3"), &["from the first period", "'3'"]);
    refuses(&treat(|row| row.period() > 10), &["no controls"]);
    refuses(&treat(|_| false), &["no unit is ever treated", "--plan"]);
    refuses(&|rows| rows[5].treatment = "2".into(), &["by 0 and 1", "line 7"]);
    refuses(&|rows| rows[5].time = "soon".into(), &["'soon'", "line 7"]);
    refuses(
        &|rows| rows.iter_mut().enumerate().for_each(|(k, row)| row.time = k.to_string()),
        &["share too few periods"],
    );
    for (flags, status, words) in [
        ("", 2, "say who is treated"),
        ("--treated-units 1", 2, "go together"),
        ("--treatment treatment --plan 3", 2, "has not begun"),
        ("--treatment outcome", 2, "both name"),
        ("--treated-units 77 --start 5", 1, "no unit '77'"),
        ("--treated-units 1 --start 25", 1, "from '1' to '24'"),
        ("--treated-units 1 --start 2 --anticipation 1", 1, "too short a past"),
        ("--treated-units 1 --start 19 --lasting", 2, "is about the column"),
        ("--treatment treatment --choose 3", 2, "needs --plan"),
        ("--plan 4 --choose 32", 1, "no controls"),
        ("--treated-units 1 --start 19 --cluster treatment", 1, "holds whole units"),
        ("--treatment treatment --weight outcome", 2, "both name"),
        ("--treatment treatment --scale log", 1, "Take the logarithm first"),
        ("--treated-units 1 --start 2 --weight treatment", 1, "is 0 in every treated unit"),
        ("--plan 23", 1, "too short a past"),
        ("--treatment treatment --outcome-range 0,10", 1, "is outside --outcome-range"),
    ] {
        sample.write(|_| ()).fails(&format!("panel p.csv {COLUMNS} {flags}"), status, &[words]);
    }
}

#[test]
fn a_plan_has_a_row_for_each_unit_and_a_group_detects_less_than_its_members() {
    let (table, summary) = Sample::new().run("--plan 4 --treated-units 1,2,3,4,5,6", |_| ());
    let least = Vec::from_iter(column(&table, "detectable_effect").iter().map(|cell| cell.parse::<f64>().unwrap()));
    assert!(least.len() == 32 && summary["detectable_effect"].as_f64().unwrap() < least[..6].iter().sum::<f64>() / 6.0);
}

#[test]
fn a_treatment_that_ends_is_reported_apart_unless_it_is_said_to_last() {
    let sample = Sample::new();
    let ends = |rows: &mut Vec<Row>| {
        rows.iter_mut().filter(|row| row.period() > 21).for_each(|row| row.treatment = "0".into())
    };
    let (table, _) = sample.analyze(ends);
    assert_eq!(column(&table, "note").iter().filter(|note| *note == "afterwards").count(), 8 * 2);
    assert!(sample.0.read("r.html").contains("Once the treatment has ended"));
    assert_eq!(sample.run("--treatment treatment --lasting", ends).0, sample.analyze(|_| ()).0);
}

#[test]
fn a_title_counts_the_units_that_were_used_and_one_unit_has_one_p_value() {
    let sample = Sample::new();
    let (_, summary) = sample.analyze(|rows| {
        rows.iter_mut()
            .for_each(|row| row.treatment = (row.unit == "1" || (row.unit == "2" && row.period() > 17)).to_string());
    });
    let page = sample.0.read("r.html");
    assert!(page.contains("The effect on outcome in 2<") && page.matches("; p\u{a0}").count() == 1, "{page}");
    assert_eq!(summary["average_effect"]["p_value"], summary["units"][1]["p_value"]);
}

#[test]
fn the_page_has_its_figures_and_keeps_names_as_text() {
    let sample = Sample::new();
    sample.analyze(|rows| rows.iter_mut().for_each(|row| row.unit.insert_str(0, "<i>")));
    let page = sample.0.read("r.html");
    assert!(!page.contains("<i>") && page.contains("&lt;i&gt;") && page.contains("The heaviest donors"));
    assert_eq!(page.matches("<figure>").count(), 8 + 3);
}

#[test]
fn analyze_points_to_panel_only_where_the_treatment_begins_and_lasts() {
    let sample = Sample::new();
    let points = |flags: &str, change: &dyn Fn(&mut Vec<Row>)| {
        let line =
            "analyze p.csv --treatment treatment --outcome outcome --learner linear --intervals-only --summary s.json";
        sample.write(change).stops(&format!("{line} {flags}")).contains(&"possible-panel".into())
    };
    assert!(["", "--cluster unit", "--id unit"].iter().all(|flags| points(flags, &|_| ())));
    assert!(!points("", &|rows| rows.iter_mut().for_each(|row| row.treatment = (row.period() / 3 % 2).to_string())));
}
