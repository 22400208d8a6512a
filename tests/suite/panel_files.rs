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
    for start in ["19", "18.5"] {
        assert_eq!(sample.run(&format!("--treated-units {unit} --start {start}"), |_| ()), by_column);
    }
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
    let ends = |row: &mut Row| row.treatment = u8::from(row.period() == 20).to_string();
    let ended = sample.write(|rows| rows.iter_mut().filter(|row| row.unit == unit).for_each(ends));
    assert_eq!(
        ended.stops("panel p.csv --unit unit --time time --outcome outcome --treatment treatment"),
        ["treatment-ends"]
    );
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
    refuses(&treat(|row| row.unit == "3" && row.period() > 0), &["too short a past"]);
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
