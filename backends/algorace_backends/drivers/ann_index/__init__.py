DRIVERS = {"exact": ("exact", "Exact"), "lsh": ("lsh", "Lsh"), "graph": ("graph", "Graph")}
