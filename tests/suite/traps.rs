//! Studies that would get a wrong answer in silence: each is answered rightly, or stopped.

use conformal_ite::results::{Estimand, Guarantee, Summary, WarningKind};
use conformal_ite::{
    Calibration, Columns, IteMethod, LabelCoverage, Labels, Outcome, Progress, Score, Sign, Study, analyze, fit,
};
use rand::{Rng, SeedableRng};

use crate::studies::{Subjects, average, brief, effects, estimate, logistic, rigid, rigid_with_averages};
use crate::support::{Random, mean, normal, normals, repeat};
use crate::workspace::{QUICK, Workspace, column, rewritten, with_cell, with_column};

fn kinds(summary: &Summary) -> Vec<WarningKind> {
    summary.warnings.iter().map(|warning| warning.kind).collect()
}

fn trial(rows: usize, seed: u64) -> Subjects {
    Subjects::draw(rows, &mut Random::seed_from_u64(seed), |x, random| {
        (0.5, [x + normal(random), x + 1.0 + normal(random)])
    })
}

/// The kinds of the findings, and whether they stop the run.
fn run(study: String, flags: &str) -> (Vec<String>, bool) {
    let workspace = Workspace::new();
    workspace.write("study.csv", study);
    let stops = workspace.stops(&format!("analyze study.csv {flags} --summary s.json"));
    let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    let kind = |warning: &serde_json::Value| warning["kind"].as_str().unwrap().to_owned();
    (summary["warnings"].as_array().unwrap().iter().map(kind).collect(), !stops.is_empty())
}

#[test]
fn the_clip_follows_a_rare_arm() {
    for sign in [1.0, -1.0] {
        let [ours, fixed] = repeat(6, |random| {
            let subjects = Subjects::draw(20_000, random, |x, random| {
                let rare = (-1.3 * x).exp() * normal(random);
                (logistic(sign * (1.6 * x - 4.9)), if sign > 0.0 { [0.0, rare] } else { [rare, 0.0] })
            });
            let coverage = |clip| {
                Ok(subjects.coverage(&analyze(&subjects.study()?, &brief(rigid(|s| s.propensity_clip = clip)))?))
            };
            Ok([coverage(None)?, coverage(Some(0.02))?])
        })
        .unwrap();
        assert!(ours.reaches(0.9) && !fixed.reaches(0.9), "{ours} {fixed}");
    }
}

#[test]
fn subjects_whose_arm_a_rule_decided_get_no_bound() {
    for (chance, is_decided) in [(1.0, true), (0.9, false)] {
        let subjects = Subjects::draw(6000, &mut Random::seed_from_u64(3), |x, random| {
            (if x > 0.7 { chance } else { 0.5 }, [x + normal(random), x + normal(random)])
        });
        let found = analyze(&subjects.study().unwrap(), &rigid(|s| s.accept.clear())).unwrap();
        let decided = effects(&found).into_iter().zip(&subjects.x).filter(|pair| *pair.1 > 0.7);
        let unbounded = mean(decided.map(|pair| pair.0.width().is_infinite()));
        assert!(if is_decided { unbounded > 0.9 } else { unbounded == 0.0 }, "{chance}: {unbounded}");
        assert!(!is_decided || kinds(found.summary()).contains(&WarningKind::PoorOverlap));
    }
}

#[test]
fn the_average_sees_a_product_of_confounders() {
    let [ours, plain] = repeat(8, |random| {
        let x = normals(1500, 4, random);
        let product: Vec<f64> = (0..1500).map(|row| x[[row, 0]] * x[[row, 1]]).collect();
        let treated: Vec<bool> =
            product.iter().map(|product| random.random_bool(logistic(product.clamp(-2.0, 2.0)))).collect();
        let outcome = Outcome::continuous("y", product.iter().map(|product| product + normal(random)))?;
        let analysis =
            analyze(&Study::new(Columns::from_array(x.view())?, treated, outcome)?, &rigid_with_averages(|_| ()))?;
        Ok([Estimand::Average, Estimand::Unadjusted].map(|estimand| estimate(analysis.summary(), estimand).estimate))
    })
    .unwrap();
    assert!(ours.stays_under(0.05) && ours.reaches(-0.05) && plain.reaches(0.5), "{ours} {plain}");
}

#[test]
fn the_average_stays_in_range_and_is_wider_when_it_is_rough() {
    let subjects = trial(40, 1);
    let outcome = Outcome::binary("y", subjects.treated.iter().enumerate().map(|(row, &treated)| treated && row > 3));
    let study = Study::new(subjects.covariates(), subjects.treated.clone(), outcome).unwrap().randomized(0.5).unwrap();
    let analysis = analyze(&study, &rigid_with_averages(|s| (s.score, s.gamma) = (Score::Auto, 1.5))).unwrap();
    let claim = analysis.summary().comparisons[0].claim.as_ref().unwrap();
    assert!(average(&analysis).upper == 1.0 && claim.text.contains("by more than a factor of 1.5"));

    let subjects = trial(300, 2);
    let extreme =
        subjects.study().unwrap().with_propensities("e", (0..300).map(|row| if row % 2 == 0 { 1e-300 } else { 0.5 }));
    let analysis =
        analyze(&extreme.unwrap(), &rigid_with_averages(|s| s.accept.push(WarningKind::PropensityMismatch))).unwrap();
    assert!(average(&analysis).estimate.is_finite());

    let wide = Columns::from_array(normals(300, 60, &mut Random::seed_from_u64(3)).view()).unwrap();
    let study =
        Study::new(wide, subjects.treated.clone(), Outcome::continuous("y", subjects.observed()).unwrap()).unwrap();
    let width = |study: &Study| {
        let analysis = analyze(study, &rigid_with_averages(|_| ())).unwrap();
        average(&analysis).upper - average(&analysis).lower
    };
    assert!(width(&study) > width(&subjects.study().unwrap()));
}

#[test]
fn a_category_in_one_arm_has_no_bound_in_the_study_or_later() {
    let mut subjects = trial(600, 4);
    subjects.treated[570..].fill(true);
    let clinics =
        |rows: usize| Labels::new((0..600).map(|row| Some(if row >= 600 - rows { "c" } else { ["a", "b"][row % 2] })));
    let study = |rows| {
        let covariates = subjects.covariates().with_labels("clinic", clinics(rows)).unwrap();
        (
            Study::new(
                covariates.clone(),
                subjects.treated.clone(),
                Outcome::continuous("y", subjects.observed()).unwrap(),
            )
            .unwrap(),
            covariates,
        )
    };
    let (analysis, by_chance) =
        (analyze(&study(30).0, &rigid(|_| ())).unwrap(), analyze(&study(4).0, &rigid(|_| ())).unwrap());
    assert!(
        analysis.subjects().all(|s| (s.row >= 570) == (s.effect.unwrap().width().is_infinite() && s.note.is_some()))
    );
    assert_eq!(kinds(analysis.summary()), [WarningKind::OneArmLevel]);
    assert!(!kinds(by_chance.summary()).contains(&WarningKind::OneArmLevel));
    for method in [IteMethod::Naive, IteMethod::NestedExact] {
        let rows = fit(&study(30).0, &rigid(|s| s.ite_method = method)).unwrap().0.predict(&study(30).1).unwrap().rows;
        assert!(rows.iter().all(|p| (p.row >= 570) == p.effect.unwrap().width().is_infinite()), "{method}");
    }
}

#[test]
fn a_rare_event_is_covered_and_the_check_judges_the_sets_that_users_get() {
    let [events, overall, unrepaired, alarms] = repeat(12, |random| {
        let subjects = Subjects::draw(2500, random, |x, random| {
            (0.5, [0; 2].map(|_| f64::from(random.random_bool(logistic(1.5 * x - 3.2)))))
        });
        let study = Study::new(
            subjects.covariates(),
            subjects.treated.clone(),
            Outcome::binary("y", subjects.observed().map(|y| y == 1.0)),
        )?
        .randomized(0.5)?;
        let run = |coverage| analyze(&study, &rigid(|s| (s.score, s.label_coverage) = (Score::Auto, coverage)));
        let (ours, plain) = (run(LabelCoverage::Auto)?, run(LabelCoverage::Overall)?);
        let events = |analysis| {
            let unseen = subjects.y.iter().zip(&subjects.treated).map(|(y, &treated)| y[usize::from(!treated)]);
            mean(
                subjects
                    .covered(effects(analysis))
                    .into_iter()
                    .zip(unseen)
                    .filter(|pair| pair.1 == 1.0)
                    .map(|pair| pair.0),
            )
        };
        assert!(kinds(plain.summary()).contains(&WarningKind::RareEvent));
        let alarms =
            [&ours, &plain].iter().any(|analysis| kinds(analysis.summary()).contains(&WarningKind::UnevenCoverage));
        Ok([events(&ours), subjects.coverage(&ours), events(&plain), alarms.into()])
    })
    .unwrap();
    assert!(
        events.reaches(0.9) && overall.reaches(0.9) && unrepaired.mean < 0.1 && alarms.mean < 0.1,
        "{events} {overall} {unrepaired} {alarms}"
    );
}

/// Five rows for each of a hundred patients, who share two covariates and, unless `crosses`, an arm.
fn visits(crosses: bool) -> String {
    let (patients, random) = (trial(100, 5), &mut Random::seed_from_u64(6));
    let line = |row: usize| {
        let (patient, x) = (row / 5, patients.x[row / 5]);
        let arm = if crosses { row.is_multiple_of(2) } else { patients.treated[patient] };
        format!(
            "p{patient},{x:.4},{:.3},{:.3},{},{},{:.3}\n",
            (40.0 * x).sin(),
            (91.0 * x).cos(),
            row % 5,
            u8::from(arm),
            patients.y[patient][0] + 0.3 * normal(random)
        )
    };
    "patient,a,b,c,visit,t,y\n".to_owned() + &(0..500).map(line).collect::<String>()
}

#[test]
fn repeated_subjects_stop_the_run_until_they_are_declared() {
    let roles = "--treatment t --outcome y --learner linear --propensity 0.5";
    for (crosses, flags) in
        [(false, "--id patient"), (false, "--exclude patient"), (false, "--covariates patient,visit")]
    {
        let (kinds, stops) = run(visits(crosses), &format!("{roles} {flags}"));
        assert!(kinds[0] == "repeated-subjects" && stops, "{flags}: {kinds:?}");
    }
    // Visits that each had their own coin do the study's own intervals no harm.
    // A decile of them is only ten patients, whose coverage may be uneven by chance.
    let (kinds, stops) = run(visits(true), &format!("{roles} --exclude patient"));
    assert!(kinds.iter().filter(|&kind| kind != "uneven-coverage").eq(["repeated-subjects"]) && !stops, "{kinds:?}");
    assert_eq!(run(visits(false), &format!("{roles} --id patient --cluster patient")), (vec![], false));
    let powers = with_column("age_squared", |row| {
        crate::workspace::SAMPLE
            .lines()
            .nth(row)
            .unwrap()
            .split(',')
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            .powi(2)
            .to_string()
    });
    assert!(!run(powers, QUICK).0.contains(&"repeated-subjects".into()));
}

#[test]
fn values_that_are_not_what_they_seem_are_named() {
    let last = crate::workspace::SAMPLE.lines().next().unwrap().split(',').count() - 1;
    let coded = |at: usize, code: &'static str| {
        rewritten(",", move |line, column, text| if column == at && line % 20 == 0 { code } else { text }.to_owned())
    };
    let zeros =
        rewritten(",", |line, column, text| if column == last && line % 12 != 1 { "0" } else { text }.to_owned());
    let followed = with_column("event", |row| (row % 2).to_string()).replacen("re78", "days", 1);
    let days = crate::workspace::column(crate::workspace::SAMPLE, "re78");
    let is_early = |row: usize| days[row - 1].parse::<f64>().unwrap() < 5000.0 || row.is_multiple_of(4);
    let tied = with_column("event", |row| u8::from(is_early(row)).to_string()).replacen("re78", "days", 1);
    for (study, flags, kind, stops) in [
        (tied, QUICK.replace("re78", "days") + " --exclude event", "possible-censoring", true),
        (coded(last, "-99"), QUICK.to_owned(), "missing-code", true),
        (coded(1, "999"), QUICK.to_owned(), "missing-code", false),
        (with_cell(30, last, "9876543"), QUICK.to_owned(), "outlier", true),
        (zeros, QUICK.to_owned(), "mostly-constant", false),
        (followed, QUICK.replace("re78", "days") + " --exclude event", "possible-censoring", true),
        (crate::workspace::SAMPLE.to_owned(), QUICK.replace("0.416", "0.584"), "propensity-mismatch", true),
    ] {
        assert_eq!(run(study, &flags), (vec![kind.to_owned()], stops));
    }
    assert_eq!(run(coded(last, "-99"), &format!("{QUICK} --na=-99")).0, ["missing-outcomes"; 0]);
    assert_eq!(run(crate::workspace::SAMPLE.to_owned(), QUICK), (vec![], false));
}

#[test]
fn the_chance_of_the_wrong_arm_is_noticed() {
    let subjects = Subjects::confounded(600, &mut Random::seed_from_u64(7));
    let flipped = subjects.study().unwrap().with_propensities("e", subjects.e.iter().map(|e| 1.0 - e)).unwrap();
    let stops = |study: &Study| {
        analyze(study, &rigid(|_| ())).is_err_and(|stop| stop.to_string().contains("`accept=propensity-mismatch`"))
    };
    assert!(stops(&flipped) && !stops(&subjects.known_study().unwrap()));
}

#[test]
fn a_model_carries_its_warnings_and_takes_another_level() {
    let workspace = Workspace::new();
    workspace.run(&format!("fit nsw.csv {} --model wrong --accept propensity-mismatch", QUICK.replace("0.416", "0.7")));
    workspace.run("predict wrong nsw.csv --summary s.json");
    assert!(workspace.read("s.json").contains("In the model's study: The given propensity"));

    let flags = QUICK.replace("cross-fit --splits 3", "split --score residual");
    workspace.run(&format!("fit nsw.csv {flags} --model usual"));
    workspace.run(&format!("fit nsw.csv {flags} --alpha 0.3 --model loose"));
    let (asked, fitted) =
        (workspace.run("predict usual nsw.csv --alpha 0.3 --summary s.json"), workspace.run("predict loose nsw.csv"));
    assert!(
        column(&asked, "y1_upper") == column(&fitted, "y1_upper") && workspace.read("s.json").contains("at least 70%")
    );
    assert_ne!(column(&asked, "y1_upper"), column(&workspace.run("predict usual nsw.csv"), "y1_upper"));
    workspace.run(&format!("fit nsw.csv {flags} --ite-method nested-exact --model nested"));
    workspace.fails("predict nested nsw.csv --alpha 0.3", 2, &["--alpha", "nested-exact"]);
}

#[test]
fn claims_go_no_further_than_the_proofs() {
    let claim = |study: &Study, change: fn(&mut conformal_ite::Settings)| {
        analyze(study, &rigid(change)).unwrap().summary().claim.clone()
    };
    let floor = |rows| {
        claim(&trial(rows, 8).study().unwrap().randomized(0.5).unwrap(), |s| s.calibration = Calibration::CvPlus).text
    };
    assert!(floor(60).contains("is 73% here") || floor(60).contains("is 74% here"), "{}", floor(60));
    assert!(floor(3000).contains("is 79% here"));
    let known = Subjects::confounded(300, &mut Random::seed_from_u64(9)).known_study().unwrap();
    assert!(claim(&known, |s| s.calibration = Calibration::CvPlus).text.contains("no proof"));
    assert!(claim(&known, |_| ()).text.contains("measured and not proved; `calibration=split` has a proof"));
    assert_eq!(claim(&known, |s| s.calibration = Calibration::Split).guarantee, Guarantee::FiniteSample);
    assert_eq!(
        claim(&known, |s| (s.calibration, s.estimated) = (Calibration::Split, true)).guarantee,
        Guarantee::Approximate
    );
}

#[test]
fn a_selection_says_how_much_it_owes_to_its_split() {
    let summary = |effect: f64, seed: u64| {
        let subjects = Subjects::draw(300, &mut Random::seed_from_u64(seed), |_, random| {
            (0.5, [normal(random), effect + normal(random)])
        });
        analyze(&subjects.study().unwrap().randomized(0.5).unwrap(), &rigid(|s| s.select = Some(Sign::Positive)))
            .unwrap()
            .summary()
            .clone()
    };
    // Between selecting nobody and everybody lies a range of effects where the split decides.
    let warned = |effect| {
        (10..40).filter(|&seed| kinds(&summary(effect, seed)).contains(&WarningKind::UnstableSelection)).count()
    };
    let (weak, strong) = (warned(1.4), warned(6.0));
    assert!(weak >= 10 && strong == 0, "{weak} {strong}");
    let (none, strong) = (summary(0.0, 10), summary(6.0, 10));
    assert_eq!(strong.selection.as_ref().unwrap().other_splits.len(), 7);
    assert!(strong.warnings.is_empty() && strong.selection.as_ref().unwrap().agreement > 0.95);
    assert_eq!([none, strong].map(|summary| summary.intervals.signs.unwrap().is_beyond_chance), [false, true]);
}

#[test]
fn work_can_be_cancelled() {
    let (study, progress) = (trial(300, 11).study().unwrap(), Progress::default());
    let settings = rigid(|s| s.progress = progress.clone());
    assert!(analyze(&study, &settings).is_ok());
    progress.cancel();
    assert!(matches!(analyze(&study, &settings), Err(conformal_ite::Error::Cancelled)));
}
