"""One small module per framework, each with a `RECIPE`."""

import importlib

from generator.components.recipe import Recipe


def recipe_for(framework: str) -> Recipe:
    recipe: Recipe = importlib.import_module(f"generator.components.{framework}").RECIPE
    return recipe
