DRIVERS = {
    "logistic": ("logistic", "Logistic"),
    "kalman": ("filters", "Filter"),
    "rnn": ("filters", "Filter"),
}
