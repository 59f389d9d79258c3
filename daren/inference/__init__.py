"""Using a trained model: sharing it as one file, solving a puzzle from its pictures, and encoding a store."""
