//! The sections of a result on units that are seen under both treatments.

use std::fmt::{self, Display, Formatter};

use super::section::{Block, Facts, Section, Topic, table, warnings};
use super::text;
use super::wording::{given, p_value};
use crate::base::words::{count, counted, list, number, percent, shorten};
use crate::results::{Estimand, Estimate, WithinSummary};
use crate::{Better, Spelling};

impl WithinSummary {
    pub(super) fn title(&self) -> String {
        let what = match self.labels.get(1).filter(|event| !["1", "true", "yes"].contains(&&*event.to_lowercase())) {
            Some(event) => format!("the probability that {} is '{}'", shorten(&self.outcome, 30), shorten(event, 20)),
            None if self.labels.is_empty() => shorten(&self.outcome, 40),
            None => format!("the probability of {}", shorten(&self.outcome, 40)),
        };
        let [control, treated] = [0, 1].map(|arm| shorten(&self.arm_labels[arm], 20));
        let arms =
            if treated == "1" && control == "0" { String::new() } else { format!(": '{treated}' against '{control}'") };
        format!("Each unit's effect on {what}{arms}")
    }

    fn with_limits(&self, own: &Estimate) -> String {
        let [estimate, lower, upper] = [own.estimate, own.lower, own.upper].map(number);
        format!("{estimate} ({} CI {lower} to {upper})", percent(self.confidence))
    }

    /// The words for an effect above the margin, and for one below its negative.
    pub(super) fn directions(&self) -> [&'static str; 2] {
        match self.better {
            None => ["raised", "lowered"],
            Some(Better::Higher) => ["helped", "harmed"],
            Some(Better::Lower) => ["harmed", "helped"],
        }
    }

    fn study(&self) -> String {
        let (paired, column) = (counted(self.paired_units, "unit"), shorten(&self.unit_column, 40));
        let mut text = format!(
            "{paired} of '{column}' had both treatments, with {} rows in each on average.",
            given(self.repeats)
        );
        if self.repeats == 1.0 {
            text = format!("{paired} of '{column}' had each treatment once.");
        }
        if self.one_arm_units > 0 {
            text += &format!(" {} more had only one, and are in no average.", count(self.one_arm_units));
        }
        let reasons = self.rows.set_aside.iter().map(|aside| format!("{} with {}", count(aside.rows), aside.reason));
        if self.rows.used < self.rows.read {
            text += &format!(" Set aside, of {} rows: {}.", count(self.rows.read), list(reasons, 6));
        }
        text
    }

    fn variation(&self, spread: &Estimate) -> Facts {
        let found = &self.heterogeneity;
        let Some((p, reliability)) = found.p_value.zip(found.reliability) else {
            let cause = if self.time_column.is_some() {
                "goes through both treatments twice"
            } else {
                "repeats both treatments"
            };
            let text = format!(
                "Response cannot be told from noise, since hardly a unit {cause}. The true effects' standard deviation is at most {}, and may be 0.",
                number(spread.upper)
            );
            return vec![("Variation", text)];
        };
        let verdict =
            if p < 1.0 - self.confidence { "Units differ in their response" } else { "Units are not shown to differ" };
        let settle = match found.repeats_to_settle {
            Some(rows) if rows as f64 > self.repeats.ceil() => {
                format!(
                    " About {} rows in each arm would show the sign of the effect for four units in five, if the effects are normally distributed.",
                    count(rows)
                )
            }
            _ => String::new(),
        };
        vec![
            (
                "Variation",
                format!(
                    "{verdict} ({}). The true effects' standard deviation is {}.",
                    p_value(p),
                    self.with_limits(spread)
                ),
            ),
            (
                "Reliability",
                format!(
                    "An estimated {:.0}% of the contrasts' variance is response, and the rest is noise.{settle}",
                    100.0 * reliability
                ),
            ),
        ]
    }

    fn findings(&self) -> Facts {
        let get = |estimand| self.estimates.get(estimand);
        let [up, down] = match self.better {
            None => ["have their outcome raised".to_owned(), "lowered".to_owned()],
            Some(_) => [format!("are {}", self.directions()[0]), self.directions()[1].to_owned()],
        };
        let mut facts = vec![("Study", self.study())];
        facts.extend(self.input_notes.iter().map(|note| ("Note", note.clone())));
        facts.extend(
            get(Estimand::Average)
                .map(|row| ("Average", format!("{}, {}.", self.with_limits(row), p_value(row.p_value)))),
        );
        facts.extend(get(Estimand::Weighted).map(|row| {
            let effect = self.with_limits(row);
            ("Weighted", format!("{effect}, if units with more rows count for more, as in a mixed model."))
        }));
        facts.extend(get(Estimand::Spread).into_iter().flat_map(|spread| self.variation(spread)));
        let beyond = if self.margin > 0.0 { format!(" by more than {}", given(self.margin)) } else { String::new() };
        let width =
            self.median_width.map(|width| format!(" The median width is {}.", number(width))).unwrap_or_default();
        let (level, [above, below]) = (percent(1.0 - self.alpha), [self.above, self.below].map(count));
        facts.push(("Units", format!("By their {level} intervals, {above} {up}{beyond} and {below} {down}.{width}")));
        let range =
            |own: &Estimate| format!("{:.0}% to {:.0}%", (100.0 * own.lower).floor(), (100.0 * own.upper).ceil());
        let shares = get(Estimand::Raised).zip(get(Estimand::Lowered));
        facts.extend(shares.filter(|own| own.0.upper.min(own.1.upper) < 0.99).map(|(raised, lowered)| {
            let (raised, lowered) = (range(raised), range(lowered));
            (
                "Shares",
                format!(
                    "Whatever the shape of the effects, {raised} of such units {up}{beyond}, and {lowered} {down}."
                ),
            )
        }));
        let drivers = &self.heterogeneity.drivers;
        let shown = drivers.iter().filter(|own| own.p_value < 1.0 - self.confidence);
        let shown = list(shown.map(|own| format!("{} ({})", shorten(&own.covariate, 30), p_value(own.p_value))), 4);
        facts.extend(drivers.first().map(|_| match &*shown {
            "" => ("Drivers", "No covariate is shown to predict the effect.".to_owned()),
            _ => ("Drivers", format!("The effect varies with {shown}.")),
        }));
        facts
    }

    fn method(&self) -> Facts {
        let time = self.time_column.iter().map(|name| format!("the periods of '{}'", shorten(name, 40)));
        let taken = list(time.chain(self.row_covariates.iter().cloned()), 8);
        let plain = self.estimates.get(Estimand::Unadjusted).filter(|_| !taken.is_empty());
        let mut facts = Facts::from_iter(plain.map(|plain| {
            (
                "Taken out",
                format!(
                    "The effects of {taken}, by least squares within units. Without that, the average is {}.",
                    self.with_limits(plain)
                ),
            )
        }));
        facts.extend(self.carryover_p_value.map(|p| ("Carryover", format!("The test of it gives {}.", p_value(p)))));
        let towards = match &self.covariates[..] {
            [] => "the other units' mean".to_owned(),
            names => format!("what the other units predict for it from {}", list(names, 8)),
        };
        facts.push(("Intervals", match self.heterogeneity.p_value {
            Some(_) => format!("Each contrast is shrunk towards {towards}, by empirical Bayes. The intervals allow for the doubt about the spread, and for the shape of the residuals."),
            None => format!("Each contrast is shrunk half of the way towards {towards}, which errs alike whether the contrasts vary by response or by noise."),
        }));
        facts
    }

    /// Of a summary that is spelled already.
    pub(super) fn sections(&self, is_full: bool) -> Vec<Section> {
        let claim = Topic::Claim.section("What this run may claim", vec![Block::Paragraph(self.claim.text.clone())]);
        let mut all = vec![Topic::Finding.section(self.title(), vec![Block::Facts(self.findings())]), claim];
        all.extend(warnings(&self.warnings).into_iter().flatten());
        let levels = Vec::from_iter(self.estimates.iter().filter_map(|row| Some((row.subgroup.as_ref()?, row))));
        if is_full && !levels.is_empty() {
            let rows = levels.iter().map(|(level, row)| [level.to_string(), count(level.rows), self.with_limits(row)]);
            all.push(
                Topic::Subgroups(0).section("The effect by covariate", vec![table(["", "units", "effect"], rows)]),
            );
        }
        all.extend(is_full.then(|| Topic::Method.section("Method", vec![Block::Facts(self.method())])));
        all
    }

    fn text(&self, spelling: Spelling, is_full: bool) -> String {
        fmt::from_fn(|f| text::write(f, &self.spelled(spelling).sections(is_full), spelling, is_full)).to_string()
    }

    /// The answers, the claim and the warnings. Settings are spelled as a front end's users would type them.
    pub fn to_text(&self, spelling: Spelling) -> String {
        self.text(spelling, false)
    }

    /// [`to_text`](Self::to_text) with the effect by covariate, and the method.
    pub fn to_full_text(&self, spelling: Spelling) -> String {
        self.text(spelling, true)
    }
}

/// The full text.
impl Display for WithinSummary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_full_text(Spelling::Keywords))
    }
}
