//! Times the whole `analyze` command, reading and writing included, on generated studies.
//!
//! `cargo bench` runs 1,000 to a million rows, and `cargo bench -- 10000000` the sizes given.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

fn main() -> Result<(), Box<dyn Error>> {
    let given: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    let folder = tempfile::tempdir()?;
    let seconds = |line: &str| -> Result<f64, Box<dyn Error>> {
        let start = Instant::now();
        let status =
            Command::new(env!("CARGO_BIN_EXE_conformal-ite")).args(line.split(' ')).current_dir(&folder).status()?;
        if status.success() { Ok(start.elapsed().as_secs_f64()) } else { Err(format!("{line}: {status}").into()) }
    };
    println!("{:>10}{:>10}{:>14}", "rows", "seconds", "median width");
    for rows in if given.is_empty() { vec![1000, 10_000, 100_000, 1_000_000] } else { given } {
        seconds(&format!("generate --scenario both-noisy --dim 20 --rows {rows} --output study.csv"))?;
        let analyze =
            "analyze study.csv --treatment treatment --outcome outcome --output out.csv --summary s.json --quiet";
        let mut times = [seconds(analyze)?, seconds(analyze)?, seconds(analyze)?];
        times.sort_by(f64::total_cmp);
        let summary: serde_json::Value = serde_json::from_slice(&std::fs::read(folder.path().join("s.json"))?)?;
        let width = summary["intervals"]["median_width"].as_f64().unwrap_or(f64::INFINITY);
        println!("{rows:>10}{:>10.2}{width:>14.3}", times[1]);
    }
    Ok(())
}
