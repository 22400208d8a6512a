people <- ite_generate("crossover", rows = 40, seed = 1)
people$unit <- factor(paste0("p", people$unit))
people$drug <- factor(ifelse(people$treatment == 1, "active", "placebo"), c("placebo", "active"))

crossed <- function(data = people, ...) {
  suppressMessages(ite_within(data, unit = "unit", treatment = "drug", outcome = "outcome", ..., seed = 1))
}

test_that("each unit has a row, and the result has the usual methods", {
  result <- crossed(time = time)
  own <- tapply(people$outcome * (2 * people$treatment - 1) / 4, people$unit, sum)
  expect_identical(levels(result$table$unit), levels(people$unit))
  expect_equal(result$table$contrast, as.vector(own[as.character(result$table$unit)]))
  expect_equal(unname(coef(result)), tidy(result)$estimate)
  expect_true("spread" %in% tidy(result, "estimates")$estimand)
  expect_lt(glance(result)$heterogeneity.p.value, 0.001)
  expect_identical(augment(result)$.ite_lower, result$table$ite_lower)
  expect_identical(nrow(ggplot2::ggplot_build(autoplot(result))$data[[2]]), 40L)
})

test_that("a crossover of two periods has the textbook's average", {
  first <- people[people$time <= 2, ]
  line <- lm(outcome ~ drug + unit + factor(time), first)
  result <- crossed(people, time = time, subset = time <= 2)
  expect_equal(as.vector(confint(result)), as.vector(confint(line, "drugactive")))
})

test_that("its model opens, predicts and is judged", {
  path <- tempfile()
  crossed(time = time, model = path)
  later <- ite_generate("crossover", rows = 40, seed = 2)
  later$drug <- ifelse(later$treatment == 1, "active", "placebo")
  expect_true(all(c("ite_lower", "ite_upper", "cate") %in% names(predict(ite_load(path), later))))
  expect_identical(nobs(ite_evaluate(ite_load(path), later)), 40L)
})
