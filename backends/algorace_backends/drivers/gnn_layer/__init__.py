DRIVERS = {
    "aggregate": ("layers", "Aggregate"),
    "gcn": ("layers", "Gcn"),
    "sage": ("layers", "Sage"),
    "gat": ("layers", "Gat"),
    "pool": ("layers", "Pool"),
    "janossy": ("janossy", "Janossy"),
    "node_classifier": ("classifier", "NodeClassifier"),
}
