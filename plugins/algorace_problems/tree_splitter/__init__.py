"""Decision trees: best splits, exact trees and trees on bins."""
