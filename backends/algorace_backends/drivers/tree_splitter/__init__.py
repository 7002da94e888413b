DRIVERS = {
    "best_split": ("trees", "BestSplit"),
    "tree": ("trees", "Tree"),
    "histogram_tree": ("trees", "HistogramTree"),
}
