//! Times the whole `analyze` command, reading and writing included, on generated studies.
//!
//! `cargo bench` runs 1,000 to a million rows, and then each design at 200,000 rows against a plain study.
//! `cargo bench -- 10000000` runs the sizes given, and `cargo bench -- designs` or `designs 50000` the designs alone.
//! `cargo bench -- panels` times `panel`, also with many small waves, and `analyze` on as many rows as the largest has.
//! `cargo bench -- within` times `within` and `analyze` on a million rows, and `-- doses` five doses against two arms.
//! `cargo bench -- outcomes` times five outcomes against one.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ANALYZE: &str =
    "analyze study.csv --treatment treatment --outcome outcome --output out.csv --summary s.json --quiet";
/// Each scenario, its flags, and its number of comparisons. The first is the plain study. All estimate the propensity.
const DESIGNS: [(&str, &str, f64); 7] = [
    ("both-noisy", "", 1.0),
    ("clusters", "--cluster cluster", 1.0),
    ("censoring", "--status status --horizon 3", 1.0),
    ("dropout", "", 1.0),
    ("survey-weights", "--weight weight", 1.0),
    ("several-arms", "--arms all --control 0", 2.0),
    ("ordinal", "--outcome-type ordinal", 1.0),
];

struct Cost {
    seconds: f64,
    /// The peak resident memory. NaN but on Linux.
    megabytes: f64,
}

fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(peak.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

fn run(folder: &Path, line: &str) -> Result<Cost> {
    let (start, mut megabytes) = (Instant::now(), f64::NAN);
    let mut child =
        Command::new(env!("CARGO_BIN_EXE_conformal-ite")).args(line.split_whitespace()).current_dir(folder).spawn()?;
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(Cost { seconds: start.elapsed().as_secs_f64(), megabytes }),
            Some(status) => return Err(format!("{line}: {status}").into()),
            None => megabytes = peak_megabytes(child.id()).unwrap_or(megabytes),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The cost of the run with the median time of three.
fn median(folder: &Path, line: &str) -> Result<Cost> {
    let mut costs = (0..3).map(|_| run(folder, line)).collect::<Result<Vec<_>>>()?;
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(costs.swap_remove(1))
}

/// The cost of analyzing a generated study, and the median width of its intervals.
fn measure(folder: &Path, scenario: &str, rows: usize, flags: &str) -> Result<(Cost, f64)> {
    run(folder, &format!("generate --scenario {scenario} --dim 20 --rows {rows} --output study.csv --quiet"))?;
    let cost = median(folder, &format!("{ANALYZE} {flags}"))?;
    let summary: serde_json::Value = serde_json::from_slice(&std::fs::read(folder.join("s.json"))?)?;
    Ok((cost, summary["intervals"]["median_width"].as_f64().unwrap_or(f64::INFINITY)))
}

fn sizes(folder: &Path, sizes: &[usize]) -> Result<()> {
    println!("{:>10}{:>10}{:>10}{:>14}", "rows", "seconds", "peak MB", "median width");
    for &rows in sizes {
        let (Cost { seconds, megabytes }, width) = measure(folder, DESIGNS[0].0, rows, "")?;
        println!("{rows:>10}{seconds:>10.2}{megabytes:>10.0}{width:>14.3}");
    }
    Ok(())
}

fn designs(folder: &Path, rows: usize) -> Result<()> {
    println!("\n{rows} rows; the ratios are for each comparison, over the plain study");
    println!("{:16}{:>10}{:>10}{:>12}{:>14}", "scenario", "seconds", "peak MB", "time ratio", "memory ratio");
    let mut plain = None;
    for (scenario, flags, comparisons) in DESIGNS {
        let (Cost { seconds, megabytes }, _) = measure(folder, scenario, rows, flags)?;
        let plain = plain.get_or_insert(Cost { seconds, megabytes });
        let (time, memory) = (seconds / comparisons / plain.seconds, megabytes / comparisons / plain.megabytes);
        println!("{scenario:16}{seconds:>10.2}{megabytes:>10.0}{time:>12.2}{memory:>14.2}");
    }
    Ok(())
}

/// Units that are each seen in so many random weeks of a year. Half are treated from their middle visit on, so that
/// most make a wave of their own.
fn visits(units: usize, visits: usize) -> String {
    let (mut random, mut text) =
        (rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0), "unit,time,treatment,outcome\n".to_owned());
    for unit in 0..units {
        let (mut weeks, level) = (rand::seq::index::sample(&mut random, 52, visits).into_vec(), random.random::<f64>());
        weeks.sort_unstable();
        for (visit, week) in weeks.into_iter().enumerate() {
            let treatment = u8::from(unit % 2 == 0 && 2 * visit >= visits);
            text += &format!("{unit},{week},{treatment},{}\n", 10.0 * level + random.random::<f64>());
        }
    }
    text
}

fn panels(folder: &Path) -> Result<()> {
    println!("{:>10}{:>10}{:>10}{:>10}", "units", "periods", "seconds", "peak MB");
    let line = ANALYZE.replacen("analyze", "panel --unit unit --time time", 1);
    for (units, periods) in [(50, 40), (1000, 24), (10_000, 24), (100_000, 24)] {
        run(folder, &format!("generate --scenario panel --rows {units} --dim {periods} --output study.csv --quiet"))?;
        let Cost { seconds, megabytes } = median(folder, &line)?;
        println!("{units:>10}{periods:>10}{seconds:>10.2}{megabytes:>10.0}");
    }
    println!("{:>10}{:>10}", "units", "visits");
    for (each, units) in [8, 30].into_iter().flat_map(|each| [200, 2000, 20_000].map(|units| (each, units))) {
        std::fs::write(folder.join("study.csv"), visits(units, each))?;
        let Cost { seconds, megabytes } = median(folder, &format!("{line} --accept different-trends"))?;
        println!("{units:>10}{each:>10}{seconds:>10.2}{megabytes:>10.0}");
    }
    run(folder, "generate --scenario both-noisy --dim 5 --rows 2400000 --output study.csv --quiet")?;
    let Cost { seconds, megabytes } = median(folder, ANALYZE)?;
    println!("{:>20}{seconds:>10.2}{megabytes:>10.0}", "analyze, 5 columns");
    Ok(())
}

fn within(folder: &Path) -> Result<()> {
    println!("{:>10}{:>10}{:>10}", "", "seconds", "peak MB");
    for (command, study) in [
        ("within --unit unit --time time", "crossover --rows 10000 --dim 100"),
        ("analyze", "both-noisy --dim 5 --rows 1000000"),
    ] {
        run(folder, &format!("generate --scenario {study} --output study.csv --quiet"))?;
        let Cost { seconds, megabytes } = median(folder, &ANALYZE.replacen("analyze", command, 1))?;
        println!("{command:>10.7}{seconds:>10.2}{megabytes:>10.0}");
    }
    Ok(())
}

fn doses(folder: &Path) -> Result<()> {
    println!("{:>10}{:>10}{:>10}", "", "seconds", "peak MB");
    let of_doses = ANALYZE.replacen("--treatment treatment", "--dose dose", 1);
    for (scenario, line) in [("both-noisy", ANALYZE), ("doses", &of_doses)] {
        run(folder, &format!("generate --scenario {scenario} --rows 200000 --output study.csv --quiet"))?;
        let Cost { seconds, megabytes } = median(folder, line)?;
        println!("{scenario:>10}{seconds:>10.2}{megabytes:>10.0}");
    }
    Ok(())
}

/// The further outcomes are the first plus noise and a multiple of a covariate.
fn outcomes(folder: &Path) -> Result<()> {
    run(folder, "generate --scenario both-noisy --dim 20 --rows 100000 --output study.csv --quiet")?;
    let (study, mut random) =
        (std::fs::read_to_string(folder.join("study.csv"))?, rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0));
    let (header, rows) = study.split_once('\n').ok_or("the study is empty")?;
    let [outcome, covariate] = ["outcome", "x9"].map(|name| header.split(',').position(|other| other == name));
    let (outcome, covariate) = outcome.zip(covariate).ok_or("a column is missing")?;
    let mut text = format!("{header},y1,y2,y3,y4\n");
    for row in rows.lines() {
        let cells = row.split(',').map(str::parse).collect::<std::result::Result<Vec<f64>, _>>()?;
        let further = (1..5).map(|k| cells[outcome] + f64::from(k) * cells[covariate] + random.random::<f64>());
        text += &further.fold(row.to_owned(), |row, value| format!("{row},{value}"));
        text.push('\n');
    }
    std::fs::write(folder.join("study.csv"), text)?;
    println!("{:>20}{:>10}{:>10}", "outcomes", "seconds", "peak MB");
    for names in ["outcome", "outcome,y1,y2,y3,y4"] {
        let line = ANALYZE.replacen("--outcome outcome", &format!("--outcome {names} --covariates x*"), 1);
        let Cost { seconds, megabytes } = median(folder, &line)?;
        println!("{names:>20}{seconds:>10.2}{megabytes:>10.0}");
    }
    Ok(())
}

fn main() -> Result<()> {
    let given: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    let folder = tempfile::tempdir()?;
    for word in std::env::args() {
        match &*word {
            "panels" => return panels(folder.path()),
            "within" => return within(folder.path()),
            "doses" => return doses(folder.path()),
            "outcomes" => return outcomes(folder.path()),
            _ => {}
        }
    }
    match (std::env::args().any(|word| word == "designs"), &given[..]) {
        (true, _) => designs(folder.path(), given.first().copied().unwrap_or(200_000)),
        (false, []) => {
            sizes(folder.path(), &[1000, 10_000, 100_000, 1_000_000]).and_then(|()| designs(folder.path(), 200_000))
        }
        (false, _) => sizes(folder.path(), &given),
    }
}
