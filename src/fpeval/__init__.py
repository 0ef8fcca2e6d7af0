"""How often a detector raises a false alarm, which conf to ship, and which version is better."""

from importlib import import_module
from typing import TYPE_CHECKING

from fpeval.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fpeval.api.choice import Choice
    from fpeval.api.classifier import Classifier
    from fpeval.api.comparison import Comparison, compare
    from fpeval.api.mine import mine
    from fpeval.api.predict import predict
    from fpeval.api.reading import Reading
    from fpeval.api.result import Result, evaluate
    from fpeval.api.thresholds import Thresholds
    from fpeval.api.video import VideoResult, video
    from fpeval.core.errors import InputError
    from fpeval.core.options import Budget, Options
    from fpeval.present.output import save

# Names load on first use, so that `fpeval --help` imports neither NumPy nor anything else heavy.
_HOMES = {
    "api.choice": ["Choice"],
    "api.classifier": ["Classifier"],
    "api.comparison": ["Comparison", "compare"],
    "api.mine": ["mine"],
    "api.predict": ["predict"],
    "api.reading": ["Reading"],
    "api.result": ["Result", "evaluate"],
    "api.thresholds": ["Thresholds"],
    "api.video": ["VideoResult", "video"],
    "core.errors": ["InputError"],
    "core.options": ["Budget", "Options"],
    "present.output": ["save"],
}
__all__ = [
    "Budget", "Choice", "Classifier", "Comparison", "InputError", "Options", "Reading", "Result",
    "Thresholds", "VideoResult", "compare", "evaluate", "mine", "predict", "save", "video",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fpeval.{module}"), name)
    raise AttributeError(f"module 'fpeval' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
