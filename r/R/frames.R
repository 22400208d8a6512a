# Data frames to the vectors that the native half takes, and its tables back to data frames.

# A named list of vectors. A matrix or a nested frame gives one for each of its columns, such as `x[1]`.
flattened <- function(name, value) {
  if (inherits(value, "POSIXlt")) value <- as.POSIXct(value)
  if (inherits(value, "Surv") || length(dim(value)) > 2) value <- vector("list", NROW(value))
  if (length(dim(value)) < 2) {
    return(rlang::set_names(list(value), name))
  }
  parts <- if (is.data.frame(value)) as.list(value) else lapply(seq_len(ncol(value)), function(j) unclass(value)[, j])
  labels <- colnames(value)
  if (is.null(labels) || anyDuplicated(labels)) labels <- seq_along(parts)
  flattened_all(rlang::set_names(parts, if (length(parts) == 1) name else sprintf("%s[%s]", name, labels)))
}

flattened_all <- function(columns) {
  as.list(unlist(unname(Map(flattened, rlang::names2(columns), columns)), recursive = FALSE))
}

# `[` that keeps labels and the like, even if the package of the class is not loaded.
taken <- function(column, rows) {
  if (isS4(column)) {
    return(column[rows])
  }
  kept <- attributes(column)
  kept[c("names", "dim", "dimnames", "tsp")] <- NULL
  if (inherits(column, "ts")) kept$class <- NULL
  `attributes<-`(.subset(column, rows), kept)
}

# UTF-8, with any byte that is not valid there as in `<e9>`.
readable <- function(text) {
  iconv(enc2utf8(as.character(text)), "UTF-8", "UTF-8", sub = "byte")
}

# Whether a column has text that is not valid in its encoding.
is_garbled <- function(column) {
  texts <- list(if (is.character(column)) column, levels(column), names(attr(column, "labels", exact = TRUE)))
  !all(vapply(texts, function(text) all(validUTF8(enc2utf8(as.character(unclass(text))))), NA))
}

# haven's columns. Values that SPSS declares missing become gaps.
native_labelled <- function(column) {
  values <- as.vector(unclass(column))
  range <- attr(column, "na_range")
  values[values %in% attr(column, "na_values")] <- NA
  if (!is.null(range)) values[which(values >= range[1] & values <= range[2])] <- NA
  labels <- attr(column, "labels", exact = TRUE)
  if (is.character(values)) {
    named <- as.character(names(labels))[match(values, labels)]
    return(enc2utf8(as.character(ifelse(is.na(named), values, named))))
  }
  codes <- suppressWarnings(as.integer(labels))
  whole <- which(codes == labels)
  if (length(whole) > 0) {
    attr(values, "labels") <- rlang::set_names(codes[whole], enc2utf8(names(labels)[whole]))
  }
  values
}

# A column that cannot be converted is an empty list, which the library refuses only if it is analyzed.
native_column <- function(column) {
  if (is_garbled(column)) {
    list()
  } else if (is.factor(column)) {
    structure(as.integer(column), levels = enc2utf8(levels(column)), class = class(column))
  } else if (inherits(column, "haven_labelled")) {
    native_labelled(column)
  } else if (inherits(column, c("Date", "POSIXct"))) {
    structure(as.double(unclass(column)), class = class(column))
  } else if (is_duration(column)) {
    # In seconds, as in a Parquet file. The units of a difftime are picked by its values, so new rows may have others.
    in_units(column, "secs")
  } else if (is.character(column)) {
    enc2utf8(as.character(unclass(column)))
  } else if (inherits(column, "integer64")) {
    column
  } else if (is.atomic(column)) {
    as.vector(unclass(column))
  } else {
    list()
  }
}

native_table <- function(table) {
  columns <- table$columns
  if (is.character(columns)) {
    return(columns)
  }
  # The library keeps the order of subgroups only if it is marked so.
  is_marked <- names(columns) %in% table$subgroups & vapply(columns, is.factor, NA)
  columns[is_marked] <- lapply(columns[is_marked], as.ordered)
  natives <- rlang::set_names(lapply(columns, native_column), readable(rlang::names2(columns)))
  structure(natives, rows = as.integer(table$count))
}

is_copy <- function(column) {
  !is.na(column$position)
}

cell_values <- function(cells) {
  if (!is.null(cells$days)) .Date(as.double(cells$days)) else cells$values %||% cells$texts[cells$codes]
}

# A copied column is taken from the input, and so keeps its class. If it comes with values, they say from which rows.
restored <- function(column, table, rows) {
  values <- cell_values(column$cells)
  if (!is_copy(column)) {
    return(values)
  }
  if (!is.null(values)) {
    sent <- native_column(table$columns[[column$position]])
    if (inherits(sent, "POSIXct")) sent <- round(1e6 * as.double(sent))
    if (inherits(sent, "integer64")) sent <- as.character(sent)
    rows <- match(values, sent)
  }
  taken((table$originals %||% table$columns)[[column$position]], rows)
}

# Each of `count` rows once, or once for each treated arm.
source_rows <- function(count, result_rows) {
  rep(seq_len(count), each = result_rows %/% max(count, 1))
}

# A native table as a frame of the kind of the input's. A copied column without values has these `rows` of the input.
native_frame <- function(columns, table = NULL, rows = NULL) {
  frame <- list2DF(lapply(columns, restored, table, rows))
  if (tibble::is_tibble(table$data)) tibble::new_tibble(frame, nrow = nrow(frame)) else frame
}

# A native table that has results for the input's rows. It gets their numbers and names.
result_frame <- function(columns, table) {
  count <- length(Find(Negate(is_copy), columns)$cells[[1]])
  rows <- if (is.list(table$columns)) source_rows(table$count, count)
  frame <- native_frame(columns, table, rows)
  if (!is.null(table$chosen) && !is_copy(columns[[1]]) && is.integer(frame[[1]])) frame[[1]] <- table$chosen[rows]
  if (is.data.frame(table$data) && count == table$count) with_row_names(frame, table) else frame
}

with_row_names <- function(frame, table) {
  names <- attr(table$data, "row.names")[table$chosen %||% seq_len(table$count)]
  is_telling <- !identical(names, seq_along(names)) && !anyDuplicated(names)
  if (is_telling && !tibble::is_tibble(frame)) row.names(frame) <- names
  frame
}
