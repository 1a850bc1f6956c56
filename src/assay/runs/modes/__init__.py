"""Grouping a run's failures into modes, with no model. None of it decides a verdict."""
