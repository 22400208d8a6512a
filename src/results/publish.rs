//! The last step of every summary: its results take their released places.

use super::{ArmComparison, Claim, Summary, WarningKind};
use crate::Spelling;

impl ArmComparison {
    fn claims(&mut self) -> impl Iterator<Item = &mut Claim> {
        let risks = self
            .risk
            .as_mut()
            .map(|risk| [Some(&mut risk.claim), risk.competing.as_mut().map(|other| &mut other.claim)]);
        let claims = [
            self.compliers.as_mut().map(|result| &mut result.claim),
            self.average_effect.as_mut().map(|result| &mut result.claim),
            self.heterogeneity.as_mut().map(|result| &mut result.claim),
            self.shares.as_mut().map(|result| &mut result.claim),
            self.policy.as_mut().map(|result| &mut result.claim),
        ];
        claims.into_iter().chain(risks.into_iter().flatten()).flatten()
    }
}

impl Summary {
    /// The claims of the intervals and of every other result.
    fn claims(&mut self) -> impl Iterator<Item = &mut Claim> {
        let selection = self.selection.as_mut().map(|selection| &mut selection.claim);
        let allocation = self.allocation.as_mut().and_then(|allocation| allocation.claim.as_mut());
        [&mut self.claim]
            .into_iter()
            .chain(selection)
            .chain(allocation)
            .chain(self.results.iter_mut().flat_map(ArmComparison::claims))
    }

    /// Whether an interval of the commonest outcome alone covers, so that intervals say nothing of individuals.
    pub(crate) fn is_mostly_constant(&self) -> bool {
        self.warnings.iter().any(|warning| warning.kind == WarningKind::MostlyConstant)
    }

    /// Call it when all is in.
    pub(crate) fn finish(&mut self) {
        self.accepted.sort_by_key(WarningKind::to_string);
        self.accepted.dedup();
        if self.is_mostly_constant() {
            let own = self.results.iter_mut().map(|result| (&mut result.intervals, &mut result.groups));
            for (all, groups) in own.chain([(&mut self.intervals, &mut self.groups)]) {
                let each = groups.iter_mut().map(|group| &mut group.intervals).chain([all]);
                each.for_each(|intervals| (intervals.signs, intervals.median_width) = (None, None));
            }
            self.results.iter_mut().for_each(|result| result.sensitivity.clear());
            let reason = "There is no summary of the individual intervals, since almost all outcomes have one value.";
            self.left_out.extend(self.left_out.iter().all(|other| other != reason).then(|| reason.to_owned()));
        }
        self.publish();
    }

    /// Spells the settings that its claims and warnings name as a front end's users would type them.
    pub fn spell(&mut self, spelling: Spelling) {
        self.claims().for_each(|claim| claim.text = spelling.apply(&claim.text));
        let warnings = self.warnings.iter_mut().flat_map(|warning| [&mut warning.message, &mut warning.remedy]);
        warnings.chain(&mut self.left_out).for_each(|text| *text = spelling.apply(text));
        self.publish();
    }

    /// Listed arms have their results in `comparisons`, and the only comparison of any other study has them at the top.
    fn publish(&mut self) {
        if self.lists_arms {
            return self.comparisons.clone_from(&self.results);
        }
        let only = self.results[0].clone();
        (self.average_effect, self.heterogeneity, self.subgroups) =
            (only.average_effect, only.heterogeneity, only.subgroups);
        (self.shares, self.policy, self.sensitivity) = (only.shares, only.policy, only.sensitivity);
        (self.interactions, self.risk, self.compliers) = (only.interactions, only.risk, only.compliers);
        self.cate_slope = only.cate_slope;
        if let Some((all, pair)) = self.diagnostics.as_mut().zip(only.diagnostics) {
            (all.overlap, all.balance) = (pair.overlap, pair.balance);
        }
    }
}
