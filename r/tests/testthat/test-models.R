study <- trial(400)
new <- trial(400, seed = 2)

test_that("a model predicts the same from its file, and from saveRDS() in another session", {
  model <- fit(y ~ ., study, t)
  loaded <- ite_load(ite_save(model, tempfile()))
  expect_identical(predict(loaded, new), predict(model, new))
  expect_output(print(loaded), "A saved model of y")
  expect_identical(nrow(predict(model, new[0, ])), 0L)

  model <- fit(y ~ poly(x1, 2) + region, study, t)
  file <- tempfile()
  saveRDS(list(model = model, new = new), file)
  script <- "library(conformalite); f <- commandArgs(TRUE); x <- readRDS(f); saveRDS(predict(x$model, x$new), f)"
  libraries <- paste0("R_LIBS=", shQuote(paste(.libPaths(), collapse = ":")))
  system2(file.path(R.home("bin"), "Rscript"), shQuote(c("-e", script, file)), env = c(libraries, "R_TESTS="))
  expect_identical(readRDS(file), predict(model, new))
})

test_that("a model file warns that it cannot hold the formula", {
  model <- fit(y ~ x1 + log(x2), study, t)
  file <- tempfile()
  expect_warning(ite_save(model, file), "'log(x2)'", fixed = TRUE, class = "ite_warning_computed_columns")
  new[["log(x2)"]] <- log(new$x2)
  expect_identical(predict(ite_load(file), new), predict(model, new))
  writeLines("no model", file)
  expect_error(ite_load(file), class = "ite_data_error")
  expect_error(ite_load(tempfile()), class = "ite_file_error")
})

test_that("predict() takes another level and new terms", {
  model <- fit(y ~ ., study, t, better = "higher", target = new)
  width <- function(table) median(table$ite_upper - table$ite_lower)
  expect_lt(width(predict(model, new, alpha = 0.4)), width(predict(model, new)))
  expect_identical(sum(predict(model, new, budget = 0.25)$treat), 100L)
  expect_identical(augment(model, new)$.cate, ite_predict(model, new)$table$cate)
  expect_error(predict(model, new, learner = "forest"), "no meaning", class = "ite_settings_error")
})

test_that("evaluation computes the model's outcome and treatment again, and sees a failure", {
  model <- fit(I(y / 2) ~ x1 + region + log(x2), study, t > 0)
  coverage <- glance(quietly(ite_evaluate(model, new, propensity = 0.5, seed = 1)))$coverage
  expect_lt(abs(coverage - 0.9), 3 * sqrt(2 * 0.09 / 400))
  expect_warning(ite_evaluate(model, new, outcome = y, propensity = 0.5, seed = 1), class = "ite_warning_model_failing")

  times <- transform(follow_up(), time = as.difftime(time, units = "weeks"))
  times$cause <- factor(times$cause, labels = c("lost", "relapse", "death"))
  model <- suppressMessages(fit(Surv(time, cause) ~ x1, times, t, horizon = 5))
  units(times$time) <- "days"
  again <- quietly(ite_evaluate(model, times, accept = "seen-rows"))
  expect_equal(again$summary$risk$plain, model$summary$risk$plain, tolerance = 1e-3)
})

test_that("plain prediction and calibration cover", {
  covers <- function(table) abs(mean(table$lower <= new$y & new$y <= table$upper) - 0.9) < 3 * sqrt(2 * 0.09 / 400)
  expect_true(covers(predict(fit(y ~ ., study), new)))
  calibrated <- ite_calibrate(study, new[c("x1", "x2")], outcome = y, estimate = 2 + 1.5 * x1, keep = x2)
  expect_true(covers(calibrated$table))
  expect_identical(predict(calibrated, new, keep = x2), calibrated$table)
  expect_s3_class(autoplot(calibrated), "ggplot")
})
