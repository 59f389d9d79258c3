"""Accuracy and disentanglement of a trained model."""
