DRIVERS = {
    "kmeans": ("kmeans", "KMeans"),
    "stream_kmeans": ("kmeans", "StreamKMeans"),
    "gmm": ("mixture", "GaussianMixture"),
    "spectral": ("spectral", "Spectral"),
}
