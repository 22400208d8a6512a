//! A summary as JSON. The documented keys that hold estimates are a view of the table, made here.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::checks::Diagnostics;
use super::comparison::{Allocation, ArmComparison};
use super::estimates::{Estimand, EstimateRow, Measure, Subgroup, View};
use super::summary::Summary;
use crate::OutcomeType;

/// The keys of a record, and then further ones.
fn with(record: &impl Serialize, further: Value) -> Value {
    let (Value::Object(mut keys), Value::Object(further)) = (json!(record), further) else { return Value::Null };
    keys.extend(further);
    keys.into()
}

fn known(row: Option<&EstimateRow>) -> Value {
    json!(row.and_then(EstimateRow::known))
}

fn bounds(row: &EstimateRow) -> Value {
    json!({ "lower": row.lower, "upper": row.upper })
}

fn level(&(subgroup, row): &(&Subgroup, &EstimateRow)) -> Value {
    with(subgroup, json!({ "effect": row.known() }))
}

fn risk(view: View, whose: Estimand, own: &ArmComparison, competing: Value) -> Value {
    let (Some(difference), get) = (view.get(whose), |estimand| known(view.get(estimand))) else {
        return Value::Null;
    };
    json!({
        "risk0": get(Estimand::Mean0), "risk1": get(Estimand::Mean1), "difference": difference.value,
        "ratio": get(Estimand::Ratio), "p_value": difference.p_value, "plain": get(Estimand::Unadjusted),
        "competing": competing, "claim": own.claim,
    })
}

impl Summary {
    fn rule_json(&self, rule: &Allocation, view: View) -> Value {
        let (effects, get) = (view.subgroups(Estimand::Leaf), |estimand| known(view.get(estimand)));
        let leaf = |(k, leaf)| with(leaf, json!({ "effect": known(effects.get(k).map(|own: &(_, _)| own.1)) }));
        let point = |(share, gain): (&Subgroup, &EstimateRow)| json!({ "share": share.level.parse::<f64>().ok(), "gain": gain.value });
        let keys = json!({
            "better": self.better, "gain": get(Estimand::Gain), "gain_over_all": get(Estimand::GainOverAll),
            "gain_over_random": get(Estimand::GainOverRandom), "given_up": get(Estimand::GivenUp),
            "leaves": Vec::from_iter(rule.leaves.iter().enumerate().map(leaf)),
            "curve": Vec::from_iter(view.subgroups(Estimand::Qini).into_iter().map(point)),
        });
        with(rule, keys)
    }

    fn comparison_json(&self, own: &ArmComparison) -> Value {
        let (view, whose) = (self.estimates.of(Some(&own.label)), Estimand::from(self.population));
        let get = |estimand| known(view.get(estimand));
        let average = view.get(whose).map(|average| {
            json!({
                "estimand": whose, "tipping_gamma": own.tipping_gamma,
                "estimate": average.estimate, "standard_error": average.standard_error, "df": average.df,
                "interval": bounds(average), "p_value": average.p_value,
                // Under one propensity for all, the treated are a random sample.
                "on_treated": known(view.get(Estimand::Treated).or(view.get(Estimand::Average))),
                "mean0": get(Estimand::Mean0), "mean1": get(Estimand::Mean1),
                "plain": get(Estimand::Unadjusted), "plain_difference": get(Estimand::Unadjusted)["estimate"],
                "risk_ratio": known(view.get(Estimand::Ratio).filter(|_| self.outcome_type == OutcomeType::Binary)),
                "number_needed": get(Estimand::NumberNeeded),
                "is_within_clusters": own.is_within_clusters, "claim": own.claim,
            })
        });
        let heterogeneity = own.heterogeneity.as_ref().map(|found| {
            let levels = view.subgroups(Estimand::Driver);
            let drivers = found.drivers.iter().map(|driver| {
                let levels = levels.iter().filter(|level| level.0.column == driver.covariate);
                with(driver, json!({ "effects": Vec::from_iter(levels.map(level)) }))
            });
            let quintiles = Vec::from_iter(view.subgroups(Estimand::Quintile).into_iter().map(|own| &own.1.value));
            with(found, json!({ "drivers": Vec::from_iter(drivers), "quintiles": quintiles }))
        });
        let shares = view.get(Estimand::Raised).zip(view.get(Estimand::Lowered)).map(
            |(raised, lowered)| json!({ "raised": bounds(raised), "lowered": bounds(lowered), "claim": own.shares_claim }),
        );
        let competing = risk(view.measure(Measure::CompetingRisk), whose, own, Value::Null);
        let compliers = json!({ "share": get(Estimand::ComplierShare), "effect": get(Estimand::Compliers) });
        json!({
            "average_effect": average, "heterogeneity": heterogeneity, "shares": shares,
            "risk": risk(view.measure(Measure::Risk), whose, own, competing), "cate_claim": own.cate_claim,
            "compliers": with(&own.uptake, compliers), "cate_slope": get(Estimand::CateSlope),
            "subgroups": Vec::from_iter(view.subgroups(whose).iter().map(level)),
            "interactions": own.interactions, "sensitivity": own.sensitivity,
            "policy": own.policy.as_ref().map(|rule| self.rule_json(rule, view)),
        })
    }
}

/// The summary's own fields, in their order.
struct Fields<'a>(&'a Summary);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Summary::serialize(self.0, serializer)
    }
}

/// Listed arms have their results under `comparisons`, and the only comparison of any other study has them at the top.
impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            fields: Fields<'a>,
            #[serde(flatten)]
            top: Value,
            diagnostics: Option<Diagnostics>,
            allocation: Option<Value>,
            comparisons: Vec<Value>,
        }
        let none = ArmComparison::default();
        let (top, listed) =
            if self.lists_arms { (&none, &self.comparisons[..]) } else { (&self.comparisons[0], &[][..]) };
        let of_doses = self.doses.as_ref().map(|found| ArmComparison {
            heterogeneity: found.heterogeneity.clone(),
            interactions: found.interactions.clone(),
            ..top.clone()
        });
        let top = of_doses.as_ref().unwrap_or(top);
        let listed = listed.iter().map(|own| {
            let ArmComparison { label, intervals, groups, diagnostics, .. } = own;
            let keys = json!({ "label": label, "intervals": intervals, "groups": groups, "diagnostics": diagnostics });
            with(&keys, self.comparison_json(own))
        });
        let Diagnostics { overlap, balance, .. } = top.diagnostics.clone().unwrap_or_default();
        let json = Json {
            fields: Fields(self),
            top: self.comparison_json(top),
            diagnostics: self.diagnostics.clone().map(|all| Diagnostics { overlap, balance, ..all }),
            allocation: self.allocation.as_ref().map(|rule| self.rule_json(rule, self.allocation_estimates())),
            comparisons: listed.collect(),
        };
        json.serialize(serializer)
    }
}
