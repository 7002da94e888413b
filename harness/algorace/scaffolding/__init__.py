"""The starters that `algorace new` writes."""
