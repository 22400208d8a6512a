study <- trial()

test_that("set.seed() fixes a result, and the result names its seed", {
  run <- function(start, ...) {
    set.seed(start)
    quietly(ite_analyze(y ~ ., study, t, learner = "linear", ...))
  }
  first <- run(1)
  expect_identical(run(1, threads = 1)$table, first$table)
  expect_false(identical(run(2)$table, first$table))
  expect_identical(run(2, seed = first$summary$seed)$table, first$table)
})

test_that("warnings have a class, a kind and a remedy", {
  study$y[1:60] <- NA
  caught <- tryCatch(ite_analyze(y ~ ., study, t, learner = "linear", seed = 1), ite_warning = identity)
  expect_s3_class(caught, "ite_warning_missing_outcomes")
  expect_identical(caught$kind, "missing-outcomes")
  expect_match(conditionMessage(caught), caught$remedy, fixed = TRUE)
})

test_that("a stop has its kinds, writes nothing, and shows what to type to go on", {
  study$y[1:20] <- -99
  file <- tempfile()
  for (run in c(analyze, fit)) {
    caught <- tryCatch(run(y ~ ., study, t, propensity = 0.1, summary = file), error = identity)
    expect_identical(class(caught)[1:3], c("ite_study_error", "ite_data_error", "ite_error"))
    expect_setequal(caught$kinds, c("missing-code", "propensity-mismatch"))
    expect_match(conditionMessage(caught), 'accept = c("missing-code", "propensity-mismatch")', fixed = TRUE)
    expect_false(file.exists(file))
    expect_error(run(y ~ ., study, t, propensity = 0.1, accept = caught$kinds[1]), class = "ite_study_error")
    for (accept in list(caught$kinds, paste(caught$kinds, collapse = ","))) {
      expect_setequal(run(y ~ ., study, t, propensity = 0.1, accept = accept)$summary$accepted, caught$kinds)
    }
  }
})

test_that("evaluation stops on the model's own rows, and can go on", {
  model <- fit(y ~ ., study, t)
  caught <- tryCatch(ite_evaluate(model, study), ite_study_error = identity)
  expect_identical(caught$kinds, "seen-rows")
  expect_identical(quietly(ite_evaluate(model, study, accept = "seen-rows"))$summary$accepted, "seen-rows")
})

test_that("bad settings are refused by name", {
  bad <- list(
    alpha = 2, alpha = NA, alpha = "low", alpha = c(0.1, 0.2), folds = 2.5, threads = 0, side = mean, reps = 3,
    cluster = 1:7, propensity = c(0.4, 0.6), progress = "yes", subset = "x1", output = 1
  )
  for (k in seq_along(bad)) {
    expect_error(do.call(analyze, c(list(y ~ ., study, "t"), bad[k])), names(bad)[k], class = "ite_settings_error")
  }
  expect_error(analyze(y ~ ., study, t, alhpa = 0.2), "did you mean `alpha`", class = "ite_settings_error")
  expect_error(analyze(y ~ ., study), "`treatment` is needed", class = "ite_settings_error")
  expect_error(analyze(y ~ ., 1:3, t), class = "ite_data_error")
  expect_error(analyze(y ~ ., study[0, ], t), "no rows", class = "ite_data_error")
})

test_that("files are written, but never over an input", {
  files <- replicate(3, tempfile(fileext = ".csv"))
  result <- analyze(y ~ ., study, t, outcome_range = c(-50, Inf), output = files[1], summary = files[2])
  expect_equal(read.csv(files[1])$ite_lower, result$table$ite_lower)
  expect_identical(jsonlite::fromJSON(files[2]), result$summary)
  write.csv(study, files[3], row.names = FALSE)
  expect_error(analyze(y ~ ., files[3], t, output = files[3]), "same file", class = "ite_settings_error")
  expect_error(analyze(y ~ ., study, t, report = file.path(files[3], "page.html")), class = "ite_file_error")
})

test_that("a panic is an error, and the session goes on", {
  expect_error(run_job("analyze"), "passes each table", class = "ite_internal_error")
  expect_identical(nobs(analyze(y ~ ., study, t)), 300L)
})

test_that("long work reports its progress, and an interrupt stops it", {
  steps <- NULL
  interrupt <- function(stage, done, all) {
    if (is.null(steps)) tools::pskill(Sys.getpid(), tools::SIGINT)
    steps <<- c(done, all)
  }
  ended <- tryCatch(ite_simulate(reps = 200, progress = interrupt), interrupt = function(condition) "interrupted")
  expect_identical(ended, "interrupted")
  expect_lt(steps[1], steps[2] / 2)
  expect_match(capture.output(progress_line(delay = 0)$show("learning", 1, 2), type = "message"), "learning.*50%")
})

test_that("a forked process can run jobs after its parent has", {
  expected <- coef(analyze(y ~ ., study, t))
  found <- parallel::mclapply(1:2, function(k) coef(analyze(y ~ ., study, t)), mc.cores = 2)
  expect_identical(found, list(expected, expected))
})

test_that("the help names every keyword of the library", {
  pages <- paste(unlist(lapply(tools::Rd_db("conformalite"), as.character)), collapse = "")
  is_named <- function(name) grepl(paste0("(\\\\code\\{|\\\\item\\{|, )", name, "[},]"), pages)
  expect_identical(Filter(Negate(is_named), c(keyword_names(), "unheard_of")), "unheard_of")
})
