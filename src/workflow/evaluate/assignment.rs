//! How the subjects of a later study came to their arms, where nobody has said.

use super::said::Said;
use crate::nuisance::propensity::Source;
use crate::nuisance::weights::Weights;
use crate::policies::saved::Rule;
use crate::study::costs::Costs;
use crate::study::schema::MOST_CATEGORIES;
use crate::study::{Assignment, ColumnType};
use crate::workflow::new_subjects::Effects;
use crate::{Chance, Columns, Labels, Result, Settings, Study};

const CHOICE: &str = "the rule's choice";
/// Under the true chances, others make the arms this many times as likely in at most one of as many studies.
const REFUTING_RATIO: f64 = 1000.0;

/// The study, as if it had been assigned as the model's own was: within its blocks, or by its columns of chances.
fn as_before(model: &Effects, study: &Study, new: &Columns) -> Option<Study> {
    let (source, study) = (&*model.propensity, study.clone());
    let need = *source.needs().first()?;
    let chance = |source: &Source| match source {
        Source::Constant(chance) => Some(Chance::Constant(*chance)),
        Source::Column(name) => Some(Chance::Column(name.clone(), new.numbers(source.needs()[0]).ok()?.to_vec())),
        _ => None,
    };
    match source {
        _ if source.blocks().is_some() => study.with_strata(need.name, new.labels(need).ok()?.into_owned()).ok(),
        Source::Each(sources) => {
            let (labels, chances) = (model.labels(), sources.iter().map(chance).collect::<Option<Vec<_>>>()?);
            study.with_chances(&Vec::from_iter(labels.iter().map(String::as_str).zip(chances))).ok()
        }
        _ => study.with_propensities(need.name, new.numbers(need).ok()?.to_vec()).ok(),
    }
}

/// With the columns that gave the model's own study its chances, unless they are covariates already.
fn with_design(mut columns: Columns, model: &Effects, study: &Study, new: &Columns) -> Result<Columns> {
    for need in model.propensity.needs() {
        let has = |name: &String| name == need.name;
        if study.cohort.schema.fields.iter().any(|field| has(&field.name))
            || columns.columns.iter().any(|own| has(&own.0))
        {
            continue;
        } else if need.kind == ColumnType::Number {
            columns = columns.with_numbers(need.name, new.numbers(need)?.iter().copied())?;
        } else if let Some(blocks) = Some(new.labels(need)?).filter(|blocks| blocks.names.len() <= MOST_CATEGORIES) {
            columns = columns.with_labels(need.name, blocks.into_owned())?;
        }
    }
    Ok(columns)
}

/// The study with further covariates, and its weights.
fn weighed(mut study: Study, columns: Columns, settings: &Settings) -> Result<(Study, Weights)> {
    // Until the weights are learned the schema stays the user's, whose own model of the propensity expects no others.
    let mut schema = study.cohort.schema.clone();
    schema.extend(&mut study.cohort.x, columns, &study.cohort.used)?;
    let weights = Weights::of_study(&study, settings)?;
    study.cohort.schema = schema;
    Ok((study, weights))
}

/// The logarithm of how many times as likely the arms are under the `first` chances as under the `second`.
fn log_ratio(study: &Study, first: &Weights, second: &Weights) -> f64 {
    let of_row =
        |&row: &usize| (first.chances.arms[study.arm(row)][row] / second.chances.arms[study.arm(row)][row]).ln();
    // A cluster may have been assigned whole.
    first.enrolled.iter().map(of_row).sum::<f64>() / first.chances.cluster_size.unwrap_or(1.0)
}

/// The model may have had a part in who was treated. So the study gains what the model said as covariates, which are then
/// weighed for like any other. The blocks or the chances of the model's own study are taken unless the arms refute them.
pub(super) fn weigh(
    model: &Effects,
    study: &Study,
    new: &Columns,
    said: &Said,
    rule: Option<(&Rule, &Costs)>,
    settings: &Settings,
) -> Result<(Study, Weights)> {
    let mut columns = Columns::new(new.rows);
    for (arm, cates) in (1..).zip(&said.cates) {
        let net = |(row, cate): (usize, &f64)| {
            rule.map_or(*cate, |(rule, costs)| rule.better.sign() * cate - costs.of(arm, row))
        };
        let name = format!("the saved cate of the {}", study.arm_name(arm));
        columns = columns.with_numbers(&name, cates.iter().enumerate().map(net))?;
    }
    let choice = Labels::coded(model.labels(), said.best.iter().map(|&arm| arm.into()).collect());
    if rule.is_some() {
        columns = columns.with_labels(CHOICE, choice.clone())?;
    }
    if !matches!(study.assignment, Assignment::Unknown) {
        return weighed(study.clone(), columns, settings);
    }
    let (fuller, estimated) = weighed(study.clone(), with_design(columns.clone(), model, study, new)?, settings)?;
    if settings.check_nothing_estimated("").is_err() {
        return Ok((fuller, estimated));
    }
    // Where the rule assigned the arms and a lottery withheld them, the chances are the arms' shares under each choice.
    if estimated.design.absences.iter().any(|own| fuller.cohort.schema.fields[own.column].name == CHOICE) {
        let blocked = fuller.clone().with_strata(CHOICE, choice)?;
        let counted = Weights::of_study(&blocked, settings)?;
        return Ok(if log_ratio(study, &counted, &estimated) >= 0.0 {
            (blocked, counted)
        } else {
            (fuller, estimated)
        });
    }
    let carried = as_before(model, study, new).map(|study| weighed(study, columns, settings)).transpose()?;
    let holds = |(_, known): &(Study, Weights)| log_ratio(study, known, &estimated) > -REFUTING_RATIO.ln();
    Ok(carried.filter(holds).unwrap_or((fuller, estimated)))
}
