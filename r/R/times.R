# Durations keep the outcome's units, and a panel's periods keep their order and their clock.

# A difftime, or one of lubridate's periods, durations and intervals.
is_duration <- function(value) {
  inherits(value, c("difftime", "Timespan"))
}

time_unit <- function(duration) {
  if (inherits(duration, "difftime")) units(duration) else "secs"
}

in_units <- function(value, unit) {
  if (inherits(value, "Timespan")) value <- as.difftime(lubridate::time_length(value, "second"), units = "secs")
  if (is_duration(value)) as.double(value, units = unit) else value
}

prediction_roles <- c("estimate", "spread", "lower", "upper")

# An outcome that is a duration keeps its units, and other durations that are compared with it get those.
with_time_units <- function(rows, settings) {
  column_of <- function(role) if (is_string(settings[[role]])) rows$columns[[settings[[role]]]]
  if (is_duration(column_of("cost"))) {
    fail("settings", "`cost` is a duration; give it in the outcome's units, as in `as.numeric(cost, units = \"days\")`")
  }
  for (name in c(settings[["per"]], if (length(settings[["outcome"]]) > 1) settings$outcome)) {
    column <- rows$columns[[name]]
    if (is_duration(column)) rows$columns[[name]] <- in_units(column, time_unit(column))
  }
  timed <- Filter(function(role) is_duration(column_of(role)), c("outcome", prediction_roles))
  if (length(timed) == 0) {
    return(settings)
  }
  unit <- rows$time_unit %||% time_unit(column_of(timed[1]))
  rows$time_unit <- unit
  # Predictions get a column of their own, so that a model file, which knows no units, cannot mistake them.
  for (role in intersect(timed, prediction_roles)) {
    name <- settings[[role]]
    source <- rows$recipes[[name]]$quosure %||% as.name(name)
    settings[[role]] <- add_column(rows, role, paste0(name, " in ", unit), rlang::quo(in_units(!!source, !!unit)))
  }
  if ("outcome" %in% timed) {
    if (inherits(column_of("outcome"), "Timespan")) note("`", settings$outcome, "` and its results are in ", unit, ".")
    rows$columns[[settings$outcome]] <- in_units(column_of("outcome"), unit)
  }
  amounts <- intersect(c("horizon", "outcome_range", "margin", "cost", "spend", "effect"), names(settings))
  settings[amounts] <- lapply(settings[amounts], in_units, unit)
  settings
}

# A panel's `start` is a period, or else a column.
start_role <- function(rows, quosure, is_column) {
  if (is.null(quosure)) {
    return(NULL)
  }
  value <- if (is_column) resolved(rows, "start", quosure) else rlang::eval_tidy(quosure)
  if (is_column && !is.null(value) && !is_string(value)) {
    fail("settings", "`treated_units` and `start` go together, unless `start` is the column of each unit's start")
  }
  value
}

# The months and quarters of zoo as labels, and those of tsibble as their first days. Both count them by plain numbers.
calendar_periods <- function(times) {
  if (inherits(times, c("yearmonth", "yearquarter", "yearweek"))) {
    return(.Date(as.double(unclass(times))))
  }
  if (!inherits(times, c("yearmon", "yearqtr"))) {
    return(times)
  }
  parts <- if (inherits(times, "yearmon")) 12 else 4
  count <- round(parts * as.double(unclass(times)))
  labels <- sprintf(if (parts == 12) "%.0f-%02.0f" else "%.0fQ%.0f", count %/% parts, count %% parts + 1)
  replace(labels, !is.finite(count), NA)
}

# Puts a panel's periods and its starts on the scale on which the user sees them.
with_periods <- function(rows, settings) {
  name <- settings[["time"]]
  times <- if (!is.null(name)) rows$columns[[name]]
  column <- settings[["treatment"]] %||% if (is.null(settings[["treated_units"]])) settings[["start"]]
  has_column <- !is.null(column) && !identical(column, name) && !is.null(rows$columns[[column]])
  start <- calendar_periods(if (has_column) rows$columns[[column]] else settings[["start"]])
  if (inherits(start, "POSIXt")) start <- as.POSIXct(start)
  if (inherits(times, "POSIXct")) {
    start <- on_local_clock(rows, name, start)
  } else {
    if (inherits(start, "POSIXct")) start <- wall_clock(start, attr(start, "tzone")[1] %||% "")
    if (is_duration(times)) start <- in_units(start, time_unit(times))
    if (!is.null(times)) rows$columns[[name]] <- plain_periods(times, name, settings)
  }
  if (has_column) rows$columns[[column]] <- start else settings$start <- start
  settings
}

plain_periods <- function(times, name, settings) {
  if (is_duration(times)) {
    in_units(times, time_unit(times))
  } else if (is.factor(times) && !is.ordered(times) && are_in_time_order(used_levels(times, settings))) {
    note("The periods are in the order of the levels of `", name, "`.")
    as.ordered(times)
  } else {
    calendar_periods(times)
  }
}

# Turns a column into its local times, and gives the starts on the same clock.
on_local_clock <- function(rows, name, start) {
  times <- rows$columns[[name]]
  zone <- attr(times, "tzone")[1] %||% ""
  instants <- sort(unique(times))
  clocks <- wall_clock(instants, zone)
  if (!is.unsorted(clocks, strictly = TRUE)) {
    rows$columns[[name]] <- clocks[match(as.double(times), as.double(instants))]
    if (inherits(start, "POSIXct")) start <- wall_clock(start, zone)
  } else if (inherits(start, "Date") || !inherits(start, "POSIXct") && any(grepl("[0-9]{2}", unique(start)))) {
    fail("settings", "the clock is set back during these periods, so `start` must be a POSIXct")
  }
  start
}

# The times that a clock in this zone shows, as if it stood in UTC.
wall_clock <- function(times, zone) {
  clock <- as.POSIXlt(times, tz = zone)
  .POSIXct(86400 * as.double(as.Date(clock)) + 3600 * clock$hour + 60 * clock$min + clock$sec, "UTC")
}

# Whether levels were put in the order of time. factor() sorts them by the alphabet, and relevel() or rev() moves them
# for a model or a figure. So labels with a year say more than the levels do, and so do numbered ones, unless they
# start again, as weeks do at New Year.
are_in_time_order <- function(levels) {
  levels <- readable(levels)
  is_alphabetical <- !is.unsorted(levels) || identical(levels, sort(levels, method = "radix"))
  if (is_alphabetical || all(grepl("[0-9]{4}|[0-9]+[-/.][0-9]+[-/.][0-9]+", levels))) {
    return(FALSE)
  }
  if (length(unique(sub("-?[0-9]+([.][0-9]+)?", "", levels))) > 1) {
    return(TRUE)
  }
  numbers <- as.double(regmatches(levels, regexpr("[0-9]+", levels)))
  sum(diff(numbers) < 0) == 1 && numbers[length(numbers)] < numbers[1] && !any(startsWith(levels, "-"))
}
