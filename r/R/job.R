# Runs a job of the library. It works on threads of its own, while R shows its progress and heeds interrupts.

# `tables` are from `prepared()`. Without `call`, the text and the page are left out.
run_job <- function(command, settings = list(), tables = list(), model = raw(), call = NULL) {
  running <- checked_running(settings)
  files <- checked_files(settings, Filter(is.character, lapply(tables, `[[`, "columns")))
  for (name in if (!is.null(files[["output"]])) intersect(unlist(settings[c("id", "keep")]), garbled_names(tables))) {
    fail("data", "column '", name, "' has text in an unknown encoding; convert it with iconv()")
  }
  keywords <- settings[setdiff(names(settings), c(running_names, names_of_kind("file")))]
  order <- list(
    command = command, threads = running$threads, has_steps = !isFALSE(running$progress),
    call = call,
    outputs = list(files[["output"]], files[["truth"]]), estimates = files[["estimates"]], model = files[["model"]]
  )
  order <- jsonlite::toJSON(order, auto_unbox = TRUE, null = "null")
  job <- .Call(wrap__job_start, order, keywords_json(keywords), lapply(tables, native_table), model)
  on.exit(.Call(wrap__job_cancel, job))
  state <- attend(job, running$progress)
  if (length(state$kinds) > 0) fail_study(explained(state, tables), unique(state$kinds))
  if (!is.null(state$failure)) fail(state$failure, explained(state, tables))
  found <- state$found
  found$forms <- lapply(found$forms, renumbered, tables, "[0-9] in row ")
  if (!is.null(files[["summary"]])) write_text(found$forms$json, files[["summary"]])
  if (!is.null(files[["report"]])) write_text(found$forms$html, files[["report"]])
  if (running$verbose) cat(found$forms$full, file = stderr())
  found
}

attend <- function(job, progress) {
  if (isTRUE(progress)) {
    line <- progress_line()
    on.exit(line$clear())
    progress <- line$show
  }
  repeat {
    state <- .Call(wrap__job_wait, job)
    if (!is.null(state$found) || !is.null(state$failure)) {
      return(state)
    }
    if (!is.null(state$stage)) progress(state$stage, state$done, state$all)
    # R looks for an interrupt when it sleeps.
    Sys.sleep(0)
  }
}

# Shows the latest stage of work that has taken over a second.
progress_line <- function(delay = 1) {
  start <- proc.time()[["elapsed"]]
  width <- 0
  draw <- function(text, end = "") {
    cat("\r", formatC(text, width = -width), end, sep = "", file = stderr())
    width <<- nchar(text)
  }
  list(
    show = function(stage, done, all) {
      seconds <- proc.time()[["elapsed"]] - start
      share <- min(done / max(all, 1), 1)
      bar <- strrep("#", round(30 * share))
      if (seconds >= delay) draw(sprintf("%-24s [%-30s] %3.0f%% %.0fs", stage, bar, 100 * share, seconds))
    },
    clear = function() if (width > 0) draw("", end = "\r")
  )
}

garbled_names <- function(tables) {
  readable(unlist(lapply(tables, function(table) names(Filter(is_garbled, table$columns)))))
}

explained <- function(state, tables) {
  message <- in_r_syntax(state$message)
  for (name in garbled_names(tables)) {
    message <- sub(
      paste0("'", name, "' has the type Struct(), which cannot be analyzed;"),
      paste0("'", name, "' has text in an unknown encoding; convert it with iconv(), or"), message, fixed = TRUE
    )
  }
  message <- sub("the type Struct()", "a type like a list", message, fixed = TRUE)
  message <- sub("^the table has a header but no rows", "there are no rows to use", message)
  if (state$failure == "internal") {
    return(paste0("this is a bug in conformalite, and no fault of the data: ", message))
  }
  if (length(tables) == 1) renumbered(message, tables, "(, row|is in row|[0-9] in row) ") else message
}

# The library counts only the rows that `subset` has left. A row's number follows the pattern `before`.
renumbered <- function(text, tables, before) {
  chosen <- if (length(tables) > 0) tables[[1]]$chosen
  if (!is.null(chosen)) {
    places <- gregexpr(paste0(gsub(" ", "\\s+", before, fixed = TRUE), "\\K[0-9]+"), text, perl = TRUE)
    regmatches(text, places) <- lapply(regmatches(text, places), function(rows) chosen[as.integer(rows)])
  }
  text
}

write_text <- function(text, path) {
  failed <- function(cause) fail("file", conditionMessage(cause))
  tryCatch(writeBin(charToRaw(text), path), warning = failed)
}
