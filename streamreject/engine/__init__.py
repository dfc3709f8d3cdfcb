"""Models as arrays: decision rules, compiled scorers and the model file."""
