library(testthat)
library(conformalite)

test_check("conformalite")
