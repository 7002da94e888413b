DRIVERS = {
    "count_min": ("counters", "CountMin"),
    "count_median": ("counters", "CountMedian"),
    "simple_count": ("simple_count", "SimpleCount"),
    "l0_sampler": ("l0_sampler", "L0Sampler"),
    "bottom_k": ("samples", "BottomK"),
    "pps_sample": ("samples", "PpsSample"),
    "minhash": ("minhash", "MinHash"),
}
