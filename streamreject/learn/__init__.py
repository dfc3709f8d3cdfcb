"""Training: scikit-learn estimators, calibration and quality measures."""
