//! A rule's questions, drawn as an outline so that it fits a phone.

use maud::html;

use super::plot::{BLUE, Drawing, GREY, INK, MIST, fitted};
use crate::base::words::percent;
use crate::report::rules::action;
use crate::results::{Allocation, Estimand, Summary, View};

const INDENT: f64 = 24.0;

pub(super) fn draw(summary: &Summary, rule: &Allocation, estimates: View, width: f64) -> Option<Drawing> {
    let (leaves, effects) = (&rule.leaves, estimates.subgroups(Estimand::Leaf));
    leaves.get(1)?;
    let (mut shapes, mut y, mut parents) = (Vec::new(), 16.0, [22.0; 2]);
    shapes.push(html! { text x="4" y=(y) font-weight="600" { "All subjects" } });
    for (k, leaf) in leaves.iter().enumerate() {
        let shared = usize::from(k > 0 && leaves[k - 1].conditions[0] == leaf.conditions[0]);
        for (depth, condition) in leaf.conditions.iter().enumerate().skip(shared) {
            let x = 12.0 + INDENT * depth as f64;
            y += 26.0;
            shapes.push(html! {
                path d=(format!("M{x},{}V{}h12", parents[depth], y - 4.0)) fill="none" stroke=(GREY) {}
                text x=(x + 16.0) y=(y) font-weight="600" { (fitted(condition, width - x - 20.0)) }
            });
            parents[depth..].fill(y + 5.0);
            parents[depth] = y - 4.0;
        }
        let x = 4.0 + INDENT * leaf.conditions.len() as f64;
        let effect =
            effects.get(k)?.1.known().map(|effect| format!("effect if treated {}", summary.effect_with_limits(effect)));
        let (fill, edge) = if leaf.treat { (MIST, BLUE) } else { ("#f3f3f3", GREY) };
        shapes.push(html! {
            rect x=(x) y=(y + 7.0) width=((width - x - 4.0).min(340.0)) height="40" rx="4" fill=(fill) stroke=(edge) {}
            text x=(x + 8.0) y=(y + 23.0) { (action(summary, leaf)) ": " (percent(leaf.share)) " of subjects" }
            text x=(x + 8.0) y=(y + 40.0) { (effect.unwrap_or_default()) }
        });
        y += 42.0;
    }
    let caption = "The rule, as its questions. Each effect is measured on subjects whom the search did not see, and is before any cost.";
    Some(Drawing {
        contents: html! { g fill=(INK) { @for shape in shapes { (shape) } } },
        size: (width, y + 12.0),
        caption: caption.into(),
    })
}
