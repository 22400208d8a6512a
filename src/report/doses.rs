//! The sections of a study whose treatment is an amount.

use super::contrast::Contrast;
use super::section::{Block, Section, Topic, line, table};
use super::wording::{given, or_dash, p_value};
use super::{checks, individuals, study};
use crate::Spelling;
use crate::base::words::{count, list, number, percent, shorten};
use crate::results::{Command, DoseResponse, Estimand, Estimate, EstimateRow, Summary};
use crate::study::dose_range::spelled;

/// A summary of doses, with its own record.
#[derive(Clone, Copy)]
pub(super) struct Doses<'a> {
    pub summary: &'a Summary,
    pub found: &'a DoseResponse,
}

impl Summary {
    pub(super) fn doses(&self) -> Option<Doses<'_>> {
        self.doses.as_ref().map(|found| Doses { summary: self, found })
    }
}

fn plain(own: &Estimate) -> String {
    let digits = (1.0 - (own.upper - own.lower).log10().floor()).clamp(2.0, 6.0) as usize;
    format!("{:.digits$} ({:.digits$} to {:.digits$})", own.estimate, own.lower, own.upper)
}

impl Doses<'_> {
    pub fn name(self) -> String {
        shorten(&self.found.column, 40)
    }

    pub fn title(self) -> String {
        let outcome = self.summary.outcome_name();
        match self.found.is_shift {
            true => format!("The effect of a change of {} in {} on {outcome}", self.summary.arm_labels[1], self.name()),
            false => format!("The effect of {} on {outcome}, dose by dose", self.name()),
        }
    }

    fn mean_with_limits(self, own: &Estimate) -> String {
        let [estimate, limits] = self.summary.effect_and_limits(own);
        format!("{estimate}{} ({limits})", if self.summary.is_binary() { "%" } else { "" })
    }

    fn shape(self) -> Option<String> {
        let Self { summary, found } = self;
        let is_sloped = summary.estimates.get(Estimand::Slope).is_some_and(|row| row.p_value < summary.significance());
        let flat = found.flat_p_value.map(|p| match p < summary.significance() {
            true => format!("If nothing else confounds, the mean outcome changes with the dose ({}).", p_value(p)),
            false if is_sloped => {
                format!("The means at single doses are too uncertain to tell apart ({}).", p_value(p))
            }
            false => format!("The mean outcome is not shown to change with the dose ({}).", p_value(p)),
        });
        let slope = summary.estimates.get(Estimand::Slope).and_then(|row| row.known().map(|_| row)).map(|row| {
            format!(
                "A straight line, adjusted for the covariates, has the slope {} for each unit of {} ({}).",
                summary.effect_with_limits(row),
                self.name(),
                p_value(row.p_value)
            )
        });
        Some(Vec::from_iter(flat.into_iter().chain(slope)).join(" ")).filter(|text| !text.is_empty())
    }

    fn variation(self) -> Option<String> {
        let (found, level) = (self.found.heterogeneity.as_ref()?, self.summary.significance());
        let drivers = list(found.drivers.iter().filter(|own| own.p_value < level).take(3).map(|own| &own.covariate), 3);
        let p = p_value(found.p_value);
        Some(match &*drivers {
            _ if found.p_value >= level => {
                format!("There is no evidence that the subjects' curves differ in slope ({p}).")
            }
            "" => format!("The subjects' curves differ in slope ({p}), with no single covariate standing out."),
            _ => format!("The subjects' curves differ in slope ({p}), most with {drivers}."),
        })
    }

    fn shift(self, Contrast { summary, estimates, .. }: Contrast) -> Option<String> {
        let effect = estimates
            .get(Estimand::Average)
            .or(estimates.get(Estimand::WithinReach))
            .filter(|row| row.known().is_some())?;
        let [after, before] = [Estimand::Mean1, Estimand::Mean0]
            .map(|mean| or_dash(estimates.get(mean).map(|row| row.estimate), |mean| summary.mean_beside(effect, mean)));
        let ([difference, limits], beyond) = (summary.effect_and_limits(effect), self.found.overlap[0].beyond_share);
        let mut text = format!(
            "If nothing else confounds, the mean of {} would be {after} against {before}, a difference of {difference}{} ({} CI {limits}; {}).",
            summary.outcome_name(),
            summary.effect_unit(),
            percent(summary.confidence),
            p_value(effect.p_value)
        );
        text.extend(
            estimates.get(Estimand::Elasticity).map(|own| format!(" The elasticity of that mean is {}.", plain(own))),
        );
        text.extend((beyond > 0.0).then(|| {
            format!(
                " That leaves out the {} of the subjects who would have a dose that nobody like them had.",
                percent(beyond)
            )
        }));
        Some(text)
    }

    fn best(self) -> Option<String> {
        let (Self { summary, found }, shares) = (self, &self.summary.allocation.as_ref()?.shares);
        let chosen = summary.arm_labels[1..].iter().filter(|&label| shares[label] > 0.0);
        let chosen = list(chosen.map(|label| format!("{label} for {}", percent(shares[label]))), 8);
        let cost = found.cost.filter(|&cost| cost != 0.0).map(|cost| format!(" at a cost of {} a unit", given(cost)));
        let mut text = format!("By their expected outcomes{}, it is {chosen}.", cost.unwrap_or_default());
        if let Some((gain, single)) = summary.estimates.get(Estimand::GainOverAll).zip(found.best_single.as_ref()) {
            let verdict = match gain {
                _ if gain.lower > 0.0 => "",
                _ if gain.upper < 0.0 => " One dose for all would be better.",
                _ => " Choosing for each is not shown to beat one dose for all.",
            };
            let are_known = summary.contrasts().iter().all(|own| own.estimates.get(Estimand::DoseMean).is_some());
            let (gain, among) = (
                summary.effect_with_limits(gain),
                if are_known { "single dose" } else { "of the doses that all could have" },
            );
            text += &format!(" That gains {gain} a subject over giving everyone {single}, the best {among}.{verdict}");
        }
        Some(text).filter(|_| !chosen.is_empty())
    }

    /// A sentence for each column.
    fn subgroups(self) -> impl Iterator<Item = String> {
        let Self { summary, found } = self;
        let ends = format!("{} vs {}", summary.arm_labels[summary.arm_labels.len() - 1], summary.arm_labels[1]);
        found.interactions.iter().map(move |test| {
            let is_shown = |row: &&EstimateRow| match found.is_shift {
                true => matches!(row.estimand, Estimand::Average | Estimand::WithinReach),
                false => row.comparison.as_ref() == Some(&ends),
            };
            let rows = summary
                .estimates
                .iter()
                .filter(is_shown)
                .filter_map(|row| Some((row.subgroup.as_ref()?, row.known()?)));
            let rows = rows.filter(|(level, _)| level.column == test.column);
            let levels = list(
                rows.map(|(level, own)| format!("'{}' {}", shorten(&level.level, 24), summary.effect_with_limits(own))),
                4,
            );
            let (column, p) =
                (shorten(&test.column, 60), test.p_value.map(|p| format!(" (interaction {})", p_value(p))));
            match (&*levels, found.is_shift) {
                ("", _) => format!("No level of {column} has enough subjects at the doses to compare."),
                (_, true) => format!("By {column}{}: {levels}.", p.unwrap_or_default()),
                (_, false) => format!("The dose {ends}, by {column}{}: {levels}.", p.unwrap_or_default()),
            }
        })
    }

    /// A row for each dose.
    fn table(self) -> Block {
        let (summary, [up, down]) = (self.summary, individuals::directions(self.summary));
        let row = |Contrast { results, estimates, .. }: Contrast| {
            let (intervals, is_control) = (&results.intervals, results.label == summary.arm_labels[0]);
            let known = |estimand| estimates.get(estimand).and_then(EstimateRow::known);
            let signs = intervals.signs.as_ref().filter(|_| !is_control);
            let decided = |count: usize| percent(count as f64 / intervals.rows.max(1) as f64);
            let cells = [
                known(Estimand::DoseMean).map(|own| self.mean_with_limits(own)),
                known(Estimand::Average).map(|own| summary.effect_with_limits(own)),
                intervals.median_width.filter(|_| !is_control && !summary.is_binary()).map(number),
                signs.map(|signs| decided(signs.raises)),
                signs.map(|signs| decided(signs.lowers)),
                Some(intervals.unbounded_share).filter(|&share| share > 0.0).map(percent),
            ];
            line(results.label.clone(), cells.map(|cell| cell.unwrap_or("-".into())))
        };
        let (mean, against) =
            (format!("mean ({})", summary.limits_name()), format!("against {}", summary.arm_labels[0]));
        let head = line(self.name(), [&*mean, &against, "width", up, down, "no bound"].map(String::from));
        Block::Table([head].into_iter().chain(summary.contrasts().into_iter().map(row)).collect())
            .without_blank_columns()
    }

    pub fn findings(self, spelling: Spelling) -> Section {
        let (Self { summary, found }, first) = (self, self.summary.contrasts()[0]);
        let masses = list(found.point_masses.iter().map(|&dose| spelled(dose)), 8);
        let masses = (!found.curve.iter().all(|point| point.is_point_mass) && !masses.is_empty())
            .then(|| format!(" Many share {masses}, so the curve may jump there."));
        let against =
            if summary.command == Command::Analyze { "the dose that they had" } else { &summary.arm_labels[0] };
        let key = format!(
            "Each subject has a {} interval for their own effect at each dose, against {against}. Among those who had another dose, the table has the intervals' median width and the shares that exclude {}; chance alone could give {}.",
            percent(1.0 - summary.alpha),
            if summary.margin > 0.0 { "the margin" } else { "0" },
            percent(summary.alpha)
        );
        let within = if found.is_within_clusters { " The averages compare doses within clusters." } else { "" };
        let has_intervals = !summary.is_mostly_constant();
        let answers = [
            ("Doses", Some(format!("Those in the study are {}.{}{within}", found.range, masses.unwrap_or_default()))),
            ("Average", found.is_shift.then(|| self.shift(first)).flatten()),
            ("Curve", self.shape()),
            ("Variation", self.variation()),
            ("Best dose", self.best()),
            ("Individuals", has_intervals.then(|| if found.is_shift { individuals::describe(first) } else { key })),
        ];
        let mut facts = study::outline(summary);
        let rest = facts.split_off(facts.iter().position(|fact| fact.0 == "Left out").unwrap_or(facts.len()));
        let (individuals, answers) = answers.split_last().expect("there are several");
        let given = |(name, text): &(&'static str, Option<String>)| Some((*name, spelling.apply(text.as_ref()?)));
        facts.extend(answers.iter().filter_map(given));
        facts.extend(std::iter::once("Subgroups").chain(std::iter::repeat("")).zip(self.subgroups()));
        facts.extend(rest.into_iter().chain(given(individuals)));
        Topic::Finding.section(
            self.title(),
            [Block::Facts(facts)].into_iter().chain((!found.is_shift).then(|| self.table())).collect(),
        )
    }

    fn levels(self) -> Option<Section> {
        let (summary, all) =
            (self.summary, || self.summary.estimates.iter().filter_map(|row| Some((row.subgroup.as_ref()?, row))));
        let estimand = if self.found.is_shift { Estimand::WithinReach } else { Estimand::DoseMean };
        let is_shown =
            |row: &EstimateRow| row.estimand == estimand || self.found.is_shift && row.estimand == Estimand::Average;
        let rows = all().filter(|own| is_shown(own.1)).map(|(level, row)| {
            let shown =
                |own| if self.found.is_shift { summary.effect_with_limits(own) } else { self.mean_with_limits(own) };
            [
                level.to_string(),
                count(level.rows),
                row.comparison.clone().unwrap_or_default(),
                row.known().map_or("-".into(), shown),
            ]
        });
        let what = format!("{} ({})", if self.found.is_shift { "effect" } else { "mean" }, summary.limits_name());
        all()
            .next()
            .map(|_| Topic::Subgroups(0).section("Subgroups", vec![table(["", "rows", &self.name(), &what], rows)]))
    }

    fn overlap(self) -> Option<Section> {
        let rows = self.found.overlap.iter().map(|own| {
            let window = if own.window.width() > 0.0 {
                format!("{} to {}", number(own.window.lower), number(own.window.upper))
            } else {
                "the same".into()
            };
            let coverage = own.coverage.as_ref().map_or("-".into(), checks::with_error);
            [
                own.label.clone(),
                percent(own.beyond_share),
                window,
                count(own.rows),
                count(own.effective_size.round() as usize),
                coverage,
            ]
        });
        let key = "A subject is beyond a dose if nobody like them had one near it. The rows of a window calibrate, and the coverage is that of the observed outcomes in its innermost third, with one standard error.";
        let blocks = vec![
            Block::Paragraph(key.into()),
            table([&*self.name(), "beyond", "window", "rows", "effective", "covered"], rows),
        ];
        self.found.overlap.first().map(|_| Topic::Overlap(0).section("Overlap, and coverage along the dose", blocks))
    }

    fn balance(self) -> Option<Section> {
        let rows = self.found.balance.iter().map(|own| {
            let name = own
                .level
                .as_ref()
                .map_or_else(|| own.covariate.clone(), |level| format!("{} = {level}", own.covariate));
            [name, format!("{:.2}", own.before), format!("{:.2}", own.after)]
        });
        let key = "Each covariate's correlation with the dose, before and after weighting by the inverse of the dose's density. Under 0.1 is usually taken as balanced.";
        let blocks = vec![Block::Paragraph(key.into()), table(["covariate", "before", "after"], rows)];
        self.found.balance.first().map(|_| Topic::Balance(0).section("Balance", blocks))
    }

    /// All that follows the findings, the claim and the warnings.
    pub fn details(self) -> impl Iterator<Item = Section> {
        let subjects = Topic::Subjects(0).section("A few subjects", Vec::new());
        let checks = [self.overlap(), self.balance(), checks::coverage(self.summary)];
        [subjects]
            .into_iter()
            .chain(self.levels())
            .chain(study::sections(self.summary))
            .chain(checks.into_iter().flatten())
    }
}
