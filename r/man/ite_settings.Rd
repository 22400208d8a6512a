% Written by python/tools/generate.py from the library's options. Do not edit.
\name{ite_settings}
\alias{ite_settings}
\title{Further settings}
\description{
Every flag of the command \code{conformal-ite} is an argument, with \verb{_} for \code{-}. Those that a function does
not list go in its \code{...}. One that has no meaning for the function is refused. Each is followed here by the
commands that take it: \code{analyze} is \code{\link{ite_analyze}}, and so on. \code{accept} is for a
\link[=conformalite-package]{stop}.
}
\section{The study}{
\itemize{
\item \code{treatment}: The column of the treatment. (analyze, evaluate, fit, simulate)
\item \code{outcome}: The column of the outcome; analyze takes several, as in a,b,c. (analyze, calibrate, evaluate, fit,
simulate)
\item \code{treated}: The treated arm's label; not needed for 0/1, true/false, yes/no or treated/control. (analyze,
evaluate, fit, simulate)
\item \code{control}: The control arm's label; with more than two arms, give both. In a fit with \code{dose}, the dose
that effects are against. (analyze, evaluate, fit, simulate)
\item \code{covariates}: Names, globs (x*) or ranges (age:income); by default every column with no other role. (analyze,
evaluate, fit, simulate)
\item \code{exclude}: Columns that are no covariates, such as anything measured after treatment. (analyze, evaluate,
fit, simulate)
\item \code{categorical}: Covariates whose numbers are codes. (analyze, evaluate, fit, simulate)
\item \code{propensity}: The probability of treatment, if the design fixes it; by default it is estimated. (analyze,
evaluate, fit, simulate)
\item \code{strata}: Blocks within which the treatment was randomized; not the strata of a survey. (analyze, evaluate,
fit, simulate)
\item \code{outcome_range}: The lowest and highest value that the outcome can take, such as 0 and inf. (analyze,
calibrate, evaluate, fit, simulate)
\item \code{outcome_type}: The kind of the outcome; auto takes two values as binary, and other text as classes. One of
"auto", "continuous", "binary", "classes", "ordinal". By default "auto". (analyze, evaluate, fit, simulate)
\item \code{event}: The event, in a binary outcome or in \code{status}; not needed for 0/1, true/false or yes/no.
(analyze, evaluate, fit, simulate)
\item \code{order}: An ordinal outcome's levels, lowest first; numbers need none. (analyze, evaluate, fit, simulate)
\item \code{no_treatment}: Predict the outcome itself; the data have no treatment. (fit)
}
}
\section{Doses}{
\itemize{
\item \code{dose}: In place of \code{treatment}: the column of an amount, such as a dose or a price. (analyze, fit)
\item \code{at}: The doses to ask about; by default five that span the study. (analyze, fit)
\item \code{shift}: In place of \code{at}: everyone gets this much more than they had, such as 2, -0.5 or 10\%.
(analyze, fit)
}
}
\section{The design}{
\itemize{
\item \code{cluster}: Rows with one value of this column are dependent: a school, a village, one patient's visits.
(analyze, calibrate, evaluate, fit, simulate)
\item \code{status}: The outcome is a follow-up time, and this column says whether it ended in the event (1) or was
censored (0). (analyze, evaluate, fit, simulate)
\item \code{horizon}: With \code{status}: times are cut off here, and the average is the restricted mean survival time
(RMST). (analyze, evaluate, fit, simulate)
\item \code{censored}: The values of \code{status} that mean censoring; by default the one that is left over. (analyze,
evaluate, fit, simulate)
\item \code{competing}: The values of \code{status} that mean a competing risk, after which \code{event} cannot happen.
(analyze, evaluate, fit, simulate)
\item \code{received}: The treatment that was taken, where \code{treatment} is the one assigned; adds the effect on
compliers (LATE). (analyze, evaluate, fit, simulate)
\item \code{per}: A denominator, such as visits or time at risk; the averages are then ratios of sums. (analyze, fit)
\item \code{auxiliary}: Columns measured after treatment that predict a missing outcome; they serve that alone.
(analyze, fit)
\item \code{visit}: With \code{cluster}: the rows are one subject's visits, in this order, and earlier outcomes inform
dropout. (analyze, fit)
\item \code{weight}: Survey weights; without a treatment, the known weights of a covariate shift, which new rows need
too. (analyze, calibrate, evaluate, fit, simulate)
\item \code{arms}: Compare each of these arms, or all, with \code{control}; a known \code{propensity} is then
A=0.25,B=0.25,C=0.5. (analyze, evaluate, fit, simulate)
\item \code{dropout}: Whether missing outcomes are allowed for, by inverse probability weights. One of "auto", "ignore".
By default "auto". (analyze, evaluate, fit, simulate)
\item \code{censoring_model}: With \code{status}: whether the covariates may predict censoring. One of "auto",
"constant". By default "auto". (analyze, evaluate, fit, simulate)
}
}
\section{Output}{
\itemize{
\item \code{output}: A file for the table: CSV, or by extension .parquet or .gz. (analyze, calibrate, generate, panel,
predict, simulate, within)
\item \code{summary}: A file for the summary, as JSON. (analyze, calibrate, evaluate, fit, panel, predict, simulate,
within)
\item \code{report}: A file for the summary, as a page with plots. (analyze, calibrate, evaluate, fit, panel, predict,
simulate, within)
\item \code{estimates}: A file for the table of estimates. (analyze, evaluate, fit, panel, within)
\item \code{id}: A column that identifies the rows; it is copied to the output as written, and is no covariate.
(analyze, calibrate, evaluate, fit, predict, simulate)
\item \code{keep}: Columns to copy to the output with their types; no covariates unless listed. (analyze, calibrate,
fit, predict, simulate)
\item \code{model}: A file for the model, which predict applies to new rows. (calibrate, fit, within)
\item \code{truth}: A file for each subject's propensity, both outcomes and effect. (generate)
}
}
\section{The method}{
\itemize{
\item \code{alpha}: The allowed miss rate (miscoverage) of the individual intervals. By default 0.1. (analyze,
calibrate, fit, panel, simulate, within)
\item \code{side}: Which bounds of the intervals are finite. One of "both", "lower", "upper". By default "both".
(analyze, calibrate, fit, panel, simulate, within)
\item \code{confidence}: The level of every estimate's confidence interval. By default 0.95. (analyze, evaluate, fit,
panel, within)
\item \code{seed}: Fixes the result, whatever the number of threads. By default 0. (analyze, calibrate, evaluate, fit,
generate, panel, simulate, within)
\item \code{label_coverage}: With each, sets also cover within every true label; auto takes it for a rare binary event.
One of "auto", "each", "overall". By default "auto". (analyze, calibrate, fit, simulate)
\item \code{estimated}: The given column of propensities or weights is an estimate, so the claim is approximate.
(analyze, calibrate, evaluate, fit, simulate)
\item \code{accept}: The kinds of finding that you have looked into; they no longer stop the run. (analyze, calibrate,
evaluate, fit, panel, predict, simulate, within)
\item \code{learner}: The learner of the outcome; auto blends several. One of "auto", "boosting", "forest", "bart",
"linear", "network". By default "auto". (analyze, fit, simulate)
\item \code{score}: The conformal score; threshold and adaptive are for discrete outcomes. In calibrate, other columns
than class probabilities decide it. One of "auto", "cqr", "scaled", "residual", "adaptive", "threshold", "shortest". By
default "auto". (analyze, calibrate, fit, simulate)
\item \code{calibration}: The calibration scheme; auto is cross-fit for an arm under 2,500 rows, else split. One of
"auto", "cross-fit", "split", "cv-plus", "jackknife-plus", "full". By default "auto". (analyze, fit, simulate, within)
\item \code{train_fraction}: The share of rows that train under split calibration; by default 0.75. (analyze, fit,
simulate)
\item \code{folds}: The folds of cv-plus, which it implies, or of cross-fit; by default 4 to 10 by the size of an arm,
and 3. (analyze, fit, simulate)
\item \code{splits}: Several splits that vote, each at half the miss rate; under cross-fit, the repeats of the folds.
(analyze, fit, simulate)
\item \code{penalty}: Fixes the linear learner's penalty, on standardized covariates. (analyze, fit, simulate)
\item \code{gamma}: Sensitivity analysis: allow for a hidden confounder that moves the odds of treatment by this factor.
By default 1. (analyze, fit, simulate)
\item \code{propensity_model}: How to estimate the propensity or a covariate shift; auto takes the simplest that comes
near the least held-out log loss. One of "auto", "constant", "logistic", "tree", "boosting", "forest". By default
"auto". (analyze, evaluate, fit, simulate)
\item \code{propensity_clip}: Keep estimated propensities this far from 0 and 1; by default 0.01, or a twentieth of the
smallest arm's share if that is less. (analyze, evaluate, fit, simulate)
\item \code{alpha}: Another miss rate, from the saved scores; by default the model's own. (predict)
}
}
\section{Groups}{
\itemize{
\item \code{group}: Cover each group of this column separately; evaluate shows the coverage in each. (analyze,
calibrate, evaluate, fit)
\item \code{group_training}: Whether the groups share their models; by default joint. One of "joint", "separate".
(analyze, fit)
}
}
\section{Decisions}{
\itemize{
\item \code{by}: Subgroups: the average effect in each level of these columns; numbers are cut at their quartiles.
(analyze, evaluate, fit)
\item \code{cost}: What treating a subject costs, in the outcome's units: a number, a column, or by arm as in
mail=0.2,call=fee. With \code{dose}, what each unit costs. (analyze, evaluate, fit, predict)
\item \code{population}: Whose average leads (ATE, ATT, ATC or ATO), and whom the subgroups, shares and balance are
about; in fit, also whom new subjects resemble. One of "all", "treated", "control", "overlap". By default "all".
(analyze, fit)
\item \code{margin}: An effect counts only beyond this, in either direction; by default 0. (analyze, fit, within)
\item \code{better}: Which way is good; in analyze and fit, asks for a rule (policy) for whom to treat. One of "higher",
"lower". (analyze, fit, within)
\item \code{budget}: The largest share of subjects to treat, over all arms together. (analyze, evaluate, fit, predict)
\item \code{spend}: The most to spend, as the mean cost over all subjects. (analyze, evaluate, fit, predict)
\item \code{rule}: The form of the rule; a tree asks at most two questions. One of "cate", "tree". By default "cate".
(analyze, fit)
\item \code{intervals_only}: Save time: leave out the averages and the expected effects (CATE), where nothing else needs
them. (analyze, fit, simulate)
}
}
\section{Who responded}{
\itemize{
\item \code{gamma_values}: Give each subject the smallest \code{gamma} that would explain their result away. (analyze)
\item \code{select}: Select the treated subjects whose effect has this sign. One of "positive", "negative". (analyze)
\item \code{fdr}: The false discovery rate of that selection; by default 0.1. (analyze)
}
}
\section{Ambiguous files}{
\itemize{
\item \code{separator}: The character between cells, or tab or space; by default the one that splits the header into the
named columns. (analyze, calibrate, evaluate, fit, panel, predict, simulate, within)
\item \code{decimal}: The decimal mark: point or comma. By default "auto". (analyze, calibrate, evaluate, fit, panel,
predict, simulate, within)
\item \code{date_order}: How to read 01/02/2024. One of "auto", "day-first", "month-first". By default "auto". (analyze,
calibrate, evaluate, fit, panel, predict, simulate, within)
\item \code{encoding}: The encoding of text that is neither UTF-8 nor marked, such as windows-1252. (analyze, calibrate,
evaluate, fit, panel, predict, simulate, within)
\item \code{na}: Further spellings of a missing value, such as -99 or unknown. (analyze, calibrate, evaluate, fit,
panel, predict, simulate, within)
\item \code{sheet}: The sheet of a workbook. (analyze, calibrate, evaluate, fit, panel, predict, simulate, within)
\item \code{not_na}: Usual spellings of a missing value that are labels here, such as NA. (analyze, calibrate, evaluate,
fit, panel, predict, simulate, within)
\item \code{skip_rows}: Rows to skip directly under the header, such as units. By default 0. (analyze, calibrate,
evaluate, fit, panel, predict, simulate, within)
\item \code{exact_labels}: Keep labels apart that differ in letter case, such as AA and Aa. (analyze, calibrate,
evaluate, fit, panel, predict, simulate, within)
}
}
\section{The predictions}{
\itemize{
\item \code{estimate}: The column of the other model's point predictions. (calibrate)
\item \code{spread}: The predicted size of their errors. (calibrate)
\item \code{lower}: The column of a predicted lower quantile. (calibrate)
\item \code{upper}: The column of a predicted upper quantile. (calibrate)
\item \code{probabilities}: Class probabilities, in columns named by their labels; under a glob such as 'p_*', the label
follows the prefix. (calibrate)
}
}
\section{New subjects}{
\itemize{
\item \code{ite_method}: How to bound a new subject's effect. One of "auto", "nested-exact", "nested-inexact", "naive",
"correlated". By default "auto". (fit)
\item \code{rho}: For the correlated method: a lower bound on the correlation of the two outcomes, given the covariates.
In simulate, the default is the true one. (fit, simulate)
}
}
\section{The scenario}{
\itemize{
\item \code{scenario}: How studies are drawn. One of "talk", "paper-10-indep-homo", "paper-10-indep-hetero",
"paper-10-corr-homo", "paper-10-corr-hetero", "paper-100-indep-homo", "paper-100-indep-hetero", "paper-100-corr-homo",
"paper-100-corr-hetero", "both-noisy", "randomized", "confounded", "skewed", "heavy-tailed", "no-effect", "linear",
"many-zeros", "categories", "binary", "clusters", "censoring", "dropout", "survey-weights", "several-arms", "ordinal",
"competing-events", "non-compliance", "panel", "crossover", "doses". By default "talk". (generate, simulate)
\item \code{rows}: The subjects in a study, by default 1,000 or as many as an imitated one has; or the units in a panel
or a crossover, by default 60. (generate, simulate)
\item \code{dim}: The number of covariates, or the periods of a panel or a crossover; by default the scenario's own.
(generate, simulate)
\item \code{noise_correlation}: The correlation between the two arms' noise; by default 0. (generate, simulate)
\item \code{effect}: With \code{like}: also give the power for an average effect of this size, and the effect that can
be detected. (simulate)
}
}
\section{The panel}{
\itemize{
\item \code{unit}: The column of the units: stores, regions, states. (panel)
\item \code{time}: The column of the periods: numbers, dates, or labels such as 2024-03 and 2024Q1. (panel)
\item \code{outcome}: The column of the outcome. (panel)
\item \code{treatment}: The column that is 1 while a unit is treated, or that has each unit's start. (panel)
\item \code{lasting}: A treatment lasts from its first 1 on, as when the column marks the start alone. (panel)
\item \code{treated_units}: In place of \code{treatment}, the units that are treated from \code{start} on; with
\code{plan}, the group to be treated. (panel)
\item \code{start}: Their first treated period. Without \code{treated_units}, the column of each unit's start; a missing
one means never. (panel)
\item \code{covariates}: Names, globs or ranges; by default none. Their values from before the treatment are used.
(panel)
\item \code{cluster}: The column of units that share shocks, such as the state of a county. (panel)
\item \code{weight}: The column of each unit's weight in the averages, such as its population. (panel)
\item \code{scale}: What a percent of the outcome means; by default there is one only if the outcomes show an amount.
One of "amount", "log", "other". (panel)
\item \code{absent}: What it means that a unit has no row for a period; by default a missing value, unless such rows
look like zeros. One of "gap", "zero". (panel)
\item \code{anticipation}: Periods before the start that may already be affected. By default 0. (panel)
\item \code{plan}: Before a test: give the effect that could be detected over this many periods. (panel)
\item \code{choose}: With \code{plan}: find the group of this many units in which the test would see the smallest lift.
(panel)
\item \code{outcome_range}: The lowest and highest value that the outcome can take, such as 0 and inf. (panel)
}
}
\section{The comparison}{
\itemize{
\item \code{reps}: The studies to draw. By default 12. (simulate)
\item \code{test_rows}: The new subjects on whom each study's intervals are tried. By default 1000. (simulate)
\item \code{methods}: LEARNER-SCORE pairs such as forest-cqr; auto, naive, nested-exact, nested-inexact, correlated;
analyze; oracle, unweighted, causal-forest, x-learner, bart-posterior; or the sets paper, learners, effects. A conformal
method with -no-design after its name ignores clusters, censoring and the like. By default, a few that show the main
contrasts. (simulate)
\item \code{known_propensity}: Give the methods the true propensity. (simulate)
}
}
\section{Units under both treatments}{
\itemize{
\item \code{unit}: The column of the units that had both treatments: people, sites, cities. (within)
\item \code{treatment}: The column of each row's treatment. (within)
\item \code{outcome}: The column of the outcome: numbers, or two values. (within)
\item \code{time}: The column of the period, or of the rows' order; what all units share over time is taken out.
(within)
\item \code{treated}: The treated arm's label; not needed for 0/1, true/false, yes/no or treated/control. (within)
\item \code{control}: The control arm's label; with more than two arms, give both. (within)
\item \code{event}: The event of a binary outcome; not needed for 0/1, true/false or yes/no. (within)
\item \code{covariates}: Names, globs or ranges; by default none. Those of a unit predict its effect, and those of a row
lower its noise. (within)
\item \code{categorical}: Covariates whose numbers are codes. (within)
}
}
\section{Running}{
\itemize{
\item \code{threads}: by default all cores. A result never depends on it.
\item \code{progress}: \code{TRUE}, \code{FALSE}, or a function of a stage's name, its finished steps and all its steps.
By default, work of over a second shows a bar in an interactive session. \code{quiet} hides it.
\item \code{verbose}: print the method and the checks.
}
}
\examples{
study <- ite_generate(rows = 300, dim = 3, seed = 1)
ite_analyze(outcome ~ ., study, treatment, learner = "linear", side = "lower", gamma = 1.5, threads = 1, seed = 1)
}
