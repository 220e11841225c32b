"""The questions that can be asked of a model. Each turns a model into a model."""
