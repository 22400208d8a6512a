//! The last step of every summary: its claims heed its warnings, and its results take their released places.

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

    /// Records that these warnings were looked into, and gives back the claims that only they had voided.
    pub fn accept(&mut self, kinds: &[WarningKind]) {
        self.accepted.extend(kinds);
        self.finish();
    }

    /// Gives back every claim, so that results can be added.
    pub(crate) fn reopen(&mut self) {
        let unheeded = std::mem::take(&mut self.unheeded);
        self.claims().zip(unheeded).for_each(|(claim, unheeded)| *claim = unheeded);
    }

    /// Puts the warnings that void the claims first, and withdraws those claims. Call it when all is in.
    pub(crate) fn finish(&mut self) {
        self.reopen();
        self.unheeded = self.claims().map(|claim| claim.clone()).collect();
        self.accepted.sort_by_key(WarningKind::to_string);
        self.accepted.dedup();
        self.warnings.iter_mut().for_each(|warning| warning.voids_claim &= !self.accepted.contains(&warning.kind));
        self.warnings.sort_by_key(|warning| !warning.voids_claim);
        let warnings = self.warnings.clone();
        self.claims().for_each(|claim| claim.heed(&warnings));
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
