# R bnlearn's side of the benchmark: Rscript peers.R JOB DIRECTORY [ARGUMENT...]
# DIRECTORY holds states.txt and tables of state numbers; a numeric column has 0 states.
# The job writes its seconds, and then its
# result, to DIRECTORY/result.txt. Columns are named V1, V2, ...; an arc is two column numbers.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
directory <- arguments[2]
extra <- as.numeric(arguments[-(1:2)])
states <- scan(file.path(directory, "states.txt"), quiet = TRUE)
set.seed(1)

read_table <- function(number) {
  codes <- read.csv(file.path(directory, paste0(number, ".csv")), header = FALSE)
  as.data.frame(Map(function(column, n) if (n) factor(column, levels = seq_len(n) - 1) else column, codes, states))
}
train <- read_table(0)
numbered <- function(dag) match(t(arcs(dag)), names(train)) - 1
long_tabu <- function(...) tabu(train, tabu = 50, max.tabu = 50, ...)

log_likelihood <- function(dag, test, pseudo_count) {
  sum(sapply(nodes(dag), function(node) {
    family <- c(node, parents(dag, node))
    counts <- table(train[family])
    counts <- counts + pseudo_count(length(counts))
    totals <- rep(colSums(matrix(counts, nrow = dim(counts)[1])), each = dim(counts)[1])
    mean(log((counts / totals)[data.matrix(test[family])]))
  }))
}

jobs <- list(
  hc = function() numbered(hc(train)),
  tabu = function() numbered(long_tabu()),
  structural_em = function() numbered(structural.em(train, maximize = "tabu", fit = "bayes")),

  # The best mean with hindsight, then the default's log likelihood of each test row.
  held_out = function() {
    test <- read_table(1)
    dags <- c(
      lapply(c("bic", "aic", "bdj", "qnml"), function(score) long_tabu(score = score)),
      lapply(c(1, 10, 30), function(iss) long_tabu(score = "bde", iss = iss))
    )
    smoothings <- c(\(cells) 1 / cells, \(cells) 10 / cells, \(cells) 30 / cells, \(cells) 0.5)
    best <- max(sapply(dags, \(dag) sapply(smoothings, \(s) log_likelihood(dag, test, s))))
    default <- bn.fit(hc(train), train, method = "bayes", iss = 1)
    c(best, logLik(default, test, by.sample = TRUE))
  },

  # Table 1 marks the cells that were intervened on.
  interventions = function() {
    intervened <- Filter(length, lapply(read_table(1), function(column) which(column == 1)))
    starts <- random.graph(names(train), num = 100, method = "melancon", every = 100)
    dags <- lapply(starts, \(start) long_tabu(score = "mbde", exp = intervened, iss = 1, start = start))
    strength <- custom.strength(dags, names(train), cpdag = FALSE)
    numbered(averaged.network(strength, threshold = 0.5))
  },

  # The argument is the target's column. Rows a second for the rows of table 1, some cells missing.
  likelihood_weighting = function() {
    fitted <- bn.fit(hc(train), train, replace.unidentifiable = TRUE)
    test <- read_table(1)
    target <- names(train)[extra + 1]
    nrow(test) / system.time(predict(fitted, target, test, method = "bayes-lw"))[["elapsed"]]
  },

  # The arguments are multiples of BIC's penalty.
  cross_validate = function() sapply(extra, function(strength) {
    search <- list(score = "bic", k = strength * log(nrow(train)) / 2, maxp = 4)
    loss(bn.cv(train, "hc", k = 5, algorithm.args = search, fit = "bayes", loss = "logl"))
  })
)

seconds <- system.time(result <- suppressWarnings(jobs[[arguments[1]]]()))[["elapsed"]]
writeLines(format(c(seconds, result), digits = 15), file.path(directory, "result.txt"))
