//! Each design is covered, in the study and among new subjects, and ignoring it fails.

use conformal_ite::results::{Estimand, Guarantee, WarningKind};
use conformal_ite::{
    Chance, Columns, Dropout, External, Interval, IteMethod, Labels, LearnerKind, Outcome, Sample, Score, Side, Study,
    analyze, analyze_sample, calibrate, fit, fit_plain,
};
use rand::{Rng, SeedableRng};

use crate::studies::{Subjects, average, brief, effects, holds, logistic, rigid, rigid_with_averages};
use crate::support::{Random, covered, mean, normal, normals, regions, repeat};
use crate::workspace::{QUICK, Workspace, column, with_column};

fn weighted(covered: &[bool], weight: impl Fn(usize) -> f64) -> f64 {
    let rows = 0..covered.len();
    rows.clone().map(|row| weight(row) * f64::from(covered[row])).sum::<f64>() / rows.map(weight).sum::<f64>()
}

/// Whole clusters of eight share an arm, their covariate and most of their noise. Treatment does nothing on average.
fn clustered(clusters: usize, random: &mut Random) -> (Subjects, Labels) {
    let heads = Subjects::draw(clusters, random, |_, random| (0.5, [normal(random), normal(random)]));
    let rows = || (0..8 * clusters).map(|row| row / 8);
    let subjects = Subjects {
        x: rows().map(|cluster| heads.x[cluster]).collect(),
        e: vec![0.5; 8 * clusters],
        treated: rows().map(|cluster| heads.treated[cluster]).collect(),
        y: rows().map(|cluster| heads.y[cluster].map(|shared| shared + 0.1 * normal(random))).collect(),
    };
    (subjects, Labels::from_numbers(rows().map(|cluster| cluster as f64)))
}

#[test]
fn clusters_are_covered_and_their_average_has_honest_limits() {
    let mut settings = rigid_with_averages(|s| (s.learner, s.folds) = (LearnerKind::Boosting, Some(3)));
    // The control ignores the clusters on purpose.
    settings.accept.extend([WarningKind::RepeatedSubjects, WarningKind::PropensityMismatch]);
    let [ours, ignored, holds, ignored_holds, new] = repeat(30, |random| {
        let ((subjects, clusters), (new, _)) = (clustered(70, random), clustered(50, random));
        let loose = subjects.study()?.randomized(0.5)?;
        let study = loose.clone().with_clusters("school", clusters)?;
        let [ours, ignored] = [analyze(&study, &settings)?, analyze(&loose, &settings)?];
        let holds = [&ours, &ignored].map(|analysis| holds(average(analysis), 0.0));
        let mut lean = settings.clone();
        lean.intervals_only = true;
        let predicted = fit(&study, &lean)?.0.predict(&new.covariates())?.rows;
        let new = mean(predicted.iter().zip(&new.y).map(|(row, y)| row.y1.as_ref().unwrap().contains(y[1])));
        Ok([subjects.coverage(&ours), subjects.coverage(&ignored), holds[0].into(), holds[1].into(), new])
    })
    .unwrap();
    assert!(ours.reaches(0.9) && new.reaches(0.9) && !ignored.reaches(0.9), "{ours} {new} {ignored}");
    assert!(holds.reaches(0.95) && !ignored_holds.reaches(0.95), "{holds} {ignored_holds}");
}

#[test]
fn too_few_clusters_give_no_bound_and_say_how_many_are_needed() {
    let (subjects, clusters) = clustered(10, &mut Random::seed_from_u64(3));
    let study = subjects.study().unwrap().randomized(0.5).unwrap().with_clusters("school", clusters.clone()).unwrap();
    let analysis = analyze(&study, &rigid(|_| ())).unwrap();
    let warning = analysis.summary().warnings.iter().find(|warning| warning.kind == WarningKind::TooFewClusters);
    assert!(warning.unwrap().message.contains("at least 9") && analysis.summary().intervals.unbounded_share == 1.0);

    let outcome = Outcome::continuous("y", subjects.observed()).unwrap();
    let rows = subjects.covariates().with_labels("school", clusters.clone()).unwrap();
    let sample =
        Sample::new(subjects.covariates(), outcome.clone()).unwrap().with_clusters("school", clusters).unwrap();
    let strict = rigid(|s| s.alpha = 0.05);
    let unbounded = |external: External| {
        let settings = crate::studies::settings(|s| s.alpha = 0.05);
        calibrate(&rows, &outcome, &external, &settings).unwrap().1.intervals.unbounded_share
    };
    assert_eq!(fit_plain(&sample, &strict).unwrap().1.intervals.unbounded_share, 1.0);
    assert_eq!([External::estimate("x").with_cluster("school"), External::estimate("x")].map(unbounded), [1.0, 0.0]);
}

const HORIZON: f64 = 2.5;

/// Both times cut at the horizon, and what follow-up shows. It is shortest where the covariate is high.
fn followed(rows: usize, random: &mut Random) -> (Subjects, Vec<f64>, Vec<bool>) {
    let subjects = Subjects::draw(rows, random, |x, random| {
        (0.5, [0.0, 0.3].map(|lift| (lift + 0.4 * x + 0.5 * normal(random)).exp().min(HORIZON)))
    });
    let lost = |x: &f64| -random.random::<f64>().ln() * 2.0 * (-0.6 * x).exp();
    let lost: Vec<f64> = subjects.x.iter().map(lost).collect();
    let (times, events) =
        subjects.observed().zip(lost).map(|(time, lost)| (time.min(lost), time <= lost && time < HORIZON)).unzip();
    (subjects, times, events)
}

#[test]
fn censored_times_are_covered_and_the_average_is_the_restricted_mean() {
    let truth = mean(followed(200_000, &mut Random::seed_from_u64(99)).0.y.iter().map(|[y0, y1]| y1 - y0));
    let [ours, ignored, average, plain, nested, bound] = repeat(24, |random| {
        let ((subjects, times, events), new) = (followed(1200, random), followed(400, random).0);
        let outcome = Outcome::follow_up("time", times.clone(), events, HORIZON)?;
        let study = |outcome| Study::new(subjects.covariates(), subjects.treated.clone(), outcome)?.randomized(0.5);
        let ours = analyze(&study(outcome.clone())?, &brief(rigid_with_averages(|_| ())))?;
        let ignored = analyze(&study(Outcome::continuous("time", times)?)?, &brief(rigid_with_averages(|_| ())))?;
        let unseen = |analysis: &conformal_ite::Analysis| {
            let holds = |(subject, y): (conformal_ite::Subject, &[f64; 2])| {
                subject.y0.unwrap().contains(y[0]) && subject.y1.unwrap().contains(y[1])
            };
            mean(analysis.subjects().zip(&subjects.y).map(holds))
        };
        let model = fit(&study(outcome.clone())?, &brief(rigid(|s| s.ite_method = IteMethod::NestedExact)))?.0;
        let nested = mean(new.covered(model.predict(&new.covariates())?.rows.iter().map(|row| row.effect.unwrap())));
        let survival =
            fit_plain(&Sample::new(subjects.covariates(), outcome)?, &brief(rigid(|s| s.side = Side::Lower)))?.0;
        let bound = mean(covered(&regions(&survival, &new.covariates())?, &new.observed().collect::<Vec<_>>()));
        Ok([
            unseen(&ours),
            subjects.coverage(&ignored),
            average(&ours).estimate,
            average(&ignored).estimate,
            nested,
            bound,
        ])
    })
    .unwrap();
    assert!(ours.reaches(0.9) && nested.reaches(0.9) && !ignored.reaches(0.9), "{ours} {nested} {ignored}");
    assert!(bound.reaches(0.9) && bound.stays_under(0.91), "{bound}");
    assert!(average.reaches(truth) && average.stays_under(truth) && !plain.reaches(truth), "{average} {plain} {truth}");
}

#[test]
fn dropout_is_weighted_for_unless_ignored() {
    let [ours, ignored, named] = repeat(20, |random| {
        let subjects = Subjects::draw(1500, random, |x, random| {
            (0.5, [1.2, -1.2].map(|slope: f64| (slope * x).exp() * normal(random)))
        });
        // Each arm loses its noisiest subjects.
        let stays =
            |(x, &treated): (&f64, &bool)| random.random_bool(logistic(0.5 + if treated { 2.5 } else { -2.5 } * x));
        let seen: Vec<bool> = subjects.x.iter().zip(&subjects.treated).map(stays).collect();
        let outcome =
            Outcome::continuous("y", subjects.observed().zip(&seen).map(|(y, &seen)| if seen { y } else { f64::NAN }))?;
        let study = Study::new(subjects.covariates(), subjects.treated.clone(), outcome)?.randomized(0.5)?;
        let ours = analyze(&study, &rigid(|_| ()))?;
        let ignored =
            analyze(&study, &rigid(|s| (s.dropout, s.accept) = (Dropout::Ignore, vec![WarningKind::Imbalance])))?;
        let coverage = |analysis: &conformal_ite::Analysis| {
            mean(
                analysis
                    .subjects()
                    .zip(&subjects.y)
                    .filter_map(|(subject, [y0, y1])| Some(subject.effect?.contains(y1 - y0))),
            )
        };
        assert!(ours.summary().claim.text.contains("missing at random, given the covariates"));
        Ok([
            coverage(&ours),
            coverage(&ignored),
            mean(ours.summary().design.dropout.iter().map(|arm| arm.predictors.len() == 1)),
        ])
    })
    .unwrap();
    assert!(ours.reaches(0.9) && !ignored.reaches(0.9) && named.mean == 1.0, "{ours} {ignored} {named}");
}

#[test]
fn survey_weights_move_coverage_and_the_average_to_the_population() {
    // A fifth of the sample stands for half of the population. It is noisier, and gains 2 where the rest gains nothing.
    let [ours, ignored, average, plain] = repeat(20, |random| {
        let subjects = Subjects::draw(1000, random, |x, random| {
            (
                0.5,
                if x > 0.6 {
                    [3.0 * normal(random), 2.0 + 3.0 * normal(random)]
                } else {
                    [normal(random), normal(random)]
                },
            )
        });
        let weight = |row: usize| if subjects.x[row] > 0.6 { 4.0 } else { 1.0 };
        let loose = subjects.study()?.randomized(0.5)?;
        let ours = analyze(
            &loose.clone().with_survey_weights("d", (0..1000).map(weight))?,
            &brief(rigid_with_averages(|_| ())),
        )?;
        let ignored = analyze(&loose, &brief(rigid_with_averages(|_| ())))?;
        let [ours, ignored] = [ours, ignored]
            .map(|analysis| [weighted(&subjects.covered(effects(&analysis)), weight), average(&analysis).estimate]);
        Ok([ours[0], ignored[0], ours[1], ignored[1]])
    })
    .unwrap();
    assert!(ours.reaches(0.9) && !ignored.reaches(0.9), "{ours} {ignored}");
    assert!(average.reaches(1.0) && average.stays_under(1.0) && !plain.reaches(1.0), "{average} {plain}");
}

const ARMS: [&str; 3] = ["none", "low", "high"];

/// A covariate, an arm that leans on it, and three outcomes that are noisiest where their arm is rare.
fn three_arms(rows: usize, random: &mut Random) -> (Columns, Vec<usize>, Vec<[f64; 3]>) {
    let x: Vec<f64> = (0..rows).map(|_| random.random_range(-1.0..1.0)).collect();
    let choose = |x: &f64| {
        let odds = [1.0, (1.5 * x).exp(), (-1.5 * x).exp()];
        let point = random.random::<f64>() * odds.iter().sum::<f64>();
        usize::from(point > odds[0]) + usize::from(point > odds[0] + odds[1])
    };
    let arms = x.iter().map(choose).collect();
    let y = x
        .iter()
        .map(|x| {
            [(0.0, 0.0), (1.0, -1.2), (2.0, 1.2)]
                .map(|(lift, slope): (f64, f64)| lift + (slope * x).exp() * normal(random))
        })
        .collect();
    (Columns::new(rows).with_numbers("x", x).unwrap(), arms, y)
}

#[test]
fn several_arms_are_covered_inside_and_outside_each_comparison() {
    let [inside, outside, even, naive, nested, average] = repeat(16, |random| {
        let ((x, arms, y), (new, _, new_y)) = (three_arms(1500, random), three_arms(300, random));
        let outcome = Outcome::continuous("y", arms.iter().zip(&y).map(|(&arm, y)| y[arm]))?;
        let study =
            Study::of_arms(x, &Labels::new(arms.iter().map(|&arm| Some(ARMS[arm]))), "none", &ARMS[1..], outcome)?;
        let wrong = study.clone().with_chances(&ARMS.map(|arm| (arm, Chance::Constant(1.0 / 3.0))))?;
        let [ours, even] = [
            analyze(&study, &brief(rigid_with_averages(|_| ())))?,
            analyze(
                &wrong,
                &brief(rigid(|s| s.accept.extend([WarningKind::PropensityMismatch, WarningKind::Imbalance]))),
            )?,
        ];
        let coverage = |analysis: &conformal_ite::Analysis, is_inside: bool| {
            let subjects = analysis.subjects().filter(|subject| subject.treated.is_some() == is_inside);
            mean(subjects.map(|s| s.effect.unwrap().contains(y[s.row][s.comparison] - y[s.row][0])))
        };
        let [naive, nested] = [IteMethod::Naive, IteMethod::NestedExact].map(|method| {
            let rows = fit(&study, &brief(rigid(|s| s.ite_method = method))).unwrap().0.predict(&new).unwrap().rows;
            assert_eq!(rows.len(), 600);
            mean(rows.iter().map(|p| p.effect.unwrap().contains(new_y[p.row][p.comparison] - new_y[p.row][0])))
        });
        assert_eq!(ours.summary().comparisons[1].label, "high");
        Ok([
            coverage(&ours, true),
            coverage(&ours, false),
            coverage(&even, true),
            naive,
            nested,
            ours.summary().estimates.of(Some("high")).get(Estimand::Average).unwrap().estimate,
        ])
    })
    .unwrap();
    assert!(
        [inside, outside, naive, nested].iter().all(|coverage| coverage.reaches(0.9)),
        "{inside} {outside} {naive} {nested}"
    );
    assert!(!even.reaches(0.9) && average.reaches(2.0) && average.stays_under(2.0), "{even} {average}");
}

#[test]
fn ordinal_bounds_are_whole_steps_that_lose_no_coverage() {
    let levels = ["poor", "fair", "good", "fine", "best"];
    let [ours, width, unrounded, shrunk] = repeat(16, |random| {
        let subjects = Subjects::draw(600, random, |x, random| {
            (0.5, [0.0, 0.5].map(|lift| (3.0 + lift + x + 0.7 * normal(random)).round().clamp(1.0, 5.0)))
        });
        let labels = Labels::new(subjects.observed().map(|step| Some(levels[step as usize - 1])));
        let study =
            Study::new(subjects.covariates(), subjects.treated.clone(), Outcome::ordered("y", &labels, &levels)?)?;
        // Halves are no whole numbers, so their bounds are not rounded.
        let halves = Outcome::continuous("y", subjects.observed().map(|y| y + 0.5))?;
        let [ours, plain] = [study, Study::new(subjects.covariates(), subjects.treated.clone(), halves)?]
            .map(|study| effects(&analyze(&study.randomized(0.5).unwrap(), &rigid(|_| ())).unwrap()));
        assert!(ours.iter().all(|effect| effect.lower.fract() == 0.0 && effect.upper.fract() == 0.0));
        let width = |effects: &[Interval]| mean(effects.iter().map(|effect| effect.width()));
        let shrunk = ours.iter().map(|effect| Interval { lower: effect.lower + 0.5, ..*effect });
        Ok([mean(subjects.covered(ours.clone())), width(&ours), width(&plain), mean(subjects.covered(shrunk))])
    })
    .unwrap();
    assert!(
        ours.reaches(0.9) && width.is_clearly_below(unrounded) && !shrunk.reaches(0.9),
        "{ours} {width} {unrounded} {shrunk}"
    );
}

#[test]
fn the_default_score_of_an_ordinal_outcome_is_narrower_than_shortest_once_rounded() {
    let [default, shortest] = repeat(4, |random| {
        let subjects = Subjects::draw(1600, random, |x, random| {
            (0.5, [0.0, 0.5].map(|lift| (4.0 + lift + 2.0 * x + 0.8 * normal(random)).round().clamp(1.0, 7.0)))
        });
        let study =
            Study::new(subjects.covariates(), subjects.treated.clone(), Outcome::ordinal("y", subjects.observed())?)?;
        let study = study.randomized(0.5)?;
        Ok([Score::Auto, Score::Shortest].map(|score| {
            let settings = brief(rigid(|settings| (settings.learner, settings.score) = (LearnerKind::Auto, score)));
            mean(effects(&analyze(&study, &settings).unwrap()).iter().map(|effect| effect.width()))
        }))
    })
    .unwrap();
    assert!(default.is_clearly_below(shortest), "{default} {shortest}");
}

#[test]
fn a_sample_gives_the_other_subjects_their_intervals() {
    let [further, own] = repeat(16, |random| {
        let (sample, rest) = (Subjects::confounded(800, random), Subjects::confounded(800, random));
        let (analysis, imputer) = analyze_sample(&sample.study()?, &rigid_with_averages(|_| ()))?;
        let imputer =
            conformal_ite::Imputer::from_bytes(&imputer.to_bytes()?, |_| unreachable!("no learner is custom"))?;
        let arms = Labels::from_numbers(rest.treated.iter().map(|&treated| f64::from(treated)));
        let further = imputer.analyze(&rest.covariates(), &arms, Outcome::continuous("y", rest.observed())?)?;
        assert!(further.subjects().all(|subject| subject.expected.is_some()));
        Ok([rest.coverage(&further), sample.coverage(&analysis)])
    })
    .unwrap();
    assert!(further.reaches(0.9) && further.stays_under(own.mean + 0.01), "{further} {own}");
}

/// Three arms of sites, with survey weights, censoring and some missing times.
pub fn everything(rows: usize) -> String {
    let random = &mut Random::seed_from_u64(5);
    let x = normals(rows, 2, random);
    let line = |row: usize| {
        let (site, time, lost) =
            (row / 5, (0.4 * x[[row, 0]] + 0.5 * normal(random)).exp(), 6.0 * random.random::<f64>());
        let seen = if random.random_bool(0.1) { String::new() } else { format!("{:.3}", time.min(lost)) };
        format!(
            "{site},{},{:.2},{:.2},{},{seen},{}\n",
            ARMS[site % 3],
            x[[row, 0]],
            x[[row, 1]],
            1 + row % 2,
            u8::from(time <= lost)
        )
    };
    "site,arm,a,b,d,time,died\n".to_owned() + &(0..rows).map(line).collect::<String>()
}

const EVERYTHING: &str = "study.csv --treatment arm --outcome time --arms all --control none --cluster site --weight d --status died --learner linear";

#[test]
fn designs_combine_in_one_run_and_in_a_model() {
    let workspace = Workspace::new();
    workspace.write("study.csv", everything(1500));
    let flags = format!("{EVERYTHING} --horizon 2 --better higher --by b --gamma 1.2 --summary s.json");
    let table = workspace.run(&format!("analyze {flags} --propensity none=0.33,low=0.33,high=0.33"));
    assert!(
        table
            .lines()
            .next()
            .unwrap()
            .ends_with("note,arm,comparison,mean0,mean1,cate,treat,best_arm,cate_lower,cate_upper")
    );
    assert_eq!(column(&table, "row")[..4], ["1", "1", "2", "2"]);
    assert_eq!(column(&table, "comparison")[..2], ["high", "low"]);
    assert_eq!(column(&table, "treatment")[10..12], ["", "1"]);
    let summary: serde_json::Value = serde_json::from_str(&workspace.read("s.json")).unwrap();
    assert_eq!(summary["claim"]["guarantee"], Guarantee::Approximate.to_string());
    assert!(
        summary["comparisons"][1]["subgroups"].as_array().unwrap().len() == 4 && summary["design"]["clusters"] == 300
    );

    workspace.run(&format!("fit {flags} --model model"));
    workspace.write("new.csv", "a,b\n0.1,0.2\n");
    let predicted = workspace.run("predict model new.csv");
    let within = |end: &String| (-2.0..=2.0).contains(&end.parse::<f64>().unwrap());
    assert!(column(&predicted, "comparison") == ["high", "low"] && column(&predicted, "ite_lower").iter().all(within));
}

#[test]
fn bad_designs_are_refused_by_column_and_row() {
    let (workspace, good) = (Workspace::new(), everything(300));
    let changed = |cell: usize, value: &str| {
        let mut lines: Vec<Vec<&str>> = good.lines().map(|line| line.split(',').collect()).collect();
        lines[7][cell] = value;
        lines.iter().map(|cells| cells.join(",") + "\n").collect::<String>()
    };
    for (cell, value, name) in [(5, "-1", "'time'"), (4, "-2", "'d'"), (6, "2", "'died'"), (0, "", "'site'")] {
        workspace.write("study.csv", changed(cell, value));
        workspace.fails(&format!("analyze {EVERYTHING} --horizon 2"), 1, &[name, "line 8"]);
    }
    workspace.write("study.csv", &good);
    workspace.fails(&format!("analyze {EVERYTHING}"), 2, &["With --horizon 2,"]);
    for (flags, status, cause) in [
        ("--propensity none=0.5,low=0.3,high=0.3", 2, "sum to 1.1"),
        ("--propensity none=0.5,low=0.25,huge=0.25", 1, "no arm 'huge'"),
        ("--propensity 0.5", 2, "each arm's probability"),
        ("--select positive", 2, "--select has no guarantee with --cluster"),
        ("--calibration jackknife-plus", 2, "--cluster"),
    ] {
        workspace.fails(&format!("analyze {EVERYTHING} --horizon 2 {flags}"), status, &[cause]);
    }
    workspace.fails(
        "analyze study.csv --treatment arm --outcome a --arms low,huge --control none",
        1,
        &["no label 'huge'"],
    );
    workspace.write("study.csv", with_column("grade", |row| ["low", "mid", "top"][row % 3].into()));
    let ordinal = format!("analyze study.csv {} --outcome-type ordinal", QUICK.replace("re78", "grade"));
    workspace.fails(&format!("{ordinal} --order low,mid"), 1, &["'grade'", "line 3", "'top'", "--order"]);
    workspace.fails(&ordinal, 2, &["--order"]);
}
