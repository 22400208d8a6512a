//! Several outcomes, rates, other populations, contrasts between arms, bounds on averages, and the limits of `cate`.

use conformal_ite::results::{Estimand, EstimateRow};
use conformal_ite::{Analysis, Chance, Columns, Expected, Labels, Outcome, Population, Study, analyze, fit};
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde_json::Value;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::studies::{Subjects, average, estimate, first_arm, holds, logistic, quick};
use crate::support::{Random, mean, normal};
use crate::workspace::{Workspace, column, with_column};

const OUTCOMES: [&str; 3] = ["spend", "bought", "pain, at rest"];

/// Three arms and three outcomes, of which the last has missing values. Only the arm `b` does anything.
fn three_by_three() -> Workspace {
    let (workspace, random) = (Workspace::new(), &mut Random::seed_from_u64(0));
    let line = |row: usize| {
        let (x, lift) = (normal(random), f64::from(row % 3 == 2));
        let (spend, bought) = ((0.3 * x + lift + 0.3 * normal(random)).exp(), random.random_bool(0.2 + 0.3 * lift));
        let pain = if row.is_multiple_of(25) { String::new() } else { format!("{:.2}", x - lift + normal(random)) };
        format!("{},{x:.3},{spend:.2},{},{pain}\n", ["none", "a", "b"][row % 3], ["no", "yes"][usize::from(bought)])
    };
    workspace
        .write("s.csv", "arm,x,spend,bought,\"pain, at rest\"\n".to_owned() + &String::from_iter((0..450).map(line)));
    workspace
}

const ARMS: &str = "analyze s.csv --treatment arm --arms a,b --control none --learner linear";

#[test]
fn each_of_several_outcomes_has_its_own_result_and_holm_adjusts_for_all() {
    let workspace = three_by_three();
    let table = workspace.run(&format!("{ARMS} --outcome '{}' --summary s.json --report r.html", OUTCOMES.join(",")));
    let summary: Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    assert_eq!(column(&table, "outcome_name")[..8], [0, 0, 1, 1, 2, 2, 0, 0].map(|k| OUTCOMES[k]));
    assert_eq!(column(&table, "row")[4..8], ["1", "1", "2", "2"]);
    for (k, outcome) in OUTCOMES.into_iter().enumerate() {
        let alone = workspace.run(&format!("{ARMS} --outcome '{outcome}' --covariates x --summary one.json"));
        for name in ["comparison", "ite_lower", "cate", "cate_upper", "note"] {
            let own = column(&table, name).chunks(2).skip(k).step_by(3).flatten().cloned().collect::<Vec<_>>();
            assert!(own == column(&alone, name), "{outcome}: {name}");
        }
        let alone: Value = serde_json::from_str(&workspace.read("one.json")).unwrap();
        assert_eq!(summary["outcomes"][k]["comparisons"], alone["comparisons"]);
    }
    let averages = summary["estimates"].as_array().unwrap().iter().filter(|row| row["estimand"] == "average");
    let mut p =
        Vec::from_iter(averages.map(|row| ["p_value", "adjusted_p_value"].map(|key| row[key].as_f64().unwrap())));
    p.sort_by(|a, b| a[0].total_cmp(&b[0]));
    assert!(p.len() == 6 && (p[2][1] / p[2][0] - 4.0).abs() < 1e-9 && p[2][1] < 0.01 && p[3][1] > 0.05, "{p:?}");
    let page = workspace.read("r.html");
    assert!(
        page.find("The average effects").unwrap() < page.find("The study").unwrap() && page.contains("bought: b vs a")
    );
}

#[test]
fn what_has_no_meaning_for_several_outcomes_is_refused() {
    let workspace = three_by_three();
    for (flags, words) in [
        ("spend,bought --margin 1", "--margin"),
        ("spend,bought --better higher --cost 1", "--cost"),
        ("spend,spend", "twice"),
        ("spend,bought --event maybe", "--event"),
        ("spend,x --status bought --horizon 2", "--status"),
        ("spend,bought --covariates spend", "--covariates"),
    ] {
        workspace.fails(&format!("{ARMS} --outcome {flags}"), 2, &[words]);
    }
    workspace.fails(
        "fit s.csv --treatment arm --treated b --control a --outcome spend,x --model m",
        2,
        &["only analyze"],
    );
    workspace.fails(
        "fit nsw.csv --treatment treat --outcome re78 --population overlap --model m",
        2,
        &["--population"],
    );
}

#[test]
fn a_purchase_is_no_risk_and_help_has_one_colour() {
    let workspace = three_by_three();
    let said = |flags: &str| {
        let output = workspace.pipe(&format!("{ARMS} --covariates x --report r.html -o t.csv --outcome {flags}"), "");
        (
            String::from_utf8(output.stderr).unwrap().split_whitespace().collect::<Vec<_>>().join(" "),
            workspace.read("r.html"),
        )
    };
    for (text, _) in [said("bought"), said("bought --better higher")] {
        assert!(text.contains("(lift) is +") && text.contains("odds ratio"), "{text}");
        assert!(!text.contains("risk") && !text.contains("needed"), "{text}");
    }
    assert!(
        ["risk ratio is", "number needed to harm"].iter().all(|words| said("bought --better lower").0.contains(words))
    );
    for better in ["higher", "lower"] {
        let page = said(&format!("spend --better {better}")).1;
        let legend = &page[..page.find(">helped</text>").unwrap()];
        assert!(legend[legend.rfind("<rect").unwrap()..].contains("#0072b2"), "{better}");
    }
}

/// Of 100 studies, a true rate of 5% misses in over 13 once in two thousand times.
#[test]
fn arms_are_compared_with_each_other_as_precisely_as_with_the_control() {
    let run = |seed: u64| {
        let random = &mut Random::seed_from_u64(seed);
        let (arms, x): (Vec<usize>, Vec<f64>) = (0..240).map(|_| (random.random_range(0..3), normal(random))).unzip();
        let outcome =
            Outcome::continuous("y", (0..240).map(|row| x[row] + [0.0, 2.0, 3.0][arms[row]] + normal(random)));
        let (x, labels) =
            (Columns::new(240).with_numbers("x", x).unwrap(), Labels::from_numbers(arms.iter().map(|&arm| arm as f64)));
        let study = Study::of_arms(x, &labels, "0", &["1", "2"], outcome.unwrap()).unwrap();
        let study = study.with_chances(&["0", "1", "2"].map(|arm| (arm, Chance::Constant(1.0 / 3.0)))).unwrap();
        let analysis = analyze(&study, &quick(|_| ())).unwrap();
        let row = analysis.summary().estimates.of(Some("2 vs 1")).get(Estimand::BetweenArms).unwrap();
        (!holds(row, 1.0), row.standard_error / average(&analysis).standard_error)
    };
    let (misses, errors): (Vec<bool>, Vec<f64>) = (0..100).into_par_iter().map(run).unzip();
    let (misses, errors) = (misses.into_iter().filter(|&own| own).count(), mean(errors));
    assert!(misses <= 13 && (errors - 1.0).abs() < 0.05, "{misses} {errors}");
}

#[test]
fn a_rate_is_the_ratio_of_sums_with_the_delta_methods_error() {
    let random = &mut Random::seed_from_u64(1);
    let draw = |row: usize| {
        let visits = random.random_range(0..6 + 3 * (row % 2));
        (visits as f64, (0..visits).filter(|_| random.random_bool(0.2 + 0.1 * (row % 2) as f64)).count() as f64)
    };
    let (visits, clicks): (Vec<f64>, Vec<f64>) = (0..2000).map(draw).unzip();
    // Those without a visit have no count of clicks.
    let outcome =
        Outcome::continuous("y", clicks.iter().zip(&visits).map(|(&y, &d)| if d > 0.0 { y } else { f64::NAN }));
    let study = Study::new(Columns::new(2000), (0..2000).map(|row| row % 2 == 1), outcome.unwrap()).unwrap();
    let halves = Columns::new(2000).with_numbers("half", (0..2000).map(|row| f64::from(row >= 1000))).unwrap();
    let study = study.randomized(0.5).unwrap().with_denominator("visits", visits.clone()).unwrap();
    let analysis = analyze(&study.with_subgroups(halves).unwrap(), &quick(|_| ())).unwrap();
    let textbook = |end: usize| {
        [0, 1].map(|arm| {
            let rows = || (arm..end).step_by(2);
            let size: f64 = rows().map(|row| visits[row]).sum();
            let rate = rows().map(|row| clicks[row]).sum::<f64>() / size;
            (rate, rows().map(|row| ((clicks[row] - rate * visits[row]) / size).powi(2)).sum::<f64>())
        })
    };
    let found = first_arm(analysis.summary());
    let first = |estimand| found.subgroups(estimand)[0].1;
    let (whole, half) = (
        [Estimand::Average, Estimand::Ratio].map(|own| found.get(own).unwrap()),
        [Estimand::Average, Estimand::Ratio].map(first),
    );
    for ([effect, ratio], [control, treated]) in [(whole, textbook(2000)), (half, textbook(1000))] {
        let error = (control.1 + treated.1).sqrt();
        assert!((effect.estimate - treated.0 + control.0).abs() < 0.05 * error, "{effect:?} {control:?} {treated:?}");
        assert!((effect.standard_error / error - 1.0).abs() < 0.02, "{effect:?} {error}");
        assert!((ratio.estimate - treated.0 / control.0).abs() < 0.05 * ratio.standard_error, "{ratio:?}");
    }

    let workspace = Workspace::new();
    let line = "analyze p.csv --treatment treat --outcome re78 --propensity 0.416 --learner linear --per months";
    workspace
        .write("p.csv", with_column("months", |row| if row == 3 { String::new() } else { (6 + row % 7).to_string() }));
    assert_eq!(column(&workspace.run(line), "note")[2], "no denominator");
    workspace.fails(&format!("{line} --covariates months,age"), 2, &["--per", "--covariates"]);
    workspace.write("p.csv", with_column("months", |row| (5 - row as i32).to_string()));
    workspace.fails(line, 1, &["line 7", "is negative"]);
}

#[test]
fn the_population_leads_and_has_the_subgroups_the_shares_and_the_balance() {
    let subjects = Subjects::draw(6000, &mut Random::seed_from_u64(2), |x, random| {
        let y = x + 0.2 * normal(random);
        (logistic(2.5 * x), [y, y + 3.0 * x])
    });
    let halves = Columns::new(6000).with_numbers("half", (0..6000).map(|row| f64::from(row % 2))).unwrap();
    let study = subjects.study().unwrap().with_subgroups(halves).unwrap();
    type Weight = fn(f64) -> f64;
    let weights: [(_, Weight); 3] =
        [(Population::Treated, |e| e), (Population::Control, |e| 1.0 - e), (Population::Overlap, |e| e * (1.0 - e))];
    for (population, weight) in weights {
        let truth = |value: fn(f64) -> f64| {
            mean(subjects.x.iter().zip(&subjects.e).map(|(&x, &e)| weight(e) * value(x)))
                / mean(subjects.e.iter().map(|&e| weight(e)))
        };
        let analysis = analyze(&study, &quick(|s| s.population = population)).unwrap();
        let (summary, found) = (analysis.summary(), first_arm(analysis.summary()));
        let is_near = |row: &EstimateRow, truth: f64| (row.estimate - truth).abs() < 3.5 * row.standard_error;
        let (lead, subgroups) = (found.lead().unwrap(), found.subgroups(population.into()));
        assert!(lead.estimand == population.into() && is_near(lead, truth(|x| 3.0 * x)), "{lead:?}");
        assert!(is_near(estimate(summary, Estimand::Mean0), truth(|x| x)));
        assert!(subgroups.len() == 2 && subgroups.iter().all(|own| is_near(own.1, truth(|x| 3.0 * x))));
        let (raised, share) = (estimate(summary, Estimand::Raised), truth(|x| f64::from(x > 0.0)));
        assert!(holds(raised, share) && raised.upper - raised.lower < 0.25, "{raised:?} {share}");
        let balance = &summary.comparisons[0].diagnostics.as_ref().unwrap().balance[0];
        assert!(balance.before > 1.0 && balance.after.abs() < 0.1, "{balance:?}");
        assert_eq!(serde_json::json!(summary)["average_effect"]["estimate"], lead.estimate);
    }
}

#[test]
fn the_bounds_under_gamma_are_the_sharp_ones_and_tip_where_they_hold_zero() {
    let subjects = Subjects::draw(8000, &mut Random::seed_from_u64(3), |x, random| {
        let y = x + normal(random);
        (logistic(x), [y, y + 1.0])
    });
    let by = Columns::new(8000).with_numbers("half", (0..8000).map(|row| f64::from(row % 2))).unwrap();
    let study = subjects.study().unwrap().with_subgroups(by).unwrap();
    let at = |gamma: f64| analyze(&study, &quick(|s| s.gamma = gamma)).unwrap();
    let (plain, wary) = (at(1.0), at(2.0));
    // With a standard normal noise, the arms' shifts add up to (Γ − 1/Γ)·φ(z) at the quantile Γ/(1 + Γ).
    let sharp = 1.5 * Normal::standard().pdf(Normal::standard().inverse_cdf(2.0 / 3.0));
    let all = |analysis: &Analysis| {
        let rows = first_arm(analysis.summary()).rows().filter(|row| {
            row.estimand == Estimand::Average || row.estimand == Estimand::Treated || row.estimand == Estimand::Overlap
        });
        Vec::from_iter(rows.cloned())
    };
    assert_eq!(all(&wary).len(), 5);
    for (plain, wary) in all(&plain).iter().zip(all(&wary)) {
        let shifts = [plain.lower - wary.lower, wary.upper - plain.upper];
        assert!(
            plain.estimate == wary.estimate && shifts.iter().all(|shift| (shift / sharp - 1.0).abs() < 0.06),
            "{shifts:?} {sharp}"
        );
    }
    let left = [Estimand::Ancova, Estimand::Raised, Estimand::Quintile];
    let has = |analysis: &Analysis| {
        left.map(|estimand| analysis.summary().estimates.iter().any(|row| row.estimand == estimand))
    };
    assert_eq!((has(&plain), has(&wary)), ([true; 3], [false; 3]));
    assert!(wary.subjects().all(|subject| subject.expected.unwrap().limits.is_none()));

    let tipping = plain.summary().comparisons[0].tipping_gamma.unwrap();
    let [before, after] = [0.99, 1.0].map(|share| average(&at(share * tipping)).clone());
    assert!(
        before.lower > 0.0 && before.p_value < 0.05 && after.lower <= 0.0 && after.p_value >= 0.05,
        "{before:?} {after:?}"
    );
}

#[test]
fn a_large_study_tips_by_the_error_of_all_its_rows() {
    // The bounds are worked out on a third of the rows, and the effect is only three times its margin of error.
    let subjects = Subjects::draw(300_000, &mut Random::seed_from_u64(5), |x, random| {
        let y = x + normal(random);
        (logistic(x), [y, y + 0.025])
    });
    let study = subjects.study().unwrap();
    let at = |gamma: f64| analyze(&study, &quick(|s| s.gamma = gamma)).unwrap();
    let tipping = at(1.0).summary().comparisons[0].tipping_gamma.unwrap();
    let there = average(&at(tipping)).clone();
    assert!(tipping > 1.0 && there.lower.abs() < 0.05 * there.standard_error, "{tipping} {there:?}");
}

#[test]
fn a_risk_and_a_rate_are_bounded_as_the_worst_weights_would() {
    // With a risk p under 1/3 and even arms, Γ = 2 lets an arm's risk run from 0.75p to 1.5p.
    let (random, rows) = (&mut Random::seed_from_u64(4), 0..20_000);
    let events = Vec::from_iter(rows.clone().map(|_| random.random_bool(0.1)));
    let study =
        Study::new(Columns::new(rows.len()), rows.clone().map(|row| row % 2 == 1), Outcome::binary("y", events));
    let study = study.unwrap().randomized(0.5).unwrap();
    for study in [study.clone(), study.with_denominator("years", rows.map(|_| 4.0)).unwrap()] {
        let [plain, wary] = [1.0, 2.0].map(|gamma| analyze(&study, &quick(|s| s.gamma = gamma)).unwrap());
        for (estimand, factors) in [(Estimand::Mean1, [0.75, 1.5]), (Estimand::Ratio, [0.5, 2.0])] {
            let [plain, wary] = [&plain, &wary].map(|own| estimate(own.summary(), estimand));
            let found = [wary.lower / plain.lower, wary.upper / plain.upper];
            assert!(found.iter().zip(factors).all(|(found, factor)| (found / factor - 1.0).abs() < 0.02), "{found:?}");
        }
    }
}

#[test]
fn the_limits_of_cate_hold_the_mean_effect_of_those_scored_alike() {
    let subject = |x: f64, random: &mut Random| {
        let y = x + normal(random);
        (0.5, [y, y + 2.0 * x.max(0.0)])
    };
    let judge = |mut found: Vec<(Expected, f64)>| {
        found.sort_by(|a, b| a.0.cate.total_cmp(&b.0.cate));
        let holds = |alike: &[(Expected, f64)]| {
            alike[alike.len() / 2].0.limits.unwrap().contains(mean(alike.iter().map(|own| 2.0 * own.1.max(0.0))))
        };
        assert!(found.iter().all(|own| own.0.limits.unwrap().contains(own.0.cate)));
        [mean(found.chunks(50).map(holds)), mean(found.iter().map(|own| own.0.limits.unwrap().width()))]
    };
    let run = |seed: u64| {
        let random = &mut Random::seed_from_u64(seed);
        let (subjects, new) = (Subjects::draw(1500, random, subject), Subjects::draw(1500, random, subject));
        let (study, settings) = (subjects.study().unwrap().randomized(0.5).unwrap(), quick(|_| ()));
        let own =
            analyze(&study, &settings).unwrap().subjects().map(|own| own.expected.unwrap()).zip(subjects.x).collect();
        let rows = fit(&study, &settings).unwrap().0.predict(&new.covariates()).unwrap().rows;
        [judge(own), judge(rows.into_iter().map(|own| own.expected.unwrap()).zip(new.x).collect())]
    };
    let found: Vec<_> = (0..24).into_par_iter().map(run).collect();
    for k in 0..2 {
        let [coverage, width] = [0, 1].map(|j| mean(found.iter().map(|own| own[k][j])));
        // The average's own interval is 0.21 wide.
        assert!(coverage > 0.88 && (0.21..0.55).contains(&width), "{k}: {coverage} {width}");
    }
}
