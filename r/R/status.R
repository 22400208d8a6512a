# Times to an event: Surv(), and which values of a status are the event.

# Splits Surv(time, status) into two arguments. Surv() itself is not called, since it would turn a third status into NA.
with_status <- function(rows, arguments) {
  outcome <- arguments[["outcome"]]
  if (is.null(outcome) || !rlang::quo_is_call(outcome, "Surv")) {
    return(with_surv_object(rows, arguments))
  }
  signature <- function(time, event, time2, type = "right", ...) NULL
  parts <- parts_of(rlang::quo_set_expr(outcome, match.call(signature, rlang::quo_get_expr(outcome))))
  type <- if (is.null(parts[["type"]])) "right" else rlang::eval_tidy(parts[["type"]])
  if (!identical(setdiff(names(parts), "type"), c("time", "event")) || !isTRUE(type %in% c("right", "mstate"))) {
    fail("settings", "only `Surv(time, status)` can be analyzed: one row for each subject, censored on the right")
  }
  split_outcome(rows, arguments, parts$time, parts$event)
}

split_outcome <- function(rows, arguments, time, status) {
  if (!is.null(arguments[["status"]])) fail("settings", "`Surv()` already gives `status`; give it once")
  rows$has_surv <- TRUE
  arguments[c("outcome", "status")] <- list(time, status)
  arguments
}

with_surv_object <- function(rows, arguments) {
  outcome <- arguments[["outcome"]]
  if (is.null(outcome) || !is.null(rows$path)) {
    return(arguments)
  }
  value <- tryCatch(suppressWarnings(rlang::eval_tidy(outcome, rows$mask)), error = function(cause) NULL)
  if (!inherits(value, "Surv")) {
    return(arguments)
  }
  if (!attr(value, "type") %in% c("right", "mright")) {
    fail("settings", "only `Surv(time, status)` can be analyzed: one row for each subject, censored on the right")
  }
  name <- column_name("outcome", outcome)
  time <- add_column(rows, "outcome", paste0(name, "[time]"), rlang::quo(surv_time(!!outcome)))
  status <- add_column(rows, "status", paste0(name, "[status]"), rlang::quo(surv_status(!!outcome)))
  split_outcome(rows, arguments, rlang::quo(!!time), rlang::quo(!!status))
}

surv_time <- function(times) {
  unclass(times)[, "time"]
}

surv_status <- function(times) {
  status <- unclass(times)[, "status"]
  states <- attr(times, "states")
  if (is.null(states)) status else factor(status, 0:length(states), c("censored", states))
}

censored_words <- c("censored", "censor", "alive", "living")
event_words <- c("event", "dead", "death", "died", "deceased")

is_named_for_censoring <- function(name) {
  grepl("(^|[^a-z])(cnsr|censor|censored|censoring|alive)($|[^a-z])", tolower(name))
}

# The settings with what R's conventions say of the status. The library would judge it by its name, which for
# `1 - CNSR` says the opposite.
with_endings <- function(rows, settings) {
  status <- if (!is.null(settings[["status"]])) rows$columns[[settings$status]]
  given <- lapply(settings[intersect(c("event", "censored", "competing"), names(settings))], word_text)
  levels <- if (is.factor(status)) known_labels(levels(status), settings)
  if (is.factor(status) && !is_among(levels, yes_or_no)) {
    used <- used_levels(role_values(rows, settings, "status"), settings)
    return(c(settings, level_endings(levels, used, given)))
  }
  if (is.null(status) || !is.atomic(status)) settings else with_event(rows, settings, status, given)
}

with_event <- function(rows, settings, status, given) {
  is_bare <- settings$status %in% names(rows$mask)
  is_computed <- all(!is_bare, !is.null(rows$data))
  if (any(c("event", "censored") %in% names(given))) {
    if (all(isTRUE(rows$has_surv), is_computed)) check_not_reversed(settings$status, status, given)
  } else if (isTRUE(rows$has_surv) || all(is.logical(status), is_computed)) {
    settings$event <- surv_event(settings, status, given$competing)
  } else if (!is_bare && is_named_for_censoring(settings$status)) {
    fail("settings", "say with `event` which value of `", settings$status, "` those have who had the event")
  }
  settings
}

check_not_reversed <- function(name, status, given) {
  means <- function(values, k) any(tolower(values) %in% vapply(yes_or_no, `[`, "", k))
  is_binary <- all(stats::na.omit(tolower(unique(as.vector(status)))) %in% unlist(yes_or_no))
  if (is_binary && (means(given$event, 1) || means(given$censored, 2))) {
    fail(
      "settings", "in `Surv()`, 1 or TRUE is the event; leave out `event` and `censored`, and see that `", name,
      "` is 1 for those who had the event"
    )
  }
}

# As in survival: 1 or TRUE, or else 2 among 1 and 2. Other text is left to the library.
surv_event <- function(settings, status, competing) {
  native <- native_column(status)
  values <- if (is.factor(status)) levels(status) else word_text(sort(unique(as.vector(native))))
  values <- setdiff(known_labels(values, settings), competing)
  pair <- Find(function(pair) all(tolower(values) %in% pair), c(yes_or_no, list(c("1", "2"))))
  if (is.null(pair) && is.numeric(native)) {
    fail(
      "data", "in `Surv()` a status is 0 and 1, or 1 and 2, but `", settings$status, "` has ",
      listed(utils::head(values, 6)), "; say what each means with `event`, `censored` and `competing`"
    )
  }
  labels <- attr(native, "labels")
  said <- tolower(names(labels))[match(pair, labels)]
  if (said[1] %in% c(event_words, "yes") || said[2] %in% c(censored_words, "no")) {
    fail(
      "data", "in `Surv()`, ", pair[2], " is the event, but the labels of `", settings$status, "` are ",
      listed(paste(labels, "=", names(labels))), "; name the event's label with `event`"
    )
  }
  if (!is.null(pair) && make.names(settings$status) == settings$status && is_named_for_censoring(settings$status)) {
    note("As `Surv()` says, ", pair[2], " in `", settings$status, "` is the event, and not censoring.")
  }
  pair[2]
}

# As in survival, a factor's first level is censoring, unless the labels say otherwise. Its next is the event, and any
# others compete with that.
level_endings <- function(levels, used, given) {
  open <- setdiff(levels, unlist(given))
  evident <- open[tolower(open) %in% censored_words]
  first <- setdiff(levels[1], unlist(given))
  if (length(c(given$censored, evident)) == 0 && any(tolower(first) %in% event_words)) {
    fail("data", "the status's first level is '", first, "', which is no censoring; name that with `censored`")
  }
  censored <- given$censored %||% if (length(evident) > 0) evident else first
  others <- setdiff(used, c(censored, unlist(given)))
  event <- given$event %||% utils::head(others, 1)
  meanings <- list(censored = intersect(censored, used), event = event)
  if (length(censored) > 0) meanings$competing <- setdiff(others, event)
  meanings <- Filter(length, meanings[setdiff(names(meanings), names(given))])
  if (length(meanings) > 0 && !all(tolower(used) %in% c(censored_words, event_words) & length(used) <= 2)) {
    assumed <- paste0("`", names(meanings), "` is ", vapply(meanings, listed, ""), collapse = "; ")
    note("By the status's levels, ", assumed, ".")
  }
  meanings
}
