study <- ite_generate("doses", rows = 400, dim = 4, seed = 1)

test_that("a dose takes the treatment's place, and its curve is tidied and drawn", {
  result <- suppressWarnings(ite_analyze(outcome ~ ., study, dose = dose, at = c(0, 2.5), learner = "linear", seed = 1))
  expect_identical(result$summary$covariates, paste0("x", 1:4))
  expect_identical(augment(result)$dose, rep(study$dose, each = 2))
  expect_identical(tidy(result)$contrast, c("0 - own dose", "2.5 - own dose"))
  curve <- tidy(result, "dose_response")
  means <- tidy(result, "estimates")
  expect_equal(curve$estimate[curve$dose == 2.5], means$estimate[means$term == "dose_mean" & means$comparison == "2.5"])
  expect_true(all(curve$band.low <= curve$conf.low))
  expect_identical(autoplot(result)$labels$x, "dose")
  expect_gt(length(ggplot2::ggplot_build(autoplot(result))$data), 2)
  expect_error(ite_analyze(outcome ~ x1 + I(dose^2), study, dose = dose), "computed from the dose")
})

test_that("a model computes the dose of new rows again, to shift it", {
  model <- suppressWarnings(
    ite_fit(outcome ~ x1 + x2, study, dose = sqrt(dose), shift = 0.2, learner = "linear", seed = 1)
  )
  expect_gt(mean(suppressWarnings(predict(model, study))$cate, na.rm = TRUE), 0)
})
