study <- trial(600)
result <- analyze(y ~ ., study, t, by = region, group = region, better = "higher")

test_that("the generics give the summary's numbers", {
  average <- result$summary$average_effect
  expect_lt(abs(average$estimate - 2), 3 * average$standard_error)
  expect_identical(coef(result), c(average_effect = average$estimate))
  expect_identical(confint(result)[1, ], c("2.5 %" = average$interval$lower, "97.5 %" = average$interval$upper))
  expect_identical(tidy(result)$std.error, average$standard_error)
  expect_identical(tidy(result, "subgroups")$conf.low, result$summary$subgroups$effect$lower)
  estimates <- tidy(result, "estimates")
  expect_identical(estimates$estimate[estimates$term == "policy.gain"], result$summary$policy$gain$estimate)
  expect_identical(glance(result)$median.width, result$summary$intervals$median_width)
  expect_identical(nobs(result), 600L)
  expect_identical(augment(result)$.ite_upper, as.data.frame(result)$ite_upper)
  expect_gt(length(capture.output(summary(result))), length(capture.output(result)))
  expect_error(confint(result, level = 0.9), "confidence = 0.9", class = "ite_settings_error")
  expect_length(coef(analyze(y ~ ., study, t, intervals_only = TRUE)), 0)
})

test_that("the table of estimates is the library's, and a result saved without one still has its estimates", {
  file <- tempfile(fileext = ".csv")
  result <- analyze(y ~ ., study, t, better = "higher", estimates = file)
  estimates <- tidy(result, "estimates")
  written <- read.csv(file, na.strings = "", colClasses = c(comparison = "character"))
  expect_equal(as.data.frame(estimates[names(written)]), written)
  earlier <- result
  earlier$forms$json <- sub("\"estimates\":", "\"unknown\":", result$forms$json, fixed = TRUE)
  found <- tidy(earlier, "estimates")
  expect_gt(nrow(found), 6)
  shared <- merge(found, estimates, by = "term")
  expect_identical(shared$conf.low.x, shared$conf.low.y)
  expect_equal(df.residual(earlier), df.residual(result), tolerance = 1e-3)
})

test_that("several arms have a term, a panel and a row each", {
  study$arm <- factor(ifelse(study$t == 1, c("low", "high"), "none"), c("none", "low", "high"))
  chances <- c(none = 0.5, low = 0.25, high = 0.25)
  result <- suppressMessages(analyze(y ~ . - t, study, arm, propensity = chances, keep = x2, better = "higher"))
  expect_identical(tidy(result)$contrast, c("low - none", "high - none"))
  expect_true(result$summary$allocation$gain$estimate %in% tidy(result, "estimates")$estimate)
  expect_identical(augment(result)$x1, rep(study$x1, each = 2))
  expect_identical(result$table$x2, rep(study$x2, each = 2))
  expect_identical(nlevels(ggplot2::ggplot_build(autoplot(result))$data[[1]]$PANEL), 2L)
})

test_that("every figure is built, and one that does not apply is refused", {
  expect_figures(result, c("effects", "average", "subgroups", "fifths", "drivers", "qini", "overlap", "balance"))
  expect_figures(result, c("coverage", "groups", "sensitivity"))
  expect_figures(analyze(Surv(time, cause) ~ ., follow_up(), t, horizon = 5, competing = 2), "survival")
  expect_true(all(ggplot2::layer_data(autoplot(result))$ymin %in% result$table$ite_lower))
  expect_error(autoplot(result, "survival"), "it has \"effects\"", class = "ite_settings_error")
})

test_that("a forest plot shows each estimate and its interval in numbers", {
  layers <- ggplot2::ggplot_build(autoplot(result, "average"))$data
  labels <- unlist(lapply(layers, `[[`, "label"))
  shown <- as.numeric(unlist(regmatches(labels, gregexpr("-?[0-9.]+", labels))))
  expect_equal(shown, c(t(tidy(result)[c("estimate", "conf.low", "conf.high")])), tolerance = 0.01)
})

test_that("a result keeps its report and its figures through saveRDS()", {
  back <- unserialize(serialize(result, NULL))
  expect_identical(capture.output(back), capture.output(result))
  expect_match(readLines(ite_report(back), warn = FALSE), "Methods, for a paper", all = FALSE)
  expect_figures(back, "effects")
})

test_that("update() runs it again", {
  first <- quietly(study |> ite_analyze(y ~ x1 + x2, treatment = t, learner = "linear", seed = 1))
  expect_same_numbers(quietly(update(first, . ~ . - x2, alpha = 0.2)), analyze(y ~ x1, study, t, alpha = 0.2))
  dotted <- quietly(ite_analyze(y ~ . - region, study, t, learner = "linear", seed = 1))
  expect_same_numbers(quietly(update(dotted, . ~ . - x2)), analyze(y ~ x1, study, t))
  expect_same_numbers(quietly(update(dotted, abs(.) ~ . + region)), analyze(abs(y) ~ ., study, t))
})

test_that("mice pools the average effect by Rubin's rules", {
  skip_if_not_installed("mice")
  study$x1[1:90] <- NA
  imputed <- mice::mice(study, m = 3, maxit = 1, printFlag = FALSE, seed = 1)
  fits <- with(imputed, analyze(y ~ x1 + region, treatment = t, propensity = 0.5))
  each <- do.call(rbind, lapply(fits$analyses, tidy))
  pooled <- summary(mice::pool(fits))
  expect_equal(pooled$estimate, mean(each$estimate))
  expect_equal(pooled$std.error^2, mean(each$std.error^2) + 4 / 3 * var(each$estimate))
  expect_gt(var(each$estimate), 0)
  expect_identical(mice::pool(fits)$pooled$dfcom, df.residual(fits$analyses[[1]]))
  expect_gt(pooled$df, 2)
})

test_that("the degrees of freedom are those of the confidence interval, and count clusters", {
  study$site <- 2 * (seq_len(600) %% 6) + study$t
  clustered <- analyze(y ~ x1, study, t, cluster = site, confidence = 0.9)
  average <- tidy(clustered)
  p_value <- 2 * pt(-average$estimate / average$std.error, df.residual(clustered))
  expect_equal(log(p_value), log(average$p.value), tolerance = 1e-4)
  expect_lte(glance(clustered)$df.residual, 11)
  expect_gt(df.residual(result), 300)
})

test_that("no method drops an argument in silence", {
  model <- fit(y ~ x1, study, t)
  methods <- c(print, summary, nobs, coef, confint, df.residual, tidy, glance, augment, autoplot, plot, predict)
  for (method in c(methods, as.data.frame)) {
    expect_error(method(result, alpha = 0.5), "`alpha` has no meaning", class = "ite_settings_error")
  }
  expect_error(augment(result, newdata = study[1:5, ]), "ite_fit", class = "ite_settings_error")
  expect_error(tidy(model, exponentiate = TRUE), "`exponentiate`", class = "ite_settings_error")
  expect_false("conf.low" %in% names(tidy(result, conf.int = FALSE)))
  expect_identical(data.frame(result), result$table)
  calibrated <- ite_calibrate(study, study, y, estimate = x1)
  expected <- predict(calibrated, study[1:5, ], alpha = 0.5)$upper
  expect_identical(augment(calibrated, newdata = study[1:5, ], alpha = 0.5)$.upper, expected)
})

test_that("results stay beside their own rows when a frame is sorted", {
  skip_if_not_installed("data.table")
  table <- data.table::as.data.table(study)
  own <- analyze(y ~ x1, table, t)
  data.table::setorderv(table, "x2")
  for (given in list(as.data.frame(own), predict(own))) data.table::setorderv(given, "cate")
  data.table::setorderv(augment(own), "x1")
  expect_identical(augment(own)$y, study$y)
  expect_identical(augment(own)$.outcome, study$y)
  expect_error(augment(own, table), "another order", class = "ite_data_error")
  file <- tempfile(fileext = ".csv")
  write.csv(study, file, row.names = FALSE)
  own <- analyze(y ~ x1, file, t)
  expect_equal(augment(own, study)$.outcome, study$y)
  expect_error(augment(own, table), "another order", class = "ite_data_error")
})

test_that("simulate and generate know the truth", {
  drawn <- ite_generate(rows = 50, dim = 2, truth = TRUE, seed = 1)
  expect_identical(drawn$study$outcome, with(drawn$truth, ifelse(drawn$study$treatment == 1, y1, y0)))
  set.seed(1)
  simulated <- quietly(ite_simulate(like = study, formula = y ~ x1, treatment = t, reps = 2, methods = "oracle"))
  expect_true(all(abs(tidy(simulated)$coverage - 0.9) < 4 * sqrt(0.09 / 2000)))
  expect_identical(glance(simulated)$reps, 2L)
  expect_figures(simulated, c("coverage", "width"))
})
