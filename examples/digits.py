"""Lift a linear classifier on scikit-learn's digits with cluster features."""

from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import covey

images, digits = load_digits(return_X_y=True)
models = {"pixels": RidgeClassifier()}
for encoding in ("one-hot", "distance", "triangle"):
    features = covey.ClusterFeatures(200, encoding=encoding, random_state=0)
    models[encoding] = make_pipeline(features, RidgeClassifier())

for name, model in models.items():
    print(f"{name:10}{cross_val_score(model, images, digits).mean():.1%} right")
