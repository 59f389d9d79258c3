"""Accuracy, reconstruction and disentanglement of a trained model."""
