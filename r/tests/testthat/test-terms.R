study <- trial()

test_that("predict() computes the terms again, with what they learned from the study", {
  model <- fit(y ~ poly(x1, 2) + scale(x2) + splines::ns(x2, 2) + factor(region), study, t)
  all <- predict(model, study)
  expect_equal(predict(model, study[7:8, c("x2", "region", "x1")])$ite_lower, all$ite_lower[7:8], tolerance = 1e-6)
  expect_gt(sd(all$ite_lower), 0.1)
  x2 <- study$x2
  expect_error(predict(model, study[c("x1", "region")]), "no column 'x2'", class = "ite_data_error")
})

test_that("a term that would change with the new rows is refused", {
  expect_error(fit(y ~ I(x1 - mean(x1)), study, t), "depends on the other rows", class = "ite_settings_error")
  expect_error(fit(y ~ cut(x1, 3), study, t), "depends on the other rows", class = "ite_settings_error")
  chances <- glm(t ~ x1, binomial, study)
  expect_error(fit(y ~ I(x2 * fitted(chances)), study, t), "depends on the other rows", class = "ite_settings_error")
  model <- fit(y ~ x1, study, t, propensity = fitted(chances), estimated = TRUE)
  expect_error(predict(model, trial(seed = 2)), "computed from no column", class = "ite_data_error")
  expect_s3_class(fit(y ~ cut(x1, c(-Inf, 0, Inf)) + relevel(region, "west"), study, t), "ite_model")
})

test_that("a term is refused whichever rows come first, and when only the new rows show it", {
  study$years <- rep_len(8:16, 300)
  terms <- c(
    y ~ I(years > median(years)), y ~ I(years >= median(years)), y ~ pmin(x1, quantile(x1, 0.99)), y ~ rank(x1),
    y ~ ave(x1, region), y ~ cut(x1, quantile(x1)), y ~ as.numeric(cut(x1, 3)), y ~ I(x1 / max(x1)), y ~ cumsum(x1)
  )
  for (formula in terms) {
    for (rows in list(1:300, order(study$years), order(-study$x1))) {
      expect_error(fit(formula, study[rows, ], t), "depends on the other rows", class = "ite_settings_error")
    }
  }
  model <- fit(y ~ ifelse(is.na(x1), mean(x1, na.rm = TRUE), x1), study, t)
  expect_error(predict(model, data.frame(x1 = c(1, NA, 2))), "other rows", class = "ite_settings_error")
  model <- fit(I(y > median(y)) ~ x1, study, t)
  expect_error(ite_evaluate(model, trial(seed = 2)), "other rows", class = "ite_settings_error")
})

test_that("levels, centres and the caller's variables stay as they were in the study", {
  study$name <- as.character(study$region)
  cutoff <- 0
  terms <- c(
    y ~ as.numeric(factor(name)), y ~ as.integer(region), y ~ as.numeric(relevel(factor(name), "west")),
    y ~ factor(name, labels = c("E", "N", "W")), y ~ I(scale(x1)^3), y ~ I(x1 > cutoff)
  )
  models <- lapply(terms, fit, study, t)
  expected <- lapply(models, function(model) predict(model, study)$y0_lower)
  cutoff <- 5
  for (k in seq_along(models)) {
    rows <- which(study$name == "north")[1:4]
    some <- transform(study[rows, ], region = factor(name), name = factor(name), cutoff = -5)
    expect_equal(predict(models[[k]], some)$y0_lower, expected[[k]][rows], tolerance = 1e-6)
  }
  expect_error(predict(models[[1]], data.frame(name = c("south", "up"))), "other rows", class = "ite_settings_error")
  expect_identical(nrow(quietly(predict(fit(y ~ factor(name), study, t), data.frame(name = c("south", "up"))))), 2L)
})

test_that("the number in a difftime has the study's units", {
  study$sent <- .POSIXct(0, "UTC")
  study$seen <- study$sent + 86400 * (5 + study$x1)
  study$wait <- study$seen - study$sent
  new <- transform(study[1:2, ], seen = c(seen[1], sent[2] + 30))
  new$wait <- new$seen - new$sent
  for (formula in c(y ~ as.numeric(wait), y ~ as.numeric(seen - sent))) {
    model <- fit(formula, study, t)
    expect_equal(quietly(predict(model, new))$y0_lower[1], predict(model, study)$y0_lower[1], tolerance = 1e-6)
  }
})

test_that("a code for a missing value is not computed with, in the study or in new rows", {
  coded <- transform(study, x2 = replace(x2, 1:9, -99), site = rep_len(c(1, 2, -99), 300))
  refusal <- "from 'x2', which has a code"
  expect_error(analyze(I(y - x2) ~ x1, coded, t, na = -99), refusal, class = "ite_data_error")
  expect_error(analyze(y ~ scale(x2), coded, t, na = -99), refusal, class = "ite_data_error")
  expect_error(analyze(outcome = coded$y - coded$x2, treatment = coded$t, na = -99), "has a code")
  expect_s3_class(analyze(I(y - x2) ~ x1, coded, t, na = -99, subset = 10:300), "ite_result")
  blank <- transform(coded, x2 = replace(x2, 1:9, NA), site = replace(site, site < 0, NA))
  formula <- y ~ I(x1^2) + x2 + factor(site)
  expect_same_numbers(analyze(formula, coded, t, na = -99), analyze(formula, blank, t))

  model <- fit(formula, coded, t, na = -99)
  expect_identical(predict(model, coded)$ite_lower, predict(model, blank)$ite_lower)
  expect_error(predict(model, transform(blank, x1 = replace(x1, 5, -99))), "from 'x1', which has a code")
})
