# Results, and their forms for people. A result is plain data, so saveRDS() keeps all of it.

new_report <- function(found, call, class, ...) {
  summary <- jsonlite::parse_json(found$forms$json, simplifyVector = TRUE)
  found$forms$text <- sub("`verbose` shows", "summary() shows", found$forms$text, fixed = TRUE)
  for (form in intersect(c("text", "full"), names(found$forms))) found$forms[[form]] <- in_r_syntax(found$forms[[form]])
  structure(list(..., summary = summary, call = call, forms = found$forms), class = c(class, "ite_report"))
}

# The summary with every array as a list.
records <- function(x) {
  jsonlite::parse_json(x$forms$json)
}

# Issues the summary's warnings, and gives `x`.
with_warnings <- function(x) {
  lapply(records(x)$warnings, caution)
  x
}

# A result with a row for each of the table's, which augment() joins to them.
new_result <- function(found, call, class, table, ...) {
  columns <- found$tables[[1]]
  input <- list(data = table$data, chosen = table$chosen, added = names(Filter(Negate(is_copy), columns[-1])))
  if (is.null(table$data) && is.list(table$columns)) {
    input$data <- list2DF(table$columns)
    input$chosen <- NULL
  }
  # data.table sorts and changes a frame in place.
  input$data <- rlang::duplicate(input$data)
  new_report(found, call, c(class, "ite_result"), table = result_frame(columns, table), ..., input = input)
}

#' Print, summarize and convert results
#'
#' `print()` shows the findings and what they may claim. `summary()` adds the method, the plan and the checks.
#'
#' A result is a list. `$table` is its table, `$summary` has every number of the summary (the command's JSON, as
#' [jsonlite::fromJSON()] reads it), and `$call` lets [update()] run it again with other arguments.
#'
#' @param x,object A result or a model.
#' @param row.names,optional,stringsAsFactors As in [as.data.frame()].
#' @param formula. Changes to the formula, as in [update.formula()].
#' @param evaluate `FALSE` gives the new call in place of its result.
#' @param ... For `update()`, the arguments to change. The others refuse any.
#' @return `print()` gives `x`, invisibly. `summary()` gives `$summary` with a class that prints in words.
#'   `as.data.frame()` gives the table, and `nobs()` the number of rows that were used.
#' @examples
#' study <- ite_generate(rows = 300, dim = 3, seed = 1)
#' result <- ite_analyze(outcome ~ ., study, treatment, learner = "linear", seed = 1)
#' summary(result)
#' head(as.data.frame(result))
#' result$summary$intervals$median_width
#' @name ite_result
NULL

#' @rdname ite_result
#' @export
print.ite_report <- function(x, ...) {
  check_unused("print", ...)
  cat(x$forms$text)
  invisible(x)
}

#' @rdname ite_result
#' @export
summary.ite_report <- function(object, ...) {
  check_unused("summary", ...)
  structure(object$summary, text = object$forms$full, class = "summary.ite_report")
}

#' @export
print.summary.ite_report <- function(x, ...) {
  check_unused("print", ...)
  cat(attr(x, "text"))
  invisible(x)
}

#' @rdname ite_result
#' @export
as.data.frame.ite_result <- function(x, row.names = NULL, optional = FALSE, ..., # nolint: object_name_linter.
                                     stringsAsFactors = FALSE) { # nolint: object_name_linter.
  check_unused("as.data.frame", ...)
  table <- as.data.frame(rlang::duplicate(x$table))
  is_factor <- vapply(table, is.character, NA) & stringsAsFactors
  table[is_factor] <- lapply(table[is_factor], factor)
  as.data.frame(table, row.names = row.names, optional = optional)
}

#' @rdname ite_result
#' @export
update.ite_report <- function(object, formula., ..., evaluate = TRUE) { # nolint: object_name_linter.
  changed <- object$call
  if (!missing(formula.)) changed$formula <- updated_formula(object[["formula"]], stats::as.formula(formula.))
  call <- match.call()
  call[[1]] <- stats::update.default
  call$object <- list(call = changed)
  call$formula. <- NULL
  eval(call, parent.frame())
}

# update.formula() cannot keep a dot that stands for the data's columns.
updated_formula <- function(old, new) {
  if (is.null(old)) fail("settings", "this result was made without a formula, so there is none to change")
  filled <- function(side, with) do.call(substitute, list(side, list(. = with)))
  outcome <- if (length(new) == 3) filled(new[[2]], old[[2]]) else old[[2]]
  rlang::new_formula(outcome, filled(new[[length(new)]], old[[3]]), environment(old))
}

#' @rdname ite_result
#' @export
nobs.ite_report <- function(object, ...) {
  check_unused("nobs", ...)
  object$summary[["rows"]][["used"]]
}

#' Write a result's report
#'
#' The report is one self-contained HTML page, with the figures, a paragraph of methods for a paper, and the call.
#'
#' @param x A result or a model.
#' @param file Where to write the page.
#' @return The path, invisibly, as [browseURL()] takes it.
#' @examples
#' study <- ite_generate(rows = 300, dim = 3, seed = 1)
#' result <- ite_analyze(outcome ~ ., study, treatment, learner = "linear", seed = 1)
#' page <- ite_report(result, tempfile(fileext = ".html"))
#' if (interactive()) browseURL(page)
#' @export
ite_report <- function(x, file = tempfile(fileext = ".html")) {
  if (!inherits(x, "ite_report")) fail("settings", "`x` must be a result or a model of this package")
  write_text(x$forms$html, checked_path("file", file))
  invisible(file)
}
