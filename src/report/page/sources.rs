//! The papers that a paragraph of methods may cite.

/// A citation, and its reference.
pub(super) type Source = (&'static str, &'static str);

pub(super) const COUNTERFACTUALS: Source = (
    "Lei and Candès 2021",
    "Lei, L. and Candès, E. J. (2021). Conformal inference of counterfactuals and individual treatment effects. Journal of the Royal Statistical Society B 83(5).",
);
pub(super) const WEIGHTED: Source = (
    "Tibshirani et al. 2019",
    "Tibshirani, R. J., Barber, R. F., Candès, E. J. and Ramdas, A. (2019). Conformal prediction under covariate shift. Advances in Neural Information Processing Systems 32.",
);
pub(super) const JACKKNIFE: Source = (
    "Barber et al. 2021",
    "Barber, R. F., Candès, E. J., Ramdas, A. and Tibshirani, R. J. (2021). Predictive inference with the jackknife+. Annals of Statistics 49(1).",
);
pub(super) const OUT_OF_BAG: Source = (
    "after Johansson et al. 2014",
    "Johansson, U., Boström, H., Löfström, T. and Linusson, H. (2014). Regression conformal prediction with random forests. Machine Learning 97(1–2).",
);
pub(super) const FULL: Source = (
    "Lei et al. 2018",
    "Lei, J., G'Sell, M., Rinaldo, A., Tibshirani, R. J. and Wasserman, L. (2018). Distribution-free predictive inference for regression. Journal of the American Statistical Association 113(523).",
);
pub(super) const CQR: Source = (
    "Romano et al. 2019",
    "Romano, Y., Patterson, E. and Candès, E. J. (2019). Conformalized quantile regression. Advances in Neural Information Processing Systems 32.",
);
pub(super) const SHORTEST: Source = (
    "after Sesia and Romano 2021",
    "Sesia, M. and Romano, Y. (2021). Conformal prediction using conditional histograms. Advances in Neural Information Processing Systems 34.",
);
pub(super) const BART: Source = (
    "Chipman et al. 2010",
    "Chipman, H. A., George, E. I. and McCulloch, R. E. (2010). BART: Bayesian additive regression trees. Annals of Applied Statistics 4(1).",
);
pub(super) const EQUALIZED: Source = (
    "Romano et al. 2020",
    "Romano, Y., Barber, R. F., Sabatti, C. and Candès, E. J. (2020). With malice toward none: assessing uncertainty via equalized coverage. Harvard Data Science Review 2(2).",
);
pub(super) const SENSITIVITY: Source = (
    "Jin et al. 2023",
    "Jin, Y., Ren, Z. and Candès, E. J. (2023). Sensitivity analysis of individual treatment effects: a robust conformal inference approach. Proceedings of the National Academy of Sciences 120(6).",
);
pub(super) const SELECTION: Source = (
    "Jin and Candès 2023",
    "Jin, Y. and Candès, E. J. (2023). Model-free selective inference under covariate shift via weighted conformal p-values. arXiv:2307.09291.",
);
pub(super) const CLUSTERS: Source = (
    "Lee et al. 2023",
    "Lee, Y., Barber, R. F. and Willett, R. (2023). Distribution-free inference with hierarchical data. arXiv:2306.06342.",
);
pub(super) const SURVIVAL: Source = (
    "Candès et al. 2023",
    "Candès, E. J., Lei, L. and Ren, Z. (2023). Conformalized survival analysis. Journal of the Royal Statistical Society B 85(1).",
);
pub(super) const AUGMENTED: Source = (
    "Robins et al. 1994",
    "Robins, J. M., Rotnitzky, A. and Zhao, L. P. (1994). Estimation of regression coefficients when some regressors are not always observed. Journal of the American Statistical Association 89(427).",
);
pub(super) const R_LOSS: Source = (
    "Nie and Wager 2021",
    "Nie, X. and Wager, S. (2021). Quasi-oracle estimation of heterogeneous treatment effects. Biometrika 108(2).",
);
pub(super) const SEQUENTIAL: Source =
    ("Wager 2024", "Wager, S. (2024). Sequential validation of treatment heterogeneity. arXiv:2405.05534.");
pub(super) const BOUNDS: Source = (
    "Ji et al. 2023",
    "Ji, W., Lei, L. and Spector, A. (2023). Model-agnostic covariate-assisted inference on partially identified causal effects. arXiv:2310.08115.",
);
pub(super) const PSEUDO_OUTCOMES: Source = (
    "Rubin and van der Laan 2007",
    "Rubin, D. and van der Laan, M. J. (2007). A doubly robust censoring unbiased transformation. International Journal of Biostatistics 3(1).",
);
pub(super) const COMPLIERS: Source = (
    "Angrist et al. 1996",
    "Angrist, J. D., Imbens, G. W. and Rubin, D. B. (1996). Identification of causal effects using instrumental variables. Journal of the American Statistical Association 91(434).",
);
pub(super) const SHARP_BOUNDS: Source = (
    "Dorn et al. 2024",
    "Dorn, J., Guo, K. and Kallus, N. (2024). Doubly-valid/doubly-sharp sensitivity analysis for causal inference with unmeasured confounding. Journal of the American Statistical Association.",
);
pub(super) const SEQUENTIAL_REGRESSION: Source = (
    "Bang and Robins 2005",
    "Bang, H. and Robins, J. M. (2005). Doubly robust estimation in missing data and causal inference models. Biometrics 61(4).",
);
pub(super) const DOSES: Source = (
    "Verhaeghe et al. 2024",
    "Verhaeghe, J., Jonkers, J. and Van Hoecke, S. (2024). Conformal prediction for dose-response models with continuous treatments. arXiv:2409.20412.",
);
pub(super) const DOSE_RESPONSE: Source = (
    "after Kennedy et al. 2017",
    "Kennedy, E. H., Ma, Z., McHugh, M. D. and Small, D. S. (2017). Non-parametric methods for doubly robust estimation of continuous treatment effects. Journal of the Royal Statistical Society B 79(4).",
);
pub(super) const SYNTHETIC: Source = (
    "Arkhangelsky et al. 2021",
    "Arkhangelsky, D., Athey, S., Hirshberg, D. A., Imbens, G. W. and Wager, S. (2021). Synthetic difference-in-differences. American Economic Review 111(12).",
);
pub(super) const EMPIRICAL_BAYES: Source = (
    "after Armstrong et al. 2022",
    "Armstrong, T. B., Kolesár, M. and Plagborg-Møller, M. (2022). Robust empirical Bayes confidence intervals. Econometrica 90(6).",
);
